"""How large a formula may be. The figures keep its code, stack and proof within the verifier's limits."""

from collections.abc import Iterator, Sequence

from forge25519.gen.dsl.graph import Node, Op

MAX_ARGUMENTS = 64  # and as many results
MAX_OPERATIONS = 1_000  # as written, so a loop's body counts once
MAX_EXECUTED = 30_000
MAX_MULTIPLICATIONS = 8_000  # executed
MAX_TRACED = 50_000  # with constants and unused values; this stops a runaway Python loop
INVERSION = 40  # counts as this many multiplications


def _operations(nodes: Sequence[Node], runs: int = 1) -> Iterator[tuple[Op, int]]:
    """Each operation, and how often it runs."""
    for node in nodes:
        if node.loop:
            yield from _operations(node.loop.body, runs * len(node.loop.rounds))
        elif node.op is Op.INVERT:
            yield from [(Op.MUL, runs)] * INVERSION
        elif node.op not in (Op.INPUT, Op.CONSTANT, Op.ROUND, Op.ROUND_CONSTANT, Op.RESULT):
            yield node.op, runs


def check_size(name: str, nodes: Sequence[Node], results: int) -> None:
    """Raise ValueError if the traced formula is past a limit."""
    operations = list(_operations(nodes))
    for what, count, limit in (
        ("arguments", sum(node.op is Op.INPUT for node in nodes), MAX_ARGUMENTS),
        ("results", results, MAX_ARGUMENTS),
        ("operations", len(operations), MAX_OPERATIONS),
        ("operations to execute", sum(runs for _, runs in operations), MAX_EXECUTED),
        ("multiplications to execute", sum(n for op, n in operations if op is Op.MUL), MAX_MULTIPLICATIONS),
    ):
        if count > limit:
            remedy = "use repeat() or split it" if what == "operations" else "split it"
            raise ValueError(f"{name} has {count:,} {what}, over the limit of {limit:,}; {remedy}")
