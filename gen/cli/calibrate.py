"""`forge25519 calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from forge25519.gen.cli.console import JsonOption, progress_bar, results

if TYPE_CHECKING:
    from forge25519.gen.calibrate.api import Accuracy
    from forge25519.gen.uarch import Model


def calibrate(
    out: Annotated[Path, typer.Option(help="The model's file, which also names it.")] = Path(
        "calibrated.toml"
    ),
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    check: Annotated[
        str | None, typer.Option(help="Write nothing; compare this model (a name or FILE.toml) with the CPU.")
    ] = None,
    schedules: Annotated[int, typer.Option(help="Random schedules in each ranking of --check.")] = 60,
    seed: Annotated[int, typer.Option(help="Draws the schedules of --check.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Measure this CPU and write a cost model, or check one against it."""
    import shlex

    from pydantic_core import to_json

    from forge25519.gen.calibrate import api

    with progress_bar() as progress:
        if check is None:
            result: Accuracy | Model = api.calibrate(out, force=force, progress=progress)
        else:
            result = api.check_model(check, schedules=schedules, seed=seed, progress=progress)
    if as_json:
        results.print(to_json(result, indent=2).decode(), soft_wrap=True)
    elif isinstance(result, api.Accuracy):
        _report(result)
    else:
        core, file = result.core, shlex.quote(str(out))
        found = f"width {core.width}, window {core.window}, {len(result.prices)} kinds of instruction"
        results.print(f"Wrote {out}: {found}.", soft_wrap=True)
        results.print(
            f"Use it with generate --uarch {file}; test it with calibrate --check {file}.", soft_wrap=True
        )


def _report(accuracy: "Accuracy") -> None:
    cycles = Table("kernel", "mode", "modelled", "measured", "error", box=None)
    for p in accuracy.predictions:
        modelled = f"{p.modelled:,.1f}" + (f" (call: {p.empty})" if p.empty > p.modelled else "")
        cycles.add_row(p.kernel, p.mode, modelled, f"{p.measured:,.1f}", f"{p.error:+.0%}")
    ranks = Table("ladder", "schedules drawn", "slowest/fastest", "rho", "repeatability", box=None)
    for r in accuracy.rankings:
        figures = r.slowest_over_fastest, r.rho, r.repeatability
        ranks.add_row(r.engine, f"{r.schedules} {r.drawn}", *(f"{figure:.2f}" for figure in figures))
    results.print(
        f"The {accuracy.kernels_of} kernels' cycles, modelled for {accuracy.model} and {accuracy.judged}",
        soft_wrap=True,
    )
    results.print(cycles)
    results.print("\nSpearman's rho between modelled and measured cycles")
    results.print(ranks)
