"""`generate`: plan, emit, prove, and only then install."""

import hashlib
import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import NamedTuple

from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import BATCHES
from forge25519.gen.emit import aliases, assembly, contract, prototype
from forge25519.gen.fields.ifma import Ifma
from forge25519.gen.hints import hints
from forge25519.gen.manifest import Entry, Manifest, Modelled
from forge25519.gen.options import NO_OPTIONS, Options
from forge25519.gen.plan import Plan, load_plan, plan_name
from forge25519.gen.publish import Proved, check_folder, publish
from forge25519.gen.routine import Routine
from forge25519.gen.search.first import first_search
from forge25519.gen.search.modelled import climb
from forge25519.gen.source import UserRoutine, load_routines
from forge25519.gen.specification import specification
from forge25519.gen.uarch import BUILTIN, Model, builtin_models, find_models
from forge25519.gen.workers import workers
from forge25519.verify.api import verify_file
from forge25519.verify.errors import InputError
from forge25519.verify.hints import hints_path
from forge25519.verify.report import NotProved, Progress, Report, Verdict
from forge25519.verify.specification import specification_path
from forge25519.verify.toolchain import Toolchain

JOBS_PER_MODEL = 6  # by default; this keeps one model under 2 GiB, and its longest kernel outlasts the rest
MAX_FRAME = 31_000  # bytes; an Arm load reaches 32,760, and the arguments lie beyond the frame


class Saved(NamedTuple):
    """A plan and its file."""

    path: Path
    plan: Plan


@dataclass(frozen=True)
class Task:
    """All that a worker needs to make one kernel."""

    routine: Routine
    model: Model
    saved: Saved | None
    options: Options
    uarch: str
    cc: str | None


@dataclass(frozen=True)
class Planned:
    """A candidate and the plan that rebuilds it."""

    candidate: Candidate
    plan: Plan


def quietly(what: str, done: float) -> None:
    """Report no progress."""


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
    wanted = _by_model(models, routines, options, with_batches=not kernels and source is None)
    models = [model for model in models if wanted[model.name]]
    for model in models:
        check_folder(out / model.name)
    tasks = [
        Task(routine, model, _saved_plan(routine, model, out / model.name), options, uarch, cc)
        for model in models
        for routine in sorted(
            wanted[model.name], key=lambda routine: not routine.top_level
        )  # the longest first
    ]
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


def _by_model(
    models: Sequence[Model], routines: list[Routine], options: Options, *, with_batches: bool
) -> dict[str, list[Routine]]:
    """Only models with IFMA get batch kernels. If there is none, asking for one is an error in lowering."""
    capable = [model for model in models if Ifma.features <= model.with_options(options).features]
    plain = [routine for routine in routines if routine.kernel.items == 1 or not capable]
    every = [*BATCHES.values(), *routines] if capable and with_batches else routines
    return {model.name: every if model in capable else plain for model in models}


def make(task: Task, progress: Progress) -> Proved:
    """Plan, emit and prove one kernel."""
    planned = _plan(task.routine, task.model, task.saved, task.options, progress)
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


def find_plan(
    routine: Routine, model: Model, folder: Path, progress: Progress = quietly, options: Options = NO_OPTIONS
) -> Planned:
    """The plan that `tune` left in the folder, else a built-in one for the same numbers, else a search.

    Options that are not given are the plan's own. The candidate's model has them all.
    """
    return _plan(routine, model, _saved_plan(routine, model, folder), options, progress)


def _saved_plan(routine: Routine, model: Model, folder: Path) -> Saved | None:
    name = plan_name(routine.kernel.name)
    twins = (builtin.name for builtin in builtin_models() if builtin.digest == model.digest)
    paths = (folder / name, *(BUILTIN / "plans" / twin / name for twin in twins))
    if (path := next(filter(Path.exists, paths), None)) is None:
        return None
    plan = load_plan(path)
    if plan.kernel != routine.kernel.name:
        raise InputError(
            f"{path}: at kernel: this is a plan for {plan.kernel!r}; rename the file or delete it"
        )
    try:
        model.with_options(plan.options or NO_OPTIONS)
    except InputError as error:
        raise InputError(f"{path}: at options: {error}") from error
    return Saved(path, plan)


