"""Runs allocated code through a model of an out-of-order core, and counts cycles.

Instructions dispatch in order, so many a cycle, while the window and their queue have room. Each
starts when its operands and a port allow, oldest first. Caches always hit and branches are predicted.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from heapq import heappushpop
from typing import NamedTuple

from forge25519.gen.backend.ports import Booking, BoundPorts, Ports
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
    cost = SLOT_ONLY if is_load and loads else model.cost(op.form)
    reads: list[tuple[object, int]] = [(p, cost.slack(k)) for k, p in enumerate(op.ins) if isinstance(p, str)]
    writes = [(cell, cost.delay(k)) for k, p in enumerate(op.outs) if (cell := _cell(p, chained=chained))]
    return Step(cost, reads, loads, writes)


def steps_of(ops: Sequence[Op], model: Model, isa: Isa, *, chained: bool) -> list[Step]:
    """A step for each instruction."""
    return with_quirks([_step(op, model, isa, chained=chained) for op in ops], model)


def with_quirks(steps: list[Step], model: Model) -> list[Step]:
    """The steps with the waits that the model's quirks add. The last step is taken to precede the first."""
    if not model.quirks:
        return steps
    made_at: dict[object, int | None] = {}  # the bypass of the unit that made each register's value

    def delayed(step: Step) -> Step:
        cost, reads, loads, writes = step
        _, false_dependency, bypass, reload = cost.quirks

        def extra(state: object) -> int:
            if not isinstance(state, str):
                return reload
            origin = made_at.get(state) if cost.uops else None
            return 0 if origin is None else abs(origin - bypass)

        waits = [*reads, *((cell, 0) for _, _, cell in loads if cell and reload)]
        waits += [(state, 0) for state, _ in writes[:false_dependency]]
        waits = [(state, slack - extra(state)) for state, slack in waits]
        # An eliminated move hands its operand on as it is, and a load or a zero comes from no unit.
        origin = bypass if cost.uops else made_at.get(reads[0][0]) if reads else None
        made_at.update((state, origin) for state, _ in writes)
        return Step(cost, waits, loads, writes)

    return [delayed(step) for step in steps * 2][len(steps) :]


def finish_times(
    steps: Sequence[Step],
    model: Model,
    rounds: int,
    bookings: list[Booking] | None = None,
    dispatches: list[int] | None = None,
) -> list[int]:
    """The cycle at which each round of the steps has retired.

    To watch a run, pass a list for its `bookings`, and one for the cycle of each dispatch.
    """
    ports = (BoundPorts if model.core.binds_early else Ports)(bookings)
    book, width = ports.book, model.width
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
            if cost.quirks.leads:
                slot += -slot % width
            start = dispatched = ports.dispatched = slot // width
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


def front_end_bound(steps: Sequence[Step], model: Model) -> float:
    """Dispatch slots over the width, or a cycle for each instruction that must lead one."""
    leaders = sum(step.cost.quirks.leads for step in steps) if model.quirks else 0
    return max(sum(step.cost.slots for step in steps) / model.width, leaders)


def round_cycles(times: Sequence[int], counted: int, steps: Sequence[Step], model: Model) -> float:
    """The mean of the last rounds. A few may retire in a bunch, but none lastingly outruns its dispatch."""
    return max((times[-1] - times[-1 - counted]) / counted, front_end_bound(steps, model))


def steady_cycles(steps: Sequence[Step], model: Model) -> float:
    """Modelled cycles for each round when the steps run again and again."""
    warm_up, counted = steady_rounds(len(steps), model)
    return round_cycles(finish_times(steps, model, warm_up + counted), counted, steps, model)


def repeated_cycles(ops: Sequence[Op], model: Model, isa: Isa, *, chained: bool = True) -> float:
    """Modelled cycles for each round when the code runs again and again."""
    return steady_cycles(steps_of(ops, model, isa, chained=chained), model)


def section_cycles(section: Section, model: Model, isa: Isa) -> float:
    """Modelled cycles for one run of a block: in the steady state for a loop, else from a standing start."""
    if section.block.head is section.block:
        return repeated_cycles(section.ops, model, isa)
    return finish_times(steps_of(section.ops, model, isa, chained=False), model, 1)[0]


def _with_one_fed(section: Section, isa: Isa) -> list[Op]:
    """A chain of calls feeds only the first array that is read, so the others are as good as constants."""
    copies = {form.name for forms in (isa.moves, isa.loads, isa.stores) for form in forms.values()}
    holds: dict[Location, int] = {name: n for n, name in enumerate(isa.arguments)}  # which argument
    sources: list[int | None] = []
    for op in section.ops:
        bases = (p.base for p in op.ins if isinstance(p, Memory) and p.space is Space.ARGUMENT)
        sources.append(next((holds.get(base, len(isa.arguments)) for base in bases), None))
        copied = holds.get(op.ins[0]) if op.form.name in copies else None
        for place in op.outs:
            holds[place] = len(isa.arguments) if copied is None else copied
    fed = min((source for source in sources if source is not None), default=None)

    def constant(place: Location) -> Location:
        return place._replace(space=Space.CONSTANT) if isinstance(place, Memory) else place

    return [
        op if source in (None, fed) else replace(op, ins=tuple(map(constant, op.ins)))
        for op, source in zip(section.ops, sources, strict=True)
    ]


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
        *_with_one_fed(section, isa),
        *(Op(isa.loads[Bank.WORD], (name,), (slot,), "") for name, slot in pairs),
    ]


def call_cycles(section: Section, model: Model, isa: Isa) -> tuple[float, float]:
    """Modelled latency and throughput of a function that is this one block, register saves included."""
    ops = call_ops(section, isa)
    return repeated_cycles(ops, model, isa), repeated_cycles(ops, model, isa, chained=False)
