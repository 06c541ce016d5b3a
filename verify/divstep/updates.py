"""The claims about multiplying by matrices, each decided as polynomial identities over the integers."""

from dataclasses import dataclass

from forge25519.verify.divstep.congruences import is_multiple
from forge25519.verify.divstep.lemmas import Piece, Words
from forge25519.verify.field import Layout, Value
from forge25519.verify.formulas import parse_formula
from forge25519.verify.terms import Term, Word, bits, signed

SIZE = 4  # words in each of f, g, a and b


def _joined(words: Words) -> Word:
    return sum(word * 2 ** (64 * at) for at, word in enumerate(words))


@dataclass(frozen=True)
class Product:
    """From a column and then some matrices, to the column multiplied by each, plus `bias`, modulo 2^64."""

    bias: int = 0

    def holds_of(self, piece: Piece) -> bool:
        x, y, *entries = piece.inputs
        while entries:
            u, v, q, r, *entries = entries
            x, y = u * x + v * y, q * x + r * y
        return all(
            is_multiple(word - wanted - self.bias, 2**64, {}, piece.subject, piece.prover.transcript)
            for word, wanted in zip(piece.outputs, (x, y), strict=True)
        )


@dataclass(frozen=True)
class Entries:
    """How a round's matrix lies in words: entry + bias modulo 2^64, where |entry| <= 2^steps."""

    bias: int
    steps: int

    @property
    def norm(self) -> int:
        return 1 << self.steps

    def word(self, entry: Word) -> Word:
        return bits(entry + self.bias, 0, 64)

    def raised(self, piece: Piece) -> tuple[Piece, list[Word]]:
        """Restate a piece whose first two inputs are a row, in terms of entry + norm, which is unsigned."""
        row = piece.inputs[:2]
        raised = [
            each if isinstance(each, Term) else bits(each - self.bias + self.norm, 0, 64) for each in row
        ]
        if self.bias != self.norm:
            piece = piece.given({each: self.word(each - self.norm) for each in row})
        return piece, raised


@dataclass(frozen=True)
class Quotient:
    """From a row (u, v) and signed f and g, to the low words of floor((u f + v g) / 2^steps).

    The first output is the word whose low bits the division drops.
    """

    entries: Entries

    def holds_of(self, piece: Piece) -> bool:
        piece, row = self.entries.raised(piece)
        norm, (dropped, *words) = self.entries.norm, piece.outputs
        difference = _joined(words) * norm + bits(dropped, 0, self.entries.steps)
        for entry, (*low, top) in zip(row, (piece.inputs[2:-SIZE], piece.inputs[-SIZE:]), strict=True):
            difference -= (entry - norm) * _joined([*low, signed(top, 64)])
        limits = dict.fromkeys(row, 2 * norm)
        return is_multiple(
            difference, norm << 64 * len(words), limits, piece.subject, piece.prover.transcript
        )


@dataclass(frozen=True)
class Combination:
    """From a row (u, v), and a and b that fit `operands`, to u a + v b modulo p, fitting `result`.

    A last input, if there is one, is a word whose sign the result is multiplied by.
    """

    entries: Entries
    operands: Layout
    result: Layout

    def holds_of(self, piece: Piece) -> bool:
        if len(piece.inputs) == 2 + 2 * SIZE:
            return self._holds_with_sign(piece, 1)
        *others, word = piece.inputs
        if isinstance(word, int):
            return self._holds_with_sign(piece, -1 if word >> 63 else 1)
        rest = piece.pool.symbol("all_but_the_sign", 63)
        cases = ((piece.given({word: rest}), 1), (piece.given({word: rest + 2**63}), -1))
        return word not in others and all(self._holds_with_sign(*case) for case in cases)

    def _holds_with_sign(self, piece: Piece, sign: int) -> bool:
        piece, (u, v) = self.entries.raised(piece)
        numbers, norm = piece.inputs[2 : 2 + 2 * SIZE], self.entries.norm
        entry = Layout.of(64, [2 * norm])
        operands = {
            "u": Value((u,), entry),
            "v": Value((v,), entry),
            "a": Value(tuple(numbers[:SIZE]), self.operands),
            "b": Value(tuple(numbers[SIZE:]), self.operands),
        }
        formula = parse_formula(f"{sign} * ((u - {norm}) * a + (v - {norm}) * b)")
        piece.prover.prove(piece.subject, Value(tuple(piece.outputs), self.result), formula, operands)
        return True
