"""Runs code that works on eight items at once, one to a lane, as one run on a generic item.

A vector, or an aligned row of eight words in memory, holds one term here: lane n is that term's value for
item n. Instructions that keep lanes apart have their usual rules, on that one term. A vector of eight
different numbers is a table, which items may only index. Every other vector instruction is refused, and so
is a scalar load from a row. So no lane can depend on another, and one proof serves them all.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from forge25519.verify.errors import InputError
from forge25519.verify.machine import Instruction, Machine, Program, refuse
from forge25519.verify.memory import CELL, Memory, Region, Role
from forge25519.verify.report import Undecided
from forge25519.verify.terms import Pool, Term, Word
from forge25519.verify.x86.decode import OnLanes
from forge25519.verify.x86.operands import Address, Operand, Register, Vector
from forge25519.verify.x86.state import X86
from forge25519.verify.x86.vector import Lanes, Lanewise, Packed

ITEMS = 8
ROW = ITEMS * CELL
MIXES_ITEMS = "could carry a word from one item to another"
# Lane n of the result depends on lane n of the operands alone.
LANEWISE = {
    *("vmovdqa64", "vmovdqu64", "vpaddq", "vpsubq", "vpsllq", "vpsllvq", "vpsrlq", "vpsraq", "vpternlogq"),
    *("vpandq", "vpandnq", "vporq", "vpxorq", "vpxord", "vpmuludq", "vpmullq", "vpmadd52luq", "vpmadd52huq"),
}
_VECTORS = {f"zmm{number}": number for number in range(32)}


class _Rows(Memory):
    """A row's term is in its first cell. The arguments are all rows, and the constants are plain words."""

    def __init__(self, pool: Pool, *, alignment: int, skew: int, red_zone: int, overlap: bool) -> None:
        super().__init__(pool, alignment=alignment, skew=skew, red_zone=red_zone, overlap=overlap)
        self._left = count()
        self._rows: set[tuple[Region, int]] = set()
        self._constants: dict[tuple[Region, int], Lanes] = {}

    def load(self, address: Word, size: int) -> Word:
        self._check_not_in_row(address, size)
        return super().load(address, size)

    def store(self, address: Word, size: int, value: Word) -> None:
        region, offset = self._locate(address, size)
        if region.role is Role.STACK and (region, offset - offset % ROW) in self._rows:
            self._give_up_row(address - offset % ROW)
        self._check_not_in_row(address, size)
        super().store(address, size, value)

    def _give_up_row(self, address: Word) -> None:
        """The slot serves scalars from here on. What is left in it is secret, and has no known meaning."""
        self._rows.remove(self._locate(address, ROW))
        for at in range(0, ROW, CELL):
            super().store(address + at, CELL, self.pool.symbol(f"what a row left, {next(self._left)}"))

    def load_row(self, address: Word) -> Lanes:
        region, offset = self._locate(address, ROW)
        if offset % ROW and region.role is not Role.CONSTANTS:
            raise Undecided(MIXES_ITEMS)
        first = super().load(address, CELL)
        if region.role is Role.CONSTANTS:
            if (region, offset) not in self._constants:
                words = [Memory.load(self, address + at, CELL) for at in range(0, ROW, CELL)]
                self._constants[region, offset] = [first] if words.count(first) == ITEMS else words
            return self._constants[region, offset]
        if region.role is Role.STACK and (region, offset) not in self._rows:
            raise Undecided(MIXES_ITEMS)
        return [first]

    def store_row(self, address: Word, word: Word) -> None:
        region, offset = self._locate(address, ROW)
        for at in range(CELL, ROW, CELL) if (region, offset) not in self._rows else [ROW - CELL]:
            super().store(address + at, CELL, 0)  # the whole row must be writable, and keeps nothing older
        super().store(address, CELL, word)
        if offset % ROW:
            raise Undecided(MIXES_ITEMS)
        self._rows.add((region, offset))

    def _check_not_in_row(self, address: Word, size: int) -> None:
        region, offset = self._locate(address, size)
        rows = {(region, byte - byte % ROW) for byte in (offset, offset + size - 1)}
        if region.role in (Role.INPUT, Role.OUTPUT) or not self._rows.isdisjoint(rows):
            raise Undecided(MIXES_ITEMS)


