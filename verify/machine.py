"""What the proofs need from an instruction set, and the loop that runs a function on it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from forge25519.verify.memory import Memory, Pointer, Region, Role
from forge25519.verify.objects import Function
from forge25519.verify.report import ProofStopped, Refuted, Undecided
from forge25519.verify.terms import Pool, Word

MAX_STEPS = 3_000_000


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
    STACK_POINTER: ClassVar[str]
    STACK_ALIGNMENT: ClassVar[int]
    RETURN_ADDRESS_BYTES: ClassVar[int]  # what a call pushes
    RED_ZONE: ClassVar[int]
    DWARF_REGISTERS: ClassVar[Sequence[str]]

    def __init__(self, program: Program, pool: Pool, *, overlap: bool = True) -> None:
        self.program = program
        self.pool = pool
        skew = -self.RETURN_ADDRESS_BYTES % self.STACK_ALIGNMENT
        self.memory = Memory(
            pool, alignment=self.STACK_ALIGNMENT, skew=skew, red_zone=self.RED_ZONE, overlap=overlap
        )
        self.constants: dict[object, Region] = {}
        for section in program.function.constants:
            data = section.data
            region = Region(f"section {section.name}", Role.CONSTANTS, 0, len(data), section.alignment)
            region.fill([int.from_bytes(data[at : at + 8], "little") for at in range(0, len(data), 8)])
            self.constants[section] = region
        self.registers: dict[str, Word] = {}
        self.next: int | None = 0
        self.executed: set[int] = set()
        self.steps = 0
        self.unwinds = True
        self._positions = {each.offset: position for position, each in enumerate(program.instructions)}

    @abstractmethod
    def pass_arguments(self, arguments: Sequence[Word]) -> None:
        """Place the arguments as a caller would."""

    @abstractmethod
    def rewrite_registers(self, rewrite: Callable[[str, Word, int], Word]) -> None:
        """Replace each register, lane and flag by `rewrite(name, word, width)`."""

    @abstractmethod
    def peek_register(self, name: str) -> Word | None:
        """A register or lane by the name that `rewrite_registers` gives it; None if there is none."""

    @abstractmethod
    def poke_register(self, name: str, word: Word) -> None:
        """Overwrite a register or lane that `peek_register` knows."""

    @abstractmethod
    def vectors_hold_secret(self) -> bool:
        """Whether any vector or mask register depends on an input."""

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
        checked: tuple[object, object] = (None, None)
        for step in range(MAX_STEPS):
            position = self.next
            if position is None:
                self.steps = step
                return
            if position == len(instructions):
                raise Refuted("runs off the end of the function")
            if position in before:
                before[position]()
            if self.unwinds:
                rule = rules[position]
                base = self._frame_base(rule)
                if (rule, base) != checked:
                    self.unwinds, checked = self._finds_caller(rule, base), (rule, base)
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

    def _frame_base(self, rule: tuple[int, int] | None) -> Word:
        if rule is None or rule[0] >= len(self.DWARF_REGISTERS):
            return 0
        return self.registers[self.DWARF_REGISTERS[rule[0]]]

    def _finds_caller(self, rule: tuple[int, int] | None, base: Word) -> bool:
        """Whether an unwinder that follows the rule arrives at the caller's stack pointer."""
        if rule is None or not isinstance(base, Pointer):
            return False
        return base.region is self.memory.stack and base.offset + rule[1] == self.RETURN_ADDRESS_BYTES
