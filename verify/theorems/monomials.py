"""Evaluates a specification case by case, such that every value is a constant times powers of variables.

A case answers questions as they come up: whether a variable is zero, what a bit of an input is, whether
a value is odd. Every combination of answers is tried, so those that no input gives are merely spare.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from forge25519.verify.expressions import COMPUTED, Element, Graph, Masked, Parity
from forge25519.verify.field import P
from forge25519.verify.report import Undecided
from forge25519.verify.theorems.curve import SQRT_MINUS_ONE

QUARTER = (P - 1) // 4
FOURTH_ROOTS_OF_ONE = tuple(pow(SQRT_MINUS_ONE, n, P) for n in range(4))
MAX_CASES = 20_000
MAX_DEPTH = 100  # of operations that depend on the case
Answer = TypeVar("Answer")
Claims = Iterator[tuple[str, bool]]


@dataclass(frozen=True)
class Monomial:
    """A reduced coefficient, times each variable to a positive power."""

    coefficient: int
    powers: frozenset[tuple[str, int]] = frozenset()

    @staticmethod
    def of(coefficient: int, powers: Mapping[str, int] = {}) -> Monomial:
        kept = frozenset((name, power) for name, power in powers.items() if power and coefficient % P)
        return Monomial(coefficient % P, kept)

    def __mul__(self, other: Monomial) -> Monomial:
        powers = Counter(dict(self.powers)) + Counter(dict(other.powers))
        # Fermat: v^p = v, for 0 too.
        reduced = {name: (power - 1) % (P - 1) + 1 for name, power in powers.items()}
        return Monomial.of(self.coefficient * other.coefficient, reduced)

    def __neg__(self) -> Monomial:
        return Monomial(-self.coefficient % P, self.powers)


ZERO, ONE = Monomial(0), Monomial(1)


def variable(name: str) -> Monomial:
    return Monomial.of(1, {name: 1})


@dataclass
class Variables:
    """What the variables stand for: masked inputs, or sums of two monomials.

    Each of `radicands` is a product of variables, whose (p - 1)/4-th power a case fixes.
    """

    inputs: dict[Masked, Monomial] = field(default_factory=dict)
    sums: dict[frozenset[Monomial], Monomial] = field(default_factory=dict)
    nonzero: set[str] = field(default_factory=set)
    radicands: list[tuple[str, ...]] = field(default_factory=list)


def in_every_case(graph: Graph, variables: Variables, claims: Callable[[Case], Claims]) -> None:
    """Raise Undecided at the first claim that is not shown in some case."""
    nodes, pending = graph.nodes, [list[object]()]
    common = _common_values(graph, variables)
    for _ in range(MAX_CASES):
        for claim, holds in claims(Case(nodes, variables, dict(common), pending)):
            if not holds:
                raise Undecided(f"it is not shown in every case that {claim}")
        if not pending:
            return
    raise Undecided(f"there are more than {MAX_CASES:,} cases")


def _common_values(graph: Graph, variables: Variables) -> dict[int, Monomial]:
    """The nodes that are the same monomial in every case, such as a whole exponentiation."""
    values: dict[int, Monomial] = {}
    for node, (op, fixed, operands) in enumerate(graph.nodes):
        match op, [values.get(operand) for operand in operands]:
            case "constant", _:
                values[node] = Monomial.of(fixed)
            case "input", _ if fixed in variables.inputs:
                values[node] = variables.inputs[fixed]
            case "Mult", [Monomial() as a, Monomial() as b]:
                values[node] = a * b
            case "Add" | "Sub", [Monomial() as a, Monomial() as b]:
                if named := variables.sums.get(frozenset({a, b if op == "Add" else -b})):
                    values[node] = named
    return values


class Case:
    """Takes its first answers from the last of `pending`, and adds there the ones that it passes over."""

    def __init__(
        self,
        nodes: Sequence[tuple[str, object, tuple[int, ...]]],
        variables: Variables,
        values: dict[int, Monomial],
        pending: list[list[object]],
    ) -> None:
        self._nodes, self._variables, self._values = nodes, variables, values
        self._pending, self._script = pending, pending.pop()
        self._answers: dict[Hashable, object] = {}

    def value(self, element: Element) -> Monomial:
        return self._simplified(self._value(element.node, 0))

    def bit(self, bit: Parity) -> bool:
        return self._bit(bit, 0)

    def equal(self, a: Monomial, b: Monomial) -> bool:
        """True only if they are equal throughout the case."""
        return self._simplified(a) == self._simplified(b)

    def is_zero(self, x: Monomial) -> bool:
        return self._simplified(x) == ZERO

    def is_odd(self, x: Monomial) -> bool:
        """As p is odd, exactly one of x and p - x is odd."""
        if not (x := self._simplified(x)).powers:
            return bool(x.coefficient % 2)
        is_negated = x.coefficient > P // 2
        return self._answer(-x if is_negated else x, (False, True)) != is_negated

    def legendre(self, x: Monomial) -> int:
        """Euler's criterion, for a radicand."""
        power = Monomial.of(pow(x.coefficient, 2 * QUARTER, P), {v: n * 2 * QUARTER for v, n in x.powers})
        return {ZERO: 0, ONE: 1, -ONE: -1}[self._simplified(power)]

    def _answer(self, question: Hashable, options: Sequence[Answer]) -> Answer:
        if question not in self._answers:
            given = list(self._answers.values())
            if len(given) == len(self._script):
                self._pending += [[*given, option] for option in options[1:]]
                self._script.append(options[0])
            self._answers[question] = self._script[len(given)]
        return options[options.index(self._answers[question])]

    def _simplified(self, x: Monomial) -> Monomial:
        """ZERO, or else a monomial that is nonzero throughout the case."""
        coefficient, powers = x.coefficient, dict(x.powers)
        if any(self._answer(name, (False, True)) for name in sorted(powers.keys() - self._variables.nonzero)):
            return ZERO
        for radicand in self._variables.radicands:
            if quarters := min(powers.get(name, 0) for name in radicand) // QUARTER:
                coefficient *= self._answer(radicand, FOURTH_ROOTS_OF_ONE) ** quarters
                powers.update({name: powers[name] - quarters * QUARTER for name in radicand})
        return Monomial.of(coefficient, powers)

    def _value(self, node: int, depth: int) -> Monomial:
        if node not in self._values:
            self._values[node] = self._computed(node, _deeper(depth))
        return self._values[node]

    def _computed(self, node: int, depth: int) -> Monomial:
        match self._nodes[node]:
            case "ite", Parity() as bit, (if_set, if_clear):
                return self._value(if_set if self._bit(bit, depth) else if_clear, depth)
            case "Mult", _, (left, right):
                return self._value(left, depth) * self._value(right, depth)
            case "Add" | "Sub" as op, _, operands:
                a, b = (self._simplified(self._value(operand, depth)) for operand in operands)
                return _sum(a, b if op == "Add" else -b)
        raise Undecided("a value is not made from the contract's inputs by sums, products and choices")

    def _bit(self, bit: Parity, depth: int) -> bool:
        answers = [self._asked(source, _deeper(depth)) for source in sorted(bit.bits)]
        return bool((bit.constant + sum(answers)) % 2)

    def _asked(self, source: tuple[str, int], depth: int) -> bool:
        name, number = source
        if name != COMPUTED:
            return self._answer(source, (False, True))
        match self._nodes[number]:
            case "both", (Parity() as a, Parity() as b), _:
                return self._bit(a, depth) and self._bit(b, depth)
            case "is_zero", _, (operand,):
                return self.is_zero(self._value(operand, depth))
            case "is_odd", _, (operand,):
                return self.is_odd(self._value(operand, depth))
        raise Undecided("a bit is not is_zero, is_odd or both")


def _deeper(depth: int) -> int:
    if depth > MAX_DEPTH:
        raise Undecided("a long chain of operations does not start from the value that the contract expects")
    return depth + 1


def _sum(a: Monomial, b: Monomial) -> Monomial:
    if ZERO in (a, b):
        return b if a == ZERO else a
    if a.powers != b.powers:
        raise Undecided("a sum has unlike terms, and is none that the contract names")
    return Monomial.of(a.coefficient + b.coefficient, dict(a.powers))
