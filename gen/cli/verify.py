"""`forge25519 verify` and `forge25519 check-semantics`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from forge25519.gen.cli.console import CcOption, JsonOption, progress_bar, results

EXIT_STATUS = {"proved": 0, "refuted": 1, "undecided": 3}


def verify(
    file: Annotated[Path, typer.Argument(help="A .S, .c or ELF object file.")],
    function: Annotated[
        str | None, typer.Option(help="The symbol to prove; by default the file's stem.")
    ] = None,
    spec: Annotated[
        str | None,
        typer.Option(help="A known name, or a formula such as 'a*b + c'; by default the function."),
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
    cc: CcOption = None,
    as_json: JsonOption = False,
) -> None:
    """Prove an assembly or object file, ours or anyone's. Exits 0 if proved, 1 if refuted, 3 if undecided."""
    from forge25519.verify.api import verify_file
    from forge25519.verify.contracts import Representation
    from forge25519.verify.toolchain import Toolchain

    with progress_bar() as progress:
        report = verify_file(
            file,
            function=function,
            spec=spec,
            include_dirs=include or (),
            features=None if features is None else frozenset(features.lower().replace(",", " ").split()),
            toolchain=Toolchain(cc),
            progress=progress,
            representation=Representation(radix, limb_bits, weak, overlap),
            smt2=smt2,
        )
    results.print(json.dumps(report.to_json(), indent=2) if as_json else str(report), soft_wrap=True)
    raise typer.Exit(EXIT_STATUS[report.verdict])


def check_semantics(
    seed: Annotated[int, typer.Option(help="Chooses the operands.")] = 0,
    trials: Annotated[int, typer.Option(min=1, max=10_000, help="States to try each instruction on.")] = 16,
    as_json: JsonOption = False,
) -> None:
    """Compare the verifier's idea of every instruction with this CPU. Exits 1 if they differ."""
    from forge25519.bench.cpu import host_cpu
    from forge25519.verify.errors import InputError
    from forge25519.verify.x86 import silicon

    cpu = host_cpu()
    if cpu.architecture != "x86-64":
        raise InputError(f"the verifier has no semantics for {cpu.architecture}; run this on an x86-64 CPU")
    with progress_bar() as progress:
        report = silicon.check_semantics(
            cpu.features, seed=seed, variants=6, trials=trials, progress=progress
        )
    results.print(json.dumps(asdict(report), indent=2) if as_json else str(report), soft_wrap=True)
    raise typer.Exit(1 if report.mismatches else 0)
