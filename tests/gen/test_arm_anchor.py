"""The Arm models against s2n-bignum's X25519, whose speed on real cores is published."""

from functools import cache
from pathlib import Path

import pytest
from gen_support import ROOT, model

from forge25519.bench.peers import s2n_bignum_source
from forge25519.gen.explain.timeline import Stretch, report_block
from forge25519.gen.foreign.code import load_code

pytestmark = pytest.mark.peers

PLAIN, ALT = "curve25519_x25519", "curve25519_x25519_alt"
MEASURED_ON_N1 = 111_822  # doc/speed.md in lib25519 20260614


@cache
def s2n(symbol):
    path, flags = s2n_bignum_source(symbol, "arm")
    return load_code(path, include_dirs=[Path(flag.removeprefix("-I")) for flag in flags])


def ladder_step(code, name, judge):
    ladder = max(code.loops, key=lambda loop: loop.rounds)
    assert 250 < ladder.rounds <= 255
    stretch = Stretch("ladder", ladder.rounds, code.lines(ladder.events, model(name)))
    block = report_block(stretch, model(name), f"llvm-mca-22 -mcpu={name}" if judge == "llvm-mca" else None)
    return block.mca_cycles if judge == "llvm-mca" else block.cycles


def test_the_n1_model_is_within_a_tenth_of_the_hardware():
    assert s2n(PLAIN).cycles(model("neoverse-n1")) == pytest.approx((MEASURED_ON_N1,), rel=0.1)


@pytest.mark.parametrize("judge", ["simulator", "llvm-mca"])
@pytest.mark.parametrize(
    ("name", "winner", "loser"), [("neoverse-n1", PLAIN, ALT), ("neoverse-v1", ALT, PLAIN)]
)
def test_the_two_ladders_rank_as_on_hardware(name, winner, loser, judge):
    assert ladder_step(s2n(winner), name, judge) < ladder_step(s2n(loser), name, judge)


@pytest.mark.parametrize("judge", ["simulator", "llvm-mca"])
@pytest.mark.parametrize(("name", "allowance"), [("neoverse-n1", 1), ("neoverse-v1", 1.1)])
def test_the_committed_ladder_step_against_s2n_bignums_best(name, allowance, judge):
    ours = ladder_step(load_code(ROOT / "out" / name / f"{PLAIN}.S"), name, judge)
    assert ours <= allowance * min(ladder_step(s2n(symbol), name, judge) for symbol in (PLAIN, ALT))
