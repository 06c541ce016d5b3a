"""Tables: entries chosen by secret bits, and constants that change from round to round."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar, overload

from forge25519.gen.dsl.graph import Kind, Op, P
from forge25519.gen.dsl.values import Bit, Fe, Round, select, trace

MAX_INDEX_BITS = 7  # for a table of tuples; the proof tries every index
Entry = TypeVar("Entry", bound=tuple[Any, ...])


class Constants:
    """Field elements that are indexed by an integer, or by a loop's round."""

    def __init__(self, values: Iterable[int]) -> None:
        given = list(values)
        for value in given:
            if not isinstance(value, int):
                raise TypeError(f"Constants holds integers, not {type(value).__name__}")
        self._values = [value % P for value in given]

    def __getitem__(self, index: int | Round) -> Fe:
        if not isinstance(index, Round):
            return Fe.of(self._values[operator.index(index)])
        for position in index.values.values():
            if not 0 <= position < len(self._values):
                raise IndexError(f"there is no constant {position} in a table of {len(self._values)}")
        node = trace(Op.ROUND_CONSTANT, Kind.FIELD, index.node)
        node.by_round = {t: self._values[position] for t, position in index.values.items()}
        return Fe(node)


@overload
def lookup(table: Sequence[Fe | int], bits: Sequence[Bit]) -> Fe: ...
@overload
def lookup(table: Sequence[Entry], bits: Sequence[Bit]) -> Entry: ...
def lookup(table: Sequence[Any], bits: Sequence[Bit]) -> Any:
    """The entry whose index has these bits, lowest first. Every entry is read.

    Lone elements go through a tree of selects. Tuples, such as points, share one index and are scanned.
    """
    if not isinstance(table, Sequence):
        raise TypeError(f"a table is a list of field elements or of tuples, not {type(table).__name__}")
    if not isinstance(bits, Sequence) or not all(isinstance(bit, Bit) for bit in bits):
        raise TypeError("an index is a list of Bits, such as [k[0], k[1]] of a U256")
    if len({len(entry) if isinstance(entry, tuple) else None for entry in table}) > 1:
        raise TypeError("a table's entries must all be field elements, or all be tuples of one length")
    if len(table) != 2 ** len(bits):
        raise ValueError(f"{len(bits)} index bits need {2 ** len(bits)} entries, not {len(table)}")
    if isinstance(table[0], tuple):
        columns = [_scanned(column, bits) for column in zip(*table, strict=True)]
        return getattr(table[0], "_make", tuple)(columns)
    for bit in bits:
        table = [select(bit, odd, even) for even, odd in zip(table[::2], table[1::2], strict=True)]
    return Fe.of(table[0])


def _scanned(column: Sequence[Fe | int], bits: Sequence[Bit]) -> Fe:
    if len(bits) > MAX_INDEX_BITS:
        raise ValueError(f"a table of tuples has at most {2**MAX_INDEX_BITS} entries; split it")
    entries = [Fe.of(entry).node for entry in column]
    for n in range(len(bits)):
        if all(entry is entries[index ^ 1 << n] for index, entry in enumerate(entries)):  # it plays no part
            half = [entry for index, entry in enumerate(column) if not index >> n & 1]
            return _scanned(half, [*bits[:n], *bits[n + 1 :]])
    if len({bit.node for bit in bits if bit.node.op is not Op.CONSTANT}) < max(1, len(bits)):
        return lookup(column, bits)  # some indices cannot occur
    if len({entry.scope for entry in entries if entry.by_round}) > 1:
        return lookup(column, bits)  # a stored table moves with one loop's round only
    return Fe(trace(Op.LOOKUP, Kind.FIELD, *(bit.node for bit in bits), *entries, value=len(bits)))
