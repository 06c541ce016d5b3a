"""Lowers a whole formula onto eight lanes with no placement given: independent products share a row.

An inversion or a predicate, and all that follows from one, is left to the scalar engine.
"""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from forge25519.gen.dsl import Kernel
from forge25519.gen.dsl.graph import Kind, Loop, Node, Op
from forge25519.gen.dsl.kernel import scopes_of
from forge25519.gen.fields.batched import loosened
from forge25519.gen.fields.ifma import LANES, OPERAND_MAX, Vector
from forge25519.gen.fields.packed import Packed
from forge25519.gen.fields.unsaturated import COUNT, PRODUCT_MAX, Limbs
from forge25519.gen.ir import Value
from forge25519.gen.lower.facts import Cut
from forge25519.gen.lower.gather import Gatherer
from forge25519.gen.lower.lanes import from_limbs
from forge25519.gen.lower.passes import Pack, Row, is_sum, near_their_terms
from forge25519.gen.lower.predicates import PREDICATES
from forge25519.gen.lower.rows import Rows, each_lane
from forge25519.gen.lower.scalar import ScalarLowering
from forge25519.gen.lower.sums import terms_of
from forge25519.gen.notation import written

_SCALAR = (Op.INVERT, Op.PACK, *PREDICATES)


def _scalar_part(nodes: Iterable[Node]) -> set[Node]:
    part: set[Node] = set()
    for node in nodes:
        if node.op in _SCALAR or not part.isdisjoint(node.args):
            part.add(node)
    return part


def can_pack(kernel: Kernel) -> bool:
    """Whether it has products to fill a row, and its loops are all flat and can all run on lanes."""
    if sum(node.op is Op.MUL for scope in scopes_of(kernel.nodes) for node in scope) < LANES:
        return False
    loops = [node.loop for node in kernel.nodes if node.loop]
    is_flat = not any(node.loop or node.op in _SCALAR for loop in loops for node in loop.body)
    return is_flat and not any(node.loop for node in _scalar_part(kernel.nodes))


def _in_packs(nodes: Sequence[Node]) -> list[Pack]:
    return [[*nodes[at : at + LANES], *[None] * LANES][:LANES] for at in range(0, len(nodes), LANES)]


class Packing:
    """Products wait until a value is needed, so that the longest chains go first and the rest fill lanes."""

    def __init__(self, kernel: Kernel, scalar: ScalarLowering, engine: Packed) -> None:
        self.scalar, self.engine, self.rows = scalar, engine, Rows(scalar, engine)
        self.row = Gatherer(self.rows).row
        self._scalar_part = _scalar_part(kernel.nodes)
        self._waiting: list[Node] = []
        self._words: dict[Row, list[list[Value]]] = {}

    def lower(self, node: Node) -> None:
        """Emit one node, or leave it for when it is needed."""
        if node in self._scalar_part:
            self.to_scalar(node.args)
        elif node.kind is Kind.FIELD and node.args and node.op is not Op.TO_FIELD:
            self._waiting.append(node)
            self.scalar.builder.block.remarks += [node.equation] * (not node.by_round)
            return
        self.scalar.lower(node)

    def to_scalar(self, nodes: Sequence[Node]) -> None:
        """Give the scalar engine the field elements among these."""
        wanted = [
            node
            for node in dict.fromkeys(nodes)
            if node.kind is Kind.FIELD and node not in self.scalar.elements
        ]
        if wanted:
            self.multiply()
        for pack in _in_packs([node for node in wanted if not self.rows.holders(node)]):
            self.row(pack)
        for node in wanted:
            row = self.rows.holders(node)[-1]
            if row.names[row.lanes.index(node)].isdigit() or any(limb.value.address for limb in row.limbs):
                row = self.rows.record(row.lanes, row.limbs, row.names)
            self.scalar.engine.at(node.name)
            if row not in self._words:
                self._words[row] = [self.engine.to_words(limb.value) for limb in row.limbs]
            lane = row.lanes.index(node)
            words = [(words[lane], limb.max) for words, limb in zip(self._words[row], row.limbs, strict=True)]
            from_limbs(self.scalar, node, words, row.names[lane])

    def multiply(self, following: Pack = ()) -> None:
        """Emit every waiting product. `following` is the first pack that will be wanted after them."""
        packs: list[Pack] = []
        for products in reversed(_levels(self._waiting)):
            packs.append(self._arranged(products, following))
            following = each_lane(packs[-1], lambda node: node.args[0])
        self._waiting = []
        for pack in reversed(packs):
            self._products(pack)

    def _arranged(self, products: Sequence[Node], following: Pack) -> Pack:
        """In the written order, unless there are spare lanes: then where the next row wants them."""
        [in_order] = _in_packs(products)
        if len(products) == LANES or not following:
            return in_order
        pack: list[Node | None] = []
        for node in following:
            wanted = [
                term.node for term in (terms_of(self.rows, node) if node else ()) if term.node in products
            ]
            pack.append(min(wanted, key=pack.count, default=None))
        return pack if set(products) <= set(pack) else in_order

    def _products(self, pack: Pack) -> None:
        rows = self.rows
        sides = [each_lane(pack, lambda node: node.args[0]), each_lane(pack, lambda node: node.args[1])]
        if sides[0] != sides[1]:
            self._share_sums(sides)
        a, b = (self.row(side, OPERAND_MAX) for side in sides)
        rows.begin(pack)
        formulas = [written(Op.MUL, x, y) for x, y in zip(a.names, b.names, strict=True)]
        rows.record(pack, loosened(self._product(a.limbs, b.limbs), PRODUCT_MAX), formulas)

    def _product(self, a: Limbs, b: Limbs) -> Limbs:
        field = self.rows.field
        if not all(limb.max for limb in (*a, *b)):
            return field.multiply(a, b)
        if self.scalar.choices.pick("product", ("short chains", "fewest instructions")) == "short chains":
            return field.unsaturated.square(a) if a is b else field.unsaturated.multiply(a, b)
        return field.multiply(a, b)

    def _share_sums(self, sides: Sequence[Pack]) -> None:
        """If both sides need sums and one row can hold them all, it is made and carried only once."""
        rows = self.rows
        new = [[node for node in side if node and is_sum(node) and not rows.holders(node)] for side in sides]
        sums = {node: terms_of(rows, node) for nodes in new for node in nodes}
        holders = [row for terms in sums.values() for term in terms for row in rows.holders(term.node)[:1]]
        if all(new) and len(sums) <= LANES and holders:
            self.row(near_their_terms(sums, max(holders, key=holders.count)), OPERAND_MAX)


