"""What values mean: polynomials modulo p in the inputs, or in the ladder's state at the top of a round."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from forge25519.verify.field import P
from forge25519.verify.formulas import Formula
from forge25519.verify.report import Undecided

MAX_INVERSES = 8
Meaning: TypeAlias = Any  # an element of a SymPy polynomial ring


class Meanings:
    """Two values are the same field element for all inputs if their meanings are equal."""

    def __init__(self, names: Sequence[str]) -> None:
        # SymPy takes longer to import than an unhinted kernel takes to prove.
        from sympy import GF, ring

        self._ring, *generators = ring([f"g{at}" for at in range(len(names) + MAX_INVERSES)], GF(P))
        self.variables: dict[str, Meaning] = dict(zip(names, generators, strict=False))
        self._spare = generators[len(names) :]
        self._inverses: dict[Meaning, Meaning] = {}

    def of(self, formula: Formula, values: Mapping[str, Meaning]) -> Meaning:
        if unknown := [name for name in formula.names if name not in values]:
            raise Undecided(f"the hint {formula} uses {unknown[0]}, which is not defined there")
        return formula.evaluate(values, self.constant, self.invert)

    def constant(self, value: int) -> Meaning:
        return self._ring(value)

    def as_constant(self, meaning: Meaning) -> int | None:
        return int(meaning.LC) % P if meaning.is_ground else None

    def invert(self, meaning: Meaning) -> Meaning:
        """An inverse is a new variable: all that is used of it is that equal arguments give equal results."""
        if meaning not in self._inverses:
            if not self._spare:
                raise Undecided(f"there are more than {MAX_INVERSES} different inversions")
            self._inverses[meaning] = self._spare.pop()
        return self._inverses[meaning]
