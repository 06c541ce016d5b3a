"""The routines that can be raced: what they accept, and what big integers say they must return."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from forge25519.bench.native import Upper, Word
from forge25519.verify.theorems.curve import L

P = 2**255 - 19
X25519 = "curve25519_x25519"
INVERSION = "bignum_inv_p25519"
DISTINCT_INPUTS = 1024

_WORD, _ANY = 2**64, 2**256


def x25519(scalar: int, u: int) -> int:
    """RFC 7748, section 5, on little-endian integers."""
    scalar = scalar % 2**254 // 8 * 8 + 2**254
    u %= 2**255
    low, high = (1, 0), (u, 1)
    for position in reversed(range(255)):
        bit = scalar >> position & 1
        (x2, z2), (x3, z3) = (high, low) if bit else (low, high)
        aa, bb = (x2 + z2) ** 2 % P, (x2 - z2) ** 2 % P
        da, cb = (x3 - z3) * (x2 + z2) % P, (x3 + z3) * (x2 - z2) % P
        double = aa * bb % P, (aa - bb) * (aa + 121665 * (aa - bb)) % P
        total = (da + cb) ** 2 % P, u * (da - cb) ** 2 % P
        low, high = (total, double) if bit else (double, total)
    return low[0] * _invert(low[1]) % P


def _invert(x: int) -> int:
    return pow(x, -1, P) if x % P else 0


@dataclass(frozen=True)
class Operation:
    """`name(out, inputs...)`, where each input lies below its bound and `calls` calls make one burst."""

    name: str
    bounds: tuple[int, ...]
    formula: Callable[..., int]
    calls: int
    modulus: int = P
    first_secret: int = 0  # among the inputs

    def expected(self, inputs: list[int]) -> int:
        """The fully reduced answer."""
        return self.formula(*inputs) % self.modulus

    def random_inputs(self, rng: random.Random) -> list[int]:
        """The inputs of one call."""
        return [_as_argument(rng.randrange(bound), bound) for bound in self.bounds]

    def largest_inputs(self) -> list[int]:
        """The inputs that carry most."""
        return [_as_argument(bound - 1, bound) for bound in self.bounds]


class DigestReduction(Operation):
    """`name(out, 8, x)`, for x of eight words."""

    def random_inputs(self, rng: random.Random) -> list[int]:
        return [Word(8), rng.randrange(_ANY), Upper(rng.randrange(_ANY))]

    def largest_inputs(self) -> list[int]:
        return [Word(8), _ANY - 1, Upper(_ANY - 1)]


def _digest_reduction(name: str, modulus: int) -> Operation:
    return DigestReduction(name, (_WORD, _ANY, _ANY), lambda _, x, y: x + _ANY * y, 256, modulus, 1)


def _as_argument(value: int, bound: int) -> int:
    return Word(value) if bound == _WORD else value


OPERATIONS = {
    operation.name: operation
    for operation in (
        Operation(X25519, (_ANY, _ANY), x25519, calls=1),
        Operation("bignum_mul_p25519", (_ANY, _ANY), lambda x, y: x * y, calls=512),
        Operation("bignum_sqr_p25519", (_ANY,), lambda x: x * x, calls=512),
        Operation(INVERSION, (_ANY,), _invert, calls=8),
        Operation("bignum_add_p25519", (P, P), lambda x, y: x + y, calls=1024),
        Operation("bignum_sub_p25519", (P, P), lambda x, y: x - y, calls=1024),
        Operation("bignum_neg_p25519", (P,), lambda x: -x, calls=1024),
        Operation("bignum_double_p25519", (P,), lambda x: 2 * x, calls=1024),
        Operation("bignum_cmul_p25519", (_WORD, P), lambda c, x: c * x, calls=1024),
        Operation("bignum_mod_p25519_4", (_ANY,), lambda x: x, calls=1024),
        Operation("bignum_madd_n25519", (_ANY,) * 3, lambda x, y, c: x * y + c, calls=256, modulus=L),
        Operation("bignum_mod_n25519_4", (_ANY,), lambda x: x, calls=1024, modulus=L),
        Operation("bignum_mod_m25519_4", (_ANY,), lambda x: x, calls=1024, modulus=8 * L),
        _digest_reduction("bignum_mod_n25519", L),
        _digest_reduction("bignum_mod_m25519", 8 * L),
    )
}
