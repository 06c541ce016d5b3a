"""The x86-64 registers and the System V and Windows calling conventions."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from forge25519.verify.machine import Machine, Program
from forge25519.verify.objects import FrameRule
from forge25519.verify.report import Refuted
from forge25519.verify.terms import Pool, Word, taint_of

GENERAL = ("rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", *(f"r{n}" for n in range(8, 16)))
MASKS = tuple(f"k{n}" for n in range(8))
ARGUMENTS = ("rdi", "rsi", "rdx", "rcx", "r8", "r9")
CALLEE_SAVED = ("rbx", "rbp", "r12", "r13", "r14", "r15")
LANES = {f"zmm{number}[{lane}]": (number, lane) for number in range(32) for lane in range(8)}


class X86(Machine):
    ABI = "System V"
    RETURNED = "rax"
    STACK_POINTER = "rsp"
    STACK_ALIGNMENT = 16
    RETURN_ADDRESS_BYTES = 8
    RED_ZONE = 128
    DWARF_REGISTERS = GENERAL
    ARGUMENTS: ClassVar[Sequence[str]] = ARGUMENTS
    PRESERVED: ClassVar[Sequence[str]] = CALLEE_SAVED
    HOME_BYTES = 0  # above the return address, for the callee's use

    def __init__(self, program: Program, pool: Pool, *, overlap: bool = True) -> None:
        super().__init__(program, pool, overlap=overlap)
        self.registers = {name: pool.leftover(name) for name in GENERAL + MASKS}
        self.registers["rsp"] = self.memory.top
        self.vectors: list[list[Word]] = [[0] * 8 for _ in range(32)]
        for name in LANES:
            self.poke_register(name, pool.leftover(name))
        self.flags = {name: pool.leftover(name, 1) for name in ("cf", "of", "sf", "zf")}

    def set_register(self, name: str, word: Word) -> None:
        if name == "rsp":
            self.memory.move_top(word)
        self.registers[name] = word

    def leave_function(self) -> None:
        top = self.memory.top
        if top.region is not self.memory.stack or top.offset:
            raise Refuted("returns with the stack pointer moved")
        for name in self.PRESERVED:
            if self.peek_register(name) != self.pool.leftover(name):
                raise Refuted(f"returns without restoring {name}")
        self.next = None

    def pass_arguments(self, arguments: Sequence[Word]) -> None:
        self.registers.update(zip(self.ARGUMENTS, arguments, strict=False))
        stacked = self.RETURN_ADDRESS_BYTES + self.HOME_BYTES
        if self.HOME_BYTES:
            self.memory.home, self.memory.stack.end = range(self.RETURN_ADDRESS_BYTES, stacked), stacked
        self.memory.stack_arguments(stacked, arguments[len(self.ARGUMENTS) :])

    def rewrite_registers(self, rewrite: Callable[[str, Word, int], Word]) -> None:
        for name, (number, lane) in LANES.items():
            self.vectors[number][lane] = rewrite(name, self.vectors[number][lane], 64)
        super().rewrite_registers(rewrite)

    def peek_register(self, name: str) -> Word | None:
        if name in LANES:
            number, lane = LANES[name]
            return self.vectors[number][lane]
        return self.registers.get(name)

    def poke_register(self, name: str, word: Word) -> None:
        if name in LANES:
            number, lane = LANES[name]
            self.vectors[number][lane] = word
        else:
            self.set_register(name, word)

    def expose_register(self, name: str) -> None:
        """Hints name only whole words, which no generated instruction looks into."""

    def finds_return_address(self, rule: FrameRule) -> bool:
        return rule.return_address == -self.RETURN_ADDRESS_BYTES

    def vectors_hold_secret(self) -> bool:
        words = [self.registers[name] for name in MASKS] + [word for lanes in self.vectors for word in lanes]
        return any(map(taint_of, words))


class Windows(X86):
    ABI = "Windows x64"
    RED_ZONE = 0
    ARGUMENTS = ("rcx", "rdx", "r8", "r9")
    PRESERVED = (*CALLEE_SAVED, "rsi", "rdi", *(f"zmm{n}[{lane}]" for n in range(6, 16) for lane in range(2)))
    HOME_BYTES = 32
