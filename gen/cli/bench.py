"""`forge25519 bench`."""

from dataclasses import asdict
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from forge25519.gen.cli.console import JsonOption, messages, progress_bar, results

if TYPE_CHECKING:
    from rich.table import Table

    from forge25519.bench.leakage import LeakageReport
    from forge25519.bench.suite import Report

REFUTED = 1
_RATIOS = {
    "x best": attrgetter("times_fastest_peer"),
    "x alike": attrgetter("times_like_for_like"),
    "x AWS-LC": attrgetter("times_aws_lc"),
}


def bench(
    out: Annotated[Path, typer.Option(help="Folder of generated code.")] = Path("out"),
    kernels: Annotated[
        list[str] | None,
        typer.Option(
            "--kernel", help="A kernel (mul, x25519) or a library call (ed25519_sign); by default all."
        ),
    ] = None,
    seconds: Annotated[int, typer.Option(min=0, help="How long to race.")] = 20,
    leakage: Annotated[bool, typer.Option("--leakage", help="Test whether time depends on secrets.")] = False,
    samples: Annotated[
        int, typer.Option(min=1000, help="Calls to time per routine with --leakage.")
    ] = 100_000,
    as_json: JsonOption = False,
) -> None:
    """Race the generated code and the C library against AWS-LC, s2n-bignum and others."""
    from forge25519.bench.calls import CALLS
    from forge25519.bench.contenders import WrongAnswerError
    from forge25519.bench.leakage import LeakageReport, look_for_leaks
    from forge25519.bench.suite import benchmark
    from forge25519.gen.curves.catalogue import find_routines
    from forge25519.gen.library import scratch_library

    names = [name.lower().removeprefix("forge25519_") for name in kernels or ()]
    symbols = [name if name in CALLS else find_routines([name])[0].kernel.name for name in names]
    report: Report | LeakageReport
    try:
        with progress_bar() as progress, scratch_library(out) as library:
            if leakage:
                report = look_for_leaks(out, symbols, library, samples, progress)
            else:
                report = benchmark(out, symbols, library, seconds, progress)
    except WrongAnswerError as error:
        messages.print(f"wrong answer: {error}")
        raise typer.Exit(REFUTED) from error

    if as_json:
        results.print_json(data=asdict(report), default=sorted)
    else:
        cpu = report.cpu
        _say(f"Measured on {cpu.brand} ({cpu.identity})")
        _say(f"Clock: {report.clock}")
        if isinstance(report, LeakageReport):
            _print_findings(report)
        else:
            _print_races(report)
        for reason in report.left_out:
            _say(f"Left out: {reason}")
    if isinstance(report, LeakageReport) and any(finding.leaks for finding in report.findings):
        raise typer.Exit(REFUTED)


def _print_races(report: "Report") -> None:
    for kernel, group in groupby(report.tables, key=lambda table: table.kernel):
        tables = list(group)
        ratios = {
            heading: ratio
            for heading, ratio in _RATIOS.items()
            if any(ratio(row) for table in tables for row in table.rows)
        }
        shown = _table([kernel, "Engine"], ["Cycles", "Ops/s", *ratios])
        for table in tables:
            shown.add_row(table.mode, style="italic")
            for row in table.rows:
                shown.add_row(
                    f"  {row.name}{'' if row.fully_reduced else '*'}",
                    row.engine or "run time",
                    f"{row.cycles:,.1f}" if row.cycles < 1000 else f"{row.cycles:,.0f}",
                    f"{row.per_second:,.0f}",
                    *(f"{ratio(row):.2f}" if ratio(row) else "" for ratio in ratios.values()),
                    style="bold" if row.ours else None,
                )
        results.print("", shown)
    _say("\nx best: speed over the fastest peer's. x alike: over the fastest peer's on the same engine.")
    if any(not row.fully_reduced for table in report.tables for row in table.rows):
        _say("* Does less work: its result is not fully reduced.")
    kept, runs = sum(table.kept_runs for table in report.tables), sum(table.runs for table in report.tables)
    worst = max(report.tables, key=lambda table: table.cycles_per_nop)
    _say(
        f"10th percentile of the {kept:,} least crowded of {runs:,} runs, in which the core issued at least "
        f"{1 / worst.cycles_per_nop:.1f} NOPs a cycle at {worst.hertz / 1e9:.2f} GHz. "
        "If that is far below its width, another thread shared it throughout: raise --seconds."
    )


def _print_findings(report: "LeakageReport") -> None:
    shown = _table(["Kernel", "Code"], ["Samples", "Largest t", "Crop", "Verdict"])
    for finding in report.findings:
        verdict = "LEAKS" if finding.leaks else "no leak seen"
        figures = f"{finding.samples:,}", f"{finding.t:+.1f}", f"{finding.percentile}%"
        shown.add_row(finding.kernel, finding.name, *figures, verdict)
    results.print("", shown)
    _say(f"\nWelch's t, a fixed secret against random ones. |t| above {report.threshold:g} is a leak.")


def _table(labels: list[str], figures: list[str]) -> "Table":
    from rich.table import Column, Table

    columns = [Column(heading, justify="right", no_wrap=True) for heading in figures]
    return Table(*labels, *columns, box=None, pad_edge=False)


def _say(line: str) -> None:
    results.print(line, soft_wrap=True)
