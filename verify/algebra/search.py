"""Looks for a proof and offers each step of it to the judge. Nothing here has to be right."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from math import gcd

from forge25519.verify.algebra.judge import Judge
from forge25519.verify.algebra.polynomial import Poly
from forge25519.verify.algebra.rewriting import Rewriting
from forge25519.verify.algebra.system import Definition, Fact, Split, Step, System, uses

MAX_BOUND_MONOMIALS = 300  # room for Karatsuba over products of half words
MAX_GUESSES = 3
MAX_CUTS = 12
MAX_SUMMARY_SPAN = 2**258
LEMMA_WINDOWS = (4, 10, 24)  # numbers of equations
GOAL_WINDOWS = (12, 24, 48, 200)
LEMMA_EFFORT = 100_000
GOAL_EFFORT = 1_000_000


class Search:
    """`samples` are values of all variables that satisfy the assumptions; they suggest what to try."""

    def __init__(
        self, system: System, judge: Judge, assumptions: Sequence[Fact], samples: Sequence[Sequence[int]]
    ) -> None:
        self.system = system
        self.judge = judge
        self.assumptions = list(assumptions)
        self.samples = samples
        self.steps = _latest_last(system.steps)
        self.position = {variable: at for at, step in enumerate(self.steps) for variable in step.defines}
        self.quotients = [step.quotient for step in self.steps if isinstance(step, Split)]
        self.lemmas: dict[int, Fact] = {}
        self._given_up: set[int] = set()

    def settle_carries(self) -> None:
        """Prove, by rewriting alone, the quotients that look constant or tied to an earlier bit."""
        used = set().union(*map(uses, self.steps))
        for quotient in self.quotients:
            if quotient not in self.lemmas:
                for guess in self._guesses(quotient, with_bits=quotient not in used):
                    if self.by_rewriting(guess):
                        self.lemmas[quotient] = guess
                        break

    def settle_by_windows(self, variables: set[int]) -> bool:
        """Try Z3 on those of the variables that rewriting left open; whether any was settled."""
        settled = len(self.lemmas)
        for quotient in self.quotients:
            if quotient in variables and quotient not in self.lemmas and quotient not in self._given_up:
                for guess in self._guesses(quotient, with_bits=True):
                    if self.by_rewriting(guess) or self.by_windows([guess], LEMMA_WINDOWS, LEMMA_EFFORT):
                        self.lemmas[quotient] = guess
                        break
                else:
                    self._given_up.add(quotient)
        return len(self.lemmas) > settled

    def reduce(self, difference: Poly, modulus: int) -> Rewriting:
        """Rewrite modulo `modulus` until only dropped quotients, if anything, are left."""
        rewriting = Rewriting(self.system, difference, modulus)
        rewriting.remove_remainders(self.steps, self.lemmas)
        return rewriting

    def by_rewriting(self, goal: Fact) -> bool:
        """Prove each limit of the goal at the first point of a backward walk where intervals suffice."""
        needed = [Fact(goal.poly, goal.low, None), Fact(goal.poly, None, goal.high)]
        needed = [limit for limit in needed if (limit.low, limit.high) != (None, None)]
        premises = list(self.assumptions)
        for rewriting in self._walk(goal.poly):
            low, high = rewriting.range(self.assumptions)
            met = [limit for limit in needed if limit.admits(low) and limit.admits(high)]
            if met:
                premises += self._certify(rewriting)
                needed = [limit for limit in needed if limit not in met]
            if not needed:
                return self.judge.deduce([goal], premises)
        return False

    def by_windows(self, goals: Sequence[Fact], sizes: Sequence[int], effort: int) -> bool:
        """Give Z3 the equations nearest to the goals, with only intervals at the edge."""
        nearest = self._nearest({variable for goal in goals for variable in goal.poly.variables})
        for size in sizes:
            if self.judge.deduce(goals, self._premises(nearest[:size]), effort):
                return True
            if size >= len(nearest):
                break
        return False

    def by_cuts(self, goals: Sequence[Fact], exact: Poly, landmarks: set[int]) -> bool:
        """Summarise everything up to a landmark as one bound on `exact`; Z3 then sees only the short tail.

        This proves code that estimates a quotient early and lets its top word wrap around.
        """
        cuts = sorted({self.position[each] + 1 for each in landmarks & self.position.keys()}, reverse=True)
        for cut in cuts[:MAX_CUTS]:
            tail = self.steps[cut:]
            rewriting = Rewriting(self.system, exact)
            rewriting.remove_remainders(tail, self.lemmas)
            terms = rewriting.terms.items()
            early = Poly((each, c) for each, c in terms if len(each) == 1 and self._precedes(each[0], cut))
            summary = self._summarise(early)
            if summary is None:
                continue
            needed = set().union(*map(uses, tail))
            named = [
                step for step in self.steps[:cut] if isinstance(step, Definition) and step.variable in needed
            ]
            if self.judge.deduce(goals, [summary, *self._premises(named + tail)], GOAL_EFFORT):
                return True
        return False

    def _precedes(self, variable: int, cut: int) -> bool:
        return self.position.get(variable, -1) < cut

    def _summarise(self, poly: Poly) -> Fact | None:
        """The best bounds seen on a backward walk, if they are narrow enough to be of use."""
        ranges = [rewriting.range(self.assumptions) for rewriting in self._walk(poly)]
        low, high = max(low for low, _ in ranges), min(high for _, high in ranges)
        bound = Fact(poly, low, high)
        return bound if high - low <= MAX_SUMMARY_SPAN and self.by_rewriting(bound) else None

    def _walk(self, poly: Poly) -> Iterator[Rewriting]:
        rewriting = Rewriting(self.system, poly)
        last = max((self.position.get(variable, -1) for variable in poly.variables), default=-1)
        for _ in chain([None], rewriting.remove_quotients(self.steps[: last + 1], self.lemmas)):
            if len(rewriting.terms) > MAX_BOUND_MONOMIALS and rewriting.log:
                return
            yield rewriting

    def _certify(self, rewriting: Rewriting) -> list[Fact]:
        claim = rewriting.start * rewriting.scale - rewriting.poly
        return [Fact(claim)] if rewriting.log and self.judge.combine(claim, rewriting.cofactors()) else []

    def _guesses(self, quotient: int, with_bits: bool) -> list[Fact]:
        variable = Poly.variable(quotient)
        if len({sample[quotient] for sample in self.samples}) == 1:
            return [Fact(variable - self.samples[0][quotient])]
        earlier = self.steps[: self.position[quotient]] if with_bits else []
        guesses = (
            Fact(variable + Poly.variable(bit) * sign - offsets.pop())
            for bit in (step.defines[-1] for step in reversed(earlier))
            if self.system.is_bit(bit)
            for sign in (1, -1)
            if len(offsets := {sample[quotient] + sign * sample[bit] for sample in self.samples}) == 1
        )
        return list(islice(guesses, MAX_GUESSES))

    def _nearest(self, variables: set[int]) -> list[Step]:
        """The steps that the variables depend on, breadth first."""
        found: dict[int, Step] = {}
        while variables:
            layer = {self.position[each] for each in variables if each in self.position} - found.keys()
            found.update((at, self.steps[at]) for at in sorted(layer, reverse=True))
            variables = set().union(*(uses(self.steps[at]) for at in layer))
        return list(found.values())

    def _premises(self, steps: Sequence[Step]) -> list[Fact]:
        facts = [fact for step in steps for fact in step.facts]
        variables = {variable for fact in facts for variable in fact.poly.variables}
        facts += [lemma for quotient, lemma in self.lemmas.items() if quotient in variables]
        monomials = {monomial for fact in facts for monomial in fact.poly.terms}
        return facts + [fact for fact in self.assumptions if monomials & fact.poly.terms.keys()]


def primitive(poly: Poly) -> tuple[int, Poly]:
    """(content, poly / content)."""
    content = gcd(*poly.terms.values()) or 1
    return content, Poly((monomial, c // content) for monomial, c in poly.terms.items())


def _latest_last(steps: Sequence[Step]) -> list[Step]:
    """Order by longest distance to the outputs, which depends on the data flow and not on the schedule."""
    distance: dict[int, int] = {}
    ranks = []
    for step in reversed(steps):
        ranks.append(max(distance.get(variable, 0) for variable in step.defines))
        for variable in uses(step):
            distance[variable] = max(distance.get(variable, 0), ranks[-1] + 1)
    ranks.reverse()
    return [steps[at] for at in sorted(range(len(steps)), key=lambda at: -ranks[at])]
