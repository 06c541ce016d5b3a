"""Unsigned numbers of several words, each with an upper bound that says which carries can happen."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from forge25519.gen.fields.words import TwoChains, Words
from forge25519.gen.ir import WORD_BITS, WORD_MASK, Value, words_of


def words_in(maximum: int) -> int:
    """How many words a number up to this needs."""
    return max(1, -(-maximum.bit_length() // WORD_BITS))


@dataclass(frozen=True)
class Natural:
    """Words, lowest first, whose value is at most `max`."""

    words: tuple[Value, ...]
    max: int

    def part(self, start: int, stop: int | None = None) -> "Natural":
        """The number in some of the words."""
        words = self.words[start:stop]
        if len(words) == 1 and words[0].constant is not None:
            return Natural(words, words[0].constant)
        return Natural(words, min(self.max >> WORD_BITS * start, 2 ** (WORD_BITS * len(words)) - 1))


class Piece(NamedTuple):
    """A number that counts from word `offset` up."""

    offset: int
    number: Natural


class Row(NamedTuple):
    """A one-word multiplier times a number, counting from word `offset` up."""

    multiplier: Natural
    multiplicand: Natural
    offset: int = 0

    @property
    def max(self) -> int:
        """The bound on what it adds."""
        return self.multiplier.max * self.multiplicand.max << WORD_BITS * self.offset


class Naturals:
    """Multi-word arithmetic on any scalar engine."""

    def __init__(self, engine: Words) -> None:
        self.engine = engine
        self._chains = engine if isinstance(engine, TwoChains) else None
        self.zero = self.constant(0)

    def constant(self, number: int) -> Natural:
        """A known number."""
        words = words_of(number, words_in(number))
        return Natural(tuple(map(self.engine.builder.constant, words)), number)

    def padded(self, a: Natural, size: int) -> tuple[Value, ...]:
        """Exactly `size` words: the number mod 2^(64 size)."""
        return (a.words + (self.engine.zero,) * size)[:size]

    def bounded(self, words: Sequence[Value], maximum: int) -> Natural:
        """The number in these words, less those that the bound shows to be zero."""
        return Natural(tuple(words[: words_in(maximum)]), maximum)

    def add(self, a: Natural, b: Natural) -> Natural:
        """a + b. The carry chain starts at the first word that both have."""
        size, zero = words_in(a.max + b.max), self.engine.zero
        x, y = self.padded(a, size), self.padded(b, size)
        start = next((n for n in range(size) if x[n] is not zero and y[n] is not zero), size)
        low = [y[n] if x[n] is zero else x[n] for n in range(start)]
        return Natural(
            (*low, *(self.engine.add(x[start:], y[start:])[0] if start < size else ())), a.max + b.max
        )

    def wrapping_subtract(self, a: Natural, b: Natural, size: int) -> tuple[list[Value], Value]:
        """a - b mod 2^(64 size), and the borrow."""
        return self.engine.subtract(self.padded(a, size), self.padded(b, size))

    def shift_left(self, a: Natural, bits: int) -> Piece:
        """a 2^bits."""
        offset, bits = divmod(bits, WORD_BITS)
        if not bits:
            return Piece(offset, a)
        middle = [
            self.engine.window(hi, lo, WORD_BITS - bits) for lo, hi in zip(a.words, a.words[1:], strict=False)
        ]
        ends = (
            self.engine.shift_left(a.words[0], bits),
            self.engine.shift_right(a.words[-1], WORD_BITS - bits),
        )
        return Piece(offset, self.bounded((ends[0], *middle, ends[1]), a.max << bits))

    def layers(self, pieces: Iterable[Piece]) -> list[Natural]:
        """Lay pieces end to end in as few numbers as possible; that much of their sum is free."""
        layers: list[Natural] = []
        for offset, piece in sorted(pieces, key=lambda piece: piece.offset):
            fitting = [n for n, layer in enumerate(layers) if len(layer.words) <= offset]
            if not fitting:
                layers.append(Natural((), 0))
            n = fitting[0] if fitting else -1
            maximum = layers[n].max + (piece.max << WORD_BITS * offset)
            layers[n] = Natural(self.padded(layers[n], offset) + piece.words, maximum)
        return layers

    def total(self, numbers: Iterable[Natural]) -> Natural:
        """The sum, added in this order."""
        result = self.zero
        for number in numbers:
            result = self.add(result, number)
        return result

    def word_product(self, a: Natural, b: Natural, *, in_chain: bool = False) -> Natural:
        """The product of two words. Inside a carry chain, only the wide multiply spares the flags."""
        [x], [y], maximum = a.words, b.words, a.max * b.max
        if x.constant is not None and y.constant is not None:
            return self.constant(maximum)
        if maximum == 0 or 1 in (x.constant, y.constant):
            return self.zero if maximum == 0 else b if x.constant == 1 else a
        if maximum <= WORD_MASK and not in_chain:
            return Natural((self.engine.times(x, y),), maximum)
        return self.bounded(self.engine.wide_product(x, y), maximum)

    def _products(self, row: Row, *, in_chain: bool = False) -> Iterator[Piece]:
        for n in range(len(row.multiplicand.words)):
            word = row.multiplicand.part(n, n + 1)
            yield Piece(row.offset + n, self.word_product(row.multiplier, word, in_chain=in_chain))

    def accumulate(
        self, start: Natural, rows: Sequence[Row], topic: str, word: Natural | None = None
    ) -> Natural:
        """start + the rows + a one-word number, in the way that the plan chooses for `topic`."""
        ways = ("two chains",) * bool(self._chains) + ("alternate", "rows", "columns", "layers")
        way = self.engine.choices.pick(topic, ways)
        extra = [Piece(0, word)] if word else []
        maximum = start.max + sum(row.max for row in rows) + (word.max if word else 0)
        if way == "columns":
            return self.bounded(self._by_columns(start, rows, extra, words_in(maximum)), maximum)
        if way == "layers":
            products = [product for row in rows for product in self._products(row)]
            return self.bounded(self.total((*self.layers(extra + products)[::-1], start)).words, maximum)
        result = start
        for row in rows:
            if self._chains and way == "two chains" and result.max:
                result = self._add_row(self._chains, result, row, extra[0].number if extra else self.zero)
            else:
                # Every other product of a row forms one number. The one that reaches highest goes first,
                # so that the other's carry has a word to land in.
                layers = sorted(self.layers([*self._products(row), *extra]), key=lambda n: -len(n.words))
                result = self.total((result, self.total(layers)) if way == "rows" else (result, *layers))
            extra = []
        return self.bounded(result.words, min(maximum, result.max))

    def _add_row(self, chains: TwoChains, start: Natural, row: Row, word: Natural) -> Natural:
        maximum = start.max + row.max + word.max
        assert not (word.max and row.offset), "the spare place on the second chain is at the row's first word"

        def columns() -> Iterator[tuple[Value, Value, Value]]:
            products, high = self._products(row, in_chain=True), word.words[0]
            for n, total in enumerate(self.padded(start, words_in(maximum))):
                product = next(products, None) if n >= row.offset else None
                low, next_high = self.padded(product.number if product else self.zero, 2)
                yield total, low, high
                high = next_high

        return Natural(tuple(chains.add_three(columns())), maximum)

    def _by_columns(self, start: Natural, rows: Sequence[Row], extra: list[Piece], size: int) -> list[Value]:
        """Product scanning: one running sum of three words, whose lowest is done after each column."""
        terms = [(row.offset + n, row, n) for row in rows for n in range(len(row.multiplicand.words))]
        terms.sort(key=lambda term: term[0])
        columns = {column: list(group) for column, group in groupby(terms, key=lambda term: term[0])}
        running, words = self.total(piece.number for piece in extra), []
        for column in range(size):
            if column < len(start.words):
                running = self.add(running, start.part(column, column + 1))
            for _, row, n in columns.get(column, ()):
                running = self.add(
                    running, self.word_product(row.multiplier, row.multiplicand.part(n, n + 1))
                )
            words.append(running.words[0])
            running = running.part(1) if len(running.words) > 1 else self.zero
        return words

    def multiply(self, a: Natural, b: Natural) -> Natural:
        """Schoolbook multiplication, a row for each word of the shorter number."""
        if (
            len(a.words) == len(b.words)
            and self.engine.choices.here("rows from", ("left", "right")) == "right"
        ):
            a, b = b, a
        a, b = sorted((a, b), key=lambda number: len(number.words))
        rows = [Row(a.part(n, n + 1), b, n) for n in range(len(a.words))]
        product = self.accumulate(self.zero, rows, "multiply")
        return self.bounded(product.words, min(product.max, a.max * b.max))

    def square(self, a: Natural) -> Natural:
        """Each cross product once, doubled, plus the squares of the words."""
        size = len(a.words)
        if size == 1:
            return self.word_product(a, a)
        digits = [a.part(n, n + 1) for n in range(size)]
        rows = [Row(digits[n], a.part(n + 1), 2 * n + 1) for n in range(size - 1)]
        cross = self.accumulate(self.zero, rows, "square")
        squares = (self.padded(self.word_product(digit, digit, in_chain=True), 2) for digit in digits)
        diagonal = (word for square in squares for word in square)
        ways = ("two chains",) * bool(self._chains) + ("double first", "double last")
        way = self.engine.choices.pick("diagonal", ways)
        if self._chains and way == "two chains":
            columns = ((word, word, next(diagonal)) for word in self.padded(cross, 2 * size))
            return self.bounded(self._chains.add_three(columns), a.max**2)
        doubled = self.add(cross, cross) if way == "double first" else None
        rest = Natural(tuple(diagonal), sum(d.max**2 << 2 * WORD_BITS * n for n, d in enumerate(digits)))
        return self.bounded(self.total((doubled, rest) if doubled else (rest, cross, cross)).words, a.max**2)
