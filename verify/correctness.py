"""Proves a function's result, segment by segment and hinted value by hinted value.

The invariant at a cut is that each state value fits its layout and is congruent to what it `means` in
terms of RFC 7748's variables. A segment assumes the invariant of its opening cut and must establish that
of its closing one, for every value of the few key bits that it reads.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

from forge25519.verify import keybits, rfc7748
from forge25519.verify.algebra.claims import Prover
from forge25519.verify.contracts import Contract
from forge25519.verify.divstep.inversion import prove_inverse
from forge25519.verify.field import Value, saturated
from forge25519.verify.formulas import Formula, parse_formula
from forge25519.verify.hints import NAMED, DivstepsHint, Hints, StateHint, ValueHint
from forge25519.verify.meanings import Meaning, Meanings
from forge25519.verify.report import Progress, Undecided
from forge25519.verify.segments import Segment, SymbolicRun
from forge25519.verify.terms import Term, Word, cone, substitute

MAX_ROUNDS_IN_SEGMENT = 2


def prove_correct(
    run: SymbolicRun, contract: Contract, hints: Hints, prover: Prover, progress: Progress
) -> tuple[str, ...]:
    """Return what had to be assumed; raise Undecided if a claim fails."""
    claims = _Claims(prover)
    if hints.cuts and not contract.is_x25519:
        raise Undecided("the hints have cuts, which only X25519 can use")
    if contract.is_x25519 and not hints.cuts:
        raise Undecided("a whole X25519 cannot be proved without hints that cut its loop")
    if not hints.values and not hints.cuts:
        for at, (formula, words) in enumerate(zip(contract.formulas, run.segments[0].results, strict=True)):
            claims.prove(_output_name(contract, at), Value(words, contract.result), formula, run.inputs)
        return tuple(claims.assumed)

    meanings = Meanings(rfc7748.Ladder._fields if contract.is_x25519 else list(run.inputs), prover.transcript)
    proved: set[object] = set()
    for number, segment in enumerate(run.segments):
        progress("Proving the arithmetic", 0.5 + 0.5 * number / len(run.segments))
        code = (id(segment.opening), id(segment.closing), *segment.results, tuple(segment.written.items()))
        code += (tuple(segment.named.values()),)
        for case in _cases(run, segment):
            key = (code, case.key_bits, tuple(case.controls.items()))
            if key not in proved:
                _SegmentProof(run, contract, hints, claims, meanings, segment, case).prove()
                proved.add(key)
    return tuple(claims.assumed)


class _Claims:
    def __init__(self, prover: Prover) -> None:
        self.prover = prover
        self.assumed: dict[str, None] = {}

    def prove(self, subject: str, result: Value, formula: Formula, known: Mapping[str, Value]) -> None:
        if formula.inverted:
            self._assume_inverse(subject)
        else:
            self.prover.prove(subject, result, formula, {name: known[name] for name in formula.names})

    def _assume_inverse(self, subject: str) -> None:
        """An inversion that has no divstep hints is left unproved."""
        self.assumed[f"The inversion is right: {subject} is the inverse modulo p, within its bound."] = None


@dataclass(frozen=True)
class _Case:
    """`key_bits` runs from the opening round's `swap` down to the closing round's `k_t`."""

    key_bits: tuple[int, ...]
    controls: dict[Term, Word]


def _cases(run: SymbolicRun, segment: Segment) -> Iterator[_Case]:
    if not run.key:
        yield _Case((), {})
        return
    if not 0 <= segment.first_round - segment.last_round <= MAX_ROUNDS_IN_SEGMENT:
        raise Undecided(f"the code goes from round {segment.first_round} straight to {segment.last_round}")
    fixed = {**rfc7748.CLAMPED_BITS, -1: 0}
    positions = range(segment.first_round + 1, segment.last_round - 1, -1)
    order = cone(segment.controls)
    for key_bits in product(*([fixed[t]] if t in fixed else [0, 1] for t in positions)):
        # The scalar's own bits at the clamped positions stay unknown, so the code has to clamp them.
        free = {t: bit for t, bit in zip(positions, key_bits, strict=True) if t not in fixed}
        decided = keybits.evaluate(order, run.key, free)
        yield _Case(
            key_bits, {symbol: decided[word] for word, symbol in segment.controls.items() if word in decided}
        )


class _SegmentProof:
    """One segment in one case. `values` are those proved so far, and `meaning` says what each one is."""

    def __init__(
        self,
        run: SymbolicRun,
        contract: Contract,
        hints: Hints,
        claims: _Claims,
        meanings: Meanings,
        segment: Segment,
        case: _Case,
    ) -> None:
        self.run, self.contract, self.hints, self.claims = run, contract, hints, claims
        self.meanings, self.segment, self.case = meanings, segment, case
        self.where = (
            f" in round {segment.first_round}" if segment.opening and segment.first_round >= 0 else ""
        )

        groups = [*segment.named.values(), *segment.results, tuple(segment.written.values())]
        order = cone(word for words in groups for word in words) if case.controls else []
        self._specialised = substitute(order, case.controls)
        self._undecided = set(segment.controls.values()) - case.controls.keys()
        self.named = {name: self._in_case(words) for name, words in segment.named.items()}
        self.values: dict[str, Value] = {}
        self.meaning: dict[str, Meaning] = {}

    def prove(self) -> None:
        goals = self._open_ladder() if self.contract.is_x25519 else self._open_kernel()
        for hint in self.hints.values:
            self._prove_hint(hint)
        closing = self.segment.closing
        for at, (words, goal) in enumerate(zip(self.segment.results, goals, strict=True)):
            subject = closing.state[at].name if closing else _output_name(self.contract, at)
            layout = closing.state[at].layout if closing else self.contract.result
            fallback = self.contract.formulas[at : at + 1]
            self._prove_means(subject, Value(self._in_case(words), layout), goal, fallback)

    def _open_kernel(self) -> list[Meaning]:
        self._assume_inputs()
        return [self.meanings.of(formula, self.meanings.variables) for formula in self.contract.formulas]

    def _open_ladder(self) -> list[Meaning]:
        """Assume the opening invariant, and return what the closing state or the output has to mean."""
        opening, closing, key_bits = self.segment.opening, self.segment.closing, self.case.key_bits
        state = rfc7748.Ladder(**self.meanings.variables)
        if opening is None:
            self._assume_inputs()
            state = rfc7748.start(state.x_1, self.meanings.lift)
        for hint in opening.state if opening else ():
            self.values[hint.name] = Value(self.named[hint.name], hint.layout)
            self.meaning[hint.name] = self._state_meaning(hint, state, *key_bits[:2])
        for swap, k_t in pairwise(key_bits[:-1]):
            state = rfc7748.ladder_round(state, swap, k_t, self.meanings.lift(rfc7748.A24))
        if closing is None:
            return [rfc7748.finish(state, key_bits[-2], self.meanings.invert)]
        return [self._state_meaning(hint, state, *key_bits[-2:]) for hint in closing.state]

    def _assume_inputs(self) -> None:
        self.values.update(self.run.inputs)
        self.meaning.update((name, self.meanings.variables[name]) for name in self.run.inputs)

    def _state_meaning(self, hint: StateHint, state: rfc7748.Ladder, swap: int, k_t: int) -> Meaning:
        def bit(name: str) -> int:
            if name not in ("swap", "k_t"):
                raise Undecided(f"the state {hint.name} uses the bit {name}; only swap and k_t are defined")
            return swap if name == "swap" else k_t

        return self.meanings.of(parse_formula(hint.means).given(bit), state._asdict())

    def _prove_hint(self, hint: ValueHint) -> None:
        found = [self._word(reference) for reference in hint.words]
        words = tuple(word for word in found if word is not None)
        if len(words) < len(found):
            return  # It belongs to another segment.
        value = Value(words, hint.layout)
        if hint.formula is None:
            inputs = [name for name in self.run.inputs if name in self.values and not self.segment.opening]
            if not inputs:
                return
            inputs.sort(key=lambda name: not set(cone(words)) & set(self.values[name].words))
            formula = parse_formula(inputs[0])
        else:
            formula = parse_formula(hint.formula).given(self._bit)
        if not set(formula.names) <= self.values.keys() and not set(hint.words) & self.segment.written.keys():
            return
        meaning = self.meanings.of(formula, self.meaning)
        self._claim(hint.name, value, formula, hint.divsteps)
        self.values[hint.name], self.meaning[hint.name], self.named[hint.name] = value, meaning, words

    def _prove_means(self, subject: str, value: Value, goal: Meaning, fallback: Sequence[Formula]) -> None:
        """Prove the value equal to a known one of that meaning: the same words, or else the latest."""
        if goal.constant is not None and not cone(value.words):
            self.values["constant"] = Value((*saturated().split(goal.constant),), saturated())
            self.meaning["constant"] = self.meanings.lift(goal.constant)
        names = list(reversed(self.values))
        names.sort(key=lambda name: self.values[name].words != value.words)
        matches = (name for name in names if self.meanings.are_equal(self.meaning[name], goal, subject))
        if match := next(matches, None):
            self._claim(subject, value, parse_formula(match))
        elif fallback:
            self._assume_inputs()
            self._claim(subject, value, fallback[0])
        else:
            raise Undecided(f"no hinted value{self.where} is what RFC 7748 requires of {subject}")

    def _claim(
        self, subject: str, value: Value, formula: Formula, divsteps: DivstepsHint | None = None
    ) -> None:
        if self._undecided and self._undecided.intersection(cone(value.words)):
            raise Undecided(
                f"{subject}{self.where} depends on bits of the scalar that this round does not use"
            )
        if divsteps and formula.inverted:
            operand, pool, prover = self.values[formula.inverted], self.run.pool, self.claims.prover
            prove_inverse(subject + self.where, value, operand, divsteps, self._history, pool, prover)
        else:
            self.claims.prove(subject + self.where, value, formula, self.values)

    def _history(self, reference: str) -> tuple[Word, ...]:
        return self._in_case(self.segment.history.get(reference, ()))

    def _word(self, reference: int | str) -> Word | None:
        if isinstance(reference, int):
            return reference
        if reference in self.segment.written:
            return self._in_case([self.segment.written[reference]])[0]
        match = NAMED.fullmatch(reference)
        words = self.named.get(match["name"], ())[int(match["index"] or 0) :] if match else ()
        return words[0] if words else None

    def _bit(self, name: str) -> int:
        word = self._word(next((bit.word for bit in self.hints.bits if bit.name == name), name))
        if not isinstance(word, int):
            raise Undecided(
                f"the bit {name}{self.where} is not decided by the bits of the scalar in use there"
            )
        return int(word != 0)

    def _in_case(self, words: Sequence[Word]) -> tuple[Word, ...]:
        return tuple(word if isinstance(word, int) else self._specialised.get(word, word) for word in words)


def _output_name(contract: Contract, at: int) -> str:
    return f"output {at}" if len(contract.formulas) > 1 else "the output"
