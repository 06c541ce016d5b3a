"""Emits a planned kernel and puts its files to the verifier."""

import hashlib
import shlex
import tempfile
from dataclasses import replace
from pathlib import Path

from forge25519.gen.candidate import Candidate
from forge25519.gen.emit import aliases, assembly, contract, prototype
from forge25519.gen.hints import hints
from forge25519.gen.manifest import Entry, Modelled
from forge25519.gen.planning import Planned
from forge25519.gen.publish import Proved
from forge25519.gen.routine import Routine
from forge25519.gen.source import UserRoutine
from forge25519.gen.specification import specification
from forge25519.verify.api import verify_file
from forge25519.verify.errors import InputError
from forge25519.verify.hints import hints_path
from forge25519.verify.report import NotProved, Progress, Report, Verdict, quietly
from forge25519.verify.specification import specification_path
from forge25519.verify.toolchain import Toolchain

MAX_FRAME = 31_000  # bytes; an Arm load reaches 32,760, and the arguments lie beyond the frame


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
