"""The generated inversion is proved whole, and no longer once a fault is planted in its code or its hints."""

import json
import re
from functools import cache
from random import Random

import pytest

from forge25519.gen import emit, hints
from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import ROUTINES
from forge25519.gen.fields import divstep
from forge25519.gen.uarch import find_models
from forge25519.verify.algebra.claims import Prover
from forge25519.verify.api import decode, verify_file, verify_program
from forge25519.verify.contracts import Representation, find_contract
from forge25519.verify.errors import InputError
from forge25519.verify.hints import hints_path, load_hints
from forge25519.verify.objects import load_function
from forge25519.verify.report import Verdict
from forge25519.verify.toolchain import Toolchain

NAME = "bignum_inv_p25519"


def generate(model="skylake", seed=None):
    random, [model], choices = Random(seed), find_models(model), {}
    for _ in range(0 if seed is None else 2):  # Some answers raise further questions.
        decisions = Candidate.build(ROUTINES[NAME], model, choices, {}).lowered.decisions
        choices = {key: random.choice(each.options) for key, each in decisions.items()} | choices
    candidate = Candidate.build(ROUTINES[NAME], model, choices, {})
    return emit.assembly(candidate), hints.hints(candidate)


default = cache(generate)


def write(folder, assembly, hints_text):
    path = folder / f"{NAME}.S"
    path.write_text(assembly)
    hints_path(path).write_text(hints_text)
    return path


@pytest.fixture
def why_unproved(tmp_path, monkeypatch):
    """Only the proof can refuse here: it sees no failing sample, and no counterexample is looked for."""
    monkeypatch.setattr("forge25519.verify.api.find_counterexample", lambda *arguments: None)

    def reason(assembly, hints_text):
        path = write(tmp_path, assembly, hints_text)
        program = decode(load_function(path, NAME, Toolchain()))
        contract, loaded = find_contract(NAME, Representation()), load_hints(hints_path(path))
        report = verify_program(program, contract, loaded, prover=Prover(blind=True))
        assert report.verdict is Verdict.UNDECIDED
        return report.reason

    return reason


def reshape(monkeypatch, rounds, blocks):
    for name, value in {"ROUNDS": rounds, "BLOCKS": blocks, "STEPS": sum(blocks)}.items():
        monkeypatch.setattr(divstep, name, value)
    monkeypatch.setattr(divstep, "BIAS", 2 ** sum(blocks))


@pytest.mark.parametrize(("model", "seed"), [("skylake", None), ("skylake", 1), ("x86-64", 2)])
def test_inversion_is_proved_and_every_query_is_written_out(tmp_path, model, seed):
    report = verify_file(write(tmp_path, *generate(model, seed)), smt2=tmp_path / "queries")
    assert (report.verdict, report.unproved) == (Verdict.PROVED, ()), report.reason
    scripts = [path.read_text() for path in (tmp_path / "queries").iterdir()]
    assert len(scripts) == report.solver_queries
    assert {"QF_BV", "QF_LRA", "QF_NIA"} <= {re.search(r"set-logic (\w+)", each)[1] for each in scripts}


def test_588_steps_in_other_rounds_and_blocks_are_proved(tmp_path, monkeypatch):
    reshape(monkeypatch, 12, (17, 16, 16))
    report = verify_file(write(tmp_path, *generate()))
    assert report.verdict is Verdict.PROVED, report.reason


@pytest.mark.parametrize(("rounds", "blocks"), [(9, (20, 20, 19)), (10, (20, 20, 18))])
def test_a_round_or_a_step_too_few_is_not_proved(why_unproved, monkeypatch, rounds, blocks):
    reshape(monkeypatch, rounds, blocks)
    assert f"{rounds * sum(blocks)} divsteps are enough" in why_unproved(*generate())


def test_wrong_starting_coefficient_is_not_proved(why_unproved, monkeypatch):
    monkeypatch.setattr(divstep, "pow", lambda *arguments: pow(*arguments) ^ 1, raising=False)
    assert "the update of b in round 1 " in why_unproved(*generate())


@pytest.mark.parametrize(
    ("note", "old", "new", "blamed"),
    [
        ("f g", r"adc\b", "add", "the update of [fg]"),
        ("f g", r"sbb\b", "sub", "the update of [fg]"),
        ("f g", r"sar\b", "shr", "the update of [fg]"),
        ("a b", r"adc\b", "add", "the update of [ab]"),
        ("low words", r"sub\b", "add", "the low word of [fg]"),
        ("block 2", r"adc\b", "add", r"divstep \d+ of block 2"),
        ("block 3", r"xor\b", "or", r"divstep \d+ of block 3"),
        ("block 2", r"(shl \w+, \d+)", r"\1+1", "the packing of block 2"),
        ("matrix 1", r"(sar \w+, \d+)", r"\1-1", "the matrix of block 1"),
        ("matrix 3", r"imul\b", "xor", "the matrix in round"),
        ("a", r"cmovs\b", "cmovns", "^invert"),
    ],
)
def test_planted_fault_is_not_proved(why_unproved, note, old, new, blamed):
    assembly, hints_text = default()
    spoilt, count = re.subn(rf"\b{old}(?=.*// {note}$)", new, assembly, count=1, flags=re.MULTILINE)
    assert count == 1
    assert re.search(blamed, why_unproved(spoilt, hints_text))


def edited_hints(edit):
    document = json.loads(default()[1])
    *_, operand, inverse = document["values"]
    edit(operand, inverse, inverse["divsteps"])
    return json.dumps(document)


@pytest.mark.parametrize(
    ("edit", "blamed"),
    [
        (lambda x, inverse, hint: hint["encoding"]["f"].update(offset=-1), "the matrix of block"),
        (lambda x, inverse, hint: hint["encoding"]["twice_delta"].update(offset=1), "divstep"),
        (lambda x, inverse, hint: hint["encoding"]["twice_delta"].update(offset=0), "no words for its first"),
        (lambda x, inverse, hint: hint["encoding"].update(low_max=2**10), "the packing"),
        (lambda x, inverse, hint: hint["blocks"][0]["steps"].pop(3), "not proved"),
        (lambda x, inverse, hint: hint["blocks"][2]["steps"].reverse(), "the matrix of block 3"),
        (lambda x, inverse, hint: hint["blocks"].extend(hint["blocks"][1:]), "over 62 divsteps"),
        (lambda x, inverse, hint: hint["matrix"].reverse(), "not proved|depends on more"),
        (lambda x, inverse, hint: hint.update(matrix=inverse["words"]), "not all in one loop"),
        (lambda x, inverse, hint: hint.update(coefficient_max=hex(2**255 - 1)), "the update of b"),
        (lambda x, inverse, hint: x.update(max=hex(2**255 - 19)), "below p"),
        (lambda x, inverse, hint: inverse.pop("divsteps"), "assumed"),
    ],
)
def test_false_hint_is_not_proved(why_unproved, edit, blamed):
    assert re.search(blamed, why_unproved(default()[0], edited_hints(edit)))


@pytest.mark.parametrize(
    "edit",
    [
        lambda x, inverse, hint: hint["blocks"][1].pop("low"),
        lambda x, inverse, hint: hint["blocks"][1]["steps"].clear(),
        lambda x, inverse, hint: hint["encoding"]["g"].update(scale=0),
        lambda x, inverse, hint: hint["exact"][0].pop(),
    ],
)
def test_malformed_hint_is_an_input_error(tmp_path, edit):
    with pytest.raises(InputError, match="divsteps"):
        verify_file(write(tmp_path, default()[0], edited_hints(edit)))
