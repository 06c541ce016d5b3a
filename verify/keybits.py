"""Evaluates words that depend on the key when only a few of its bits are known."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from forge25519.verify.terms import OPERATIONS, Symbol, Term


class Partial(NamedTuple):
    """A two's complement integer of which the bits in `known` are those of `value`; its others are 0."""

    known: int
    value: int

    @property
    def is_exact(self) -> bool:
        return self.known == -1

    @property
    def zeros(self) -> int:
        return self.known & ~self.value


def evaluate(order: Sequence[Term], key: Sequence[Symbol], key_bits: Mapping[int, int]) -> dict[Term, int]:
    """Those terms of a cone whose value the given bits decide."""
    partials: dict[Term, Partial] = {}
    for at, symbol in enumerate(key):
        here = {bit - 64 * at: value for bit, value in key_bits.items() if bit // 64 == at}
        known, value = sum(1 << bit for bit in here), sum(value << bit for bit, value in here.items())
        partials[symbol] = Partial(known | -1 << 64, value)
    for term in order:
        if term not in partials:
            args = [Partial(-1, arg) if isinstance(arg, int) else partials[arg] for arg in term.args]
            partials[term] = apply(term.op, args)
    return {term: partial.value for term, partial in partials.items() if partial.is_exact}


def apply(op: str, args: Sequence[Partial]) -> Partial:
    if not args:
        return Partial(0, 0)
    if op == "select":
        index, *options = args
        return options[index.value] if index.is_exact else reduce(_common, options)
    known = -1 if all(arg.is_exact for arg in args) else _known_bits(op, args)
    value = OPERATIONS[op](*(arg.value for arg in args))
    assert isinstance(value, int)
    return Partial(known, value & known)


def _known_bits(op: str, args: Sequence[Partial]) -> int:
    """The bits of the result that stay the same whatever the unknown bits of the arguments are."""
    match op, args:
        case "and", [a, b]:
            return a.known & b.known | a.zeros | b.zeros
        case "or", [a, b]:
            return a.known & b.known | a.value | b.value
        case "xor", [a, b]:
            return a.known & b.known
        case "bits", [a, start, count]:
            return a.known >> start.value | -1 << count.value
        case "concatenate", [low, high, width]:
            return low.known & (1 << width.value) - 1 | high.known << width.value
        case "nonzero", [a]:
            return -1 if a.value else -2
        case "mul", [a, b] if b.is_exact and b.value > 0 and b.value.bit_count() == 1:
            return a.known * b.value | b.value - 1
        case "add", [a, b] if a.zeros | b.zeros == -1:
            return a.known & b.known
        case "add" | "sub", [a, b]:
            untouched = _low_run(b.zeros)  # and no carry comes out of these
            return a.known & untouched | _low_run(a.known & b.known | untouched) & ~untouched
        case "mul", [a, b]:
            return _low_run(a.known & b.known) | _low_run(b.zeros)
    return 0


def _low_run(mask: int) -> int:
    """The unbroken run of ones at the bottom of a mask."""
    return mask & ~(mask + 1)


def _common(a: Partial, b: Partial) -> Partial:
    known = a.known & b.known & ~(a.value ^ b.value)
    return Partial(known, a.value & known)
