"""Percentiles of the samples, and how much longer each suite takes than the classical one."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from forge25519.bench.tls.cases import BASELINE, Case, Suite
from forge25519.bench.tls.samples import Sample

PERCENTILES = 50, 75, 90
_RESAMPLES = 200


@dataclass(frozen=True)
class Increase:
    """How far a percentile lies above the classical suite's, in percent, with a 95% bootstrap interval."""

    percent: float
    low: float
    high: float


@dataclass(frozen=True)
class Row:
    """One case's times at each of PERCENTILES."""

    case: Case
    samples: int
    handshake_ms: Sequence[float]
    ttlb_ms: Sequence[float]
    ttlb_increase: Sequence[Increase]  # empty when there is nothing to compare with


@dataclass(frozen=True)
class PooledRow:
    """One suite's handshakes over all links together."""

    suite: Suite
    samples: int
    handshake_ms: Sequence[float]
    handshake_increase: Sequence[Increase]


def percentiles(values: Iterable[float], percents: Iterable[float] = PERCENTILES) -> list[float]:
    """Interpolated between neighbours in order, as in NumPy and spreadsheets. One value is enough."""
    ordered = sorted(values)
    last = len(ordered) - 1
    places = (divmod(percent * last, 100) for percent in percents)
    return [
        ordered[int(below)] + (ordered[min(int(below) + 1, last)] - ordered[int(below)]) * rest / 100
        for below, rest in places
    ]


def increases(values: Sequence[float], baseline: Sequence[float]) -> list[Increase]:
    """The increase at each of PERCENTILES."""

    def compare(pick: Callable[[Sequence[float]], Sequence[float]]) -> list[float]:
        pairs = zip(percentiles(pick(values)), percentiles(pick(baseline)), strict=True)
        return [100 * (value / base - 1) for value, base in pairs]

    values, baseline, draws = sorted(values), sorted(baseline), random.Random(0)
    resampled = [compare(lambda some: draws.choices(some, k=len(some))) for _ in range(_RESAMPLES)]
    return [
        Increase(percent, *percentiles(others, (2.5, 97.5)))
        for percent, *others in zip(compare(list), *resampled, strict=True)
    ]


def by_case(cases: Iterable[Case], samples: Iterable[Sample]) -> dict[Case, list[Sample]]:
    """The samples of those cases that have any, in the order of the cases."""
    found = defaultdict(list)
    for sample in samples:
        found[sample.case].append(sample)
    return {case: found[case] for case in cases if case in found}


def summarise(samples: dict[Case, list[Sample]]) -> list[Row]:
    """A row for each case."""
    times = {case: [sample.ttlb_ms for sample in some] for case, some in samples.items()}
    rows = []
    for case, some in samples.items():
        baseline = None if case.suite == BASELINE else times.get(replace(case, suite=BASELINE))
        handshakes = percentiles(sample.handshake_ms for sample in some)
        increase = increases(times[case], baseline) if baseline else []
        rows.append(Row(case, len(some), handshakes, percentiles(times[case]), increase))
    return rows


def pool(samples: dict[Case, list[Sample]]) -> list[PooledRow]:
    """A row for each suite."""
    times = defaultdict[Suite, list[float]](list)
    for case, some in samples.items():
        times[case.suite] += [sample.handshake_ms for sample in some]
    baseline = times.get(BASELINE)
    return [
        PooledRow(
            suite,
            len(values),
            percentiles(values),
            increases(values, baseline) if baseline and suite != BASELINE else [],
        )
        for suite, values in times.items()
    ]
