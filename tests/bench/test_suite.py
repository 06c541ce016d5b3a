import json
import random

import pytest
from native_support import for_host, run_command, write_model

from forge25519.bench import clock, operations, steady, suite
from forge25519.bench.contenders import Contender
from forge25519.bench.cpu import host_cpu
from forge25519.bench.operations import OPERATIONS, X25519, x25519

NEG = "bignum_neg_p25519"
# p - x, which is right for every reduced x but 0.
X86_NEGATE = """
    mov $-19, %r8; mov $-1, %r9; mov $-1, %r10; movabs $0x7fffffffffffffff, %r11
    sub (%rsi), %r8; sbb 8(%rsi), %r9; sbb 16(%rsi), %r10; sbb 24(%rsi), %r11
    mov %r8, (%rdi); mov %r9, 8(%rdi); mov %r10, 16(%rdi); mov %r11, 24(%rdi)
"""
ARM_NEGATE = """
    mov x8, #-19; mov x9, #-1; mov x10, #0x7fffffffffffffff; ldp x2, x3, [x1]; ldp x4, x5, [x1, #16]
    subs x2, x8, x2; sbcs x3, x9, x3; sbcs x4, x9, x4; sbc x5, x10, x5
    stp x2, x3, [x0]; stp x4, x5, [x0, #16]
"""
NEGATE = for_host(x86=X86_NEGATE, arm=ARM_NEGATE)
FALSE_BORROW = NEGATE.replace("sbb 24", "stc; sbb 24").replace("sbc x5", "cmn xzr, xzr; sbc x5")
EARLY_STORE = for_host(x86="movq $0, (%rdi)", arm="str xzr, [x0]") + NEGATE


@pytest.fixture
def bench(monkeypatch, capsys):
    return lambda *arguments: run_command(monkeypatch, capsys, "bench", "--seconds", 0, *arguments)


def test_the_reference_gives_the_first_vector_of_rfc_7748():
    scalar, u, result = (
        int.from_bytes(bytes.fromhex(text), "little")
        for text in (
            "a546e36bf0527c9d3b16154b82465edd62144c0ac1fc5a18506a2244ba449ac4",
            "e6db6867583030db3594c1a424b15f7c726624ec26b3353b10a903a6d0ab1c4c",
            "c3da55379de9c6908e94ea4df28d084f32eccf03491c71f754b4075577a28552",
        )
    )
    assert x25519(scalar, u) == result


def test_inputs_are_distinct_and_within_each_contract():
    rng = random.Random(1)
    for operation in OPERATIONS.values():
        rows = {tuple(operation.random_inputs(rng)) for _ in range(50)}
        assert len(rows) == 50
        assert all(x < bound for row in rows for x, bound in zip(row, operation.bounds, strict=True))


def test_ratios_are_to_the_fastest_peer_and_to_the_fastest_on_the_same_engine():
    field = [(True, "ifma", 20), (True, "adx", 50), (False, None, 40), (False, "adx", 75), (False, "adx", 60)]
    contenders = [Contender("", ours, None, "", engine) for ours, engine, _ in field]
    result = steady.Steady([clock.Timing([cycles], 0.1) for *_, cycles in field], hertz=1000, kept=1, runs=1)
    rows = suite.tabulate("", "", contenders, result).rows
    assert [(row.per_second, row.times_fastest_peer, row.times_like_for_like) for row in rows[:3]] == [
        (50, 2, None),
        (20, 0.8, 1.2),
        (25, 1, None),
    ]


def test_a_batch_counts_for_each_item_and_against_aws_lcs_single_call():
    field = [("ours", True, 16, 160), ("AWS-LC 1", False, None, 80), ("other", False, 16, 320)]
    contenders = [Contender(name, ours, None, "", items=items) for name, ours, items, _ in field]
    result = steady.Steady([clock.Timing([cycles], 0.1) for *_, cycles in field], hertz=1000, kept=1, runs=1)
    row = suite.tabulate("", "", contenders, result).rows[0]
    assert (row.cycles, row.per_second, row.times_fastest_peer, row.times_aws_lc) == (10, 100, 2, 8)


