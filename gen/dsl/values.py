"""The values that formulas compute with. Each operator adds a node to the graph."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import NoReturn

from forge25519.gen.dsl.graph import Kind, Loop, Node, Op, P
from forge25519.gen.dsl.limits import MAX_OPERATIONS, MAX_TRACED

INTEGER_BITS = 256
ALL_BITS = 2**INTEGER_BITS - 1
_ONE_STEP = "every round runs the same step, so it cannot test the round; split the loop, or use `for`"
_ONLY_PICKS = "a round only picks a bit or one of some Constants, at a position such as k[5 * t + 2]"


@dataclass
class Tracing:
    """What one run of a formula has made: how many nodes, and those that are made only once."""

    count: int = 0
    shared: dict[tuple[Op, tuple[Node, ...]], Node] = field(default_factory=dict)


tracing: ContextVar[Tracing] = ContextVar("tracing")


def trace(op: Op, kind: Kind, *args: Node, value: int = 0) -> Node:
    """A new node, tied to the formula's own frame so that it can take the name of its variable."""
    run = tracing.get(Tracing())
    run.count += 1
    if run.count > MAX_TRACED:
        raise ValueError(
            f"this is far over the limit of {MAX_OPERATIONS:,} operations; use repeat() or split it"
        )
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    node = Node(op, kind, args, value, frame=frame)
    return run.shared.setdefault((op, args), node) if op in (Op.INVERT, Op.TO_FIELD) else node


@dataclass(frozen=True, eq=False)
class Traced:
    """A secret. Python may not look at it, so a formula cannot branch on one."""

    node: Node

    def __bool__(self) -> NoReturn:
        raise TypeError("a formula cannot branch on a secret; use select() or cswap()")

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError("a formula cannot compare secrets; use select() on a Bit, such as is_zero(a - b)")

    __lt__ = __le__ = __gt__ = __ge__ = __eq__

    def __index__(self) -> NoReturn:
        raise TypeError("a formula cannot use a secret as a Python number or index; use lookup()")


class Fe(Traced):
    """An element of the field. Integers of any size mix in as constants."""

    @staticmethod
    def of(value: Fe | int) -> Fe:
        """The value itself, or the constant that an integer stands for."""
        if isinstance(value, Fe):
            return value
        if not isinstance(value, int):
            remedy = next((f"; {text}" for kind, text in _REMEDIES.items() if isinstance(value, kind)), "")
            raise TypeError(f"expected a field element or an integer, not {type(value).__name__}{remedy}")
        return Fe(trace(Op.CONSTANT, Kind.FIELD, value=value % P))

    def __add__(self, other: Fe | int) -> Fe:
        return _arithmetic(Op.ADD, operator.add, self, other)

    def __sub__(self, other: Fe | int) -> Fe:
        return _arithmetic(Op.SUB, operator.sub, self, other)

    def __rsub__(self, other: int) -> Fe:
        return Fe.of(other) - self

    def __mul__(self, other: Fe | int) -> Fe:
        if isinstance(other, int) and -P < other < 0:  # a small constant is one row, its residue four
            return -(self * -other)
        return _arithmetic(Op.MUL, operator.mul, self, other)

    def __truediv__(self, other: Fe | int) -> NoReturn:
        raise TypeError("a formula has no `/`; write a * invert(b)")

    def __neg__(self) -> Fe:
        return 0 - self

    def __pow__(self, exponent: int) -> Fe:
        if not isinstance(exponent, int):
            raise TypeError("an exponent must be an integer constant")
        if exponent < 0:
            return invert(self) ** -exponent
        if exponent == 0:
            return Fe.of(1)
        power = self
        for bit in f"{(exponent - 1) % (P - 1) + 1:b}"[1:]:
            power = power * power * self if bit == "1" else power * power
        return power

    __radd__ = __add__
    __rmul__ = __mul__
    __rtruediv__ = __truediv__


def _arithmetic(op: Op, fold: Callable[[int, int], int], left: Fe, right: Fe | int) -> Fe:
    a, b = left.node, Fe.of(right).node
    if a.op is b.op is Op.CONSTANT:
        return Fe.of(fold(a.value, b.value))
    for constant, other in ((b, a),) if op is Op.SUB else ((a, b), (b, a)):
        if constant.op is Op.CONSTANT and constant.value == (op is Op.MUL):
            return Fe(other)
        if constant.op is Op.CONSTANT and constant.value == 0:
            return Fe(constant)
    return Fe(trace(op, Kind.FIELD, a, b))


