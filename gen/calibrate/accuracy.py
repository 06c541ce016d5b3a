"""How well a model predicts this CPU: the built-in kernels' cycles, and the ranking of random schedules."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from random import Random
from statistics import correlation

from forge25519.bench.operations import X25519
from forge25519.gen.backend.simulate import Step, call_ops, steady_cycles, steps_of
from forge25519.gen.calibrate.latency import plain_step
from forge25519.gen.calibrate.probes import Kit
from forge25519.gen.calibrate.samples import nudged, replanned, shuffled
from forge25519.gen.candidate import Candidate
from forge25519.gen.figures import score
from forge25519.gen.ir import Bank
from forge25519.gen.search.images import assemble, images
from forge25519.gen.search.referee import MODES, PATIENCE
from forge25519.gen.search.task import stopwatch_for
from forge25519.gen.uarch import Model, Quirks

LADDER = "ladder"
SAMPLERS = {"in any order": shuffled, "near the plan": nudged, "with any choices": replanned}
SCHEDULES = range(3, 1001)
KERNEL_SECONDS = 1.0
PASSES = 6  # a core may keep to a slow rhythm for a second; a model has none, so the best pass counts
LOOP_ARGUMENTS = 4  # that the timing loop loads for every call


@dataclass(frozen=True)
class Prediction:
    """Cycles for one call. None is quicker than an `empty` one, so `error` is that of the larger figure."""

    kernel: str
    mode: str
    modelled: float
    empty: float
    measured: float
    error: float


@dataclass(frozen=True)
class Ranking:
    """Spearman's rho between modelled and measured cycles over random schedules of a ladder step.

    `repeatability` is rho between two measurements, which no model can beat.
    """

    engine: str
    drawn: str
    schedules: int
    slowest_over_fastest: float
    rho: float
    repeatability: float


def spearman(xs: Sequence[float], ys: Sequence[float]) -> float:
    """Rank correlation, with ties sharing their ranks. It is 0 if either side has no order."""

    def ranks(values: Sequence[float]) -> list[int]:
        ordered = sorted(values)
        return [bisect_left(ordered, value) + bisect_right(ordered, value) for value in values]

    return correlation(ranks(xs), ranks(ys)) if min(len(set(xs)), len(set(ys))) > 1 else 0.0


def as_timed(candidate: Candidate, model: Model) -> tuple[float, ...]:
    """Modelled cycles for a call and its turn of the timing loop, which is a third of a short kernel."""
    if not candidate.is_straight:
        return replace(candidate, model=model).cycles()
    isa, [section] = model.instruction_set, candidate.listing.sections
    kit = Kit(isa, model.features)
    turn = [
        *[kit.op(plain_step(kit, Bank.WORD), {0: kit.counter})] * 2,  # the next row, and the landing pad
        *[kit.op(isa.loads[Bank.WORD])] * (LOOP_ARGUMENTS - len(section.entry)),
    ]
    ops = [*turn, *call_ops(section, isa), kit.op(kit.branch)]  # which is the return
    # The loop's branch and the call each come a few instructions after a taken branch, so in a new cycle.
    taken = Step(replace(model.cost(kit.branch), quirks=Quirks(leads=True)), [], [], [])
    calls = (steps_of(ops, model, isa, chained=chained) for chained in (True, False))
    return tuple(steady_cycles([taken, taken, *steps], model) for steps in calls)


def predictions(candidate: Candidate, model: Model, calm: float = inf) -> list[Prediction]:
    """Time a kernel, when the core is about as `calm` as that, and simulate the same instructions."""
    codes = [*images([candidate]), *assemble(["ret"])]
    with stopwatch_for(candidate) as stopwatch:
        stopwatch.calm = calm
        calls = list(map(stopwatch.calls, codes))
        passes = [stopwatch.measure_afresh(codes, calls, KERNEL_SECONDS / 2, PATIENCE)]
        passes += [stopwatch.measure(codes, calls, KERNEL_SECONDS / 2 / PASSES) for _ in range(1, PASSES)]
    timed, empty = (min(of_one, key=score) for of_one in zip(*passes, strict=True))
    name, modelled = candidate.routine.kernel.name, as_timed(candidate, model)
    return [
        Prediction(
            name,
            mode,
            round(cycles, 1),
            round(least, 1),
            round(real, 1),
            round(max(cycles, least) / real - 1, 3),
        )
        for mode, cycles, least, real in zip(MODES, modelled, empty, timed, strict=False)
    ]


def rankings(candidate: Candidate, model: Model, drawn: str, count: int, seed: int = 0) -> list[Ranking]:
    """Time and simulate so many schedules of an X25519's ladder, drawn by the seed.

    An unrolled loop may overflow the cache of decoded instructions, so the others are also ranked apart.
    """
    assert candidate.routine.kernel.name == X25519
    random = Random(seed)
    schedules = [SAMPLERS[drawn](candidate, LADDER, random) for _ in range(count)]
    modelled = [replace(schedule, model=model).block_cycles(LADDER) for schedule in schedules]
    codes = images(schedules, LADDER)
    with stopwatch_for(candidate) as stopwatch:
        first, second = (
            [cycles for (cycles,) in stopwatch.measure_all(codes, passes=PASSES)] for _ in range(2)
        )

    def among(name: str, picked: Sequence[int]) -> Ranking:
        expected, once, again = ([cycles[n] for n in picked] for cycles in (modelled, first, second))
        figures = max(once) / min(once), spearman(expected, once), spearman(once, again)
        return Ranking(candidate.lowered.engine, name, len(picked), *(round(each, 2) for each in figures))

    rolled = [n for n, schedule in enumerate(schedules) if f"{LADDER}.unroll" not in schedule.choices]
    apart = [among(f"{drawn}, not unrolled", rolled)] if SCHEDULES[0] <= len(rolled) < count else []
    return [among(drawn, range(count)), *apart]
