"""Improves a whole order at once, by packing it against the block's end and its start in turn.

This is double justification (Valls, Ballestín and Quintanilla, 2005). Each pass books the ports in the
order that the last one gave, so work that has slack makes way for work that has none.
"""

from collections import Counter
from collections.abc import Sequence

from forge25519.gen.backend.orders import Order, Orders, Unit
from forge25519.gen.backend.ports import Ports
from forge25519.gen.uarch import Cost, Model

PASSES = 2
Edges = list[list[tuple[int, int]]]  # for each instruction, its neighbours and the cycles between


def justify(
    units: Sequence[Unit], orders: Orders, order: Sequence[int], model: Model, lateness: float
) -> Order:
    """Order the units by a time from their earliest (lateness 0) to their latest (1), which spills less."""
    instrs = [instr for n in order for instr in units[n]]
    costs = [model.cost(instr.form) for instr in instrs]
    made = {v: (n, costs[n].delay(k)) for n, instr in enumerate(instrs) for k, v in enumerate(instr.outs)}
    before: Edges = [[] for _ in instrs]
    after: Edges = [[] for _ in instrs]
    for n, instr in enumerate(instrs):
        for k, value in enumerate(instr.ins):
            if value in made:
                maker, delay = made[value]
                lag = max(delay - costs[n].slack(k), 1)  # never 0, so sorting by time puts makers first
                before[n].append((maker, lag))
                after[maker].append((n, lag))

    to_end = [-n for n in range(len(instrs))]
    for _ in range(PASSES):
        early = _pack(to_end, before, costs, model.width)
        to_end = _pack(early, after, costs, model.width)
    times = iter((1 - lateness) * start - lateness * rest for start, rest in zip(early, to_end, strict=True))
    when = {n: sum(next(times) for _ in units[n]) / len(units[n]) for n in order}
    return orders.closest({n: place for place, n in enumerate(sorted(order, key=when.__getitem__))})


def _pack(urgency: Sequence[int], edges: Edges, costs: Sequence[Cost], width: int) -> list[int]:
    """Give each instruction the first cycle that has a port and a dispatch slot, the most urgent first."""
    ports, taken, times = Ports(), Counter[int](), [0] * len(costs)
    for n in sorted(range(len(costs)), key=urgency.__getitem__, reverse=True):
        cycle = ports.earliest(costs[n], max((times[other] + lag for other, lag in edges[n]), default=0))
        while taken[cycle] >= width:
            cycle = ports.earliest(costs[n], cycle + 1)
        times[n] = ports.book(costs[n], cycle)
        taken[times[n]] += costs[n].slots
    return times
