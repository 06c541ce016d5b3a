"""The Arm models against s2n-bignum's X25519, whose speed on real cores is published."""

from functools import cache
from pathlib import Path

import pytest
from gen_support import model

from forge25519.bench.peers import s2n_bignum_source
from forge25519.gen.foreign.code import load_code

pytestmark = pytest.mark.peers

PLAIN, ALT = "curve25519_x25519", "curve25519_x25519_alt"
MEASURED_ON_N1 = 111_822  # doc/speed.md in lib25519 20260614


@cache
def s2n(symbol):
    path, flags = s2n_bignum_source(symbol, "arm")
    return load_code(path, include_dirs=[Path(flag.removeprefix("-I")) for flag in flags])


def test_the_n1_model_is_within_a_tenth_of_the_hardware():
    assert s2n(PLAIN).cycles(model("neoverse-n1")) == pytest.approx((MEASURED_ON_N1,), rel=0.1)


@pytest.mark.parametrize(
    ("name", "winner", "loser"), [("neoverse-n1", PLAIN, ALT), ("neoverse-v1", ALT, PLAIN)]
)
def test_the_two_ladders_rank_as_on_hardware(name, winner, loser):
    assert s2n(winner).cycles(model(name)) < s2n(loser).cycles(model(name))
