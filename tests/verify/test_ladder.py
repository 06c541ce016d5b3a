"""The induction over the ladder's rounds: it passes right code, and stops wrong code and false hints."""

import pytest
from plain_ladder import Ladder
from subjects import ladder_obstacle, write_function

from forge25519.verify import rfc7748
from forge25519.verify.api import decode
from forge25519.verify.contracts import KNOWN
from forge25519.verify.hints import NO_HINTS, Hints
from forge25519.verify.objects import load_function
from forge25519.verify.segments import SymbolicRun
from forge25519.verify.terms import DATA, Symbol, taint_of
from forge25519.verify.toolchain import Toolchain

LADDER = Ladder()
CODE = "; ".join(LADDER.lines)
ONLY_THE_DIVISION_IS_MISSING = "no hinted value is what RFC 7748 requires of the output"


def obstacle(folder, code=CODE, hints=LADDER.hints):
    return ladder_obstacle(write_function(folder, code), hints)


def test_specification_gives_the_rfc_vector():
    """The first step of the iteration in section 5.2."""
    expected = bytes.fromhex("422c8e7a6227d7bca1350b3e2bb7279f7897b87bb6854b783c60e80311ae3079")
    assert (
        rfc7748.x25519(9, 9) == rfc7748.x25519(9 + 2**255, 9 + 2**255) == int.from_bytes(expected, "little")
    )


def test_right_ladder_is_proved_to_its_end(tmp_path):
    assert obstacle(tmp_path) == ONLY_THE_DIVISION_IS_MISSING


@pytest.mark.parametrize(
    ("right", "wrong", "reason"),
    [
        ("btr r11, 63", "bt r11, 63", "x_1_at"),
        ("and qword ptr [rsp], -8", "and qword ptr [rsp], -4", "flip in round 2 is not decided"),
        ("bts qword ptr [rsp+24], 62", "bt qword ptr [rsp+24], 62", "flip in round 254 is not decided"),
        ("mov qword ptr [rsp+32], 0", "mov qword ptr [rsp+32], 1", "in round 254 is what RFC 7748 requires"),
        ("mov [rsp+32], rax", "mov [rsp+40], rax", "in round 253 is what RFC 7748 requires"),
        ("shr rax, 6", "shr rax, 7", "flip in round 254 is not decided"),
        ("jns 1b", "jnz 1b", "in round 1 is what RFC 7748 requires"),
        ("mov r8d, 121665", "mov r8d, 121666", "a24_at"),
        ("adc r13, 0", "add r13, 0", "AA_at"),
    ],
)
def test_wrong_ladder_is_stopped(tmp_path, right, wrong, reason):
    assert right in CODE
    assert reason in obstacle(tmp_path, CODE.replace(right, wrong))


@pytest.mark.parametrize(
    ("true", "false", "reason"),
    [
        ('"round": 254', '"round": 253', "requires of x_2"),
        ('"round": -1', '"round": 200', "straight to 200"),
        ('"round": 254', '"round": 7', "more rounds than the ladder has"),
        ('"means": "z_3"', '"means": "z_2"', "z_3_at"),
        ('"means": "x_2"', '"means": "x_2", "max": "0xffff"', "in round 254 was not proved within its bound"),
        ('"means": "x_2"', '"means": "y"', "uses y, which is not defined"),
        (" + ", " - ", "A_at"),
        ('"rsp+64"', '"rsp+1000"', "no written stack slot"),
        ('"rsp+64"', '"rdi"', "holds no data"),
        (LADDER.bits[0]["word"], "99999:rcx", "the function has only"),
        (LADDER.hints, NO_HINTS.model_dump_json(), "without hints"),
    ],
    ids=lambda value: value[:30],
)
def test_false_hint_fails(tmp_path, true, false, reason):
    assert true in LADDER.hints
    assert reason in obstacle(tmp_path, hints=LADDER.hints.replace(true, false))


def test_nothing_computed_from_the_old_state_survives_a_cut(tmp_path):
    """Every round uses the same symbols, so a stale word would pass for this round's."""
    program = decode(load_function(write_function(tmp_path, CODE), "f", Toolchain()))
    hints = Hints.model_validate_json(LADDER.hints)
    run = SymbolicRun(program, KNOWN["curve25519_x25519"], hints, lambda what, done: None)
    run.run()
    left = [*run.machine.registers.values(), *run.machine.memory.stack.cells.values()]
    secrets = [word for word in left if taint_of(word) & DATA]
    assert len(secrets) > 50
    assert all(isinstance(word, Symbol) for word in secrets)
