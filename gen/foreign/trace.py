"""Runs a decoded function on numbers, and notes the instructions, the memory and the loops that it meets."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import NamedTuple

from forge25519.verify.errors import InputError
from forge25519.verify.machine import Program
from forge25519.verify.memory import CELL, Memory, Pointer, Region, Role
from forge25519.verify.report import ProofStopped
from forge25519.verify.terms import ConcretePool, Word

MAX_INSTRUCTIONS = 1_000_000
ARGUMENTS, ARGUMENT_BYTES = 8, 4096
ARGUMENT = "argument"
GRAIN = 4  # bytes: code that packs 32-bit limbs stores them singly

Cell = tuple[str, int]  # a region and an offset


class Event(NamedTuple):
    """One instruction executed, and the memory that it touched."""

    position: int
    loaded: tuple[Cell, ...]
    stored: tuple[Cell, ...]


@dataclass(frozen=True)
class Loop:
    """A branch that was taken backwards, how often its target ran, and one round from there to the branch."""

    head: int
    rounds: int
    events: Sequence[Event]


class _Watched(Memory):
    """A machine's memory, which also lists the cells that are read and written."""

    def __init__(self, memory: Memory) -> None:
        vars(self).update(vars(memory))
        self.loaded: list[Cell] = []
        self.stored: list[Cell] = []

    def load(self, address: Word, size: int) -> Word:
        self.loaded += _cells(address, size)
        return super().load(address, size)

    def store(self, address: Word, size: int, value: Word) -> None:
        self.stored += _cells(address, size)
        super().store(address, size, value)


def _cells(address: Word, size: int) -> list[Cell]:
    if not isinstance(address, Pointer):
        return []  # the access is about to be refused
    first = address.offset - address.offset % GRAIN
    return [(address.region.name, at) for at in range(first, address.offset + size, GRAIN)]


def trace(program: Program) -> list[Event]:
    """One call, with each argument pointing at random bytes of its own. Raises InputError if it stops."""
    pool, random = ConcretePool(), Random(0)
    machine = program.machine(program, pool, overlap=False)
    machine.memory = memory = _Watched(machine.memory)
    machine.unwinds = False  # so that it is not checked at every step
    regions = [Region(f"{ARGUMENT} {n + 1}", Role.OUTPUT, 0, ARGUMENT_BYTES, 64) for n in range(ARGUMENTS)]
    for region in regions:
        region.fill([random.getrandbits(64) for _ in range(ARGUMENT_BYTES // CELL)])
    machine.pass_arguments([Pointer(pool, region, 0) for region in regions])
    events: list[Event] = []
    shared: dict[Event, Event] = {}

    def note(position: int) -> None:
        event = Event(position, tuple(memory.loaded), tuple(memory.stored))
        events.append(shared.setdefault(event, event))
        memory.loaded.clear()
        memory.stored.clear()
        if len(events) > MAX_INSTRUCTIONS:
            raise InputError(
                f"{program.describe(position)}: the call is longer than the limit of "
                f"{MAX_INSTRUCTIONS:,} instructions; shorten its loops"
            )

    try:
        machine.run(after={n: partial(note, n) for n in range(len(program.instructions))})
    except ProofStopped as stop:
        place = program.function.name if stop.instruction is None else program.describe(stop.instruction)
        raise InputError(
            f"{place}{': ' if str(stop).startswith('the ') else ' '}{stop}; only a function that takes "
            "pointers, calls nothing and keeps to the verifier's instructions can be simulated"
        ) from stop
    return events


def loops(events: Sequence[Event]) -> list[Loop]:
    """The loops in the order of the code. Each is shown by its last round."""
    visits = Counter(event.position for event in events)
    seen_at: dict[int, int] = {}
    rounds: dict[int, slice] = {}
    for at, event in enumerate(events):
        head = event.position
        if head in seen_at and head <= events[at - 1].position:
            rounds[head] = slice(seen_at[head], at)
        seen_at[head] = at
    return [Loop(head, visits[head], _round(events, span)) for head, span in sorted(rounds.items())]


def _round(events: Sequence[Event], span: slice) -> list[Event]:
    """A round to repeat. A loop that walks an array must not seem to read what its last round wrote."""
    written = {
        cell for event in events[max(0, 2 * span.start - span.stop) : span.start] for cell in event.stored
    }
    repeated = []
    for event in events[span]:
        repeated.append(event._replace(loaded=tuple(c if c in written else ("", 0) for c in event.loaded)))
        written.update(event.stored)
    return repeated
