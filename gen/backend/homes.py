"""Gives each value that crosses a block boundary one home there, so blocks are allocated one by one."""

from collections.abc import Iterator
from dataclasses import dataclass

from forge25519.gen.ir import WORD_BYTES, Bank, Block, Function, Space, Value
from forge25519.gen.isa import Isa
from forge25519.gen.isa.base import FEWEST_REGISTERS
from forge25519.gen.listing import Location, Memory
from forge25519.gen.options import NO_OPTIONS, Options
from forge25519.verify.errors import InputError


@dataclass(frozen=True)
class Boundary:
    """Where values are when a block starts, and what must be where when it ends."""

    entry: dict[Value, Location]
    exit: list[tuple[Value, Location]]


@dataclass(frozen=True)
class Layout:
    """The boundaries of all blocks, the registers on offer, and where spill slots may begin."""

    boundaries: dict[Block, Boundary]
    registers: dict[Bank, tuple[str, ...]]
    spill_base: int
    has_loops: bool
    stack_arguments: tuple[Memory, ...] = ()


def lay_out(function: Function, isa: Isa, saved_registers: int, options: Options = NO_OPTIONS) -> Layout:
    """Choose the homes: a register for values that ask for one while any is left, else a stack slot."""
    forms = {instr.form for block in function.blocks for instr in block.instrs}
    operands = {operand for form in forms for operand in (*form.outs, *form.ins)}
    realigns = isa.realigns_stack and any(operand.bank is Bank.VECTOR for operand in operands)
    withheld = _withheld(function, isa, saved_registers, options, realigns)
    registers = {bank: tuple(r for r in names if r not in withheld) for bank, names in isa.registers.items()}
    free_from = {name: 0 for names in registers.values() for name in names}
    for operand in operands:
        free_from.pop(operand.fixed or "", None)

    boundaries = {block: Boundary({}, []) for block in function.blocks}
    top = function.reserved + WORD_BYTES * len(function.arguments[len(isa.arguments) :])
    slots = [
        Memory(Space.FRAME, isa.stack_pointer, n, Bank.WORD)
        for n in range(function.reserved, top, WORD_BYTES)
    ]
    places: list[Location] = [*isa.arguments, *slots]
    boundaries[function.blocks[0]].entry.update(zip(function.arguments, places, strict=False))
    if function.returned:
        boundaries[function.blocks[-1]].exit.append((function.returned, isa.returned))
    for value, (first, last) in _spans(function).items():
        candidates = reversed(registers[value.bank]) if value.stays_in_register else ()
        home: Location | None = next((r for r in candidates if free_from.get(r, last) <= first), None)
        if isinstance(home, str):
            free_from[home] = last
        else:
            top += -top % isa.sizes[value.bank]
            home = Memory(Space.FRAME, isa.stack_pointer, top, value.bank)
            top += isa.sizes[value.bank]
        for block, following in zip(function.blocks[first:last], function.blocks[first + 1 :], strict=False):
            boundaries[block].exit.append((block.copies.get(value, value), home))
            boundaries[following].entry[value] = home
    return Layout(boundaries, registers, top, any(block.head for block in function.blocks), tuple(slots))


def _withheld(
    function: Function, isa: Isa, saved_registers: int, options: Options, realigns: bool
) -> set[str]:
    """The registers that the allocator does not get."""
    for name in options.reserve:
        if name in isa.arguments[: len(function.arguments)]:
            raise InputError(f"cannot reserve {name}, which holds an argument; reserve another register")
        if realigns and name == isa.frame_pointer:
            raise InputError(
                f"vector code needs {name} as its frame pointer; use --frame-pointer or --features"
            )
    withheld = {*options.reserve, *[isa.frame_pointer] * (realigns or options.frame_pointer)}
    unsaved = [name for name in isa.callee_saved[saved_registers:] if name not in withheld]
    shortage = FEWEST_REGISTERS - len(set(isa.registers[Bank.WORD]).difference(withheld, unsaved))
    return withheld.union(unsaved[max(0, shortage) :])


def _needs_home(value: Value) -> bool:
    """Constants and our own memory can be read anywhere. The caller's memory is read in the first block."""
    return value.constant is None and (value.address is None or value.address.space is Space.ARGUMENT)


def _used(block: Block, *, first: bool) -> Iterator[Value]:
    for instr in block.instrs:
        for value in (*instr.ins, *instr.outs):
            if value.address and value.address.base and (first or not _is_input(value, instr.ins)):
                yield value.address.base
        yield from instr.ins
    for value in block.copies.values():
        yield value
        if value.address and value.address.base and not _needs_home(value):
            yield value.address.base


def _is_input(value: Value, operands: tuple[Value, ...]) -> bool:
    return _needs_home(value) and value in operands


def _spans(function: Function) -> dict[Value, tuple[int, int]]:
    """For each value that crosses a boundary, the block that makes it and the last that it must reach."""
    blocks = function.blocks
    loops = [(blocks.index(block.head), n) for n, block in enumerate(blocks) if block.head]
    born: dict[Value, int] = {}
    spans: dict[Value, tuple[int, int]] = {}
    for n, block in enumerate(blocks):
        for value in (*(out for instr in block.instrs for out in instr.outs), *block.copies):
            born.setdefault(value, n)
        # A loop's variables keep their homes to its exit, whether or not they are read.
        for value in (*_used(block, first=n == 0), *block.copies):
            first = born.get(value, 0)
            if first < n and _needs_home(value):
                last = max([n, *(latch + 1 for head, latch in loops if first < head <= n <= latch)])
                spans[value] = first, max(last, spans.get(value, (0, 0))[1])
    return dict(sorted(spans.items(), key=lambda item: item[1][0]))
