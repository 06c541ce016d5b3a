"""s2n-bignum's `_byte` entry points: second names for the proved code, callable at any address."""

import ctypes

import pytest
from gen_support import RFC_7748, model, require_runnable

from forge25519.bench import native
from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import ROUTINES
from forge25519.gen.emit import aliases, assembly
from forge25519.verify.contracts import Representation, find_contract
from forge25519.verify.objects import load_function
from forge25519.verify.toolchain import Toolchain

X25519 = "curve25519_x25519"
WITH_BYTES = [symbol for symbol in ROUTINES if aliases(ROUTINES[symbol])]


def written(symbol, name, folder):
    path = folder / f"{symbol}.S"
    path.write_text(assembly(Candidate.build(ROUTINES[symbol], model(name), {}, {})))
    return path


@pytest.mark.parametrize("name", ["x86-64", "neoverse-v1"])
@pytest.mark.parametrize("symbol", WITH_BYTES)
def test_both_names_have_the_same_bytes(symbol, name, tmp_path):
    path, toolchain = written(symbol, name, tmp_path), Toolchain(target=model(name).instruction_set.target)
    words, on_bytes = (load_function(path, symbol + suffix, toolchain) for suffix in ("", "_byte"))
    assert (words.sha256, words.size) == (on_bytes.sha256, on_bytes.size)


def test_the_prototype_and_the_contract():
    assert list(aliases(ROUTINES[X25519]).values()) == [
        "void curve25519_x25519_byte(uint8_t res[32], const uint8_t scalar[32], const uint8_t point[32]);"
    ]
    assert find_contract(f"{X25519}_byte_alt", Representation()).is_x25519


def test_arrays_at_odd_addresses(tmp_path):
    require_runnable(model("x86-64"))
    call = native.load([written(X25519, "x86-64", tmp_path)]).function(f"{X25519}_byte")
    for k, u, expected in RFC_7748:
        memory = ctypes.create_string_buffer(bytes.fromhex(f"00{k}0000{u}"), 101)
        call(*(ctypes.addressof(memory) + offset for offset in (69, 1, 35)))
        assert memory.raw[69:].hex() == expected
