"""Draws a report as SVG."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import jinja2

from forge25519 import templates
from forge25519.bench.axes import Axis, axis
from forge25519.bench.tls.cases import Case
from forge25519.bench.tls.experiment import Report
from forge25519.bench.tls.summary import PERCENTILES, Row

Lines = Mapping[str, Sequence[tuple[float, float]]]


def plots(report: Report) -> dict[str, bytes]:
    """The charts that a report has data for, by file name."""
    charts = {}
    if lines := {
        f"{row.suite} ({report.chain_bytes[row.suite.chain] / 1000:.1f} KB)": [
            (percent, increase.percent)
            for percent, increase in zip(PERCENTILES, row.handshake_increase, strict=True)
        ]
        for row in report.pooled
        if row.handshake_increase
    }:
        x = Axis("percentile", range(50, 95, 5))
        charts["handshake.svg"] = _draw(
            "All links together", x, _increase_axis("handshake time", lines), lines
        )

    sweeps = defaultdict[Case, list[Row]](list)
    for row in sorted(report.rows, key=lambda row: row.case.kib):
        if row.ttlb_increase:
            sweeps[replace(row.case, kib=0)].append(row)
    sweeps_of_sizes = {case: rows for case, rows in sweeps.items() if len(rows) > 1}
    for number, (case, rows) in enumerate(sweeps_of_sizes.items(), start=1):
        lines = {
            f"{percent}th percentile": [(row.case.kib, row.ttlb_increase[index].percent) for row in rows]
            for index, percent in enumerate(PERCENTILES)
        }
        x = axis("reply, KiB", [row.case.kib for row in rows])
        name = f"increase-{number}.svg" if len(sweeps_of_sizes) > 1 else "increase.svg"
        charts[name] = _draw("; ".join(_parts(case)[:-1]), x, _increase_axis("TTLB", lines), lines)

    if report.rows:
        charts["distribution.svg"] = _distribution(report)
    return charts


def _parts(case: Case) -> list[str]:
    return [str(case.link), f"initcwnd {case.initcwnd}", case.congestion, str(case.suite), f"{case.kib} KiB"]


def _increase_axis(what: str, lines: Lines) -> Axis:
    return axis(f"increase in {what}, %", [0, *(y for points in lines.values() for _, y in points)])


def _distribution(report: Report) -> bytes:
    """The largest reply's TTLB. What all lines share goes in the title, and the rest in their names."""
    largest = max(row.case.kib for row in report.rows)
    shown = [
        (_parts(row.case), times)
        for row, times in zip(report.rows, report.distributions, strict=True)
        if row.case.kib == largest
    ]
    shared = [part for part in shown[0][0] if all(part in parts for parts, _ in shown)]
    lines = {
        "; ".join(part for part in parts if part not in shared): [
            (math.log10(ms), percent) for percent, ms in enumerate(times)
        ]
        for parts, times in shown
    }
    low, high = min(times[0] for _, times in shown), max(times[-1] for _, times in shown)
    marks = [digit * 10**power for power in range(7) for digit in (1, 2, 5)]
    marks = marks[sum(mark <= low for mark in marks) - 1 : sum(mark <= high for mark in marks) + 1]
    x, y = Axis("TTLB, ms", [math.log10(mark) for mark in marks]), axis("connections finished, %", [0, 100])
    return _draw("; ".join(shared), x, y, lines, marks)


def _draw(title: str, x: Axis, y: Axis, lines: Lines, x_labels: Iterable[float] = ()) -> bytes:
    source = Path(templates.__file__).with_name("tls") / "chart.svg.j2"
    template: jinja2.Template = jinja2.Template(
        source.read_text(encoding="utf-8"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    return template.render(title=title, x=x, y=y, lines=lines, x_labels=x_labels or x.ticks).encode()
