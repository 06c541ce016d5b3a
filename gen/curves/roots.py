"""Square roots, and the encoding of points that needs them (RFC 8032, sections 5.1.2 and 5.1.3).

The formulas take lists. A squaring has to wait for the one before it, so a second chain in the same
loops runs largely in the first one's idle time.
"""

from collections.abc import Sequence
from typing import NamedTuple

from forge25519.gen.curves.edwards import Affine, D
from forge25519.gen.dsl import (
    Bit,
    Bytes,
    Fe,
    P,
    Packed,
    Reduced,
    Returning,
    Round,
    Word,
    is_odd,
    is_reduced,
    is_zero,
    kernel,
    pack,
    repeat,
    select,
)

SQRT_MINUS_ONE = pow(2, (P - 1) // 4, P)
SIGN = P.bit_length()  # the position of x's parity in an encoding


class ReducedAffine(NamedTuple):
    """(x, y)."""

    x: Reduced
    y: Reduced


class Encodings(NamedTuple):
    """Two encoded points, one after the other."""

    first: Bytes
    second: Bytes


def _squared(values: Sequence[Fe], times: int) -> Sequence[Fe]:
    def square(t: Round, *powers: Fe) -> tuple[Fe, ...]:
        """One squaring."""
        return tuple(power**2 for power in powers)

    if times <= 2:  # too few to pay for entering a loop
        return [value**2**times for value in values]
    return repeat(range(times), square, *values)


def _five_times_as_long(runs: Sequence[Fe], length: int) -> Sequence[Fe]:
    """From each w^(2^length - 1), whose exponent is a run of ones, to w^(2^(5 length) - 1)."""

    def lengthen(t: Round, *state: Fe) -> tuple[Fe, ...]:
        """Shift a run of ones in the exponent, and join it to the others."""
        # The squarings never wait for these products.
        shifted, joined = _squared(state[: len(runs)], length), state[len(runs) :]
        return *shifted, *(a * b for a, b in zip(shifted, joined, strict=True))

    return repeat(range(4), lengthen, *runs, *runs)[len(runs) :]


def _powers(bases: Sequence[Fe]) -> list[Fe]:
    """Each w^((p - 5)/8), which is w^(4 (2^250 - 1) + 1)."""
    runs: Sequence[Fe] = [w**3 for w in bases]
    for length in (2, 10, 50):
        runs = _five_times_as_long(runs, length)
    return [run**4 * w for run, w in zip(runs, bases, strict=True)]


def roots(ratios: Sequence[tuple[Fe, Fe]]) -> list[tuple[Fe, Bit]]:
    """For each (u, v), an x with v x^2 = u if there is one, and whether there is."""
    return [_root(u, v, w) for (u, v), w in zip(ratios, _powers([u * v for u, v in ratios]), strict=True)]


def _root(u: Fe, v: Fe, power: Fe) -> tuple[Fe, Bit]:
    guess = u * power
    check = v * guess**2  # u (uv)^((p - 1)/4): u times a fourth root of 1
    is_root, is_rotated = is_zero(check - u), is_zero(check + u)
    root = select(is_root, guess, guess * SQRT_MINUS_ONE)
    return root, is_root | is_rotated


def _negated_if(negative: Bit, x: Fe) -> Fe:
    """-x if the bit is set, else x."""
    return select(negative, -x, x)


def _even_root(x: Fe, u: Fe | int, v: Fe | int) -> Returning:
    [(root, is_square)] = roots([(Fe.of(u), Fe.of(v))])
    z = _negated_if(is_odd(root), root)
    return Returning(z, select(is_zero(x), 0, select(is_square, 1, -1)))


def _decode(encodings: Sequence[Bytes]) -> Returning:
    ordinates = [c & 2**SIGN - 1 for c in encodings]
    squares = [y.mod_p() ** 2 for y in ordinates]
    ratios = [(yy - 1, D * yy + 1) for yy in squares]
    points, valid = [], Bit.of(1)
    for c, y, (u, _), (root, is_square) in zip(encodings, ordinates, ratios, roots(ratios), strict=True):
        sign = c[SIGN]
        points.append(Affine(_negated_if(is_odd(root) ^ sign, root), y.mod_p()))
        valid &= is_reduced(y) & ~(is_zero(u) & sign) & is_square
    return Returning(points, select(valid, 0, 1))


@kernel
def bignum_optneg_p25519(flag: Word, x: Reduced) -> Fe:
    """z := -x mod p if the flag is nonzero, else x"""
    return select(is_zero(flag), x, -x)


@kernel
def bignum_sqrt_p25519(x: Fe) -> Returning:
    """z := the even square root of x mod p

    Returns the Legendre symbol of x. If that is -1, z is even but no root.
    """
    return _even_root(x, x, 1)


@kernel
def bignum_invsqrt_p25519(x: Fe) -> Returning:
    """z := the even square root of 1/x mod p

    Returns the Legendre symbol of x. Unless that is 1, z is even but no root.
    """
    return _even_root(x, 1, x)


@kernel
def edwards25519_encode(point: ReducedAffine) -> Packed:
    """z := y with the parity of x in bit 255, for the point (x, y), as in RFC 8032"""
    return pack(point.y, is_odd(point.x))


@kernel
def edwards25519_decode(c: Bytes) -> Returning:
    """z := the point (x, y) that c encodes, as in RFC 8032

    Returns 0 if c is valid. Returns 1, and z is unspecified, if y >= p, if no point has that y, or if
    x = 0 and bit 255 is set.
    """
    return _decode([c])


@kernel
def edwards25519_decode_pair(c: Encodings) -> Returning:
    """z := the points (x, y) that the two halves of c encode, each as edwards25519_decode gives it

    Returns 0 if both are valid, else 1.
    """
    return _decode(c)
