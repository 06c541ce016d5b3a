"""What radix 2^25.5 asks of an engine: limbs of 32 bits, and columns of 64 that sum their products."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from forge25519.gen.fields.words import Words
from forge25519.gen.ir import WORD_BITS, WORD_MASK, Value

LIMB_BITS = WORD_BITS // 2
LIMB_MASK = (1 << LIMB_BITS) - 1


@dataclass(frozen=True)
class Limb:
    """A limb in a register, which it may share with its even or odd neighbour."""

    value: Value
    odd: bool
    max: int

    def __post_init__(self) -> None:
        assert self.max <= LIMB_MASK, "a limb would overflow"


@dataclass(frozen=True)
class Column:
    """A number up to `max`. With `bits` it is only that many low bits: what is above has been carried."""

    value: Value
    max: int
    bits: int | None = None

    def __post_init__(self) -> None:
        assert self.max <= WORD_MASK, "a column would overflow"


Limbs = Sequence[Limb]


class Narrow(ABC):
    """An engine for 32-bit products. It picks instructions; the caller keeps the bounds."""

    name: ClassVar[str]
    per_register: ClassVar[int]  # limbs of one element

    def __init__(self, words: Words) -> None:
        self.words, self.builder, self.choices, self.op = words, words.builder, words.choices, words.op

    def limbs(self, registers: Sequence[Value], bounds: Sequence[int]) -> Limbs:
        """The limbs in these registers."""
        return [Limb(registers[k // self.per_register], bool(k % 2), bound) for k, bound in enumerate(bounds)]

    def registers(self, limbs: Limbs) -> list[Value]:
        """The registers that hold these limbs."""
        return [limb.value for limb in limbs[:: self.per_register]]

    @abstractmethod
    def constant(self, limbs: Sequence[int]) -> Limbs:
        """Known limbs."""

    @abstractmethod
    def add(self, a: Value, b: Value) -> Value:
        """a + b, limb by limb."""

    @abstractmethod
    def subtract(self, a: Value, b: Value) -> Value:
        """a - b, limb by limb."""

    @abstractmethod
    def select(self, bit: Value, if_set: Sequence[Value], if_clear: Sequence[Value]) -> list[Value]:
        """One of two lists of registers, by a secret bit: a word of all ones or all zeros."""

    @abstractmethod
    def scale(self, limb: Limb, factors: tuple[int, int]) -> Value:
        """The limb's register, with an even limb times the first factor and an odd one times the second."""

    @abstractmethod
    def multiply_add(self, total: Value | None, a: Limb, b: Limb) -> Value:
        """total + a b. If one of them has to move first, that is `a`."""

    @abstractmethod
    def low_bits(self, column: Value, bits: int) -> Value:
        """column mod 2^bits."""

    @abstractmethod
    def carry(self, total: Value, column: Column, bits: int, factor: int) -> Value:
        """total + factor floor(column / 2^bits)."""

    @abstractmethod
    def narrow(self, columns: Sequence[Column]) -> list[Value]:
        """Registers with these numbers as limbs."""
