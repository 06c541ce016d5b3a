"""States one claim as a system and goals, and accepts it only once the judge holds every goal."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import combinations_with_replacement, product
from random import Random

from forge25519.verify.algebra.arithmetic import ZERO, Bounded
from forge25519.verify.algebra.judge import Judge, Transcript
from forge25519.verify.algebra.lowering import Lowering
from forge25519.verify.algebra.polynomial import Poly
from forge25519.verify.algebra.rewriting import MAX_MONOMIALS
from forge25519.verify.algebra.search import GOAL_EFFORT, GOAL_WINDOWS, Search, primitive
from forge25519.verify.algebra.system import Fact, Split, System, uses
from forge25519.verify.field import MODULI, Layout, P, Value, near_multiple
from forge25519.verify.formulas import Formula
from forge25519.verify.report import Undecided
from forge25519.verify.terms import Word

SAMPLES = 64
MAX_SPLITS = 2


class _NotFound(Undecided):
    """No sample contradicts the claim, but the search found no proof."""


class Prover:
    """Proves claims, each distinct system once.

    A claim that fails on a sample is given up at once. With `blind` such samples are hidden instead, which
    lets tests see that the judge alone refuses a false claim.
    """

    def __init__(self, transcript: Transcript | None = None, blind: bool = False) -> None:
        self.transcript = transcript or Transcript()
        self._blind = blind
        self._outcomes: dict[object, bool] = {}

    def prove(
        self, subject: str, result: Value, formula: Formula, operands: Mapping[str, Value], modulus: int = P
    ) -> None:
        """Show that `result` fits its layout and is congruent to the formula, given that the operands fit
        theirs; raise Undecided otherwise. Bits in the formula must already have been resolved."""
        self.transcript.owe(partial(self._prove, subject, result, formula, dict(operands), modulus))

    def _prove(
        self, subject: str, result: Value, formula: Formula, operands: Mapping[str, Value], modulus: int
    ) -> None:
        try:
            self._attempt(subject, result, formula, operands, modulus)
        except _NotFound:
            ragged = [name for name, value in operands.items() if len(value.layout.cases()) > 1][:MAX_SPLITS]
            if not ragged:
                raise
            for layouts in product(*(operands[name].layout.cases() for name in ragged)):
                case = {
                    name: Value(operands[name].words, each)
                    for name, each in zip(ragged, layouts, strict=True)
                }
                self._attempt(subject, result, formula, {**operands, **case}, modulus)

    def _attempt(
        self, subject: str, result: Value, formula: Formula, operands: Mapping[str, Value], modulus: int
    ) -> None:
        lowering = Lowering()
        highs = _tightest(operands.values())
        leaves = {name: [lowering.leaf(w, highs[w]) for w in value.words] for name, value in operands.items()}
        inputs = {name: _joined(leaves[name], value.layout.shifts) for name, value in operands.items()}
        try:
            words = lowering.lower(result.words)
        except Undecided as stop:
            raise Undecided(f"{subject} {stop}", stop.instruction) from stop
        output, layout, system = _joined(words, result.layout.shifts), result.layout, lowering.system

        wanted = formula.evaluate({name: each.poly for name, each in inputs.items()}, Poly.of, None, modulus)
        difference, modulo = output.poly - wanted, f"{formula} modulo {MODULI.get(modulus, hex(modulus))}"
        assumptions = _assumptions([(inputs[name], value.layout.maximum) for name, value in operands.items()])
        limits = [*zip(words, layout.word_max, strict=True), (output, layout.maximum)]
        bounds = [Fact(value.poly, None, limit) for value, limit in limits if value.high > limit]
        problem = (*system.lows, *system.highs), (*system.steps,), (*assumptions,), (*bounds,)
        key = (difference, modulus, *problem)
        if self._outcomes.get(key):
            return
        if key in self._outcomes:
            raise _NotFound(f"{subject} was not proved")

        layouts = [(leaves[name], value.layout) for name, value in operands.items()]
        samples = _sample(system, layouts, assumptions, wanted, modulus)
        blame = max((word.origin or 0 for word in result.words if not isinstance(word, int)), default=None)
        congruent = [sample for sample in samples if difference.at(sample) % modulus == 0]
        passing = [sample for sample in congruent if all(bound.holds_at(sample) for bound in bounds)]
        if len(passing) < len(samples) and not self._blind:
            fault = f"differ from {modulo}" if len(congruent) < len(samples) else "exceed its bound"
            raise Undecided(f"{subject} can {fault}", blame)

        judge = Judge(system, assumptions, self.transcript, subject)
        search = Search(system, judge, assumptions, passing)
        self._outcomes[key] = _establish(search, judge, difference, output.poly, bounds, modulus)
        if not self._outcomes[key]:
            residual = search.reduce(difference, modulus).poly
            lost = [system.origins[each] for each in sorted(residual.variables & search.position.keys())]
            what = f"equal to {modulo}" if len(residual) else "within its bound"
            raise _NotFound(f"{subject} was not proved {what}", lost[0] if lost else blame)


def _tightest(values: Iterable[Value]) -> dict[Word, int]:
    """Each word's bound. One word can be several limbs, and then it is within the bounds of them all."""
    highs: dict[Word, int] = {}
    for value in values:
        for word, high in zip(value.words, value.layout.word_max, strict=True):
            highs[word] = min(high, highs.get(word, high))
    return highs


