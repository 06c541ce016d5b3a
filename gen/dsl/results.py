"""What a formula can hand back besides field elements: one packed with a bit, and a C return value."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from forge25519.gen.dsl.graph import Kind, Node, Op, P
from forge25519.gen.dsl.values import Bit, Fe, Traced, select, trace

WORD = 2**64


class Packed(Traced):
    """32 bytes: a fully reduced field element, and a bit above it. It can only be a result."""


def pack(x: Fe | int, top: Bit) -> Packed:
    """x mod p, plus 2^255 if the bit is set."""
    if not isinstance(top, Bit):
        raise TypeError(f"pack takes a field element and a Bit, not {type(top).__name__}")
    return Packed(trace(Op.PACK, Kind.INTEGER, Fe.of(x).node, top.node))


@dataclass(frozen=True)
class Returning:
    """A formula's results, and what the C function returns: `select`s among constants that fit a word."""

    results: Any
    value: Fe | int


def returned_word(value: Fe | int) -> tuple[Node, bool]:
    """The same choice among unsigned words, and whether they stand for signed ones."""
    constants: list[int] = []

    @cache
    def word(node: Node) -> Fe:
        if node.op is Op.SELECT:
            bit, *options = node.args
            words = [word(option) for option in options]
            is_same = all(new.node is old for new, old in zip(words, options, strict=True))
            return Fe(node) if is_same else select(Bit(bit), *words)
        if node.op is not Op.CONSTANT:
            raise TypeError("a return value must be a constant, or chosen among constants by select()")
        constants.append(node.value if node.value < P // 2 else node.value - P)
        return Fe(node) if constants[-1] >= 0 else Fe.of(constants[-1] % WORD)

    node = word(Fe.of(value).node).node
    is_signed = min(constants) < 0
    least = -WORD // 2 if is_signed else 0
    if not all(least <= constant < least + WORD for constant in constants):
        raise ValueError("the return values must all fit an int64_t, or all fit a uint64_t")
    return node, is_signed
