"""Arm64 under AAPCS64."""

from collections.abc import Mapping
from typing import ClassVar

from forge25519.gen.ir import WORD_BITS, WORD_BYTES, WORD_MASK, Bank
from forge25519.gen.isa.arm_forms import FORMS, is_bit_pattern
from forge25519.gen.isa.base import PAGE, Frame, Isa
from forge25519.gen.listing import Listing, Location, Memory, Op

_CALLER_SAVED = tuple(f"x{n}" for n in (*range(8, 18), *range(7, -1, -1)))  # x18 belongs to the platform
_CALLEE_SAVED = tuple(f"x{n}" for n in range(19, 31))
_SAVED_VECTORS = tuple(f"v{n}" for n in range(8, 16))  # their low halves
_SCRATCH_VECTORS = tuple(f"v{n}" for n in (*range(16, 32), *range(8)))
_ALIGNMENT = 16
_PAIR_REACH = 512


class Arm(Isa):
    """Armv8.0, with NEON."""

    name = "aarch64"
    target = "aarch64-linux-gnu"
    abi = "AAPCS64"
    preamble = ".arch armv8-a"
    forms = FORMS
    registers: ClassVar[Mapping[Bank, tuple[str, ...]]] = {
        Bank.WORD: _CALLER_SAVED + _CALLEE_SAVED,
        Bank.VECTOR: _SCRATCH_VECTORS + _SAVED_VECTORS,
    }
    callee_saved = _CALLEE_SAVED
    arguments = tuple(f"x{n}" for n in range(8))
    returned = "x0"
    stack_pointer = "sp"
    frame_pointer = "x29"
    scratch = "x16"  # which the linker's veneers may change in any case
    never_used = ("x18",)
    sizes: ClassVar[Mapping[Bank, int]] = {Bank.WORD: 8, Bank.VECTOR: 16}
    moves: ClassVar = {Bank.WORD: FORMS["mov"], Bank.VECTOR: FORMS["vmov"]}
    loads: ClassVar = {Bank.WORD: FORMS["load"], Bank.VECTOR: FORMS["vload"]}
    stores: ClassVar = {Bank.WORD: FORMS["store"], Bank.VECTOR: FORMS["vstore"]}

    def constant(self, register: str, bank: Bank, number: int, note: str) -> list[Op]:
        """One mov of a bit pattern; else of zeros or ones but for 16 bits, and a movk for each other 16."""
        pieces = {shift: number >> shift & 0xFFFF for shift in range(0, WORD_BITS, 16)}
        filler = max((0, 0xFFFF), key=list(pieces.values()).count)
        rest = [] if is_bit_pattern(number) else [shift for shift in pieces if pieces[shift] != filler][1:]
        first = number ^ sum((pieces[shift] ^ filler) << shift for shift in rest)
        inserts = (Op(FORMS["alu.movk"], (register,), (register, pieces[s], s), note) for s in rest)
        return [Op(FORMS["alu.constant"], (register,), (first,), note), *inserts]

    def operand(self, place: Location, view: str) -> str:
        if isinstance(place, str):
            return view + place[1:] if view in ("w", "d", "q") else place
        if isinstance(place, Memory):
            return f"{place.base}, #{place.offset}" if view == "at" else f"[{place.base}, #{place.offset}]"
        if view == "n":
            return str(place)
        signed = place - WORD_MASK - 1 if place > WORD_MASK - 2**16 else place
        return "xzr" if view == "z" else f"#{signed}" if signed < 2**20 else f"#{signed:#x}"

    def frame(self, listing: Listing, *, wipe: bool) -> Frame:
        written = listing.written
        record = ["x29", "x30"] * listing.keeps_frame_pointer
        words = record + [name for name in _CALLEE_SAVED if name in written and name not in record]
        halves = [self.operand(name, "d") for name in _SAVED_VECTORS if name in written]
        size = listing.frame + -listing.frame % _ALIGNMENT

        prologue, epilogue = ["hint #34"], ["ret"]  # bti c, spelled for assemblers that lack it
        for pair in (saved[n : n + 2] for saved in (words, halves) for n in range(0, len(saved), 2)):
            kind, names = "p" if len(pair) == 2 else "r", ", ".join(pair)
            prologue += [f"st{kind} {names}, [sp, #-16]!", ".cfi_adjust_cfa_offset 16"]
            prologue += [f".cfi_rel_offset {name}, {WORD_BYTES * n}" for n, name in enumerate(pair)]
            restores = (f".cfi_restore {name}" for name in pair)
            epilogue[:0] = [f"ld{kind} {names}, [sp], #16", ".cfi_adjust_cfa_offset -16", *restores]
            prologue += ["mov x29, sp"] * (pair == record)
        for done in range(0, size, PAGE):
            step = min(PAGE, size - done)
            prologue += [f"sub sp, sp, #{step}", f".cfi_adjust_cfa_offset {step}"]
            prologue += ["str xzr, [sp]"] * (step == PAGE)  # so that a guard page cannot be jumped
            epilogue[:0] = [f"add sp, sp, #{step}", f".cfi_adjust_cfa_offset -{step}"]
        caller = size + _ALIGNMENT * sum(-(-len(saved) // 2) for saved in (words, halves))
        for n, slot in enumerate(listing.stack_arguments):
            prologue += [f"ldr x16, [sp, #{caller + WORD_BYTES * n}]", f"str x16, {self.operand(slot, '')}"]
            written.add("x16")

        lines = [f"mov {name}, #0" for name in _CALLER_SAVED if name in written and name != listing.returned]
        lines += [f"movi {name}.2d, #0" for name in _SCRATCH_VECTORS if name in written]
        lines += [f"stp xzr, xzr, [sp, #{offset}]" for offset in range(0, min(size, _PAIR_REACH), _ALIGNMENT)]
        lines += [f"str xzr, [sp, #{offset}]" for offset in range(_PAIR_REACH, size, WORD_BYTES)]
        return Frame(prologue, lines if wipe else [], epilogue)
