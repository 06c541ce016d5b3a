"""Small routines, hints and specifications, each written to slip through one gap that a proof could have."""

import json
from pathlib import Path

import pytest

from forge25519.verify.algebra.claims import Prover
from forge25519.verify.api import verify_file
from forge25519.verify.cores import using
from forge25519.verify.field import Layout, Value
from forge25519.verify.formulas import parse_formula
from forge25519.verify.report import Undecided, Verdict
from forge25519.verify.specification import load_specification
from forge25519.verify.terms import Pool
from forge25519.verify.theorems.registry import THEOREMS

OUT = Path(__file__).parents[2] / "out"


def verify(folder, code, specification, hints):
    (path := folder / "trap.S").write_text(f".intel_syntax noprefix\n.text\n.globl trap\ntrap:\n{code}\n")
    (folder / "trap.spec.json").write_text(json.dumps({"version": 2} | specification))
    (folder / "trap.hints.json").write_text(json.dumps({"version": 1} | hints))
    return verify_file(path)


def one_round(**state):
    return {"counter": "t", "first": 0, "last": 0, "state": state, "steps": []}


def look_up_after_a_cut(folder, index, claimed):
    code = f"""
        vmovdqu64 zmm1, [rip + .Ltable]
        vmovdqu64 zmm0, {index}
        vpermq zmm2, zmm0, zmm1
        vpxorq zmm0, zmm0, zmm0
        vmovdqu64 [rdi], zmm2
        .irp at, 64, 128, 192; vmovdqu64 [rdi + \\at], zmm0; .endr
        ret
        .section .rodata
        .Ltable: .quad 50, 51, 52, 53, 54, 55, 56, 57
        .Lthrees: .fill 8, 8, 3
    """
    specification = {"inputs": [{"name": "a"}], "steps": [one_round()], "outputs": [claimed], "items": 8}
    return verify(folder, code, specification, {"cuts": [{"at": 2, "state": []}]})


@pytest.mark.parametrize(
    ("index", "claimed", "verdict"),
    [
        ("[rsi]", "50", Verdict.REFUTED),
        ("[rip + .Lthrees]", "50", Verdict.REFUTED),
        ("[rip + .Lthrees]", "53", Verdict.PROVED),
    ],
)
def test_a_table_in_a_register_keeps_its_lanes_over_a_cut(tmp_path, index, claimed, verdict):
    assert look_up_after_a_cut(tmp_path, index, claimed).verdict is verdict


def test_a_wrong_batch_is_refuted_on_several_cores_too(tmp_path):
    with using(2):
        assert look_up_after_a_cut(tmp_path, "[rsi]", "99").verdict is Verdict.REFUTED


@pytest.mark.parametrize(
    ("zeroed", "read", "verdict", "wipes"),
    [
        (1, "vpbroadcastq zmm0, [rsp]", Verdict.UNDECIDED, None),
        (1, "vmovdqu64 zmm0, [rsp]", Verdict.UNDECIDED, None),
        (1, "mov rax, [rsp + 8]; vpbroadcastq zmm0, rax", Verdict.UNDECIDED, None),
        (1, "cmp qword ptr [rsp + 8], 0; jz 1f; 1:", Verdict.REFUTED, None),
        (7, "mov rax, [rsp]; vpbroadcastq zmm0, rax", Verdict.PROVED, False),
        (8, "mov rax, [rsp + 56]; vpbroadcastq zmm0, rax", Verdict.PROVED, True),
    ],
)
def test_what_is_left_of_a_row_is_unknown_and_secret(tmp_path, zeroed, read, verdict, wipes):
    code = f"""
        sub rsp, 64
        vmovdqu64 zmm0, [rsi]
        vmovdqu64 [rsp], zmm0
        vpxorq zmm0, zmm0, zmm0
        {"; ".join(f"mov qword ptr [rsp + {8 * n}], 0" for n in range(zeroed))}
        {read}
        .irp at, 0, 64, 128, 192; vmovdqu64 [rdi + \\at], zmm0; .endr
        add rsp, 64
        ret
    """
    report = verify(tmp_path, code, {"inputs": [{"name": "a"}], "outputs": ["0"], "items": 8}, {})
    assert report.verdict is verdict
    assert wipes is None or report.wipes_secrets is wipes


@pytest.mark.parametrize(("claimed", "verdict"), [("a", Verdict.REFUTED), ("y", Verdict.PROVED)])
def test_a_state_that_is_met_again_loses_its_earlier_meaning(tmp_path, claimed, verdict):
    """The jump goes back to before the cut, so each visit looks like a first one. The result is a + 1."""
    code = """
        mov r8, rsi
        mov ecx, 2
    1:  mov eax, 0
        dec ecx
        jz 2f
        lea r8, [rsi + 1]
        jmp 1b
    2:  mov [rdi], r8
        .irp at, 8, 16, 24; mov [rdi + \\at], rax; .endr
        ret
    """
    specification = {
        "inputs": [{"name": "a", "by_value": True, "max": "0xff"}],
        "steps": [one_round(y=["a", "y + 1"])],
        "outputs": [claimed],
    }
    values = [
        {"name": "given", "words": ["arg1[0]"], "max": "0xff"},
        {"name": "more", "formula": "given + 1", "words": ["5:r8"], "max": "0x100"},
    ]
    cut = {"at": 3, "state": [{"name": "s", "means": "y", "words": ["r8"], "max": "0x100"}]}
    assert verify(tmp_path, code, specification, {"values": values, "cuts": [cut]}).verdict is verdict


@pytest.mark.parametrize(("most", "said"), [(1000, "a up to 0x3e8,"), (1023, "a below 2^10,")])
def test_the_statement_admits_no_more_inputs_than_the_proof(tmp_path, most, said):
    code = "mov [rdi], rsi; .irp at, 8, 16, 24; mov qword ptr [rdi + \\at], 0; .endr; ret"
    specification = {"inputs": [{"name": "a", "by_value": True, "max": most}], "outputs": ["a"]}
    report = verify(tmp_path, code, specification, {"values": [{"name": "x", "words": ["arg1[0]"]}]})
    assert said in report.proved[0]


def test_a_word_that_is_two_limbs_has_the_tighter_of_their_bounds():
    word = Pool().symbol("word")

    def prove(*bounds):
        operand, result = (Value((word, word), Layout.of(51, each)) for each in ((900, 100), bounds))
        Prover(blind=True).prove("the copy", result, parse_formula("x"), {"x": operand})

    prove(900, 100)
    with pytest.raises(Undecided, match="within its bound"):
        prove(900, 99)


def test_a_batched_ladder_must_clamp_its_scalar(tmp_path):
    name = "curve25519_x25519_x8"
    text = (OUT / "zen5" / f"{name}.spec.json").read_text()
    set_bit_254 = f" | {2**254:#x}"
    assert set_bit_254 in text
    (path := tmp_path / "unclamped.spec.json").write_text(text.replace(set_bit_254, ""))
    with pytest.raises(Undecided, match="round 254"):
        THEOREMS[name].check(load_specification(path))
