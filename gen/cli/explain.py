"""`forge25519 explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.segment import Segments
from rich.table import Column, Table

from forge25519.gen.cli.console import CcOption, JsonOption, progress_bar, results
from forge25519.gen.cli.generate import (
    FeaturesOption,
    FramePointerOption,
    GoalOption,
    ReserveOption,
    SourceOption,
    given_options,
)
from forge25519.verify.errors import InputError

if TYPE_CHECKING:
    from forge25519.gen.explain.records import Explanation

RUNNERS_UP = 12
WIDE = 400  # columns, so that no table is squeezed


def explain(
    subject: Annotated[
        str, typer.Argument(metavar="KERNEL|FILE", help="A kernel (mul, x25519), or a .S, .c or object file.")
    ],
    uarch: Annotated[str, typer.Option(help="A model's name, host, or FILE.toml.")] = "host",
    source: SourceOption = None,
    reserve: ReserveOption = None,
    frame_pointer: FramePointerOption = None,
    features: FeaturesOption = None,
    goal: GoalOption = None,
    out: Annotated[Path, typer.Option(help="Where tune saved its plans and their history.")] = Path("out"),
    quick: Annotated[
        bool, typer.Option("--quick", help="Leave out the alternatives and the Karatsuba threshold.")
    ] = False,
    sweep: Annotated[
        str | None, typer.Option(help="Vary one number of the model: multiplier=1..6, width=2,4,8.")
    ] = None,
    topic: Annotated[str | None, typer.Option(help="The choice to follow through the sweep.")] = None,
    mca: Annotated[
        str | None, typer.Option(help="Also time each loop with this command: 'llvm-mca -mcpu=skylake'.")
    ] = None,
    function: Annotated[str | None, typer.Option(help="In a file, the symbol; by default its stem.")] = None,
    include: Annotated[list[Path] | None, typer.Option("-I", help="A folder to search for headers.")] = None,
    cc: CcOption = None,
    html: Annotated[
        Path | None, typer.Option(help="Write a self-contained report to this .html file.")
    ] = None,
    csv: Annotated[Path | None, typer.Option(help="Write each table as CSV into this folder.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show why this schedule won and what bounds it, or what bounds anyone's assembly."""
    from forge25519.gen.explain import api, page, tables
    from forge25519.gen.files import check_writable

    is_file = not subject.strip().isidentifier()
    asked = {"reserve": reserve, "frame_pointer": frame_pointer, "features": features, "goal": goal}
    for_kernels: dict[str, object] = {"--source": source, "--topic": topic}
    for_kernels |= {f"--{name.replace('_', '-')}": value for name, value in asked.items()}
    given = for_kernels if is_file else {"--function": function, "-I": include, "--cc": cc}
    if misplaced := [option for option, value in given.items() if value]:
        kinds = ("a kernel", "a file") if is_file else ("a file", "a kernel")
        raise InputError(f"{misplaced[0]} is for {kinds[0]}, and {subject} names {kinds[1]}; leave it out")
    if Path(subject).suffix.lower() == ".py":
        raise InputError(f"to explain a formula, name its kernel and give --source {subject}")
    if html and html.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--html would write {html}; give it a name that ends in .html")
    for option, folder in (("--html", html and html.parent), ("--csv", csv)):
        if folder:
            check_writable(folder, option)

    with progress_bar() as progress:
        if is_file:
            found = api.explain_file(
                Path(subject),
                uarch,
                function=function,
                include_dirs=include or (),
                cc=cc,
                sweep=sweep,
                mca=mca,
                progress=progress,
            )
        else:
            found = api.explain(
                subject,
                uarch,
                source=source,
                out=out,
                options=given_options(**asked),
                quick=quick,
                sweep=sweep,
                topic=topic,
                mca=mca,
                progress=progress,
            )
    if html:
        page.write_html(found, html)
    if csv:
        tables.write_csv(found, csv)
    if as_json:
        results.out(found.model_dump_json(indent=2))
    else:
        _print(found)


def _table(title: str, headings: list[str], rows: list[list[str | float]]) -> None:
    from forge25519.gen.explain.wording import number

    sides = zip(headings, rows[0], strict=True)
    table = Table(
        *(Column(name, justify="left" if isinstance(cell, str) else "right") for name, cell in sides),
        box=None,
    )
    for row in rows:
        table.add_row(*(cell if isinstance(cell, str) else number(cell) for cell in row))
    results.out(f"\n{title}")
    results.print(Segments(results.render(table, results.options.update_width(WIDE))), crop=False)


def _print(found: "Explanation") -> None:
    from forge25519.gen.explain import wording

    results.out(f"{found.function}: " + "\n".join(wording.summary(found)))
    with_mca = any(block.mca_cycles for block in found.blocks)
    _table(
        "Modelled cycles for one run of each block, and its bounds",
        [
            "block",
            "runs",
            "instrs",
            "cycles",
            "front end",
            "ports",
            "dependencies",
            "gap",
            "bound by",
            *["llvm-mca"] * with_mca,
        ],
        [
            [
                *(b.label, b.runs, b.instructions, b.cycles),
                *(b.bounds.front_end, b.bounds.ports, b.bounds.dependencies, b.gap, b.bound_by),
                *[b.mca_cycles or "-"] * with_mca,
            ]
            for b in found.blocks
        ],
    )
    if losers := wording.runners_up(found)[:RUNNERS_UP]:
        _table(
            "The choices that matter most, in modelled cycles a call (the reports have them all)",
            ["block", "topic", "chosen", "next best", "loses by"],
            [[each.block, each.topic, each.chosen, each.option, each.loss] for each in losers],
        )
    if found.karatsuba:
        results.out(f"\n{wording.karatsuba(found.karatsuba)}")
    if (history := found.convergence) and history.points:
        first, last = history.points[0], history.points[-1]
        cycles = f"from {wording.number(first.cycles)} to {wording.number(last.cycles)} cycles"
        results.out(f"\nTuning went {cycles} in {last.seconds:,.0f} s, {history.judged}.")
    if sweep := found.sweep:
        _table(
            "Modelled cycles a call",
            [sweep.number, *map(sweep.line_name, sweep.points[0].cycles)],
            [[point.value, *point.cycles.values()] for point in sweep.points],
        )
        for line in wording.flips(sweep):
            results.out(line)
