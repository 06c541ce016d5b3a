"""Finds, in floating point, a polygon that divsteps shrink. Nothing here has to be right."""

from fractions import Fraction
from itertools import pairwise

from forge25519.verify.divstep.bound import EXPLICIT_RUNS, Certificate

# No polygon shrinks faster than about 0.74019 a step. The gap between these two absorbs rounding.
SEARCH_RATE, CERTIFIED_RATE = 0.7402, Fraction("0.74021")
DENOMINATOR = 10**7
STRAIGHT = 1e-12

Point = tuple[float, float]


def find_certificate() -> Certificate:
    """Add the images of the start under every excursion, scaled up by the rate, until none is new."""
    corners = _convex_hull([(1, 0), (1, 1), (-1, 0), (-1, -1)])
    fresh = set(corners)
    while fresh:
        grown = _convex_hull([*corners, *(image for corner in fresh for image in _images(*corner))])
        corners, fresh = grown, set(grown) - set(corners)
    sides = (_side(*ends) for ends in pairwise(corners[: len(corners) // 2 + 1]))
    return Certificate(CERTIFIED_RATE, tuple(sides))


def _images(f: float, g: float) -> list[Point]:
    images = []
    for run in range(EXPLICIT_RUNS):
        scale, least = 1 / (2**run * SEARCH_RATE ** (2 * run + 1)), 0.5 ** (run + 1)
        images += [(g * scale, (share * g - f / 2) * scale) for share in (least, 1 - least)]
    return images


def _convex_hull(points: list[Point]) -> list[Point]:
    """Anticlockwise, for points that are symmetric about the origin."""
    lower: list[Point] = []
    for point in sorted(set(points)):
        while len(lower) > 1 and _turn(lower[-2], lower[-1], point) <= STRAIGHT:
            lower.pop()
        lower.append(point)
    return [*lower[:-1], *((-f, -g) for f, g in lower[:-1])]


def _turn(a: Point, b: Point, c: Point) -> float:
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def _side(a: Point, b: Point) -> tuple[Fraction, Fraction]:
    scale = DENOMINATOR / _turn((0, 0), a, b)
    along_f, along_g = round((b[1] - a[1]) * scale), round((a[0] - b[0]) * scale)
    return Fraction(along_f, DENOMINATOR), Fraction(along_g, DENOMINATOR)
