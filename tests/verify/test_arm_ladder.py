"""Lanes and uneven limbs in hints: a NEON ladder is proved, and wrong code and false hints are stopped."""

import pytest
from neon_ladder import NeonLadder
from subjects import ladder_obstacle, write_function

from forge25519.verify.api import verify_file
from forge25519.verify.errors import InputError

LADDER = NeonLadder()
CODE = "; ".join(LADDER.lines)


def obstacle(folder, code=CODE, hints=LADDER.hints):
    return ladder_obstacle(write_function(folder, code, isa="aarch64"), hints)


def test_right_ladder_is_proved_to_its_end(tmp_path):
    assert obstacle(tmp_path) == "no hinted value is what RFC 7748 requires of the output"


@pytest.mark.parametrize(
    ("right", "wrong", "reason"),
    [
        ("bit v0.8b", "bif v0.8b", "p in round 254"),
        ("usra v17.2d, v16.2d, #26", "usra v17.2d, v16.2d, #25", "DA in round 254"),
        ("mov v0.s[1], v1.s[1]", "mov v0.s[1], v1.s[0]", "TT in round 254"),
    ],
)
def test_wrong_ladder_is_stopped(tmp_path, right, wrong, reason):
    assert right in CODE
    assert obstacle(tmp_path, CODE.replace(right, wrong)).startswith(reason)


@pytest.mark.parametrize(
    ("true", "false", "reason"),
    [
        ('"sp+36.s"', '"sp+34.s"', "no written stack slot"),
        ('"v16.s[1]"', '"v16.s[4]"', "holds no data"),
        ("[0, 26, 51,", "[0, 26, 52,", "u was not proved equal"),
    ],
)
def test_false_hint_fails(tmp_path, true, false, reason):
    assert true in LADDER.hints
    assert reason in obstacle(tmp_path, hints=LADDER.hints.replace(true, false))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ('"shifts": [0]', "one number for each word"),
        ('"shifts": [26, 26]', "larger than the last"),
        ('"shifts": [0, 1000000000]', "less than or equal"),
        ('"shifts": [0, 26], "radix": 26', "not both"),
    ],
)
def test_bad_shifts_are_refused(tmp_path, fields, message):
    hints = f'{{"version": 1, "values": [{{"name": "v", "words": [1, 2], {fields}}}]}}'
    (tmp_path / "f.hints.json").write_text(hints)
    with pytest.raises(InputError, match=message):
        verify_file(write_function(tmp_path, "ret", isa="aarch64"), spec="a")
