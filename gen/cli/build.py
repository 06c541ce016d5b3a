"""`forge25519 build`."""

from pathlib import Path
from typing import Annotated

import typer

from forge25519.gen.cli.console import JsonOption, progress_bar, results


def build(
    out: Annotated[Path, typer.Option(help="Folder of generated code, and of the library.")] = Path("out"),
    as_json: JsonOption = False,
) -> None:
    """Build the C library, which picks its code for the CPU at run time."""
    from rich.table import Table

    from forge25519.gen import library

    with progress_bar() as progress:
        built = library.build(out, progress)
    chosen = library.model_chosen_here(out / library.SHARED_LIBRARY)
    if as_json:
        variants = [
            {"model": v.model, "engine": v.engine, "vendor": v.vendor, "features": sorted(v.features)}
            for v in built.variants
        ]
        results.print_json(
            data={"files": list(map(str, built.files)), "variants": variants, "chosen": chosen}
        )
        return
    table = Table("Model", "Engine", "Preferred on", "Needs", "", box=None, pad_edge=False)
    for variant in built.variants:
        needs = " ".join(sorted(variant.features)) or "nothing"
        mark = "<- this CPU" if variant.model == chosen else ""
        table.add_row(variant.model, variant.engine, variant.vendor or "", needs, mark)
    results.print(table)
    for path in built.files:
        results.print(f"wrote {path}", soft_wrap=True)
