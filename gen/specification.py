"""Writes a user's formula as the verifier's specification, as it was traced and before any lowering."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain

from forge25519.gen.dsl import Kernel
from forge25519.gen.dsl.graph import Node, Op
from forge25519.gen.dsl.kernel import scopes_of
from forge25519.gen.notation import NOTATION


def specification(kernel: Kernel) -> str:
    """The file's text. Every value of the kernel must have a name of its own."""
    inputs = [
        {"name": each.node.name, "max": hex(each.bound.maximum), "by_value": each.bound.by_value}
        | ({"place": each.place} if each.place else {})
        for each in kernel.parameters
    ]
    steps, outputs = list(_steps(kernel.nodes)), [_operand(node) for node in kernel.outputs]
    nodes = list(chain(*scopes_of(kernel.nodes)))
    is_plain = (
        kernel.items == 1
        and not any(each.place for each in kernel.parameters)
        and not any(node.op in (Op.LOOKUP, Op.ROUND_CONSTANT) or node.scale > 1 for node in nodes)
    )
    file = {"version": 1 if is_plain else 2, "inputs": inputs, "steps": steps, "outputs": outputs}
    tables = {n.name: [hex(n.by_round[t]) for t in sorted(n.by_round)] for n in nodes if n.by_round}
    return json.dumps(file | _other_results(kernel) | ({"tables": tables} if tables else {}), indent=1) + "\n"


def _other_results(kernel: Kernel) -> dict[str, object]:
    top_bits = {at: _operand(node.args[1]) for at, node in enumerate(kernel.outputs) if node.op is Op.PACK}
    results: dict[str, object] = {
        "top_bits": top_bits,
        "returns": kernel.returned and _operand(kernel.returned),
    }
    results["items"] = kernel.items * (kernel.items > 1)
    return {key: value for key, value in results.items() if value}


def _operand(node: Node) -> str:
    return str(node.value) if node.op is Op.CONSTANT else node.name


def _steps(nodes: Sequence[Node]) -> Iterator[object]:
    for node in nodes:
        if loop := node.loop:
            states = zip(loop.state, node.args, loop.next_state, strict=False)
            yield {
                "counter": next((each.name for each in loop.body if each.op is Op.ROUND), "_"),
                "first": loop.rounds[0],
                "last": loop.rounds[-1],
                "state": {state.name: [_operand(first), _operand(then)] for state, first, then in states},
                "steps": list(_steps(loop.body)),
            }
        elif node.op is Op.RESULT:
            assert node.args[0].loop
            yield f"{node.name} = {node.args[0].loop.state[node.value].name}"
        elif node.by_round:
            yield f"{node.name} = {node.name}[{node.args[0].name}{-min(node.by_round):+}]"
        elif node.op not in (Op.INPUT, Op.CONSTANT, Op.STATE, Op.ROUND):
            yield f"{node.name} = {node.spelt(NOTATION[node.op])}"
