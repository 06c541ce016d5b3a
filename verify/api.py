"""Proves one function of one file. Every call starts from the bytes: no earlier verdict is consulted."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from forge25519.verify.algebra.claims import Prover
from forge25519.verify.algebra.judge import Transcript
from forge25519.verify.arm import decode as arm
from forge25519.verify.contracts import Contract, Representation, find_contract, is_known
from forge25519.verify.cores import cores, using
from forge25519.verify.correctness import prove_correct
from forge25519.verify.counterexamples import find_counterexample
from forge25519.verify.errors import InputError
from forge25519.verify.field import P
from forge25519.verify.hints import NO_HINTS, Hints, hints_path, load_hints
from forge25519.verify.loops import LoopRun
from forge25519.verify.machine import Machine, Program
from forge25519.verify.modular.proof import ModularRun
from forge25519.verify.objects import Function, load_function, source_isa
from forge25519.verify.report import Progress, ProofStopped, Refuted, Report, Undecided, Verdict
from forge25519.verify.segments import SymbolicRun
from forge25519.verify.specification import specification_path
from forge25519.verify.stepwise import prove_specified
from forge25519.verify.toolchain import TARGETS, Toolchain
from forge25519.verify.x86 import decode as x86
from forge25519.verify.x86.lockstep import in_lockstep

DECODERS = {"EM_X86_64": x86.decode, "EM_AARCH64": arm.decode}
DEFAULT_REPRESENTATION = Representation()


def verify_file(
    path: Path,
    *,
    function: str | None = None,
    spec: str | None = None,
    include_dirs: Sequence[Path] = (),
    features: frozenset[str] | None = None,
    toolchain: Toolchain | None = None,
    progress: Progress | None = None,
    representation: Representation = DEFAULT_REPRESENTATION,
    smt2: Path | None = None,
    windows: bool = False,
    hints_file: Path | None = None,
) -> Report:
    """Prove a function in a .S, .c or object file, with the hints that lie beside it if there are any.

    `function` defaults to the file's stem, and `spec` (a known name, a formula or a .spec.json file) to the
    function's name if that is known, else to the .spec.json file beside this one.
    With no `toolchain`, a source file is assembled for the instruction set that it seems to be in.
    Code that needs a CPU feature outside `features` is refuted. `smt2` is a folder for Z3's queries.
    `windows` holds x86-64 code to the Windows x64 ABI, as a COFF object always is.
    `hints_file` names hints that lie elsewhere; the .spec.json file is then looked for beside them.
    Raises InputError if the file, the hints or the specification cannot be read.
    """
    name = function or path.stem
    toolchain = toolchain or Toolchain(target=TARGETS[source_isa(path)])
    loaded = load_function(path, name, toolchain, include_dirs)
    if windows and loaded.machine != "EM_X86_64":
        raise InputError(f"{path} holds Arm64 code; leave out --windows, which is for x86-64")
    program = decode(replace(loaded, windows=windows or loaded.windows))
    hints = (
        load_hints(hints_file or hints_path(path)) if hints_file or hints_path(path).exists() else NO_HINTS
    )
    beside = specification_path(hints_file.with_suffix("") if hints_file else path)
    if not spec and not is_known(name) and beside.exists():
        spec = str(beside)
    contract = find_contract(spec or name, representation, beside)
    return verify_program(program, contract, hints, features, Prover(Transcript(smt2)), progress)


def decode(function: Function) -> Program:
    return DECODERS[function.machine](function)


def verify_program(
    program: Program,
    contract: Contract,
    hints: Hints = NO_HINTS,
    features: frozenset[str] | None = None,
    prover: Prover | None = None,
    progress: Progress | None = None,
) -> Report:
    """Prove a function that has already been decoded."""
    prover, progress = prover or Prover(), progress or (lambda what, done: None)
    function = program.function
    decoded, program = program, in_lockstep(program) if contract.items > 1 else program
    report = Report(
        function.name, contract.name, Verdict.UNDECIDED, "", (), (), function.sha256, function.size, ()
    )
    run: ModularRun | SymbolicRun = ModularRun(program, contract, hints)
    if contract.modulus == P:
        run = (LoopRun if contract.specification else SymbolicRun)(program, contract, hints, progress)
    try:
        run.run()
        report = replace(report, features=_features(run.machine, features))
    except ProofStopped as stop:
        verdict = Verdict.REFUTED if isinstance(stop, Refuted) else Verdict.UNDECIDED
        blamed = program.describe(stop.instruction) if stop.instruction is not None else function.name
        separator = ": " if str(stop).startswith("the ") else " "
        return replace(report, verdict=verdict, reason=f"{blamed}{separator}{stop}")
    report = _with_safety(report, run.machine, contract)

    is_spread = cores() > 1 and not prover.transcript.folder  # whose files are numbered in order
    try:
        with prover.transcript.deferring(cores()) if is_spread else nullcontext():
            if isinstance(run, ModularRun):
                assumed = run.prove(prover, progress)
            else:
                prove = prove_specified if contract.specification else prove_correct
                assumed = prove(run, contract, hints, prover, progress)
        trusted = _prove_theorem(contract, prover, progress)
    except Undecided as stop:
        if is_spread:  # again, in order, so that it is the first fault that is reported
            with using(1):
                return verify_program(decoded, contract, hints, features, prover, progress)
        near = "" if stop.instruction is None else f" (see {program.describe(stop.instruction)})"
        report = replace(report, reason=f"{stop}{near}")
    else:
        given = " This rests on what is listed as unproved." if assumed else ""
        report = replace(report, proved=(contract.statement() + given, *report.proved), unproved=assumed)
        report = replace(report, solver_queries=prover.transcript.count, trusted=trusted)
        if not assumed:
            return replace(report, verdict=Verdict.PROVED, reason="every claim holds")
        report = replace(report, reason="part of the proof is assumed")

    progress("Looking for a counterexample", 0.95)
    if found := find_counterexample(program, contract, run.machine.steps):
        safety = report.proved[1:] if report.unproved else report.proved
        reason = f"the output is wrong for the inputs shown; {report.reason}"
        return replace(report, verdict=Verdict.REFUTED, reason=reason, proved=safety, counterexample=found)
    return report


def _prove_theorem(contract: Contract, prover: Prover, progress: Progress) -> tuple[str, ...]:
    """The second layer, if there is one. Returns what it trusts."""
    if not (contract.theorem and contract.specification):
        return ()
    progress("Proving the theorem", 0.95)
    try:
        contract.theorem.check(contract.specification, prover.transcript)
    except ProofStopped as stop:
        # Only a run of the bytes refutes them.
        raise Undecided(f"the code follows its specification file, but in that, {stop}") from stop
    return contract.theorem.trusted


def _features(machine: Machine, allowed: frozenset[str] | None) -> tuple[str, ...]:
    used: set[str] = set()
    for position in sorted(machine.executed):
        used |= machine.program.instructions[position].features
        if allowed is not None and used - allowed:
            raise Refuted(f"needs {', '.join(sorted(used - allowed))}, which the target CPU lacks", position)
    return tuple(sorted(used))


def _with_safety(report: Report, machine: Machine, contract: Contract) -> Report:
    """What a completed symbolic run has shown."""
    wipes = not (machine.memory.stack_holds_secret() or machine.vectors_hold_secret())
    statements = {
        f"That holds for each of {contract.items} items, and none depends on another's inputs. Word n of "
        f"item i is word {contract.items}n + i of its array.": contract.items > 1,
        f"No branch, address or memory mask depends on an input{' other than k' * contract.any_length}, and "
        "every instruction is on the constant-time list.": True,
        "Every access is in bounds and aligned as it needs, reads only initialised memory, and writes only "
        "the output or the function's own stack frame.": True,
        "No input is read once the output is written, so they may overlap in any way.": contract.overlap,
        f"It returns with the stack pointer and the callee-saved registers as {machine.ABI} requires.": True,
        f"It needs no CPU feature beyond {', '.join(report.features) or 'the baseline'}.": True,
        "At every instruction, the unwind table finds the caller's frame.": machine.unwinds,
        "It leaves nothing derived from an input in its stack frame or in vector or mask registers.": wipes,
    }
    proved = tuple(statement for statement, holds in statements.items() if holds)
    return replace(report, proved=proved, wipes_secrets=wipes, unwinds=machine.unwinds)
