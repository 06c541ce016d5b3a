"""What lowering knows about the values that it makes. These become the verifier's hints."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from forge25519.gen.ir import WORD_BITS, Block, Value


class Lane(NamedTuple):
    """One word of a vector, or half of one."""

    vector: Value
    lane: int
    bits: int = WORD_BITS


Word = Value | Lane


@dataclass(frozen=True)
class Fact:
    """Words congruent to a formula in earlier facts, or at a cut, in the specification's variables."""

    name: str
    formula: str | None
    radix: int | tuple[int, ...]  # or the bit at which each word starts
    words: tuple[Word | str, ...]
    max: int | None
    word_max: tuple[int, ...] | None


@dataclass
class Cut:
    """The start of a block, where a loop's invariant holds for this round."""

    block: Block
    round: int
    stride: int  # rounds from one visit to the next
    state: list[Fact] = field(default_factory=list)
    bits: dict[str, Value] = field(default_factory=dict)


class Induction(NamedTuple):
    """A loop over k words. With k = `least`, it starts with `left` to read, and a pass reads `stride`."""

    block: Block
    state: Fact  # congruent to the words read so far, plus `offset`
    least: int
    left: int
    stride: int
    offset: int


class Facts:
    """Collects facts in dataflow order, and gives each a name of its own."""

    def __init__(self) -> None:
        self.values: list[Fact] = []
        self.bits: dict[str, Value] = {}
        self.predicates: dict[str, str] = {}  # the formula of each bit that needs one
        self.look_ups: dict[str, dict[str, list[str]]] = {}  # each one's index, and entries unless constant
        self.cuts: list[Cut] = []
        self.induction: Induction | None = None
        self.divsteps: dict[str, dict[str, object]] = {}  # the trace of each inversion, by its formula
        self.known_as: dict[Word, str] = {}  # words that no instruction since the last cut has made
        self._numbers = itertools.count()

    def _name(self, stem: str) -> str:
        return f"{stem if stem.isascii() else 'value'}_{next(self._numbers)}"

    def value(
        self,
        stem: str,
        formula: str | None,
        words: Sequence[Word],
        radix: int | tuple[int, ...],
        bound: int | Sequence[int],
        cut: Cut | None = None,
    ) -> str:
        """Record a field element with a bound on the whole or on each word, and return its name."""
        name = self._name(stem)
        references = tuple(words if cut else (self.known_as.get(word, word) for word in words))
        bounds = (bound, None) if isinstance(bound, int) else (None, tuple(bound))
        (cut.state if cut else self.values).append(Fact(name, formula, radix, references, *bounds))
        if cut:
            self.known_as.update((word, f"{name}[{n}]") for n, word in enumerate(words))
        return name

    def bit(self, stem: str, word: Value, cut: Cut | None = None) -> str:
        """Record a secret bit, and return its name."""
        name = self._name(stem)
        (cut.bits if cut else self.bits)[name] = word
        return name

    def cut(self, block: Block, round_number: int, stride: int) -> Cut:
        """Record that an invariant holds at the start of this block."""
        self.cuts.append(Cut(block, round_number, stride))
        return self.cuts[-1]
