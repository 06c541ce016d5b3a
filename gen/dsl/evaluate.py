"""Evaluates a field graph on integers."""

from collections.abc import Callable, Iterable

from forge25519.gen.dsl.graph import Loop, Node, Op, P

# Each meaning takes the node's own `value`, then its arguments.
MEANINGS: dict[Op, Callable[..., int]] = {
    Op.CONSTANT: lambda value: value,
    Op.ADD: lambda _, a, b: (a + b) % P,
    Op.SUB: lambda _, a, b: (a - b) % P,
    Op.MUL: lambda _, a, b: a * b % P,
    Op.INVERT: lambda _, a: pow(a, P - 2, P),
    Op.SELECT: lambda _, bit, a, b: a if bit else b,
    Op.AND: lambda mask, a: a & mask,
    Op.OR: lambda mask, a: a | mask,
    Op.TO_FIELD: lambda _, a: a % P,
    Op.BIT: lambda position, a: a >> position & 1,
    Op.LOOKUP: lambda bits, *args: args[bits + sum(bit << n for n, bit in enumerate(args[:bits]))],
    Op.XOR: lambda _, a, b: a ^ b,
    Op.BOTH: lambda _, a, b: a & b,
    Op.IS_ZERO: lambda _, a: int(a % P == 0),
    Op.IS_ODD: lambda _, a: a % P % 2,
    Op.PACK: lambda _, a, bit: a % P | bit << P.bit_length(),
}


def evaluate(nodes: Iterable[Node], values: dict[Node, int]) -> None:
    """Add the value of each node to `values`, which already holds the inputs."""
    for node in nodes:
        if node.loop:
            _run(node.loop, [values[arg] for arg in node.args[: len(node.loop.state)]], values)
        elif node.op is Op.RESULT:
            loop = node.args[0].loop
            assert loop
            values[node] = values[loop.state[node.value]]
        elif node.op is Op.ROUND_BIT:
            integer, t = (values[arg] for arg in node.args)
            values[node] = integer >> node.scale * t + node.value & 1
        elif node.by_round:
            values[node] = node.by_round[values[node.args[0]]]
        elif node.op in MEANINGS:
            values[node] = MEANINGS[node.op](node.value, *(values[arg] for arg in node.args))


def _run(loop: Loop, state: list[int], values: dict[Node, int]) -> None:
    values.update(zip(loop.state, state, strict=True))
    for t in loop.rounds:
        values.update((node, t) for node in loop.body if node.op is Op.ROUND)
        evaluate(loop.body, values)
        values.update(zip(loop.state, [values[node] for node in loop.next_state], strict=True))
