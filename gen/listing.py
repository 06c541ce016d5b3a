"""Machine instructions after register allocation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from forge25519.gen.ir import Bank, Block, Form, Instr, Space, Value


class Memory(NamedTuple):
    """Bytes at an offset from a register, to hold a value of this bank."""

    space: Space
    base: str
    offset: int
    bank: Bank


Location = str | Memory | int  # a register, memory or an immediate


@dataclass(eq=False, slots=True)
class Op:
    """A form applied to locations. `instr` is None for the moves that allocation added."""

    form: Form
    outs: tuple[Location, ...]
    ins: tuple[Location, ...]
    note: str
    instr: Instr | None = None

    def registers_read(self) -> Iterator[str]:
        """Operand registers and flags, and the bases of all addresses."""
        yield from (place for place in self.ins if isinstance(place, str))
        yield from (place.base for place in (*self.ins, *self.outs) if isinstance(place, Memory))


@dataclass(frozen=True)
class Section:
    """One allocated block: where its values are on entry, its code, and the stack bytes it reaches."""

    block: Block
    entry: dict[Value, Location]
    ops: tuple[Op, ...]
    frame: int


@dataclass(frozen=True)
class Listing:
    """A whole allocated function, less the entry and exit code that its ISA adds."""

    sections: tuple[Section, ...]
    stack_arguments: tuple[Memory, ...] = ()  # where the entry code copies those that came on the stack
    keeps_frame_pointer: bool = False
    returned: str | None = None  # the register with the return value, which no wipe may clear

    @property
    def ops(self) -> Iterator[Op]:
        """Every instruction, in layout order."""
        return (op for section in self.sections for op in section.ops)

    @property
    def frame(self) -> int:
        """Stack bytes in use."""
        return max(section.frame for section in self.sections)

    @property
    def written(self) -> set[str]:
        """The registers that it changes."""
        return {place for op in self.ops for place in op.outs if isinstance(place, str)}

    @property
    def features(self) -> frozenset[str]:
        """The CPU features that it needs."""
        return frozenset().union(*{op.form.features for op in self.ops})
