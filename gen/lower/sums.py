"""Emits a row of sums and differences, by the passes that are planned for it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from forge25519.gen.dsl.graph import Node, Op, P
from forge25519.gen.fields.batched import bias_for, largest, limbs_of
from forge25519.gen.fields.ifma import Vector
from forge25519.gen.fields.packed import Packed
from forge25519.gen.fields.unsaturated import PRODUCT_MAX
from forge25519.gen.lower.passes import MOST_TERMS, Pack, Pass, Row, Term, is_sum, plan
from forge25519.gen.lower.rows import Rows


def terms_of(rows: Rows, node: Node) -> list[Term]:
    """The node as a short sum of values that are in rows, or are no sums, or are too long to join it."""

    def expanded(node: Node, is_negative: bool, depth: int) -> list[Term]:
        if not depth or not is_sum(node) or rows.holders(node):
            return [Term(node, is_negative)]
        a, b = node.args
        return expanded(a, is_negative, depth - 1) + expanded(b, is_negative ^ (node.op is Op.SUB), depth - 1)

    deepest_first = (expanded(node, False, depth) for depth in range(MOST_TERMS - 1, 0, -1))
    return next(terms for terms in deepest_first if len(terms) <= MOST_TERMS)


def sum_row(rows: Rows, pack: Pack) -> Row:
    """A row of sums, whose terms are all constants or in rows."""
    sums = [terms_of(rows, node) if node else [] for node in pack]
    variables = [[term for term in terms if term.node.op is not Op.CONSTANT] for terms in sums]
    passes = plan(variables, _sources(rows, (term.node for terms in variables for term in terms)))
    rows.begin(pack)
    constants = [
        sum(-t.node.value if t.is_negative else t.node.value for t in terms if t.node.op is Op.CONSTANT) % P
        for terms in sums
    ]
    needed = sum(1 << lane for lane, node in enumerate(pack) if node)
    by_limb = zip(*map(limbs_of, constants), strict=True)
    limbs = [_limb(rows.engine, k, passes, lanes, needed) for k, lanes in enumerate(by_limb)]
    formulas = [_formula(node, lane, passes) if node else "" for lane, node in enumerate(pack)]
    is_moved = all(not node or terms == [Term(node)] for node, terms in zip(pack, sums, strict=True))
    is_shuffle = is_moved and [each.lanes() for each in passes] in ([], [needed])
    return (rows.keep if is_shuffle else rows.record)(pack, limbs, formulas)


def _sources(rows: Rows, nodes: Iterable[Node]) -> dict[Node, Row]:
    """A row for each value: as few as can be, since each takes passes of its own."""
    wanted, holder = dict.fromkeys(nodes), dict[Node, Row]()
    while wanted:
        [(row, _)] = Counter(row for node in wanted for row in rows.holders(node)).most_common(1)
        source = rows.carried(row) if largest(row.limbs) > PRODUCT_MAX else row
        holder.update((node, source) for node in wanted if node in row.lanes)
        wanted = dict.fromkeys(node for node in wanted if node not in holder)
    return holder


def _limb(engine: Packed, k: int, passes: Sequence[Pass], constants: Sequence[int], needed: int) -> Vector:
    """Limb k of the sums. Each lane has a bound of its own, since most passes leave it out."""
    bounds = list(constants)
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
