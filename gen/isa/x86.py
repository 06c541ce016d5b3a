"""x86-64 under the System V calling convention."""

from collections.abc import Mapping
from typing import ClassVar

from forge25519.gen.ir import WORD_BITS, Bank
from forge25519.gen.isa.base import PAGE, Frame, Isa
from forge25519.gen.isa.x86_forms import FORMS
from forge25519.gen.listing import Listing, Location, Memory, Op

_CALLER_SAVED = ("rax", "rcx", "r8", "r9", "r10", "r11", "rdx", "rsi", "rdi")
_CALLEE_SAVED = ("rbx", "rbp", "r12", "r13", "r14", "r15")
_POINTERS = {Bank.WORD: "qword ptr", Bank.VECTOR: "zmmword ptr", Bank.MASK: "word ptr"}


def _low_half(register: str) -> str:
    return f"{register}d" if register[1].isdigit() else f"e{register[1:]}"


class X86(Isa):
    """x86-64, with AVX-512 where a model has it."""

    name = "x86-64"
    target = "x86_64-linux-gnu"
    abi = "System V"
    preamble = ".intel_syntax noprefix"
    forms = FORMS
    registers: ClassVar[Mapping[Bank, tuple[str, ...]]] = {
        Bank.WORD: _CALLER_SAVED + _CALLEE_SAVED,
        Bank.VECTOR: tuple(f"zmm{n}" for n in range(32)),
        Bank.MASK: tuple(f"k{n}" for n in range(1, 8)),
    }
    callee_saved = _CALLEE_SAVED
    arguments = ("rdi", "rsi", "rdx", "rcx", "r8", "r9")
    returned = "rax"
    stack_pointer = "rsp"
    frame_pointer = "rbp"
    realigns_stack = True
    scratch = "rax"
    sizes: ClassVar[Mapping[Bank, int]] = {Bank.WORD: 8, Bank.VECTOR: 64, Bank.MASK: 8}
    moves: ClassVar = {Bank.WORD: FORMS["mov"], Bank.VECTOR: FORMS["vmov"], Bank.MASK: FORMS["kmov"]}
    loads: ClassVar = {Bank.WORD: FORMS["load"], Bank.VECTOR: FORMS["vload"], Bank.MASK: FORMS["load.mask"]}
    stores: ClassVar = {
        Bank.WORD: FORMS["store"],
        Bank.VECTOR: FORMS["vstore"],
        Bank.MASK: FORMS["store.mask"],
    }

    def constant(self, register: str, bank: Bank, number: int, note: str) -> list[Op]:
        assert bank is Bank.WORD or number == 0, "other vector constants live in read-only data"
        form = "vzero" if bank is Bank.VECTOR else "constant.32" if number < 2**32 else "constant.64"
        return [Op(FORMS[form], (register,), (number,), note)]

    def operand(self, place: Location, view: str) -> str:
        """Views: `d` is a register's low half, `at` a bare address, `+` a number with its sign."""
        if isinstance(place, str):
            return _low_half(place) if view == "d" else place
        if isinstance(place, Memory):
            address = f"{place.base}+{place.offset}" if place.offset else place.base
            return address if view == "at" else f"{_POINTERS[place.bank]} [{address}]"
        signed = place - 2**WORD_BITS if place >= 2**WORD_BITS - 2**31 else place
        return format(signed, view + ("d" if abs(signed) < 2**20 else "#x"))

    def frame(self, listing: Listing, *, wipe: bool) -> Frame:
        written = listing.written
        touched = written.union(*(op.registers_read() for op in listing.ops))
        vectors = [name for name in self.registers[Bank.VECTOR] if name in touched]
        saved = [name for name in _CALLEE_SAVED if name in written or (vectors and name == "rbp")]
        if listing.keeps_frame_pointer:
            saved = list(dict.fromkeys(["rbp", *saved]))
        alignment = self.sizes[Bank.VECTOR if vectors else Bank.WORD]
        size = listing.frame + -listing.frame % alignment

        prologue, epilogue = ["endbr64"], ["ret"]
        for name in saved:
            prologue += [f"push {name}", ".cfi_adjust_cfa_offset 8", f".cfi_rel_offset {name}, 0"]
            epilogue[:0] = [f"pop {name}", ".cfi_adjust_cfa_offset -8", f".cfi_restore {name}"]
            prologue += ["mov rbp, rsp"] * (listing.keeps_frame_pointer and name == "rbp")
        pushed = 8 * len(saved) + 8  # with the return address
        base, caller = (
            ("rbp", 16 if listing.keeps_frame_pointer else pushed) if vectors else ("rsp", size + pushed)
        )
        if vectors and listing.keeps_frame_pointer:
            below = pushed - 16  # the unwind offsets are relative, since Windows entry code may come first
            prologue += [
                ".cfi_def_cfa_register rbp",
                f".cfi_adjust_cfa_offset {-below}",
                f"and rsp, -{alignment}",
            ]
            unwind = [".cfi_def_cfa_register rsp", f".cfi_adjust_cfa_offset {below}"]
            epilogue[:0] = ["vzeroupper", f"lea rsp, [rbp-{below}]", *unwind]
        elif vectors:
            prologue += ["mov rbp, rsp", ".cfi_def_cfa_register rbp", f"and rsp, -{alignment}"]
            epilogue[:0] = ["vzeroupper", "mov rsp, rbp", ".cfi_def_cfa_register rsp"]
        elif size:
            epilogue[:0] = [f"add rsp, {size}", f".cfi_adjust_cfa_offset -{size}"]
        for done in range(0, size, PAGE):
            step = min(PAGE, size - done)
            prologue += [f"sub rsp, {step}", *([] if vectors else [f".cfi_adjust_cfa_offset {step}"])]
            if size - done >= PAGE:  # touch each page, so that a guard page cannot be jumped
                prologue.append("mov qword ptr [rsp], 0")
        for n, slot in enumerate(listing.stack_arguments):
            prologue += [
                f"mov rax, qword ptr [{base}+{caller + 8 * n}]",
                f"mov {self.operand(slot, '')}, rax",
            ]
        return Frame(prologue, self._wipe(listing, vectors, size) if wipe else [], epilogue)

    def _wipe(self, listing: Listing, vectors: list[str], size: int) -> list[str]:
        written, scratch = listing.written, [r for r in _CALLER_SAVED if r != listing.returned]
        lines = [f"xor {_low_half(r)}, {_low_half(r)}" for r in scratch if r in written or r == scratch[0]]
        lines += [f"kxorw {k}, {k}, {k}" for k in self.registers[Bank.MASK] if k in written]
        lines += [f"vpxord {v}, {v}, {v}" for v in vectors]
        bank, zero = (Bank.VECTOR, vectors[0]) if vectors else (Bank.WORD, scratch[0])
        store = self.stores[bank].syntax.split()[0]
        offsets = range(0, size, self.sizes[bank])
        return lines + [f"{store} {_POINTERS[bank]} [rsp+{offset}], {zero}" for offset in offsets]
