"""`generate`: plan, emit, prove, and only then install."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import BATCHES
from forge25519.gen.fields.ifma import Ifma
from forge25519.gen.lower.routine import lower
from forge25519.gen.manifest import Manifest
from forge25519.gen.options import NO_OPTIONS, Options
from forge25519.gen.planning import Planned, Saved, plan_from, saved_plan
from forge25519.gen.proving import prove
from forge25519.gen.publish import Proved, check_folder, publish
from forge25519.gen.routine import Routine
from forge25519.gen.source import UserRoutine, load_routines
from forge25519.gen.uarch import Model, find_models
from forge25519.gen.workers import workers
from forge25519.verify.report import NotProved, Progress, Verdict, quietly

FEW_SEARCHES = 10
JOBS_PER_MODEL = 6  # by default; this keeps one model under 2 GiB, and its longest kernel outlasts the rest


@dataclass(frozen=True)
class Task:
    """All that a worker needs to make one kernel."""

    routine: Routine
    model: Model
    saved: Saved | None
    options: Options
    uarch: str
    cc: str | None


def generate(
    uarch: str = "host",
    kernels: Sequence[str] | None = None,
    out: Path = Path("out"),
    *,
    source: Path | None = None,
    options: Options = NO_OPTIONS,
    jobs: int | None = None,
    cluster: str | None = None,
    cc: str | None = None,
    progress: Progress = quietly,
) -> list[Manifest]:
    """Write proved kernels into `out/<model>/`, and return a manifest of those written for each model.

    `uarch` is a model's name, "host", "all" or a TOML file. `kernels` are built-in ones, or those of the
    Python file `source`; none means every one. The work goes to `jobs` processes, by default one a core,
    or to the Dask scheduler at `cluster`; the bytes are the same. Raises InputError for bad input and
    NotProved if a check fails; either way that model's folder is unchanged.
    """
    models, routines = find_models(uarch), load_routines(kernels, source)
    wanted = by_model(models, routines, options, progress, named=bool(kernels), built_in=source is None)
    models = [model for model in models if wanted[model.name]]
    for model in models:
        check_folder(out / model.name)
    tasks = [
        Task(routine, model, saved_plan(routine, model, out / model.name), options, uarch, cc)
        for model in models
        for routine in _longest_first(wanted[model.name])
    ]
    if (unplanned := sum(task.saved is None for task in tasks)) > FEW_SEARCHES:
        progress(f"{unplanned} kernels have no plan, and searching takes minutes; --kernel picks fewer", 0.0)
    proved: dict[str, dict[str, Proved]] = {model.name: {} for model in models}
    manifests = {}
    with workers(jobs, cluster, most=JOBS_PER_MODEL * len(models)) as pool:
        for n, result in pool.run(make, tasks, progress):
            model = tasks[n].model
            (done := proved[model.name])[result.symbol] = result
            if len(done) == len(wanted[model.name]):
                manifests[model.name] = publish(
                    out / model.name, model, [done[r.kernel.name] for r in wanted[model.name]]
                )
    return [manifests[model.name] for model in models]


def _longest_first(routines: Sequence[Routine]) -> list[Routine]:
    return sorted(routines, key=lambda routine: not routine.top_level)


def by_model(
    models: Sequence[Model],
    routines: list[Routine],
    options: Options,
    progress: Progress,
    *,
    named: bool,
    built_in: bool = False,
) -> dict[str, list[Routine]]:
    """Only models with IFMA get batch kernels. If there is none, asking for one is an error."""
    capable = [model for model in models if Ifma.features <= model.with_options(options).features]
    plain = [routine for routine in routines if routine.kernel.items == 1]
    for batch in (routine for routine in routines if routine.kernel.items > 1 and not capable):
        if named or not plain:
            lower(batch, models[0].with_options(options), {})  # which refuses it, before any search
        progress(f"Leaving out {batch.kernel.name}, which needs AVX-512 IFMA", 0.0)
    every = [*BATCHES.values(), *routines] if capable and built_in and not named else routines
    return {model.name: every if model in capable else plain for model in models}


def make(task: Task, progress: Progress) -> Proved:
    """Plan, emit and prove one kernel."""
    planned = plan_from(task.routine, task.model, task.saved, task.options, progress)
    try:
        return prove(planned, task.uarch, task.cc, progress)
    except NotProved as error:
        if task.saved or error.report.verdict is Verdict.REFUTED or not isinstance(task.routine, UserRoutine):
            raise
    # A formula can bring out a mix of strategies and bounds for which the prover finds no proof.
    progress(
        f"The search's code for {task.routine.kernel.name} is undecided, so it takes default choices", 0.0
    )
    plain = Candidate.build(task.routine, planned.candidate.model, {}, {})
    return prove(Planned(plain, plain.plan(planned.plan.seed)), task.uarch, task.cc, progress)
