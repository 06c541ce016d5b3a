"""Damaged files end in a message or a verdict, and a run that is cut short loses nothing."""

import errno
import json
import os
import signal
import tempfile
import tomllib
from collections import Counter
from multiprocessing import get_context
from random import Random

import pytest
from garbling import as_toml, garbled, garbled_text
from gen_support import ROOT, model
from native_support import run_command

from forge25519.gen.candidate import Candidate
from forge25519.gen.files import install
from forge25519.gen.planning import find_plan
from forge25519.gen.source import load_routines
from forge25519.gen.uarch import load_model
from forge25519.verify.contracts import Representation, find_contract
from forge25519.verify.errors import InputError
from forge25519.verify.hints import load_hints
from forge25519.verify.specification import load_specification

ADD = "bignum_add_p25519"
[ROUTINE] = load_routines([ADD])


def outcomes(attempt, count=60):
    """How often it works and is refused. Any other exception is a bug."""
    seen = Counter()
    for seed in range(count):
        try:
            attempt(Random(seed))
            seen["works"] += 1
        except InputError:
            seen["refused"] += 1
    return seen


@pytest.mark.parametrize(
    ("sample", "use"),
    [
        (
            f"uarch_models/plans/skylake/{ADD}.plan.json",
            lambda p: find_plan(ROUTINE, model("skylake"), p.parent),
        ),
        (
            "docs/examples/little-core.toml",
            lambda p: Candidate.build(ROUTINE, load_model(p), {}, {}).cycles(),
        ),
        ("out/skylake/bignum_mod_n25519.hints.json", load_hints),
        ("out/skylake/edwards25519_decode.spec.json", load_specification),
    ],
    ids=["plan", "model", "hints", "specification"],
)
def test_a_damaged_file_works_or_is_refused(tmp_path, sample, use):
    parse, spell = (tomllib.loads, as_toml) if sample.endswith(".toml") else (json.loads, json.dumps)
    record, path = parse((ROOT / sample).read_text()), tmp_path / (ROOT / sample).name

    def attempt(random):
        path.write_text(spell(garbled(record, random)))
        use(path)

    assert outcomes(attempt).keys() == {"works", "refused"}


@pytest.mark.filterwarnings("ignore:invalid decimal literal")
def test_a_damaged_formula_works_or_is_refused():
    def attempt(random):
        find_contract(garbled_text("a, b -> a*b + 3, -(a - b)**2", random), Representation())

    assert outcomes(attempt).keys() == {"works", "refused"}


def test_a_slip_in_a_plans_choices_is_named(tmp_path):
    choices = {"multiply": "row", "multipy": "rows", "fold": "rows"}
    plan = {"kernel": "bignum_mul_p25519", "model": "skylake", "model_digest": "", "choices": choices}
    (tmp_path / "bignum_mul_p25519.plan.json").write_text(json.dumps(plan))
    said = []
    find_plan(*load_routines(["mul"]), model("skylake"), tmp_path, lambda what, _: said.append(what))
    answer, question, _ = said
    assert ("did you mean rows" in answer, "no choice of 'multipy'" in question) == (True, True)


def test_a_full_scratch_folder_is_a_message(monkeypatch, capsys, tmp_path):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "gettempdir", full)
    words = "generate", "--uarch", "skylake", "--kernel", "add", "--out", tmp_path
    status, printed, complaint = run_command(monkeypatch, capsys, *words)
    assert (status, printed, "set TMPDIR" in complaint, list(tmp_path.iterdir())) == (2, "", True, [])


def test_a_killed_write_leaves_the_old_files_and_the_next_one_clears_up(tmp_path):
    def killed():
        os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
        install(tmp_path, {"a": b"new"})

    install(tmp_path, {"a": b"old"})
    (child := get_context("fork").Process(target=killed)).start()
    child.join()
    assert (child.exitcode, len(list(tmp_path.iterdir()))) == (-signal.SIGKILL, 2)
    install(tmp_path, {"b": b"other"})
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"old", "b": b"other"}


def test_a_write_leaves_another_that_is_under_way_alone(monkeypatch, tmp_path):
    def meanwhile(_):
        monkeypatch.undo()
        install(tmp_path, {"b": b"second"})

    monkeypatch.setattr(os, "fsync", meanwhile)
    install(tmp_path, {"a": b"first"})
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"first", "b": b"second"}