def _levels(nodes: Sequence[Node]) -> list[list[Node]]:
    """The products, eight at a time. Of those whose operands are ready, the longest chains go first."""
    height = dict.fromkeys(nodes, 0)
    for node in reversed(nodes):
        height[node] += node.op is Op.MUL
        height.update((arg, max(height[arg], height[node])) for arg in node.args if arg in height)
    waiting, levels = list(nodes), list[list[Node]]()
    while True:
        blocked: dict[Node, None] = {}
        ready = []
        for node in waiting:
            if any(arg in blocked for arg in node.args):
                blocked[node] = None
            elif node.op is Op.MUL:
                ready.append(node)
                blocked[node] = None
        if not ready:
            return levels
        chosen = sorted(ready, key=lambda node: -height[node])[:LANES]
        levels.append(sorted(chosen, key=lambda node: node.serial))
        waiting = [node for node in blocked if node not in chosen]


class PackedState:
    """A loop's field elements in rows, in the order in which it lists them."""

    spares_scalars: ClassVar[bool] = True

    def __init__(self, loop: Loop, packing: Packing) -> None:
        self.loop, self.packing, self.rows = loop, packing, packing.rows
        self.nodes: Sequence[Node] = loop.body
        self.next = dict(zip(loop.state, loop.next_state, strict=True))
        self.packs = _in_packs([state for state in loop.state if state.kind is Kind.FIELD])
        # What a look-up gives is carried already, and should stay so for the next round's products.
        self.bounds = [
            OPERAND_MAX if all(self.next[s].op in (Op.SELECT, Op.LOOKUP) for s in pack if s) else PRODUCT_MAX
            for pack in self.packs
        ]
        self._held: list[Row] = []

    def _values(self, sources: dict[Node, Node]) -> list[Value]:
        packs = [each_lane(pack, sources.__getitem__) for pack in self.packs]
        self.packing.multiply(*packs[:1])
        rows = map(self.packing.row, packs, self.bounds)
        return [limb.value for row in rows for limb in row.limbs]

    def first(self, initial: dict[Node, Node]) -> list[Value]:
        return self._values(initial)

    def assume(self, variables: Sequence[Value], cut: Cut | None, kept: Sequence[Node]) -> None:
        self.rows.scope = None if self._held else self.loop
        remaining, self._held = iter(variables), []
        for pack, bound in zip(self.packs, self.bounds, strict=True):
            limbs = [Vector(next(remaining), bound) for _ in range(COUNT)]
            for limb in limbs:
                limb.value.stays_in_register = len(self._held) < 2
            meanings = [self.loop.invariant[state.name] if state else None for state in pack]
            self._held.append(self.rows.record(pack, limbs, meanings, cut))

    def lower(self, node: Node) -> None:
        self.packing.lower(node)

    def step(self) -> list[Value]:
        return self._values(self.next)

    def result(self, state: Node, node: Node) -> None:
        self.rows.rename(next(row for row in self._held if state in row.lanes), state, node)
