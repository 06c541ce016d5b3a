"""Chains the claims about an inversion's pieces, from its operand to its result.

Let (delta, f, g) be the true divstep sequence from (1/2, p, x), and let a round have n steps. A round's
matrix is applied one round late, and 2^n times the identity stands in for the matrix before the first.
Round k, counting from 0, starts with words that hold
  - delta after k rounds, and f and g after k rounds modulo 2^64;
  - the matrix of round k - 1, and f and g, exactly, as they were before that round;
  - a and b within their bound, with (a x, b x) = 2^(n (k - rounds - 1)) times those f and g, modulo p.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from forge25519.verify.algebra.claims import Prover
from forge25519.verify.divstep.blocks import Pack, Step, Unpack, magnitudes
from forge25519.verify.divstep.bound import prove_enough_steps
from forge25519.verify.divstep.hull import find_certificate
from forge25519.verify.divstep.lemmas import Claim, Lemmas, Words
from forge25519.verify.divstep.updates import Combination, Entries, Product, Quotient
from forge25519.verify.field import P, Value, saturated
from forge25519.verify.hints import DivstepsHint
from forge25519.verify.report import Undecided
from forge25519.verify.terms import Pool, Word

MAX_ROUND_STEPS = 62  # so that an entry, raised by its bound, fits in a word
MAX_STEPS = 4096

Obligation = tuple[Claim, str, Words, Words]


@dataclass(frozen=True)
class _State:
    """The words that a round starts with. `matrix` is (u, v, q, r)."""

    delta: Word
    low: Words
    matrix: Words
    f_and_g: Words
    a_and_b: Words


def prove_inverse(
    subject: str,
    result: Value,
    operand: Value,
    hint: DivstepsHint,
    history: Callable[[str], Words],
    pool: Pool,
    prover: Prover,
) -> None:
    """Given that the operand fits its layout: the result fits its own and is operand^(p-2) modulo p.

    `history` gives the word that a reference named each time its instruction ran. Raises Undecided.
    """
    chain = _Chain(subject, hint, history)
    if operand.layout.shifts != saturated().shifts or operand.layout.maximum >= P:
        raise Undecided(f"the operand of {subject} has to be four full words, and below p")
    # The first rounds work on constants, and so are special cases of the later ones.
    lemmas = Lemmas(pool, prover)
    for obligation in reversed(list(chain.obligations(operand, result))):
        lemmas.require(*obligation)
    prove_enough_steps(chain.rounds * chain.entries.steps, P, find_certificate(), prover.transcript)


class _Chain:
    def __init__(self, subject: str, hint: DivstepsHint, history: Callable[[str], Words]) -> None:
        self.subject, self.hint = subject, hint
        self.history = {reference: history(reference) for reference in hint.references()}
        self.entries = Entries(hint.bias, sum(len(block.steps) for block in hint.blocks))
        self.coefficients = saturated(hint.coefficient_max)
        counts = set(map(len, self.history.values()))
        self.rounds = max(counts, default=0)
        if len(counts) != 1 or not self.rounds:
            raise Undecided(f"the divstep hints of {subject} name instructions that are not all in one loop")
        if self.entries.steps > MAX_ROUND_STEPS or self.rounds * self.entries.steps > MAX_STEPS:
            raise Undecided(f"{subject} has over {MAX_ROUND_STEPS} divsteps in a round or {MAX_STEPS} in all")

    def obligations(self, operand: Value, result: Value) -> Iterator[Obligation]:
        state = self._start(operand)
        for number in range(self.rounds):
            current = _Round(self, number, state)
            yield from current.obligations()
            state = current.next
        # Now g = 0, so f = +-1 and its low word tells which; or else x = 0, and then a stays 0 modulo p.
        claim = Combination(self.entries, self.coefficients, result.layout)
        yield claim, self.subject, [*state.matrix[:2], *state.a_and_b, state.low[0]], result.words

    def _start(self, operand: Value) -> _State:
        """The code has to start from these very words, or what it computes will not depend on them."""
        meaning, norm, split = self.hint.encoding.twice_delta, self.entries.norm, saturated().split
        quotient, inexact = divmod(1 - meaning.offset, meaning.scale)
        delta = quotient * meaning.divisor
        b = pow(norm, -self.rounds - 1, P)
        if inexact or not -(2**63) <= delta < 2**63 or b > self.coefficients.maximum:
            raise Undecided(f"the divstep hints of {self.subject} have no words for its first round")
        return _State(
            delta % 2**64,
            (split(P)[0], operand.words[0]),
            [self.entries.word(entry) for entry in (norm, 0, 0, norm)],
            (*split(P), *operand.words),
            (*split(0), *split(b)),
        )


class _Round:
    """One pass through the loop. `next` is what it leaves, if its obligations hold."""

    def __init__(self, chain: _Chain, number: int, state: _State) -> None:
        self.chain, self.hint, self.number, self.state = chain, chain.hint, number, state
        self.where = f"in round {number + 1} of {chain.subject}"
        hint = chain.hint
        self.next = _State(
            self._words(hint.blocks[-1].steps[-1])[0],
            self._words([*hint.low[0][1:], *hint.low[1][1:]]),
            self._words(hint.matrix),
            self._words([*hint.exact[0][1:], *hint.exact[1][1:]]),
            self._words([*hint.coefficients[0], *hint.coefficients[1]]),
        )

    def obligations(self) -> Iterator[Obligation]:
        state, hint, layout = self.state, self.hint, self.chain.coefficients
        quotient, combination = Quotient(self.chain.entries), Combination(self.chain.entries, layout, layout)
        for row, (exact, coefficient) in enumerate(zip("fg", "ab", strict=True)):
            late, new = (matrix[2 * row : 2 * row + 2] for matrix in (state.matrix, self.next.matrix))
            for claim, what, inputs, outputs in (
                (quotient, f"the update of {exact}", (*late, *state.f_and_g), hint.exact[row]),
                (
                    combination,
                    f"the update of {coefficient}",
                    (*late, *state.a_and_b),
                    hint.coefficients[row],
                ),
                (quotient, f"the low word of {exact}", (*new, *self.next.f_and_g), hint.low[row]),
            ):
                yield claim, f"{what} {self.where}", inputs, self._words(outputs)
        yield from self._blocks()

    def _blocks(self) -> Iterator[Obligation]:
        encoding, delta, low, done = self.hint.encoding, self.state.delta, self.state.low, 0
        matrices: list[Word] = []
        for number, block in enumerate(self.hint.blocks, start=1):
            where, steps = f"block {number} {self.where}", len(block.steps)
            if matrices:
                earlier, low = low, self._words(block.low or ())
                yield Product(), f"the low words for {where}", (*earlier, *matrices[-4:]), low
            packed = self._words(block.packed)
            yield Pack(encoding, done, steps), f"the packing of {where}", low, packed

            f_max, g_max = ((abs(weight) << steps) + encoding.low_max for weight in encoding.weights)
            bounds = magnitudes(f_max, g_max, steps - 1)
            limits = max(map(max, bounds)), max(map(sum, bounds))
            for count, references in enumerate(block.steps, start=1):
                after = self._words(references)
                step = Step(encoding.packed if count == 1 else encoding.stepped, encoding.stepped, *limits)
                yield step, f"divstep {count} of {where}", (delta, *packed), after
                delta, *packed = after

            matrix = self._words(block.matrix)
            for row, word in enumerate(packed):
                entries = matrix[2 * row : 2 * row + 2]
                yield Unpack(encoding, row, steps), f"the matrix of {where}", (word,), entries
            matrices += matrix
            done += steps
        for column in range(2):
            inputs, outputs = (*matrices[column:4:2], *matrices[4:]), self.next.matrix[column::2]
            yield Product(self.hint.bias), f"the matrix {self.where}", inputs, outputs

    def _words(self, references: Sequence[str]) -> list[Word]:
        return [self.chain.history[reference][self.number] for reference in references]
