"""The curve -x^2 + y^2 = 1 + d x^2 y^2 and its addition law, written after section 5.1 of RFC 8032."""

from functools import lru_cache
from random import Random
from typing import Any, NamedTuple

from forge25519.verify.field import L as L  # the order of BASE
from forge25519.verify.field import P

D = -121665 * pow(121666, -1, P) % P
SQRT_MINUS_ONE = pow(2, (P - 1) // 4, P)


class Point(NamedTuple):
    """Affine coordinates, reduced."""

    x: int
    y: int


class Quotients(NamedTuple):
    """The point (E / G, H / F), in integers or polynomials."""

    E: Any
    G: Any
    H: Any
    F: Any


def equation(x: Any, y: Any) -> Any:
    """Zero on the curve."""
    return y * y - x * x - x * x * y * y * D - 1


def law(x1: Any, y1: Any, x2: Any, y2: Any) -> Quotients:
    """The sum of two points."""
    mixed = x1 * x2 * y1 * y2 * D
    return Quotients(E=x1 * y2 + x2 * y1, G=1 + mixed, H=y1 * y2 + x1 * x2, F=1 - mixed)


@lru_cache(maxsize=1 << 15)  # a proof meets the same few multiples of the base point again and again
def add(p: Point, q: Point) -> Point:
    E, G, H, F = (each % P for each in law(*p, *q))
    inverse = pow(F * G, -1, P)
    return Point(E * F * inverse % P, H * G * inverse % P)


def negate(p: Point) -> Point:
    return Point(-p.x % P, p.y)


def multiply(scalar: int, p: Point) -> Point:
    """A multiple by a scalar that is not negative."""
    total = IDENTITY
    for position in range(scalar.bit_length()):
        total, p = add(total, p) if scalar >> position & 1 else total, add(p, p)
    return total


def with_y(y: int) -> Point | None:
    """The point with this y and an even x, if there is one."""
    square = (y * y - 1) * pow(D * y * y + 1, -1, P) % P
    root = pow(square, (P + 3) // 8, P)
    for x in (root, root * SQRT_MINUS_ONE % P):
        if x * x % P == square:
            return Point(P - x if x % 2 else x, y % P)
    return None


def sample(random: Random) -> Point:
    """Any point of the curve, so seven in eight have a part of small order."""
    while (point := with_y(random.randrange(P))) is None:
        pass
    return random.choice((point, negate(point)))


def _base() -> Point:
    point = with_y(4 * pow(5, -1, P))
    assert point
    return point


IDENTITY = Point(0, 1)
BASE = _base()
