"""Operands. Their kinds in the table of forms are:

r32, r64: a general register; t32, t64: one that is shifted; e: one that is extended; i: an immediate;
c: a condition; m: an address; s, d, q: the low part of a vector register; 8b, 16b, 2s, 4s, 2d: a vector;
b[], h[], s[], d[]: one lane; page, low: the two parts of a constant's address; at: all of it.
"""

from dataclasses import dataclass
from typing import TypeAlias

from forge25519.verify.alu import Shift, shift_left
from forge25519.verify.arm.state import Arm64
from forge25519.verify.memory import Pointer
from forge25519.verify.objects import Constants
from forge25519.verify.report import Undecided
from forge25519.verify.terms import Word, bits, concatenate, insert, signed


@dataclass(frozen=True, slots=True)
class Register:
    """The low `width` bits of a general register, or with no name the zero register."""

    name: str | None
    width: int

    def read(self, cpu: Arm64) -> Word:
        word = cpu.registers[self.name] if self.name else 0
        return word if self.width == 64 else bits(word, 0, self.width)

    def write(self, cpu: Arm64, word: Word) -> None:
        if self.name:
            cpu.set_register(self.name, word)


@dataclass(frozen=True, slots=True)
class Shifted:
    register: Register
    shift: Shift
    count: int

    def read(self, cpu: Arm64) -> Word:
        word = self.register.read(cpu)
        return self.shift(word, self.count, self.register.width) if self.count else word


@dataclass(frozen=True, slots=True)
class Extended:
    """The low `size` bits of a register, extended to `width` and shifted left."""

    register: Register
    size: int
    is_signed: bool
    count: int
    width: int

    def read(self, cpu: Arm64) -> Word:
        word = self.register.read(cpu)
        if self.size < self.register.width:
            word = bits(word, 0, self.size)
        if self.is_signed and self.size < self.width:
            word = bits(signed(word, self.size), 0, self.width)
        return shift_left(word, self.count, self.width) if self.count else word


@dataclass(frozen=True, slots=True)
class Immediate:
    """`value` has already been shifted left by `shift`."""

    value: int
    shift: int = 0

    def read(self, cpu: Arm64) -> int:
        return self.value


@dataclass(frozen=True, slots=True)
class Linked:
    """A place in read-only data, for the linker to fill in."""

    section: Constants
    offset: int

    def read(self, cpu: Arm64) -> Pointer:
        return Pointer(cpu.pool, cpu.constants[self.section], self.offset)

    def within(self, cpu: Arm64, page: Word) -> Pointer:
        """The sum of a page address and this place's low 12 bits."""
        wanted = cpu.page(self.section, self.offset)
        if not isinstance(page, Pointer) or page.region is not wanted.region or page.offset:
            raise Undecided("adds :lo12: to something other than the page of the same address")
        return self.read(cpu)


@dataclass(frozen=True, slots=True)
class Address:
    """With `writes_back` the base is stepped by the offset: after the access if `post`, else before it."""

    base: Register
    offset: Immediate | Register | Shifted | Extended | Linked
    writes_back: bool = False
    post: bool = False


@dataclass(frozen=True, slots=True)
class Vector:
    """The low `count` lanes of `size` bits. Bytes are never worked on singly, so 16b is 2 lanes of 64."""

    number: int
    size: int
    count: int

    def read(self, cpu: Arm64) -> list[Word]:
        halves = cpu.vectors[self.number]
        if self.size == 64:
            return halves[: self.count]
        return [bits(halves[lane // 2], 32 * (lane % 2), 32) for lane in range(self.count)]

    def write(self, cpu: Arm64, lanes: list[Word]) -> None:
        """The rest of the register becomes zero."""
        if self.size == 64:
            cpu.vectors[self.number] = [*lanes, 0][:2]
        else:
            a, b, c, d = [*lanes, 0, 0, 0][:4]
            cpu.vectors[self.number] = [concatenate(a, b, 32), concatenate(c, d, 32)]


@dataclass(frozen=True, slots=True)
class Lane:
    number: int
    size: int
    index: int

    def read(self, cpu: Arm64) -> Word:
        half, start = divmod(self.size * self.index, 64)
        word = cpu.vectors[self.number][half]
        return word if self.size == 64 else bits(word, start, self.size)

    def write(self, cpu: Arm64, word: Word) -> None:
        half, start = divmod(self.size * self.index, 64)
        halves = cpu.vectors[self.number]
        halves[half] = insert(halves[half], word, start, self.size)


Source: TypeAlias = Register | Shifted | Extended | Immediate
Operand: TypeAlias = Source | Linked | Address | Vector | Lane | str
