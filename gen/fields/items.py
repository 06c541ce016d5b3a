"""The IFMA engine with an item of its own in each lane. No instruction here moves a word between lanes.

A secret bit is a lane of all ones or zero.
"""

from collections.abc import Callable, Sequence

from forge25519.gen.fields.ifma import LANES, VECTOR_BYTES, Ifma, Vector
from forge25519.gen.fields.words import SIGN, Words
from forge25519.gen.ir import WORD_BITS, WORD_MASK, Address, Bank, Space, Value

_A, _B, _C = 0xF0, 0xCC, 0xAA  # the truth tables of vpternlogq's operands
PAIR = 2 * LANES  # the entries that one permute picks from


class Items(Ifma):
    """Arrays are rows of eight words, one of each item."""

    def __init__(self, words: Words, available: frozenset[str]) -> None:
        super().__init__(words, available)
        self.numbers = {self.zero.value: 0}  # of the constants that are alike in every lane
        self._alike = {0: self.zero}

    def constant(self, lanes: int | Sequence[int]) -> Vector:
        """A row of read-only data. Loads are plentiful and registers are not, so it stays there."""
        if not isinstance(lanes, int):
            return Vector(self.row(self._pool, self.builder.add_constants(lanes)), max(lanes))
        if lanes not in self._alike:
            self._alike[lanes] = vector = self.constant([lanes] * LANES)
            self.numbers[vector.value] = lanes
        return self._alike[lanes]

    def stored(self, words: Sequence[int], rounds: tuple[Value, range] | None) -> list[Value]:
        """Rows of read-only data. A loop gives its counter and rounds, and gets the share of this round."""
        first, count = self.builder.add_constants(words, to_table=bool(rounds)), len(words) // LANES
        pointer = self._pool
        if rounds:
            counter, count = rounds[0], count // len(rounds[1])
            offset = self.words.op("imul.constant", counter, VECTOR_BYTES * count)
            pointer = self.words.op("lea", self.words.op("lea.table"), offset)
        return [self.row(pointer, first + VECTOR_BYTES * n) for n in range(count)]

    def load(self, array: Value, number: int, most: int) -> Vector:
        """A row of an argument, at any alignment."""
        row = Value(Bank.VECTOR, address=Address(Space.ARGUMENT, array, VECTOR_BYTES * number))
        return Vector(self.words.op("vload.unaligned", row), most)

    def store(self, array: Value, number: int, word: Vector) -> None:
        """Write a row of the output, at any alignment."""
        place = Address(Space.ARGUMENT, array, VECTOR_BYTES * number)
        self.builder.store(self.words.isa.forms["vstore.unaligned"], word.value, place)

    def on_stack(self, words: Sequence[Vector]) -> Value:
        """An array that a loop can index."""
        store = self.words.isa.stores[Bank.VECTOR]
        return self.builder.on_stack(store, [word.value for word in words], VECTOR_BYTES, VECTOR_BYTES)

    def subtract(self, a: Vector, b: Vector) -> Vector:
        """a - b, which must not be negative."""
        return Vector(self.words.op("vpsubq", a.value, b.value), a.max) if b.max else a

    def shift_right(self, a: Vector, bits: int) -> Vector:
        return super().shift_right(a, bits) if a.max >> bits else self.zero

    def shift_left(self, a: Vector, bits: int) -> Vector:
        return super().shift_left(a, bits) if a.max else a

    def low_bits(self, a: Vector, bits: int) -> Vector:
        return super().low_bits(a, bits) if a.max >> bits else a

    def bitwise(self, name: str, a: Vector, b: Vector) -> Vector:
        """The "and", "or" or "xor" of two vectors."""
        most = min(a.max, b.max) if name == "and" else 2 ** max(a.max, b.max).bit_length() - 1
        if not a.max or not b.max:
            return self.zero if not most else a if a.max else b
        return Vector(self.words.op("vpandq" if name == "and" else f"vpandq.{name}", a.value, b.value), most)

    def _ternary(self, function: Callable[[int, int, int], int], a: Vector, b: Vector, c: Vector) -> Value:
        return self.words.op("vpandq.ternary", a.value, b.value, c.value, function(_A, _B, _C) & 0xFF)

    def select(self, bit: Vector, if_set: Vector, if_clear: Vector) -> Vector:
        """One of two words."""
        if if_set.value is if_clear.value:
            return if_set
        value = self._ternary(lambda a, b, c: b & a | ~b & c, if_set, bit, if_clear)
        return Vector(value, max(if_set.max, if_clear.max))

    def look_up(self, words: Sequence[Vector], bits: Sequence[Vector]) -> Vector:
        """The word whose index has these bits, lowest first, by a tree of selects."""
        if not bits:
            return words[0]
        half = len(words) // 2
        if_set, if_clear = (self.look_up(each, bits[:-1]) for each in (words[half:], words[:half]))
        return self.select(bits[-1], if_set, if_clear)

    def bit(self, word: Vector, position: int) -> Vector:
        """One bit of a word."""
        return self._sign(self.shift_left(word, SIGN - position).value if position < SIGN else word.value)

    def bit_at(self, array: Value, position: Value) -> Vector:
        """The bit of an array on the stack at a public position."""
        words = self.words
        assert VECTOR_BYTES == WORD_BITS, "a row's offset is the position of its bit 0"
        word = words.op("vload.indexed", words.bitwise("and", position, -WORD_BITS), array)
        count = words.op("vpermq.broadcast", words.bitwise("and", words.bitwise("xor", position, -1), SIGN))
        return self._sign(words.op("vpsllq.variable", word, count))

    def is_zero(self, word: Vector) -> Vector:
        """The bit word = 0."""
        less = Vector(self.words.op("vpsubq", word.value, self.constant(1).value), WORD_MASK)
        return self._sign(self._ternary(lambda a, b, _: a & ~b, less, word, word))

    def _sign(self, word: Value) -> Vector:
        return Vector(self.words.op("vpsrlq.signed", word, SIGN), WORD_MASK)

    def index(self, bits: Sequence[Vector]) -> Vector:
        """The number with these bits, lowest first."""
        total = self.bitwise("and", bits[0], self.constant(1))
        for n, bit in enumerate(bits[1:], start=1):
            value = self._ternary(lambda a, b, c: a | b & c, total, bit, self.constant(1 << n))
            total = Vector(value, 2 ** (n + 1) - 1)
        return total

    def entry(self, index: Vector | None, rows: Sequence[Value], most: int) -> Vector:
        """Each item's word of a table of one or two rows; with no index, of a row that is all alike."""
        if index is None:
            return Vector(self.words.op("vload", *rows), most)
        if len(rows) == 1:
            return Vector(self.words.op("vpermq", index.value, *rows), most)
        return Vector(self.words.op("vpermq.two", rows[0], index.value, rows[1]), most)
