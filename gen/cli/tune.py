"""`forge25519 tune`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.table import Table

from forge25519.gen.cli.console import JsonOption, messages, progress_bar, results
from forge25519.gen.cli.generate import (
    ClusterOption,
    FeaturesOption,
    FramePointerOption,
    GoalOption,
    JobsOption,
    KernelOption,
    OutOption,
    ReserveOption,
    SourceOption,
    cycles_cell,
    given_options,
)

if TYPE_CHECKING:
    from forge25519.gen.search.task import Tuned

INTERRUPTED = 130


def tune(
    kernels: KernelOption = None,
    budget: Annotated[float, typer.Option(help="Seconds of search in all.")] = 60,
    out: OutOption = Path("out"),
    uarch: Annotated[str, typer.Option(help="The model to tune for: a name, host, or FILE.toml.")] = "host",
    judge: Annotated[
        Literal["hardware", "model"], typer.Option(help="What compares candidates.")
    ] = "hardware",
    source: SourceOption = None,
    reserve: ReserveOption = None,
    frame_pointer: FramePointerOption = None,
    features: FeaturesOption = None,
    goal: GoalOption = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start from no plan.")] = False,
    seed: Annotated[int, typer.Option(help="Chooses the moves that are tried.")] = 0,
    jobs: JobsOption = None,
    cluster: ClusterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Search with this hardware as the judge; save the plan and the proved winner."""
    from pydantic_core import to_json

    from forge25519.gen import tune as job

    with progress_bar() as progress:
        tuned = job.tune(
            kernels,
            budget,
            out,
            uarch=uarch,
            judge=judge,
            goal=goal,
            seed=seed,
            fresh=fresh,
            source=source,
            options=given_options(reserve=reserve, frame_pointer=frame_pointer, features=features),
            jobs=jobs,
            cluster=cluster,
            progress=progress,
        )
    if as_json:
        results.print(to_json(tuned, indent=2).decode(), soft_wrap=True)
    else:
        _report(tuned)
    if any(one.interrupted for one in tuned):
        messages.print("Interrupted. The best so far is saved; run tune again, without --fresh, to go on.")
        raise typer.Exit(INTERRUPTED)


def _report(tuned: Sequence["Tuned"]) -> None:
    table = Table("kernel", "before", "after", "timed", "timed/s", "simulated/s", box=None, pad_edge=False)
    for one in tuned:
        after = cycles_cell(*one.after) if one.replaced else "kept"
        counts = one.candidates_timed, one.timed_per_second, one.simulated_per_second
        cells = cycles_cell(*one.before), after, *(f"{n:,.0f}" if n else "-" for n in counts)
        table.add_row(one.kernel, *cells)
    results.print(f"Cycles a call (latency / throughput), {tuned[0].judged}", soft_wrap=True)
    results.print(table)
    for one in tuned:
        if counters := ", ".join(f"{count:,g} {event}" for event, count in one.counters.items()):
            results.print(f"perf, one call of {one.kernel}: {counters}", soft_wrap=True)
        if not (one.candidates_timed or one.simulated_per_second or one.interrupted):
            messages.print(f"No time was left to search {one.kernel}; run tune again, or raise --budget.")
        if one.candidates_crashed:
            messages.print(f"{one.candidates_crashed} candidates for {one.kernel} crashed or hung.")
