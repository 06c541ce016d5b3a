"""Lays out the reports for a terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from rich.console import RenderableType
from rich.table import Column, Table

from forge25519.bench.tls.experiment import DISTURBED, Report
from forge25519.bench.tls.handshakes import HandshakeReport
from forge25519.bench.tls.summary import PERCENTILES, Increase

_HEADINGS = [f"p{percent}" for percent in PERCENTILES]


def experiment_tables(report: Report) -> Iterator[RenderableType]:
    """Lines and tables, in the order to print them."""
    yield f"Measured with AWS-LC ({report.stack}) on Linux {report.kernel}"
    if report.chain_bytes:
        yield "Chains: " + ", ".join(f"{name} {size:,} bytes" for name, size in report.chain_bytes.items())
    if report.links:
        table = _table(["Link asked for"], ["Mbit/s", "RTT, ms", "Jitter, ms", "Loss, %"])
        for check in report.links:
            figures = check.mbit, check.rtt_ms, check.jitter_ms, check.loss_percent
            table.add_row(str(check.asked), *(f"{figure:.2f}" for figure in figures))
        yield from ("", table)

    for (link, initcwnd, congestion), rows in groupby(
        report.rows, key=lambda row: (row.case.link, row.case.initcwnd, row.case.congestion)
    ):
        table = _table(["TTLB, ms"], ["KiB", "Samples", *_HEADINGS])
        for row in rows:
            table.add_row(str(row.case.suite), str(row.case.kib), *_times(row.samples, row.ttlb_ms))
            _add_increase(table, row.ttlb_increase)
        yield from (f"\n{link}; initcwnd {initcwnd}; {congestion}", table)

    if report.pooled:
        table = _table(["Handshake, ms"], ["Samples", *_HEADINGS])
        for pooled in report.pooled:
            table.add_row(str(pooled.suite), *_times(pooled.samples, pooled.handshake_ms))
            _add_increase(table, pooled.handshake_increase)
        yield from ("\nAll links together", table)

    yield (
        f"\nIn {report.disturbed_samples:,} of {sum(row.samples for row in report.rows):,} connections, "
        f"the relay held a packet too long by more than {DISTURBED:.0%} of the TTLB."
    )
    if any(row.ttlb_increase for row in report.rows):
        yield "An increase is over X25519 with the RSA chain. ± is half of its 95% interval."
    if report.published:
        yield f"Published: {report.published}."


def handshake_tables(report: HandshakeReport) -> Iterator[RenderableType]:
    """Lines and tables, in the order to print them."""
    table = _table(["Group", "Side"], ["Stock", "forge25519", "Ratio", "Quartiles"])
    for rate in report.rates:
        low, middle, high = rate.ratio_quartiles
        figures = f"{rate.stock:,.0f}", f"{rate.ours:,.0f}", f"{middle:.2f}", f"{low:.2f} to {high:.2f}"
        table.add_row(rate.group, rate.side, *figures)
    yield from (f"Measured on {report.cpu}\n", table)
    yield f"\nHandshakes per CPU second, from {report.handshakes:,} each, with an Ed25519 certificate."


def _times(samples: int, times: Sequence[float]) -> list[str]:
    return [f"{samples:,}", *(f"{ms:,.1f}" for ms in times)]


def _add_increase(table: Table, increases: Sequence[Increase]) -> None:
    if increases:
        blanks = [""] * (len(table.columns) - 1 - len(increases))
        cells = (f"{each.percent:+.1f} ±{(each.high - each.low) / 2:.1f}" for each in increases)
        table.add_row("  increase, %", *blanks, *cells, style="bold")


def _table(labels: Sequence[str], figures: Sequence[str]) -> Table:
    columns = [Column(heading, justify="right", no_wrap=True) for heading in figures]
    return Table(*labels, *columns, box=None, pad_edge=False)
