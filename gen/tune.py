"""`tune`: searches on from a saved plan, and installs a winner that is confirmed and proved."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from forge25519.bench.cpu import host_cpu
from forge25519.gen.candidate import Candidate
from forge25519.gen.history import Point
from forge25519.gen.options import NO_OPTIONS, Goal, Options
from forge25519.gen.pipeline import JOBS_PER_MODEL, by_model
from forge25519.gen.plan import Plan, plan_name
from forge25519.gen.planning import Planned, find_plan
from forge25519.gen.proving import prove
from forge25519.gen.publish import Proved, check_folder, publish
from forge25519.gen.routine import Routine
from forge25519.gen.search.journal import Journal
from forge25519.gen.search.task import Judge, Record, Task, Tuned, tune_kernel
from forge25519.gen.source import load_routines
from forge25519.gen.uarch import Model, find_model
from forge25519.gen.workers import workers
from forge25519.verify.errors import InputError
from forge25519.verify.report import NotProved, Progress, Verdict, quietly

MOST_SECONDS = 7 * 24 * 3600


class _Job(NamedTuple):
    """The journal stays on this machine, so `record` and `forget` are relayed to it."""

    task: Task
    uarch: str
    record: Record
    forget: Callable[[], None]


class _Done(NamedTuple):
    plan: Plan
    result: Tuned
    proved: Proved


def tune(
    kernels: Sequence[str] | None = None,
    budget: float = 60.0,
    out: Path = Path("out"),
    *,
    uarch: str = "host",
    judge: Judge = "hardware",
    goal: Goal | None = None,
    seed: int = 0,
    fresh: bool = False,
    source: Path | None = None,
    options: Options = NO_OPTIONS,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress = quietly,
) -> list[Tuned]:
    """Search for `budget` seconds in all, and write `out/<model>/`. Proofs take their time on top.

    The search goes on from each kernel's saved plan, or starts from none if it is `fresh`. Ctrl-C ends
    it: the best so far is confirmed, proved and returned as `interrupted`, and later kernels are left out.
    With the model as judge, the budget is turned into a number of steps, so that the result repeats.
    `source`, `options`, `jobs` and `cluster` are as for `generate`. No `goal` means the plan's own.
    """
    start, routines = monotonic(), load_routines(kernels, source)
    model = _model_to_tune(uarch, options, timed_here=judge == "hardware" and cluster is None)
    if not 0 < budget <= MOST_SECONDS:
        raise InputError(f"--budget is {budget}; give more than 0 and at most {MOST_SECONDS} seconds")
    routines = by_model([model], routines, options, progress, named=bool(kernels))[model.name]
    check_folder(folder := out / model.name)
    journals = [Journal(folder, routine.kernel.name, fresh=fresh) for routine in routines]
    with workers(jobs, cluster, most=JOBS_PER_MODEL) as pool:
        incumbents = [
            _incumbent(routine, model, folder, options, progress, fresh=fresh) for routine in routines
        ]
        weights = [sum(incumbent.candidate.cycles()) ** 0.3 for incumbent in incumbents]
        left = max(0.0, budget - (monotonic() - start) * (judge == "hardware"))
        work: list[_Job] = []

        def record(n: int, plan: Plan, point: Point, judged: str) -> None:
            journals[n].record(plan, point, judged)
            if judge == "hardware":  # should its worker die, the next goes on from here
                resumed = replace(work[n].task, resumed=plan, attempt=len(journals[n].points))
                work[n] = work[n]._replace(task=resumed)

        for incumbent, journal, seconds in zip(incumbents, journals, _shares(left, weights), strict=True):
            plan, routine, core = incumbent.plan, incumbent.candidate.routine, incumbent.candidate.model
            if judge == "model" and plan.measured:
                raise InputError(
                    f"the plan for {plan.kernel} was timed, and hardware outranks a model; drop --judge model"
                )
            aim, attempt = goal or core.options.goal, len(journal.points)
            core = core.with_options(core.options.model_copy(update={"goal": aim, "seed": None}))
            task = Task(routine, core, plan, seconds, judge, aim, seed, attempt, fresh, journal.resumed)
            work.append(_Job(task, uarch, pool.relay(partial(record, len(work))), pool.relay(journal.finish)))

        results: dict[int, Tuned] = {}
        try:
            for n, done in pool.run(
                _run, work, progress, work[0].task.model if judge == "hardware" else None
            ):
                files = {plan_name(done.plan.kernel): done.plan.to_bytes()} | done.proved.files
                publish(folder, model, [replace(done.proved, files=files)])
                journals[n].finish()
                results[n] = done.result
                if judge == "hardware" and cluster is None:  # the later kernels make up for an overrun
                    left = max(0.0, left - done.result.seconds)
                    for later, seconds in enumerate(_shares(left, weights[n + 1 :]), n + 1):
                        work[later] = work[later]._replace(task=replace(work[later].task, seconds=seconds))
                if done.result.interrupted and cluster is None:
                    break
        except KeyboardInterrupt:  # a cluster raises it after the tasks that were running have ended
            if not any(result.interrupted for result in results.values()):
                raise
    return [results[n] for n in sorted(results)]


def _shares(seconds: float, weights: Sequence[float]) -> list[float]:
    return [seconds * weight / sum(weights) for weight in weights]


def _model_to_tune(uarch: str, options: Options, *, timed_here: bool) -> Model:
    model = find_model(uarch)
    if not model.with_options(options).runs_on(host_cpu()) and timed_here:
        raise InputError(
            f"this CPU cannot run code for {model.name}; tune on one that can, or use --judge model"
        )
    return model


def _incumbent(
    routine: Routine, model: Model, folder: Path, options: Options, progress: Progress, *, fresh: bool
) -> Planned:
    """What `generate` would write. A fresh search has only to beat what is in the folder, if anything."""
    name = routine.kernel.name
    if fresh and not any((folder / file).exists() for file in (f"{name}.S", plan_name(name))):
        unscheduled = Candidate.build(routine, model.with_options(options), {}, {})
        return Planned(unscheduled, unscheduled.plan(seed=0))
    return find_plan(routine, model, folder, progress, options)


def _run(job: _Job, progress: Progress) -> _Done:
    """Tune one kernel and prove the winner, in whichever process."""
    plan, result = tune_kernel(job.task, job.record, progress)
    try:
        return _Done(plan, result, prove(Planned(job.task.build(plan), plan), job.uarch, progress=progress))
    except NotProved as error:
        if error.report.verdict is Verdict.REFUTED:  # or every later run would resume from it
            job.forget()
        raise
