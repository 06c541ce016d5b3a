"""Calls of the C library with their answers: RFC 8032's, and edge cases built from the group."""

import json
from functools import cache
from itertools import count, product
from pathlib import Path
from random import Random

from forge25519.bench.cases import Case, Message, Output, batch_of
from forge25519.bench.operations import P, x25519
from forge25519.bench.rfc8032 import base_multiple, encode, hashed, public_key, sign, to_bytes, to_number
from forge25519.verify.theorems.curve import L, add, multiply, with_y

HALF_BITS = 131
BATCHED = ("x25519", "x25519_base", "ed25519_sign", "ed25519_verify")
BATCH_SIZES = (*range(34), 70)
# Either side of each length at which a hash with 32 or 64 bytes before the message needs another block.
LENGTHS = (
    0,
    1,
    *(edge + step for edge in (48, 64, 80, 96, 176, 192, 208, 224, 320, 352) for step in (-1, 0, 1)),
)
SIGN_BIT = 2**255


def keypair_case(seed, public):
    return Case((Output(public), Output(seed + public), seed))


def sign_case(seed, public, message, signature):
    return Case((Output(signature), Message(message), len(message), seed + public))


def verify_case(public, message, signature, valid):
    return Case((Message(message), len(message), signature, public), int(valid))


def rfc_8032():
    """Section 7.1, as {call: cases}."""
    vectors = json.loads(Path(__file__).with_name("rfc8032_vectors.json").read_text()).values()
    rows = [list(map(bytes.fromhex, vector.values())) for vector in vectors]
    return {
        "ed25519_keypair": [keypair_case(*row[:2]) for row in rows],
        "ed25519_sign": [sign_case(*row) for row in rows],
        "ed25519_verify": [verify_case(*row[1:], valid=True) for row in rows],
    }


@cache
def torsion():
    """0 to 7 times a point of order 8."""
    parts = (multiply(L, point) for point in filter(None, map(with_y, count(2))))
    generator = next(part for part in parts if multiply(4, part).y != 1)
    return [multiply(n, generator) for n in range(8)]


def has_half_size(k):
    """Whether Euclid's algorithm on (8L, k) meets a short remainder with a short odd cofactor."""
    larger, smaller, before, cofactor = 8 * L, k, 0, 1
    while smaller >> HALF_BITS or cofactor % 2 == 0:
        if not smaller:
            return False
        larger, smaller, before, cofactor = (
            smaller,
            larger % smaller,
            cofactor,
            before + larger // smaller * cofactor,
        )
    return cofactor >> HALF_BITS == 0


def _point(logarithm, part):
    return encode(add(base_multiple(logarithm), torsion()[part]))


def _signed(a, r, A, R, wanted=lambda k: True):
    """S = r + ka, for the first message whose k is wanted."""
    messages = (b"%d" % number for number in count())
    message, k = next((m, k) for m in messages if wanted(k := hashed(R, A, m) % L))
    return message, k, R + to_bytes((r + k * a) % L)


def _mixed_orders(rng):
    """With A = aB + iT and R = rB + jT, the equation holds just if ki + j is a multiple of 8."""
    for a, r, i, j in product((0, rng.randrange(L)), (0, rng.randrange(L)), range(8), range(8)):
        A, R = _point(a, i), _point(r, j)
        message, k, signature = _signed(a, r, A, R)
        yield verify_case(A, message, signature, (k * i + j) % 8 == 0)


def _full_size(rng):
    """The same, for the few k that have no half-size form."""
    for i, j in [(0, 0), (0, 4), *product((1, 6), (0, 2, 4)), (4, 4), (4, 0), (3, 5)]:
        a, r = rng.randrange(L), rng.randrange(L)
        A, R = _point(a, i), _point(r, j)
        message, k, signature = _signed(a, r, A, R, lambda k: not has_half_size(k))
        yield verify_case(A, message, signature, (k * i + j) % 8 == 0)


