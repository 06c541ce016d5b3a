"""Keeps the rows of a packed formula: eight values side by side, and where each value can be found."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from forge25519.gen.dsl.graph import Loop, Node
from forge25519.gen.fields.batched import Batched
from forge25519.gen.fields.packed import Packed
from forge25519.gen.fields.unsaturated import RADIX, Limbs
from forge25519.gen.lower.facts import Cut, Lane
from forge25519.gen.lower.passes import Pack, Row
from forge25519.gen.lower.scalar import ScalarLowering


def each_lane(pack: Pack, what: Callable[[Node], Node | None]) -> Pack:
    """The pack with something else in place of each value."""
    return [node and what(node) for node in pack]


class Rows:
    """Holds every row made so far."""

    def __init__(self, scalar: ScalarLowering, engine: Packed) -> None:
        self.scalar, self.engine, self.builder = scalar, engine, scalar.builder
        self.field = Batched(engine)
        self.scope: Loop | None = None
        self._holders: defaultdict[Node, list[Row]] = defaultdict(list)
        self._carries: dict[Row, Row] = {}
        self._count = 0

    def begin(self, pack: Pack) -> None:
        """Start on the instructions for one row."""
        self._count += 1
        self.scalar.engine.at(label := f"row{self._count}")
        shown = ", ".join(node.name if node else "-" for node in pack)
        self.builder.block.remarks.append(f"{label} = lanes ({shown})")

    def record(self, pack: Pack, limbs: Limbs, formulas: Sequence[str | None], cut: Cut | None = None) -> Row:
        """Keep a row whose lanes are congruent to these formulas."""
        limbs = list(map(self.engine.in_register, limbs))
        self.builder.function.kept += [limb.value for limb in limbs]  # a hint needs all five
        bounds, value = [limb.max for limb in limbs], self.scalar.facts.value
        names = [
            value(node.name, formula, [Lane(limb.value, n) for limb in limbs], RADIX, bounds, cut)
            if node
            else ""
            for n, (node, formula) in enumerate(zip(pack, formulas, strict=True))
        ]
        return self.keep(pack, limbs, names)

    def keep(self, pack: Pack, limbs: Limbs, names: Sequence[str]) -> Row:
        """Keep a row whose lanes are the very words of values that hints already name."""
        row = Row(list(pack), limbs, names, self.scope)
        for node in dict.fromkeys(filter(None, pack)):
            self._holders[node].append(row)
        return row

    def rename(self, row: Row, old: Node, new: Node) -> None:
        """Let a lane stand for another node of the same value."""
        row.lanes[row.lanes.index(old)] = new
        self._holders[new].append(row)

    def holders(self, node: Node) -> list[Row]:
        """The rows that have this value and can be read from here, the latest first."""
        return [row for row in reversed(self._holders[node]) if row.scope in (None, self.scope)]

    def carried(self, row: Row) -> Row:
        """The same values, fit for the multiplier."""
        if row not in self._carries or self._carries[row].scope not in (None, self.scope):
            self.begin(row.lanes)
            self._carries[row] = self.record(row.lanes, self.field.carry(row.limbs), row.names)
        return self._carries[row]
