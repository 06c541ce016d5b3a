"""Constant-time inversion by divsteps (Bernstein and Yang, 2019), starting from delta = 1/2.

From (f, g) = (p, x), 588 divsteps reach g = 0 and f = +-1 for any x below p < 2^255, or stay at f = p for
x = 0. We run 10 rounds of 59. A round finds its matrix from the low words of f and g alone, and while
that long chain runs, the last round's matrix is applied to the whole of (f, g) and to the
coefficients (a, b) that have f = a x and g = b x mod p, up to a known power of two.
"""

from collections.abc import Sequence
from itertools import accumulate

from forge25519.gen.dsl import P
from forge25519.gen.fields.naturals import Natural, Row
from forge25519.gen.fields.saturated import FIELD_BITS, SIZE, WRAP, Need, Saturated
from forge25519.gen.ir import WORD_BITS, Value

ROUNDS, BLOCKS = 10, (20, 20, 19)
STEPS = sum(BLOCKS)
# A word holds the low bits of f or g, then its row of the block's matrix: all signed, entries <= 2^20.
LOW_BITS, ENTRY_BITS = 20, 22
BIAS = 2**STEPS  # added to a round's entries, which makes them unsigned
COEFFICIENT_MAX = 2**FIELD_BITS + 2**70
ENCODING = {
    "twice_delta": {"scale": -2, "offset": -1},
    "f": {"scale": 2, "offset": 1},
    "g": {"scale": 1, "offset": 0},
    "low_max": 2 ** (LOW_BITS - 1),
    "weights": (2**LOW_BITS, 2 ** (LOW_BITS + ENTRY_BITS)),
}

Pair = Sequence[Value]


