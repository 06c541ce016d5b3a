"""The field on full 64-bit words. A result keeps a fifth word until something needs it in four."""

from enum import IntEnum

from forge25519.gen.dsl import P
from forge25519.gen.fields import karatsuba
from forge25519.gen.fields.naturals import Natural, Naturals, Row, words_in
from forge25519.gen.fields.words import Words
from forge25519.gen.ir import WORD_BITS, WORD_MASK, Value

FIELD_BITS = P.bit_length()
SIZE = words_in(P)
WRAP = 2 ** (WORD_BITS * SIZE)
BIT_FOLD, WORD_FOLD = 2**FIELD_BITS % P, WRAP % P  # 19 and 38
LOW_63 = WORD_MASK >> 1


class Need(IntEnum):
    """How far a value must be reduced. Each is the largest value allowed."""

    CANONICAL = P - 1
    TIGHT = 2**FIELD_BITS + 2**62  # the sum of two overflows by less than a word
    LOOSE = 2**FIELD_BITS + 2**248  # still at most 2p, so one can be taken from another in four words
    NARROW = WRAP - 1
    LAZY = 2**8 * WRAP - 1


class Saturated:
    """Field operations. Each returns a congruent number, which `reduce` brings within a need."""

    def __init__(self, engine: Words) -> None:
        self.engine, self.naturals = engine, Naturals(engine)

    def add(self, a: Natural, b: Natural, need: Need) -> Natural:
        """a + b. If four words are wanted and the carry out is the only excess, it comes back as 38."""
        excess = a.max + b.max - WRAP + WORD_FOLD
        if need is not Need.NARROW or not WORD_FOLD <= excess < WRAP or max(a.max, b.max) >= WRAP:
            return self.naturals.add(a, b)
        words, carry = self.engine.add(self.naturals.padded(a, SIZE), self.naturals.padded(b, SIZE))
        reach = words_in(excess)  # after a carry, the words above these are zero
        fold = Natural((self.engine.on_carry(carry, WORD_FOLD),), WORD_FOLD)
        low, _ = self.engine.add(words[:reach], self.naturals.padded(fold, reach))
        return Natural((*low, *words[reach:]), WRAP - 1)

    def subtract(self, a: Natural, b: Natural, need: Need) -> Natural:
        """a - b plus a multiple of p: p or 2p after a borrow if that is enough, else a larger one always."""
        if a.max < P and b.max <= P:
            *low, top = self._add_on_borrow(a, b, BIT_FOLD)
            return Natural((*low, self.engine.bitwise("and", top, LOW_63)), P - 1)
        if need <= Need.NARROW and a.max < WRAP and b.max <= 2 * P:
            return Natural(tuple(self._add_on_borrow(a, b, WORD_FOLD)), max(a.max, 2 * P - 1))
        # An even multiple of p is 2^256 k - 38 k: mostly ones, which are short immediates.
        bias = self.naturals.constant(-(-b.max // (2 * P)) * 2 * P)
        size = words_in(a.max + bias.max)
        if self.engine.choices.pick("bias", ("first", "last")) == "first" or not a.max:
            words, _ = self.naturals.wrapping_subtract(self.naturals.add(a, bias), b, size)
        else:
            difference, _ = self.naturals.wrapping_subtract(a, b, size)
            words, _ = self.engine.add(difference, self.naturals.padded(bias, size))
        return Natural(tuple(words), a.max + bias.max)

    def _add_on_borrow(self, a: Natural, b: Natural, fold: int) -> list[Value]:
        """a - b, less `fold` if that borrowed, mod 2^256."""
        words, borrow = self.naturals.wrapping_subtract(a, b, SIZE)
        correction = Natural((self.engine.on_borrow(borrow, fold),), fold)
        return self.engine.subtract(words, self.naturals.padded(correction, SIZE))[0]

    def multiply(self, a: Natural, b: Natural) -> Natural:
        """a b, from operands of at most four words."""
        splits = len(a.words) == len(b.words) == SIZE
        topic = "karatsuba square" if a is b else "karatsuba"
        levels = self.engine.choices.pick(topic, karatsuba.LEVELS) if splits else 0
        return karatsuba.multiply(self.naturals, a, b, int(levels))

    def select(self, bit: Value, a: Natural, b: Natural) -> Natural:
        """a if the bit is set, else b."""
        size, padded = max(len(a.words), len(b.words)), self.naturals.padded
        return Natural(tuple(self.engine.select(bit, padded(a, size), padded(b, size))), max(a.max, b.max))

    def reduce(self, a: Natural, need: Need) -> Natural:
        """A congruent number within the need."""
        if a.max <= need:
            return a
        if need is Need.CANONICAL:
            return self._canonical(a)
        return self.reduce(
            self._fold_words(a) if need is Need.LAZY and len(a.words) > SIZE + 1 else self.fold(a), need
        )

    def _fold_words(self, a: Natural) -> Natural:
        """Fold at 2^256 = 38."""
        row = Row(self.naturals.constant(WORD_FOLD), a.part(SIZE))
        return self.naturals.accumulate(a.part(0, SIZE), [row], "fold")

    def fold(self, a: Natural, addend: int = 0) -> Natural:
        """Fold at 2^255 = 19, and add a small constant. The result is little more than 2^255."""
        naturals = self.naturals
        ways = ("in order", "top first", "top doubled")
        way = self.engine.choices.pick("reduce", ways) if len(a.words) == 2 * SIZE else "in order"
        if way == "in order":
            while a.max >> FIELD_BITS > WORD_MASK:
                a = self._fold_words(a)
            top, last = self._split_top_bit(a.part(SIZE - 1))
            pending = []
        else:
            # Folding the top word alone tells the multiple of 19 nearly enough, and that then rides
            # along with the other words: one carry chain fewer, for a looser bound.
            top, last = self._fold_top_word(a.part(SIZE - 1, SIZE), a.part(2 * SIZE - 1), way)
            pending = [Row(naturals.constant(WORD_FOLD), a.part(SIZE, 2 * SIZE - 1))]

        rest = Natural((*a.words[: SIZE - 1], last), 2**FIELD_BITS - 1)
        nineteen, maximum = naturals.constant(BIT_FOLD), BIT_FOLD * top.max + addend
        if maximum <= WORD_MASK:
            folded = Natural((self.engine.times(top.words[0], nineteen.words[0], addend),), maximum)
        else:
            folded = naturals.add(naturals.word_product(nineteen, top), naturals.constant(addend))
        return naturals.accumulate(rest, pending, "fold", folded) if pending else naturals.add(rest, folded)

    def _split_top_bit(self, head: Natural) -> tuple[Natural, Value]:
        """The quotient and remainder of one or two words by 2^63."""
        engine, (low, *high) = self.engine, head.words
        if high:
            top, rest = engine.split_top_bit(high[0], low)
        else:
            top, rest = engine.shift_right(low, WORD_BITS - 1), engine.bitwise("and", low, LOW_63)
        return Natural((top,), head.max >> WORD_BITS - 1), rest

    def _fold_top_word(self, low: Natural, high: Natural, way: str) -> tuple[Natural, Value]:
        """The same for low + 38 high. Doubling both first moves the cut to a word boundary."""
        naturals = self.naturals
        if way == "top first":
            return self._split_top_bit(
                naturals.add(low, naturals.word_product(naturals.constant(WORD_FOLD), high))
            )
        doubled = naturals.add(low, low)
        head = naturals.add(doubled, naturals.word_product(naturals.constant(2 * WORD_FOLD), high))
        return head.part(1), self.engine.shift_right(head.words[0], 1)

    def _canonical(self, a: Natural) -> Natural:
        """For r below 2p, bit 255 of r + 19 says whether r >= p, and then the bits below it are r - p."""
        engine, naturals = self.engine, self.naturals
        nineteen = naturals.constant(BIT_FOLD)
        raised = naturals.add(a, nineteen) if a.max < 2 * P else self.fold(a, BIT_FOLD)
        assert raised.max < 2 * P + BIT_FOLD
        last = raised.words[-1]
        if a.max < 2 * P:
            *low, last = engine.select_by_sign(last, raised.words, a.words)
        elif engine.choices.pick("finish", ("subtract", "select")) == "select":
            lowered, _ = naturals.wrapping_subtract(raised, nineteen, SIZE)
            *low, last = engine.select_by_sign(last, raised.words, lowered)
        else:
            [undo] = engine.select_by_sign(last, [engine.zero], nineteen.words)
            cleared = Natural((*raised.words[:-1], engine.bitwise("and", last, LOW_63)), 2**FIELD_BITS - 1)
            words, _ = naturals.wrapping_subtract(cleared, Natural((undo,), BIT_FOLD), SIZE)
            return Natural(tuple(words), P - 1)
        return Natural((*low, engine.bitwise("and", last, LOW_63)), P - 1)
