"""Sparse integer polynomials over numbered variables, which may be added as a proof goes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias

Monomial: TypeAlias = tuple[int, ...]  # sorted variables, repeated for powers


class Poly:
    __slots__ = ("terms",)

    def __init__(self, terms: Iterable[tuple[Monomial, int]] = ()) -> None:
        total: dict[Monomial, int] = {}
        for monomial, coefficient in terms:
            total[monomial] = total.get(monomial, 0) + coefficient
        self.terms = {monomial: coefficient for monomial, coefficient in total.items() if coefficient}

    @staticmethod
    def of(value: Poly | int) -> Poly:
        return value if isinstance(value, Poly) else Poly([((), value)])

    @staticmethod
    def variable(number: int) -> Poly:
        return Poly([((number,), 1)])

    def __add__(self, other: Poly | int) -> Poly:
        return Poly([*self.terms.items(), *Poly.of(other).terms.items()])

    def __neg__(self) -> Poly:
        return self * -1

    def __sub__(self, other: Poly | int) -> Poly:
        return self + -other

    def __mul__(self, other: Poly | int) -> Poly:
        if isinstance(other, int):
            return Poly((monomial, coefficient * other) for monomial, coefficient in self.terms.items())
        return Poly(
            (times(left, right), a * b) for left, a in self.terms.items() for right, b in other.terms.items()
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Poly) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __len__(self) -> int:
        return len(self.terms)

    def __repr__(self) -> str:
        return f"Poly({list(self.terms.items())})"

    @property
    def size(self) -> int:
        return sum(len(monomial) or 1 for monomial in self.terms)

    @property
    def variables(self) -> set[int]:
        return {variable for monomial in self.terms for variable in monomial}

    def at(self, point: Sequence[int] | dict[int, int]) -> int:
        total = 0
        for monomial, coefficient in self.terms.items():
            for variable in monomial:
                coefficient *= point[variable]
            total += coefficient
        return total


def times(left: Monomial, right: Monomial) -> Monomial:
    return tuple(sorted(left + right)) if left and right else left or right


def centred(value: int, modulus: int) -> int:
    """The residue that is nearest to zero."""
    return (value + modulus // 2) % modulus - modulus // 2
