"""Memory as separate regions, with every access checked for place, permission and initialisation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from forge25519.verify.report import Refuted, Undecided
from forge25519.verify.terms import Pool, Symbol, Term, Word, bits, concatenate, cone, insert, taint_of

CELL = 8
STACK_LIMIT = 1 << 16


class Role(Enum):
    INPUT = auto()
    OUTPUT = auto()
    CONSTANTS = auto()
    STACK = auto()


@dataclass(eq=False)
class Region:
    """Offsets [start, end) from a base that is `skew` modulo `alignment`, held as 8-byte cells."""

    name: str
    role: Role
    start: int
    end: int
    alignment: int = 1
    skew: int = 0
    cells: dict[int, Word] = field(default_factory=dict)
    initialised: dict[int, int] = field(default_factory=dict)  # a bit for each byte of a cell

    def fill(self, words: list[Word], stride: int = CELL) -> None:
        self.cells = {stride * index: word for index, word in enumerate(words)}
        self.initialised = dict.fromkeys(self.cells, 0xFF)


class Pointer(Term):
    """A region's base plus a constant. Any other arithmetic gives a term that addresses nothing."""

    __slots__ = ("offset", "region")

    def __init__(self, pool: Pool, region: Region, offset: int) -> None:
        super().__init__(pool, "pointer", (), 0)
        self.region = region
        self.offset = offset

    def __add__(self, other: Word) -> Word:
        if isinstance(other, int):
            return Pointer(self.pool, self.region, self.offset + other) if other else self
        return super().__add__(other)

    __radd__ = __add__

    def __sub__(self, other: Word) -> Word:
        if isinstance(other, int):
            return self + -other
        # Only addresses inside one object are sure not to have wrapped around.
        if isinstance(other, Pointer) and other.region is self.region and self._inside() and other._inside():
            return self.offset - other.offset
        return super().__sub__(other)

    def bits(self, start: int, count: int) -> Word:
        if (start, count) == (0, 64):
            return self + ((self.offset + 2**63) % 2**64 - 2**63 - self.offset)
        return super().bits(start, count)

    def _inside(self) -> bool:
        return self.region.start <= self.offset <= self.region.end


def require_public(word: Word, what: str) -> int:
    """The value of something that an attacker can observe."""
    if isinstance(word, int):
        return word
    if word.taint:
        raise Refuted(f"{what} depends on a secret")
    if any(isinstance(term, Symbol) for term in cone([word])):
        raise Refuted(f"{what} depends on a register that the function never set")
    raise Undecided(f"{what} is computed from a pointer in a way that the verifier cannot follow")


