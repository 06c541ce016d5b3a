"""Each safety check passes a sound fragment and stops one with a planted fault."""

import pytest
from subjects import verify_text

from forge25519.verify import machine
from forge25519.verify.report import Verdict

LOAD = "mov r8, [rsi]; mov r9, [rsi+8]; mov r10, [rsi+16]; mov r11, [rsi+24]"
STORE = "mov [rdi], r8; mov [rdi+8], r9; mov [rdi+16], r10; mov [rdi+24], r11"
TABLE = ".section .rodata\n.balign 64\ntable: .fill 8, 8, 1"
ALIGN = "push rbp; mov rbp, rsp; and rsp, -64; sub rsp, 64"


def copy_with(middle, end="ret"):
    return f"{LOAD}; {middle}; {STORE}; {end}"


@pytest.mark.parametrize(
    "middle",
    [
        "nop",
        "push rbx; mov rbx, r8; pop rbx",
        "mov [rsp-128], r8; mov r8, [rsp-128]",
        "mov [rsp-8], r8; mov dword ptr [rsp-8], 3; 1: dec dword ptr [rsp-8]; jnz 1b",
        "mov rax, r8; mov al, 2; 1: dec al; jnz 1b",
        "lea rax, [rsi+32]; 1: mov rcx, [rsi]; add rsi, 8; cmp rsi, rax; jne 1b",
        "lea rax, [rip+table]; vmovdqa64 zmm0, [rax]; mov rcx, [rip+table+56]",
        f"{ALIGN}; vpxord zmm0, zmm0, zmm0; vmovdqa64 [rsp], zmm0; leave",
        "push rbp; mov rbp, rsp; sub rsp, 64; and rsp, -64; vmovdqa64 [rsp], zmm0; leave",
        "kmovw k1, r8d; vpaddq zmm0 {k1}, zmm1, zmm2; mov ecx, r8d; shl rax, cl",
    ],
)
def test_sound_fragment_is_proved(tmp_path, middle):
    report = verify_text(tmp_path, copy_with(middle), data=TABLE)
    assert report.verdict is Verdict.PROVED, report.reason


@pytest.mark.parametrize(
    ("middle", "reason"),
    [
        ("test r8, r8; jz 1f; 1:", "f.S:9: `je 0x14`: the branch depends on a secret"),
        ("mov rax, r8; and eax, 8; mov rax, [rsi+rax]", "the address depends on a secret"),
        ("lea rax, [rsi+8]; test r8, r8; cmovz rax, rsi; mov rax, [rax]", "the address depends on a secret"),
        ("bt [rsi], r8", "the address depends on a secret"),
        ("kmovw k1, r8d; vmovdqu64 ymm0 {k1}, [rsi]", "the mask of a memory access depends on a secret"),
        ("kmovw k1, r8d; vmovdqu64 [rsp-64] {k1}, zmm0", "the mask of a memory access depends on a secret"),
        ("mov eax, 1; xor edx, edx; div r8", "the time that the division takes depends on a secret"),
        ("jc 1f; 1:", "depends on a register that the function never set"),
        ("mov rax, [rsi+25]", "outside input a"),
        ("mov rax, [rsi-1]", "outside input a"),
        ("mov [rdi+32], r8", "outside the output"),
        ("mov rax, [rip+table+57]", "outside section .rodata"),
        ("xor eax, eax; mov rax, [rax]", "fixed address"),
        ("mov [rsi], r8", "read-only"),
        ("mov [rip+table], r8", "read-only"),
        ("mov rax, [rdi]", "uninitialised"),
        ("mov [rsp-8], r8d; mov rax, [rsp-8]", "uninitialised"),
        ("sub rsp, 256; mov [rsp], r8; add rsp, 256; sub rsp, 256; pop rax; add rsp, 248", "uninitialised"),
        ("mov [rsp-136], r8", "below the red zone"),
        ("mov [rsp], r8", "outside the stack"),
        ("add rsp, 8; sub rsp, 8", "into the caller's frame"),
        ("mov rsp, rdi", "off the stack"),
        ("movaps xmm0, [rsi]", "16-byte alignment"),
        ("movaps [rsp-16], xmm0", "16-byte alignment"),
        ("vmovdqa64 [rsp-72], zmm0", "64-byte alignment"),
        (f"{ALIGN}; mov [rsp+64], r8; leave", "outside the realigned stack"),
        (f"{ALIGN}; mov [rbp-8], r8; leave", "outside the stack"),
        (f"{ALIGN}; mov rax, rsp; leave; mov [rax], r8", "outside the realigned stack"),
        ("mov [rdi], r8; mov r9, [rsi+8]", "may overlap"),
        ("mov r13, r8", "without restoring r13"),
        ("push rbx; push rbp; pop rbx; pop rbp", "without restoring rbx"),
        ("push r8", "stack pointer moved"),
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
        ("popcnt rax, r8", "f.S:8: `popcnt rax, r8` is not an instruction that the verifier knows"),
        ("lock add [rsp-8], r8", "not an instruction"),
        ("mov rax, fs:[0]", "not an instruction"),
        ("mov rax, [esi]", "not an instruction"),
        (".byte 0x66, 0xeb, 0x00", "not an instruction"),
        (".byte 0x48, 0xf3, 0x01, 0xc0", "not an instruction"),
        (".byte 0x06", "not an instruction"),
        ("vzeroall", "not an instruction"),
        ("call elsewhere", "changed by the linker"),
        ("mov eax, offset table", "changed by the linker"),
        ("mov rax, [rip+elsewhere]", "other than this file's read-only data"),
        ("mov rax, [rip+f]", "other than this file's read-only data"),
        ("jmp 1f+1; 1: mov eax, 0x90909090", "middle of an instruction"),
        ("imul r8, r8, 1; setz al", "ZF, which is undefined"),
        ("and rsi, -8; mov rax, [rsi]", "cannot follow"),
    ],
)
def test_what_is_not_understood_is_undecided(tmp_path, middle, reason):
    report = verify_text(tmp_path, copy_with(middle), data=TABLE)
    assert report.verdict is Verdict.UNDECIDED
    assert reason in report.reason


