"""Other people's Arm64 code and a compiler's, proved with no hints on any host."""

import sys
from pathlib import Path

import pytest
from subjects import ARM_FOREIGN, foreign, write_function

from forge25519.bench.peers import s2n_bignum_source
from forge25519.gen.cli.main import main
from forge25519.verify.api import verify_file, verify_program
from forge25519.verify.contracts import KNOWN, Representation
from forge25519.verify.errors import InputError
from forge25519.verify.objects import source_isa
from forge25519.verify.report import Verdict
from forge25519.verify.toolchain import Toolchain

ARM = Toolchain(target="aarch64-linux-gnu")
COPY = "ldp q0, q1, [x1]; stp q0, q1, [x0]; ret"


@pytest.mark.peers
@pytest.mark.parametrize("name", ARM_FOREIGN)
def test_foreign_kernel_is_proved(name):
    subject = foreign(name, "aarch64")
    report = verify_program(subject.program, subject.contract)
    assert (report.verdict, report.unproved, report.features) == (Verdict.PROVED, (), ()), report.reason
    assert report.solver_queries > 0
    assert report.unwinds
    assert source_isa(s2n_bignum_source(name, "arm")[0]) == "aarch64"


@pytest.mark.peers
def test_karatsuba_is_refuted_against_another_contract():
    report = verify_program(foreign("bignum_mul_p25519", "aarch64").program, KNOWN["bignum_add_p25519"])
    assert report.counterexample.output != report.counterexample.expected


@pytest.mark.parametrize(
    ("routine", "representation"),
    [
        ("mul_weak", Representation(weak=True)),
        ("mul_reduced", Representation()),
        ("mul_51", Representation(radix=51, weak=True)),
    ],
)
def test_compiled_multiplication_is_proved(routine, representation):
    path = Path(__file__).with_name("plain_mul.c")
    report = verify_file(path, function=routine, spec="a*b", representation=representation, toolchain=ARM)
    assert report.verdict is Verdict.PROVED, report.reason


def test_command_finds_the_instruction_set_or_is_told(tmp_path, monkeypatch):
    def status(path, *options):
        monkeypatch.setattr(
            sys, "argv", ["forge25519", "verify", str(path), "--spec", "a", "--weak", *options]
        )
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    path = write_function(tmp_path, COPY, isa="aarch64")
    ARM.compile(path, tmp_path / "f.o")
    assert status(path) == status(tmp_path / "f.o") == 0
    assert status(path, "--isa", "x86-64") == status(path, "--isa", "sparc") == 2
    path.rename(tmp_path / "body.h")
    path.write_text('#include "body.h"\n')
    assert (status(path), status(path, "--isa", "aarch64")) == (2, 0)


def test_objects_that_cannot_be_read_as_they_run_are_refused(tmp_path):
    path = write_function(tmp_path, COPY, isa="aarch64")
    with pytest.raises(InputError, match="big-endian"):
        verify_file(path, spec="a", toolchain=Toolchain(target="aarch64_be-linux-gnu"))
    path.write_text(path.read_text().replace("f:", ".byte 0; f:"))
    with pytest.raises(InputError, match="not a plain function"):
        verify_file(path, spec="a")
