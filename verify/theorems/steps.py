"""Decides, by polynomial identities, which point of the curve a small program computes from known points."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from forge25519.verify.field import P
from forge25519.verify.theorems.cones import Program
from forge25519.verify.theorems.curve import IDENTITY, D, Point, equation, law, negate, with_y
from forge25519.verify.theorems.laws import polynomials

HALF, OVER_2D = pow(2, -1, P), pow(2 * D, -1, P)
# A value that holds a point (x, y) is one of these, times a nonzero z that all its values share.
ROLES: dict[str, Callable[[Any, Any], Any]] = {
    "X": lambda x, y: x,
    "Y": lambda x, y: y,
    "Z": lambda x, y: 1,
    "T": lambda x, y: x * y,
    "Y-X": lambda x, y: y - x,
    "Y+X": lambda x, y: y + x,
    "2dT": lambda x, y: x * y * (2 * D),
    "2Z": lambda x, y: 2,
}
EXTENDED, CACHED, MONTGOMERY = ("X", "Y", "Z", "T"), ("Y-X", "Y+X", "2dT", "2Z"), ("Z+Y", "Z-Y")
# For each number of known points, what a step may add up: each term is a sign, and which of the points.
_TERMS: dict[int, list[tuple[tuple[int, int], ...]]] = {
    1: [((1, 0),), ((-1, 0),), ((1, 0), (1, 0)), ((-1, 0), (-1, 0))],
    2: [((a, 0), (b, 1)) for a in (1, -1) for b in (1, -1)],
}


class Leaf(NamedTuple):
    """One value of a known point. Unless that point has a value for Z, its z is 1."""

    point: int
    role: str
    has_z: bool


class Step(NamedTuple):
    """The sum of a fixed point and some known points, each with its sign."""

    fixed: Point
    terms: tuple[tuple[int, int], ...] = ()


def identify(program: Program, leaves: tuple[Leaf, ...], roles: tuple[str, ...]) -> Step | None:
    """The point that the results hold in these roles, whatever the known points are; or None.

    The known points are numbered from 0. With the roles MONTGOMERY, that is all up to its sign.
    """
    if leaves:
        return _identify(program, leaves, roles)
    return next(map(Step, points_held(dict(zip(roles, program.run((), int), strict=True)))), None)


@lru_cache(maxsize=1024)
def _identify(program: Program, leaves: tuple[Leaf, ...], roles: tuple[str, ...]) -> Step | None:
    if (count := 1 + max(leaf.point for leaf in leaves)) not in _TERMS:
        return None

    def held(points: Sequence[Sequence[Any]], lift: Callable[[int], Any]) -> dict[str, Any]:
        values = [
            ROLES[role](*points[n][:2]) * (points[n][2] if has_z else lift(1)) for n, role, has_z in leaves
        ]
        return dict(zip(roles, program.run(values, lift), strict=True))

    # The result where every known point is the identity is a guess at the fixed point, and no more.
    if not (guesses := points_held(held([(*IDENTITY, 1)] * count, int))):
        return None
    ring, points, curves = polynomials()
    found = {role: ring(each).rem(curves) for role, each in _coordinates(held(points, ring)).items()}
    steps = (Step(fixed, terms) for fixed in guesses for terms in _TERMS[count])
    return next((step for step in steps if _is_scaled(found, step)), None)


def _coordinates(held: Mapping[str, Any]) -> dict[str, Any]:
    """Y, Z, and those of X and T that the values settle."""
    if "Z+Y" in held:
        return {"Y": (held["Z+Y"] - held["Z-Y"]) * HALF, "Z": (held["Z+Y"] + held["Z-Y"]) * HALF}
    if "Y+X" not in held:
        return {"Z": 1, **held}
    X, Y = (held["Y+X"] - held["Y-X"]) * HALF, (held["Y+X"] + held["Y-X"]) * HALF
    T = {"T": held["2dT"] * OVER_2D} if "2dT" in held else {}
    return {"X": X, "Y": Y, "Z": held.get("2Z", 2) * HALF, **T}


def points_held(held: Mapping[str, int]) -> list[Point]:
    """The points of the curve that these numbers hold."""
    numbers = _coordinates(held)
    if (Z := numbers["Z"] % P) == 0:
        return []
    scale = pow(Z, -1, P)
    affine = {role: number * scale % P for role, number in numbers.items()}
    if "X" not in affine:
        return [point, negate(point)] if (point := with_y(affine["Y"])) else []
    x, y = affine["X"], affine["Y"]
    return [Point(x, y)] if equation(x, y) % P == 0 and affine.get("T", x * y % P) == x * y % P else []


def _is_scaled(found: Mapping[str, Any], step: Step) -> bool:
    """Whether the coordinates are the addition law's, all times one product of z's and a nonzero constant.

    Z is then nonzero, since the law is complete.
    """
    if not found["Z"] or (len(step.terms) == 2 and step.fixed != IDENTITY):
        return False
    ring, points, _ = polynomials()
    expected = _by_the_law(step)
    scale = ring(found["Z"].leading_term()).quo(expected["Z"].leading_term())
    if not scale or any(scale.degree(each) for x, y, _ in points for each in (x, y)):
        return False
    return all(each == scale * expected[role] for role, each in found.items())


@lru_cache(maxsize=1024)
def _by_the_law(step: Step) -> dict[str, Any]:
    _, points, curves = polynomials()
    first, second, *_ = [*((sign * points[n][0], points[n][1]) for sign, n in step.terms), step.fixed]
    E, G, H, F = law(*first, *second)
    return {role: each.rem(curves) for role, each in zip(EXTENDED, (E * F, G * H, F * G, E * H), strict=True)}
