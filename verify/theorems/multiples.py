"""What a point stands for: an element of the group, as a linear function of the inputs' bits."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from forge25519.verify.expressions import INTEGER_BITS, Masked
from forge25519.verify.report import Undecided
from forge25519.verify.theorems.cones import Bit
from forge25519.verify.theorems.curve import IDENTITY, Point, add, negate

Key = TypeVar("Key")
Weight = TypeVar("Weight")


@dataclass(frozen=True)
class Multiple:
    """The sum of each bit times its weight, with None for the bit that is always 1. No weight is zero.

    A weight is a fixed point plus some integer times each input point, which is known by a number. Those
    integers are never reduced, so nothing is assumed about the order of an input point.
    """

    fixed: Mapping[Bit | None, Point] = field(default_factory=dict)
    counts: Mapping[tuple[Bit | None, int], int] = field(default_factory=dict)

    @staticmethod
    def constant(point: Point) -> Multiple:
        return Multiple({} if point == IDENTITY else {None: point})

    @staticmethod
    def input(number: int) -> Multiple:
        return Multiple(counts={(None, number): 1})

    @property
    def bits(self) -> set[Bit | None]:
        return {*self.fixed, *(bit for bit, _ in self.counts)}

    def __add__(self, other: Multiple) -> Multiple:
        return Multiple(
            _merged(self.fixed, other.fixed, add, IDENTITY),
            _merged(self.counts, other.counts, operator.add, 0),
        )

    def __neg__(self) -> Multiple:
        fixed = {bit: negate(point) for bit, point in self.fixed.items()}
        return Multiple(fixed, {key: -count for key, count in self.counts.items()})

    def __sub__(self, other: Multiple) -> Multiple:
        return self + -other

    def times_bit(self, bit: Bit) -> Multiple:
        if self.bits - {None}:
            raise Undecided("a table's entries depend on a scalar")
        fixed: dict[Bit | None, Point] = {bit: self.fixed[None]} if self.fixed else {}
        return Multiple(fixed, {(bit, number): count for (_, number), count in self.counts.items()})

    def times(self, scalar: Masked) -> Multiple:
        total, power = Multiple(), self
        for position in range(INTEGER_BITS):
            parity = scalar.bit(position)
            for term in [*map(power.times_bit, parity.bits), *[power] * parity.constant]:
                total += term
            power += power
        return total


def _merged(
    a: Mapping[Key, Weight], b: Mapping[Key, Weight], plus: Callable[[Weight, Weight], Weight], zero: Weight
) -> dict[Key, Weight]:
    total = {**a, **b}
    for key in a.keys() & b.keys():
        total[key] = plus(a[key], b[key])
        if total[key] == zero:
            del total[key]
    return total