class Inversion:
    """Emits one inversion. `trace` names the words that a round makes, for the verifier's hints."""

    def __init__(self, field: Saturated) -> None:
        self.field, self.naturals, self.engine = field, field.naturals, field.engine
        self.builder, self.choices = field.engine.builder, field.engine.choices
        self.trace: dict[str, object] = {}

    def invert(self, x: Natural) -> Natural:
        """1/x for x below p, not yet reduced."""
        naturals, constant = self.naturals, self.builder.constant
        # Every matrix, the first one's identity included, multiplies the coefficients by 2^59.
        numbers = naturals.constant(P), x, naturals.zero, naturals.constant(pow(BIAS, -(ROUNDS + 1), P))
        f, g, a, b = (naturals.padded(number, SIZE) for number in numbers)
        identity = [constant(BIAS + entry) for entry in (BIAS, 0, 0, BIAS)]
        first = [constant(ROUNDS - 1), constant(-1), f[0], g[0], *identity, *f, *g, *a, *b]
        title = f"Inversion: {ROUNDS} rounds of {STEPS} divsteps"
        counter, d, low_f, low_g, *state = self.engine.open_loop("divsteps", title, ROUNDS, first)
        d.stays_in_register = low_f.stays_in_register = low_g.stays_in_register = True
        last_matrix, f, g, a, b = (tuple(state[n : n + SIZE]) for n in range(0, len(state), SIZE))

        exact = self._apply_exactly(last_matrix, f, g, "f g")
        next_f, next_g = (words[1:] for words in exact)
        next_a, next_b = (self.field.fold(c) for c in self._apply_mod_p(last_matrix, a, b))
        assert max(next_a.max, next_b.max) <= COEFFICIENT_MAX
        next_d, matrix = self._round(d, (low_f, low_g))
        low = [words[:2] for words in self._apply_exactly(matrix, next_f[:2], next_g[:2], "low words")]
        low_words = [word for _, word in low]
        self.trace.update(encoding=ENCODING, bias=BIAS, matrix=matrix, exact=exact, low=low)
        self.trace.update(coefficients=(next_a.words, next_b.words), coefficient_max=hex(COEFFICIENT_MAX))
        updates = [next_d, *low_words, *matrix, *next_f, *next_g, *next_a.words, *next_b.words]
        self.engine.at("next round")
        self.engine.close_loop(counter, dict(zip((d, low_f, low_g, *state), updates, strict=True)))

        self.engine.start_block("inverse", "The last matrix, signed so that f = 1")
        self.engine.at("a")
        negated = [self.engine.subtract([constant(2 * BIAS)], [entry])[0][0] for entry in last_matrix[:2]]
        [inverse] = self._apply_mod_p(self.engine.select_by_sign(low_f, negated, last_matrix[:2]), a, b)
        return inverse

    def _round(self, d: Value, low: Pair) -> tuple[Value, list[Value]]:
        """59 divsteps on the low words: the next d, and the biased matrix (u, v, q, r)."""
        engine = self.engine
        columns: list[Pair] = []
        blocks: list[dict[str, object]] = []
        # The low words are never divided by 2^20, so each block reads further up.
        for n, (steps, done) in enumerate(zip(BLOCKS, accumulate(BLOCKS, initial=0), strict=False), start=1):
            self.engine.at(f"block {n}")
            half_f = engine.plus(
                engine.signed_field(low[0], done + 1, LOW_BITS - 1), 2 ** (LOW_BITS - 1 + steps)
            )
            g = engine.plus(engine.signed_field(low[1], done, LOW_BITS), 2 ** (LOW_BITS + ENTRY_BITS + steps))
            packed, states = (half_f, g), []
            for _ in range(steps):
                d, half_f, g = engine.divstep(d, half_f, g)
                states.append((d, half_f, g))
            self.engine.at(f"matrix {n}")
            rows = self._unpack(half_f, LOW_BITS - 1), self._unpack(g, LOW_BITS)
            entries = (*rows[0], *rows[1])
            blocks.append(
                {"low": low if done else None, "packed": packed, "steps": states, "matrix": entries}
            )
            low = self._transform(rows, low)
            columns = [self._transform(rows, column) for column in columns] or list(zip(*rows, strict=True))
        self.trace["blocks"] = blocks
        return d, [engine.plus(column[row], BIAS) for row in range(2) for column in columns]

    def _unpack(self, word: Value, low_bits: int) -> Pair:
        """The two entries. Half a unit is added first, since a negative field borrows from the next."""
        engine, second = self.engine, low_bits + ENTRY_BITS
        first = engine.signed_field(engine.plus(word, 2 ** (low_bits - 1)), low_bits, ENTRY_BITS)
        return first, engine.shift_right(engine.plus(word, 2 ** (second - 1)), second, signed=True)

    def _transform(self, rows: Sequence[Pair], column: Pair) -> Pair:
        return [self.engine.plus(*map(self.engine.times, row, column)) for row in rows]

    def _rows(self, entries: Pair, numbers: Sequence[Natural]) -> list[Row]:
        return [Row(Natural((e,), 2 * BIAS), number) for e, number in zip(entries, numbers, strict=True)]

    def _apply_exactly(
        self, matrix: Sequence[Value], f: Pair, g: Pair, place: str
    ) -> list[tuple[Value, ...]]:
        """For each row, the low word of the sum and then (u f + v g) / 2^59, in two's complement.

        From fewer words, all but the top are right.
        """
        engine, size = self.engine, len(f)
        self.engine.at(place)
        numbers = [Natural(tuple(words), WRAP - 1 >> WORD_BITS * (SIZE - size)) for words in (f, g)]
        bias, _ = engine.add(f, g)
        signs = [engine.shift_right(words[-1], WORD_BITS - 1, signed=True) for words in (f, g)]
        results = []
        for entries in (matrix[:2], matrix[2:]):
            *words, top = self.naturals.accumulate(
                self.naturals.zero, self._rows(entries, numbers), "multiply"
            ).words
            for entry, sign in zip(entries, signs, strict=True):  # a negative number was read as 2^256 more
                [top], _ = engine.subtract([top], [engine.bitwise("and", entry, sign)])
            quotient = [
                engine.window(high, low, STEPS) for low, high in zip(words, [*words[1:], top], strict=True)
            ]
            results.append((words[0], *engine.subtract(quotient, bias)[0]))
        return results

    def _apply_mod_p(self, matrix: Sequence[Value], a: Pair, b: Pair) -> list[Natural]:
        """u a + v b mod p for each row."""
        self.engine.at("a b")
        numbers = [Natural(tuple(words), COEFFICIENT_MAX) for words in (a, b)]
        bias = self.naturals.shift_left(self.naturals.add(*numbers), STEPS).number
        start = self.field.subtract(self.naturals.zero, bias, Need.LAZY)
        rows = (self._rows(matrix[n : n + 2], numbers) for n in range(0, len(matrix), 2))
        return [self.naturals.accumulate(start, row, "multiply") for row in rows]
