"""Brings any eight values side by side, working out the sums, selects and look-ups among them on the way."""

from collections.abc import Sequence

from forge25519.gen.dsl.graph import Node, Op
from forge25519.gen.fields.batched import largest, limbs_of
from forge25519.gen.fields.ifma import LANES, OPERAND_MAX, Vector
from forge25519.gen.fields.unsaturated import COUNT, PRODUCT_MAX, RADIX, Limbs
from forge25519.gen.ir import WORD_MASK
from forge25519.gen.lower.lanes import in_limbs
from forge25519.gen.lower.passes import Pack, Row, Term, is_sum
from forge25519.gen.lower.rows import Rows, each_lane
from forge25519.gen.lower.scanning import by_counter, is_constant, rounds_of
from forge25519.gen.lower.sums import sum_row, terms_of
from forge25519.gen.notation import written


class Gatherer:
    """Makes the rows that are asked for. Products are the caller's to make before that."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.scalar, self.engine, self.builder = rows, rows.scalar, rows.engine, rows.builder

    def row(self, pack: Pack, bound: int = PRODUCT_MAX) -> Row:
        """A row with these values, and no limb past the bound. If it can be, it is made before the loop."""
        nodes = list(filter(None, pack))
        if self.rows.scope and not any(node.scope for node in nodes):
            inside, self.rows.scope = self.rows.scope, None
            with self.builder.before_loops():
                row = self.row(pack, bound)
            self.rows.scope = inside
            return row
        alike = (row for row in self.rows.holders(nodes[0]) if all(map(_suits, pack, row.lanes)))
        row = next(alike, None) or self._make(pack)
        return self.rows.carried(row) if largest(row.limbs) > bound else row

    def _make(self, pack: Pack) -> Row:
        new = [node for node in pack if node and not self.rows.holders(node)]
        if any(node.op is Op.SELECT for node in new):
            return self._select(pack)
        sums = [terms_of(self.rows, node) if node else [] for node in pack]
        self._place(sums)
        if new and all(self.rows.holders(node) for node in new):
            return self.row(pack, WORD_MASK)  # whether to carry is for the caller to say
        return sum_row(self.rows, pack)

    def _place(self, sums: Sequence[Sequence[Term]]) -> None:
        """Make the terms that no row has yet, those of one kind together and each in a lane that wants it."""
        while True:
            missing = [
                [
                    term.node
                    for term in terms
                    if term.node.op is not Op.CONSTANT and not self.rows.holders(term.node)
                ]
                for terms in sums
            ]
            if not (first := next((node for nodes in missing for node in nodes), None)):
                return
            pack: list[Node | None] = []
            for nodes in missing:
                pack.append(
                    next((n for n in nodes if self._kind(n) == self._kind(first) and n not in pack), None)
                )
            if first.op is Op.LOOKUP or first.by_round:
                self._look_up(pack)
            elif first in self.scalar.elements:
                self._from_words(pack)
            else:
                assert first.op is not Op.MUL, "products are made before they are used"
                self.row(pack)

    def _kind(self, node: Node) -> object:
        if node.op is Op.LOOKUP:
            return node.op, len(node.entries), node.scope
        return node.scope, "words" if node in self.scalar.elements else is_sum(node) or node.op

    def _from_words(self, pack: Pack) -> None:
        parts = {node: in_limbs(self.scalar, node) for node in filter(None, pack)}
        self.rows.begin(pack)
        zero = self.scalar.engine.zero
        limbs = [
            Vector(
                self.engine.from_words([parts[node][0][k].words[0] if node else zero for node in pack]),
                max(limbs[k].max for limbs, _ in parts.values()),
            )
            for k in range(COUNT)
        ]
        self.rows.keep(pack, limbs, [parts[node][1] if node else "" for node in pack])

    def _select(self, pack: Pack) -> Row:
        """Lanes that are no select have their value on both sides."""
        selects = {node for node in pack if node and node.op is Op.SELECT and not self.rows.holders(node)}
        if_clear = self.row(each_lane(pack, lambda node: node.args[2] if node in selects else node))
        if_set = self.row(each_lane(pack, lambda node: node.args[1] if node in selects else node))
        self.rows.begin(pack)
        flags = [self.scalar.flags[node.args[0]] if node and node in selects else None for node in pack]
        first = next(filter(None, flags))
        bit = self.engine.spread([(flag or first).word for flag in flags])
        formulas = [
            written(Op.SELECT, (flag or first).name, a, b)
            for flag, a, b in zip(flags, if_set.names, if_clear.names, strict=True)
        ]
        return self.rows.record(pack, self.rows.field.select(bit, if_set.limbs, if_clear.limbs), formulas)

    def _look_up(self, pack: Pack) -> None:
        """A tree of selects, on rows that each have one entry of every lane's table."""
        nodes, flags = list(filter(None, pack)), self.scalar.flags
        tables = {node: node.entries if node.op is Op.LOOKUP else (node,) for node in nodes}
        indices = {node: node.index if node.op is Op.LOOKUP else () for node in nodes}
        packs = [[node and tables[node][n] for node in pack] for n in range(len(tables[nodes[0]]))]
        is_stored = all(is_constant(entry) for table in tables.values() for entry in table)
        rows = [] if is_stored else [self.row(entries, OPERAND_MAX) for entries in packs]
        self.rows.begin(pack)
        table = self._stored(packs) if is_stored else [row.limbs for row in rows]
        bits = [
            self.engine.spread([flags[indices[node][n]].word if node else None for node in pack])
            for n in range(len(indices[nodes[0]]))
        ]
        limbs = [self.engine.look_up(words, bits) for words in zip(*table, strict=True)]
        found = self.rows.record(pack, limbs, [None] * LANES)
        for lane, node in enumerate(pack):
            if node:
                entries = [row.names[lane] for row in rows]
                self.scalar.record_look_up(found.names[lane], indices[node], entries)

    def _stored(self, packs: Sequence[Pack]) -> list[Limbs]:
        """Rows of constants in read-only data, which for those of a loop is a place that moves each round."""
        engine, entries = self.engine, [node for pack in packs for node in pack if node]
        rounds, words = rounds_of(entries, self.scalar.rounds), []
        for numbers in by_counter(entries, rounds):
            limbs = dict(zip(entries, map(limbs_of, numbers), strict=True))
            words += [limbs[node][k] if node else 0 for k in range(COUNT) for pack in packs for node in pack]
        rows = [Vector(row, 2**RADIX - 1) for row in engine.stored(words, rounds)]
        return [rows[n :: len(packs)] for n in range(len(packs))]


def _suits(wanted: Node | None, held: Node | None) -> bool:
    return wanted is None or wanted is held
