"""One kernel's tuning, from plans to a plan. It writes no file, so it can run in any process."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from math import ceil
from random import Random
from time import monotonic
from typing import Any, Literal

from forge25519.bench import native
from forge25519.bench.cpu import host_cpu
from forge25519.bench.operations import DISTINCT_INPUTS
from forge25519.gen.candidate import Candidate
from forge25519.gen.dsl import AtMost, P
from forge25519.gen.figures import Figures, score
from forge25519.gen.history import Point
from forge25519.gen.options import Goal
from forge25519.gen.plan import Measurement, Plan
from forge25519.gen.routine import Routine
from forge25519.gen.search.adapter import needs_adapter
from forge25519.gen.search.contest import Contest
from forge25519.gen.search.first import first_search
from forge25519.gen.search.images import images
from forge25519.gen.search.modelled import choose_algorithm, climb, effort_for
from forge25519.gen.search.referee import MODES, PATIENCE
from forge25519.gen.search.scouts import Dispatch, scout_count, scouting
from forge25519.gen.search.stopwatch import PROCESSES, Stopwatch
from forge25519.gen.uarch import Model
from forge25519.verify.report import Progress

SAVE_SECONDS = 20  # of modelled search between saves
SCOUTING_SECONDS = 4  # the least for which searches start on the other cores
DISPATCHES = 50  # from each of those
CONFIRMING_PART, CONFIRMING_SECONDS = 0.05, 5.0  # of the time, and at most

Judge = Literal["hardware", "model"]
Record = Callable[[Plan, Point, str], None]  # a better plan, its place in the history, and what judged it


@dataclass(frozen=True)
class Task:
    """Beat the `incumbent` in so many seconds. The search begins there, or with no plan if it is `fresh`.

    `resumed` is the best plan of a run that was cut short. Each `attempt` with one seed tries other moves.
    """

    routine: Routine
    model: Model
    incumbent: Plan
    seconds: float
    judge: Judge = "hardware"
    goal: Goal = "both"
    seed: int = 0
    attempt: int = 0
    fresh: bool = False
    resumed: Plan | None = None

    def build(self, plan: Plan | None) -> Candidate:
        """The candidate that a plan describes. With none: default choices, in the order written."""
        return Candidate.build(self.routine, self.model, *((plan.choices, plan.blocks) if plan else ({}, {})))

    def random(self) -> Random:
        """The source of the search's moves."""
        return Random(f"{self.seed} {self.attempt}")


@dataclass(frozen=True)
class Tuned:
    """One kernel's cycles before and after, which are equal if the incumbent was kept.

    Straight-line kernels have two figures, latency and throughput. `judged` says how they were got.
    `counters` has the perf events of one call, as far as the host counts them.
    """

    kernel: str
    before: Figures
    after: Figures
    judged: str
    replaced: bool
    formula: str
    engine: str
    seconds: float
    interrupted: bool
    candidates_simulated: int
    simulated_per_second: float
    candidates_timed: int = 0
    timed_per_second: float = 0.0
    candidates_crashed: int = 0
    counters: dict[str, float] = field(default_factory=dict)


def _ignore(*_: object) -> None:
    pass


def tune_kernel(task: Task, record: Record = _ignore, progress: Progress = _ignore) -> tuple[Plan, Tuned]:
    """Search, and return the confirmed winner's plan, not yet proved. Ctrl-C ends the search early."""
    log = _Log(task, record, progress)
    return _on_hardware(task, log) if task.judge == "hardware" else _on_model(task, log)


def stopwatch_for(candidate: Candidate, goal: Goal = "both") -> Stopwatch:
    """A stopwatch with the inputs and modes that `bench` has. A routine with loops has only a latency."""
    random = Random(0)
    bounds = [parameter.bound for parameter in candidate.routine.kernel.parameters]
    if needs_adapter(candidate.routine.kernel):
        bounds = [AtMost(P)]
    inputs = [
        [(native.Word if b.by_value else int)(random.randint(0, b.maximum)) for b in bounds]
        for _ in range(DISTINCT_INPUTS)
    ]
    return Stopwatch(inputs, _modes(candidate, goal))


def _modes(candidate: Candidate, goal: Goal = "both") -> list[str]:
    return [mode for mode in MODES if goal in (mode, "both")] if candidate.is_straight else ["latency"]


def _rounded(figures: Figures) -> Figures:
    return tuple(round(cycles, 1) for cycles in figures)


class _Log:
    """Tells the history and the progress bar how the search is going."""

    def __init__(self, task: Task, record: Record, progress: Progress) -> None:
        self._task, self._record, self._progress = task, record, progress
        self._status = f"Tuning {task.routine.kernel.name}"
        self.start, self.judged = monotonic(), f"modelled for {task.model.name}"

    def seconds(self) -> float:
        return round(monotonic() - self.start, 3)

    def best(self, candidate: Candidate, stage: str, figures: Figures) -> None:
        point = Point(seconds=self.seconds(), stage=stage, cycles=round(score(figures), 2))
        self._record(candidate.plan(self._task.seed), point, self.judged)
        cycles = " / ".join(f"{cycles:,.{cycles < 1000:d}f}" for cycles in figures)
        self._status = f"Tuning {self._task.routine.kernel.name}: {cycles} cycles ({stage})"
        self.tick()

    def tick(self) -> None:
        self._progress(self._status, min(1.0, self.seconds() / max(self._task.seconds, 1e-3)))


