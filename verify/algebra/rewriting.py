"""Rewrites a polynomial backwards through a system, recording the cofactors that justify each step."""

from collections.abc import Iterator, Mapping, Sequence
from math import gcd

from forge25519.verify.algebra.judge import idempotent
from forge25519.verify.algebra.polynomial import Monomial, Poly, centred, times
from forge25519.verify.algebra.system import Definition, Fact, Split, Step, System

MAX_MONOMIALS = 5_000


class Rewriting:
    """Maintains scale * start = terms + sum(cofactor * equation), modulo `modulus` if there is one."""

    def __init__(self, system: System, start: Poly, modulus: int | None = None) -> None:
        self.system = system
        self.start = start
        self.modulus = modulus
        self.scale = 1
        self.terms = {each: reduced for each, c in start.terms.items() if (reduced := self._reduce(c))}
        self.log: list[tuple[Fact, Monomial, int, int]] = []

    @property
    def poly(self) -> Poly:
        return Poly(self.terms.items())

    def cofactors(self) -> dict[Fact, Poly]:
        grouped: dict[Fact, list[tuple[Monomial, int]]] = {}
        for fact, monomial, coefficient, scale in self.log:
            grouped.setdefault(fact, []).append((monomial, coefficient * (self.scale // scale)))
        return {fact: Poly(terms) for fact, terms in grouped.items()}

    def remove_remainders(self, steps: Sequence[Step], lemmas: Mapping[int, Fact]) -> None:
        """Express the polynomial in what precedes the steps, and in their quotients."""
        for step in reversed(steps):
            if len(self.terms) > MAX_MONOMIALS:
                return
            self._undo(step, lemmas, keep_remainder=False)

    def remove_quotients(self, steps: Sequence[Step], lemmas: Mapping[int, Fact]) -> Iterator[None]:
        """Pause after each step that changes something.

        A remainder that was added into a later word cancels against the quotient of its own split, so what
        is left is small: the inputs less the result words, over a large power of two.
        """
        for step in reversed(steps):
            keep = isinstance(step, Split) and step.quotient not in self.system.controls
            if self._undo(step, lemmas, keep_remainder=keep):
                yield

    def _undo(self, step: Step, lemmas: Mapping[int, Fact], keep_remainder: bool) -> bool:
        logged = len(self.log)
        if isinstance(step, Definition):
            self._eliminate(step.variable, step.facts[0])
        elif isinstance(step, Split) and step.quotient in lemmas:
            self._eliminate(step.remainder, step.facts[0])
            self._eliminate(step.quotient, lemmas[step.quotient])
        elif isinstance(step, Split):
            self._eliminate(step.quotient if keep_remainder else step.remainder, step.facts[0])
        # Only for controls: on other carries, b * b = b would spoil the cancellation in squarings.
        for bit in self.system.controls if len(self.log) > logged else ():
            while squares := [each for each in self.terms if each.count(bit) > 1]:
                self._cancel(squares[0], (bit, bit), idempotent(bit))
        return len(self.log) > logged

    def _eliminate(self, variable: int, equation: Fact) -> None:
        while found := [each for each in self.terms if variable in each]:
            for monomial in found:
                if len(self.terms) > MAX_MONOMIALS:
                    return
                if monomial in self.terms:
                    self._cancel(monomial, (variable,), equation)

    def _cancel(self, monomial: Monomial, leading: Monomial, equation: Fact) -> None:
        """Subtract the multiple of the equation that removes `monomial`, which `leading` divides."""
        terms, divisor = self.terms, equation.poly.terms[leading]
        if terms[monomial] % divisor:
            growth = abs(divisor) // gcd(terms[monomial], divisor)
            self.scale *= growth
            for each in terms:
                terms[each] *= growth
        at = monomial.index(leading[0])
        factor, rest = terms[monomial] // divisor, monomial[:at] + monomial[at + len(leading) :]
        self.log.append((equation, rest, factor, self.scale))
        for each, coefficient in equation.poly.terms.items():
            product = times(rest, each)
            if total := self._reduce(terms.get(product, 0) - factor * coefficient):
                terms[product] = total
            else:
                terms.pop(product, None)

    def _reduce(self, coefficient: int) -> int:
        return centred(coefficient, self.modulus) if self.modulus else coefficient

    def range(self, assumptions: Sequence[Fact]) -> tuple[int, int]:
        """Integer bounds on `start`, from the intervals and from assumed upper bounds on whole values."""
        low, high = self.system.range(self.terms)
        for fact in assumptions:
            top = max(fact.poly.terms, key=fact.poly.terms.__getitem__)
            if top in self.terms and fact.high is not None:
                multiple = self.terms[top] // fact.poly.terms[top]
                before = {each: self.terms.get(each, 0) for each in fact.poly.terms}
                after = {each: c - multiple * fact.poly.terms[each] for each, c in before.items()}
                side = int(multiple > 0)
                change = (
                    self.system.range(after)[side] + multiple * fact.high - self.system.range(before)[side]
                )
                low, high = (low, high + min(change, 0)) if side else (low + max(change, 0), high)
        return -(-low // self.scale), high // self.scale
