"""What the limb algorithms ask of a scalar engine: operations on 64-bit words."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar

from forge25519.gen.choices import Choices
from forge25519.gen.ir import (
    WORD_BITS,
    WORD_BYTES,
    WORD_MASK,
    Address,
    Bank,
    Block,
    Builder,
    Instr,
    Space,
    Value,
)
from forge25519.gen.isa import Isa

SIGN = WORD_BITS - 1


class Words(ABC):
    """A scalar engine. A carry is a flag, so it must be used before anything else is emitted.

    A secret bit is a word of all zeros or all ones.
    """

    name: ClassVar[str]
    isa: ClassVar[Isa]
    features: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, builder: Builder, choices: Choices) -> None:
        self.builder, self.choices = builder, choices
        self.zero = builder.constant(0)

    def emit(self, form: str, *operands: Value | int) -> tuple[Value, ...]:
        """Append an instruction, with integers for constants, and return its results."""
        values = [self.builder.constant(x) if isinstance(x, int) else x for x in operands]
        return self.builder.emit(self.isa.forms[form], *values)

    def op(self, form: str, *operands: Value | int) -> Value:
        """Append an instruction and return its first result."""
        return self.emit(form, *operands)[0]

    def load(self, word: Value) -> Value:
        """Read a word from memory now, not where it is used."""
        return self.builder.emit(self.isa.loads[Bank.WORD], word)[0] if word.address else word

    def write(self, output: Value, words: Sequence[Value]) -> None:
        """Store the result behind the caller's pointer."""
        for n, word in enumerate(words):
            self.builder.store(
                self.isa.stores[Bank.WORD], word, Address(Space.ARGUMENT, output, WORD_BYTES * n)
            )

    def absolute_difference(self, a: Sequence[Value], b: Sequence[Value]) -> tuple[list[Value], Value]:
        """The words of |a - b|, and the secret bit a < b."""
        words, borrow = self.subtract(a, b)
        negative = self.on_borrow(borrow, WORD_MASK)
        flipped = [self.bitwise("xor", word, negative) for word in words]
        return self.subtract(flipped, [negative] * len(words))[0], negative

    def add_shifted(self, a: Value, b: Value, bits: int) -> Value:
        """a + b 2^bits mod 2^64."""
        return self.plus(a, self.shift_left(b, bits))

    def signed_field(self, word: Value, start: int, bits: int) -> Value:
        """Some bits of a word, as a signed number."""
        return self.shift_right(
            self.shift_left(word, WORD_BITS - start - bits), WORD_BITS - bits, signed=True
        )

    def at(self, place: str) -> None:
        """Name what follows, both in the listing and in the plan's choices."""
        self.builder.note = self.choices.place = place

    def start_block(self, label: str, title: str) -> Block:
        """Begin the next block, with choices of its own."""
        self.choices.block = self.builder.start_block(label, title).label
        return self.builder.block

    def open_loop(self, label: str, title: str, rounds: int, first: Sequence[Value]) -> list[Value]:
        """Begin a loop with choices of its own, and return its variables, which start as `first`."""
        variables = self.builder.open_loop(label, title, rounds, first)
        self.choices.block = self.builder.block.label
        return variables

    def close_loop(self, counter: Value, updates: dict[Value, Value], rounds: int = 1) -> None:
        """Count down by the rounds of one pass, and go again unless that ends below 0."""
        remaining, is_below = self.count_down(counter, rounds)
        self.builder.close_loop({**updates, counter: remaining}, self.isa.forms["branch"], is_below)

    def skip(self, *is_below: Value) -> Block:
        """End the block with a jump ahead, always or on `count_down`'s flag. The caller sets its target."""
        form = self.isa.forms["branch.below" if is_below else "branch.always"]
        self.builder.block.branch = Instr(form, (), is_below, self.builder.note)
        return self.builder.block

    @abstractmethod
    def add(
        self, a: Sequence[Value], b: Sequence[Value], bit: Value | None = None
    ) -> tuple[list[Value], Value]:
        """The words of a + b, plus 1 if a secret bit is set, and the carry out."""

    @abstractmethod
    def subtract(self, a: Sequence[Value], b: Sequence[Value]) -> tuple[list[Value], Value]:
        """The words of a - b, and the borrow out."""

    @abstractmethod
    def on_carry(self, carry: Value, number: int) -> Value:
        """The number if an addition carried, else 0."""

    @abstractmethod
    def on_borrow(self, borrow: Value, number: int) -> Value:
        """The number if a subtraction borrowed, else 0."""

    @abstractmethod
    def select_on_borrow(self, borrow: Value, if_so: Sequence[Value], if_not: Sequence[Value]) -> list[Value]:
        """One of two lists of words, by whether a subtraction borrowed."""

    @abstractmethod
    def plus(self, a: Value, b: Value | int) -> Value:
        """a + b mod 2^64."""

    @abstractmethod
    def times(self, a: Value, b: Value, addend: int = 0) -> Value:
        """a b + addend mod 2^64."""

    @abstractmethod
    def wide_product(self, a: Value, b: Value) -> tuple[Value, Value]:
        """The low and high words of a b. A run of products should share `a`."""

    @abstractmethod
    def bitwise(self, operation: str, a: Value, b: Value | int) -> Value:
        """a "and", "or" or "xor" b."""

    @abstractmethod
    def shift_left(self, a: Value, bits: int) -> Value:
        """a 2^bits mod 2^64."""

    @abstractmethod
    def shift_right(self, a: Value, bits: int, *, signed: bool = False) -> Value:
        """floor(a / 2^bits)."""

    @abstractmethod
    def window(self, high: Value, low: Value, start: int) -> Value:
        """The 64 bits of high:low from bit `start`, which is 1 to 63."""

    @abstractmethod
    def split_top_bit(self, high: Value, low: Value) -> tuple[Value, Value]:
        """high:low divided by 2^63: the quotient, which must fit, and the remainder."""

    @abstractmethod
    def select(self, bit: Value, if_set: Sequence[Value], if_clear: Sequence[Value]) -> list[Value]:
        """One of two lists of words."""

    @abstractmethod
    def select_by_sign(self, word: Value, if_set: Sequence[Value], if_clear: Sequence[Value]) -> list[Value]:
        """One of two lists of words, by bit 63 of a word."""

    @abstractmethod
    def select_if_equal(
        self, word: Value, number: int, if_so: Sequence[Value], if_not: Sequence[Value]
    ) -> list[Value]:
        """One of two lists of words, by whether a word is this small number."""

    @abstractmethod
    def constants_address(self) -> Value:
        """A pointer to the function's read-only data."""

    @abstractmethod
    def bit_at(self, array: Value, position: Value) -> Value:
        """The bit of an array on the stack at a public position."""

    @abstractmethod
    def divstep(self, d: Value, half_f: Value, g: Value) -> tuple[Value, Value, Value]:
        """One divstep on signed words, with d = -delta - 1/2 and f = 2 half_f + 1."""

    @abstractmethod
    def count_down(self, counter: Value, count: int) -> tuple[Value, Value]:
        """A public counter less a small number, and the flag that says whether that is below 0."""


class TwoChains(Words):
    """A scalar engine that can keep two carries at once."""

    @abstractmethod
    def add_three(self, columns: Iterable[tuple[Value, Value, Value]]) -> list[Value]:
        """Add three numbers word by word. The sum must fit."""
