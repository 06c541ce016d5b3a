"""A system of equations: variables with intervals, and the steps that define one from another."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import TypeAlias

from forge25519.verify.algebra.polynomial import Monomial, Poly


@dataclass(frozen=True)
class Fact:
    """low <= poly <= high, where None is no limit."""

    poly: Poly
    low: int | None = 0
    high: int | None = 0

    def holds_at(self, point: Sequence[int]) -> bool:
        return self.admits(self.poly.at(point))

    def admits(self, value: int) -> bool:
        return (self.low is None or self.low <= value) and (self.high is None or value <= self.high)


@dataclass(frozen=True)
class Split:
    """value = remainder + 2^shift * quotient: a carry, a high half, a shift or a mask."""

    value: Poly
    shift: int
    remainder: int
    quotient: int

    @property
    def defines(self) -> tuple[int, ...]:
        return self.remainder, self.quotient

    @cached_property
    def facts(self) -> tuple[Fact, ...]:
        return (Fact(Poly([((self.remainder,), 1), ((self.quotient,), 1 << self.shift)]) - self.value),)

    def compute(self, point: list[int]) -> None:
        point[self.quotient], point[self.remainder] = divmod(self.value.at(point), 1 << self.shift)


@dataclass(frozen=True)
class Definition:
    """variable = value, for a value whose interval is tighter than its terms show."""

    value: Poly
    variable: int

    @property
    def defines(self) -> tuple[int, ...]:
        return (self.variable,)

    @cached_property
    def facts(self) -> tuple[Fact, ...]:
        return (Fact(Poly.variable(self.variable) - self.value),)

    def compute(self, point: list[int]) -> None:
        point[self.variable] = self.value.at(point)


@dataclass(frozen=True)
class Conjunction:
    """variable = left & right, of which proofs know only that it exceeds neither."""

    left: Poly
    right: Poly
    variable: int

    @property
    def defines(self) -> tuple[int, ...]:
        return (self.variable,)

    @cached_property
    def facts(self) -> tuple[Fact, ...]:
        return tuple(Fact(side - Poly.variable(self.variable), 0, None) for side in (self.left, self.right))

    def compute(self, point: list[int]) -> None:
        point[self.variable] = self.left.at(point) & self.right.at(point)


Step: TypeAlias = Split | Definition | Conjunction


def uses(step: Step) -> set[int]:
    return {variable for fact in step.facts for variable in fact.poly.variables} - set(step.defines)


@dataclass
class System:
    """No variable is ever negative. `controls` are the bits that choose between two words."""

    lows: list[int] = field(default_factory=list)
    highs: list[int] = field(default_factory=list)
    origins: list[int | None] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    controls: set[int] = field(default_factory=set)
    _ranges: dict[Monomial, tuple[int, int]] = field(default_factory=dict)

    def new_variable(self, low: int, high: int, origin: int | None = None) -> int:
        if not 0 <= low <= high:
            raise ValueError(f"[{low}, {high}] is no interval for a variable")
        self.lows.append(low)
        self.highs.append(high)
        self.origins.append(origin)
        return len(self.lows) - 1

    def is_bit(self, variable: int) -> bool:
        return self.highs[variable] <= 1

    def monomial_range(self, monomial: Monomial) -> tuple[int, int]:
        if monomial not in self._ranges:
            low, high = (
                prod(limits[variable] for variable in monomial) for limits in (self.lows, self.highs)
            )
            self._ranges[monomial] = low, high
        return self._ranges[monomial]

    def range(self, terms: Mapping[Monomial, int]) -> tuple[int, int]:
        """Bounds on a polynomial, taking each monomial on its own."""
        low = high = 0
        for monomial, coefficient in terms.items():
            least, most = self.monomial_range(monomial)
            if coefficient < 0:
                least, most = most, least
            low += coefficient * least
            high += coefficient * most
        return low, high

    def admits(self, point: Sequence[int]) -> bool:
        within = all(
            low <= value <= high for low, value, high in zip(self.lows, point, self.highs, strict=True)
        )
        return within and all(fact.holds_at(point) for step in self.steps for fact in step.facts)

    def complete(self, leaves: Iterable[tuple[int, int]]) -> list[int]:
        """The value of every variable, given those that no step defines."""
        point = [0] * len(self.lows)
        for variable, value in leaves:
            point[variable] = value
        for step in self.steps:
            step.compute(point)
        return point
