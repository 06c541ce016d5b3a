"""What the proofs need from an instruction set, and the loop that runs a function on it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

from forge25519.verify.memory import Memory, Pointer, Region, Role
from forge25519.verify.objects import FrameRule, Function
from forge25519.verify.report import ProofStopped, Refuted, Undecided
from forge25519.verify.terms import Pool, Word

MAX_STEPS = 3_000_000

# Most flags are never read, so instructions leave a recipe. None is undefined or not modelled.
Flag: TypeAlias = Word | Callable[[], Word] | None


def flag_value(flag: Flag, name: str = "a flag") -> Word:
    if flag is None:
        raise Undecided(f"reads {name}, which is undefined or not modelled here")
    return flag() if callable(flag) else flag


def refuse(stop: type[ProofStopped], reason: str, machine: "Machine") -> None:
    """What an instruction that is not accepted does."""
    raise stop(reason)


@dataclass(frozen=True)
class Instruction:
    """`execute(machine, *operands)` applies it. `features` are Linux's names for what the CPU must have."""

    offset: int
    text: str
    execute: Callable[..., None]
    operands: tuple[Any, ...] = ()
    features: frozenset[str] = frozenset()
    is_padding: bool = False


@dataclass(frozen=True)
class Program:
    """A decoded function and the machine that runs it."""

    function: Function
    instructions: tuple[Instruction, ...]
    machine: type["Machine"]

    def describe(self, position: int) -> str:
        instruction = self.instructions[position]
        return f"{self.function.place(instruction.offset)}: `{instruction.text}`"


class Machine(ABC):
    """The state of one call. Subclasses hold the registers and know the calling convention."""

    ABI: ClassVar[str]
    RETURNED: ClassVar[str]  # the register with a return value
    STACK_POINTER: ClassVar[str]
    STACK_ALIGNMENT: ClassVar[int]
    RETURN_ADDRESS_BYTES: ClassVar[int]  # what a call pushes
    RED_ZONE: ClassVar[int]
    DWARF_REGISTERS: ClassVar[Sequence[str]]
    ITEMS: ClassVar[int] = 1  # that one call works on
    MEMORY: ClassVar[type[Memory]] = Memory

    def __init__(self, program: Program, pool: Pool, *, overlap: bool = True) -> None:
        self.program = program
        self.pool = pool
        skew = -self.RETURN_ADDRESS_BYTES % self.STACK_ALIGNMENT
        self.memory = self.MEMORY(
            pool, alignment=self.STACK_ALIGNMENT, skew=skew, red_zone=self.RED_ZONE, overlap=overlap
        )
        self.constants: dict[object, Region] = {}
        for section in program.function.constants:
            data = section.data
            region = Region(f"section {section.name}", Role.CONSTANTS, 0, len(data), section.alignment)
            region.fill([int.from_bytes(data[at : at + 8], "little") for at in range(0, len(data), 8)])
            self.constants[section] = region
        self.registers: dict[str, Word] = {}
        self.flags: dict[str, Flag] = {}
        self.next: int | None = 0
        self.executed: set[int] = set()
        self.steps = 0
        self.unwinds = True
        self._positions = {each.offset: position for position, each in enumerate(program.instructions)}

    @abstractmethod
    def pass_arguments(self, arguments: Sequence[Word]) -> None:
        """Place the arguments as a caller would."""

    def rewrite_registers(self, rewrite: Callable[[str, Word, int], Word]) -> None:
        """Replace each register and flag by `rewrite(name, word, width)`.

        Subclasses add their vectors. No two words may share a name.
        """
        for name, word in self.registers.items():
            if not isinstance(word, Pointer):
                self.registers[name] = rewrite(name, word, 64)
        for name, flag in self.flags.items():
            self.flags[name] = None if flag is None else rewrite(name, self.flag(name), 1)

    @abstractmethod
    def peek_register(self, name: str) -> Word | None:
        """A register or lane by the name that hints give it; None if there is none."""

    @abstractmethod
    def poke_register(self, name: str, word: Word) -> None:
        """Overwrite a register or lane that `peek_register` knows."""

    @abstractmethod
    def expose_register(self, name: str) -> None:
        """Restate a register, keeping its value, so that its readers see the word that a hint names in it."""

    @abstractmethod
    def finds_return_address(self, rule: FrameRule) -> bool:
        """Whether the return address is where the rule says."""

    @abstractmethod
    def vectors_hold_secret(self) -> bool:
        """Whether any vector or mask register depends on an input."""

    def flag(self, name: str) -> Word:
        return flag_value(self.flags[name], name.upper())

    def jump(self, offset: int) -> None:
        if offset not in self._positions:
            raise Undecided("jumps out of the function or into the middle of an instruction")
        self.next = self._positions[offset]

    def run(
        self,
        before: Mapping[int, Callable[[], None]] | None = None,
        after: Mapping[int, Callable[[], None]] | None = None,
    ) -> None:
        """Run to the return, calling the observers of each instruction position."""
        instructions, pool = self.program.instructions, self.pool
        rules = [self.program.function.frame_rule(each.offset) for each in instructions]
        before, after = before or {}, after or {}
        for step in range(MAX_STEPS):
            position = self.next
            if position is None:
                self.steps = step
                return
            if position == len(instructions):
                raise Refuted("runs off the end of the function")
            if position in before:
                before[position]()
            self.unwinds = self.unwinds and self._finds_caller(rules[position])
            instruction = instructions[position]
            self.next, pool.instruction = position + 1, position
            self.executed.add(position)
            try:
                instruction.execute(self, *instruction.operands)
            except ProofStopped as stop:
                stop.instruction = position
                raise
            if position in after:
                after[position]()
        raise Undecided(f"does not return within {MAX_STEPS:,} instructions")

    def _finds_caller(self, rule: FrameRule | None) -> bool:
        """Whether an unwinder that follows the rule gets the caller's stack pointer and return address."""
        if rule is None or rule.register >= len(self.DWARF_REGISTERS):
            return False
        base = self.registers[self.DWARF_REGISTERS[rule.register]]
        if not isinstance(base, Pointer) or base.region is not self.memory.stack:
            return False
        return base.offset + rule.offset == self.RETURN_ADDRESS_BYTES and self.finds_return_address(rule)
