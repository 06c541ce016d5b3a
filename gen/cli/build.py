"""`forge25519 build`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from forge25519.gen.cli.console import JsonOption, progress_bar, results

if TYPE_CHECKING:
    from forge25519.bench.generated import Kernel


def build(
    out: Annotated[Path, typer.Option(help="Folder of generated code, and of the library.")] = Path("out"),
    isa: Annotated[str, typer.Option(help="The architecture: host, x86-64 or aarch64.")] = "host",
    as_json: JsonOption = False,
) -> None:
    """Build the C library, which picks its code for the CPU at run time."""
    from rich.table import Table

    from forge25519.bench.cpu import host_cpu
    from forge25519.gen import library

    with progress_bar() as progress:
        built = library.build(out, progress, isa)
    runs_here = built.isa == host_cpu().architecture
    chosen = library.model_chosen_here(out / library.SHARED_LIBRARY) if runs_here else None
    if as_json:
        variants = [
            {"model": v.model, "engine": v.engine, "vendor": v.vendor, "features": sorted(v.features)}
            | {"cpus": [listed.model_dump() for listed in v.cpus], "default": v.default}
            for v in built.variants
        ]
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
        table.add_row(variant.model, variant.engine, _preferred_on(variant), needs, mark)
    results.print(table)
    for path in built.files:
        results.print(f"wrote {path}", soft_wrap=True)


def _preferred_on(variant: "Kernel") -> str:
    if variant.isa != "aarch64":
        return variant.vendor or ""
    cores = [
        f"{listed.family:#x}:{part}"
        for listed in variant.cpus
        for part in [*map(hex, listed.models)] or ["any"]
    ]
    return " ".join([*cores, *["others"] * variant.default])
