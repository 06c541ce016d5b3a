"""`forge25519 build`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from forge25519.gen.cli.console import JsonOption, progress_bar, results

if TYPE_CHECKING:
    from forge25519.bench.generated import Kernel
    from forge25519.gen.variants import Variant


def build(
    out: Annotated[Path, typer.Option(help="Folder of generated code, and of the library.")] = Path("out"),
    isa: Annotated[str, typer.Option(help="The architecture: host, x86-64 or aarch64.")] = "host",
    as_json: JsonOption = False,
) -> None:
    """Build the C library, which picks its code for the CPU at run time."""
    from rich.table import Table

    from forge25519.bench.cpu import host_cpu
    from forge25519.bench.generated import read_kernels
    from forge25519.gen import library

    with progress_bar() as progress:
        built = library.build(out, progress, isa)
    runs_here = built.isa == host_cpu().architecture
    chosen = library.model_chosen_here(out / library.SHARED_LIBRARY) if runs_here else None
    if as_json:
        variants = list(map(_as_json, built.variants))
        results.print_json(
            data={
                "isa": built.isa,
                "files": list(map(str, built.files)),
                "variants": variants,
                "chosen": chosen,
            }
        )
        return
    table = Table("Model", "Engine", "Preferred on", "Needs", "", box=None, pad_edge=False)
    for variant in built.variants:
        needs = " ".join(sorted(variant.features)) or "nothing"
        mark = "<- this CPU" if variant.model == chosen else ""
        table.add_row(variant.model, variant.x25519.engine, _preferred_on(variant.x25519), needs, mark)
    results.print(table)
    for variant in built.variants:
        for name, kernel in variant.kernels.items():
            if kernel.model != variant.model:
                results.print(f"{variant.model} has no {name}, and uses {kernel.model}'s", soft_wrap=True)
    included = {variant.model for variant in built.variants}
    for model in sorted({kernel.model for kernel in read_kernels(out, built.isa)} - included):
        results.print(f"{model} is left out until you generate or tune its x25519", soft_wrap=True)
    for path in built.files:
        results.print(f"wrote {path}", soft_wrap=True)


def _as_json(variant: "Variant") -> dict[str, object]:
    ladder = variant.x25519
    return {
        "model": ladder.model,
        "engine": ladder.engine,
        "vendor": ladder.vendor,
        "features": sorted(variant.features),
        "cpus": [listed.model_dump() for listed in ladder.cpus],
        "default": ladder.default,
        "borrowed": {name: k.model for name, k in variant.kernels.items() if k.model != ladder.model},
    }


def _preferred_on(ladder: "Kernel") -> str:
    if ladder.isa != "aarch64":
        return ladder.vendor or ""
    cores = [
        f"{listed.family:#x}:{part}"
        for listed in ladder.cpus
        for part in [*map(hex, listed.models)] or ["any"]
    ]
    return " ".join([*cores, *["others"] * ladder.default])
