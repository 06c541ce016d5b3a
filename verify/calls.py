"""Calls a decoded function as its contract describes, on symbols or on numbers."""

from collections.abc import Sequence

from forge25519.verify.contracts import Contract
from forge25519.verify.machine import Program
from forge25519.verify.memory import CELL, Pointer, Region, Role
from forge25519.verify.report import Refuted
from forge25519.verify.terms import Pool, Word


class Call:
    """A machine about to run the function, with each array in a region of its own."""

    def __init__(
        self, program: Program, contract: Contract, pool: Pool, inputs: Sequence[Sequence[Word]]
    ) -> None:
        self.machine = program.machine(program, pool, overlap=contract.overlap)
        # X25519 and several routines with a theorem take byte strings, which may lie anywhere.
        alignment = 1 if contract.is_x25519 or contract.theorem else CELL
        output_alignment = 1 if len(contract.top_bits) == contract.outputs else alignment
        # With several items each word is a row, and the return values are the output's last.
        self._stride = stride = CELL * self.machine.ITEMS
        self._returns = contract.returns and stride == CELL
        size = stride * (contract.output_words + contract.returns - self._returns)
        self.output = Region("the output", Role.OUTPUT, 0, size, output_alignment)
        arguments: list[Word] = [Pointer(pool, self.output, 0)]
        for argument, words in contract.passed(inputs):
            region = Region(f"input {argument.name}", Role.INPUT, 0, stride * len(words), alignment)
            region.fill(list(words), stride)
            arguments.append(words[0] if argument.by_value else Pointer(pool, region, 0))
        self.machine.pass_arguments(arguments)
        self._limbs = len(contract.result.word_max)

    def results(self) -> list[tuple[Word, ...]]:
        """The words of each result, then any return value, once the function has returned."""
        cells = range(0, self.output.end, self._stride)
        for cell in cells:
            if self.output.initialised.get(cell) != 0xFF:
                raise Refuted(f"returns without writing word {cell // self._stride} of the output")
        words = [self.output.cells[cell] for cell in cells]
        words += [self.machine.registers[self.machine.RETURNED]] * self._returns
        return [tuple(words[at : at + self._limbs]) for at in range(0, len(words), self._limbs)]
