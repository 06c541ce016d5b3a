"""Operands, and the table of instruction forms that the verifier accepts."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import TypeAlias, TypeVar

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
Handler = TypeVar("Handler", bound=Callable[..., None])


@dataclass(frozen=True)
class Form:
    execute: Callable[..., None]
    feature: str | None
    maskable: bool


class Forms(dict[tuple[str, tuple[str, ...]], Form]):
    """Maps a mnemonic and its operand kinds to their meaning. Anything absent is not allowed.

    Kinds are r8 to r64, m8 to m512, v128 to v512, k (mask), b64 (broadcast), i (immediate) and a (an
    address that is not accessed). In a shape, `/` separates alternatives and W stands for each width.
    """

    def define(
        self,
        mnemonics: str,
        shapes: str,
        widths: tuple[int, ...] = (32, 64),
        feature: str | None = None,
        maskable: bool = False,
    ) -> Callable[[Handler], Handler]:
        def register(execute: Handler) -> Handler:
            for mnemonic, shape, width in product(mnemonics.split(), shapes.split(" "), widths):
                choices = [kind.split("/") for kind in shape.replace("W", str(width)).split(",") if kind]
                for kinds in product(*choices):
                    self[mnemonic, kinds] = Form(execute, feature, maskable)
            return execute

        return register
