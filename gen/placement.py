"""A placement: which field operations of a loop share one set of vector registers, and in which lanes."""

from dataclasses import dataclass
from typing import NamedTuple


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
