"""`generate` as users run it: plans, errors, and what is left on disk."""

import errno
import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from gen_support import ROOT
from native_support import run_command

from forge25519.gen import proving
from forge25519.gen.uarch import BUILTIN

MUL = "bignum_mul_p25519"


@pytest.fixture
def forge(monkeypatch, capsys):
    return lambda *arguments: run_command(monkeypatch, capsys, *arguments)


@pytest.fixture
def out(tmp_path):
    shutil.copytree(ROOT / "out" / "skylake", tmp_path / "out é" / "skylake")
    return tmp_path / "out é"


def snapshot(folder):
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


def test_a_plan_replays_byte_for_byte_and_keeps_the_other_kernels(forge, out):
    before = snapshot(out)
    (out / "skylake" / f"{MUL}.S").unlink()
    status, printed, _ = forge("generate", "--uarch", "SKYLAKE", "--kernel", "Mul", "--out", out, "--json")
    assert status == 0
    assert list(json.loads(printed)[0]["kernels"]) == [MUL]
    assert snapshot(out) == before


def test_a_model_file_is_searched_and_its_name_stays_text(forge, tmp_path):
    text = (BUILTIN / "skylake.toml").read_text().replace('name = "skylake"', 'name = "mine"')
    path = tmp_path / "my\nint3 core\\.toml"
    path.write_text(text.replace("width = 4", "width = 3"))
    status, printed, _ = forge("generate", "--uarch", path, "--kernel", "sqr", "--out", tmp_path)
    assert (status, "proved" in printed) == (0, True)
    source = (tmp_path / "mine" / "bignum_sqr_p25519.S").read_text()
    assert "judged by the model" in source
    assert "'my_int3 core_.toml'" in source


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--uarch", "skylak"], r"unknown model 'skylak' \(did you mean skylake\?\)"),
        (["--uarch", "absent.toml"], r"cannot read absent\.toml"),
        (
            ["--uarch", "skylake", "--kernel", "mul", "--kernel", "cube"],
            r"unknown kernel 'cube'; choose from",
        ),
        (["--uarch", "skylake", "--kernel", "mul", "--cc", "no-such-cc"], r"cannot run no-such-cc"),
    ],
)
def test_bad_input_changes_nothing(forge, out, options, message):
    before = snapshot(out)
    status, printed, complaint = forge("generate", *options, "--out", out)
    assert (status, printed) == (2, "")
    assert re.search(message, complaint)
    assert snapshot(out) == before


def test_an_unwritable_folder_is_refused_before_any_work(forge, tmp_path):
    (tmp_path / "file").write_text("mine")
    for place in (tmp_path / "file", tmp_path / "file" / "below", "/proc/forge25519"):
        status, _, complaint = forge("generate", "--uarch", "skylake", "--out", place)
        assert status == 2
        assert re.fullmatch(r"error: cannot write to .*choose another folder with --out\n", complaint)
    assert (tmp_path / "file").read_text() == "mine"


def test_a_full_disk_loses_nothing(forge, out, monkeypatch):
    (out / "skylake" / f"{MUL}.S").write_text("an older kernel")
    before, room = snapshot(out), iter(range(2))

    def fsync(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    status, _, complaint = forge("generate", "--uarch", "skylake", "--kernel", "mul", "--out", out)
    assert (status, "No space left" in complaint) == (2, True)
    assert snapshot(out) == before


@pytest.mark.parametrize(
    ("kernel", "old", "new", "message"),
    [
        ("mul", "sbb", "sub", "the output is wrong"),
        ("mul", ".cfi_adjust_cfa_offset 8", "", "unwind table"),
        ("inv", "mov qword ptr [rsp+8], rax\n", "\n", "leaves a secret"),
    ],
)
def test_a_kernel_that_fails_a_check_is_not_installed(forge, out, monkeypatch, kernel, old, new, message):
    honest = proving.assembly

    def faulty(candidate, provenance):
        text = honest(candidate, provenance)
        return new.join(text.rsplit(old, 1)) if kernel in candidate.routine.kernel.name else text

    monkeypatch.setattr(proving, "assembly", faulty)
    (out / "skylake" / "bignum_add_p25519.S").unlink()
    before = snapshot(out)
    status, _, complaint = forge(
        "generate", "--uarch", "skylake", "--kernel", "add", "--kernel", kernel, "--out", out
    )
    assert (status, message in complaint) == (1, True)
    assert snapshot(out) == before


def saved_plan(out, change):
    plan = json.loads((BUILTIN / "plans" / "skylake" / f"{MUL}.plan.json").read_text())
    change(plan)
    (out / "skylake" / f"{MUL}.plan.json").write_text(json.dumps(plan, indent=1).replace("\n", "\r\n"))


def test_a_plan_with_an_illegal_order_is_rescheduled_and_says_so(forge, out):
    saved_plan(out, lambda plan: plan["blocks"]["start"].update(order="3 2 1 0"))
    status, _, notes = forge("generate", "--uarch", "skylake", "--kernel", "mul", "--out", out)
    assert (status, "fits only in part" in notes) == (0, True)
    assert json.loads((out / "skylake" / "manifest.json").read_text())["kernels"][MUL]["measured"] is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda plan: plan.update(version=9), "at version"),
        (lambda plan: plan.update(kernel="other"), "a plan for 'other'"),
        (lambda plan: plan["blocks"]["start"].update(order="0-99999999999"), "at blocks.start.order"),
        (lambda plan: plan["blocks"]["start"].update(order="0 -1"), "'-1' is neither a number nor a run"),
        (lambda plan: plan.update(measured={"cycles": float("nan")}), "at measured.cycles"),
    ],
)
def test_a_faulty_plan_is_refused(forge, out, change, message):
    saved_plan(out, change)
    before = snapshot(out)
    status, _, complaint = forge("generate", "--uarch", "skylake", "--kernel", "mul", "--out", out)
    assert (status, f"{MUL}.plan.json" in complaint, message in complaint) == (2, True, True)
    assert snapshot(out) == before


def test_models_says_what_this_cpu_gets(forge):
    status, printed, _ = forge("models", "--json")
    report = json.loads(printed)
    assert status == 0
    assert report["host"]["model"] in [row["name"] for row in report["models"] if row["runs_here"]]
    assert f"gets {report['host']['model']}: " in forge("models")[1]


def test_help_loads_nothing_heavy():
    probe = "import sys, forge25519.gen.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout
    assert not {"z3", "sympy", "pydantic", "jinja2", "capstone"} & set(loaded.split())
