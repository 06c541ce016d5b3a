"""The field graph that tracing a formula produces."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from types import FrameType

P = 2**255 - 19

_serials = itertools.count()


class Kind(Enum):
    """What a node holds."""

    FIELD = auto()
    INTEGER = auto()
    BIT = auto()
    CONTROL = auto()


class Op(Enum):
    """What a node does. The value is how a listing prints it, from its arguments and its `value`."""

    INPUT = "argument {value}"
    CONSTANT = "{value}"
    ADD = "{0} + {1}"
    SUB = "{0} - {1}"
    MUL = "{0} * {1}"
    INVERT = "1 / {0}"
    SELECT = "{1} if {0} else {2}"
    AND = "{0} & {value:#x}"
    OR = "{0} | {value:#x}"
    TO_FIELD = "{0} mod p"
    BIT = "bit {value} of {0}"
    ROUND_BIT = "bit {scale}{1}{value:+} of {0}"
    ROUND_CONSTANT = "a constant for round {0}"
    LOOKUP = "one of {entries} entries by {bits}"
    XOR = "{0} ^ {1}"
    BOTH = "{0} & {1}"
    IS_ZERO = "{0} is zero"
    IS_ODD = "{0} is odd"
    PACK = "{0}, with {1} in bit 255"
    ROUND = "round number"
    STATE = "loop state"
    LOOP = "loop"
    RESULT = "result {value} of {0}"


@dataclass(eq=False)
class Node:
    """One operation. `scope` is the innermost loop in which it varies; `frame` is where it was written."""

    op: Op
    kind: Kind
    args: tuple[Node, ...] = ()
    value: int = 0
    scope: Loop | None = None
    loop: Loop | None = None
    name: str = ""
    frame: FrameType | None = None
    scale: int = 1  # of the round, in a bit's position
    by_round: Mapping[int, int] | None = None
    serial: int = field(default_factory=lambda: next(_serials))

    def __post_init__(self) -> None:
        if self.scope is None:
            scopes = [arg.scope for arg in self.args if arg.scope]
            self.scope = max(scopes, key=lambda loop: loop.serial, default=None)

    @property
    def factor(self) -> int:
        """The constant in a product with one, else 0."""
        return next((arg.value for arg in self.args if arg.op is Op.CONSTANT), 0) if self.op is Op.MUL else 0

    @property
    def index(self) -> tuple[Node, ...]:
        """A look-up's bits, lowest first."""
        return self.args[: self.value]

    @property
    def entries(self) -> tuple[Node, ...]:
        """A look-up's table."""
        return self.args[self.value :]

    def spelt(self, pattern: str) -> str:
        """Fill in a pattern like those of `Op`."""
        names = [str(arg.value) if arg.op is Op.CONSTANT else arg.name for arg in self.args]
        bits, table = (names[: self.value], names[self.value :]) if self.op is Op.LOOKUP else ([], [])
        return pattern.format(
            *names,
            value=self.value,
            scale=f"{self.scale}*" * (self.scale > 1),
            bits=", ".join(bits),
            table=", ".join(table),
            entries=len(table),
        )

    @property
    def equation(self) -> str:
        """The node as a listing shows it."""
        return f"{self.name} = {self.spelt(self.op.value)}"


@dataclass(eq=False)
class Loop:
    """A counted loop. The arguments of its LOOP node are the first state, then what the body captures."""

    name: str
    title: str
    rounds: range
    invariant: dict[str, str]
    serial: int = field(default_factory=lambda: next(_serials))
    state: tuple[Node, ...] = ()
    body: tuple[Node, ...] = ()
    next_state: tuple[Node, ...] = ()


def gather(roots: Iterable[Node], scope: Loop | None) -> tuple[tuple[Node, ...], tuple[Node, ...]]:
    """The nodes of `scope` that the roots need, and the outer nodes those use, each in written order."""
    seen = set(pending := list(roots))
    while pending:
        node = pending.pop()
        if node.scope is scope:
            fresh = [arg for arg in node.args if arg not in seen]
            seen.update(fresh)
            pending += fresh
    ordered = sorted(seen, key=lambda node: node.serial)
    return tuple(n for n in ordered if n.scope is scope), tuple(n for n in ordered if n.scope is not scope)
