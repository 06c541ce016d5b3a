"""What values mean: polynomials modulo p in the inputs, or in the ladder's state at the top of a round.

SymPy expands them, which finds the values that are equal; Z3 then confirms each equality that is used.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import z3

from forge25519.verify.algebra.judge import Transcript, expander
from forge25519.verify.field import P
from forge25519.verify.formulas import Formula
from forge25519.verify.report import Undecided

MAX_INVERSES = 8
MAX_Z3_DEGREE = 256  # Z3 spells out each factor of a power, so beyond this SymPy has the last word


@dataclass(frozen=True, eq=False)
class Meaning:
    """One expression twice: expanded modulo p, and as written. `degree` counts constants as factors."""

    expanded: Any
    written: z3.ArithRef
    degree: int = 1

    def __add__(self, other: Meaning) -> Meaning:
        return Meaning(
            self.expanded + other.expanded, self.written + other.written, max(self.degree, other.degree)
        )

    def __neg__(self) -> Meaning:
        return Meaning(-self.expanded, -self.written, self.degree)

    def __sub__(self, other: Meaning) -> Meaning:
        return self + -other

    def __mul__(self, other: Meaning) -> Meaning:
        return Meaning(
            self.expanded * other.expanded, self.written * other.written, self.degree + other.degree
        )

    @property
    def size(self) -> int:
        return len(self.expanded)

    @property
    def constant(self) -> int | None:
        return int(self.expanded.LC) % P if self.expanded.is_ground else None


class Meanings:
    def __init__(self, names: Sequence[str], transcript: Transcript) -> None:
        # SymPy takes longer to import than an unhinted kernel takes to prove.
        from sympy import GF, ring

        self._transcript = transcript
        self._context = z3.Context()
        self._ring, *generators = ring([f"g{at}" for at in range(len(names) + MAX_INVERSES)], GF(P))
        variables = [Meaning(each, z3.Int(str(each), self._context)) for each in generators]
        self.variables = dict(zip(names, variables, strict=False))
        self._spare = variables[len(names) :]
        self._inverses: list[tuple[Meaning, Meaning]] = []

    def of(self, formula: Formula, values: Mapping[str, Meaning]) -> Meaning:
        if unknown := [name for name in formula.names if name not in values]:
            raise Undecided(f"the hint {formula} uses {unknown[0]}, which is not defined there")
        return formula.evaluate(values, self.lift, self.invert)

    def lift(self, value: int) -> Meaning:
        return Meaning(self._ring(value), z3.IntVal(value, self._context), degree=int(value > 1))

    def invert(self, meaning: Meaning) -> Meaning:
        """An inverse is a new variable: all that is used of it is that equal arguments give equal results."""
        for operand, inverse in self._inverses:
            if self.are_equal(operand, meaning, "two operands of inv"):
                return inverse
        if not self._spare:
            raise Undecided(f"there are more than {MAX_INVERSES} different inversions")
        self._inverses.append((meaning, self._spare.pop()))
        return self._inverses[-1][1]

    def are_equal(self, a: Meaning, b: Meaning, subject: str) -> bool:
        """Whether the two are congruent modulo p for all values of the variables."""
        if a.expanded != b.expanded:
            return False
        if a.written.eq(b.written) or max(a.degree, b.degree) > MAX_Z3_DEGREE:
            return True
        solver = expander(self._context)
        solver.add((a.written - b.written) % P != 0)
        return self._transcript.refutes(solver, f"the meaning of {subject}", "QF_NIA")
