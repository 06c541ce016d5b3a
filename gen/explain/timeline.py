"""Watches the simulator run a block, and sets what it saw beside the block's bounds."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from forge25519.gen.backend.ports import Booking
from forge25519.gen.backend.simulate import finish_times, front_end_bound, round_cycles, steady_rounds
from forge25519.gen.explain.bounds import costs_of, critical_path, port_bound
from forge25519.gen.explain.records import BlockReport, Bounds, Hold, Timing
from forge25519.gen.foreign.code import Line
from forge25519.gen.foreign.mca import mca_cycles
from forge25519.gen.uarch import Model


class Stretch(NamedTuple):
    """Code to report on. llvm-mca sees no dependency through memory, so it cannot time chained calls."""

    label: str
    runs: int
    lines: Sequence[Line]
    repeats: bool = True
    suits_mca: bool = True


def report_block(stretch: Stretch, model: Model, mca: str | None = None) -> BlockReport:
    """Simulate the code as the search does, and show its first counted round."""
    lines, steps = stretch.lines, [line.step for line in stretch.lines]
    warm_up, counted = steady_rounds(len(steps), model) if stretch.repeats else (0, 1)
    log, dispatches = list[Booking](), list[int]()
    times = [0, *finish_times(steps, model, warm_up + counted, log, dispatches)]
    costs = [cost for step in steps for cost in costs_of(step)]
    bookings = log[warm_up * len(costs) :]
    busy: Counter[str] = Counter(dict.fromkeys((port for group in model.ports.values() for port in group), 0))
    for port, _, cycles in (hold for booking in bookings for hold in booking.holds):
        busy[port] += cycles

    on_ports, busiest = port_bound(costs)
    dependencies, chain = critical_path(steps, repeats=stretch.repeats)
    bounds = Bounds(
        front_end=round(front_end_bound(steps, model), 2),
        ports=round(on_ports, 2),
        dependencies=round(dependencies, 2),
        busiest_ports=busiest,
    )
    texts = [line.text for line in lines if line.text]
    is_compared = stretch.repeats and stretch.suits_mca
    return BlockReport(
        label=stretch.label,
        runs=stretch.runs,
        repeats=stretch.repeats,
        instructions=len(texts),
        cycles=round(round_cycles(times, counted, steps, model), 2),
        bounds=bounds,
        pressure={port: round(cycles / counted, 2) for port, cycles in sorted(busy.items())},
        mca_cycles=mca_cycles(mca, texts, model.instruction_set) if mca and is_compared else None,
        timeline=_timings(lines, dispatches[warm_up * len(steps) :], bookings, chain),
    )


def _timings(
    lines: Sequence[Line], dispatches: Sequence[int], bookings: Sequence[Booking], chain: dict[int, int]
) -> tuple[Timing, ...]:
    zero, remaining = dispatches[0], iter(bookings)
    timings = []
    for position, ((step, text, note), dispatched) in enumerate(zip(lines, dispatches, strict=False)):
        own = list(islice(remaining, len(costs_of(step))))
        ready, started, _ = own[-1]
        if step.loads and not step.cost.uops:  # a plain load: show its access, which may wait for a store
            started -= step.loads[0][0].latency[0]
            ready = own[0].ready if started == own[0].start else started
        holds = (hold for booking in own for hold in booking.holds)
        timings.append(
            Timing(
                text=text,
                note=note,
                dispatched=dispatched - zero,
                ready=ready - zero,
                started=started - zero,
                finished=own[-1].start + max((delay for _, delay in step.writes), default=1) - zero,
                holds=tuple(Hold(port=port, start=at - zero, cycles=cycles) for port, at, cycles in holds),
                critical=chain.get(position),
            )
        )
    return tuple(timings)
