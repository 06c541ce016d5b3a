"""`forge25519 verify` and `forge25519 check-semantics`."""

import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from forge25519.gen.cli.console import CcOption, JsonOption, progress_bar, results
from forge25519.gen.cli.generate import JobsOption

EXIT_STATUS = {"proved": 0, "refuted": 1, "undecided": 3}
Isa = Literal["x86-64", "aarch64"]


def verify(
    file: Annotated[Path, typer.Argument(help="A .S or .c file, or an ELF, Mach-O or COFF object.")],
    function: Annotated[
        str | None, typer.Option(help="The symbol to prove; by default the file's stem.")
    ] = None,
    spec: Annotated[
        str | None,
        typer.Option(help="A known name, a formula such as 'a*b + c', or FILE.spec.json."),
    ] = None,
    include: Annotated[list[Path] | None, typer.Option("-I", help="A folder to search for headers.")] = None,
    radix: Annotated[int, typer.Option(help="With a formula: each limb counts for 2^RADIX.")] = 64,
    limb_bits: Annotated[
        int | None, typer.Option(help="With a formula: how wide an input limb may be; by default RADIX + 1.")
    ] = None,
    weak: Annotated[
        bool, typer.Option("--weak", help="With a formula: results need only be valid inputs, not below p.")
    ] = False,
    overlap: Annotated[bool, typer.Option(help="Whether the output may overlap the inputs.")] = True,
    features: Annotated[
        str | None, typer.Option(help="Refute code that needs a CPU feature beyond these, such as adx,bmi2.")
    ] = None,
    smt2: Annotated[Path | None, typer.Option(help="Write the solver's queries into this folder.")] = None,
    isa: Annotated[
        Isa | None,
        typer.Option(help="What to assemble for; by default what the text shows, or for C this CPU's."),
    ] = None,
    hints: Annotated[
        Path | None, typer.Option(help="A .hints.json file; by default the one beside FILE.")
    ] = None,
    windows: Annotated[
        bool, typer.Option("--windows", help="Hold the code to the Windows x64 ABI, as a COFF object is.")
    ] = False,
    jobs: JobsOption = None,
    cc: CcOption = None,
    as_json: JsonOption = False,
) -> None:
    """Prove an assembly or object file, ours or anyone's. Exits 0 if proved, 1 if refuted, 3 if undecided."""
    from forge25519.verify.api import verify_file
    from forge25519.verify.contracts import Representation
    from forge25519.verify.cores import MOST_JOBS, job_count, using
    from forge25519.verify.objects import source_isa
    from forge25519.verify.toolchain import TARGETS, Toolchain

    with progress_bar() as progress, using(job_count(jobs, MOST_JOBS)):
        report = verify_file(
            file,
            function=function,
            spec=spec,
            include_dirs=include or (),
            features=None if features is None else frozenset(features.lower().replace(",", " ").split()),
            toolchain=Toolchain(cc, TARGETS[isa or source_isa(file)]),
            progress=progress,
            representation=Representation(radix, limb_bits, weak, overlap),
            smt2=smt2,
            windows=windows,
            hints_file=hints,
        )
    results.print(json.dumps(report.to_json(), indent=2) if as_json else str(report), soft_wrap=True)
    raise typer.Exit(EXIT_STATUS[report.verdict])


def check_semantics(
    isa: Annotated[Isa | None, typer.Option(help="The instruction set; by default this CPU's.")] = None,
    seed: Annotated[int, typer.Option(help="Chooses the operands.")] = 0,
    trials: Annotated[int, typer.Option(min=1, max=10_000, help="States to try each instruction on.")] = 16,
    as_json: JsonOption = False,
) -> None:
    """Compare the verifier's semantics with this CPU, or Arm's with an emulator. Exits 1 if they differ."""
    from forge25519.bench.cpu import host_cpu
    from forge25519.verify.arm import silicon as arm
    from forge25519.verify.errors import InputError
    from forge25519.verify.x86 import silicon as x86

    cpu = host_cpu()
    if (isa or cpu.architecture) == "aarch64":
        check = partial(arm.check_semantics, native=cpu.architecture == "aarch64")
    elif cpu.architecture == "x86-64":
        check = partial(x86.check_semantics, cpu.features)
    else:
        raise InputError(f"this {cpu.architecture} CPU cannot run x86-64 code; try --isa aarch64")
    with progress_bar() as progress:
        report = check(seed=seed, variants=6, trials=trials, progress=progress)
    results.print(json.dumps(asdict(report), indent=2) if as_json else str(report), soft_wrap=True)
    raise typer.Exit(1 if report.mismatches else 0)
