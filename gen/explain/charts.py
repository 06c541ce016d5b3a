"""Lays out line charts, for the page's template to draw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from forge25519.bench.axes import Axis, axis
from forge25519.gen.explain.records import Sweep
from forge25519.gen.history import History

Point = tuple[float, float]


@dataclass(frozen=True)
class Chart:
    """Named lines, and labelled marks across the x axis."""

    x: Axis
    y: Axis
    lines: Mapping[str, Sequence[Point]]
    marks: Sequence[tuple[float, str]]
    steps: bool = False  # each value holds until the next


def sweep_chart(sweep: Sweep, marks: Sequence[tuple[float, str]] | None = None) -> Chart:
    """A line for each answer. Unless `marks` are given, there is one where the winners' lines cross."""
    if marks is None:
        marks = []
        for a, b in sweep.flips:
            before, after = (abs(point.cycles[a.winner] - point.cycles[b.winner]) for point in (a, b))
            marks.append(
                (a.value + (b.value - a.value) * before / (before + after), f"{a.winner} → {b.winner}")
            )
    lines = {
        sweep.line_name(option): [(p.value, p.cycles[option]) for p in sweep.points]
        for option in sweep.points[0].cycles
    }
    cycles = [0, *(each for point in sweep.points for each in point.cycles.values())]
    x = axis(sweep.number, [point.value for point in sweep.points])
    return Chart(x, axis("modelled cycles a call", cycles), lines, marks)


def convergence_chart(history: History) -> Chart:
    """The best cycles against time, in a colour for each stage that found them."""
    lines: dict[str, list[Point]] = {}
    for point in history.points:
        lines.setdefault(point.stage, []).append((point.seconds, point.cycles))
    x = axis("seconds", [0, *(point.seconds for point in history.points)])
    return Chart(x, axis("cycles a call", [point.cycles for point in history.points]), lines, (), steps=True)
