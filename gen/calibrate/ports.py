"""Width, dispatch slots and ports, from streams of independent instructions, alone and in pairs.

No counter says which port an instruction took. Two kinds that share ports take longer together than
either alone, and the ports given here are the simplest that explain those times.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, pairwise
from math import log
from operator import or_
from statistics import median

from forge25519.gen.calibrate.probes import NOP, Kit, Probe, Timer

ALONE = 6  # instructions in a stream of one kind
PADDING = 3  # times the NOPs that would just hide an instruction's work
SLOW_WEIGHT = 0.3  # of a stream that is slower than predicted, since no core picks its ports ideally
OUTLIER = 0.5  # the most that the logarithm of one stream's error counts for
ODDITY = 0.002  # the mean squared error that each complication must save
MOST_HOLD = 99


@dataclass(frozen=True)
class Usage:
    """`uops` micro-operations, each of which holds one of the `ports` (a bit each) for `hold` cycles."""

    ports: int
    uops: int
    hold: int
    slots: int


@dataclass(frozen=True)
class _Mix:
    """The cycles that so many of each key took, beside `extra` instructions that keep them independent."""

    counts: Mapping[str, int]
    extra: float
    cycles: float

    @property
    def instructions(self) -> float:
        return sum(self.counts.values()) + self.extra


def port_usage(kit: Kit, timer: Timer, instant: Collection[str]) -> tuple[int, dict[str, Usage], list[str]]:
    """The core's width, each key's use of it, and the keys that must lead a cycle's dispatch.

    An `instant` key, with no latency, needs no port.
    """
    alone = dict(zip(kit.keys, _time(kit, timer, [{key: ALONE} for key in kit.keys]), strict=True))
    each = {key: mix.cycles / ALONE for key, mix in alone.items()}

    def balanced(*keys: str) -> dict[str, int]:
        cycles = max(1.0, *(each[key] for key in keys))
        return {key: max(1, round(cycles / each[key])) for key in keys}

    mixes = [*alone.values(), *_time(kit, timer, [balanced(*keys) for keys in combinations(kit.keys, 2)])]
    rates = sorted(mix.instructions / mix.cycles for mix in mixes)
    width = max(1, round(rates[-len(rates) // 100]))  # not the very best, which may be a fused pair
    slots, leaders = _slots(kit, timer, each, mixes, width)
    usages = {key: Usage(0, 0, 0, slots[key]) for key in instant}
    # Those with most ports go first. One that reads no register may be an idiom, and so goes last.
    for key in sorted(each.keys() - instant, key=lambda key: (kit.reads_nothing(key), each[key], key)):
        # Loads and stores have ports of their own, though they slow other work in other ways.
        peers = {other: use for other, use in usages.items() if kit.is_access(other) == kit.is_access(key)}
        evidence = [mix for mix in mixes if key in mix.counts and mix.counts.keys() - {key} <= peers.keys()]
        groups = {usage.ports for usage in peers.values()}
        first_new = max((usage.ports.bit_length() for usage in usages.values()), default=0)
        trials = [*_hypotheses(each[key], slots[key], groups, first_new, width)]
        if kit.reads_nothing(key):
            trials = [*(trial for trial in trials if trial.ports in groups), Usage(0, 0, 0, slots[key])]
        own, others = (
            reduce(or_, (use.ports for other, use in peers.items() if kit.is_vector(other) == vector), 0)
            for vector in (kit.is_vector(key), not kit.is_vector(key))
        )
        foreign = 0 if kit.is_access(key) else ~own if own else others
        usages[key] = _likeliest(key, trials, evidence, peers, foreign, width)
    return width, usages, leaders


def _time(kit: Kit, timer: Timer, recipes: Sequence[Mapping[str, int]]) -> list[_Mix]:
    streams = [kit.stream(counts) for counts in recipes]
    times = timer([probe for probe, _ in streams])
    return [
        _Mix(counts, len(probe.ops) / repeats - sum(counts.values()), cycles / repeats)
        for counts, (probe, repeats), cycles in zip(recipes, streams, times, strict=True)
    ]


def _slots(
    kit: Kit, timer: Timer, each: Mapping[str, float], mixes: Sequence[_Mix], width: int
) -> tuple[dict[str, int], list[str]]:
    """Among enough NOPs an instruction takes the time of so many of them, unless a mix shows less.

    One that must lead a cycle also wastes the slots before it, so one more NOP is mostly free.
    """
    [nop] = timer([Probe([NOP])])

    def extra_slots(wanted: Sequence[tuple[str, int]]) -> list[float]:
        streams = [
            kit.stream({key: 1}, more + min(100, max(6, round(PADDING * each[key] / nop))))
            for key, more in wanted
        ]
        timed = zip(streams, timer([probe for probe, _ in streams]), strict=True)
        return [(cycles / nop - len(probe.ops)) / repeats for (probe, repeats), cycles in timed]

    slots, leaders = {}, []
    for key, extra in zip(each, extra_slots([(key, 0) for key in each]), strict=True):
        extras = extra_slots([(key, more) for more in range(width)]) if extra >= 0.5 else [extra]
        spare = (
            (width * mix.cycles - mix.instructions) / mix.counts[key] for mix in mixes if key in mix.counts
        )
        slots[key] = 1 + max(0, int(min([*extras, *spare]) + 0.5))
        if slots[key] > 1 and width > 1 and median(fewer - more for fewer, more in pairwise(extras)) > 0.5:
            leaders.append(key)
    return slots, leaders


def _likeliest(
    key: str,
    trials: Sequence[Usage],
    evidence: Sequence[_Mix],
    known: Mapping[str, Usage],
    foreign: int,
    width: int,
) -> Usage:
    """`foreign` ports are unlikely: scalar work mostly shares the scalar ALUs, and vector work its own."""
    by_group: dict[int, list[_Mix]] = {}
    for mix in evidence:
        by_group.setdefault(sum(known[other].ports for other in mix.counts if other != key), []).append(mix)
    errors: dict[tuple[int, ...], float] = {}

    def error(usage: Usage) -> float:
        total = 0.0
        for group, mixes in by_group.items():  # which ports are shared makes no odds, only how many
            case = group, (group & usage.ports).bit_count(), usage.ports.bit_count(), usage.uops * usage.hold
            if case not in errors:
                errors[case] = sum(
                    _error(mix, {**known, key: usage}, width) * (ALONE if len(mix.counts) == 1 else 1)
                    for mix in mixes
                )
            total += errors[case]
        # The width can hide a partial overlap, so that is taken only on evidence.
        overlaps = any(usage.ports & group not in (0, group, usage.ports) for group in by_group)
        oddities = (usage.ports not in by_group) + overlaps + (usage.hold > 1) + bool(usage.ports & foreign)
        return total / len(evidence) + ODDITY * oddities

    return min(trials, key=error)


def _error(mix: _Mix, usages: Mapping[str, Usage], width: int) -> float:
    """Against the busiest of the dispatcher, each key's ports, and their ports together."""
    loads = [(usages[key].ports, n * usages[key].uops * usages[key].hold) for key, n in mix.counts.items()]
    loads.append((loads[0][0] | loads[-1][0], sum(work for _, work in loads)))
    slots = mix.extra + sum(count * usages[key].slots for key, count in mix.counts.items())
    predicted = max([slots / width, *(work / ports.bit_count() for ports, work in loads if ports)])
    miss = log(mix.cycles / predicted)
    return min(abs(miss), OUTLIER) ** 2 * (SLOW_WEIGHT if miss > 0 else 1)


