"""The committed Arm code in a C program from GCC, on qemu's Cortex-A53, which has only Armv8.0."""

import signal
from pathlib import Path

import pytest
from arm_support import link_program, run_under_qemu
from gen_support import COMMITTED, ITERATED, RFC_7748, ROOT, model

pytestmark = pytest.mark.peers

CALLER = Path(__file__).with_name("arm_caller.c")
NINE = (9).to_bytes(32, "little").hex()


@pytest.mark.parametrize("name", [name for name in COMMITTED if model(name).isa == "aarch64"])
def test_rfc_7748_with_the_callers_registers_kept(name, tmp_path):
    program = link_program(tmp_path, CALLER, ROOT / "out" / name / "curve25519_x25519.S")
    cases = [(k, u, 1, expected) for k, u, expected in RFC_7748]
    cases += [(NINE, NINE, rounds, expected) for rounds, expected in ITERATED.items()]
    for *arguments, expected in cases:
        assert run_under_qemu("cortex-a53", program, *arguments) == (0, expected)


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        *((f"mov {name}, #0", (1, f"{name} was changed")) for name in ("x18", "x28")),
        *((f"movi {name}, #0", (1, f"{name} was changed")) for name in ("d8", "d15")),
        (".arch armv8.1-a; sqrdmlah v0.4s, v0.4s, v0.4s", (-signal.SIGILL, "")),
    ],
)
def test_a_lost_register_and_a_newer_instruction_are_noticed(fault, outcome, tmp_path):
    (tmp_path / "faulty.S").write_text(f".globl curve25519_x25519\ncurve25519_x25519: {fault}; ret\n")
    program = link_program(tmp_path, CALLER, tmp_path / "faulty.S")
    assert run_under_qemu("cortex-a53", program, NINE, NINE, 1) == outcome