def _second_encodings():
    """Signatures that only a lenient decoder accepts: y from p up, or the sign bit on x = 0."""
    for part, (x, y) in enumerate(torsion()):
        ys, signs = [y, y + P][: 1 + (y < 19)], [x & 1] if x else [0, 1]
        for other in [to_bytes(y + bit * SIGN_BIT) for y in ys for bit in signs][1:]:
            message, _, signature = _signed(0, 5, other, _point(5, 0), lambda k: k % 8 == 0)
            yield verify_case(other, message, signature, False)
            message, _, signature = _signed(5, 0, _point(5, 1), other, lambda k, j=part: (k + j) % 8 == 0)
            yield verify_case(_point(5, 1), message, signature, False)


def _ends_of_s():
    """Under the identity as the key, R = SB is valid for any message. So it would be with S + L."""
    for S in (0, 1, 2**124, 2**125, 2**252 - 1, 2**252, L - 1):
        for extra in (0, 1, 2, 8, 15):
            if S + extra * L < 2**256:
                yield verify_case(_point(0, 0), b"", _point(S, 0) + to_bytes(S + extra * L), not extra)


def _damaged(rng):
    seed, message = rng.randbytes(32), rng.randbytes(5)
    whole = to_number(sign(seed, message) + public_key(seed) + message)
    for bit in (*range(0, 808, 11), 255, 511, 767):
        data = (whole ^ 1 << bit).to_bytes(101, "little")
        yield verify_case(data[64:96], data[96:], data[:64], False)
    for y in (2, P, P + 3, P + 18, 2**256 - 1):
        yield verify_case(to_bytes(y), message, sign(seed, message), False)
        yield verify_case(public_key(seed), message, to_bytes(y, 1), False)


def _exchanges(rng):
    small = [(1 + y) * pow(1 - y, -1, P) % P for _, y in torsion()[1:5]]
    for u in (
        *small,
        P - 1,
        P,
        P + 1,
        SIGN_BIT,
        9,
        P + 18,
        2**256 - 1,
        *(rng.getrandbits(256) for _ in range(14)),
    ):
        shared = x25519(secret := rng.getrandbits(256), u)
        yield Case((Output(to_bytes(shared)), to_bytes(secret), to_bytes(u)), int(shared != 0))


@cache
def edge_cases():
    """{call: cases}, for the five single calls."""
    rng = Random(8032)
    seeds = [bytes(32), b"\xff" * 32, *(rng.randbytes(32) for _ in range(5))]
    messages = [(seeds[n % 7], rng.randbytes(length)) for n, length in enumerate((*LENGTHS, 1000, 5000))]
    signed = [(seed, public_key(seed), message, sign(seed, message)) for seed, message in messages]
    patterns = [to_number(bytes([byte]) * 32) for byte in (0, 0xFF, 0x77, 0x88, 0x0F, 0xF0)]
    secrets = [*patterns, 5 * L - 1, 5 * L + 7, *(rng.getrandbits(256) for _ in range(8))]
    return {
        "x25519": list(_exchanges(rng)),
        "x25519_base": [Case((Output(to_bytes(x25519(each, 9))), to_bytes(each))) for each in secrets],
        "ed25519_keypair": [keypair_case(seed, public_key(seed)) for seed in seeds],
        "ed25519_sign": [sign_case(*row) for row in signed],
        "ed25519_verify": [
            *(verify_case(*row[1:], valid=True) for row in signed),
            *(*_mixed_orders(rng), *_full_size(rng), *_second_encodings(), *_ends_of_s(), *_damaged(rng)),
        ],
    }


def batches(singles, sizes=BATCH_SIZES):
    """{call: cases}: every single case in some batch, then each size with and without failing items."""
    rng, result = Random(16), {}
    for name in BATCHED:
        cases = rng.sample(singles[name], len(singles[name]))
        good = [case for case in cases if case.status != 0]
        groups = [cases[start : start + 16] for start in range(0, len(cases), 16)]
        for size in sizes:
            groups += [rng.choices(pool, k=size) for pool in [cases, good][: 1 + (good != cases)]]
        result[f"{name}_batch"] = [batch_of(group, cases[0]) for group in groups]
    return result
