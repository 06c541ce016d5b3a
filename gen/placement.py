"""Which field operations of a loop share one set of vector registers, and in which lanes."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


class Either(NamedTuple):
    """A lane whose content depends on a secret bit."""

    bit: str
    if_set: str
    if_clear: str


Row = tuple[str | Either, ...]


@dataclass(frozen=True)
class Placement:
    """Rows of the loop body's variable names, one name a lane.

    A row is all products, all multiples by constants, or all sums and differences; in the last two a
    lane may also just keep a value. The last row is the next state. Shuffles, masks and carries are
    worked out by lowering.
    """

    loop: str
    state: tuple[str, ...]
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class Abreast:
    """The whole formula runs on lanes, and lowering finds the rows."""


@dataclass(frozen=True)
class Pairing:
    """Pairs of the loop body's variable names that run on NEON, while the rest runs on a scalar engine.

    Beside "a64", values are full words and only products are paired. Beside "umaddl", all are in radix
    2^25.5, and `state` lists the pairs that stay on NEON between rounds, captured values included.
    """

    loop: str | None  # or every loop
    scalar: Literal["a64", "umaddl"]
    pairs: tuple[tuple[str, str], ...] = ()
    state: tuple[tuple[str, str], ...] = ()
