"""A routine with a theorem is proved only if both layers hold, and is refuted only by a run of its bytes."""

import pytest
from gen_support import model

from forge25519.gen.candidate import Candidate
from forge25519.gen.dsl import Fe, kernel
from forge25519.gen.planning import Planned
from forge25519.gen.proving import prove
from forge25519.gen.source import routine_for
from forge25519.verify.api import verify_file
from forge25519.verify.errors import InputError
from forge25519.verify.field import P
from forge25519.verify.report import Undecided, Verdict
from forge25519.verify.specification import Input
from forge25519.verify.theorems.registry import THEOREMS
from forge25519.verify.theorems.theorem import Theorem


@kernel
def gap(a: Fe, b: Fe):
    return a - b


@pytest.fixture(scope="module")
def files():
    candidate = Candidate.build(routine_for(gap), model("x86-64"), {}, {})
    return prove(Planned(candidate, candidate.plan(0)), "x86-64").files


@pytest.fixture
def source(files, tmp_path):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    return tmp_path / "gap.S"


def register(monkeypatch, operation="Sub", reference=lambda a, b: [(a - b) % P], inputs="ab"):
    def prove_theorem(specification, transcript):
        if specification.graph.nodes[specification.outputs[0].node][0] != operation:
            raise Undecided("the operation is another")

    inputs = tuple(Input(name=name) for name in inputs)
    theorem = Theorem("gap", inputs, 1, "It subtracts.", prove_theorem, reference, ("An axiom.",))
    monkeypatch.setitem(THEOREMS, "gap", theorem)


def edit_specification(source, old, new):
    path = source.with_suffix(".spec.json")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_report_has_the_statement_and_what_is_trusted(source, monkeypatch):
    register(monkeypatch)
    report = verify_file(source)
    assert (report.verdict, report.proved[0]) == (Verdict.PROVED, "It subtracts.")
    assert "trusted: An axiom." in str(report)


def test_code_that_follows_a_wrong_specification_is_refuted(source, monkeypatch):
    register(monkeypatch, "Add", lambda a, b: [(a + b) % P])
    report = verify_file(source)
    assert report.verdict is Verdict.REFUTED and report.counterexample
    assert "It subtracts." not in report.proved


def test_right_code_is_undecided_if_either_layer_fails(source, monkeypatch):
    register(monkeypatch, "Add")
    assert verify_file(source).verdict is Verdict.UNDECIDED
    edit_specification(source, "a - b", "a + b")
    assert verify_file(source).verdict is Verdict.UNDECIDED


def test_the_specification_must_be_there_with_the_signature(source, monkeypatch):
    register(monkeypatch, inputs="abc")
    with pytest.raises(InputError, match="gap has 3 inputs"):
        verify_file(source)
    register(monkeypatch)
    edit_specification(source, '"0xff', '"0x7f')
    with pytest.raises(InputError, match="admits a up to"):
        verify_file(source)
    source.with_suffix(".spec.json").unlink()
    with pytest.raises(InputError, match=r"gap\.spec\.json is missing"):
        verify_file(source)
