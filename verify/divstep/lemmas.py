"""Proves a claim about a piece of code once, on symbols, and applies it wherever the same piece recurs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from forge25519.verify.algebra.claims import Prover
from forge25519.verify.report import Undecided
from forge25519.verify.terms import Pool, Symbol, Term, Word, cone, substitute

Words = Sequence[Word]


@dataclass(frozen=True)
class Piece:
    """Outputs as terms in the inputs, each of which is a constant or a 64-bit symbol."""

    subject: str
    inputs: Words
    outputs: Words
    pool: Pool
    prover: Prover

    def given(self, replacements: dict[Word, Word]) -> "Piece":
        """The piece with other words in place of some of its symbols."""
        symbols = {old: new for old, new in replacements.items() if isinstance(old, Term)}
        inputs, outputs = (_replaced(words, symbols) for words in (self.inputs, self.outputs))
        return Piece(self.subject, inputs, outputs, self.pool, self.prover)

    def computes(self, inputs: Words, outputs: Words) -> bool:
        """Whether putting these inputs into the piece gives the very terms that the outputs are."""
        if len(inputs) != len(self.inputs):
            return False
        instance = self.given(dict(zip(self.inputs, inputs, strict=True)))
        return [*instance.inputs, *instance.outputs] == [*inputs, *outputs]


class Claim(Protocol):
    """What a piece's outputs are, if its inputs meet some conditions. Equal claims say the same thing."""

    def holds_of(self, piece: Piece) -> bool:
        """Whether it was proved for all values of the symbols."""


class Lemmas:
    """The pieces that each claim has been proved of."""

    def __init__(self, pool: Pool, prover: Prover) -> None:
        self._pool, self._prover = pool, prover
        self._proved: dict[Claim, list[Piece]] = defaultdict(list)

    def require(self, claim: Claim, subject: str, inputs: Words, outputs: Words) -> None:
        """Raise Undecided unless the claim holds of the code that leads from the inputs to the outputs."""
        if any(piece.computes(inputs, outputs) for piece in self._proved[claim]):
            return
        blame = max((word.origin or 0 for word in outputs if isinstance(word, Term)), default=None)
        symbols: dict[Term, Word] = {
            word: self._pool.symbol(f"divstep_word_{at}")
            for at, word in enumerate(inputs)
            if isinstance(word, Term)
        }
        if any(isinstance(term, Symbol) and term not in symbols for term in cone(outputs, symbols)):
            raise Undecided(f"{subject} depends on more than the words that the hints give it", blame)
        general = (_replaced(words, symbols) for words in (inputs, outputs))
        piece = Piece(subject, next(general), next(general), self._pool, self._prover)

        def prove() -> None:
            if not claim.holds_of(piece):
                raise Undecided(f"{subject} was not proved right", blame)

        self._prover.transcript.owe(prove)
        self._proved[claim].append(piece)


def _replaced(words: Words, replacements: dict[Term, Word]) -> list[Word]:
    values = substitute(cone(words, replacements), replacements)
    return [word if isinstance(word, int) else values[word] for word in words]
