"""Look-ups on a scalar engine. Every entry is read, and conditional moves keep the one that is wanted."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

from forge25519.gen.dsl.graph import Node, Op
from forge25519.gen.fields.naturals import Natural, words_in
from forge25519.gen.fields.words import Words
from forge25519.gen.ir import WORD_BYTES, Address, Bank, Space, Value, words_of

Rounds = tuple[Value, range]  # a loop's counter, which runs down to 0, and its rounds


def is_constant(node: Node) -> bool:
    """Whether the node is the same for every input."""
    return node.op in (Op.CONSTANT, Op.ROUND_CONSTANT)


def rounds_of(entries: Sequence[Node], loops: Mapping[Node, Rounds]) -> Rounds | None:
    """Those of the loop with which these constants change, if any does."""
    return next((loops[entry.args[0]] for entry in entries if entry.by_round), None)


def by_counter(entries: Sequence[Node], rounds: Rounds | None) -> Iterator[list[int]]:
    """A table of constants, for each value of the counter from 0 up."""
    for t in reversed(rounds[1] if rounds else range(1)):
        yield [entry.by_round[t] if entry.by_round else entry.value for entry in entries]


class Scanner:
    """Keeps tables of constants in the function's read-only data."""

    def __init__(self, engine: Words) -> None:
        self.engine, self.builder = engine, engine.builder
        self._indices: dict[tuple[object, ...], Value] = {}
        self._start: Value | None = None

    def index(self, bits: Sequence[Value]) -> Value:
        """The number with these secret bits, lowest first."""
        if (key := (self.builder.block, *bits)) not in self._indices:
            parts = (self.engine.bitwise("and", bit, 1 << n) for n, bit in enumerate(bits))
            self._indices[key] = reduce(self.engine.plus, parts)
        return self._indices[key]

    def scan(self, bits: Sequence[Value], table: Sequence[Natural]) -> Natural:
        """The entry with this index."""
        engine, size = self.engine, max(len(entry.words) for entry in table)
        first, *others = ([*entry.words, *[engine.zero] * (size - len(entry.words))] for entry in table)
        words = list(map(engine.load, first))
        for n, entry in enumerate(others, start=1):
            words = engine.select_if_equal(self.index(bits), n, entry, words)
        return Natural(tuple(words), max(entry.max for entry in table))

    def stored(self, entries: Sequence[Node], rounds: Rounds | None) -> list[Natural]:
        """Constants as they lie in memory, which for those of a loop is a place that moves each round."""
        engine, tables = self.engine, list(by_counter(entries, rounds))
        most = max(map(max, tables))
        size, stride = words_in(most), WORD_BYTES * words_in(most) * len(entries)
        words = [word for table in tables for number in table for word in words_of(number, size)]
        if self._start is None:
            with self.builder.before_loops():
                self._start = engine.constants_address()
        pointer = engine.plus(self._start, self.builder.add_constants(words))
        if rounds:
            pointer = engine.plus(pointer, engine.times(rounds[0], self.builder.constant(stride)))
        places = [Address(Space.CONSTANT, pointer, offset) for offset in range(0, stride, WORD_BYTES)]
        values = [Value(Bank.WORD, address=place) for place in places]
        return [Natural(tuple(values[at : at + size]), most) for at in range(0, len(values), size)]
