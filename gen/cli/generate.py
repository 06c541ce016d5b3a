"""`forge25519 generate` and `models`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.table import Table

from forge25519.gen.cli.console import CcOption, JsonOption, progress_bar, results

if TYPE_CHECKING:
    from forge25519.gen.options import Options

KernelOption = Annotated[
    list[str] | None,
    typer.Option("--kernel", help="A symbol or its short name (mul, x25519); by default all."),
]
OutOption = Annotated[Path, typer.Option(help="Each model gets a folder in here.")]
UarchOption = Annotated[str, typer.Option(help="A model's name, host, all, or FILE.toml.")]
SourceOption = Annotated[Path | None, typer.Option(help="A Python file of your own formulas.")]
ReserveOption = Annotated[
    list[str] | None, typer.Option(help="Registers that the code must leave alone, such as r14,r15.")
]
FramePointerOption = Annotated[
    bool | None, typer.Option("--frame-pointer/--no-frame-pointer", help="Keep the chain of frames.")
]
FeaturesOption = Annotated[
    str | None, typer.Option(help="Use no CPU feature but these, such as adx,bmi2; or none.")
]
GoalOption = Annotated[
    Literal["both", "latency", "throughput"] | None,
    typer.Option(help="What counts in a straight-line kernel; by default both."),
]
JobsOption = Annotated[int | None, typer.Option(help="How many processes; by default one for each core.")]
ClusterOption = Annotated[str | None, typer.Option(help="Run on the Dask scheduler at this address.")]


def given_options(**values: object) -> "Options":
    """The options that are on the command line. A saved plan supplies the others."""
    from forge25519.gen.options import Options

    return Options.model_validate({name: value for name, value in values.items() if value is not None})


def cycles_cell(cycles: float, throughput: float | None = None) -> str:
    """Cycles as a table shows them."""
    return f"{cycles:,.0f}" if throughput is None else f"{cycles:.1f} / {throughput:.1f}"


def generate(
    uarch: UarchOption = "host",
    kernels: KernelOption = None,
    out: OutOption = Path("out"),
    source: SourceOption = None,
    reserve: ReserveOption = None,
    frame_pointer: FramePointerOption = None,
    features: FeaturesOption = None,
    goal: GoalOption = None,
    seed: Annotated[
        int | None, typer.Option(help="Pass over saved plans, and search with this seed.")
    ] = None,
    jobs: JobsOption = None,
    cluster: ClusterOption = None,
    cc: CcOption = None,
    as_json: JsonOption = False,
) -> None:
    """Emit and prove kernels. Replays a saved plan, else searches against the model."""
    from forge25519.gen import pipeline

    options = given_options(
        reserve=reserve, frame_pointer=frame_pointer, features=features, goal=goal, seed=seed
    )
    with progress_bar() as progress:
        manifests = pipeline.generate(
            uarch,
            kernels,
            out,
            source=source,
            options=options,
            jobs=jobs,
            cluster=cluster,
            cc=cc,
            progress=progress,
        )
    if as_json:
        results.print(json.dumps([m.model_dump(mode="json") for m in manifests], indent=2), soft_wrap=True)
        return
    for manifest in manifests:
        table = Table("kernel", "engine", "bytes", "modelled", "measured", "verdict", box=None)
        for name, entry in manifest.kernels.items():
            modelled, measured = entry.modelled, entry.measured
            timed = cycles_cell(measured.cycles, measured.throughput) if measured else "-"
            cells = entry.engine, f"{entry.size:,}", cycles_cell(modelled.cycles, modelled.throughput), timed
            table.add_row(name, *cells, entry.verdict)
        results.print(f"{out / manifest.model}: cycles a call (latency / throughput)", soft_wrap=True)
        results.print(table)
        for cpu in sorted({entry.measured.cpu for entry in manifest.kernels.values() if entry.measured}):
            results.print(f"Measured when the plan was tuned, on {cpu}.", soft_wrap=True)


def models(as_json: JsonOption = False) -> None:
    """List the cost models, and say which one this CPU gets and why."""
    from forge25519.bench.cpu import host_cpu
    from forge25519.gen.uarch import builtin_models, model_for
    from forge25519.verify.errors import InputError

    cpu = host_cpu()
    try:
        model, reason = model_for(cpu)
        chosen = model.name
    except InputError as error:
        chosen, reason = None, str(error)
    if as_json:
        fields = {"name", "aliases", "isa", "description"}
        rows = [
            m.model_dump(include=fields) | {"features": sorted(m.features), "runs_here": m.runs_on(cpu)}
            for m in builtin_models()
        ]
        host = {"cpu": cpu.brand, "model": chosen, "reason": reason}
        results.print(json.dumps({"models": rows, "host": host}, indent=2), soft_wrap=True)
        return
    table = Table("model", "isa", "runs here", "for", box=None)
    for m in builtin_models():
        table.add_row(
            ", ".join((m.name, *m.aliases)), m.isa, "yes" if m.runs_on(cpu) else "no", m.description
        )
    results.print(table)
    results.print(f"This CPU ({cpu.brand}) gets {chosen or 'none'}: {reason}.", soft_wrap=True)
