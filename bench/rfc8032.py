"""Ed25519 keys and signatures on big integers (RFC 8032, section 5.1), to check contenders against."""

import hashlib
from functools import cache, lru_cache, reduce
from itertools import accumulate

from forge25519.verify.theorems.curve import BASE, IDENTITY, L, Point, add, multiply


def to_bytes(*numbers: int) -> bytes:
    """Each as 32 little-endian bytes."""
    return b"".join(number.to_bytes(32, "little") for number in numbers)


def to_number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def hashed(*parts: bytes) -> int:
    return to_number(hashlib.sha512(b"".join(parts)).digest())


def encode(point: Point) -> bytes:
    return to_bytes(point.y | (point.x & 1) << 255)


@lru_cache(maxsize=1 << 12)
def base_multiple(scalar: int) -> Point:
    """By one look-up for each byte."""
    return reduce(add, (_multiples(place)[byte] for place, byte in enumerate(to_bytes(scalar % L))))


@cache
def _multiples(place: int) -> list[Point]:
    unit = multiply(256, _multiples(place - 1)[1]) if place else BASE
    return list(accumulate([unit] * 255, add, initial=IDENTITY))


def secret_scalar(seed: bytes) -> int:
    return hashed(seed) % 2**254 // 8 * 8 + 2**254


def public_key(seed: bytes) -> bytes:
    return encode(base_multiple(secret_scalar(seed)))


def sign(seed: bytes, message: bytes) -> bytes:
    r = hashed(to_bytes(hashed(seed) >> 256), message)
    R = encode(base_multiple(r))
    return R + to_bytes((r + hashed(R, public_key(seed), message) * secret_scalar(seed)) % L)
