"""The Arm64 registers and the AAPCS64 calling convention."""

from collections.abc import Callable, Sequence

from forge25519.verify.machine import Machine, Program
from forge25519.verify.memory import Pointer, Region, Role
from forge25519.verify.objects import Constants, FrameRule
from forge25519.verify.report import Refuted
from forge25519.verify.terms import Pool, Term, Word, bits, concatenate, insert, taint_of

GENERAL = tuple(f"x{number}" for number in range(31))
ARGUMENTS = GENERAL[:8]
CALLEE_SAVED = GENERAL[19:]  # x30 holds the return address
CALLEE_SAVED_VECTORS = range(8, 16)  # only their low halves
FLAGS = ("n", "z", "c", "v")
PAGE_BYTES = 4096
HALVES = {f"v{number}.d[{half}]": (number, half) for number in range(32) for half in range(2)}
# The 64-bit word that each 32-bit lane lies in, and its first bit there.
LANES = {
    **{f"{name}.s[{lane}]": (name, 32 * lane) for name in GENERAL for lane in range(2)},
    **{f"v{n}.s[{lane}]": (f"v{n}.d[{lane // 2}]", 32 * (lane % 2)) for n in range(32) for lane in range(4)},
}


class Arm64(Machine):
    ABI = "AAPCS64"
    RETURNED = "x0"
    STACK_POINTER = "sp"
    STACK_ALIGNMENT = 16
    RETURN_ADDRESS_BYTES = 0
    RED_ZONE = 0
    DWARF_REGISTERS = (*GENERAL, "sp")

    def __init__(self, program: Program, pool: Pool, *, overlap: bool = True) -> None:
        super().__init__(program, pool, overlap=overlap)
        self.registers = {name: pool.leftover(name) for name in GENERAL}
        self.registers["sp"] = self.memory.top
        self.vectors: list[list[Word]] = [[0, 0] for _ in range(32)]
        for name in HALVES:
            self.poke_register(name, pool.leftover(name))
        self.flags = {name: pool.leftover(f"flag {name}", 1) for name in FLAGS}
        self._return_address = self.registers["x30"]
        self._pages: dict[tuple[Constants, int], Region] = {}

    def set_register(self, name: str, word: Word) -> None:
        if name == "sp":
            self.memory.move_top(word)
            if self.memory.top.offset % self.STACK_ALIGNMENT:
                raise Refuted(f"leaves the stack pointer without its {self.STACK_ALIGNMENT}-byte alignment")
        self.registers[name] = word

    def page(self, section: Constants, offset: int) -> Pointer:
        """What `adrp` gives. Wherever the section is put, each of its aligned blocks lies in one page."""
        block = section, offset // min(section.alignment, PAGE_BYTES)
        if block not in self._pages:
            self._pages[block] = Region(f"a page address in {section.name}", Role.CONSTANTS, 0, 0)
        return Pointer(self.pool, self._pages[block], 0)

    def leave_function(self) -> None:
        if self.memory.top.offset:
            raise Refuted("returns with the stack pointer moved")
        halves = {f"d{number}": f"v{number}.d[0]" for number in CALLEE_SAVED_VECTORS}
        for name, place in ({name: name for name in CALLEE_SAVED} | halves).items():
            if self.peek_register(place) != self.pool.leftover(place):
                raise Refuted(f"returns without restoring {name}")
        self.next = None

    def pass_arguments(self, arguments: Sequence[Word]) -> None:
        self.registers.update(zip(ARGUMENTS, arguments, strict=False))
        self.memory.stack_arguments(0, arguments[len(ARGUMENTS) :])

    def rewrite_registers(self, rewrite: Callable[[str, Word, int], Word]) -> None:
        for name, (number, half) in HALVES.items():
            self.vectors[number][half] = rewrite(name, self.vectors[number][half], 64)
        super().rewrite_registers(rewrite)

    def peek_register(self, name: str) -> Word | None:
        if name in LANES:
            whole, start = LANES[name]
            return bits(self._word(whole), start, 32)
        return self._word(name) if name in HALVES or name in self.registers else None

    def poke_register(self, name: str, word: Word) -> None:
        if name in LANES:
            whole, start = LANES[name]
            self.poke_register(whole, insert(self._word(whole), bits(word, 0, 32), start, 32))
        elif name in HALVES:
            number, half = HALVES[name]
            self.vectors[number][half] = word
        else:
            self.set_register(name, word)

    def expose_register(self, name: str) -> None:
        whole = LANES[name][0] if name in LANES else name
        word = self.peek_register(whole)
        if not isinstance(word, Term) or isinstance(word, Pointer):
            return
        if name in LANES:
            self.poke_register(whole, concatenate(bits(word, 0, 32), bits(word, 32, 32), 32))
        elif word.op == "concatenate":
            # A sum, unlike a concatenation, is not looked into by the instructions that read part of it.
            low, high, width = word.args
            assert isinstance(width, int)
            self.poke_register(whole, low + high * (1 << width))

    def vectors_hold_secret(self) -> bool:
        return any(taint_of(word) for halves in self.vectors for word in halves)

    def finds_return_address(self, rule: FrameRule) -> bool:
        if rule.return_address is None:
            return self.registers["x30"] == self._return_address
        stack, cell = self.memory.stack, rule.return_address
        return stack.initialised.get(cell) == 0xFF and stack.cells[cell] == self._return_address

    def _word(self, name: str) -> Word:
        if name in HALVES:
            number, half = HALVES[name]
            return self.vectors[number][half]
        return self.registers[name]
