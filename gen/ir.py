"""Machine instructions before register allocation: forms, values, blocks, and the builder."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import NamedTuple

WORD_BITS = 64
WORD_MASK = 2**WORD_BITS - 1
WORD_BYTES = WORD_BITS // 8
ROW_WORDS = 8  # of read-only data, so that each row can be a vector


def set_bits(number: int) -> list[int]:
    """The exponents of the powers of two that add up to a number."""
    return [bit for bit in range(number.bit_length()) if number >> bit & 1]


def words_of(number: int, count: int) -> list[int]:
    """The low words of a number, lowest first."""
    return [number >> WORD_BITS * n & WORD_MASK for n in range(count)]


class Bank(Enum):
    """A register file. Each flag is a register that cannot be moved or spilled."""

    WORD = "word"
    VECTOR = "vector"
    MASK = "mask"
    FLAG = "flag"


class Space(Enum):
    """Which memory an address lies in. Arguments may overlap one another."""

    FRAME = "frame"
    ARGUMENT = "argument"
    ARRAY = "array"  # an argument that is read only in blocks that come before any store to the output
    CONSTANT = "constant"


@dataclass(frozen=True)
class Operand:
    """Where an instruction can take an operand from, or put a result."""

    bank: Bank
    register: bool = True
    memory: bool = False
    immediate: Callable[[int], bool] | None = None
    fixed: str | None = None


@dataclass(frozen=True, eq=False)
class Form:
    """One row of an instruction table. Its name up to the first dot is its key in a cost model."""

    name: str
    syntax: str
    outs: tuple[Operand, ...]
    ins: tuple[Operand, ...]
    tied: bool = False  # the first result overwrites the first operand
    commutes: tuple[int, int] | None = None
    clobbers: frozenset[str] = frozenset()  # every flag that it writes
    features: frozenset[str] = frozenset()
    quiet: Form | None = None  # stands in when nothing reads the flags

    @cached_property
    def cost_key(self) -> str:
        """The name that a cost model prices this form under."""
        return self.name.partition(".")[0]


class Address(NamedTuple):
    """Memory at an offset from a pointer, or from the stack pointer if there is none."""

    space: Space
    base: Value | None
    offset: int


@dataclass(eq=False, slots=True)
class Value:
    """A virtual register, a constant, or memory that is read where it is needed."""

    bank: Bank
    constant: int | None = None
    address: Address | None = None
    stored_by: tuple[Value, ...] = ()  # the stores that must come before `address` is read
    stays_in_register: bool = False  # between blocks


@dataclass(eq=False, slots=True)
class Instr:
    """A form applied to values. `note` names the field operation that it belongs to."""

    form: Form
    outs: tuple[Value, ...]
    ins: tuple[Value, ...]
    note: str

    def reads(self) -> Iterator[Value]:
        """The operands, with the pointers and the stores behind those in memory."""
        yield from self.ins
        for value in (*self.ins, *self.outs):
            if value.address:
                yield from value.stored_by
                if value.address.base:
                    yield value.address.base


@dataclass(eq=False)
class Block:
    """Straight-line code. At its end, `copies` set loop variables and `branch` may repeat from `head`.

    Or it may skip ahead to `target`. No value that is made on the way may be read from there on.
    """

    label: str
    title: str
    runs: int = 1
    remarks: list[str] = field(default_factory=list)
    instrs: list[Instr] = field(default_factory=list)
    copies: dict[Value, Value] = field(default_factory=dict)
    branch: Instr | None = None
    head: Block | None = None
    target: Block | None = None
    is_aligned: bool = True  # if a branch leads here

    @property
    def stem(self) -> str:
        """The label without the number that tells it from its namesakes."""
        return self.label.rstrip("_0123456789")


@dataclass
class Function:
    """Blocks in layout order, the arguments, the read-only words and the stack bytes set aside so far."""

    arguments: list[Value] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    constants: list[tuple[int, ...]] = field(default_factory=list)
    table: list[tuple[int, ...]] = field(default_factory=list)  # more, kept apart for a linker to share
    reserved: int = 0
    kept: list[Value] = field(default_factory=list)  # for the proof, even if nothing reads them
    returned: Value | None = None  # made in the last block

    def remove_dead_code(self) -> None:
        """Drop the instructions that no output, loop variable or branch depends on."""
        live = {*self.kept, *filter(None, [self.returned])}
        for block in reversed(self.blocks):
            live.update(block.copies.values(), block.branch.ins if block.branch else ())
            for source in block.copies.values():
                live.update(source.stored_by)
            kept = []
            for instr in reversed(block.instrs):
                if not live.isdisjoint(instr.outs) or writes_output(instr):
                    live.update(instr.reads())
                    kept.append(instr)
                    if instr.form.quiet and instr.outs[-1] not in live:
                        instr.form, instr.outs = instr.form.quiet, instr.outs[:-1]
            block.instrs = kept[::-1]


def writes_output(instr: Instr) -> bool:
    """Whether this is a store to the caller's memory."""
    address = instr.outs[0].address if instr.outs else None
    return address is not None and address.space is Space.ARGUMENT


