"""Plans eight sums at once as passes. Each shuffles one row and adds it to the lanes that want it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from forge25519.gen.dsl.graph import Loop, Node, Op
from forge25519.gen.fields.ifma import LANES
from forge25519.gen.fields.unsaturated import Limbs

MOST_TERMS = 4  # in one lane; as many unreduced products, each with a bias, still fit a word
Pack = Sequence[Node | None]  # what each lane holds; None is a lane that nothing reads
# The shuffles that cost less than a general one: none at all, and a swap of neighbours.
_CHEAP: tuple[Callable[[int], int], ...] = (lambda lane: lane, lambda lane: lane ^ 1)


@dataclass(eq=False)
class Row:
    """Eight field elements in one set of vectors, how hints refer to each, and the loop that it lives in."""

    lanes: list[Node | None]
    limbs: Limbs
    names: Sequence[str]
    scope: Loop | None


class Term(NamedTuple):
    """A value, added or subtracted."""

    node: Node
    is_negative: bool = False


class Pass(NamedTuple):
    """For each lane, the lane of `row` that it reads, and which term that is if it takes one."""

    row: Row
    sources: list[int]
    terms: dict[int, Term]
    cost: int

    def lanes(self, *, negative: bool = False) -> int:
        """A mask of the lanes that take a term, or of those that subtract it."""
        return sum(1 << lane for lane, term in self.terms.items() if term.is_negative or not negative)


def plan(sums: Sequence[Sequence[Term]], holder: Mapping[Node, Row]) -> list[Pass]:
    """Passes that bring every term, the cheapest first. Each serves the lanes with the most left to do."""
    remaining, passes = list(map(list, sums)), []
    while most := max(map(len, remaining)):
        urgent = {lane for lane, terms in enumerate(remaining) if len(terms) == most}
        rows = dict.fromkeys(holder[term.node] for lane in sorted(urgent) for term in remaining[lane])
        options = []
        for row in rows:
            own = [[term for term in terms if holder[term.node] is row] for terms in remaining]
            options += [*(_cheap(row, own, cost) for cost in range(len(_CHEAP))), _general(row, own, urgent)]
        passes.append(max(options, key=lambda each: (len(urgent & each.terms.keys()), -each.cost)))
        for lane, term in passes[-1].terms.items():
            remaining[lane].remove(term)
    return sorted(passes, key=lambda each: (each.cost, each.lanes(negative=True) > 0))


def _cheap(row: Row, sums: Sequence[Sequence[Term]], cost: int) -> Pass:
    sources = list(map(_CHEAP[cost], range(LANES)))
    terms = {n: term for n, each in enumerate(sums) for term in each if row.lanes[sources[n]] is term.node}
    return Pass(row, sources, terms, cost)


def _general(row: Row, sums: Sequence[Sequence[Term]], urgent: set[int]) -> Pass:
    """Terms that are in their lane already wait for a free pass, and subtractions for one another."""
    terms = {
        lane: min(each, key=lambda term: (row.lanes[lane] is term.node, term.is_negative))
        for lane, each in enumerate(sums)
        if each
    }
    if not any(term.is_negative for lane, term in terms.items() if lane in urgent):
        terms = {lane: term for lane, term in terms.items() if not term.is_negative}
    sources = [row.lanes.index(terms[lane].node) if lane in terms else lane for lane in range(LANES)]
    return Pass(row, sources, terms, len(_CHEAP))


def is_sum(node: Node) -> bool:
    """Whether it is a sum or a difference."""
    return node.op in (Op.ADD, Op.SUB)


def near_their_terms(sums: Mapping[Node, Sequence[Term]], row: Row) -> Pack:
    """Up to eight sums, each if possible in the lane of `row` that has the term which it shares least."""
    nodes = [term.node for terms in sums.values() for term in dict.fromkeys(terms)]
    wishes = sorted(
        (nodes.count(term.node), n, row.lanes.index(term.node))
        for n, terms in enumerate(sums.values())
        for term in terms
        if term.node in row.lanes
    )
    pack: list[Node | None] = [None] * LANES
    order = list(sums)
    for _, n, lane in [*wishes, *((0, n, lane) for n in range(len(sums)) for lane in range(LANES))]:
        if pack[lane] is None and order[n] not in pack:
            pack[lane] = order[n]
    return pack
