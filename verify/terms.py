"""Words: Python integers where a value is known, shared terms over unbounded integers where it is not.

Instruction semantics are ordinary arithmetic on words, so one definition runs both concretely and
symbolically. Terms are only folded, never rearranged: a word that a hint names stays visible in its users.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import TypeAlias
from zlib import crc32

# What a term depends on. Addresses and the caller's leftover registers have no taint.
KEY = 1  # the scalar, whose bits steer a ladder
DATA = 2  # every other input


class Term:
    """`op` applied to `args`. `origin` is the instruction that first computed it."""

    __slots__ = ("args", "op", "origin", "pool", "taint")

    def __init__(self, pool: Pool, op: str, args: tuple[Word, ...], taint: int) -> None:
        self.pool = pool
        self.op = op
        self.args = args
        self.taint = taint
        self.origin = pool.instruction

    def __add__(self, other: Word) -> Word:
        return self if other == 0 else self.pool.term("add", self, other)

    def __sub__(self, other: Word) -> Word:
        if other is self:
            return 0
        return self if other == 0 else self.pool.term("sub", self, other)

    def __rsub__(self, other: int) -> Word:
        return self.pool.term("sub", other, self)

    def __mul__(self, other: Word) -> Word:
        if other == 0:
            return 0
        return self if other == 1 else self.pool.term("mul", self, other)

    def __and__(self, other: Word) -> Word:
        return other if other == 0 or other is self else self.pool.term("and", self, other)

    def __or__(self, other: Word) -> Word:
        return self if other == 0 or other is self else self.pool.term("or", self, other)

    def __xor__(self, other: Word) -> Word:
        if other is self:
            return 0
        return self if other == 0 else self.pool.term("xor", self, other)

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__

    def bits(self, start: int, count: int) -> Word:
        if self.op == "bits":
            size = self.args[2]
            assert isinstance(size, int)
            if start >= size or (start == 0 and count >= size):
                return 0 if start else self
        if self.op != "concatenate":
            return self.pool.term("bits", self, start, count)
        # Looking inside keeps a counter public when it shares a register or a stack slot with a secret.
        low, high, width = self.args
        assert isinstance(width, int)
        if start >= width:
            return bits(high, start - width, count)
        below = min(count, width - start)
        rest = bits(high, 0, count - below) if count > below else 0
        return concatenate(bits(low, start, below), rest, below)


Word: TypeAlias = int | Term


class Symbol(Term):
    """An arbitrary integer in [0, 2^width)."""

    __slots__ = ("name", "width")

    def __init__(self, pool: Pool, name: str, width: int, taint: int) -> None:
        super().__init__(pool, "symbol", (), taint)
        self.name = name
        self.width = width


class Pool:
    """Makes each distinct term once, so that equal computations are the same object."""

    def __init__(self) -> None:
        self.instruction: int | None = None
        self.controls: dict[Term, Symbol] = {}
        self._terms: dict[tuple[str, tuple[Word, ...]], Term] = {}
        self._symbols: dict[str, Symbol] = {}

    def symbol(self, name: str, width: int = 64, taint: int = DATA) -> Symbol:
        if name not in self._symbols:
            self._symbols[name] = Symbol(self, name, width, taint)
        return self._symbols[name]

    def leftover(self, register: str, width: int = 64) -> Word:
        """What the caller happened to leave in a register."""
        return self.symbol(f"the caller's {register}", width, taint=0)

    def term(self, op: str, *args: Word) -> Word:
        known = self._terms.get((op, args))
        if known is not None:
            return known
        taint = 0
        for arg in args:
            taint |= taint_of(arg)
        if taint == KEY | DATA and op != "concatenate":
            return self.term(op, *map(self.without_key, args))
        made = self._terms[op, args] = Term(self, op, args, taint)
        return made

    def without_key(self, word: Word) -> Word:
        """Stand a numbered control symbol in for a word that depends on the key alone.

        Rounds that differ only in which key bits they read thereby compute the very same terms.
        A control symbol means nothing until it is replaced by the value of the word it stands for.
        """
        if isinstance(word, int) or not word.taint & KEY:
            return word
        if word.taint & DATA:
            return self.term(word.op, *map(self.without_key, word.args))
        if word not in self.controls:
            self.controls[word] = self.symbol(f"control {len(self.controls)}")
        return self.controls[word]


class ConcretePool(Pool):
    """For runs on numbers, in which even the caller's leftovers have values."""

    def __init__(self, seed: int = 0) -> None:
        super().__init__()
        self._seed = seed

    def leftover(self, register: str, width: int = 64) -> Word:
        return crc32(register.encode(), self._seed) ** 3 % (1 << width)


def taint_of(word: Word) -> int:
    return 0 if isinstance(word, int) else word.taint


def bits(word: Word, start: int, count: int) -> Word:
    """floor(word / 2^start) mod 2^count."""
    return word >> start & (1 << count) - 1 if isinstance(word, int) else word.bits(start, count)


def concatenate(low: Word, high: Word, width: int) -> Word:
    """low + high * 2^width, for a low part of at most `width` bits."""
    if isinstance(high, Term):
        return high.pool.term("concatenate", low, high, width)
    if isinstance(low, Term) and high:
        return low.pool.term("concatenate", low, high, width)
    return low + (high << width)


def insert(word: Word, piece: Word, start: int, count: int) -> Word:
    """A 64-bit word with `count` bits from `start` on replaced."""
    end = start + count
    upper = concatenate(piece, bits(word, end, 64 - end), count) if end < 64 else piece
    return concatenate(bits(word, 0, start), upper, start) if start else upper


def signed(word: Word, width: int) -> Word:
    """The two's complement reading of a `width`-bit word."""
    return word - bits(word, width - 1, 1) * (1 << width)


def nonzero(word: Word) -> Word:
    """1 if the word, which is not negative, differs from 0; else 0."""
    return int(word != 0) if isinstance(word, int) else word.pool.term("nonzero", word)


def select(index: Word, *options: Word) -> Word:
    """options[index], for an index that is in range."""
    if isinstance(index, int):
        return options[index]
    if options.count(options[0]) == len(options):
        return options[0]
    return index.pool.term("select", index, *options)


OPERATIONS: dict[str, Callable[..., Word]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "bits": bits,
    "concatenate": concatenate,
    "nonzero": nonzero,
    "select": select,
}


def cone(roots: Iterable[Word], stop: Container[Term] = ()) -> list[Term]:
    """The terms that the roots depend on, arguments first, looking no further than `stop`."""
    order: list[Term] = []
    seen: set[Term] = set()
    stack = [(root, False) for root in reversed(list(roots)) if isinstance(root, Term)]
    while stack:
        term, finished = stack.pop()
        if finished:
            order.append(term)
        elif term not in seen:
            seen.add(term)
            stack.append((term, True))
            if term not in stop:
                stack.extend((arg, False) for arg in reversed(term.args) if isinstance(arg, Term))
    return order


def substitute(order: Sequence[Term], given: Mapping[Term, Word]) -> dict[Term, Word]:
    """Recompute a cone with some of its terms replaced."""
    words: dict[Term, Word] = dict(given)
    for term in order:
        if term not in words:
            args = [arg if isinstance(arg, int) else words[arg] for arg in term.args]
            if args:
                term.pool.instruction = term.origin
            words[term] = OPERATIONS[term.op](*args) if args else term
    return words
