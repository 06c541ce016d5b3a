import ctypes
from collections import Counter
from random import Random

import pytest
from library_cases import batches, edge_cases, rfc_8032
from library_support import choices, faults, forced
from native_support import HOST

from forge25519.bench.cases import Layout, batch_of
from forge25519.bench.operations import x25519
from forge25519.bench.rfc8032 import public_key, sign, to_bytes, to_number


@pytest.fixture(params=choices(HOST))
def loaded(request):
    return forced(request.param)


def test_the_vectors_of_rfc_8032(loaded):
    assert faults(loaded, rfc_8032()) == []


def test_edge_cases(loaded):
    assert faults(loaded, edge_cases()) == []


def test_each_item_of_a_batch_gets_what_the_single_call_gives(loaded):
    assert faults(loaded, batches(edge_cases())) == []


def test_the_edge_cases_have_both_verdicts_and_a_wrong_one_is_noticed():
    for name, least in (("x25519", 8), ("ed25519_verify", 70)):
        verdicts = Counter(case.status for case in edge_cases()[name])
        assert min(verdicts[0], verdicts[1]) >= least
    signing, verifying = (rfc_8032()[name][1] for name in ("ed25519_sign", "ed25519_verify"))
    cut_short = {"ed25519_sign": [signing.replaced(2, 0)], "ed25519_verify": [verifying.replaced(1, 0)]}
    assert len(faults(forced(choices(HOST)[-1]), cut_short)) == 2


def test_nothing_is_read_or_written_for_an_empty_batch_or_message(loaded):
    assert loaded.function("forge25519_x25519_batch")(0, 0, 0, 0) % 2**32 == 1
    assert loaded.function("forge25519_ed25519_verify_batch")(0, 0, 0, 0, 0, 0) % 2**32 == 1
    loaded.function("forge25519_x25519_base_batch")(0, 0, 0)
    loaded.function("forge25519_ed25519_sign_batch")(0, 0, 0, 0, 0)
    signing, verifying = (rfc_8032()[name][0] for name in ("ed25519_sign", "ed25519_verify"))
    with_null = {"ed25519_sign": [signing.replaced(1, 0)], "ed25519_verify": [verifying.replaced(0, 0)]}
    assert faults(loaded, with_null) == []


@pytest.mark.parametrize("output", [1, 35, 67, 99, 130])
def test_buffers_may_be_unaligned_and_overlap(loaded, output):
    rng = Random(3)
    seed, message = rng.randbytes(32), rng.randbytes(70)
    before = bytes(35) + seed + public_key(seed) + message + bytes(131)

    def after(call, *arguments):
        memory = ctypes.create_string_buffer(before, len(before))
        words = [each[0] if isinstance(each, list) else ctypes.addressof(memory) + each for each in arguments]
        loaded.function(f"forge25519_{call}")(*words)
        return memory.raw

    def written(*pieces):
        memory = bytearray(before)
        for start, data in pieces:
            memory[start : start + len(data)] = data
        return memory

    assert after("ed25519_sign", output, 99, [70], 35) == written((output, sign(seed, message)))
    assert after("x25519_base", output, 35) == written((output, to_bytes(x25519(to_number(seed), 9))))
    key = seed + public_key(seed)
    assert after("ed25519_keypair", output, 201, 35) == written((output, key[32:]), (201, key))
    assert after("ed25519_keypair", 201, output, 35) == written((201, key[32:]), (output, key))


@pytest.mark.parametrize(("call", "over"), [("x25519", 1), ("x25519", 2), ("x25519_base", 1)])
def test_a_batch_of_x25519_may_replace_its_inputs(loaded, call, over):
    cases = Random(4).choices(edge_cases()[call], k=27)
    layout = Layout([batch := batch_of(cases, cases[0])])
    _, *inputs = words = layout.rows[0]
    loaded.function(f"forge25519_{call}_batch")(words[over], *inputs)
    assert ctypes.string_at(words[over], 32 * len(cases)) == batch.arguments[0]
