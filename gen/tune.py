"""`tune`: searches on from a saved plan, and installs a winner that is confirmed and proved."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from time import monotonic

from forge25519.bench.cpu import host_cpu
from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import Routine, find_routines
from forge25519.gen.pipeline import Planned, check_folder, find_plan, prove, publish, quietly
from forge25519.gen.plan import Plan, plan_name
from forge25519.gen.search.journal import Journal
from forge25519.gen.search.task import Goal, Judge, Task, Tuned, tune_kernel
from forge25519.gen.uarch import Model, find_models
from forge25519.verify.errors import InputError
from forge25519.verify.report import NotProved, Progress, Verdict

MOST_SECONDS = 7 * 24 * 3600


def tune(
    kernels: Sequence[str] | None = None,
    budget: float = 60.0,
    out: Path = Path("out"),
    *,
    uarch: str = "host",
    judge: Judge = "hardware",
    goal: Goal = "both",
    seed: int = 0,
    fresh: bool = False,
    progress: Progress = quietly,
) -> list[Tuned]:
    """Search for `budget` seconds in all, and write `out/<model>/`. Proofs take their time on top.

    The search goes on from each kernel's saved plan, or starts from none if it is `fresh`. Ctrl-C ends
    it: the best so far is confirmed, proved and returned as `interrupted`, and later kernels are left out.
    With the model as judge, the budget is turned into a number of steps, so that the result repeats.
    """
    start = monotonic()
    model, routines = _model_to_tune(uarch, judge), find_routines(kernels)
    if not 0 < budget <= MOST_SECONDS:
        raise InputError(f"--budget is {budget}; give more than 0 and at most {MOST_SECONDS} seconds")
    if judge == "model" and goal != "both":
        raise InputError(f"--goal {goal} needs the hardware as the judge; drop it, or --judge model")
    check_folder(folder := out / model.name)
    journals = [Journal(folder, routine.kernel.name, fresh=fresh) for routine in routines]
    incumbents = [_incumbent(routine, model, folder, progress, fresh=fresh) for routine in routines]
    for plan in (incumbent.plan for incumbent in incumbents):
        if judge == "model" and plan.measured:
            raise InputError(
                f"the plan for {plan.kernel} was timed, and hardware outranks a model; drop --judge model"
            )

    weights = [sum(incumbent.candidate.cycles()) ** 0.3 for incumbent in incumbents]
    left, results = budget - (monotonic() - start) * (judge == "hardware"), []
    for n, (routine, incumbent, journal) in enumerate(zip(routines, incumbents, journals, strict=True)):
        seconds = max(0.0, left) * weights[n] / sum(weights[n:])
        attempt = len(journal.points)
        task = Task(
            routine, model, incumbent.plan, seconds, judge, goal, seed, attempt, fresh, journal.resumed
        )
        plan, result = tune_kernel(task, journal.record, progress)
        left -= result.seconds if judge == "hardware" else seconds
        _install(task, plan, journal, folder, uarch, progress)
        results.append(result)
        if result.interrupted:
            break
    return results


def _model_to_tune(uarch: str, judge: Judge) -> Model:
    model, *others = find_models(uarch)
    if others:
        raise InputError(f"tune takes one model, not --uarch {uarch}; name one (see `forge25519 models`)")
    if judge == "hardware" and not model.runs_on(host_cpu()):
        raise InputError(
            f"this CPU cannot run code for {model.name}; tune on one that can, or use --judge model"
        )
    return model


def _incumbent(routine: Routine, model: Model, folder: Path, progress: Progress, *, fresh: bool) -> Planned:
    """What `generate` would write. A fresh search has only to beat what is in the folder, if anything."""
    name = routine.kernel.name
    if fresh and not any((folder / file).exists() for file in (f"{name}.S", plan_name(name))):
        unscheduled = Candidate.build(routine, model, {}, {})
        return Planned(unscheduled, unscheduled.plan(seed=0))
    return find_plan(routine, model, folder, progress)


def _install(task: Task, plan: Plan, journal: Journal, folder: Path, uarch: str, progress: Progress) -> None:
    try:
        proved = prove(Planned(task.build(plan), plan), uarch, progress=progress)
    except NotProved as error:
        if error.report.verdict is Verdict.REFUTED:  # or every later run would resume from it
            journal.finish()
        raise
    publish(
        folder, task.model, [replace(proved, files={plan_name(plan.kernel): plan.to_bytes()} | proved.files)]
    )
    journal.finish()
