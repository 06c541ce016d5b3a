"""Each safety check for Arm64 passes a sound fragment and stops one with a planted fault."""

from functools import partial

import pytest
import subjects

from forge25519.verify.report import Verdict

verify_text = partial(subjects.verify_text, isa="aarch64")
LOAD = "ldp x4, x5, [x1]; ldp x6, x7, [x1, #16]"
STORE = "stp x4, x5, [x0]; stp x6, x7, [x0, #16]"
TABLE = ".section .rodata\n.balign 32\ntable: .fill 8, 8, 1"
PUSH, POP = "sub sp, sp, #32", "add sp, sp, #32"


def copy_with(middle, end="ret"):
    return f"{LOAD}; {middle}; {STORE}; {end}"


@pytest.mark.parametrize(
    "middle",
    [
        "hint #34; nop",
        "stp x19, x30, [sp, #-16]!; mov x19, x4; mov x30, x5; ldp x19, x30, [sp], #16",
        "fmov x9, d8; dup v8.2d, x4; fmov d8, x9",
        "mov v15.d[1], x4",
        "mov x9, #3; 1: subs x9, x9, #1; b.ne 1b",
        "mov x9, x4; mov w10, #2; bfxil x9, x10, #0, #32; 1: sub w9, w9, #1; cbnz w9, 1b",
        "add x9, x1, #32; 1: ldr x10, [x1], #8; cmp x1, x9; b.ne 1b",
        "adrp x9, table; add x9, x9, :lo12:table; ldp q0, q1, [x9, #32]",
        "adrp x9, table; ldr q0, [x9, :lo12:table+16]",
        f"{PUSH}; str w4, [sp]; lsr x4, x4, #32; str w4, [sp, #4]; ldr x4, [sp]; {POP}",
        "fmov d0, x4; fmov d1, x5; cmp x6, x7; fcsel d2, d0, d1, lo; lsl x9, x6, x7",
        "fmov d0, x4; rev64 v1.2s, v0.2s; ext v0.8b, v1.8b, v1.8b, #4; umov x4, v0.d[0]",
    ],
)
def test_sound_fragment_is_proved(tmp_path, middle):
    report = verify_text(tmp_path, copy_with(middle), data=TABLE, features=frozenset())
    assert report.verdict is Verdict.PROVED, report.reason
    assert any("AAPCS64" in statement for statement in report.proved)


@pytest.mark.parametrize(
    ("middle", "reason"),
    [
        ("cmp x4, #0; b.eq 1f; 1:", "f.S:7: `b.eq #0x10`: the branch depends on a secret"),
        ("cbz x4, 1f; 1:", "the branch depends on a secret"),
        ("tbnz x4, #40, 1f; 1:", "the branch depends on a secret"),
        ("cmp x4, x5; ccmp xzr, #1, #4, lo; b.eq 1f; 1:", "the branch depends on a secret"),
        ("dup v0.2d, x4; umov w9, v0.s[3]; cbz w9, 1f; 1:", "the branch depends on a secret"),
        ("and x9, x4, #1; ldr x9, [x1, x9, lsl #3]", "the address depends on a secret"),
        ("add x9, x1, #8; cmp x4, #0; csel x9, x9, x1, eq; ldr x9, [x9]", "the address depends on a secret"),
        ("mov x9, #7; udiv x9, x9, x4", "the time that the division takes depends on a secret"),
        ("b.cs 1f; 1:", "depends on a register that the function never set"),
        ("ldur x9, [x1, #25]", "outside input a"),
        ("ldp q0, q1, [x1, #16]", "outside input a"),
        ("ldr w9, [x1, #-4]!", "outside input a"),
        ("str x4, [x0, #32]", "outside the output"),
        ("adrp x9, table+64; ldr x9, [x9, :lo12:table+64]", "outside section .rodata"),
        ("adrp x9, table; ldr x9, [x9]", "outside a page address"),
        ("adrp x9, table; ldr q0, [x9, :lo12:table+8]", "16-byte alignment"),
        ("mov x9, #0; ldr x9, [x9]", "fixed address"),
        ("str x4, [x1]", "read-only"),
        ("adr x9, table; str x4, [x9]", "read-only"),
        ("ldr x9, [x0]", "uninitialised"),
        (f"{PUSH}; str d0, [sp]; ldr q0, [sp]; {POP}", "uninitialised"),
        (f"{PUSH}; str x4, [sp]; {POP}; {PUSH}; ldr x9, [sp]; {POP}", "uninitialised"),
        ("stur x4, [sp, #-8]", "below its pointer"),
        (f"{PUSH}; str x4, [sp]; ldr x9, [sp, #16]!; ldur x9, [sp, #-16]", "uninitialised"),
        ("str x4, [sp]", "outside the stack"),
        ("add sp, sp, #16; sub sp, sp, #16", "into the caller's frame"),
        ("mov sp, x0", "off the stack"),
        ("str x4, [sp, #-8]!; ldr x4, [sp], #8", "16-byte alignment"),
        (PUSH, "stack pointer moved"),
        ("str x4, [x0]; ldr x5, [x1, #8]", "may overlap"),
        ("mov x9, x18", "uses x18"),
        ("mov w18, #0", "uses x18"),
        *((f"mov x{number}, x4", f"without restoring x{number}") for number in (19, 29, 30)),
        ("mov w20, w20", "without restoring x20"),
        ("movi v8.2d, #0", "without restoring d8"),
        ("mov v15.s[1], w4", "without restoring d15"),
        ("stp d8, d9, [sp, #-16]!; ldp d9, d8, [sp], #16", "without restoring d8"),
    ],
)
def test_planted_fault_is_refuted(tmp_path, middle, reason):
    report = verify_text(tmp_path, copy_with(middle), data=TABLE)
    assert report.verdict is Verdict.REFUTED
    assert reason in report.reason
    assert report.proved == ()


