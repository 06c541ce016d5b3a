"""The order in which the nodes of a block are lowered."""

from collections.abc import Sequence
from graphlib import TopologicalSorter
from heapq import heappop, heappush

from forge25519.gen.choices import Choices
from forge25519.gen.dsl.graph import Kind, Node, Op

SHIFTS = ("0", "-1", "1", "-2", "2", "-3", "3", "-5", "5", "-8", "8", "-13", "13")


def as_planned(nodes: Sequence[Node], choices: Choices) -> Sequence[Node]:
    """The written order, with each field operation moved as many places as the plan says."""
    if any(node.op in (Op.LOOP, Op.INVERT) for node in nodes):
        return nodes
    movable = [node for node in nodes if node.args and node.kind is Kind.FIELD]
    rank = dict.fromkeys(nodes, -float("inf"))
    choices.place = ""
    for n, node in enumerate(movable):
        shift = int(choices.here("shift", SHIFTS, node.name)) if len(movable) > 1 else 0
        rank[node] = n + 1.01 * shift
    for node in reversed(nodes):  # a node that moves up takes its operands along
        rank.update((arg, rank[node]) for arg in node.args if rank.get(arg, rank[node]) > rank[node])
    sorter = TopologicalSorter({node: [arg for arg in node.args if arg in rank] for node in nodes})
    sorter.prepare()
    ready: list[tuple[float, int, Node]] = []
    order = []
    while sorter.is_active():
        for node in sorter.get_ready():
            heappush(ready, (rank[node], node.serial, node))
        order.append(heappop(ready)[2])
        sorter.done(order[-1])
    return order
