"""`forge25519 tune`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.table import Table

from forge25519.gen.cli.console import JsonOption, progress_bar, results
from forge25519.gen.cli.generate import KernelOption, OutOption, cycles_cell


def tune(
    kernels: KernelOption = None,
    budget: Annotated[float, typer.Option(min=1, max=604_800, help="Seconds of search in all.")] = 60,
    out: OutOption = Path("out"),
    uarch: Annotated[str, typer.Option(help="The model to tune for: a name, host, or FILE.toml.")] = "host",
    judge: Annotated[
        Literal["hardware", "model"], typer.Option(help="What compares candidates.")
    ] = "hardware",
    seed: Annotated[int, typer.Option(help="Chooses the moves that are tried.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Search with this hardware as the judge; save the plan and the proved winner."""
    from pydantic_core import to_json

    from forge25519.gen import tune as job

    with progress_bar() as progress:
        tuned = job.tune(kernels, budget, out, uarch=uarch, judge=judge, seed=seed, progress=progress)
    if as_json:
        results.print(to_json(tuned, indent=2).decode(), soft_wrap=True)
        return
    table = Table("kernel", "before", "after", "candidates timed", box=None)
    for one in tuned:
        table.add_row(
            one.kernel, cycles_cell(*one.before), cycles_cell(*one.after), f"{one.candidates_timed:,}"
        )
    results.print(f"Cycles a call (latency / throughput), {tuned[0].judged}", soft_wrap=True)
    results.print(table)
