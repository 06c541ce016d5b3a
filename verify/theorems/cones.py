"""Cuts small straight-line programs out of a specification's graph.

The rounds of a loop give equal programs, so the algebra for one serves them all.
"""

import operator
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple, TypeAlias

from forge25519.verify.expressions import Parity
from forge25519.verify.field import P
from forge25519.verify.report import Undecided
from forge25519.verify.specification import Specification

MAX_NODES = 200
MAX_DEGREE = 8  # an addition or a doubling has 4, or up to 8 if T is worked out from x and y
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
}
CHOICES = ("ite", "lookup")

Bit: TypeAlias = tuple[str, int]  # as in a Parity
Case: TypeAlias = Mapping[Bit, int]


class TooFar(Undecided):
    """Some nodes are not a small polynomial in the ones that are known."""


class Program(NamedTuple):
    """Each step is ("leaf", its number), ("constant", its value), or arithmetic on two earlier steps."""

    steps: tuple[tuple[str, int, int], ...]
    results: tuple[int, ...]

    def run(self, leaves: Sequence[Any], lift: Callable[[int], Any]) -> list[Any]:
        """Compute in any ring, whose constants `lift` makes."""
        values: list[Any] = []
        for op, a, b in self.steps:
            if op in ARITHMETIC:
                values.append(ARITHMETIC[op](values[a], values[b]))
            else:
                values.append(leaves[a] if op == "leaf" else lift(a))
        return [values[at] for at in self.results]


def cases(bits: Sequence[Bit]) -> Iterator[dict[Bit, int]]:
    """Every value of the bits. Each case comes after those that have only some of its ones."""
    return (dict(zip(bits, values, strict=True)) for values in product((0, 1), repeat=len(bits)))


class Cones:
    """A specification's nodes. `constants` has the value of those that depend on no input."""

    def __init__(self, specification: Specification) -> None:
        graph = specification.graph
        self.inputs = [graph.element(specification.integers[each.name]).node for each in specification.inputs]
        self.outputs = [each.node for each in specification.outputs]
        self.nodes = graph.nodes
        self.constants: dict[int, int] = {}
        for node, (op, fixed, operands) in enumerate(self.nodes):
            if op == "constant":
                self.constants[node] = fixed
            elif op in ARITHMETIC and all(each in self.constants for each in operands):
                self.constants[node] = ARITHMETIC[op](*(self.constants[each] for each in operands)) % P

    def below(self, roots: Iterable[int], stop_at: Container[str] = ()) -> list[int]:
        """The nodes that these are made from, in order, less the operands of some operations."""
        found = set(roots)
        for node in range(max(found), -1, -1):
            if node in found and self.nodes[node][0] not in stop_at:
                found.update(self.nodes[node][2])
        return sorted(found)

    def index(self, node: int) -> Sequence[Parity]:
        """The bits, lowest first, that number the operand that a choice takes."""
        op, fixed, _ = self.nodes[node]
        return (fixed ^ Parity(1),) if op == "ite" else fixed if op == "lookup" else ()

    def program(self, roots: Iterable[int], known: Container[int], case: Case) -> tuple[Program, list[int]]:
        """What computes the roots from known nodes in this case, and the node for each leaf."""
        steps: list[tuple[str, int, int]] = []
        degrees: list[int] = []
        leaves: list[int] = []
        places: dict[int, int] = {}

        def visit(node: int) -> int:
            if node in places:
                return places[node]
            places[node] = -1  # so that it counts; no node is below itself
            if len(places) > MAX_NODES:
                raise TooFar(f"it takes more than {MAX_NODES} operations")
            op, _, operands = self.nodes[node]
            if node in self.constants:
                step, degree = ("constant", self.constants[node], 0), 0
            elif node in known:
                step, degree = ("leaf", len(leaves), 0), 1
                leaves.append(node)
            elif op in CHOICES:
                places[node] = visit(operands[_number(self.index(node), case)])
                return places[node]
            elif op in ARITHMETIC:
                a, b = map(visit, operands)
                step, degree = (op, a, b), (operator.add if op == "Mult" else max)(degrees[a], degrees[b])
            else:
                raise TooFar("it uses an inverse, or an input that has no place there")
            if degree > MAX_DEGREE:
                raise TooFar(f"its degree is above {MAX_DEGREE}")
            places[node] = len(steps)
            steps.append(step)
            degrees.append(degree)
            return places[node]

        results = tuple(map(visit, roots))
        return Program(tuple(steps), results), leaves


def _number(index: Sequence[Parity], case: Case) -> int:
    try:
        return sum(
            (each.constant + sum(case[bit] for bit in each.bits)) % 2 << n for n, each in enumerate(index)
        )
    except KeyError as error:
        raise TooFar("it chooses by a bit that has no place there") from error
