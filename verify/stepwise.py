"""Proves a function against a specification file, one hinted value at a time.

Each value is proved congruent to its hint's formula in earlier values, so it means that formula of their
meanings. An output is right if it equals a value that means the very expression that is specified. What
is known at a cut is known again when the code jumps back to it, with the state meaning what it has become.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import count, product

from forge25519.verify.algebra.claims import Prover
from forge25519.verify.bitwise import MAX_BITS, InputBits
from forge25519.verify.contracts import RETURNED, Contract
from forge25519.verify.divstep.inversion import prove_inverse
from forge25519.verify.expressions import Element, Expression, Parity
from forge25519.verify.field import WORD_MAX, Layout, Value, join
from forge25519.verify.formulas import parse_formula
from forge25519.verify.hints import NAMED, PREDICATE, Hints, ValueHint
from forge25519.verify.loops import LoopRun, Renamed
from forge25519.verify.predicates import prove_bit, unpacked
from forge25519.verify.report import Progress, Undecided
from forge25519.verify.segments import Segment, SymbolicRun
from forge25519.verify.terms import Symbol, Term, Word, cone, substitute


@dataclass
class _Known:
    """What is known at one point of the run."""

    written: dict[str, Word] = field(default_factory=dict)
    named: dict[str, tuple[Word, ...]] = field(default_factory=dict)
    values: dict[str, Value] = field(default_factory=dict)
    bits: dict[str, Symbol] = field(default_factory=dict)
    parities: dict[Term, Parity] = field(default_factory=dict)
    meanings: dict[str, Expression] = field(default_factory=dict)  # of values and bits
    holders: dict[Element, tuple[str, ...]] = field(default_factory=dict)

    def copy(self) -> "_Known":
        return _Known(**{name: dict(table) for name, table in vars(self).items()})


def prove_specified(
    run: SymbolicRun, contract: Contract, hints: Hints, prover: Prover, progress: Progress
) -> tuple[str, ...]:
    """Raise Undecided unless the outputs are as the contract's specification says. Nothing is assumed."""
    assert isinstance(run, LoopRun)
    names = [each.name for each in hints.values] + [each.name for each in hints.bits]
    for cut in hints.cuts:
        names += [each.name for each in cut.state] + [each.name for each in cut.bits]
    if len(set(names)) < len(names):
        raise Undecided("each value and bit in the hints needs a name of its own")
    _Proof(run, contract, hints, prover, progress).prove()
    return ()


def _no_parity(bit: Renamed) -> Undecided:
    return Undecided(
        f"the bit {bit.name} is not all ones or zero by one bit of an input, or by earlier bits or values"
    )


