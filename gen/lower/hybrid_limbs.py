"""Lowers a loop in radix 2^25.5: the pairs of a pairing on NEON, and the rest on the scalar engine."""

from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import ClassVar

from forge25519.gen.dsl.graph import Kind, Loop, Node, Op
from forge25519.gen.fields import unsaturated
from forge25519.gen.fields.narrow import Column, Limbs, Narrow
from forge25519.gen.fields.naturals import Natural
from forge25519.gen.fields.neon import Neon
from forge25519.gen.fields.saturated import Need
from forge25519.gen.fields.ten_limbs import CARRIED, COUNT, WIDTHS, TenLimbs, digits
from forge25519.gen.fields.umaddl import Umaddl
from forge25519.gen.ir import Value
from forge25519.gen.lower.facts import Cut
from forge25519.gen.lower.pairing import Group, PairWalk
from forge25519.gen.lower.pairs import (
    Half,
    Held,
    Mover,
    Pair,
    Single,
    pairing_cost,
    record_pair,
    record_single,
)
from forge25519.gen.lower.scalar import ScalarLowering
from forge25519.gen.notation import written
from forge25519.gen.placement import Pairing

_EVEN_BITS = WIDTHS[0]


class HybridLimbs:
    """The whole body of a paired loop. Its bits stay with the engine for words."""

    spares_scalars: ClassVar[bool] = False

    def __init__(
        self, loop: Loop, pairing: Pairing, scalar: ScalarLowering, captured: Sequence[Node]
    ) -> None:
        self.loop, self.scalar, self.facts = loop, scalar, scalar.facts
        self.umaddl, self.neon = Umaddl(scalar.engine), Neon(scalar.engine)
        self.alone, self.paired = TenLimbs(self.umaddl), TenLimbs(self.neon)
        self.walk = PairWalk(loop, pairing)
        self.nodes = self.walk.nodes

        named = {
            n.name: n for n in (*loop.state, *captured) if n.kind is Kind.FIELD and n.op is not Op.CONSTANT
        }
        together = [tuple(named[name] for name in pair) for pair in pairing.state if pair[0] in named]
        groups = [*together, *((node,) for node in named.values() if not any(node in g for g in together))]
        self.state = [group for group in groups if group[0] in loop.state]
        self.fixed: dict[Group, list[Value]] = {group: [] for group in groups if group not in self.state}

        self.held: dict[Node, Held] = {}
        self.mover = Mover(self.umaddl, self.neon)
        self._negated = cache(self._negate)

    def first(self, initial: dict[Node, Node]) -> list[Value]:
        sources = [[initial.get(node, node) for node in group] for group in (*self.state, *self.fixed)]
        for source in dict.fromkeys(
            node for group in sources for node in group if node.op is not Op.CONSTANT
        ):
            self.held[source] = self._from_words(source)
        self.scalar.builder.note = "state"
        registers = []
        for group in sources:
            kept = self._kept(group)
            if isinstance(kept, Pair):  # packing hides a constant from the verifier
                record_pair(self.facts, [node.name for node in group], kept.limbs, kept.names)
            registers.append(self._engine(group).registers(kept.limbs))
        self.fixed = dict(zip(self.fixed, registers[len(self.state) :], strict=True))
        return [register for group in registers[: len(self.state)] for register in group]

    def assume(self, variables: Sequence[Value], cut: Cut | None, kept: Sequence[Node]) -> None:
        self.held, self.mover, remaining = {}, Mover(self.umaddl, self.neon), iter(variables)
        for group in self.state:
            registers = [next(remaining) for _ in range(COUNT // len(group))]
            for register in registers:
                register.stays_in_register = len(group) > 1
            self._assume(group, registers, cut)
        for group, registers in self.fixed.items():
            if group[0] in kept:
                self._assume(group, registers, cut)

    def lower(self, node: Node) -> None:
        for group in self.walk.up_to(node):
            if group[0].kind is not Kind.FIELD:
                self.scalar.lower(*group)
            elif group[0].op is not Op.STATE:
                self.scalar.begin(*group)
                self._hold(group, *(self._alone(*group) if len(group) == 1 else self._paired(group)))

    def step(self) -> list[Value]:
        self.scalar.builder.note = "state"
        return [r for group, kept in self._next() for r in self._engine(group).registers(kept.limbs)]

    def again(self) -> None:
        self.walk.restart()
        for group, kept in self._next():
            self.held.update(
                (node, Half(kept, n) if isinstance(kept, Pair) else kept) for n, node in enumerate(group)
            )

    def result(self, state: Node, node: Node) -> None:
        self.scalar.engine.at(node.name)
        single, engine = self.mover.single(self.held[state]), self.scalar.engine
        limbs = [
            Natural(
                (engine.add_shifted(even.value, odd.value, _EVEN_BITS),), even.max + (odd.max << _EVEN_BITS)
            )
            for even, odd in zip(single.limbs[::2], single.limbs[1::2], strict=True)
        ]
        self.scalar.record(node, unsaturated.join(limbs, self.scalar.field.naturals), single.name)

    def _from_words(self, node: Node) -> Single:
        scalar = self.scalar
        scalar.engine.at(node.name)
        number, name = scalar.within(node, Need.TIGHT)
        columns = []
        for wide in unsaturated.split(number, scalar.field.naturals):  # 51 bits: an even limb and an odd one
            [word] = wide.words
            columns.append(Column(word, 2**_EVEN_BITS - 1, _EVEN_BITS))
            columns.append(Column(scalar.engine.shift_right(word, _EVEN_BITS), wide.max >> _EVEN_BITS))
        return record_single(self.facts, node.name, self.alone.narrow(columns), name)

    def _engine(self, group: Sequence[Node]) -> Narrow:
        return self.neon if len(group) > 1 else self.umaddl

    def _kept(self, group: Sequence[Node]) -> Single | Pair:
        """Elements as the state keeps them."""
        held = [self._held(node) for node in group]
        kept = self.mover.pair(*held) if len(held) > 1 else self.mover.single(*held)
        assert all(limb.max <= most for limb, most in zip(kept.limbs, CARRIED, strict=True)), (
            "bounds must close"
        )
        return kept

    def _next(self) -> list[tuple[Group, Single | Pair]]:
        """Each group of the state, with what it holds in the next round."""
        following = dict(zip(self.loop.state, self.loop.next_state, strict=True))
        return [(group, self._kept([following[node] for node in group])) for group in self.state]

    def _assume(self, group: Group, registers: Sequence[Value], cut: Cut | None) -> None:
        limbs = self._engine(group).limbs(registers, CARRIED)
        self._hold(group, limbs, [self.loop.invariant.get(node.name) for node in group], cut)

    def _hold(
        self, group: Group, limbs: Limbs, formulas: Sequence[str | None], cut: Cut | None = None
    ) -> None:
        if len(group) == 1:
            self.held[group[0]] = record_single(self.facts, group[0].name, limbs, formulas[0], cut)
        else:
            pair = record_pair(self.facts, [node.name for node in group], limbs, formulas, cut)
            self.held.update((node, Half(pair, lane)) for lane, node in enumerate(group))

    def _held(self, node: Node) -> Held:
        if node.op is Op.CONSTANT:
            return Single(self.umaddl.constant(digits(node.value)), str(node.value))
        return self.held[node]

    def _alone(self, node: Node) -> tuple[Limbs, list[str]]:
        field, args = self.alone, node.args[-2:]
        multiple = next((arg for arg in args if arg.factor), None)
        if node.op is Op.ADD and multiple:  # the sum starts the columns, and the multiple alone is dead code
            addend = args[1] if args[0] is multiple else args[0]
            a, b, c = self._singles([*multiple.args, addend])
            columns = field.multiply(a.limbs, b.limbs, [Column(limb.value, limb.max) for limb in c.limbs])
            return field.narrow(columns), [f"{a.name} * {b.name} + {c.name}"]
        a, b = self._singles(args)
        if node.op is Op.SUB:
            return field.add(a.limbs, field.negate(b.limbs)), [self._formula(node, a.name, b.name)]
        return self._apply(field, node, a.limbs, b.limbs), [self._formula(node, a.name, b.name)]

    def _singles(self, nodes: Sequence[Node]) -> list[Single]:
        return [self.mover.single(self._held(node)) for node in nodes]

    def _paired(self, group: Group) -> tuple[Limbs, list[str]]:
        kinds = {(Op.ADD if node.op is Op.SUB else node.op, node.args[:-2]) for node in group}
        assert len(kinds) == 1, "a pair is two products, two sums or differences, or two selects by one bit"
        first, second = min(
            product(*map(self._operand_orders, group)), key=lambda lanes: sum(map(pairing_cost, *lanes))
        )
        a, b = map(self.mover.pair, first, second)
        formulas = list(map(self._formula, group, a.names, b.names))
        return self._apply(self.paired, group[0], a.limbs, b.limbs), formulas

    def _operand_orders(self, node: Node) -> list[tuple[Held, Held]]:
        """The operands in each order that gives the same result. A subtrahend comes negated."""
        a, b = map(self._held, node.args[-2:])
        if node.op is Op.SUB:
            b = (
                Half(self._negated(b.pair), b.lane)
                if isinstance(b, Half)
                else Single(self.alone.negate(b.limbs), b.name)
            )
        return [(a, b), (b, a)] if node.op in (Op.ADD, Op.MUL) else [(a, b)]

    def _negate(self, pair: Pair) -> Pair:
        return Pair(self.paired.negate(pair.limbs), pair.names)

    def _apply(self, field: TenLimbs, node: Node, a: Limbs, b: Limbs) -> Limbs:
        if node.op is Op.SELECT:
            return field.select(self.scalar.flags[node.args[0]].word, a, b)
        if node.op is not Op.MUL:
            return field.add(a, b)
        if a is not b and self.scalar.choices.here("rows from", ("left", "right")) == "right":
            a, b = b, a
        return field.narrow(field.multiply(a, b))

    def _formula(self, node: Node, a: str, b: str) -> str:
        return written(node.op, *(self.scalar.flags[bit].name for bit in node.args[:-2]), a, b)
