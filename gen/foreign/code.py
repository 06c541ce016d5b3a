"""A function from a file, traced once, to be priced on any model of its instruction set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from forge25519.gen.backend.simulate import SLOT_ONLY, Step, finish_times, steady_cycles, with_quirks
from forge25519.gen.foreign import arm, x86
from forge25519.gen.foreign.effects import Effect
from forge25519.gen.foreign.trace import ARGUMENT, Cell, Event, Loop, loops, trace
from forge25519.gen.uarch import Cost, Model
from forge25519.verify.api import decode
from forge25519.verify.errors import InputError
from forge25519.verify.machine import Program
from forge25519.verify.objects import load_function, source_isa
from forge25519.verify.toolchain import TARGETS, Toolchain

ISAS = {"EM_X86_64": "x86-64", "EM_AARCH64": "aarch64"}
EFFECTS = {"x86-64": x86.effects, "aarch64": arm.effects}
CONSTANTS = {"x86-64": "constant", "aarch64": "alu"}  # the key for setting a register to a number


class Line(NamedTuple):
    """A step, its instruction if it starts one of the function's, and where that lies or what it is for."""

    step: Step
    text: str
    note: str


@dataclass(frozen=True)
class Code:
    """A function and the instructions that one call of it executes."""

    program: Program
    events: Sequence[Event]

    @property
    def name(self) -> str:
        """Its symbol."""
        return self.program.function.name

    @property
    def isa(self) -> str:
        """Its instruction set, as models name it."""
        return ISAS[self.program.function.machine]

    @cached_property
    def loops(self) -> list[Loop]:
        """Its loops, in the order of the code."""
        return loops(self.events)

    @cached_property
    def _fed(self) -> str:
        """The first array that it reads, which in a chain of calls is the last call's output."""
        read = {region for event in self.events for region, _ in event.loaded}
        return min((region for region in read if region.startswith(ARGUMENT)), default="")

    def lines(self, events: Sequence[Event], model: Model, *, chained: bool = False) -> list[Line]:
        """The events as steps. Raises InputError for an instruction that the model does not price."""
        if model.isa != self.isa:
            raise InputError(
                f"{self.name} is {self.isa} code and {model.name} is {model.isa}; change --uarch"
            )
        priced = {event: self._price(event, model, chained) for event in dict.fromkeys(events)}
        lines = [line for event in events for line in priced[event]]
        steps = with_quirks([line.step for line in lines], model)
        return [line._replace(step=step) for line, step in zip(lines, steps, strict=True)]

    def call(self, model: Model, *, chained: bool) -> list[Line]:
        """A whole call, after the caller's instructions that set the arguments which it reads."""
        lines = self.lines(self.events, model, chained=chained)
        unwritten, used = set[object](model.instruction_set.arguments), set[object]()
        for (_, reads, loads, writes), _, _ in lines:
            used |= unwritten & {*(state for state, _ in reads), *(base for _, base, _ in loads)}
            unwritten -= {state for state, _ in writes}
        cost = model.prices[CONSTANTS[self.isa]]
        setters = [
            Line(Step(cost, [], [], [(name, cost.delay(0))]), "", f"the caller sets {name}")
            for name in model.instruction_set.arguments
            if name in used
        ]
        return setters + lines

    def round_cycles(self, loop: Loop, model: Model) -> float:
        """Modelled cycles for one round of a loop, in its steady state."""
        return steady_cycles([line.step for line in self.lines(loop.events, model)], model)

    def cycles(self, model: Model) -> tuple[float, ...]:
        """Modelled cycles for a call: latency and throughput if it has no loop, else start to finish."""
        if self.loops:
            steps = [line.step for line in self.lines(self.events, model)]
            return (finish_times(steps, model, 1)[0],)
        calls = (self.call(model, chained=chained) for chained in (True, False))
        return tuple(steady_cycles([line.step for line in call], model) for call in calls)

    def _price(self, event: Event, model: Model, chained: bool) -> list[Line]:
        instruction = self.program.instructions[event.position]
        parts = EFFECTS[self.isa](instruction)
        if parts is None:
            raise InputError(
                f"{self.program.describe(event.position)} has no cost, as no row of a model stands for it; "
                "see docs/explain.md for what can be priced"
            )
        keys = {key for part in parts for key in (part.key, part.load) if key}
        if lacking := instruction.features - model.features or keys.difference(model.prices):
            raise InputError(
                f"{self.program.describe(event.position)} has no cost on {model.name}, which lacks "
                f"{', '.join(sorted(lacking))}; choose a model that can run it with --uarch"
            )
        place, fed = self.program.function.place(instruction.offset), self._fed if chained else ""
        return [
            Line(_step(part, event, model, fed), *(("", "continued") if n else (instruction.text, place)))
            for n, part in enumerate(parts)
        ]


def _step(effect: Effect, event: Event, model: Model, fed: str) -> Step:
    def own(cells: Sequence[Cell]) -> list[Cell]:
        piece, pieces = effect.share
        share = cells[len(cells) * piece // pieces : len(cells) * (piece + 1) // pieces]
        return [(fed if fed and region == f"{ARGUMENT} 1" else region, at) for region, at in share]

    cost = model.prices[effect.key] if effect.key else SLOT_ONLY
    if effect.share[0]:
        cost = replace(cost, slots=0)
    reads: list[tuple[object, int]] = [(name, cost.slack(k)) for k, name in enumerate(effect.reads) if name]
    writes: list[tuple[object, int]] = [(name, cost.delay(k)) for k, name in enumerate(effect.writes) if name]
    loads: list[tuple[Cost, str, object]] = []
    if effect.load:
        load, (base, *index) = model.prices[effect.load], effect.address or ("",)
        loads.append((load, base, None))
        reads += [*((name, -load.latency[0]) for name in index), *((cell, 0) for cell in own(event.loaded))]
    if effect.stores:
        reads += [(name, 0) for name in effect.address]
        writes += [(cell, cost.delay(0)) for cell in own(event.stored)]
    return Step(cost, reads, loads, writes)


def load_code(
    path: Path,
    function: str | None = None,
    include_dirs: Sequence[Path] = (),
    isa: str | None = None,
    cc: str | None = None,
) -> Code:
    """Assemble a .S or .c file, or read an object, and run a function in it: by default the file's stem."""
    toolchain = Toolchain(cc, TARGETS[isa or source_isa(path)])
    program = decode(load_function(path, function or path.stem, toolchain, include_dirs))
    return Code(program, trace(program))
