"""What a round must take whatever its order, if only dispatch, the ports or its dependencies held it back."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from forge25519.gen.backend.simulate import Step
from forge25519.gen.uarch import Cost

SETTLE, COUNTED = 6, 12  # rounds; a chain that spans 1, 2, 3, 4 or 6 rounds is counted exactly


class _Link(NamedTuple):
    """A step in the unrolled rounds, when it can start, and the step that it waits for."""

    start: int
    round: int
    position: int
    before: "_Link | None"


def costs_of(step: Step) -> list[Cost]:
    """Everything that a step books, in the simulator's order."""
    return [*(load for load, _, _ in step.loads), step.cost]


def port_bound(costs: Iterable[Cost]) -> tuple[float, tuple[str, ...]]:
    """The most work for each port that any set of ports cannot pass on to others, and that set."""
    work: Counter[frozenset[str]] = Counter()
    for uop in (uop for cost in costs for uop in cost.uops):
        work[frozenset(uop.ports)] += uop.cycles
    sets = set(work)
    while joined := {a | b for a in sets for b in work if a & b} - sets:
        sets |= joined
    loads = [
        (sum(cycles for group, cycles in work.items() if group <= ports) / len(ports), tuple(sorted(ports)))
        for ports in sets
    ]
    return max(loads, key=lambda load: (load[0], -len(load[1]), load[1]), default=(0.0, ()))


def critical_path(steps: Sequence[Step], *, repeats: bool) -> tuple[float, dict[int, int]]:
    """The dependency bound, and the longest chain through a round: the cycles that each step adds to it."""
    ready: dict[object, tuple[int, _Link | None]] = {}
    ends: list[int] = []
    end, last = 0, None
    for number in range(SETTLE + COUNTED if repeats else 1):
        for position, (_, reads, loads, writes) in enumerate(steps):
            waits = [(state, -slack) for state, slack in reads]
            waits += [wait for load, base, cell in loads for wait in ((base, load.latency[0]), (cell, 0))]
            start, before = 0, None
            for state, extra in waits:
                time, maker = ready.get(state, (0, None))
                if time + extra > start:
                    start, before = time + extra, maker
            link = _Link(start, number, position, before)
            for state, delay in writes:
                ready[state] = start + delay, link
                if start + delay >= end:
                    end, last = start + delay, link
        ends.append(end)
    bound = (ends[-1] - ends[SETTLE - 1]) / COUNTED if repeats else ends[0]
    return bound, _one_round(last, end)


def _one_round(last: _Link | None, end: int) -> dict[int, int]:
    """The middle round of a chain, where neither its start nor its end distorts it."""
    rounds: dict[int, dict[int, int]] = {}
    while last:
        rounds.setdefault(last.round, {})[last.position] = end - (last.start if last.before else 0)
        end, last = last.start, last.before
    return list(rounds.values())[len(rounds) // 2] if rounds else {}