class Bit(Traced):
    """A secret bit."""

    @staticmethod
    def of(value: int) -> Bit:
        """The constant 0 or 1."""
        return Bit(trace(Op.CONSTANT, Kind.BIT, value=int(bool(value))))

    def __xor__(self, other: Bit) -> Bit:
        if not isinstance(other, Bit):
            raise TypeError(f"^ takes two Bits, such as k[0] ^ Bit.of(1), not {type(other).__name__}")
        if self.node is other.node or self.node.op is other.node.op is Op.CONSTANT:
            return Bit.of(self.node.value ^ other.node.value)
        return Bit(trace(Op.XOR, Kind.BIT, self.node, other.node))

    def __and__(self, other: Bit) -> Bit:
        if not isinstance(other, Bit):
            raise TypeError(f"& and | take two Bits, not {type(other).__name__}")
        for constant, rest in ((self, other), (other, self)):
            if constant.node.op is Op.CONSTANT:
                return rest if constant.node.value else constant
        return Bit(trace(Op.BOTH, Kind.BIT, self.node, other.node))

    def __or__(self, other: Bit) -> Bit:
        return (self & other) ^ self ^ other

    def __invert__(self) -> Bit:
        return self ^ Bit.of(1)


@dataclass(frozen=True, eq=False)
class Round:
    """The public number of a loop's current round, times a positive constant, plus a constant."""

    node: Node
    loop: Loop
    offset: int = 0
    scale: int = 1

    def __bool__(self) -> NoReturn:
        raise TypeError(_ONE_STEP)

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError(_ONE_STEP)

    __lt__ = __le__ = __gt__ = __ge__ = __eq__

    def __index__(self) -> NoReturn:
        raise TypeError(_ONLY_PICKS)

    def __rsub__(self, other: int) -> NoReturn:
        raise TypeError("a round cannot be subtracted; reverse the loop's range")

    def __add__(self, offset: int) -> Round:
        return replace(self, offset=self.offset + operator.index(offset))

    def __sub__(self, offset: int) -> Round:
        return self + -offset

    def __mul__(self, scale: int) -> Round:
        if not isinstance(scale, int):
            raise TypeError(_ONLY_PICKS)
        if scale < 1:
            raise ValueError("a round can only be multiplied by a positive integer; reverse the loop's range")
        return replace(self, offset=self.offset * scale, scale=self.scale * scale)

    __radd__ = __add__
    __rmul__ = __mul__

    @property
    def values(self) -> dict[int, int]:
        """What this is in each round."""
        return {t: self.scale * t + self.offset for t in self.loop.rounds}


class U256(Traced):
    """A secret 256-bit integer, such as a scalar or an encoded coordinate."""

    def __and__(self, mask: int) -> U256:
        mask = operator.index(mask) & ALL_BITS
        return self if mask == ALL_BITS else U256(trace(Op.AND, Kind.INTEGER, self.node, value=mask))

    def __or__(self, mask: int) -> U256:
        mask = operator.index(mask) & ALL_BITS
        return U256(trace(Op.OR, Kind.INTEGER, self.node, value=mask)) if mask else self

    def __getitem__(self, position: int | Round) -> Bit:
        """The bit at a public position."""
        if isinstance(position, slice):
            raise TypeError("a U256 has no slices; write [k[i] for i in range(n)]")
        if isinstance(position, Round):
            reach = [min(position.values.values()), max(position.values.values())]
            node = trace(Op.ROUND_BIT, Kind.BIT, self.node, position.node, value=position.offset)
            node.scale = position.scale
        else:
            reach = [operator.index(position)]
            node = trace(Op.BIT, Kind.BIT, self.node, value=position)
        for end in reach:
            if not 0 <= end < INTEGER_BITS:
                raise IndexError(f"there is no bit {end}; positions run from 0 to {INTEGER_BITS - 1}")
        return Bit(node)

    def mod_p(self) -> Fe:
        """This integer as a field element."""
        node, free = self.node, ALL_BITS
        while node.op is Op.AND:
            node, free = node.args[0], free & node.value
        return Fe(trace(Op.TO_FIELD, Kind.FIELD, self.node)) if free else Fe.of(0)


_REMEDIES = {
    Bit: "select(bit, 1, 0) makes one of a Bit",
    U256: "k.mod_p() makes one of a U256",
    Round: _ONLY_PICKS,
    tuple: "take its fields one at a time, or spread them with *",
}


def invert(x: Fe | int) -> Fe:
    """1/x, and 0 for x = 0."""
    node = Fe.of(x).node
    return (
        Fe.of(pow(node.value, P - 2, P)) if node.op is Op.CONSTANT else Fe(trace(Op.INVERT, Kind.FIELD, node))
    )


def select(bit: Bit, if_set: Fe | int, if_clear: Fe | int) -> Fe:
    """One of two values, in constant time."""
    if not isinstance(bit, Bit):
        raise TypeError(f"the condition must be a Bit, such as k[0] of a U256, not {type(bit).__name__}")
    a, b = Fe.of(if_set).node, Fe.of(if_clear).node
    if bit.node.op is Op.CONSTANT:
        return Fe(a if bit.node.value else b)
    if a is b or (a.op is b.op is Op.CONSTANT and a.value == b.value):
        return Fe(a)
    return Fe(trace(Op.SELECT, Kind.FIELD, bit.node, a, b))


def cswap(swap: Bit, a: Fe, b: Fe) -> tuple[Fe, Fe]:
    """(b, a) if the bit is set, else (a, b), in constant time."""
    return select(swap, b, a), select(swap, a, b)