@pytest.mark.parametrize(
    ("middle", "reason"),
    [
        ("clz x9, x4", "f.S:6: `clz x9, x4` is not an instruction that the verifier knows"),
        (".arch armv8.2-a+sha3; eor3 v0.16b, v1.16b, v2.16b, v3.16b", "not an instruction"),
        (".arch armv8.2-a+sve; add z0.d, z1.d, z2.d", "not an instruction"),
        (".arch armv8.2-a+fp16; fmov h0, w4", "not an instruction"),
        ("fadd d0, d1, d2", "not an instruction"),
        ("add v0.16b, v1.16b, v2.16b", "not an instruction"),
        ("csel x9, x4, x5, al", "not an instruction"),
        ("mov wsp, w4", "not an instruction"),
        ("hint #25", "not an instruction"),
        ("hint #36", "not an instruction"),  # bti j, which a call may not land on
        ("ret x1", "not an instruction"),
        ("ldr x9, 1f; 1:", "not an instruction"),
        (".inst 0xffffffff", "not an instruction"),
        (".inst 0xa9402429", "not an instruction"),  # ldp x9, x9, [x1]
        (".inst 0xb801c400", "unpredictable"),  # str w0, [x0], #28
        (".inst 0x9bc50089", "unpredictable"),  # umulh with its unused register field clear
        ("bl elsewhere", "changed by the linker"),
        ("movz x9, #:abs_g0_nc:table", "changed by the linker"),
        ("adrp x9, :got:table", "changed by the linker"),
        (".reloc ., R_AARCH64_LDST8_ABS_LO12_NC, table; ldr x9, [x9]", "changed by the linker"),
        ("adrp x9, elsewhere", "other than this file's read-only data"),
        ("1: adr x9, 1b", "other than this file's read-only data"),
        ("adrp x9, table; ldr x9, [x9, :lo12:table+32]", "page of the same address"),
        ("add x9, x1, :lo12:table", "page of the same address"),
        ("b . - 4096", "jumps out of the function"),
    ],
)
def test_what_is_not_understood_is_undecided(tmp_path, middle, reason):
    report = verify_text(tmp_path, copy_with(middle), data=TABLE)
    assert report.verdict is Verdict.UNDECIDED
    assert reason in report.reason


def test_incomplete_functions_are_stopped(tmp_path):
    assert "runs off the end" in verify_text(tmp_path, copy_with("nop", end="nop")).reason
    assert "not an instruction" in verify_text(tmp_path, copy_with("nop", end=".byte 0xc0, 3")).reason
    assert "without writing word 2" in verify_text(tmp_path, f"{LOAD}; stp x4, x5, [x0]; ret").reason


def test_arguments_beyond_the_eighth_come_from_the_stack(tmp_path):
    code, names = f"ldr x1, [sp, #8]; {copy_with('nop')}", "a, b, c, d, e, f, g, h, i"
    assert verify_text(tmp_path, code, spec=f"{names} -> i").verdict is Verdict.PROVED
    assert verify_text(tmp_path, code, spec=f"{names} -> h").counterexample


@pytest.mark.parametrize(
    ("leak", "wipe"),
    [
        (f"{PUSH}; str x4, [sp]; {POP}", f"{PUSH}; stp wzr, wzr, [sp]; {POP}"),
        ("mov v20.d[1], x4; mov v20.d[0], xzr", "movi d20, #0"),
        ("mov v9.s[3], w4", "fmov d9, d9"),
    ],
)
def test_leftover_secrets_are_noticed_but_are_no_fault(tmp_path, leak, wipe):
    dirty, clean = (verify_text(tmp_path, copy_with(middle)) for middle in (leak, f"{leak}; {wipe}"))
    assert (dirty.verdict, dirty.wipes_secrets) == (Verdict.PROVED, False)
    assert (clean.verdict, clean.wipes_secrets) == (Verdict.PROVED, True)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("", ""),
        ("cfa_offset 16", "cfa_offset 32"),
        (".cfi_def_cfa_offset 0", "nop"),
        (".cfi_offset x30, -8", "nop"),
        ("x30, -8", "x30, -16"),
        (".cfi_restore x30", "nop"),
    ],
)
def test_unwind_table_must_find_the_frame_and_the_return_address(tmp_path, right, wrong):
    enter = "stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x30, -8"
    leave = "ldp x29, x30, [sp], #16; .cfi_def_cfa_offset 0; .cfi_restore x30"
    code = f".cfi_startproc; {copy_with(f'{enter}; mov x30, x4; {leave}')}; .cfi_endproc"
    report = verify_text(tmp_path, code.replace(right, wrong))
    assert (report.verdict, report.unwinds) == (Verdict.PROVED, right == wrong)
