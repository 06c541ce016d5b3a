"""The races on more than field elements: the C library's calls, and the routines that AWS-LC calls."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from forge25519.bench import operations, rfc8032
from forge25519.bench.cases import Case, Message, Output, batch_of
from forge25519.bench.operations import P, x25519
from forge25519.bench.rfc8032 import base_multiple, encode, public_key, secret_scalar, to_bytes

BATCH = 16
_MESSAGE_BYTES = 32


@dataclass(frozen=True)
class Call:
    """`case(random)` gives one call's arguments, of which number `secret` must not affect the time.

    `symbol` is set for a call of the library, and `single` too if that is a batch of them.
    """

    name: str
    case: Callable[[random.Random], Case]
    secret: int | None
    calls: int = 1
    symbol: str | None = None
    single: str | None = None
    distinct: int | None = None

    def cases(self, items: int | None = None) -> list[Case]:
        """Single calls, or batches of so many."""
        singles = _cases(self.case, self.distinct or operations.DISTINCT_INPUTS)
        if items is None:
            return singles
        starts = range(0, len(singles) - items + 1, items)
        return [batch_of(singles[start : start + items], singles[0]) for start in starts]


@cache
def _cases(case: Callable[[random.Random], Case], count: int) -> list[Case]:
    # Every kind draws the same seeds, so that big integers multiply each only once.
    return [case(random.Random(index)) for index in range(count)]


def _scalar(rng: random.Random) -> int:
    return secret_scalar(rng.randbytes(32))


def _x25519(rng: random.Random) -> Case:
    scalar, u = rng.getrandbits(256), rng.getrandbits(256)
    return Case((Output(to_bytes(x25519(scalar, u))), to_bytes(scalar), to_bytes(u)), 1)


def _x25519_base(rng: random.Random) -> Case:
    y = base_multiple(scalar := _scalar(rng)).y
    return Case((Output(to_bytes((1 + y) * pow(1 - y, -1, P) % P)), to_bytes(scalar)))


def _keypair(rng: random.Random) -> Case:
    public = public_key(seed := rng.randbytes(32))
    return Case((Output(public), Output(seed + public), seed))


def _sign(rng: random.Random, length: int = _MESSAGE_BYTES) -> Case:
    seed, message = rng.randbytes(32), Message(rng.randbytes(length))
    return Case((Output(rfc8032.sign(seed, message)), message, length, seed + public_key(seed)))


def _sign_mebibyte(rng: random.Random) -> Case:
    return _sign(rng, 2**20)


def _verify(rng: random.Random) -> Case:
    seed, message = rng.randbytes(32), Message(rng.randbytes(_MESSAGE_BYTES))
    return Case((message, len(message), rfc8032.sign(seed, message), public_key(seed)), 1)


def _scalarmulbase(rng: random.Random) -> Case:
    scalar = _scalar(rng)
    return Case((Output(to_bytes(*base_multiple(scalar))), to_bytes(scalar)))


def _scalarmuldouble(rng: random.Random) -> Case:
    logarithm, a, b = _scalar(rng), rng.getrandbits(256), rng.getrandbits(256)
    total = Output(to_bytes(*base_multiple(a * logarithm + b)))
    return Case((total, to_bytes(a), to_bytes(*base_multiple(logarithm)), to_bytes(b)))


def _decode(rng: random.Random) -> Case:
    point = base_multiple(_scalar(rng))
    return Case((Output(to_bytes(*point)), encode(point)), 0)


def _encode(rng: random.Random) -> Case:
    point = base_multiple(_scalar(rng))
    return Case((Output(encode(point)), to_bytes(*point)))


def _single(name: str, case: Callable[[random.Random], Case], secret: int | None) -> Call:
    return Call(name, case, secret, symbol=f"forge25519_{name}")


def _batch(name: str, case: Callable[[random.Random], Case]) -> Call:
    return Call(f"{name}_batch", case, None, symbol=f"forge25519_{name}_batch", single=name)


CALLS = {
    call.name: call
    for call in (
        Call("curve25519_x25519base", _x25519_base, secret=1),
        Call("edwards25519_scalarmulbase", _scalarmulbase, secret=1),
        Call("edwards25519_scalarmuldouble", _scalarmuldouble, secret=1),
        Call("edwards25519_decode", _decode, secret=1, calls=2),
        Call("edwards25519_encode", _encode, secret=1, calls=1024),
        _single("x25519_base", _x25519_base, secret=1),
        _single("ed25519_keypair", _keypair, secret=2),
        _single("ed25519_sign", _sign, secret=3),
        _single("ed25519_verify", _verify, secret=None),
        Call("ed25519_sign_1mib", _sign_mebibyte, None, symbol="forge25519_ed25519_sign", distinct=1),
        _batch("x25519", _x25519),
        _batch("x25519_base", _x25519_base),
        _batch("ed25519_sign", _sign),
        _batch("ed25519_verify", _verify),
    )
}
