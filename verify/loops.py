"""Runs a function on symbols so that all the rounds of a loop compute the very same terms.

At a cut, the state becomes fresh symbols, and so does each hinted bit and each word from a table, where
it is made. A jump back to a cut takes the same symbols again. By then nothing refers to their old meaning:
every secret that has changed since the cut was first reached is forgotten, and the others are older than
those symbols.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from forge25519.verify.contracts import Contract
from forge25519.verify.hints import WRITTEN, Cut, Hints
from forge25519.verify.machine import Program
from forge25519.verify.report import Progress, Undecided
from forge25519.verify.segments import Segment, SymbolicRun
from forge25519.verify.terms import Symbol, Word, taint_of


class Renamed(NamedTuple):
    """A word, and the symbol that stands for it from there on."""

    name: str
    word: Word
    symbol: Symbol


@dataclass
class Passage:
    """What a segment adds. With `back_to`, it opens by going back to that many cuts from the entry."""

    back_to: int | None = None
    carried: list[Renamed] = field(default_factory=list)  # over the opening cut
    made: list[Renamed] = field(default_factory=list)
    looked_up: dict[int | str, Renamed] = field(default_factory=dict)  # by hint reference


class _Visit(NamedTuple):
    cut: Cut
    symbols: int
    words: dict[str, Word]


class LoopRun(SymbolicRun):
    """Has a passage for each segment."""

    def __init__(self, program: Program, contract: Contract, hints: Hints, progress: Progress) -> None:
        super().__init__(program, contract, hints, progress)
        assert contract.specification
        self.passages = [Passage()]
        self._cuts_due = len(contract.specification.states)
        self._trail: list[_Visit] = []
        self._symbols = 0
        self._bits: dict[str, list[str]] = defaultdict(list)
        uses = Counter(word for each in hints.values for word in set(each.words))
        look_ups = (each for each in hints.values if each.index is not None)
        self._looked_up = {w for each in look_ups for w in each.words if uses[w] == 1 or not each.entries}
        for bit in hints.bits:
            if WRITTEN.fullmatch(bit.word):
                self._bits[bit.word].append(bit.name)

    def _symbol(self) -> Symbol:
        self._symbols += 1
        return self.pool.symbol(f"fresh word {self._symbols}")

    def _renamed(self, name: str, location: str) -> Renamed:
        renamed = Renamed(name, self._peek(location), self._symbol())
        self._poke(location, renamed.symbol)
        return renamed

    def _record(self, words: list[tuple[str, str]]) -> None:
        super()._record(words)
        for reference, register in words:
            if reference in self._looked_up:
                self.passages[-1].looked_up[reference] = self._renamed(reference, register)
            self.passages[-1].made += [
                self._renamed(name, register) for name in self._bits.get(reference, ())
            ]

    def _arrive(self, cuts: list[Cut]) -> None:
        last, here = self.pool.instruction, self.machine.next
        if last is None or here is None or last < here:
            for cut in cuts:
                self._open(cut, None)
            return
        depth = next(
            (n for n, visit in reversed(list(enumerate(self._trail))) if visit.cut is cuts[-1]), None
        )
        if depth is None:
            raise Undecided("jumps back to a cut that it has not passed", last)
        self._open(cuts[-1], depth)

    def _open(self, cut: Cut, back_to: int | None) -> None:
        if len(self.segments) > self._cuts_due:
            raise Undecided("the loops run for more rounds than the specification has", self.machine.next)
        self._progress("Running the code on symbols", 0.5 * len(self.segments) / self._cuts_due)
        self._close(cut, -1, [tuple(map(self._peek, state.words)) for state in cut.state])
        bits = [self._peek(bit.word) for bit in cut.bits]
        if back_to is None:
            words: dict[str, Word] = {}
            self._rewrite(lambda place, word, _: words.setdefault(place, word))
            self._trail.append(_Visit(cut, self._symbols, words))
        else:
            del self._trail[back_to + 1 :]
            _, self._symbols, words = self._trail[back_to]
        stamp = self._symbol().name

        def forget(place: str, word: Word, width: int) -> Word:
            is_kept = not taint_of(word) or word is words.get(place)
            return word if is_kept else self.pool.symbol(f"whatever was in {place} at {stamp}", width)

        self._rewrite(forget)
        for location in (word for state in cut.state for word in state.words if isinstance(word, str)):
            self._poke(location, self._symbol())
        carried = [
            self._renamed(bit.name, bit.word)._replace(word=w) for bit, w in zip(cut.bits, bits, strict=True)
        ]
        named = {state.name: tuple(map(self._peek, state.words)) for state in cut.state}
        self.segments.append(Segment(cut, -1, named))
        self.passages.append(Passage(back_to, carried))