def _joined(words: Sequence[Bounded], shifts: Sequence[int]) -> Bounded:
    total = ZERO
    for word, shift in zip(words, shifts, strict=True):
        total = total.plus(word, 1 << shift)
    return total


def _assumptions(inputs: Sequence[tuple[Bounded, int]]) -> list[Fact]:
    """Each operand's bound and, as no operand is negative, the bound on each product of two."""
    inputs = [(value, min(limit, value.high)) for value, limit in inputs if value.poly.variables]
    facts = [Fact(value.poly, None, limit) for value, limit in inputs if limit < value.high]
    for (a, a_limit), (b, b_limit) in combinations_with_replacement(inputs, 2):
        if a_limit * b_limit < a.high * b.high:
            facts.append(Fact(a.poly * b.poly, None, a_limit * b_limit))
    return facts


def _sample(
    system: System,
    operands: Sequence[tuple[list[Bounded], Layout]],
    assumptions: Sequence[Fact],
    wanted: Poly,
    modulus: int,
) -> list[list[int]]:
    random = Random(0)
    defined = {variable for step in system.steps for variable in step.defines}
    free = [variable for variable in range(len(system.highs)) if variable not in defined]
    samples = []

    def assign(words: Sequence[Bounded], values: Sequence[int]) -> None:
        for word, value in zip(words, values, strict=True):
            leaves.update((each, min(value, system.highs[each])) for each in word.poly.variables)

    for trial in range(SAMPLES):
        leaves = {variable: random.randint(0, system.highs[variable]) for variable in free}
        for words, layout in operands:
            assign(words, values := layout.sample(random))
        if modulus != P and operands and trial % 2:  # a layout's own samples lie next to multiples of p
            assign(words, near_multiple(values, layout, wanted.at(leaves), modulus, random))
        point = system.complete(leaves.items())
        if all(fact.holds_at(point) for fact in assumptions):
            samples.append(point)
    return samples


def _establish(
    search: Search, judge: Judge, difference: Poly, output: Poly, bounds: Sequence[Fact], modulus: int
) -> bool:
    search.settle_carries()
    rewriting = search.reduce(difference, modulus)
    while search.settle_by_windows(rewriting.poly.variables):
        search.settle_carries()
        rewriting = search.reduce(difference, modulus)
    residual = rewriting.poly
    if len(residual) > MAX_MONOMIALS:
        return False

    # difference = modulus * quotient + content * excess + sum(cofactor * equation), and then excess = 0.
    content, excess = primitive(residual)
    cofactors = rewriting.cofactors()
    goals = [*bounds, Fact(excess)] if len(excess) else list(bounds)
    _close(search, goals, output, residual)
    if len(excess):
        cofactors[Fact(excess)] = cofactors.get(Fact(excess), Poly()) + content
    products = (term for fact, each in cofactors.items() for term in (fact.poly * -each).terms.items())
    quotient = Poly((monomial, c // modulus) for monomial, c in (difference + Poly(products)).terms.items())
    return all(map(judge.holds, bounds)) and judge.divides(modulus, difference, quotient, cofactors)


def _close(search: Search, goals: Sequence[Fact], output: Poly, residual: Poly) -> None:
    goals = [goal for goal in goals if not search.by_rewriting(goal)]
    if not goals:
        return
    used = set().union(output.variables, *map(uses, search.steps))
    dropped = {step.quotient for step in search.steps if isinstance(step, Split)} - used
    if search.settle_by_windows(dropped):
        goals = [goal for goal in goals if not search.by_rewriting(goal)]
    # Every 19 of the residual is a 2^255 that was cut off the top of the output.
    exact = output - Poly((monomial, c // 19 << 255) for monomial, c in residual.terms.items())
    landmarks = residual.variables or dropped | search.system.controls
    if goals and not search.by_cuts(goals, exact, landmarks):
        search.by_windows(goals, GOAL_WINDOWS, GOAL_EFFORT)