def _on_hardware(task: Task, log: _Log) -> tuple[Plan, Tuned]:
    incumbent, cpu, interrupted = task.build(task.incumbent), host_cpu(), False
    confirming = min(CONFIRMING_SECONDS, CONFIRMING_PART * task.seconds)
    _ = incumbent.listing
    building = log.seconds()  # the last climb's best, and then the winner, each take as long again
    with stopwatch_for(incumbent, task.goal) as stopwatch:
        asked = monotonic()
        where, clock = f"{cpu.brand} (family {cpu.family}, model {cpu.model})", stopwatch.describe()
        log.judged = f"measured on {where}: {clock}"
        confirming += PROCESSES * (monotonic() - asked)  # each takes as long to start
        start = task.build(None) if task.fresh else incumbent
        deadline = log.start + task.seconds - 1.25 * confirming - 2 * building
        count = scout_count() if task.seconds >= SCOUTING_SECONDS else 0
        with scouting(count, partial(_scout, task, start, deadline)) as scouts:

            def news() -> list[tuple[Candidate, str]]:
                return [(task.build(dispatch.plan), dispatch.stage) for dispatch in scouts.news()]

            contest = Contest(start, stopwatch, task.random(), deadline, log.best, log.tick, news)
            try:
                contest.run(task.build(task.resumed) if task.resumed else None)
            except KeyboardInterrupt:
                interrupted = True
                stopwatch.close()
                contest.settle()
    timed = stopwatch.timed + sum(dispatch.timed for dispatch in scouts.latest.values())
    crashed = stopwatch.crashed + sum(dispatch.crashed for dispatch in scouts.latest.values())
    searched = log.seconds()

    # Time what the plan rebuilds, whole and afresh: the search's own figures are biased by selection.
    is_new = contest.champion is not incumbent
    rivals = [incumbent, task.build(contest.champion.plan(task.seed)) if is_new else incumbent]
    codes, calls = images(rivals), contest.calls
    with stopwatch_for(incumbent) as second:
        second.calm = stopwatch.calm
        figures = second.measure_afresh(codes, [calls] * 2, confirming, min(PATIENCE, task.seconds / 4))
        wanted = [_modes(incumbent).index(mode) for mode in _modes(incumbent, task.goal)]
        old, new = (tuple(of_one[n] for n in wanted) for of_one in figures)
        won = codes[0] != codes[1] and score(new) < score(old)
        counters = second.count(codes[won], calls)
    winner, (cycles, *throughput) = rivals[won], _rounded(figures[won])
    log.best(winner, "confirmed", new if won else old)
    measured = Measurement(cycles=cycles, throughput=next(iter(throughput), None), cpu=where, clock=clock)
    plan = winner.plan(task.seed if won else task.incumbent.seed).model_copy(update={"measured": measured})
    return plan, Tuned(
        **_summary(winner, figures[0], figures[won], log),
        replaced=won,
        interrupted=interrupted,
        candidates_simulated=contest.simulated,
        simulated_per_second=round(contest.simulated / (contest.simulated_seconds or 1), 1),
        candidates_timed=timed,
        timed_per_second=round(timed / searched, 1),
        candidates_crashed=crashed,
        counters=counters,
    )


def _scout(task: Task, start: Candidate, deadline: float, n: int, send: Callable[[Dispatch], None]) -> None:
    """The same search with other moves. It ends a little sooner, so that its last champion can be raced."""
    random, stage, due = Random(f"{task.random().random()} {n}"), "start", 0.0

    def crowned(_: Candidate, found_by: str, __: Figures) -> None:
        nonlocal stage
        stage = found_by.partition(",")[0]

    def tick() -> None:
        nonlocal due
        if monotonic() > due:
            send(Dispatch(contest.champion.plan(task.seed), stage, stopwatch.timed, stopwatch.crashed))
            due = monotonic() + task.seconds / DISPATCHES

    with stopwatch_for(start, task.goal) as stopwatch:
        contest = Contest(start, stopwatch, random, deadline - task.seconds / DISPATCHES, crowned, tick)
        contest.run(task.build(task.resumed) if task.resumed else None)
        due = 0.0
        tick()


def _on_model(task: Task, log: _Log) -> tuple[Plan, Tuned]:
    incumbent, random, steps, interrupted = task.build(task.incumbent), task.random(), 0, True

    def stepped(*_: object) -> None:
        nonlocal steps
        steps += 1
        log.tick()

    best = incumbent
    if task.fresh and task.routine.specified:  # it may be too long for a sweep of every topic
        best = first_search(task.routine, task.model, task.seed, lambda *_: log.tick())
    elif task.fresh:
        best = choose_algorithm(task.routine, task.model, random)
    best = min(best, task.build(task.resumed), key=Candidate.score) if task.resumed else best
    legs = max(1, ceil(task.seconds / SAVE_SECONDS))
    effort = effort_for(best, task.seconds / legs)
    with suppress(KeyboardInterrupt):
        log.best(best, "start", best.cycles())
        for _ in range(legs):
            best = task.build(climb(best, random, effort, stepped).plan(task.seed))
            log.best(best, "climb", best.cycles())
        interrupted = False
    winner = min(incumbent, best, key=Candidate.score)
    return winner.plan(task.incumbent.seed if winner is incumbent else task.seed), Tuned(
        **_summary(winner, incumbent.cycles(), winner.cycles(), log),
        replaced=winner is not incumbent,
        interrupted=interrupted,
        candidates_simulated=steps,
        simulated_per_second=round(steps / log.seconds(), 1),
    )


def _summary(winner: Candidate, before: Figures, after: Figures, log: _Log) -> dict[str, Any]:
    return {
        "kernel": winner.routine.kernel.name,
        "before": _rounded(before),
        "after": _rounded(after),
        "judged": log.judged,
        "formula": winner.lowered.formula,
        "engine": winner.lowered.engine,
        "seconds": log.seconds(),
    }
