"""Operands. Their kinds in the table of forms are r8 to r64, m8 to m512, v128 to v512, k (mask),
b64 (broadcast), i (immediate) and a (an address that is not accessed).
"""

from dataclasses import dataclass
from typing import TypeAlias

from forge25519.verify.memory import Pointer
from forge25519.verify.objects import Constants
from forge25519.verify.terms import Word, bits, insert
from forge25519.verify.x86.state import X86


@dataclass(frozen=True, slots=True)
class Register:
    """The low `width` bits of a general or mask register."""

    name: str
    width: int

    def read(self, cpu: X86) -> Word:
        word = cpu.registers[self.name]
        return word if self.width == 64 else bits(word, 0, self.width)

    def write(self, cpu: X86, word: Word) -> None:
        if self.width < 32:
            word = insert(cpu.registers[self.name], word, 0, self.width)
        cpu.set_register(self.name, word)


@dataclass(frozen=True, slots=True)
class Immediate:
    value: int

    def read(self, cpu: X86) -> int:
        return self.value


@dataclass(frozen=True, slots=True)
class Address:
    """A memory operand. With `broadcast`, one word of `width` bits goes to every lane."""

    width: int
    base: str | Constants | None
    index: str | None
    scale: int
    displacement: int
    broadcast: bool = False

    def locate(self, cpu: X86, extra: int = 0) -> Word:
        address: Word = self.displacement + extra
        if isinstance(self.base, str):
            address = cpu.registers[self.base] + address
        elif self.base:
            address = Pointer(cpu.pool, cpu.constants[self.base], 0) + address
        if self.index:
            address += cpu.registers[self.index] * self.scale
        return bits(address, 0, 64)

    def read(self, cpu: X86) -> Word:
        return cpu.memory.load(self.locate(cpu), self.width // 8)

    def write(self, cpu: X86, word: Word) -> None:
        cpu.memory.store(self.locate(cpu), self.width // 8, word)


@dataclass(frozen=True, slots=True)
class Vector:
    number: int
    width: int


Place: TypeAlias = Register | Address
Source: TypeAlias = Register | Address | Immediate
Operand: TypeAlias = Source | Vector