def raced(bench, out, monkeypatch):
    """Who ran in each race of a quick run, and who was left out."""
    monkeypatch.setattr(operations, "DISTINCT_INPUTS", 32)
    monkeypatch.setattr(steady, "_ROUNDS_PER_RUN", 2)
    status, printed, _ = bench("--out", out, "--json")
    assert status == 0
    report = json.loads(printed)
    names = {table["kernel"]: " ".join(row["name"] for row in table["rows"]) for table in report["tables"]}
    assert {table["mode"] for table in report["tables"] if table["kernel"] == X25519} == {
        "latency",
        "throughput",
    }
    assert set(names) == set(suite.RACES)
    return names, report["left_out"]


def test_the_committed_code_gives_right_answers(bench, pytestconfig, monkeypatch):
    monkeypatch.setenv("PATH", "")
    names, _ = raced(bench, pytestconfig.rootpath / "out", monkeypatch)
    assert all(for_host(x86="x86-64", arm="neoverse-n1") in names[name] for name in OPERATIONS)
    assert "libforge25519" in names[X25519]


@pytest.mark.peers
def test_every_peer_gives_right_answers(bench, pytestconfig, monkeypatch):
    names, _ = raced(bench, pytestconfig.rootpath / "out", monkeypatch)
    assert all(peer in names[X25519] for peer in ("AWS-LC", "ic-ec", "dalek", "s2n-bignum"))
    if {"adx", "bmi2"} <= host_cpu().features:
        assert "CryptOpt" in names["bignum_sqr_p25519"]
    assert all(peer in names["ed25519_sign"] for peer in ("AWS-LC", "ic-ec", "dalek"))
    if "avx512ifma" in host_cpu().features:
        assert all(peer in names["ed25519_verify_batch"] for peer in ("crypto_mb", "ed25519-simd"))


def test_it_says_who_was_left_out_and_which_clock_it_used(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    write_model(tmp_path, "plain [x]", {NEG: NEGATE})
    write_model(tmp_path, "future", {NEG: for_host(x86="ud2", arm="udf #0")}, features=["avx1024"])
    status, printed, _ = bench("--out", tmp_path)
    assert status == 0
    assert printed.count("plain [x]") == 2
    assert "of future: this CPU lacks avx1024" in printed
    assert "AWS-LC, s2n-bignum, CryptOpt and the Rust crates: cargo" in printed
    assert clock.best_clock().description in printed


@pytest.mark.parametrize(
    ("body", "symptom"),
    [(FALSE_BORROW, ") gave"), (EARLY_STORE, "in place gave")],
    ids=["false borrow", "early store"],
)
def test_a_wrong_answer_is_status_1_and_no_figures(bench, tmp_path, body, symptom):
    write_model(tmp_path, "faulty", {NEG: body})
    status, printed, message = bench("--out", tmp_path)
    assert (status, printed) == (1, "")
    assert f"faulty: {NEG}(0x" in message
    assert symptom in message


@pytest.mark.parametrize(
    ("name", "body", "symptom"),
    [
        ("edwards25519_encode", "", "case 0 of edwards25519_encode gave a5a5"),
        ("edwards25519_decode", for_host(x86="mov $1, %eax", arm="mov x0, #1"), "returned 1, not 0"),
    ],
)
def test_a_wrong_answer_on_bytes_is_status_1(bench, tmp_path, monkeypatch, name, body, symptom):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(operations, "DISTINCT_INPUTS", 2)
    write_model(tmp_path, "faulty", {name: body})
    status, printed, message = bench("--out", tmp_path)
    assert (status, printed) == (1, "")
    assert symptom in message


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--kernel", "mull"], "unknown kernel 'mull'"),
        (["--kernel", "X25519"], "forge25519 generate"),
        (["--kernel", "forge25519_Ed25519_sign"], "has no ed25519_sign"),
    ],
)
def test_a_kernel_that_cannot_be_raced_is_status_2(bench, tmp_path, arguments, complaint):
    write_model(tmp_path, "plain", {NEG: NEGATE})
    status, _, message = bench("--out", tmp_path, *arguments)
    assert status == 2
    assert complaint in message


def test_a_missing_folder_is_status_2(bench, tmp_path):
    status, _, message = bench("--out", tmp_path / "absent")
    assert status == 2
    assert "absent has no kernel" in message
