"""Compares what an instruction did on a processor with its semantics, on numbers and as equations."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from forge25519.verify.algebra.lowering import Lowering
from forge25519.verify.machine import Program
from forge25519.verify.memory import Pointer, Region, Role
from forge25519.verify.objects import load_function
from forge25519.verify.report import ProofStopped
from forge25519.verify.terms import ConcretePool, Pool, Word
from forge25519.verify.toolchain import TARGETS, Toolchain

CELLS = 48  # of scratch memory
State = dict[str, int]  # registers, lanes and flags by name, and "cell 0" to "cell 47"


@dataclass(frozen=True)
class SemanticsReport:
    """`skipped` lists the forms that were not run; each mismatch names an instruction and what differed."""

    forms: int
    runs: int
    skipped: tuple[str, ...]
    mismatches: tuple[str, ...]
    against: str = "this CPU"

    def __str__(self) -> str:
        summary = f"{self.forms} instruction forms, {self.runs:,} runs on {self.against}"
        skipped = f"; {len(self.skipped)} forms need features that this CPU lacks" if self.skipped else ""
        return "\n".join([*self.mismatches, f"{summary}, {len(self.mismatches)} mismatches{skipped}"])


def assemble(text: str, isa: str) -> bytes:
    """The bytes of some assembly that needs no linking."""
    with TemporaryDirectory() as folder:
        source = Path(folder, "slots.S")
        source.write_text(f"slots:\n{text}", "utf-8")
        return load_function(source, "slots", Toolchain(target=TARGETS[isa])).code


def random_states(
    random: Random, widths: Mapping[str, int], count: int, public: Collection[str]
) -> list[State]:
    """States that agree in what is public."""
    states = [{name: _operand(random, width) for name, width in widths.items()} for _ in range(count)]
    return [state | {name: states[0][name] for name in state if name in public} for state in states]


def _operand(random: Random, width: int) -> int:
    if random.getrandbits(1):
        return random.getrandbits(width)
    corner = (1 << random.choice((7, 8, 15, 16, 31, 32, 52, 63, 64, 64))) + random.choice((-1, 0, 1))
    return corner % (1 << width)


@dataclass(frozen=True)
class Comparison:
    """`pointers` are the registers that hold the middle of the scratch memory. `public` is never symbolic."""

    program: Program
    widths: Mapping[str, int]
    pointers: Sequence[str]
    public: Collection[str]

    def mismatches(self, runs: Sequence[tuple[State, State]]) -> list[str]:
        """The first thing that is wrong, if any, given states from before and after real runs."""
        name = self.program.function.name
        try:
            return [f"{name}: {each}" for each in islice(self._differences(runs), 1)]
        except ProofStopped as stop:
            return [f"{name}: {stop}"]

    def _differences(self, runs: Sequence[tuple[State, State]]) -> Iterator[str]:
        pool, lowering = Pool(), Lowering()
        symbols = {
            name: runs[0][0][name] if name in self.public else pool.symbol(name, width)
            for name, width in self.widths.items()
        }
        final = self._emulate(pool, symbols)
        changed = {name: word for name, word in final.items() if word != symbols[name]}
        values = dict(zip(changed, lowering.lower(changed.values()), strict=True))
        used = {name: word for name, word in symbols.items() if word in lowering}
        leaves = {name: lowering.lower([word])[0].poly.variables for name, word in used.items()}
        system = lowering.system

        for before, after in runs:
            for name, word in self._emulate(ConcretePool(), before).items():
                if word != after[name]:
                    yield f"{name} is {after[name]:#x} on the CPU but not on numbers"
            point = system.complete((variable, before[name]) for name in leaves for variable in leaves[name])
            for name in final:
                poly, low, high = values[name] if name in values else (None, before[name], before[name])
                if not low <= after[name] <= high or (poly is not None and poly.at(point) != after[name]):
                    yield f"{name} is {after[name]:#x} on the CPU but not in the equations"
            if not system.admits(point):
                yield "the CPU's values break an interval or an equation"

    def _emulate(self, pool: Pool, state: Mapping[str, Word]) -> dict[str, Word]:
        """The state after the program, without the flags that it leaves undefined."""
        cpu = self.program.machine(self.program, pool, overlap=False)
        scratch = Region("the scratch memory", Role.OUTPUT, 0, 8 * CELLS, alignment=64)
        scratch.fill([state[f"cell {at}"] for at in range(CELLS)])
        cpu.registers.update(dict.fromkeys(self.pointers, Pointer(pool, scratch, 4 * CELLS)))
        cpu.flags = {name: state[name] for name in cpu.flags}
        registers = [name for name in state if cpu.peek_register(name) is not None]
        for name in registers:
            cpu.poke_register(name, state[name])
        cpu.run()
        after = {name: cpu.peek_register(name) or 0 for name in registers}
        after.update((f"cell {at // 8}", word) for at, word in scratch.cells.items())
        return after | {name: cpu.flag(name) for name, flag in cpu.flags.items() if flag is not None}
