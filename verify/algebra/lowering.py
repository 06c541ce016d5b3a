"""Turns terms into a system of integer equations, with no bit-vectors left."""

import re
from collections.abc import Iterable

from forge25519.verify.algebra.arithmetic import ZERO, Arithmetic, Bounded, constant, trailing_zeros
from forge25519.verify.algebra.polynomial import Poly
from forge25519.verify.algebra.system import Conjunction
from forge25519.verify.report import Undecided
from forge25519.verify.terms import Symbol, Term, Word, cone

MAX_TERMS = 20_000


class Lowering(Arithmetic):
    """Builds `system` for the words asked for, stopping at those declared as leaves."""

    def __init__(self) -> None:
        super().__init__()
        self._values: dict[Term, Bounded] = {}
        self._conjunctions: dict[frozenset[Poly], Bounded] = {}
        self._unmixed: dict[Poly, dict[Poly, Bounded]] = {}  # x ^ y -> {x: y, y: x}

    def __contains__(self, word: Word) -> bool:
        return word in self._values

    def leaf(self, word: Word, high: int) -> Bounded:
        """Forget how a word was computed, remembering only that it lies in [0, high]."""
        if isinstance(word, int):
            return constant(word)
        if word not in self._values:
            self._values[word] = self.variable(0, high)[1]
        return self._values[word]

    def lower(self, words: Iterable[Word]) -> list[Bounded]:
        words = list(words)
        order = cone(words, self._values)
        if len(order) > MAX_TERMS:
            raise Undecided(f"depends on more than {MAX_TERMS:,} operations; give hints that split it up")
        for term in order:
            if term not in self._values:
                self.origin = term.origin
                self._values[term] = self.tightened(self._translate(term))
        return [self._value(word) for word in words]

    def _value(self, word: Word) -> Bounded:
        return constant(word) if isinstance(word, int) else self._values[word]

    def _translate(self, term: Term) -> Bounded:
        if isinstance(term, Symbol):
            return self.variable(0, (1 << term.width) - 1)[1]
        if (low_product := self._low_product(term)) is not None:
            return low_product
        match term.op, [self._value(arg) for arg in term.args]:
            case "add", [a, b]:
                return a.plus(b)
            case "sub", [a, b]:
                return a.plus(b, -1)
            case "mul", [a, b]:
                return self.product(a, b)
            case "bits", [a, start, count]:
                return self.field(a, start.low, count.low)
            case "concatenate", [low, high, width]:
                return low.plus(high, 1 << width.low)
            case "nonzero", [a]:
                length = a.high.bit_length()
                return self.split(a.plus(constant((1 << length) - 1)), length)[1]
            case "select", [index, *options]:
                return self.select(index, options)
            case "and" | "or" | "xor", [a, b]:
                return self._bitwise(term.op, a, b)
        raise Undecided("depends on an address", term.origin)

    def _low_product(self, term: Term) -> Bounded | None:
        """(c x mod 2^w) & (2^n - 1) through x mod 2^n, so that it meets other products of those low bits."""
        if term.op != "and" or not isinstance(mask := term.args[1], int) or mask & mask + 1:
            return None
        count, inner = mask.bit_length(), term.args[0]
        while isinstance(inner, Term) and inner.op == "bits" and inner.args[1] == 0:
            inner, _, width = inner.args
            if not isinstance(width, int) or width < count:
                return None
        if not isinstance(inner, Term) or inner.op != "mul" or not all(map(self._is_known, inner.args)):
            return None
        factor, word = sorted(map(self._value, inner.args), key=lambda value: value.high - value.low)
        if factor.low != factor.high:
            return None
        return self.field(self.product(self.field(word, 0, count), factor), 0, count)

    def _is_known(self, word: Word) -> bool:
        return isinstance(word, int) or word in self._values

    def _bitwise(self, op: str, a: Bounded, b: Bounded) -> Bounded:
        if min(a.low, b.low) < 0:
            raise Undecided("applies a bitwise operation to a negative number", self.origin)
        if a.low == a.high:
            a, b = b, a
        ones = (1 << max(a.high, b.high).bit_length()) - 1
        if b.low == b.high:
            if op == "and":
                return self._masked(a, b.low)
            either = self._masked(a, ones - b.low).plus(b)
            return either if op == "or" else either.plus(self._masked(a, b.low), -1)
        # Compilers write a choice as ((x ^ y) & mask) ^ x.
        for mixed, other in ((a, b), (b, a)):
            if op == "xor" and other.poly in self._unmixed.get(mixed.poly, ()):
                return self._unmixed[mixed.poly][other.poly]
        for bit in (self.only_bit(a), self.only_bit(b), *(self._chooser(each) for each in (a, b))):
            if bit is not None:
                cases = zip(self._cases(a, bit), self._cases(b, bit), strict=True)
                return self.choose(bit, *(self._bitwise(op, *pair) for pair in cases))
        both = self._conjunction(a, b)
        if op == "and":
            return both
        result = a.plus(b).plus(both, -1 if op == "or" else -2)
        if op == "xor":
            self._unmixed[result.poly] = {a.poly: b, b.poly: a}
        return Bounded(result.poly, max(result.low, 0), min(result.high, ones))

    def _chooser(self, value: Bounded) -> int | None:
        """The bit that made the value, if that is a word under a mask."""
        bit, *cases = self.choices.get(value.poly, (None,))
        return bit if ZERO in cases else None

    def _cases(self, value: Bounded, bit: int) -> list[Bounded]:
        """The value if the bit is 0, and if it is 1."""
        if self.only_bit(value) == bit:
            return [constant(value.poly.at({bit: case})) for case in (0, 1)]
        if self._chooser(value) == bit:
            return list(self.choices[value.poly][1:])
        return [value, value]

    def _masked(self, value: Bounded, mask: int) -> Bounded:
        result = ZERO
        for run in re.finditer("1+", f"{mask:b}"[::-1]):
            result = result.plus(self.field(value, run.start(), len(run[0])), 1 << run.start())
        return result

    def _conjunction(self, a: Bounded, b: Bounded) -> Bounded:
        for upper, lower in ((a, b), (b, a)):
            if lower.high >> min(map(trailing_zeros, upper.poly.terms.values())) == 0:
                return ZERO
        key = frozenset((a.poly, b.poly))
        if key not in self._conjunctions:
            variable, self._conjunctions[key] = self.variable(0, min(a.high, b.high))
            self.system.steps.append(Conjunction(a.poly, b.poly, variable))
        return self._conjunctions[key]
