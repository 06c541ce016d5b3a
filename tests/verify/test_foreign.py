"""Other people's code and compilers' code, proved with no hints."""

import shutil
from pathlib import Path

import pytest
from subjects import FOREIGN, foreign

from forge25519.verify.api import verify_file, verify_program
from forge25519.verify.contracts import KNOWN, Representation
from forge25519.verify.report import Verdict
from forge25519.verify.toolchain import FREESTANDING_C, Toolchain

PLAIN_MUL = Path(__file__).with_name("plain_mul.c")
ROUTINES = {
    "mul_weak": Representation(weak=True),
    "mul_reduced": Representation(),
    "mul_51": Representation(radix=51, weak=True),
}


@pytest.mark.parametrize("name", FOREIGN)
@pytest.mark.peers
def test_foreign_kernel_is_proved(name):
    subject = foreign(name)
    report = verify_program(subject.program, subject.contract)
    assert (report.verdict, report.unproved) == (Verdict.PROVED, ()), report.reason
    assert report.solver_queries > 0
    assert report.unwinds
    if name.endswith("_alt"):
        assert report.features == ()


@pytest.mark.parametrize(
    ("name", "spec"),
    [
        ("bignum_add_p25519", "bignum_sub_p25519"),
        ("bignum_add_p25519", "bignum_mul_p25519"),
        ("bignum_neg_p25519", "bignum_mod_p25519_4"),
        ("fiat_curve25519_adx_mul", "bignum_mul_p25519"),  # right modulo p, but not reduced
    ],
)
@pytest.mark.peers
def test_kernel_is_refuted_against_another_contract(name, spec):
    report = verify_program(foreign(name).program, KNOWN[spec])
    assert report.verdict is Verdict.REFUTED
    assert report.counterexample.output != report.counterexample.expected


@pytest.mark.parametrize("routine", ROUTINES)
@pytest.mark.parametrize("compiler", ["clang", pytest.param("gcc", marks=pytest.mark.peers)])
def test_compiled_multiplication_is_proved(compiler, routine):
    toolchain = Toolchain(shutil.which("x86_64-linux-gnu-gcc") or "gcc") if compiler == "gcc" else Toolchain()
    report = verify_file(
        PLAIN_MUL, function=routine, spec="a*b", representation=ROUTINES[routine], toolchain=toolchain
    )
    assert report.verdict is Verdict.PROVED, report.reason


def test_branch_that_the_compiler_invents_is_found(tmp_path):
    Toolchain().compile(PLAIN_MUL, tmp_path / "fast.o", [*FREESTANDING_C, "-g", "-O3"])
    report = verify_file(tmp_path / "fast.o", function="mul_reduced", spec="a*b")
    assert report.verdict is Verdict.REFUTED
    assert "plain_mul.c:" in report.reason
    assert "branch depends on a secret" in report.reason


def test_limbs_too_wide_for_the_code_are_refuted():
    wide = Representation(radix=51, limb_bits=61, weak=True)
    report = verify_file(PLAIN_MUL, function="mul_51", spec="a*b", representation=wide)
    assert report.verdict is Verdict.REFUTED
