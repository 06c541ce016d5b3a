"""The field routines, with the names and contracts that s2n-bignum gives them."""

from typing import Annotated

from forge25519.gen.dsl import AtMost, Fe, P, Reduced, Word, invert, kernel


@kernel
def bignum_add_p25519(x: Reduced, y: Reduced) -> Fe:
    """z := (x + y) mod p"""
    return x + y


@kernel
def bignum_sub_p25519(x: Reduced, y: Reduced) -> Fe:
    """z := (x - y) mod p"""
    return x - y


@kernel
def bignum_neg_p25519(x: Annotated[Fe, AtMost(P)]) -> Fe:
    """z := -x mod p"""
    return -x


@kernel
def bignum_double_p25519(x: Reduced) -> Fe:
    """z := 2x mod p"""
    return x + x


@kernel
def bignum_cmul_p25519(c: Word, x: Reduced) -> Fe:
    """z := cx mod p"""
    return c * x


@kernel
def bignum_mul_p25519(x: Fe, y: Fe) -> Fe:
    """z := xy mod p"""
    return x * y


@kernel
def bignum_sqr_p25519(x: Fe) -> Fe:
    """z := x^2 mod p"""
    return x**2


@kernel
def bignum_mod_p25519_4(x: Fe) -> Fe:
    """z := x mod p"""
    return x


@kernel
def bignum_inv_p25519(x: Fe) -> Fe:
    """z := 1/x mod p, and 0 when p divides x"""
    return invert(x)
