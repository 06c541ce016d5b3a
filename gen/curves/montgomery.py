"""The Montgomery ladder's step and its projective result, with the names that s2n-bignum gives them."""

from typing import NamedTuple

from forge25519.gen.curves.x25519 import double_and_add, three_level_ladder
from forge25519.gen.dsl import U256, Fe, Reduced, Word, cswap, is_zero, kernel, select
from forge25519.gen.dsl.values import INTEGER_BITS


class Projective(NamedTuple):
    """The point with u = X/Z."""

    X: Reduced
    Z: Reduced


class Pair(NamedTuple):
    """Two points, as RFC 7748 names their coordinates."""

    x_2: Reduced
    z_2: Reduced
    x_3: Reduced
    z_3: Reduced


@kernel
def curve25519_ladderstep(point: Projective, pp: Pair, b: Word) -> Pair:
    """rr := (2n Q, (2n + 1) Q) if b = 0, else ((2n + 1) Q, (2n + 2) Q), for pp = (n Q, (n + 1) Q)

    Each point is (X, Z). Q is `point`, whose Z is taken to be 1.
    """
    swap = ~is_zero(b)
    x_double, z_double, x_sum, z_sum = double_and_add(swap, point.X, *pp)
    (x_2, x_3), (z_2, z_3) = cswap(swap, x_double, x_sum), cswap(swap, z_double, z_sum)
    return Pair(x_2, z_2, x_3, z_3)


@kernel
def curve25519_pxscalarmul(scalar: U256, point: Reduced) -> tuple[Fe, Fe]:
    """res := scalar Q as (X, Z), for a point Q with u = point, on the curve or its twist

    The scalar is not clamped. The point at infinity has Z = 0.
    """
    x, z = three_level_ladder(scalar, point, range(INTEGER_BITS - 1, -1, -1))
    # The ladder cannot add with a difference of (0, 0), which has order 2.
    at_zero, odd = is_zero(point), scalar[0]
    X, Z = select(at_zero, select(odd, 0, 1), x), select(at_zero, select(odd, 1, 0), z)
    return X, Z