class Builder:
    """Appends instructions to a function."""

    def __init__(self) -> None:
        self.function = Function()
        self.note = ""
        self.block = Block("", "")
        self._open_loops: list[Block] = []
        self._constants: dict[tuple[Bank, int], Value] = {}

    def next_label(self, label: str) -> str:
        """What the next block with this label is called."""
        taken = sum(block.stem == label for block in self.function.blocks)
        return f"{label}_{taken + 1}" if taken else label

    def start_block(self, label: str, title: str, runs: int | None = None) -> Block:
        """Begin the next block. It runs as often as the enclosing loop unless `runs` says otherwise."""
        runs = runs or (self._open_loops[-1].runs if self._open_loops else 1)
        self.block = Block(self.next_label(label), title, runs)
        self.function.blocks.append(self.block)
        return self.block

    def emit(self, form: Form, *ins: Value) -> tuple[Value, ...]:
        """Append an instruction and return its results."""
        outs = tuple([Value(operand.bank) for operand in form.outs])
        self.block.instrs.append(Instr(form, outs, ins, self.note))
        return outs

    def store(self, form: Form, value: Value, address: Address) -> Value:
        """Append a store and return the stored value."""
        [stored] = self.emit(form, value)
        stored.address = address
        return stored

    def constant(self, number: int, bank: Bank = Bank.WORD) -> Value:
        """A constant that is rebuilt wherever it is needed; negative ones are two's complement."""
        key = bank, number & WORD_MASK
        if key not in self._constants:
            self._constants[key] = Value(bank, constant=key[1])
        return self._constants[key]

    def add_constants(self, words: Sequence[int], *, to_table: bool = False) -> int:
        """Append whole rows to the read-only data, and return the offset of the first."""
        rows = self.function.table if to_table else self.function.constants
        padded = (*words, *[0] * (-len(words) % ROW_WORDS))
        offset = WORD_BYTES * ROW_WORDS * len(rows)
        rows += (padded[at : at + ROW_WORDS] for at in range(0, len(padded), ROW_WORDS))
        return offset

    def argument(self) -> Value:
        """The next argument of the function."""
        self.function.arguments.append(Value(Bank.WORD))
        return self.function.arguments[-1]

    def reserve(self, size: int, alignment: int = WORD_BYTES) -> int:
        """Set stack bytes aside, and return their offset."""
        offset = self.function.reserved + -self.function.reserved % alignment
        self.function.reserved = offset + size
        return offset

    def on_stack(self, store: Form, values: Sequence[Value], size: int, alignment: int) -> Value:
        """Store values of `size` bytes one after another, and return the memory at their start."""
        offset = self.reserve(size * len(values), alignment)
        places = [Address(Space.FRAME, None, offset + size * n) for n in range(len(values))]
        stores = tuple(self.store(store, value, place) for value, place in zip(values, places, strict=True))
        return Value(values[0].bank, address=places[0], stored_by=stores)

    def open_loop(self, label: str, title: str, rounds: int, first: Sequence[Value]) -> list[Value]:
        """Begin a loop, and return its variables, which start as `first`."""
        variables = [Value(value.bank) for value in first]
        self.block.copies.update(zip(variables, first, strict=True))
        self._open_loops.append(self.start_block(label, title, self.block.runs * rounds))
        return variables

    def close_loop(self, updates: dict[Value, Value], branch: Form, condition: Value) -> None:
        """End the innermost loop. After it, the variables hold their last update."""
        self.block.copies.update(updates)
        self.block.branch = Instr(branch, (), (condition,), self.note)
        self.block.head = self._open_loops.pop()

    @contextmanager
    def before_loops(self) -> Iterator[None]:
        """Emit into the block before the outermost open loop."""
        inside, blocks = self.block, self.function.blocks
        if self._open_loops:
            self.block = blocks[blocks.index(self._open_loops[0]) - 1]
        yield
        self.block = inside
