"""The field on full 64-bit words. A result keeps a fifth word until something needs it in four."""

from enum import IntEnum

from forge25519.gen.dsl import P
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
        return self.naturals.square(a) if a is b else self.naturals.multiply(a, b)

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
        naturals, pending = self.naturals, []
        if (
            len(a.words) == 2 * SIZE
            and self.engine.choices.pick("reduce", ("in order", "top first")) == "top first"
        ):
            # Folding the top word alone tells the multiple of 19 nearly enough, and that then rides
            # along with the other words: one carry chain fewer, for a looser bound.
            fold = naturals.constant(WORD_FOLD)
            head = naturals.add(a.part(SIZE - 1, SIZE), naturals.word_product(fold, a.part(2 * SIZE - 1)))
            pending = [Row(fold, a.part(SIZE, 2 * SIZE - 1))]
            a = Natural(a.words[: SIZE - 1] + head.words, (head.max + 1 << WORD_BITS * (SIZE - 1)) - 1)
        while a.max >> FIELD_BITS > WORD_MASK:
            a = self._fold_words(a)

        *low, last, excess = naturals.padded(a, SIZE + 1)
        if excess is self.engine.zero:
            top, last = self.engine.shift_right(last, WORD_BITS - 1), self.engine.bitwise("and", last, LOW_63)
        else:
            top, last = self.engine.split_top_bit(excess, last)
        rest, top_max = Natural((*low, last), 2**FIELD_BITS - 1), a.max >> FIELD_BITS
        nineteen, maximum = naturals.constant(BIT_FOLD), BIT_FOLD * top_max + addend
        if maximum <= WORD_MASK:
            folded = Natural((self.engine.times(top, nineteen.words[0], addend),), maximum)
        else:
            folded = naturals.word_product(nineteen, Natural((top,), top_max))
            folded = naturals.add(folded, naturals.constant(addend))
        return naturals.accumulate(rest, pending, "fold", folded) if pending else naturals.add(rest, folded)

    def _canonical(self, a: Natural) -> Natural:
        """For r below 2p, bit 255 of r + 19 says whether r >= p, and then the bits below it are r - p."""
        engine, naturals = self.engine, self.naturals
        if a.max < 2 * P:
            *low, last = naturals.add(a, naturals.constant(BIT_FOLD)).words
            less_p = (*low, engine.bitwise("and", last, LOW_63))
            return Natural(tuple(engine.select_by_sign(last, less_p, a.words)), P - 1)
        raised = self.fold(a, BIT_FOLD)
        assert raised.max < 2 * P + BIT_FOLD
        *low, last = raised.words
        [undo] = engine.select_by_sign(last, [engine.zero], naturals.constant(BIT_FOLD).words)
        cleared = Natural((*low, engine.bitwise("and", last, LOW_63)), 2**FIELD_BITS - 1)
        return Natural(tuple(naturals.wrapping_subtract(cleared, Natural((undo,), BIT_FOLD), SIZE)[0]), P - 1)
