"""What the theorems need to know about the curve's addition law.

Each lemma is a polynomial that leaves no remainder on division by the equations of the points in it.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

from forge25519.verify import rfc7748
from forge25519.verify.field import L, P
from forge25519.verify.report import Undecided
from forge25519.verify.theorems.curve import (
    BASE,
    IDENTITY,
    SQRT_MINUS_ONE,
    D,
    Quotients,
    equation,
    law,
    multiply,
)


@cache
def polynomials() -> tuple[Any, list[tuple[Any, Any, Any]], list[Any]]:
    """A ring modulo p, its variables (x, y, z) for three points, and those points' equations."""
    # SymPy is slow to import, and field kernels never need it.
    from sympy import GF, ring

    whole, *variables = ring("x1, y1, z1, x2, y2, z2, x3, y3, z3", GF(P))
    points = list(zip(variables[::3], variables[1::3], variables[2::3], strict=True))
    return whole, points, [equation(x, y) for x, y, _ in points]


@cache
def prove_laws() -> None:
    """The curve is a group under `law`, whose denominators are never zero, and the ladder follows it."""
    _, (p, q, r), curves = polynomials()
    for lemma, polynomial in (*_group_lemmas(*p[:2], *q[:2], *r[:2]), *_ladder_lemmas(*p, *q)):
        if polynomial.rem(curves):
            raise Undecided(f"the lemma that {lemma} does not hold")
    facts = {
        "-d is not a square": pow(-D, (P - 1) // 2, P) == P - 1,
        "-1 is a square": SQRT_MINUS_ONE**2 % P == P - 1,
        "the base point is on the curve": equation(*BASE) % P == 0,
        "the base point has odd order": L % 2 == 1 and multiply(L, BASE) == IDENTITY,
        "the base point has u = 9": (1 + BASE.y - 9 * (1 - BASE.y)) % P == 0,
    }
    for fact, holds in facts.items():
        if not holds:
            raise Undecided(f"the lemma that {fact} does not hold")


def _group_lemmas(x1: Any, y1: Any, x2: Any, y2: Any, x3: Any, y3: Any) -> Iterator[tuple[str, Any]]:
    """That the law is commutative, with (0, 1) for zero and (-x, y) for a negative, can be read off it."""
    E, G, H, F = law(x1, y1, x2, y2)

    # Bernstein and Lange's argument. A zero denominator means e^2 = 1, so no coordinate is zero. As -d is
    # not a square, both sides below are then zero for each sign, which makes y2 zero after all.
    e, ix1, ix2 = G - 1, x1 * SQRT_MINUS_ONE, x2 * SQRT_MINUS_ONE
    for sign in (1, -1):
        square, other = (ix1 + sign * e * y1) ** 2, -D * (ix1 * y1 * (ix2 + sign * y2)) ** 2
        yield "the law is complete", square - other + (e * e - 1) * (1 - y1 * y1)
    yield "a sum is on the curve", (H * G) ** 2 - (E * F) ** 2 - D * (E * H) ** 2 - (F * G) ** 2

    left = _plus(law(x1, y1, x2, y2), x3, y3)
    right = _plus(law(x2, y2, x3, y3), x1, y1)
    yield "the law is associative in x", left.E * right.G - right.E * left.G
    yield "the law is associative in y", left.H * right.F - right.H * left.F


def _plus(point: Quotients, x: Any, y: Any) -> Quotients:
    """`law` on a point that is still two quotients, with their denominators multiplied out."""
    E, G, H, F = point
    mixed = E * H * x * y * D
    return Quotients(E=E * F * y + G * H * x, G=F * G + mixed, H=G * H * y + E * F * x, F=F * G - mixed)


def _ladder_lemmas(x1: Any, y1: Any, z1: Any, x2: Any, y2: Any, z2: Any) -> Iterator[tuple[str, Any]]:
    """With u(x, y) = (1 + y : 1 - y), RFC 7748's round takes u(p), u(q) to u(2p), u(p + q), given u(q - p).

    Neither result is (0 : 0) if p has odd order: their first halves are nonzero multiples of y1^2 and of
    (y1 + y2)^2, the sum's second half is one of (y1 - y2)^2, and only points of order 4 have y = 0.
    """
    double, total, gap = law(x1, y1, x1, y1), law(x1, y1, x2, y2), law(-x1, y1, x2, y2)
    # The round multiplies z_3 alone by x_1, so it runs with x_1 = 1 and u(q - p) is multiplied in here.
    before = rfc7748.Ladder(1, z1 * (1 + y1), z1 * (1 - y1), z2 * (1 + y2), z2 * (1 - y2))
    _, x_2, z_2, x_3, z_3 = rfc7748.ladder_round(before, 0, 0)
    yield "the ladder doubles", x_2 * (double.F - double.H) - z_2 * (double.F + double.H)
    x_sum, z_sum = x_3 * (gap.F - gap.H), z_3 * (gap.F + gap.H)
    yield "the ladder adds", x_sum * (total.F - total.H) - z_sum * (total.F + total.H)
    scale = 16 * (z1 * z2) ** 2
    for result in (x_2 - 16 * z1**4 * y1**2, x_3 - scale * (y1 + y2) ** 2, z_3 - scale * (y1 - y2) ** 2):
        yield "the ladder never gives (0 : 0)", result
