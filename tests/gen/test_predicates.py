"""Bits from field elements, packed results and return values: from the DSL to proved machine code."""

import json
from functools import cache

import pytest
from gen_support import P, arguments, load_candidate, model, random_candidate

from forge25519.gen.candidate import Candidate
from forge25519.gen.dsl import (
    U256,
    Bit,
    Fe,
    Returning,
    Word,
    is_odd,
    is_reduced,
    is_zero,
    kernel,
    lookup,
    pack,
    repeat,
    select,
)
from forge25519.gen.emit import prototype
from forge25519.gen.planning import Planned
from forge25519.gen.proving import prove
from forge25519.gen.source import routine_for
from forge25519.verify.api import verify_file
from forge25519.verify.errors import InputError
from forge25519.verify.report import Verdict


@kernel
def questions(k: U256, a: Fe, b: Fe, c: Word):
    def step(t, x, seen):
        return select(is_odd(x), x + 1, a), seen | is_zero(x)

    x, seen = repeat(range(2), step, a - b, is_zero(c))
    verdict = select(seen, -1, select(is_reduced(k), 2**40, 0))
    return Returning((pack(x, is_odd(b) & k[3]), pack(5, Bit.of(1)), b), verdict)


def on_integers(k, a, b, c):
    x, seen = (a - b) % P, c == 0
    for _ in range(2):
        x, seen = (x + 1 if x % 2 else a) % P, seen or x == 0
    return (x + (b % P % 2 & k >> 3) * 2**255, 5 + 2**255, b % P), -1 if seen else 2**40 * (k < P)


@kernel
def compare(a: Fe, b: Fe):
    difference = a - b
    return Returning(pack(difference, is_odd(difference)), select(is_zero(difference), 0, 1))


QUESTIONS, COMPARE = routine_for(questions), routine_for(compare)
CASES = [
    *arguments(questions, 60),
    *([k, a, b, 1] for k in (P - 1, P, 2 * P) for a in (0, P - 1) for b in (0, 7, P)),
]


def proved(candidate):
    return prove(Planned(candidate, candidate.plan(0)), candidate.model.name)


@cache
def files():
    return proved(Candidate.build(COMPARE, model("skylake"), {}, {})).files


def verify_changed(folder, suffix, change):
    for name, content in files().items():
        text = content.decode()
        (folder / name).write_text(change(text) if name.endswith(suffix) else text)
        assert not name.endswith(suffix) or change(text) != text
    return verify_file(folder / "compare.S")


def test_the_evaluator_agrees_with_integers():
    for case in CASES:
        assert (questions(*case), questions.returns(*case)) == on_integers(*case)


@pytest.mark.parametrize("name", ["x86-64", "neoverse-n1"])
def test_the_code_is_proved_and_its_return_value_survives_the_wipe(name, tmp_path):
    candidate = random_candidate(QUESTIONS, name, seed=1)
    assert any("leaves nothing" in statement for statement in proved(candidate).entry.proved)
    code = load_candidate(candidate, tmp_path)
    for case in CASES:
        assert (code(*case), code.returned) == on_integers(*case)


def test_prototypes():
    assert prototype(QUESTIONS).startswith("int64_t questions(uint64_t out[12], ")
    assert prototype(COMPARE).startswith("uint64_t compare(uint8_t out[32], ")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("is_zero(", "is_odd("),
        ("is_odd(", "is_zero("),
        (", 0, 1)", ", 0, 2)"),
        ('"0": "is_odd"', '"0": "is_odd ^ 1"'),
        ('"0": "is_odd"', '"0": "0"'),
    ],
)
def test_code_for_another_specification_is_refuted(old, new, tmp_path):
    report = verify_changed(tmp_path, ".spec.json", lambda text: text.replace(old, new))
    assert report.verdict is Verdict.REFUTED


@pytest.mark.parametrize(("old", "new"), [(" or ", " xor "), (" shl ", " shr ")])
def test_faults_in_the_code_are_not_proved(old, new, tmp_path):
    report = verify_changed(tmp_path, ".S", lambda text: text.replace("  " + old, "  " + new))
    assert report.verdict is not Verdict.PROVED


def test_a_bit_must_come_from_a_reduced_value(tmp_path):
    report = verify_changed(tmp_path, ".hints.json", lambda text: text.replace(hex(P - 1), hex(P)))
    assert report.verdict is Verdict.UNDECIDED
    assert "not fully reduced" in report.reason


def test_a_value_that_is_computed_twice_may_be_packed():
    @kernel
    def twice(k: U256):
        first, second = lookup([(-1, -1), (1, 1)], [k[63]])
        return second, pack(first, k[0])

    candidate = Candidate.build(routine_for(twice), model("x86-64"), {}, {})
    assert prove(Planned(candidate, candidate.plan(0)), "x86-64").entry.only_tested == []


def test_a_top_bit_needs_an_output(tmp_path):
    with pytest.raises(InputError, match="at top_bits"):
        verify_changed(tmp_path, ".spec.json", lambda t: json.dumps(json.loads(t) | {"top_bits": {1: "0"}}))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda a: Returning(a, a), "chosen among constants"),
        (lambda a: Returning(a, select(is_zero(a), -1, 2**63)), "must all fit"),
        (lambda a: Returning(a, 2**64), "must all fit"),
        (lambda a: Returning(a, is_zero(a)), "not Bit"),
        (lambda a: pack(a, 1), "a field element and a Bit"),
        (lambda a: a + pack(a, is_odd(a)), "not Packed"),
        (lambda a: select(is_reduced(a), 0, 1), "takes a U256"),
        (lambda a: select(is_odd(a) & 1, 0, 1), "take two Bits"),
    ],
)
def test_mistakes_are_explained(formula, message):
    with pytest.raises((TypeError, ValueError), match=message):
        kernel(formula)
