"""Runs allocated code through a model of an out-of-order core, and counts cycles.

Instructions dispatch in order, so many a cycle, while the window and their queue have room. Each
starts when its operands and a port allow, oldest first. Caches always hit and branches are predicted.
"""

from collections import deque
from collections.abc import Sequence
from heapq import heappushpop
from typing import NamedTuple

from forge25519.gen.backend.ports import Ports
from forge25519.gen.ir import Bank, Space
from forge25519.gen.isa import Isa
from forge25519.gen.listing import Location, Memory, Op, Section
from forge25519.gen.uarch import Cost, Model

WARM_UP, COUNTED = 2, 2  # rounds of a loop


class _Step(NamedTuple):
    cost: Cost
    reads: list[tuple[object, int]]  # state, and how late it may arrive
    loads: list[tuple[Cost, str, object]]  # cost, base register, cell
    writes: list[tuple[object, int]]


def _cell(place: Location, *, chained: bool) -> object:
    """A key for the state at a location. In a chain of calls, each output is the next call's input."""
    if not isinstance(place, Memory):
        return place
    return (place.space, place.offset) if chained or place.space is not Space.ARGUMENT else None


def _step(op: Op, model: Model, isa: Isa, *, chained: bool) -> _Step:
    loads = [
        (model.cost(isa.loads[place.bank]), place.base, _cell(place, chained=chained))
        for place in op.ins
        if isinstance(place, Memory)
    ]
    is_load = op.form.cost_key in (form.cost_key for form in isa.loads.values())
    cost = Cost(latency=(0,), uops=(), slots=1) if is_load else model.cost(op.form)
    reads: list[tuple[object, int]] = [(p, cost.slack(k)) for k, p in enumerate(op.ins) if isinstance(p, str)]
    writes = [(cell, cost.delay(k)) for k, p in enumerate(op.outs) if (cell := _cell(p, chained=chained))]
    return _Step(cost, reads, loads, writes)


def _finish_times(steps: Sequence[_Step], model: Model, rounds: int) -> list[int]:
    """The cycle at which each round of the steps has retired."""
    ports, width = Ports(), model.width
    ready: dict[object, int] = {}
    waiting = [[0] * queue.size for queue in model.core.queues]  # the latest start times in each queue
    window = deque([0] * model.core.window, maxlen=model.core.window)
    slot = retired = 0
    finished = []
    for _ in range(rounds):
        for cost, reads, loads, writes in steps:
            if window[0] * width > slot:
                slot = window[0] * width
            queue = None if cost.queue is None else waiting[cost.queue]
            if queue and queue[0] * width > slot:
                slot = queue[0] * width
            start = dispatched = slot // width
            slot += cost.slots
            for load, base, cell in loads:
                loaded = ready.get(cell)  # a recent store forwards its value
                issued = ports.book(load, max(dispatched, ready.get(base, 0)))
                start = max(start, issued + load.latency[0], loaded or 0)
            for state, slack in reads:
                if (arrives := ready.get(state, 0) - slack) > start:
                    start = arrives
            start = ports.book(cost, start)
            if queue:
                heappushpop(queue, start)
            for state, delay in writes:
                ready[state] = done = start + delay
                if done > retired:
                    retired = done
            window.append(retired)
        finished.append(retired)
    return finished


def repeated_cycles(ops: Sequence[Op], model: Model, isa: Isa, *, chained: bool = True) -> float:
    """Modelled cycles for each round when the code runs again and again."""
    counted = max(COUNTED, model.core.window // max(len(ops), 1))
    warm_up = max(WARM_UP if len(ops) < 2 * model.core.window else 1, counted // 2)
    times = _finish_times([_step(op, model, isa, chained=chained) for op in ops], model, warm_up + counted)
    return (times[-1] - times[warm_up - 1]) / counted


def section_cycles(section: Section, model: Model, isa: Isa) -> float:
    """Modelled cycles for one run of a block: in the steady state for a loop, else from a standing start."""
    if section.block.head is section.block:
        return repeated_cycles(section.ops, model, isa)
    return _finish_times([_step(op, model, isa, chained=False) for op in section.ops], model, 1)[0]


def call_cycles(section: Section, model: Model, isa: Isa) -> tuple[float, float]:
    """Modelled latency and throughput of a function that is this one block, register saves included."""
    written = {place for op in section.ops for place in op.outs}
    saved = [
        name for name in (*isa.callee_saved, *isa.arguments[:1]) if name in written or name in isa.arguments
    ]
    slots = [Memory(Space.FRAME, isa.stack_pointer, -8 * n - 8, Bank.WORD) for n in range(len(saved))]
    pairs = list(zip(saved, slots, strict=True))  # the first argument stands in for the return address
    ops = [
        *(op for name in section.entry.values() for op in isa.constant(str(name), Bank.WORD, 0, "")),
        *(Op(isa.stores[Bank.WORD], (slot,), (name,), "") for name, slot in pairs),
        *section.ops,
        *(Op(isa.loads[Bank.WORD], (name,), (slot,), "") for name, slot in pairs),
    ]
    return repeated_cycles(ops, model, isa), repeated_cycles(ops, model, isa, chained=False)
