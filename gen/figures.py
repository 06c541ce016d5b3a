"""Cycles a call, and the one number that a search makes of them."""

from collections.abc import Sequence
from math import prod

Figures = tuple[float, ...]  # a latency, and for straight-line code a throughput


def score(figures: Sequence[float]) -> float:
    """The geometric mean, in which 1% counts the same in each figure."""
    return float(max(prod(figures), 1e-9) ** (1 / len(figures)))
