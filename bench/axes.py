"""Chooses the ticks of a chart's axis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

TICKS = 6


@dataclass(frozen=True)
class Axis:
    """Round numbers that span some values."""

    title: str
    ticks: Sequence[float]

    def percent(self, value: float) -> float:
        """How far along the axis a value lies."""
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


def axis(title: str, values: Sequence[float]) -> Axis:
    """An axis whose step is 1, 2 or 5 times a power of ten."""
    low, high = min(values), max(values)
    rough = (high - low or abs(high) or 1) / TICKS
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * n for n in (1, 2, 5, 10) if unit * n >= rough)
    first = math.floor(low / step)
    return Axis(title, [n * step for n in range(first, max(first + 1, math.ceil(high / step)) + 1)])
