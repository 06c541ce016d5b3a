"""Finds the points of the curve in a specification's graph, and proves what each stands for.

Finding is a guess, from the shape of the graph and one run on numbers. A point is admitted only when
`steps.identify` confirms it, in every case of the bits that choose it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations, product

from forge25519.verify.expressions import COMPUTED, Element
from forge25519.verify.field import P
from forge25519.verify.report import Undecided
from forge25519.verify.specification import Specification
from forge25519.verify.theorems.cones import CHOICES, Bit, Case, Cones, TooFar, cases
from forge25519.verify.theorems.curve import D
from forge25519.verify.theorems.multiples import Multiple
from forge25519.verify.theorems.steps import CACHED, EXTENDED, Leaf, identify

MAX_TABLE_BITS = 8


class Points:
    """The known points. Each lies on the curve, and its nodes hold it in their roles for all inputs."""

    def __init__(self, specification: Specification) -> None:
        self.specification, self.cones = specification, Cones(specification)
        self._meanings: list[Multiple] = []
        self._held: dict[int, Leaf] = {}

    def admit(self, nodes: Sequence[int], roles: Sequence[str], meaning: Multiple) -> None:
        point, has_z = len(self._meanings), "Z" in roles or "2Z" in roles
        self._held.update((node, Leaf(point, role, has_z)) for node, role in zip(nodes, roles, strict=True))
        self._meanings.append(meaning)

    def discover(self, sample: Sequence[int]) -> None:
        """Admit every table entry, sum and double that the outputs need. `sample` is any ordinary input."""
        live = self.cones.below(self.cones.outputs)
        found: dict[tuple[int, ...], list[Bit]] = {nodes: [] for nodes in self._products(live, sample)}
        found.update(self._choices(live))
        # T may be made long after the rest of its point.
        for nodes in sorted(found, key=lambda nodes: max(nodes if found[nodes] else nodes[:3])):
            if found[nodes]:
                self.admit(nodes, *self._entry(nodes, found[nodes]))
            else:
                roles = EXTENDED[: len(nodes)]
                self.admit(nodes, roles, self.meaning(nodes, roles, "a point on the way"))

    def meaning(self, nodes: Sequence[int], roles: tuple[str, ...], subject: str) -> Multiple:
        """What the nodes hold in these roles. Raises Undecided unless that is one step from known points."""
        reason = "the addition law gives something else"
        try:
            if (meaning := self._step(nodes, roles, {})) is not None:
                return meaning
        except TooFar as error:
            reason = str(error)
        raise Undecided(f"{subject} is not a sum or a double of known points: {reason}")

    def _step(self, nodes: Sequence[int], roles: tuple[str, ...], case: Case) -> Multiple | None:
        program, leaves = self.cones.program(nodes, self._held, case)
        held = [self._held[node] for node in leaves]
        sources = list(dict.fromkeys(leaf.point for leaf in held))
        step = identify(
            program, tuple(each._replace(point=sources.index(each.point)) for each in held), roles
        )
        if step is None:
            return None
        total = Multiple.constant(step.fixed)
        for sign, n in step.terms:
            total += self._meanings[sources[n]] if sign > 0 else -self._meanings[sources[n]]
        return total

    def _entry(self, nodes: tuple[int, ...], bits: list[Bit]) -> tuple[tuple[str, ...], Multiple]:
        """The roles in which the nodes hold a point in every case, and what that point stands for."""
        subject = f"what {describe(bits)} choose{'s' * (len(bits) == 1)}"
        for roles in _possible_roles(len(nodes)):
            entries = []
            for case in cases(bits):
                try:
                    entry = self._step(nodes, roles, case)
                except TooFar as error:
                    raise Undecided(f"{subject} is not a known point: {error}") from error
                if entry is None:
                    break
                entries.append(entry)
            else:
                return roles, _linear(entries, bits, subject)
        raise Undecided(f"{subject} is not always a point of the curve")

    def _choices(self, live: Sequence[int]) -> dict[tuple[int, ...], list[Bit]]:
        """The choices that feed the outputs by arithmetic alone, in groups that depend on the same bits."""
        cones = self.cones
        bits: dict[int, frozenset[Bit] | None] = {}  # None if there are too many
        for node in live:
            parts = [*(bits[each] for each in cones.nodes[node][2]), *(b.bits for b in cones.index(node))]
            union = frozenset[Bit]().union(*filter(None, parts))
            bits[node] = None if None in parts or len(union) > MAX_TABLE_BITS else union
        groups = defaultdict(list)
        for node in cones.below(cones.outputs, stop_at=CHOICES):
            if cones.nodes[node][0] in CHOICES and (chosen_by := bits[node]):
                groups[chosen_by].append(node)
        return {tuple(nodes): sorted(chosen_by) for chosen_by, nodes in groups.items()}

    def _products(self, live: Sequence[int], sample: Sequence[int]) -> Iterator[tuple[int, ...]]:
        """Nodes X = E F, Y = G H, Z = F G that the sample puts on the curve, and T = E H if it is there."""
        inputs = {each.name: value for each, value in zip(self.specification.inputs, sample, strict=True)}
        values = dict(
            zip(live, self.specification.graph.evaluate([*map(Element, live)], inputs), strict=True)
        )
        times: defaultdict[int, dict[int, int]] = defaultdict(dict)
        for node in live:
            op, _, factors = self.cones.nodes[node]
            if op == "Mult" and node not in self.cones.constants and values[node]:
                a, b = factors
                times[a][b] = times[b][a] = node
        for by_F in times.values():
            for G, Z in by_F.items():
                for (E, X), (H, Y) in product(by_F.items(), times[G].items()):
                    if len({X, Y, Z}) == 3 and _on_the_curve(values[X], values[Y], values[Z]):
                        yield (X, Y, Z, times[E][H]) if H in times[E] else (X, Y, Z)


def describe(bits: Sequence[Bit]) -> str:
    return ", ".join("a computed bit" if name == COMPUTED else f"{name}[{at}]" for name, at in bits)


def _on_the_curve(X: int, Y: int, Z: int) -> bool:
    XX, YY, ZZ = X * X % P, Y * Y % P, Z * Z % P
    return ((YY - XX - ZZ) * ZZ - D * XX * YY) % P == 0


def _possible_roles(count: int) -> Iterator[tuple[str, ...]]:
    """A point needs the first two roles of a form."""
    for form in (CACHED, EXTENDED):
        yield from (roles for roles in permutations(form, count) if {*form[:2]} <= {*roles})


def _linear(entries: Sequence[Multiple], bits: Sequence[Bit], subject: str) -> Multiple:
    """The table as a linear function of its bits, the last of which is the lowest of an entry's number."""
    total = entries[0]
    for n, bit in enumerate(reversed(bits)):
        weight = entries[2**n] - entries[0]
        if any(entries[2**n + below] != entries[below] + weight for below in range(1, 2**n)):
            raise Undecided(f"in {subject}, {describe([bit])} does not always add the same point")
        total += weight.times_bit(bit)
    return total