class _Proof:
    def __init__(
        self, run: LoopRun, contract: Contract, hints: Hints, prover: Prover, progress: Progress
    ) -> None:
        assert contract.specification
        self.specification, self.graph = contract.specification, contract.specification.graph
        self.run, self.result, self.hints = run, contract.result, hints
        self.prover, self.progress = prover, progress
        self.input_bits = InputBits(run.inputs, self.specification.integers)
        self.known, self.pending = _Known(), list(hints.values)
        self.trail: list[tuple[_Known, list[ValueHint]]] = []
        self.predicates = {bit.name: PREDICATE.fullmatch(bit.formula or "") for bit in hints.bits}
        self.proved: set[object] = set()
        self.parse = cache(parse_formula)
        self.names = cache(lambda text: self.parse(text).names)
        self.done = 0
        self.looked_up: Mapping[int | str, Renamed] = {}

    def prove(self) -> None:
        for number, segment in enumerate(self.run.segments):
            self.known.named.update(segment.named)
            self.known.written.update(segment.written)
            self.looked_up = self.run.passages[number].looked_up
            self._prove_segment(segment, self.run.passages[number].made)
            if segment.closing:
                self._cross(number)
        outputs, results = self.specification.outputs, self.run.segments[-1].results
        for at, goal in enumerate(outputs):
            for words in self._without_top_bit(at, results[at]):
                subject = f"output {at}" if len(outputs) > 1 else "the output"
                self._prove_means(subject, Value(words, self.result), goal, at in self.specification.top_bits)
        if self.specification.returned:
            self._prove_means("the return value", Value(results[-1], RETURNED), self.specification.returned)

    def _without_top_bit(self, at: int, words: tuple[Word, ...]) -> Iterable[tuple[Word, ...]]:
        if (bit := self.specification.top_bits.get(at)) is None:
            return [words]
        holders = self.known.holders.get(self.specification.outputs[at], ())
        return unpacked(words, bit, self.known.parities, (self.known.values[name] for name in holders))

    def _prove_segment(self, segment: Segment, bits: Sequence[Renamed]) -> None:
        """Values are chosen by bits, and bits are taken from values, so the two are proved in turn."""
        for turn in count():
            waiting = [bit for bit in bits if not self._prove_bit(bit)]
            if turn and len(waiting) == len(bits):
                raise _no_parity(waiting[0])
            self.pending = [hint for hint in self.pending if not self._prove_hint(hint, segment)]
            if not (bits := waiting):
                return

    def _prove_bit(self, bit: Renamed) -> bool:
        """Prove a bit if all that it is made from is known."""
        known, predicate = self.known, self.predicates.get(bit.name)
        if predicate is None:
            parity = self.input_bits.parity(bit.word, known.parities)
        elif known.meanings.keys() >= set(names := predicate["operands"].split(", ")):
            operands = [known.values.get(name) or known.bits[name] for name in names]
            if (key := (bit.name, bit.word, *operands)) not in self.proved:
                prove_bit(bit, predicate["question"], operands, self.prover.transcript)
                self.proved.add(key)
            parity = self.graph.ask(predicate["question"], *(known.meanings[name] for name in names))
        else:
            return False
        if parity:
            self._learn_bit(bit, parity)
        return parity is not None

    def _cross(self, number: int) -> None:
        """Prove the state at the end of a segment, and assume it of the next one's symbols."""
        before, after, passage = *self.run.segments[number : number + 2], self.run.passages[number + 1]
        assert after.opening
        state, specified = after.opening.state, self.specification.states[number]
        goals = [self._read(hint.means, specified) for hint in state]
        for hint, words, goal in zip(state, before.results, goals, strict=True):
            self._prove_means(f"the state {hint.name}", Value(words, hint.layout), goal)
        parities = [self._parity(bit) for bit in passage.carried]

        if passage.back_to is None:
            self.trail.append((self.known, self.pending))
        else:
            del self.trail[passage.back_to + 1 :]
        self.known, self.pending = self.trail[-1][0].copy(), self.trail[-1][1]
        for hint, goal in zip(state, goals, strict=True):
            self._learn(hint.name, Value(after.named[hint.name], hint.layout), goal)
        for bit, parity in zip(passage.carried, parities, strict=True):
            self._learn_bit(bit, parity)

    def _prove_hint(self, hint: ValueHint, segment: Segment) -> bool:
        """Prove a value if the run has got as far as it."""
        words = []
        for reference in hint.words:
            if (word := self._word(reference)) is None:
                return False
            words.append(word)
        if hint.index is not None:
            return self._prove_look_up(hint, hint.index, tuple(words))
        if hint.formula is None:
            self._learn_input(hint, tuple(words))
            return True
        if not all(name in self.known.meanings for name in self.names(hint.formula)):
            return False
        meaning, value = self._read(hint.formula, self.known.meanings), Value((*words,), hint.layout)
        if operand := self.parse(hint.formula).inverted:
            self._prove_inverse(hint, value, self.known.values[operand], segment)
        else:
            self._claim(hint.name, value, hint.formula)
        self._learn(hint.name, value, meaning)
        return True

    def _prove_look_up(self, hint: ValueHint, names: Sequence[str], words: tuple[Word, ...]) -> bool:
        """Try every index. Without entries the words must come out as numbers, which say what they mean."""
        known, layout = self.known, hint.layout
        operands = [name for text in hint.entries for name in self.names(text)]
        if not (known.bits.keys() >= set(names) and known.values.keys() >= set(operands)):
            return False
        bits, values = [known.bits[name] for name in names], [known.values[name] for name in operands]
        if len(set(bits)) < len(bits):
            raise Undecided(f"the index of {hint.name} has one bit twice")
        entries: list[Expression] = [self._read(text, known.meanings) for text in hint.entries]
        if not entries or (hint, words, *bits, *values) not in self.proved:
            leaves = {word: word for each in values for word in each.words if isinstance(word, Term)}
            order = cone(words, leaves)
            for index in range(2 ** len(bits)):
                case: dict[Term, Word] = {bit: WORD_MAX * (index >> n & 1) for n, bit in enumerate(bits)}
                given = substitute(order, {**leaves, **case})
                entry = tuple(word if isinstance(word, int) else given[word] for word in words)
                numbers = [word for word in entry if isinstance(word, int)]
                if hint.entries:
                    self._claim(f"entry {index} of {hint.name}", Value(entry, layout), hint.entries[index])
                elif len(numbers) == len(entry) and layout.admits(numbers):
                    entries.append(join(numbers, layout.shifts))
                else:
                    raise Undecided(f"entry {index} of {hint.name} is not a constant within its bound")
            self.proved.add((hint, words, *bits, *values))
        renamed = [self.looked_up.get(reference) for reference in hint.words]
        words = tuple(
            new.symbol if new and new.word is old else old for new, old in zip(renamed, words, strict=True)
        )
        index_bits = [known.parities[bit] for bit in bits]
        self._learn(hint.name, Value(words, layout), self.graph.look_up(index_bits, entries))
        return True

    def _learn_input(self, hint: ValueHint, words: tuple[Word, ...]) -> None:
        integer = self.input_bits.integer(words)
        if integer is None:
            raise Undecided(f"{hint.name} has no formula, but it is not an input with some bits masked")
        most = integer.keep | integer.ones
        if integer.keep and not integer.ones:
            most = min(most, self.run.inputs[integer.input].layout.maximum)
        layout = Layout.of(64, [WORD_MAX] * len(words), max(most, hint.layout.maximum))
        self._learn(hint.name, Value(words, layout), self.graph.element(integer))

    def _prove_inverse(self, hint: ValueHint, value: Value, operand: Value, segment: Segment) -> None:
        if not hint.divsteps:
            raise Undecided(f"the inversion {hint.name} has no divstep hints")
        if (key := (hint.name, value, operand)) in self.proved:
            return
        if operand.layout.shifts == (0, 64, 128)[: len(operand.words)]:
            zeros = (0,) * (4 - len(operand.words))
            layout = Layout.of(64, operand.layout.word_max + zeros, operand.layout.maximum)
            operand = Value(operand.words + zeros, layout)
        history, pool = segment.history, self.run.pool
        prove_inverse(
            hint.name, value, operand, hint.divsteps, lambda at: history.get(at, ()), pool, self.prover
        )
        self.proved.add(key)

    def _prove_means(self, subject: str, value: Value, goal: Element, packed: bool = False) -> None:
        """Prove the value equal to a known one of that meaning: the same words, or else the latest."""
        holders, values = self.known.holders.get(goal, ()), self.known.values
        same = [name for name in holders if value.words[: len(values[name].words)] == values[name].words]
        if packed and not same:  # its top word has been worked on
            same = [name for name in holders if value.words[:-1] == values[name].words[:-1]]
        if not same and (constant := self.graph.constant(goal)) is not None and not cone(value.words):
            self._claim(subject, value, str(constant))
        elif holders:
            self._claim(subject, value, (same or holders)[-1])
        else:
            raise Undecided(f"no hinted value is what the specification requires of {subject}")

    def _claim(self, subject: str, value: Value, text: str) -> None:
        """Prove the value congruent to a formula, whichever way each of its bits goes."""
        known = self.known
        operands = {name: known.values[name] for name in self.names(text) if name in known.values}
        bits = {name: known.bits[name] for name in self.names(text) if name in known.bits}
        if len(bits) > MAX_BITS:
            raise Undecided(f"the hint for {subject} has more than {MAX_BITS} bits")
        if (key := (text, value, *operands.values(), *bits.values())) in self.proved:
            return
        leaves = {word: word for each in operands.values() for word in each.words if isinstance(word, Term)}
        order = cone(value.words, leaves) if bits else []
        for case in product((0, 1), repeat=len(bits)):
            chosen = dict(zip(bits, case, strict=True))
            given = substitute(order, {**leaves, **{bits[name]: WORD_MAX * chosen[name] for name in bits}})
            words = tuple(word if isinstance(word, int) else given.get(word, word) for word in value.words)
            formula = self.parse(text).given(chosen.__getitem__)
            self.prover.prove(
                subject, Value(words, value.layout), formula, {n: operands[n] for n in formula.names}
            )
        self.proved.add(key)
        self.done += 1
        self.progress(
            "Proving the arithmetic", 0.5 + 0.5 * min(1, self.done / max(1, len(self.hints.values)))
        )

    def _read(self, text: str, names: Mapping[str, Expression]) -> Element:
        try:
            return self.graph.element(self.graph.read(self.parse(text).tree, names))
        except ValueError as error:
            raise Undecided(f"in the hint {text}: {error}") from error

    def _parity(self, bit: Renamed) -> Parity:
        if parity := self.input_bits.parity(bit.word, self.known.parities):
            return parity
        raise _no_parity(bit)

    def _learn(self, name: str, value: Value, meaning: Element) -> None:
        known = self.known
        if name in known.values:  # a cut that is met again, and not by a jump back to it
            earlier = self.graph.element(known.meanings[name])
            known.holders[earlier] = tuple(each for each in known.holders[earlier] if each != name)
        known.values[name], known.named[name], known.meanings[name] = value, value.words, meaning
        known.holders[meaning] = (*known.holders.get(meaning, ()), name)

    def _learn_bit(self, bit: Renamed, parity: Parity) -> None:
        known = self.known
        known.bits[bit.name], known.meanings[bit.name], known.parities[bit.symbol] = (
            bit.symbol,
            parity,
            parity,
        )

    def _word(self, reference: int | str) -> Word | None:
        if isinstance(reference, int):
            return reference
        if reference in self.known.written:
            return self.known.written[reference]
        match = NAMED.fullmatch(reference)
        words = self.known.named.get(match["name"], ())[int(match["index"] or 0) :] if match else ()
        return words[0] if words else None