def _plan(routine: Routine, model: Model, saved: Saved | None, given: Options, progress: Progress) -> Planned:
    recorded = (saved and saved.plan.options) or NO_OPTIONS
    options = recorded.model_copy(update={"seed": None, **given.model_dump(exclude_unset=True)})
    model = model.with_options(options)
    if saved and options.seed is None:
        path, plan = saved
        candidate = Candidate.build(routine, model, plan.choices, plan.blocks)
        rebuilt = candidate.plan(plan.seed)
        fits = (rebuilt.choices, rebuilt.blocks) == (plan.choices, plan.blocks)
        if options == recorded:
            if not fits:
                progress(
                    f"{path} fits only in part, so the rest is scheduled afresh; run tune to renew it", 0.0
                )
            return Planned(candidate, plan if fits else rebuilt)
        if fits and options.goal == recorded.goal:
            return Planned(candidate, rebuilt)
        if _hashes(rebuilt) == _hashes(plan):  # the same instructions, for other registers or another goal
            candidate = climb(candidate, Random(plan.seed), 1.0, progress)
            return Planned(candidate, candidate.plan(plan.seed))
    candidate = first_search(routine, model, options.seed or 0, progress)
    return Planned(candidate, candidate.plan(options.seed or 0))


def _hashes(plan: Plan) -> list[str]:
    return [block.lowered for block in plan.blocks.values()]


def _command(candidate: Candidate, uarch: str) -> str:
    """What writes this kernel again. Files go by their names alone, so that no path ends up in the output."""
    routine, model = candidate.routine, candidate.model
    words = ["--uarch", Path(uarch).name if uarch.lower().endswith(".toml") else model.name]
    if isinstance(routine, UserRoutine) and routine.source:
        words += ["--source", routine.source]
    words += ["--kernel", routine.kernel.name, *model.options.arguments()]
    return f"forge25519 generate {shlex.join(words)}"


def check_frame(candidate: Candidate) -> None:
    """Refuse code whose stack slots are out of an instruction's reach."""
    if candidate.listing.frame > MAX_FRAME:
        symbol = candidate.routine.kernel.name
        raise InputError(f"{symbol} needs more than the limit of {MAX_FRAME:,} bytes of stack; split it")


def side_files(candidate: Candidate, path: Path, before: int = 0) -> dict[str, bytes]:
    """What the verifier needs beside the code at `path`, which has `before` more instructions on entry."""
    routine = candidate.routine
    files = {hints_path(path).name: hints(candidate, before).encode()}
    if routine.specified:
        kernel = routine.formulas[candidate.lowered.formula].kernel
        files = {specification_path(path).name: specification(kernel).encode()} | files
    return files


def require_proved(report: Report, routine: Routine, *, unwinding: bool = True) -> None:
    """Raise NotProved unless the report shows all that we promise of this routine."""
    if report.verdict is not Verdict.PROVED:
        raise NotProved(report)
    unwinds = report.unwinds or not unwinding
    if not unwinds or (routine.top_level and not report.wipes_secrets):
        fault = "it leaves a secret behind" if unwinds else "its unwind table is wrong"
        raise NotProved(replace(report, verdict=Verdict.REFUTED, reason=fault))


def prove(planned: Planned, uarch: str, cc: str | None = None, progress: Progress = quietly) -> Proved:
    """Emit a kernel and put the file to the verifier. Raises NotProved unless every check passes."""
    candidate, model = planned.candidate, planned.candidate.model
    routine, lowered = candidate.routine, candidate.lowered
    symbol = routine.kernel.name
    modelled = Modelled(
        **dict(zip(("cycles", "throughput"), (round(c, 1) for c in candidate.cycles()), strict=False))
    )
    check_frame(candidate)
    provenance = [
        f"Model: {model.name}. Engine: {lowered.engine}. Plan: {planned.plan.origin}.",
        f"Regenerate: {_command(candidate, uarch)}",
    ]
    source = assembly(candidate, provenance).encode()

    with tempfile.TemporaryDirectory(prefix="forge25519-") as scratch:
        path = Path(scratch, f"{symbol}.S")
        files = side_files(candidate, path) | {path.name: source}
        for name, content in files.items():
            Path(scratch, name).write_bytes(content)
        report = verify_file(
            path,
            features=model.features,
            toolchain=Toolchain(cc, model.instruction_set.target),
            progress=lambda _, done: progress(f"Proving {symbol} for {model.name}", done),
        )
    require_proved(report, routine)

    entry = Entry(
        prototype=prototype(routine),
        aliases=list(aliases(routine).values()),
        contract=contract(routine),
        engine=lowered.engine,
        formula=lowered.formula,
        choices=planned.plan.choices,
        plan=planned.plan.origin,
        modelled=modelled,
        measured=planned.plan.measured,
        size=report.size,
        stack=candidate.listing.frame,
        features=list(report.features),
        sha256=report.sha256,
        source_sha256=hashlib.sha256(source).hexdigest(),
        verdict="proved",
        options=planned.plan.options,
        proved=list(report.proved),
        trusted=list(report.trusted),
        only_tested=list(report.unproved),
    )
    return Proved(symbol, files, entry)
