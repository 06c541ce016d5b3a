"""Mach-O and COFF objects and the Windows ABI: sound code is proved, and each planted fault is stopped."""

from random import Random

import pytest

from forge25519.verify.api import verify_file
from forge25519.verify.contracts import Representation
from forge25519.verify.errors import InputError
from forge25519.verify.objects import load_function
from forge25519.verify.report import Verdict
from forge25519.verify.toolchain import Toolchain

ELF, MACHO, COFF = "x86_64-linux-gnu", "x86_64-apple-macos", "x86_64-windows-gnu"
ARM_ELF, ARM_MACHO = "aarch64-linux-gnu", "arm64-apple-macos"
READ_ONLY = {"linux": ".section .rodata", "apple": ".const_data", "windows": '.section .rdata,"dr"'}

# Each copies its input, and the copy is right only if what it reads from the table is 5.
READS = {
    "x86_64": "mov rax, [rip+table+8]; sub rax, 5",
    "aarch64": "adrp x9, table+8; ldr x8, [x9, :lo12:table+8]; sub x8, x8, #5",
    "arm64": "adrp x9, table@PAGE+8; ldr x8, [x9, table@PAGEOFF+8]; sub x8, x8, #5",
}
X86_COPY = (
    "xor rax, [{a}]; mov r9, [{a}+8]; mov r10, [{a}+16]; mov r11, [{a}+24]; {middle}; "
    "mov [{z}], rax; mov [{z}+8], r9; mov [{z}+16], r10; mov [{z}+24], r11"
)
ARM_COPY = (
    "ldp x2, x3, [x1]; ldp x4, x5, [x1, #16]; eor x2, x2, x8; {middle}; "
    "stp x2, x3, [x0]; stp x4, x5, [x0, #16]"
)


def assembled(folder, target, middle="nop", read=None, section=None, table="1, 5, 9", windows=None):
    isa, system = target.split("-")[:2]
    z, a = ("rcx", "rdx") if (system == "windows" if windows is None else windows) else ("rdi", "rsi")
    name, is_x86 = "_f" if system == "apple" else "f", isa == "x86_64"
    statements = [
        *[".intel_syntax noprefix"] * is_x86,
        f".text; .globl {name}; {name}:; {read or READS[isa]}",
        (X86_COPY if is_x86 else ARM_COPY).format(z=z, a=a, middle=middle),
        f"ret; {section or READ_ONLY[system]}; .balign 8; .quad 7; table: .quad {table}; ",
    ]
    (folder / "f.s").write_text("; ".join(statements).replace("; ", "\n"))
    Toolchain(target=target).compile(folder / "f.s", folder / "f.o")
    return folder / "f.o"


def check(path, **options):
    return verify_file(path, spec="a", representation=Representation(weak=True), **options)


@pytest.mark.parametrize("target", [MACHO, COFF, ARM_MACHO])
def test_constants_are_read_where_the_linker_will_put_them(tmp_path, target):
    assert check(assembled(tmp_path, target)).verdict is Verdict.PROVED
    assert check(assembled(tmp_path, target, table="5, 4, 5")).verdict is Verdict.REFUTED
    assert check(assembled(tmp_path, target, section=".data")).verdict is Verdict.UNDECIDED


@pytest.mark.parametrize("target", [MACHO, COFF])
def test_an_immediate_after_the_address_does_not_move_it(tmp_path, target):
    read = "imul rax, [rip+table+8], 1000; sub rax, 5000"
    assert check(assembled(tmp_path, target, read=read)).verdict is Verdict.PROVED


def test_a_table_that_is_used_under_another_name_is_not_proved(tmp_path):
    read = READS["x86_64"].replace("table", "_table")
    assert check(assembled(tmp_path, MACHO, read=read)).verdict is Verdict.UNDECIDED


@pytest.mark.parametrize(
    ("middle", "reason"),
    [
        ("mov [rsp+8], r9; mov r9, [rsp+8]; mov [rsp+32], r9", None),
        ("vpxord zmm5, zmm5, zmm5; vpxord zmm16, zmm16, zmm16; vzeroupper", None),
        ("sub rsp, 16; movups [rsp], xmm6; vpxord zmm6, zmm6, zmm6; movups xmm6, [rsp]; add rsp, 16", None),
        ("mov rsi, r9", "without restoring rsi"),
        ("mov rdi, r9", "without restoring rdi"),
        ("vpxord zmm6, zmm6, zmm6", "without restoring zmm6"),
        ("vpxord zmm15, zmm15, zmm15", "without restoring zmm15"),
        ("mov [rsp-8], r9", "below its pointer"),
        ("mov [rsp], r9", "caller's frame"),
        ("mov [rsp+33], r9", "outside the stack"),
        ("mov r9, [rsp+8]", "uninitialised"),
    ],
)
def test_the_windows_abi(tmp_path, middle, reason):
    report = check(assembled(tmp_path, COFF, middle))
    assert report.verdict is (Verdict.REFUTED if reason else Verdict.PROVED), report.reason
    assert (reason or "") in report.reason


def test_vzeroall_is_never_proved(tmp_path):
    assert check(assembled(tmp_path, COFF, "vzeroall")).verdict is not Verdict.PROVED


def test_elf_is_held_to_the_windows_abi_only_when_asked(tmp_path):
    path = assembled(tmp_path, ELF, windows=True)
    assert check(path, windows=True).verdict is Verdict.PROVED
    assert check(path).verdict is Verdict.REFUTED
    with pytest.raises(InputError, match="leave out --windows"):
        check(assembled(tmp_path, ARM_ELF), windows=True)


def test_apple_keeps_x18(tmp_path):
    assert check(assembled(tmp_path, ARM_MACHO, "mov x18, x2")).verdict is Verdict.REFUTED


@pytest.mark.parametrize(("elf", "macho"), [(ELF, MACHO), (ARM_ELF, ARM_MACHO)])
def test_a_proof_is_shared_only_by_the_same_code_and_constants(tmp_path, elf, macho):
    def function(target, **changes):
        return load_function(assembled(tmp_path, target, **changes), "f", Toolchain())

    proved, other_word = function(elf), READS[macho.split("-")[0]].replace("+8", "+16")
    assert function(macho).runs_as(proved)
    for changes in ({"middle": "nop; nop"}, {"table": "1, 5, 8"}, {"read": other_word}, {"section": ".data"}):
        assert not function(macho, **changes).runs_as(proved), changes


def test_a_proof_is_not_shared_between_conventions(tmp_path):
    elf, coff = (load_function(assembled(tmp_path, t, windows=True), "f", Toolchain()) for t in (ELF, COFF))
    assert elf.code == coff.code
    assert not coff.runs_as(elf)


@pytest.mark.parametrize("target", [MACHO, COFF, ARM_MACHO])
def test_damaged_objects_give_no_traceback(tmp_path, target):
    path, random = assembled(tmp_path, target), Random(0)
    whole, refused = path.read_bytes(), 0
    for trial in range(300):
        data = bytearray(whole[: None if trial % 5 else random.randrange(len(whole))])
        for _ in range(3 * bool(data)):
            data[random.randrange(len(data))] = random.choice([0, 1, 0x7F, 0xFF])
        path.write_bytes(data)
        try:
            load_function(path, "f", Toolchain())
        except InputError as error:
            assert str(path) in str(error)
            refused += 1
    assert 50 < refused < 300
