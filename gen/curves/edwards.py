"""Points of -x^2 + y^2 = 1 + d x^2 y^2, by the complete formulas of RFC 8032, section 5.1.4.

The formulas take integers too, which is how tables are computed.
"""

from typing import Any, NamedTuple

from forge25519.gen.dsl import Bit, Fe, P, Reduced, cswap, invert, kernel, select

D = -121665 * pow(121666, -1, P) % P
ORDER = 2**252 + 27742317777372353535851937790883648493  # of the base point


class Affine(NamedTuple):
    """(x, y)."""

    x: Fe
    y: Fe


class Projective(NamedTuple):
    """(X/Z, Y/Z)."""

    X: Reduced
    Y: Reduced
    Z: Reduced


class Extended(NamedTuple):
    """(X/Z, Y/Z), with T = XY/Z."""

    X: Reduced
    Y: Reduced
    Z: Reduced
    T: Reduced


class Precomputed(NamedTuple):
    """An affine point, ready to be added."""

    y_minus_x: Reduced
    y_plus_x: Reduced
    xy_2d: Reduced


class Cached(NamedTuple):
    """An extended point, ready to be added."""

    Y_minus_X: Fe
    Y_plus_X: Fe
    T_2d: Fe
    Z_2: Fe


Addend = Precomputed | Cached


def extended(point: Affine) -> Extended:
    """The point with Z = 1."""
    x, y = point
    return Extended(x, y, Fe.of(1), x * y)


def projective(point: Extended) -> Projective:
    """The point without T, which then is not computed."""
    return Projective(*point[:3])


def cached(point: Extended) -> Cached:
    """The point as an addend."""
    X, Y, Z, T = point
    return Cached(Y - X, Y + X, T * (2 * D % P), Z + Z)


def affine(point: Projective | Extended) -> Affine:
    """The point's own coordinates."""
    Z_inverse = invert(point.Z)
    x, y = point.X * Z_inverse, point.Y * Z_inverse
    return Affine(x, y)


def negated_if(negative: Bit, addend: Addend) -> Addend:
    """(-x, y) if the bit is set."""
    minus, plus = cswap(negative, addend[0], addend[1])
    product = select(negative, -addend[2], addend[2])
    return type(addend)(minus, plus, product, *addend[3:])


def add(point: Extended, addend: Addend) -> Extended:
    """The sum of any two points."""
    X, Y, Z, T = point
    A, B, C = (Y - X) * addend[0], (Y + X) * addend[1], T * addend[2]
    D = Z * addend.Z_2 if isinstance(addend, Cached) else Z + Z
    E, F, G, H = B - A, D - C, D + C, B + A
    X, Y, Z, T = E * F, G * H, F * G, E * H
    return Extended(X, Y, Z, T)


def double(point: Projective | Extended) -> Extended:
    """Twice any point. T costs a multiplication only if it is used."""
    X, Y, Z = point[:3]
    A, B, ZZ, S = X**2, Y**2, Z**2, (X + Y) ** 2
    H, G = A + B, A - B
    E, F = H - S, ZZ + ZZ + G
    X, Y, Z, T = E * F, G * H, F * G, E * H
    return Extended(X, Y, Z, T)


def known(*coordinates: Any) -> Any:
    """Integers, reduced, to stand where formulas expect field elements."""
    return [coordinate % P for coordinate in coordinates]


def _base_point() -> Extended:
    """The point with y = 4/5 and an even x."""
    y = 4 * pow(5, -1, P)
    square = (y * y - 1) * pow(D * y * y + 1, -1, P) % P
    roots = (pow(square, (P + 3) // 8, P) * pow(2, n * (P - 1) // 4, P) % P for n in range(4))
    x = next(root for root in roots if root * root % P == square and root % 2 == 0)
    return Extended(*known(x, y, 1, x * y))


IDENTITY, BASE = Extended(*known(0, 1, 1, 0)), _base_point()


@kernel
def edwards25519_epadd(p1: Extended, p2: Extended) -> Extended:
    """p3 := p1 + p2, for points (X, Y, Z, T) of the curve with x = X/Z, y = Y/Z and xy = T/Z"""
    return add(p1, cached(p2))


@kernel
def edwards25519_pepadd(p1: Extended, p2: Precomputed) -> Extended:
    """p3 := p1 + p2, for points of the curve: p1 and p3 as (X, Y, Z, T), p2 as (y - x, x + y, 2dxy)"""
    return add(p1, p2)


@kernel
def edwards25519_epdouble(p1: Projective) -> Extended:
    """p3 := 2 p1, for a point (X, Y, Z) of the curve, as (X, Y, Z, T)"""
    return double(p1)


@kernel
def edwards25519_pdouble(p1: Projective) -> Projective:
    """p3 := 2 p1, for a point (X, Y, Z) of the curve"""
    return projective(double(p1))
