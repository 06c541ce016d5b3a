"""SHA-512 against hashlib, and the half-size scalars against their definition."""

import ctypes
import hashlib
from array import array
from pathlib import Path
from random import Random

import pytest
from library_cases import HALF_BITS, has_half_size
from library_support import forced
from native_support import HOST

from forge25519.bench.native import Elements, load
from forge25519.gen import library
from forge25519.gen.variants import HASHES
from forge25519.verify.theorems.curve import L


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    (folder / "sha512_constants.h").write_bytes(library.sha512_constants())
    return load([Path(__file__).with_name("parts.c")], [*library.glue_flags(HOST), f"-I{folder}"])


def assert_hashes(routine, rng, lengths):
    heads = [rng.choice((32, 64)) for _ in lengths]
    texts = [rng.randbytes(head + length) for head, length in zip(heads, lengths, strict=True)]
    buffers = list(map(ctypes.create_string_buffer, texts))
    inputs = array("Q")
    for at, head, length in zip(map(ctypes.addressof, buffers), heads, lengths, strict=True):
        inputs.extend((at, (at + 32) * (head == 64), at + head, length))
    digests = ctypes.create_string_buffer(64 * (len(lengths) + 1))
    routine(ctypes.addressof(digests), inputs.buffer_info()[0], len(lengths))
    assert digests.raw == b"".join(hashlib.sha512(text).digest() for text in texts) + bytes(64)


@pytest.mark.parametrize("name", [each.name for each in HASHES[HOST]] + ["in_lanes"] * (HOST == "x86-64"))
def test_sha512_at_every_length_and_in_any_company(parts, name):
    if name != "portable":
        fastest = HASHES[HOST][0].name
        forced(f"sha512-{fastest if name == 'in_lanes' else name}")
    rng = Random(1)
    assert_hashes(parts.function(name), rng, [*range(400), *range(400), 2**16 + 1])
    for count in (*range(20), 33):
        assert_hashes(
            parts.function(name), rng, [rng.randrange(rng.choice((50, 1000))) for _ in range(count)]
        )


@pytest.fixture(params=["half_size", *["half_size_in_lanes"] * (HOST == "x86-64")])
def missed(request, parts):
    """Checks each answer against the definition, and lists the scalars that got none."""
    if request.param != "half_size":
        forced("sha512-avx512")

    def missed(scalars):
        scalars = [*scalars, *[1] * (-len(scalars) % 8)]
        found, given = Elements([0] * 3 * len(scalars)), Elements(scalars)
        for start in range(0, len(scalars), 8):
            parts.function(request.param)(found.address(3 * start), given.address(start))
        for index, k in enumerate(scalars):
            a, r, negative = (found[3 * index + n] for n in range(3))
            if a == r == 0:
                yield k
                continue
            assert r % 2 == 1
            assert max(a, r) < 2**HALF_BITS
            assert (r * k - (-a if negative else a)) % (8 * L) == 0

    return lambda scalars: list(missed(scalars))


def test_nearly_every_scalar_has_a_half_size_form(missed):
    rng = Random(2)
    scalars = missed([rng.randrange(L) for _ in range(10_000)])
    assert 15 < len(scalars) < 60
    assert sum(map(has_half_size, scalars)) <= 2


def test_skewed_lattices_give_a_right_form_or_none(missed):
    """A k near a fraction of 8L has one huge quotient, at any stage and of any size."""
    rng = Random(3)
    scalars = [0, L - 1, *(2**n + step for n in range(252) for step in (-1, 0, 1))]
    for _ in range(10_000):
        denominator = 9 + rng.getrandbits(rng.randrange(1, 135))
        near = 8 * L * rng.randrange(1, denominator // 8 + 1) // denominator
        scalars.append((near + rng.getrandbits(rng.randrange(1, 250))) % L)
    assert 0 < len(missed(scalars)) < len(scalars) * 3 // 4
