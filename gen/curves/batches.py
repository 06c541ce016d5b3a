"""The routines behind the library's batches. They leave a denominator, so that sixteen share an inversion."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from forge25519.gen.curves import field, roots
from forge25519.gen.curves.edwards import Affine, Projective, add, cached, projective
from forge25519.gen.curves.multiples import (
    SHORT_BITS,
    Method,
    Short,
    Term,
    base_multiple,
    combination,
    odd_multiples,
)
from forge25519.gen.curves.x25519 import DOUBLING_ROUNDS, clamped, doubling, three_level_ladder
from forge25519.gen.dsl import U256, Fe, Kernel, Reduced, batched, invert, is_zero, kernel, repeat, select

FIXED_BASE = Method(width=6)  # 158 KiB of tables; twice as much gains nothing
BESIDE_VARIABLE = Method(width=5)  # 96 KiB, where the base point is a sixth of the work
VARIABLE_BASE = Method(width=4)  # two tables of eight points already take 20 KiB of stack

Sixteen: Any = NamedTuple("Sixteen", [(str(f"n{n}"), Reduced) for n in range(16)])  # type: ignore[misc]


def curve25519_x25519(scalar: U256, point: U256) -> tuple[Fe, ...]:
    """res := (x, z) with x/z = X25519(scalar, point), as in RFC 7748, where x/0 is 0"""
    x_1 = (point & 2**255 - 1).mod_p()
    return repeat(DOUBLING_ROUNDS, doubling, *three_level_ladder(clamped(scalar), x_1))


def curve25519_x25519base(scalar: U256) -> tuple[Fe, Fe]:
    """res := (x, z) with x/z = X25519(scalar, 9), as in RFC 7748"""
    _, Y, Z, _ = base_multiple(clamped(scalar), FIXED_BASE)
    return Z + Y, Z - Y


def edwards25519_scalarmulbase(scalar: U256) -> Projective:
    """res := scalar B as (X, Y, Z), for the base point B of Ed25519"""
    return projective(base_multiple(scalar, FIXED_BASE))


def edwards25519_scalarmultriple(a: Short, A: Affine, r: Short, R: Affine, s: U256) -> Projective:
    """res := a A + r R + s B as (X, Y, Z), for points (x, y) of the curve and the base point B"""
    terms = Term(a, odd_multiples(A, VARIABLE_BASE)), Term(r, odd_multiples(R, VARIABLE_BASE))
    # B's own tables allow wider windows, which take fewer additions than sharing the doublings would.
    variable = cached(combination(terms, SHORT_BITS, VARIABLE_BASE))
    return projective(add(base_multiple(s, BESIDE_VARIABLE), variable))


def inverses(values: Sequence[Fe]) -> list[Fe]:
    """Montgomery's trick, as a tree, for a power of two of values that are not zero."""
    if len(values) == 1:
        return [invert(values[0])]
    pairs = list(zip(values[::2], values[1::2], strict=True))
    above = inverses([a * b for a, b in pairs])
    return [inverse * other for inverse, (a, b) in zip(above, pairs, strict=True) for other in (b, a)]


def bignum_inv16_p25519(x: Sixteen) -> list[Fe]:
    """res := 1/x mod p for each of 16 numbers, and 0 for one that is 0"""
    numbers: Sequence[Fe] = x
    zeros = list(map(is_zero, numbers))
    found = inverses([select(zero, 1, each) for zero, each in zip(zeros, numbers, strict=True)])
    return [select(zero, 0, each) for zero, each in zip(zeros, found, strict=True)]


# Tables take a while to compute, so each is traced when it is asked for.
KERNELS: dict[str, Callable[[], Kernel]] = {
    "edwards25519_scalarmultriple_x8": lambda: batched(kernel(edwards25519_scalarmultriple)),
    "curve25519_x25519_x8": lambda: batched(kernel(curve25519_x25519)),
    "curve25519_x25519base_x8": lambda: batched(kernel(curve25519_x25519base)),
    "edwards25519_scalarmulbase_x8": lambda: batched(kernel(edwards25519_scalarmulbase)),
    "edwards25519_decode_pair_x8": lambda: batched(roots.edwards25519_decode_pair),
    "bignum_inv16_p25519": lambda: kernel(bignum_inv16_p25519),
    "bignum_mul_p25519_x8": lambda: batched(field.bignum_mul_p25519),
}
