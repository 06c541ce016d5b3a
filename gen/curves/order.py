"""Arithmetic modulo the order L of the base point, and the order 8L of the curve, as s2n-bignum has it."""

from forge25519.gen.dsl.modular import Integer, Length, modulo

L = 2**252 + 27742317777372353535851937790883648493


@modulo(L, "L")
def bignum_madd_n25519(x: Integer, y: Integer, c: Integer) -> Integer:
    """z := (xy + c) mod L, the order of the base point"""
    return x * y + c


@modulo(L, "L")
def bignum_mod_n25519_4(x: Integer) -> Integer:
    """z := x mod L, the order of the base point"""
    return x


@modulo(8 * L, "8L")
def bignum_mod_m25519_4(x: Integer) -> Integer:
    """z := x mod 8L, the order of the curve"""
    return x


@modulo(L, "L")
def bignum_mod_n25519(k: Length, x: Integer) -> Integer:
    """z := x mod L, the order of the base point, for x of k words. k is public, and may be 0."""
    return x


@modulo(8 * L, "8L")
def bignum_mod_m25519(k: Length, x: Integer) -> Integer:
    """z := x mod 8L, the order of the curve, for x of k words. k is public, and may be 0."""
    return x
