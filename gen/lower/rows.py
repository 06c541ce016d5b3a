"""Brings any eight values side by side, working out the sums, selects and look-ups among them on the way."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from forge25519.gen.dsl.graph import Loop, Node, Op, P
from forge25519.gen.fields.batched import Batched, bias_for, largest, limbs_of
from forge25519.gen.fields.ifma import LANES, OPERAND_MAX, Vector
from forge25519.gen.fields.packed import Packed
from forge25519.gen.fields.unsaturated import COUNT, PRODUCT_MAX, RADIX, Limbs
from forge25519.gen.lower.facts import Cut, Lane
from forge25519.gen.lower.lanes import in_limbs
from forge25519.gen.lower.passes import MOST_TERMS, Pack, Pass, Row, Term, is_sum, plan
from forge25519.gen.lower.scalar import ScalarLowering
from forge25519.gen.lower.scanning import by_counter, is_constant, rounds_of


def each_lane(pack: Pack, what: Callable[[Node], Node | None]) -> Pack:
    """The pack with something else in place of each value."""
    return [node and what(node) for node in pack]


class Rows:
    """Holds every row made so far. Products are the caller's to make before they are asked for."""

    def __init__(self, scalar: ScalarLowering, engine: Packed) -> None:
        self.scalar, self.engine, self.builder = scalar, engine, scalar.builder
        self.field = Batched(engine)
        self.scope: Loop | None = None
        self._holders: defaultdict[Node, list[Row]] = defaultdict(list)
        self._carries: dict[Row, Row] = {}
        self._count = 0

    def begin(self, pack: Pack) -> str:
        """Start on the instructions for one row, and return its label."""
        self._count += 1
        label = self.builder.note = self.scalar.choices.place = f"row{self._count}"
        shown = ", ".join(node.name if node else "-" for node in pack)
        self.builder.block.remarks.append(f"{label} = lanes ({shown})")
        return label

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

    def row(self, pack: Pack, bound: int = PRODUCT_MAX) -> Row:
        """A row with these values, and no limb past the bound. If it can be, it is made before the loop."""
        nodes = list(filter(None, pack))
        if self.scope and not any(node.scope for node in nodes):
            inside, self.scope = self.scope, None
            with self.builder.before_loops():
                row = self.row(pack, bound)
            self.scope = inside
            return row
        alike = (row for row in self.holders(nodes[0]) if all(map(_suits, pack, row.lanes)))
        row = next(alike, None) or self._make(pack)
        return self.carried(row) if largest(row.limbs) > bound else row

    def carried(self, row: Row) -> Row:
        """The same values, fit for the multiplier."""
        if row not in self._carries or self._carries[row].scope not in (None, self.scope):
            self.begin(row.lanes)
            self._carries[row] = self.record(row.lanes, self.field.carry(row.limbs), row.names)
        return self._carries[row]

    def terms(self, node: Node) -> list[Term]:
        """The node as a short sum of values that are in rows, or are no sums, or are too long to join it."""
        if not is_sum(node) or self.holders(node):
            return [Term(node)]

        @cache
        def expanded(node: Node, is_negative: bool, depth: int) -> list[Term]:
            if not depth or not is_sum(node) or self.holders(node):
                return [Term(node, is_negative)]
            a, b = node.args
            return expanded(a, is_negative, depth - 1) + expanded(
                b, is_negative ^ (node.op is Op.SUB), depth - 1
            )

        deepest_first = (expanded(node, False, depth) for depth in range(MOST_TERMS - 1, 0, -1))
        return next(terms for terms in deepest_first if len(terms) <= MOST_TERMS)

    def _make(self, pack: Pack) -> Row:
        new = [node for node in pack if node and not self.holders(node)]
        if any(node.op is Op.SELECT for node in new):
            return self._select(pack)
        sums = [self.terms(node) if node else [] for node in pack]
        self._place(sums)
        if new and all(self.holders(node) for node in new):
            return self.row(pack, OPERAND_MAX << RADIX)
        return self._sum(pack, [self.terms(node) if node else [] for node in pack])

    def _place(self, sums: Sequence[Sequence[Term]]) -> None:
        """Make the terms that no row has yet, those of one kind together and each in a lane that wants it."""
        while True:
            missing = [
                [
                    term.node
                    for term in terms
                    if term.node.op is not Op.CONSTANT and not self.holders(term.node)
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
        self.begin(pack)
        zero = self.scalar.engine.zero
        limbs = [
            Vector(
                self.engine.from_words([parts[node][0][k].words[0] if node else zero for node in pack]),
                max(limbs[k].max for limbs, _ in parts.values()),
            )
            for k in range(COUNT)
        ]
        self.keep(pack, limbs, [parts[node][1] if node else "" for node in pack])

    def _select(self, pack: Pack) -> Row:
        """Lanes that are no select have their value on both sides."""
        selects = {node for node in pack if node and node.op is Op.SELECT and not self.holders(node)}
        if_clear, if_set = [
            self.row(each_lane(pack, lambda node: node.args[side] if node in selects else node))  # noqa: B023
            for side in (2, 1)
        ]
        self.begin(pack)
        flags = [self.scalar.flags[node.args[0]] if node and node in selects else None for node in pack]
        first = next(filter(None, flags))
        bit = self.engine.spread([(flag or first).word for flag in flags])
        formulas = [
            f"ite({(flag or first).name}, {a}, {b})"
            for flag, a, b in zip(flags, if_set.names, if_clear.names, strict=True)
        ]
        return self.record(pack, self.field.select(bit, if_set.limbs, if_clear.limbs), formulas)

    def _look_up(self, pack: Pack) -> None:
        """A tree of selects, on rows that each have one entry of every lane's table."""
        nodes, flags = list(filter(None, pack)), self.scalar.flags
        tables = {node: node.entries if node.op is Op.LOOKUP else (node,) for node in nodes}
        indices = {node: node.index if node.op is Op.LOOKUP else () for node in nodes}
        packs = [each_lane(pack, lambda node: tables[node][n]) for n in range(len(tables[nodes[0]]))]  # noqa: B023
        is_stored = all(is_constant(entry) for table in tables.values() for entry in table)
        rows = [] if is_stored else [self.row(entries, OPERAND_MAX) for entries in packs]
        self.begin(pack)
        table = self._stored(packs) if is_stored else [row.limbs for row in rows]
        bits = [
            self.engine.spread([flags[indices[node][n]].word if node else None for node in pack])
            for n in range(len(indices[nodes[0]]))
        ]
        limbs = [self.engine.look_up(words, bits) for words in zip(*table, strict=True)]
        found = self.record(pack, limbs, [None] * LANES)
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

    def _sum(self, pack: Pack, sums: Sequence[Sequence[Term]]) -> Row:
        variables = [[term for term in terms if term.node.op is not Op.CONSTANT] for terms in sums]
        passes = plan(variables, self._sources(term.node for terms in variables for term in terms))
        self.begin(pack)
        constants = [
            sum(-t.node.value if t.is_negative else t.node.value for t in terms if t.node.op is Op.CONSTANT)
            % P
            for terms in sums
        ]
        needed = sum(1 << lane for lane, node in enumerate(pack) if node)
        by_limb = zip(*map(limbs_of, constants), strict=True)
        limbs = [self._limb(k, passes, lanes, needed) for k, lanes in enumerate(by_limb)]
        formulas = [_formula(node, lane, passes) if node else "" for lane, node in enumerate(pack)]
        is_moved = all(not node or terms == [Term(node)] for node, terms in zip(pack, sums, strict=True))
        is_shuffle = is_moved and [each.lanes() for each in passes] in ([], [needed])
        return (self.keep if is_shuffle else self.record)(pack, limbs, formulas)

    def _sources(self, nodes: Iterable[Node]) -> dict[Node, Row]:
        """A row for each value: as few as can be, since each takes passes of its own."""
        wanted, holder = dict.fromkeys(nodes), dict[Node, Row]()
        while wanted:
            [(row, _)] = Counter(row for node in wanted for row in self.holders(node)).most_common(1)
            source = self.carried(row) if largest(row.limbs) > PRODUCT_MAX else row
            holder.update((node, source) for node in wanted if node in row.lanes)
            wanted = dict.fromkeys(node for node in wanted if node not in holder)
        return holder

    def _limb(self, k: int, passes: Sequence[Pass], constants: Sequence[int], needed: int) -> Vector:
        """Limb k of the sums. Each lane has a bound of its own, since most passes leave it out."""
        engine, bounds = self.engine, list(constants)
        total = engine.constant(constants)
        whole = next((each for each in passes if each.lanes() == needed), None)  # it needs no addition
        for each in sorted(passes, key=lambda each: each is not whole):
            limb = each.row.limbs[k]
            [term] = engine.shuffle([limb], each.sources) if limb.max else [engine.zero]
            if negative := each.lanes(negative=True):
                term = engine.negate_where(engine.where(negative), term, bias_for(each.row.limbs)[k])
            if each.lanes() == needed or not term.max:
                total = engine.add(total, term)
            else:
                total = engine.add_where(engine.where(each.lanes()), total, term, total)
            for lane, taken in each.terms.items():
                bounds[lane] += term.max if taken.is_negative else limb.max
            total = Vector(total.value, max(bounds))
        return total


def _suits(wanted: Node | None, held: Node | None) -> bool:
    return wanted is None or wanted is held


def _formula(node: Node, lane: int, passes: Sequence[Pass]) -> str:
    """The sum as it is written, in the names of the lanes that its terms were read from."""
    names: defaultdict[Term, list[str]] = defaultdict(list)
    for each in passes:
        if term := each.terms.get(lane):
            names[term].append(each.row.names[each.sources[lane]])

    def text(node: Node, is_negative: bool) -> str:
        if read := names[Term(node, is_negative)]:
            return read.pop()
        if node.op is Op.CONSTANT:
            return str(node.value)
        a, b = text(node.args[0], is_negative), text(node.args[1], is_negative ^ (node.op is Op.SUB))
        return f"({a} {'-' if node.op is Op.SUB else '+'} {b})"

    return text(node, False)