class Lockstep(X86):
    """Hints name whole vectors and rows."""

    ITEMS = ITEMS
    MEMORY = _Rows
    memory: _Rows

    def __init__(self, program: Program, pool: Pool, *, overlap: bool = True) -> None:
        super().__init__(program, pool, overlap=overlap)
        self.vectors = [[pool.leftover(name)] for name in _VECTORS]

    def rewrite_registers(self, rewrite: Callable[[str, Word, int], Word]) -> None:
        for name, number in _VECTORS.items():
            lanes = self.vectors[number]
            places = [f"{name}[{lane}]" for lane in range(ITEMS)] if len(lanes) > 1 else [name]
            self.vectors[number] = [rewrite(at, word, 64) for at, word in zip(places, lanes, strict=True)]
        Machine.rewrite_registers(self, rewrite)

    def peek_register(self, name: str) -> Word | None:
        lanes = self.vectors[_VECTORS[name]] if name in _VECTORS else []
        return lanes[0] if len(lanes) == 1 else self.registers.get(name)

    def poke_register(self, name: str, word: Word) -> None:
        if name in _VECTORS:
            self.vectors[_VECTORS[name]] = [word]
        else:
            super().poke_register(name, word)


@dataclass(frozen=True)
class _OneLane(Lanewise):
    """The generic item's lane of each operand."""

    cpu: Lockstep

    def whole(self, source: Packed, aligned: bool = False) -> Lanes:
        if isinstance(source, Vector):
            return self.cpu.vectors[source.number]
        if source.broadcast:
            return [source.read(self.cpu)]
        return self.cpu.memory.load_row(self._locate(source, aligned))

    def read(self, source: Packed, aligned: bool = False) -> Lanes:
        if len(lanes := self.whole(source, aligned)) > 1:
            raise Undecided(f"does not treat all {ITEMS} items alike")
        return lanes

    def write(self, to: Packed, lanes: Lanes, aligned: bool = False, unselected: Lanes | None = None) -> None:
        if isinstance(to, Vector):
            self.cpu.vectors[to.number] = lanes
        else:
            self.cpu.memory.store_row(self._locate(to, aligned), *lanes)

    def _locate(self, operand: Address, aligned: bool) -> Word:
        address = operand.locate(self.cpu)
        if aligned:
            self.cpu.memory.check_alignment(address, ROW)
        return address


class _Copying(_OneLane):
    """A table may go to a register."""

    def read(self, source: Packed, aligned: bool = False) -> Lanes:
        return self.whole(source, aligned)


@dataclass(frozen=True)
class _Indexing(_OneLane):
    """One lane of the index, and all eight of the tables, which must be plain numbers."""

    index: Operand

    def read(self, source: Packed, aligned: bool = False) -> Lanes:
        if source is self.index:
            return super().read(source)
        if any(isinstance(word, Term) for word in self.whole(source)):
            raise Undecided(MIXES_ITEMS)
        return (self.whole(source) * ITEMS)[:ITEMS]


def in_lockstep(program: Program) -> Program:
    """The same function, for a machine that runs it on a generic item."""
    if program.machine is not X86:
        raise InputError(f"the specification has {ITEMS} items, which takes x86-64 code for System V")
    instructions = tuple(replace(each, execute=_rule(each)) for each in program.instructions)
    return Program(program.function, instructions, Lockstep)


def _rule(instruction: Instruction) -> Callable[..., None]:
    rule, operands, mnemonic = instruction.execute, instruction.operands, instruction.text.split()[0]
    if not isinstance(rule, OnLanes):
        return rule
    if mnemonic == "vzeroupper":
        return _zero_upper
    if not rule.mask and all(each.width == 8 * ROW for each in operands if isinstance(each, Vector)):
        if mnemonic.startswith("vmovdq") and mnemonic in LANEWISE and isinstance(operands[0], Vector):
            return partial(_run, _Copying, rule)
        if mnemonic in LANEWISE or (mnemonic == "vpbroadcastq" and isinstance(operands[1], Register)):
            return partial(_run, _OneLane, rule)
        is_permute = mnemonic in ("vpermq", "vpermt2q") and isinstance(operands[2], Vector | Address)
        if is_permute and operands[1] not in operands[2:] + operands[:1] * (mnemonic == "vpermt2q"):
            return partial(_index, rule)
    return lambda cpu, *_: refuse(Undecided, MIXES_ITEMS, cpu)


def _run(view: type[_OneLane], rule: OnLanes, cpu: Lockstep, *operands: Operand) -> None:
    rule.execute(view(cpu, 1, None, False, False), *operands)


def _index(rule: OnLanes, cpu: Lockstep, *operands: Operand) -> None:
    rule.execute(_Indexing(cpu, ITEMS, None, False, False, operands[1]), *operands)


def _zero_upper(cpu: Lockstep) -> None:
    """Lanes then differ, so nothing can read the vector, unless it was zero."""
    for number, lanes in enumerate(cpu.vectors[:16]):
        if lanes != [0]:
            cpu.vectors[number] = (lanes * 2)[:2] + [0] * (ITEMS - 2)
