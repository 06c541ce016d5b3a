"""`generate`: plan, emit, prove, and only then install."""

import hashlib
import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import Routine, find_routines
from forge25519.gen.emit import assembly, contract, header, prototype
from forge25519.gen.files import install, locked
from forge25519.gen.hints import hints
from forge25519.gen.manifest import MANIFEST, Entry, Manifest, Modelled, load_manifest
from forge25519.gen.plan import Plan, load_plan, plan_name
from forge25519.gen.search.modelled import search
from forge25519.gen.uarch import BUILTIN, Model, builtin_models, find_models
from forge25519.verify.api import verify_file
from forge25519.verify.errors import InputError
from forge25519.verify.hints import hints_path
from forge25519.verify.report import NotProved, Progress, Verdict
from forge25519.verify.toolchain import Toolchain

HEADER = "forge25519_kernels.h"


@dataclass(frozen=True)
class Planned:
    """A candidate and the plan that rebuilds it."""

    candidate: Candidate
    plan: Plan


@dataclass(frozen=True)
class Proved:
    """The files of a kernel that passed every check, and its entry in the manifest."""

    symbol: str
    files: dict[str, bytes]
    entry: Entry


def quietly(what: str, done: float) -> None:
    """Report no progress."""


def generate(
    uarch: str = "host",
    kernels: Sequence[str] | None = None,
    out: Path = Path("out"),
    *,
    cc: str | None = None,
    progress: Progress = quietly,
) -> list[Manifest]:
    """Write proved kernels into `out/<model>/`, and return a manifest of those written for each model.

    `uarch` is a model's name, "host", "all" or a TOML file; no `kernels` means every one. Raises
    InputError for bad input and NotProved if a check fails; either way that model's folder is unchanged.
    """
    models, routines = find_models(uarch), find_routines(kernels)
    manifests = []
    for model in models:
        folder = out / model.name
        check_folder(folder)
        results = []
        for routine in routines:
            planned = find_plan(routine, model, folder, progress)
            results.append(prove(planned, uarch, cc, progress))
        manifests.append(publish(folder, model, results))
    return manifests


def check_folder(folder: Path) -> None:
    """Refuse a folder that cannot take our files now, not after minutes of work."""
    install(next(place for place in (folder, *folder.parents) if place.exists()), {})
    load_manifest(folder)


def find_plan(routine: Routine, model: Model, folder: Path, progress: Progress = quietly) -> Planned:
    """The plan that `tune` left in the folder, else a built-in one for the same numbers, else a search."""
    name = plan_name(routine.kernel.name)
    twins = (builtin.name for builtin in builtin_models() if builtin.digest == model.digest)
    for path in (folder / name, *(BUILTIN / "plans" / twin / name for twin in twins)):
        if path.exists():
            return replay(path, routine, model, progress)
    candidate = search(routine, model, progress=progress)
    return Planned(candidate, candidate.plan(seed=0))


def replay(path: Path, routine: Routine, model: Model, progress: Progress = quietly) -> Planned:
    """Rebuild what a plan file describes. What no longer fits is scheduled afresh, and said so."""
    plan = load_plan(path)
    if plan.kernel != routine.kernel.name:
        raise InputError(
            f"{path}: at kernel: this is a plan for {plan.kernel!r}; rename the file or delete it"
        )
    candidate = Candidate.build(routine, model, plan.choices, plan.blocks)
    rebuilt = candidate.plan(plan.seed)
    if (rebuilt.choices, rebuilt.blocks) != (plan.choices, plan.blocks):
        progress(f"{path} fits only in part, so the rest is scheduled afresh; run tune to renew it", 0.0)
        return Planned(candidate, rebuilt)
    return Planned(candidate, plan)


def prove(planned: Planned, uarch: str, cc: str | None = None, progress: Progress = quietly) -> Proved:
    """Emit a kernel and put the file to the verifier. Raises NotProved unless every check passes."""
    candidate, model = planned.candidate, planned.candidate.model
    routine, lowered = candidate.routine, candidate.lowered
    symbol = routine.kernel.name
    modelled = Modelled(
        **dict(zip(("cycles", "throughput"), (round(c, 1) for c in candidate.cycles()), strict=False))
    )
    model_argument = Path(uarch).name if uarch.lower().endswith(".toml") else model.name
    provenance = [
        f"Model: {model.name}. Engine: {lowered.engine}. Plan: {planned.plan.origin}.",
        f"Regenerate: forge25519 generate --uarch {shlex.quote(model_argument)} --kernel {symbol}",
    ]
    source = assembly(candidate, provenance).encode()

    with tempfile.TemporaryDirectory(prefix="forge25519-") as scratch:
        path = Path(scratch, f"{symbol}.S")
        files = {hints_path(path).name: hints(candidate).encode(), path.name: source}
        for name, content in files.items():
            Path(scratch, name).write_bytes(content)
        report = verify_file(
            path,
            features=model.features,
            toolchain=Toolchain(cc, model.instruction_set.target),
            progress=lambda _, done: progress(f"Proving {symbol} for {model.name}", done),
        )
    if report.verdict is not Verdict.PROVED:
        raise NotProved(report)
    if not report.unwinds or (routine.top_level and not report.wipes_secrets):
        fault = "it leaves a secret behind" if report.unwinds else "its unwind table is wrong"
        raise NotProved(replace(report, verdict=Verdict.REFUTED, reason=fault))

    entry = Entry(
        prototype=prototype(routine),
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
        proved=list(report.proved),
        only_tested=list(report.unproved),
    )
    return Proved(symbol, files, entry)


def publish(folder: Path, model: Model, results: Sequence[Proved]) -> Manifest:
    """Install proved kernels beside those already there, the manifest last, and describe the new ones."""
    entries = {result.symbol: result.entry for result in results}
    new = Manifest(
        model=model.name, kernels=entries, **model.model_dump(include={"isa", "vendor", "cpus", "default"})
    )
    with locked(folder):
        old = load_manifest(folder)
        kept = {
            name: entry
            for name, entry in (old.kernels if old else {}).items()
            if (folder / f"{name}.S").exists()
        }
        whole = new.model_copy(update={"kernels": dict(sorted((kept | entries).items()))})
        declarations = [(entry.contract, entry.prototype) for entry in whole.kernels.values()]
        files = {name: content for result in results for name, content in result.files.items()}
        install(
            folder, files | {HEADER: header(model.name, declarations).encode(), MANIFEST: whole.to_bytes()}
        )
    return new