def test_writable_data_is_not_taken_for_constants(tmp_path):
    report = verify_text(tmp_path, copy_with("mov rax, [rip+table]"), data=".data\ntable: .quad 1")
    assert report.verdict is Verdict.UNDECIDED


def test_incomplete_functions_are_refuted(tmp_path):
    assert "runs off the end" in verify_text(tmp_path, copy_with("nop", end="nop")).reason
    assert "without writing word 1" in verify_text(tmp_path, f"{LOAD}; mov [rdi], r8; ret").reason


def test_endless_loop_is_undecided(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "MAX_STEPS", 1000)
    report = verify_text(tmp_path, "1: jmp 1b")
    assert report.verdict is Verdict.UNDECIDED
    assert "does not return" in report.reason


def test_overlap_can_be_waived(tmp_path):
    report = verify_text(tmp_path, copy_with("mov [rdi], r8; mov r9, [rsi+8]"), overlap=False)
    assert report.verdict is Verdict.PROVED
    assert not any("overlap" in statement for statement in report.proved)


@pytest.mark.parametrize(
    ("instruction", "features"),
    [
        ("xor eax, eax; adox rax, r8", ("adx",)),
        ("mulx rax, rcx, r8", ("bmi2",)),
        ("andn rax, r8, r9", ("bmi1",)),
        ("vpaddq xmm0, xmm1, xmm2", ("avx",)),
        ("vpaddq ymm0, ymm1, ymm2", ("avx", "avx2")),
        ("vpaddq ymm0, ymm1, ymm17", ("avx512f", "avx512vl")),
        ("vpmullq zmm0, zmm1, zmm2", ("avx512dq", "avx512f")),
        ("vpmadd52luq zmm0, zmm1, zmm2", ("avx512f", "avx512ifma")),
    ],
)
def test_features_come_from_the_bytes(tmp_path, instruction, features):
    code = copy_with(instruction)
    assert verify_text(tmp_path, code, features=frozenset(features)).features == features
    report = verify_text(tmp_path, code, features=frozenset(features[:-1]))
    assert report.verdict is Verdict.REFUTED
    assert f"needs {features[-1]}" in report.reason


@pytest.mark.parametrize(
    ("leak", "wipe"),
    [
        ("push r8; pop r8", "mov dword ptr [rsp-8], 0; mov dword ptr [rsp-4], 0"),
        ("vpbroadcastq zmm20, r8; vzeroupper", "vpxord zmm20, zmm20, zmm20"),
        ("vmovq xmm1, r8; vzeroupper", "vpxor xmm1, xmm1, xmm1"),
        ("kmovw k3, r8d", "kxorw k3, k3, k3"),
    ],
)
def test_leftover_secrets_are_noticed_but_are_no_fault(tmp_path, leak, wipe):
    dirty, clean = (verify_text(tmp_path, copy_with(middle)) for middle in (leak, f"{leak}; {wipe}"))
    assert (dirty.verdict, dirty.wipes_secrets) == (Verdict.PROVED, False)
    assert (clean.verdict, clean.wipes_secrets) == (Verdict.PROVED, True)
    assert len(clean.proved) == len(dirty.proved) + 1


@pytest.mark.parametrize(("adjustment", "unwinds"), [(8, True), (16, False), (0, False)])
def test_unwind_table_is_compared_with_the_stack_pointer(tmp_path, adjustment, unwinds):
    middle = f"push rbx; .cfi_adjust_cfa_offset {adjustment}; pop rbx; .cfi_adjust_cfa_offset -{adjustment}"
    report = verify_text(tmp_path, f".cfi_startproc; {copy_with(middle)}; .cfi_endproc")
    assert (report.verdict, report.unwinds) == (Verdict.PROVED, unwinds)


def test_hash_covers_code_and_constants(tmp_path):
    variants = [("rax", TABLE), ("rcx", TABLE), ("rax", TABLE.replace("8, 1", "8, 2"))]
    reports = [verify_text(tmp_path, copy_with(f"mov {to}, [rip+table]"), data=data) for to, data in variants]
    assert len({report.sha256 for report in reports}) == 3
    assert reports[0].size == verify_text(tmp_path, copy_with("nop")).size - 1 + 7 + 64
