"""Runs races for a while, and keeps the moments when the core was not shared.

On a cloud machine another tenant's hardware thread can slow scalar code by 80% for seconds on end, and
vector code by less, so neither percentiles nor interleaving alone give true figures or true ratios.
"""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from forge25519.bench.clock import Race, Timing, core_hertz

_ROUNDS_PER_RUN = 12
_CROWDING_TOLERANCE = 1.06
_LEAST_RUNS = 5


@dataclass(frozen=True)
class Run:
    """One short run of a race, and the core's frequency just after it."""

    timings: Sequence[Timing]
    hertz: float

    @property
    def crowding(self) -> float:
        """Cycles per NOP during the run."""
        return self.timings[0].crowding


@dataclass(frozen=True)
class Steady:
    """The pooled timings of each entrant over the `kept` least crowded of `runs` runs."""

    timings: list[Timing]
    hertz: float
    kept: int
    runs: int


def measure(races: Sequence[Race], seconds: float, progress: Callable[[float], None]) -> list[Steady]:
    """Take the races in turn until the time is up, so that a quiet second serves them all."""
    runs: list[list[Run]] = [[] for _ in races]
    start = time.monotonic()
    while (elapsed := time.monotonic() - start) < seconds or len(runs[0]) < _LEAST_RUNS:
        progress(elapsed / max(seconds, elapsed))
        for race, so_far in zip(races, runs, strict=True):
            so_far.append(Run(race.run(_ROUNDS_PER_RUN), core_hertz()))
    return [pool_quietest(of_one_race) for of_one_race in runs]


def pool_quietest(runs: Sequence[Run]) -> Steady:
    """Pool the runs that were about as quiet as the quietest. No contender's own time has a say."""
    ranked = sorted(runs, key=lambda run: run.crowding)
    # Not the very least, which may be a run whose calibration was interrupted.
    limit = ranked[:_LEAST_RUNS][-1].crowding * _CROWDING_TOLERANCE
    kept = [run for run in ranked if run.crowding <= limit]
    crowding = statistics.median(run.crowding for run in kept)
    timings = [
        Timing([sample for timing in of_one_entrant for sample in timing.samples], crowding)
        for of_one_entrant in zip(*(run.timings for run in kept), strict=True)
    ]
    return Steady(timings, statistics.median(run.hertz for run in kept), len(kept), len(runs))