def _hypotheses(
    cycles: float, slots: int, groups: Collection[int], first_new: int, width: int
) -> Iterator[Usage]:
    """Every use of known and new ports that gives about this many cycles an instruction."""
    kinds: dict[tuple[bool, ...], list[int]] = {}  # ports that nothing so far tells apart
    for port in range(first_new):
        if any(kind := tuple(bool(group >> port & 1) for group in groups)):
            kinds.setdefault(kind, []).append(1 << port)
    for size in range(1, width + 1):
        for work in sorted({max(1, int(cycles * size + slack)) for slack in (0.1, 0.5)}):
            if size == 1 or (
                0.6 <= work / size / cycles <= 1.1 and (work <= slots or (work, size) == (2, 3))
            ):
                uops = work if work <= slots else 1
                for ports in _subsets(list(kinds.values()), size, first_new):
                    yield Usage(ports, uops, min(MOST_HOLD, work // uops), slots)


def _subsets(kinds: Sequence[Sequence[int]], size: int, first_new: int) -> Iterator[int]:
    """Sets of `size` ports: some of each kind, and new ones for the rest. The least shared come first."""
    if not kinds or not size:
        yield (1 << size) - 1 << first_new
        return
    for count in range(min(size, len(kinds[0])) + 1):
        for rest in _subsets(kinds[1:], size - count, first_new):
            yield sum(kinds[0][:count]) | rest
