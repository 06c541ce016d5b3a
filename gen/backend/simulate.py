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
SLOT_ONLY = Cost(latency=(0,), uops=(), slots=1)  # all that a plain load costs beyond its access


class Step(NamedTuple):
    """An instruction as the simulator sees it. State is a register, a flag or a cell of memory."""

    cost: Cost
    reads: list[tuple[object, int]]  # state, and how late it may arrive
    loads: list[tuple[Cost, str, object]]  # cost, base register, cell
    writes: list[tuple[object, int]]


def _cell(place: Location, *, chained: bool) -> object:
    """A key for the state at a location. In a chain of calls, each output is the next call's input."""
    if not isinstance(place, Memory):
        return place
    return (place.space, place.offset) if chained or place.space is not Space.ARGUMENT else None


def _step(op: Op, model: Model, isa: Isa, *, chained: bool) -> Step:
    loads = [
        (model.cost(isa.loads[place.bank]), place.base, _cell(place, chained=chained))
        for place in op.ins
        if isinstance(place, Memory)
    ]
    is_load = op.form.cost_key in (form.cost_key for form in isa.loads.values())
    cost = SLOT_ONLY if is_load else model.cost(op.form)
    reads: list[tuple[object, int]] = [(p, cost.slack(k)) for k, p in enumerate(op.ins) if isinstance(p, str)]
    writes = [(cell, cost.delay(k)) for k, p in enumerate(op.outs) if (cell := _cell(p, chained=chained))]
    return Step(cost, reads, loads, writes)


def steps_of(ops: Sequence[Op], model: Model, isa: Isa, *, chained: bool) -> list[Step]:
    """A step for each instruction."""
    return [_step(op, model, isa, chained=chained) for op in ops]


def finish_times(
    steps: Sequence[Step],
    model: Model,
    rounds: int,
    ports: Ports | None = None,
    dispatches: list[int] | None = None,
) -> list[int]:
    """The cycle at which each round of the steps has retired.

    To watch a run, pass `ports` that note their bookings, and a list for the cycle of each dispatch.
    """
    book, width = (ports or Ports()).book, model.width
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
            if dispatches is not None:
                dispatches.append(dispatched)
            for load, base, cell in loads:
                loaded = ready.get(cell)  # a recent store forwards its value
                issued = book(load, max(dispatched, ready.get(base, 0)))
                start = max(start, issued + load.latency[0], loaded or 0)
            for state, slack in reads:
                if (arrives := ready.get(state, 0) - slack) > start:
                    start = arrives
            start = book(cost, start)
            if queue:
                heappushpop(queue, start)
            for state, delay in writes:
                ready[state] = done = start + delay
                if done > retired:
                    retired = done
            window.append(retired)
        finished.append(retired)
    return finished


def steady_rounds(length: int, model: Model) -> tuple[int, int]:
    """How many rounds of this many steps warm the core up, and how many are then counted."""
    counted = max(COUNTED, model.core.window // max(length, 1))
    return max(WARM_UP if length < 2 * model.core.window else 1, counted // 2), counted


def steady_cycles(steps: Sequence[Step], model: Model) -> float:
    """Modelled cycles for each round when the steps run again and again."""
    warm_up, counted = steady_rounds(len(steps), model)
    times = finish_times(steps, model, warm_up + counted)
    return (times[-1] - times[warm_up - 1]) / counted


def repeated_cycles(ops: Sequence[Op], model: Model, isa: Isa, *, chained: bool = True) -> float:
    """Modelled cycles for each round when the code runs again and again."""
    return steady_cycles(steps_of(ops, model, isa, chained=chained), model)


def section_cycles(section: Section, model: Model, isa: Isa) -> float:
    """Modelled cycles for one run of a block: in the steady state for a loop, else from a standing start."""
    if section.block.head is section.block:
        return repeated_cycles(section.ops, model, isa)
    return finish_times(steps_of(section.ops, model, isa, chained=False), model, 1)[0]


def call_ops(section: Section, isa: Isa) -> list[Op]:
    """One call of a function that is this one block: setting its arguments, and saving registers."""
    written = {place for op in section.ops for place in op.outs}
    saved = [
        name for name in (*isa.callee_saved, *isa.arguments[:1]) if name in written or name in isa.arguments
    ]
    slots = [Memory(Space.FRAME, isa.stack_pointer, -8 * n - 8, Bank.WORD) for n in range(len(saved))]
    pairs = list(zip(saved, slots, strict=True))  # the first argument stands in for the return address
    return [
        *(op for name in section.entry.values() for op in isa.constant(str(name), Bank.WORD, 0, "")),
        *(Op(isa.stores[Bank.WORD], (slot,), (name,), "") for name, slot in pairs),
        *section.ops,
        *(Op(isa.loads[Bank.WORD], (name,), (slot,), "") for name, slot in pairs),
    ]


def call_cycles(section: Section, model: Model, isa: Isa) -> tuple[float, float]:
    """Modelled latency and throughput of a function that is this one block, register saves included."""
    ops = call_ops(section, isa)
    return repeated_cycles(ops, model, isa), repeated_cycles(ops, model, isa, chained=False)
