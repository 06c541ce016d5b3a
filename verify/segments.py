"""Runs a function once on symbols, cutting it at loop heads into segments that are proved apart.

Counters and pointers stay concrete, so this one run also checks every branch and every access.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from forge25519.verify import rfc7748
from forge25519.verify.calls import Call
from forge25519.verify.contracts import Contract
from forge25519.verify.field import Layout, Value, saturated
from forge25519.verify.hints import LOCATION, WRITTEN, Cut, Hints
from forge25519.verify.machine import Program
from forge25519.verify.memory import CELL, Pointer, Region
from forge25519.verify.report import Progress, Undecided
from forge25519.verify.terms import DATA, KEY, Pool, Symbol, Term, Word, bits, insert, taint_of

FIRST_ROUND = rfc7748.BITS - 1


@dataclass
class Segment:
    """From the entry or a cut to the next cut or the return. Rounds are those at whose top each end lies."""

    opening: Cut | None
    first_round: int
    named: dict[str, tuple[Word, ...]]  # the words of the arguments, or of the opening state and bits
    written: dict[str, Word] = field(default_factory=dict)  # by hint reference
    history: dict[str, list[Word]] = field(default_factory=dict)  # the same, for each pass through a loop
    controls: dict[Term, Symbol] = field(default_factory=dict)
    closing: Cut | None = None
    last_round: int = -1
    results: list[tuple[Word, ...]] = field(default_factory=list)  # the closing state, or the outputs


class _Slot(NamedTuple):
    """`width` bits, from bit `start` on, of one cell of the stack."""

    region: Region
    cell: int
    start: int
    width: int


class SymbolicRun:
    """`inputs` are the field elements that the contract speaks of; `key` is X25519's scalar."""

    def __init__(self, program: Program, contract: Contract, hints: Hints, progress: Progress) -> None:
        self.pool = Pool()
        self.key: list[Symbol] = []
        self.inputs: dict[str, Value] = {}
        arguments = self._x25519_arguments() if contract.is_x25519 else self._field_arguments(contract)
        self._call = Call(program, contract, self.pool, arguments)
        self.machine = self._call.machine
        self._hints = hints
        self._progress = progress
        self._visits: dict[int, int] = defaultdict(int)
        named = {
            f"arg{number}": words for number, (_, words) in enumerate(contract.passed(arguments), start=1)
        }
        self.segments = [Segment(None, FIRST_ROUND, named)]

    def run(self) -> None:
        positions = [at for at, each in enumerate(self.machine.program.instructions) if not each.is_padding]
        watched: dict[int, list[tuple[str, str]]] = defaultdict(list)
        references = [word for value in self._hints.values for word in value.words]
        references += [
            word for value in self._hints.values if value.divsteps for word in value.divsteps.references()
        ]
        for reference in dict.fromkeys(references + [bit.word for bit in self._hints.bits]):
            if match := WRITTEN.fullmatch(str(reference)):
                watched[int(match["instruction"])].append((match[0], match["register"]))
        cuts: dict[int, list[Cut]] = defaultdict(list)
        for cut in self._hints.cuts:
            cuts[cut.at].append(cut)
        if (last := max([0, *watched, *cuts])) >= max(1, len(positions)):
            raise Undecided(f"the hints name instruction {last}, but the function has only {len(positions)}")
        self.machine.run(
            before={positions[number]: partial(self._arrive, here) for number, here in cuts.items()},
            after={positions[number]: partial(self._record, words) for number, words in watched.items()},
        )
        self._close(None, -1, self._call.results())

    def _field_arguments(self, contract: Contract) -> list[tuple[Word, ...]]:
        for argument in contract.inputs:
            self.inputs[argument.name] = self._fresh(argument.name, argument.layout)
        return [value.words for value in self.inputs.values()]

    def _x25519_arguments(self) -> list[tuple[Word, ...]]:
        self.key = [self.pool.symbol(f"scalar[{at}]", taint=KEY) for at in range(4)]
        u = self.inputs["x_1"] = self._fresh("u", saturated(2**rfc7748.U_BITS - 1))
        ignored = self.pool.symbol("the top bit of u", width=1)
        return [tuple(self.key), (*u.words[:3], u.words[3] + ignored * 2**63)]

    def _fresh(self, name: str, layout: Layout) -> Value:
        widths = enumerate(limit.bit_length() for limit in layout.word_max)
        return Value(tuple(self.pool.symbol(f"input {name}[{at}]", width) for at, width in widths), layout)

    def _record(self, words: list[tuple[str, str]]) -> None:
        written = self.segments[-1].written
        for _, register in words:
            self.machine.expose_register(register)
        for reference, register in words:
            written[reference] = self.pool.without_key(self._peek(register))
            self.segments[-1].history.setdefault(reference, []).append(written[reference])

    def _arrive(self, cuts: list[Cut]) -> None:
        """Where one loop's exit is the next loop's head, the exit is passed on the first visit only."""
        visits = self._visits[cuts[0].at]
        self._visits[cuts[0].at] += 1
        for cut in cuts[-1:] if visits else cuts:
            self._cut(cut, cut.round - cut.stride * visits)

    def _cut(self, cut: Cut, at_round: int) -> None:
        if not -1 <= at_round <= FIRST_ROUND:
            raise Undecided("the loop runs for more rounds than the ladder has", self.machine.next)
        self._progress("Running the code on symbols", 0.5 * (FIRST_ROUND - at_round) / rfc7748.BITS)
        self._close(cut, at_round, [tuple(map(self._peek, state.words)) for state in cut.state])

        # The next segment reuses these symbols, so nothing may still refer to their old meaning.
        self._rewrite(self._forget)
        for location in (word for state in cut.state for word in state.words if isinstance(word, str)):
            self._poke(location, self.pool.symbol(f"state in {location}"))

        self.pool.controls = {}
        named = {state.name: tuple(map(self._peek, state.words)) for state in cut.state}
        named.update((bit.name, (self._peek(bit.word),)) for bit in cut.bits)
        self.segments.append(Segment(cut, at_round, self._without_key(named)))

    def _rewrite(self, rewrite: Callable[[str, Word, int], Word]) -> None:
        self.machine.rewrite_registers(rewrite)
        for number, region in enumerate([*self.machine.memory.frames, self._call.output]):
            for cell, word in region.cells.items():
                region.cells[cell] = rewrite(f"cell {cell} of region {number}", word, 64)

    def _without_key(self, named: dict[str, tuple[Word, ...]]) -> dict[str, tuple[Word, ...]]:
        return {name: tuple(map(self.pool.without_key, words)) for name, words in named.items()}

    def _close(self, cut: Cut | None, at_round: int, results: list[tuple[Word, ...]]) -> None:
        segment = self.segments[-1]
        segment.results = [tuple(map(self.pool.without_key, words)) for words in results]
        segment.closing, segment.last_round, segment.controls = cut, at_round, self.pool.controls

    def _forget(self, place: str, word: Word, width: int) -> Word:
        return self.pool.symbol(f"whatever was in {place}", width) if taint_of(word) & DATA else word

    def _peek(self, location: int | str) -> Word:
        if isinstance(location, int):
            return location
        slot = self._slot(location)
        word = slot.region.cells[slot.cell] if slot else self.machine.peek_register(location)
        if word is None or isinstance(word, Pointer):
            raise Undecided(f"the hints name {location}, which holds no data", self.pool.instruction)
        return bits(word, slot.start, slot.width) if slot and slot.width < 64 else word

    def _poke(self, location: str, word: Word) -> None:
        if slot := self._slot(location):
            piece = bits(word, 0, slot.width) if slot.width < 64 else word
            slot.region.cells[slot.cell] = insert(slot.region.cells[slot.cell], piece, slot.start, slot.width)
        else:
            self.machine.poke_register(location, word)

    def _slot(self, location: str) -> _Slot | None:
        """The part of the stack that a location names, unless it names a register."""
        match = LOCATION.fullmatch(location)
        if match is None or match["offset"] is None:
            return None
        place = (self.machine.peek_register(match["register"]) or 0) + int(match["offset"])
        size = CELL // 2 if match["narrow"] else CELL
        if isinstance(place, Pointer) and place.region in self.machine.memory.frames:
            byte = place.offset % CELL
            if byte % size == 0 and place.offset - byte in place.region.cells:
                return _Slot(place.region, place.offset - byte, 8 * byte, 8 * size)
        raise Undecided(f"the hints name {location}, which is no written stack slot", self.machine.next)
