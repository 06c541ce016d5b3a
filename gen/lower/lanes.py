"""Lowers a loop whose field operations a placement puts on lanes.

Selects cost no instructions here. Each is resolved for every value of the secret bits, and what
differs between those cases ends up in a shuffle's indices or in a mask.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import ClassVar, TypeVar

from forge25519.gen.dsl.graph import Kind, Loop, Node, Op
from forge25519.gen.fields.ifma import LANES, OPERAND_MAX, Ifma, Vector
from forge25519.gen.fields.naturals import Natural
from forge25519.gen.fields.saturated import Need
from forge25519.gen.fields.unsaturated import (
    COUNT,
    PRODUCT_MAX,
    RADIX,
    Carried,
    Limbs,
    Unsaturated,
    join,
    split,
)
from forge25519.gen.ir import WORD_BITS, Value
from forge25519.gen.lower.facts import Cut, Lane
from forge25519.gen.lower.scalar import ScalarLowering
from forge25519.gen.notation import written
from forge25519.gen.placement import Either, Placement

T = TypeVar("T")
Case = tuple[bool, ...]  # a value for each secret bit
Cells = dict[Case, list[Node]]  # what each lane holds


@dataclass(frozen=True, eq=False)
class Row:
    """Eight field elements in one set of vectors, and how hints refer to each."""

    label: str
    cells: Cells
    limbs: Limbs
    names: list[str]


def in_limbs(scalar: ScalarLowering, node: Node) -> tuple[list[Natural], str]:
    """The limbs of a value that the scalar engine has, and how hints refer to them."""
    scalar.engine.at(node.name)
    number, name = scalar.within(node, Need.NARROW)
    parts = [
        part if part.max else Natural((scalar.engine.zero,), 0)
        for part in split(number, scalar.field.naturals)
    ]
    if node.op is not Op.CONSTANT:
        words, bounds = [part.words[0] for part in parts], [part.max for part in parts]
        name = scalar.facts.value(node.name, name, words, RADIX, bounds)
    return parts, name


def from_limbs(scalar: ScalarLowering, node: Node, limbs: Sequence[tuple[Value, int]], name: str) -> None:
    """Give the scalar engine the value in a lane, from each of its words and the bound on that."""
    scalar.facts.known_as.update((word, f"{name}[{k}]") for k, (word, _) in enumerate(limbs))
    scalar.record(node, join([Natural((word,), most) for word, most in limbs], scalar.field.naturals), name)


class LaneState:
    """The whole body of a placed loop, less its bits."""

    spares_scalars: ClassVar[bool] = True

    def __init__(self, loop: Loop, placement: Placement, scalar: ScalarLowering, engine: Ifma) -> None:
        self.loop, self.placement, self.scalar, self.engine = loop, placement, scalar, engine
        self.field = Unsaturated(engine)
        self.nodes = [node for node in loop.body if node.kind is Kind.BIT]
        self.named = {node.name: node for node in loop.body}
        self.bits = list(dict.fromkeys(node.args[0] for node in loop.body if node.op is Op.SELECT))
        self.cases: list[Case] = list(product((False, True), repeat=len(self.bits)))
        self.rows: list[Row] = []
        self._carries: dict[Row, tuple[Carried, Row]] = {}
        self._words: list[list[Value]] = []

    def first(self, initial: dict[Node, Node]) -> list[Value]:
        limbs: dict[Node, list[Value]] = {}
        sources = [initial[self.named[name]] for name in self.placement.state]
        for source in dict.fromkeys(sources):
            limbs[source] = [part.words[0] for part in in_limbs(self.scalar, source)[0]]
        self.scalar.builder.note = "state"
        return [self.engine.from_words([limbs[source][k] for source in sources]) for k in range(COUNT)]

    def assume(self, variables: Sequence[Value], cut: Cut | None, kept: Sequence[Node]) -> None:
        for variable in variables:
            variable.stays_in_register = True
        self.rows, names = [], self.placement.state
        meanings = [self.loop.invariant.get(name) for name in names]
        self._add_row("state", self._cells(names), [Vector(v, PRODUCT_MAX) for v in variables], meanings, cut)

    def lower(self, node: Node) -> None:
        self.scalar.lower(node)

    def step(self) -> list[Value]:
        self.scalar.builder.block.remarks += [
            n.equation for n in self.loop.body if n.kind is Kind.FIELD and n.args
        ]
        for number, names in enumerate(self.placement.rows, start=1):
            self.scalar.engine.at(label := f"row{number}")
            shown = (f"{name.if_set}|{name.if_clear}" if isinstance(name, Either) else name for name in names)
            self.scalar.builder.block.remarks.append(f"{label} = lanes ({', '.join(shown)})")
            cells = self._cells(names)
            made = [node for lanes in cells.values() for node in lanes if not self._placed(node)]
            if any(node.op is not Op.MUL for node in made):
                limbs, formulas = self._sums(cells)
            elif all(node.factor for node in made):
                limbs, formulas = self._multiples(cells)
            else:
                limbs, formulas = self._products(cells)
            self._add_row(label, cells, limbs, formulas)
        following = dict(zip(self.loop.state, self.loop.next_state, strict=True))
        expected = self._cells([following[self.named[name]].name for name in self.placement.state])
        assert self.rows[-1].cells == expected, "the last row must be the next state"
        assert all(limb.max <= PRODUCT_MAX for limb in self.rows[-1].limbs), "the loop's bounds must close"
        return [limb.value for limb in self.rows[-1].limbs]

    def again(self) -> None:
        self.rows = [replace(self.rows[-1], cells=self.rows[0].cells)]

    def result(self, state: Node, node: Node) -> None:
        [row], lane = self.rows, self.placement.state.index(state.name)
        self.scalar.engine.at(node.name)
        self._words = self._words or [self.engine.to_words(limb.value) for limb in row.limbs]
        from_limbs(self.scalar, node, [(words[lane], PRODUCT_MAX) for words in self._words], row.names[lane])

    def _add_row(
        self, label: str, cells: Cells, limbs: Limbs, formulas: Sequence[str | None], cut: Cut | None = None
    ) -> None:
        self.rows.append(Row(label, cells, limbs, self._record(label, limbs, formulas, cut)))

    def _record(
        self, label: str, limbs: Limbs, formulas: Sequence[str | None], cut: Cut | None = None
    ) -> list[str]:
        bounds, value = [limb.max for limb in limbs], self.scalar.facts.value
        return [
            value(f"{label}_lane{n}", formula, [Lane(limb.value, n) for limb in limbs], RADIX, bounds, cut)
            for n, formula in enumerate(formulas)
        ]

    def _resolve(self, node: Node, case: Case) -> Node:
        while node.op is Op.SELECT:
            node = node.args[1 if case[self.bits.index(node.args[0])] else 2]
        return node

    def _cells(self, names: Sequence[str | Either]) -> Cells:
        def cell(name: str | Either, case: Case) -> Node:
            if isinstance(name, Either):
                name = name.if_set if case[self.bits.index(self.named[name.bit])] else name.if_clear
            return self._resolve(self.named[name], case)

        return {case: [cell(name, case) for name in names] for case in self.cases}

    def _placed(self, node: Node) -> bool:
        return any(node in lanes for row in self.rows for lanes in row.cells.values())

    def _each(self, cells: Cells, what: Callable[[Case, int, Node], T]) -> dict[Case, list[T]]:
        return {case: [what(case, n, node) for n, node in enumerate(lanes)] for case, lanes in cells.items()}

    def _operands(self, node: Node, case: Case) -> list[Node]:
        return [self._resolve(arg, case) for arg in node.args]

    def _by_case(self, table: dict[Case, T], choose: Callable[[Node, T, T], T]) -> T:
        """Fold a table into one value, choosing only on the bits that matter."""
        for bit in reversed(self.bits):
            pairs = {case[:-1]: (table[(*case[:-1], True)], table[(*case[:-1], False)]) for case in table}
            chosen = {
                pair: pair[0] if pair[0] == pair[1] else choose(bit, *pair)
                for pair in dict.fromkeys(pairs.values())
            }
            table = {case: chosen[pair] for case, pair in pairs.items()}
        return table[()]

    def _secret_word(self, fields: dict[Case, list[int]], bits: int) -> Value:
        """A word with a field of this many bits for each lane."""
        scalar = self.scalar
        table = {
            c: scalar.builder.constant(sum(x << bits * n for n, x in enumerate(f))) for c, f in fields.items()
        }
        return self._by_case(
            table, lambda bit, a, b: scalar.engine.select(scalar.flags[bit].word, [a], [b])[0]
        )

    def _formulas(self, texts: dict[Case, list[str]]) -> list[str]:
        def ite(bit: Node, a: str, b: str) -> str:
            return written(Op.SELECT, self.scalar.flags[bit].name, a, b)

        return [self._by_case({case: texts[case][n] for case in self.cases}, ite) for n in range(LANES)]

    def _carried(self, row: Row) -> tuple[Carried, Row]:
        if row not in self._carries:
            parts = self.field.carry(row.limbs)
            names = self._record(f"{row.label}_carried", parts.limbs, row.names)
            self._carries[row] = parts, Row(row.label, row.cells, parts.limbs, names)
        return self._carries[row]

    def _rows_with(self, wanted: Cells) -> Iterator[Row]:
        return (row for row in self.rows if all(set(wanted[c]) <= set(row.cells[c]) for c in self.cases))

    def _gather(self, wanted: Cells, *, carried: bool) -> tuple[Limbs, dict[Case, list[str]]]:
        """Shuffle one row so that its lanes hold these values, each from the nearest lane that has it."""
        row = min(self._rows_with(wanted), key=lambda row: row.cells != wanted, default=None)
        assert row, "the placement must keep the operands of a row together in an earlier one"
        if carried and any(limb.max > OPERAND_MAX for limb in row.limbs):
            _, row = self._carried(row)

        def nearest(case: Case, lane: int, node: Node) -> int:
            return min((n for n, held in enumerate(row.cells[case]) if held is node), key=lambda n: n ^ lane)

        sources = self._each(wanted, nearest)
        names = {case: [row.names[n] for n in lanes] for case, lanes in sources.items()}
        first, *others = sources.values()
        if all(other == first for other in others):
            return self.engine.shuffle(row.limbs, first), names
        return self.engine.secret_shuffle(row.limbs, self._secret_word(sources, WORD_BITS // LANES)), names

    def _sums(self, cells: Cells) -> tuple[Limbs, list[str]]:
        before = self.rows[-1].cells

        def terms(case: Case, lane: int, node: Node) -> tuple[Node, str, Node]:
            """other +- own, where own is in this lane already if addition's symmetry allows."""
            if self._placed(node):
                return before[case][lane ^ 1], "", node
            a, b = self._operands(node, case)
            return (
                (a, "-", b) if node.op is Op.SUB else (b, "+", a) if a is before[case][lane] else (a, "+", b)
            )

        parts = self._each(cells, terms)
        other, other_names = self._gather({c: [p[0] for p in parts[c]] for c in self.cases}, carried=False)
        own, own_names = self._gather({c: [p[2] for p in parts[c]] for c in self.cases}, carried=False)
        adding, negating = (
            self.engine.mask(
                self._secret_word({c: [int(p[1] in signs) for p in parts[c]] for c in self.cases}, 1)
            )
            for signs in (("+", "-"), ("-",))
        )

        def formula(case: Case, n: int, _: Node) -> str:
            sign = parts[case][n][1]
            return f"{other_names[case][n]} {sign} {own_names[case][n]}" if sign else own_names[case][n]

        return self.field.add_or_subtract(other, own, adding, negating), self._formulas(
            self._each(cells, formula)
        )

    def _multiples(self, cells: Cells) -> tuple[Limbs, list[str]]:
        [lanes] = {tuple(lanes) for lanes in cells.values()}
        factors = [0 if self._placed(node) else node.factor for node in lanes]
        operands = {
            n: a for n in range(LANES) if factors[n] for a in lanes[n].args if a.op is not Op.CONSTANT
        }

        def has(row: Row, wanted: dict[int, Node]) -> bool:
            return all(held[n] is node for held in row.cells.values() for n, node in wanted.items())

        assert has(self.rows[-1], dict(enumerate(lanes)) | operands), "multiples must stay in their lanes"
        early = next(row for row in self.rows if has(row, operands))
        parts, carried = self._carried(self.rows[-1])
        where = self.engine.mask(self.scalar.builder.constant(sum(1 << n for n in operands)))
        formulas = [f"{c} * {early.names[n]}" if c else carried.names[n] for n, c in enumerate(factors)]
        return self.field.scale(early.limbs, parts, factors, where), formulas

    def _products(self, cells: Cells) -> tuple[Limbs, list[str]]:
        before = self.rows[-1].cells
        # Put first the operand that is in this lane already, in the hope of saving a shuffle.
        pairs = self._each(
            cells, lambda c, n, node: sorted(self._operands(node, c), key=lambda a: a is not before[c][n])
        )
        (a, a_names), (b, b_names) = (
            self._gather({case: [pair[side] for pair in pairs[case]] for case in self.cases}, carried=True)
            for side in range(2)
        )
        formulas = self._each(cells, lambda case, n, _: f"{a_names[case][n]} * {b_names[case][n]}")
        return self.field.multiply(a, b), self._formulas(formulas)
