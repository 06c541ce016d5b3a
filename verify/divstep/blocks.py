"""The claims about one block of divsteps on packed words, each decided with bit-vectors.

A block of n steps starts from F = f' + 2^n A and G = g' + 2^n B, where f' and g' are small and agree with
f and g modulo 2^n. So (F, G) takes the same branches as (f, g), and each ends as a small number plus A
and B times its row of the block's matrix.
"""

from dataclasses import dataclass

from forge25519.verify.divstep.bitvectors import Within, follows
from forge25519.verify.divstep.lemmas import Piece
from forge25519.verify.hints import Affine, Encoding
from forge25519.verify.terms import Word, bits, select, signed

MAX_TWICE_DELTA = 2**31


def divstep(twice_delta: Word, f: Word, g: Word) -> tuple[Word, Word, Word]:
    """The next 2 delta, the next f, and twice the next g."""
    odd, positive = bits(g, 0, 1), bits(0 - twice_delta, 32, 1)
    swap = odd & positive
    return (
        2 + select(swap, twice_delta, 0 - twice_delta),
        select(swap, f, g),
        select(swap, select(odd, g, g + f), g - f),
    )


def magnitudes(f: int, g: int, steps: int) -> list[tuple[int, int]]:
    """Bounds on |f|, which is odd, and on |g|: before each step, and after the last."""
    bounds = [(f - 1 | 1, g)]
    for _ in range(steps):
        f, g = bounds[-1]
        bounds.append((max(f, g) - 1 | 1, (f + g) // 2))
    return bounds


def _read(word: Word, meaning: Affine) -> Word:
    shift = meaning.divisor.bit_length() - 1
    return signed(bits(word, shift, 64 - shift), 64 - shift) * meaning.scale + meaning.offset


def _readable(word: Word, meaning: Affine) -> Within:
    return Within(word & meaning.divisor - 1)


def _odd(word: Word) -> Within:
    return Within(bits(word, 0, 1) - 1)


def _sum_within(x: Word, y: Word, limit: int) -> list[Within]:
    """|x| + |y| <= limit."""
    return [Within(x + y, limit), Within(x - y, limit)]


@dataclass(frozen=True)
class Pack:
    """From words that are 2^done (f, g) modulo 2^64, to the words for F and G."""

    encoding: Encoding
    done: int
    steps: int

    def holds_of(self, piece: Piece) -> bool:
        encoding, (low_f, low_g) = self.encoding, piece.inputs
        given = [Within(bits(low_f, 0, self.done + 1) - 2**self.done), Within(low_g & 2**self.done - 1)]
        goals = []
        for low, word, meaning, weight in zip(
            piece.inputs, piece.outputs, encoding.packed[1:], encoding.weights, strict=True
        ):
            small = _read(word, meaning) - (weight << self.steps)
            agrees = bits(small, 0, self.steps) - bits(low, self.done, self.steps)
            goals += [_readable(word, meaning), Within(small, encoding.low_max), Within(agrees)]
        return follows(goals, given, piece.subject, piece.prover.transcript)


@dataclass(frozen=True)
class Step:
    """From the words for (delta, F, G) to those after one divstep, if |F|, |G| and their sum are bounded."""

    before: tuple[Affine, Affine, Affine]
    after: tuple[Affine, Affine, Affine]
    each_max: int
    sum_max: int

    def holds_of(self, piece: Piece) -> bool:
        twice_delta, f, g = map(_read, piece.inputs, self.before)
        next_twice_delta, next_f, next_g = map(_read, piece.outputs, self.after)
        given = list(map(_readable, piece.inputs, self.before))
        given += [_odd(twice_delta), Within(twice_delta, MAX_TWICE_DELTA), _odd(f)]
        given += [Within(f, self.each_max), Within(g, self.each_max), *_sum_within(f, g, self.sum_max)]
        pairs = zip((next_twice_delta, next_f, next_g * 2), divstep(twice_delta, f, g), strict=True)
        goals = [Within(found - wanted) for found, wanted in pairs]
        goals += map(_readable, piece.outputs, self.after)
        return follows(goals, given, piece.subject, piece.prover.transcript)


@dataclass(frozen=True)
class Unpack:
    """From the last word for F (row 0) or G (row 1) to its two entries, modulo 2^64."""

    encoding: Encoding
    row: int
    steps: int

    def holds_of(self, piece: Piece) -> bool:
        encoding, norm = self.encoding, 2**self.steps
        [word], meaning = piece.inputs, encoding.stepped[1 + self.row]
        packed, width = _read(word, meaning), self.steps + 2
        u, v = (signed(piece.pool.symbol(f"{name}_of_{width}_bits", width), width) for name in "uv")
        small = packed - u * encoding.weights[0] - v * encoding.weights[1]
        limit = magnitudes(encoding.low_max, encoding.low_max, self.steps)[-1][self.row]
        given = [_readable(word, meaning), Within(small, limit), *_sum_within(u, v, norm)]
        given += [] if self.row else [_odd(packed)]
        goals = [
            Within(found - bits(entry, 0, 64)) for found, entry in zip(piece.outputs, (u, v), strict=True)
        ]
        return follows(goals, given, piece.subject, piece.prover.transcript)