class Memory:
    """The stack, and the rules for all regions. Offset 0 of `stack` is the stack pointer on entry."""

    def __init__(self, pool: Pool, *, alignment: int, skew: int, red_zone: int, overlap: bool) -> None:
        self.pool = pool
        self.stack = Region("the stack", Role.STACK, -STACK_LIMIT, 0, alignment, skew)
        self.frames = [self.stack]
        self.top = Pointer(pool, self.stack, 0)
        self.home = range(0)  # offsets in the caller's frame that the function may use
        self._red_zone = red_zone
        self._overlap = overlap
        self._output_written = False

    def stack_arguments(self, offset: int, words: Sequence[Word]) -> None:
        """Place arguments in the caller's frame, where they can be read but not written."""
        for index, word in enumerate(words):
            cell = offset + CELL * index
            self.stack.cells[cell], self.stack.initialised[cell], self.stack.end = word, 0xFF, cell + CELL

    def load(self, address: Word, size: int) -> Word:
        """Read up to 8 bytes."""
        region, offset = self._locate(address, size)
        if region.role is Role.INPUT and self._output_written and self._overlap:
            raise Refuted(f"reads {region.name} after writing the output, which may overlap it")
        if size == CELL and region.initialised.get(offset) == 0xFF:
            return region.cells[offset]
        value: Word = 0
        for cell, first, count in _pieces(offset, size):
            wanted = (1 << count) - 1 << first
            if region.initialised.get(cell, 0) & wanted != wanted:
                raise Refuted(f"reads uninitialised memory at offset {offset} of {region.name}")
            piece, position = bits(region.cells[cell], 8 * first, 8 * count), 8 * (cell + first - offset)
            value = concatenate(value, piece, position) if position else piece
        return value

    def store(self, address: Word, size: int, value: Word) -> None:
        """Write up to 8 bytes."""
        region, offset = self._locate(address, size)
        if region.role is Role.OUTPUT:
            self._output_written = True
        elif region.role is not Role.STACK:
            raise Refuted(f"writes to {region.name}, which is read-only")
        elif region is self.stack and offset + size > 0 and not self._is_home(offset, size):
            raise Refuted("writes to the caller's frame")
        if size == CELL and offset % CELL == 0:
            region.cells[offset], region.initialised[offset] = value, 0xFF
            return
        for cell, first, count in _pieces(offset, size):
            piece = bits(value, 8 * (cell + first - offset), 8 * count)
            region.cells[cell] = insert(region.cells.get(cell, 0), piece, 8 * first, 8 * count)
            region.initialised[cell] = region.initialised.get(cell, 0) | (1 << count) - 1 << first

    def check_alignment(self, address: Word, size: int) -> None:
        region, offset = self._locate(address, size)
        if region.alignment % size or (region.skew + offset) % size:
            raise Refuted(f"needs {size}-byte alignment, which offset {offset} of {region.name} may lack")

    def move_top(self, top: Word) -> None:
        """Follow the stack pointer. A signal handler may overwrite whatever falls below the red zone."""
        if not isinstance(top, Pointer) or top.region not in self.frames:
            raise Refuted("moves the stack pointer off the stack")
        if top.offset > (0 if top.region is self.stack else top.region.end):
            raise Refuted("moves the stack pointer into the caller's frame")
        for frame in self.frames[self.frames.index(top.region) + 1 :]:
            frame.end, top.region.start = frame.start, -STACK_LIMIT
        for cell in [cell for cell in top.region.initialised if cell < top.offset - self._red_zone]:
            del top.region.initialised[cell]
        self.top = top

    def realign(self, alignment: int) -> Pointer:
        """Round the stack pointer down. The gap is unknown, so the stack below becomes a new region."""
        outer = self.top.region
        if len(self.frames) > 1:
            raise Undecided("realigns the stack a second time")
        outer.start = min([0, *outer.cells])
        end = outer.start - self.top.offset
        self.frames.append(Region("the realigned stack", Role.STACK, -STACK_LIMIT, end, alignment))
        return Pointer(self.pool, self.frames[-1], 0)

    def stack_holds_secret(self) -> bool:
        """Arguments that came on the stack are in the caller's frame, and do not count."""
        cells = ((frame, cell) for frame in self.frames for cell in frame.cells)
        own = ((frame, cell) for frame, cell in cells if frame is not self.stack or cell < self.home.stop)
        return any(taint_of(frame.cells[cell]) for frame, cell in own)

    def _is_home(self, offset: int, size: int) -> bool:
        return offset in self.home and offset + size <= self.home.stop

    def _locate(self, address: Word, size: int) -> tuple[Region, int]:
        if not isinstance(address, Pointer):
            raise Refuted(f"accesses the fixed address {require_public(address, 'the address'):#x}")
        region, offset = address.region, address.offset
        if not region.start <= offset <= region.end - size:
            raise Refuted(f"accesses {size} bytes at offset {offset}, outside {region.name}")
        if region is self.top.region and offset < self.top.offset - self._red_zone:
            raise Refuted(f"accesses the stack below {'the red zone' if self._red_zone else 'its pointer'}")
        return region, offset


def _pieces(offset: int, size: int) -> list[tuple[int, int, int]]:
    """(cell, first byte, byte count) for each cell that an access touches."""
    first = offset % CELL
    count = min(size, CELL - first)
    head = [(offset - first, first, count)]
    return head if count == size else [*head, (offset - first + CELL, 0, size - count)]
