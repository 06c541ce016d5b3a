"""Proofs against a specification file: no wrong code, wrong specification or false hint is ever proved."""

import json

import pytest
from gen_support import model

from forge25519.gen.candidate import Candidate
from forge25519.gen.dsl import U256, Bit, Fe, kernel, repeat, select
from forge25519.gen.planning import Planned
from forge25519.gen.proving import prove
from forge25519.gen.source import routine_for
from forge25519.verify import api
from forge25519.verify.api import verify_file
from forge25519.verify.errors import InputError
from forge25519.verify.report import Verdict
from forge25519.verify.specification import load_specification


@kernel
def walk(k: U256, a: Fe, b: Fe):
    def step(t, x, y, odd):
        flip = odd ^ k[t + 60]
        return select(flip, x + b, y), x - y, flip

    x, y, _ = repeat(range(6), step, a, 1, Bit.of(0))
    masked = k & 2**200 - 1
    return x + masked.mod_p(), y, 7


@pytest.fixture(scope="module")
def files():
    candidate = Candidate.build(routine_for(walk), model("x86-64"), {}, {})
    proved = prove(Planned(candidate, candidate.plan(0)), "x86-64")
    return {name.removeprefix("walk"): content.decode() for name, content in proved.files.items()}


def check(files, folder, suffix=".S", old="", new=""):
    assert old in files[suffix]
    for each, text in files.items():
        (folder / f"walk{each}").write_text(text.replace(old, new, 1) if each == suffix else text)
    return verify_file(folder / "walk.S")


@pytest.mark.parametrize(
    ("suffix", "old", "new"),
    [
        (".spec.json", " + b", " + a"),
        (".spec.json", "x_2 - y_2", "y_2 - x_2"),
        (".spec.json", "t+60", "t+61"),
        (".spec.json", '"last": 5', '"last": 6'),
        (".spec.json", "odd ^ ", "1 ^ odd ^ "),
        (".spec.json", "k & 0xf", "k & 0x7"),
        (".spec.json", '"7"', '"8"'),
        (".spec.json", '"1",', '"2",'),
        (".S", "cmovnz", "cmovz"),
        (".S", "adc", "add"),
        (".S", ", 5  ", ", 4  "),
        (".S", "  and ", "  or "),
    ],
)
def test_code_and_specification_that_differ_are_not_proved(files, tmp_path, monkeypatch, suffix, old, new):
    with monkeypatch.context() as patch:  # the proof itself must fail, and then there is a counterexample
        patch.setattr(api, "find_counterexample", lambda *_: None)
        assert check(files, tmp_path, suffix, old, new).verdict is Verdict.UNDECIDED
    assert verify_file(tmp_path / "walk.S").counterexample


@pytest.mark.parametrize(
    "lie",
    [
        lambda hints: hints["cuts"][0]["state"][0].update(means="y_2"),
        lambda hints: hints["cuts"][0]["state"][0].update(max="0xff"),
        lambda hints: hints["cuts"][0]["state"].pop(),
        lambda hints: hints["cuts"][0]["bits"].pop(),
        lambda hints: hints["cuts"].pop(0),
        lambda hints: hints["bits"].pop(0),
        lambda hints: hints["values"][0]["words"].reverse(),
        lambda hints: hints["values"][-1].update(name=hints["values"][0]["name"]),
        lambda hints: hints.update(values=[], bits=[], cuts=[]),
    ],
)
def test_false_hints_only_fail(files, tmp_path, monkeypatch, lie):
    monkeypatch.setattr(api, "find_counterexample", lambda *_: None)
    lie(hints := json.loads(files[".hints.json"]))
    assert check(files | {".hints.json": json.dumps(hints)}, tmp_path).verdict is Verdict.UNDECIDED


def test_the_file_may_be_rewritten_but_cannot_replace_a_known_contract(files, tmp_path):
    assert check(files, tmp_path, ".spec.json", "x_2 + b", "(b + x_2)").verdict is Verdict.PROVED
    for suffix, text in files.items():
        (tmp_path / f"bignum_add_p25519{suffix}").write_text(text.replace("walk", "bignum_add_p25519"))
    path = tmp_path / "bignum_add_p25519.S"
    assert verify_file(path).verdict is Verdict.REFUTED
    assert verify_file(path, spec=str(tmp_path / "walk.spec.json")).verdict is Verdict.PROVED


def endless(*steps):
    return {"counter": "t", "first": 0, "last": 10**40, "state": {}, "steps": steps}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "at version"),
        ({"outputs": []}, "at outputs"),
        ({"inputs": [{"name": "a"}] * 2}, "name of its own"),
        ({"steps": ["b = c"]}, "c is not defined"),
        ({"steps": ["a + 1"]}, "NAME = EXPRESSION"),
        ({"steps": ["b = a +"]}, "cannot be parsed"),
        ({"steps": ["b = open('file')"]}, "not allowed"),
        ({"steps": ["b = a[256]"]}, "no bit 256"),
        ({"steps": ["b = a[0] + 1"]}, "a bit is used as a field element"),
        ({"steps": ["b = (a + 1)[0]"]}, "only an input"),
        ({"steps": [endless("b = a" + " " * 10_000)]}, "limit of 200,000 steps"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, change, message):
    (path := tmp_path / "f.spec.json").write_text(
        json.dumps({"version": 1, "inputs": [{"name": "a"}], "outputs": ["a"]} | change)
    )
    with pytest.raises(InputError, match=rf"f\.spec\.json.*{message}"):
        load_specification(path)
