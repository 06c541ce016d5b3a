"""The NEON engine: two field elements at a time, one in each lane.

A register of limbs holds an even limb of both elements in its low half, and the next limb of both in its
high half. That halves the cost of sums and shuffles, and a multiplication fits in the registers.
"""

from collections.abc import Sequence
from functools import cache

from forge25519.gen.fields.narrow import LIMB_BITS, LIMB_MASK, Column, Limb, Limbs, Narrow
from forge25519.gen.fields.words import Words
from forge25519.gen.ir import WORD_BITS, Value, set_bits

LANES = 2


def slot(limb: Limb, lane: int) -> int:
    """Which 32 bits of its register hold one element's limb."""
    return LANES * limb.odd + lane


class Neon(Narrow):
    """A register of columns holds one column of both elements."""

    name = "neon"
    per_register = 2

    def __init__(self, words: Words) -> None:
        super().__init__(words)
        self._words_constant = cache(self._make_constant)
        self._halves_swapped = cache(lambda register: self.op("vec.ext", register))
        self._lanes_swapped = cache(lambda register: self.op("vec.rev64", register))

    def _make_constant(self, low: int, high: int) -> Value:
        with self.builder.before_loops():
            return self.from_words(self.builder.constant(low), self.builder.constant(high))

    def _limbs_constant(self, even: int, odd: int) -> Value:
        return self._words_constant(even | even << LIMB_BITS, odd | odd << LIMB_BITS)

    def _mask(self, bits: int) -> Value:
        return self._words_constant(2**bits - 1, 2**bits - 1)

    def constant(self, limbs: Sequence[int]) -> Limbs:
        return self.limbs(list(map(self._limbs_constant, limbs[::2], limbs[1::2])), limbs)

    def add(self, a: Value, b: Value) -> Value:
        return self.op("vec.add", a, b)

    def subtract(self, a: Value, b: Value) -> Value:
        return self.op("vec.sub", a, b)

    def select(self, bit: Value, if_set: Sequence[Value], if_clear: Sequence[Value]) -> list[Value]:
        mask = self.from_words(bit, bit)
        return [self.op("vec.bit", b, a, mask) for a, b in zip(if_set, if_clear, strict=True)]

    def scale(self, limb: Limb, factors: tuple[int, int]) -> Value:
        if factors == (2, 2):
            return self.add(limb.value, limb.value)
        return self.op("vmul", limb.value, self._limbs_constant(*factors))

    def multiply_add(self, total: Value | None, a: Limb, b: Limb) -> Value:
        half = "high" if b.odd else "low"
        beside = a.value if a.odd == b.odd else self._halves_swapped(a.value)
        if total:
            return self.op(f"vumlal.{half}", total, beside, b.value)
        return self.op(f"vumull.{half}", beside, b.value)

    def low_bits(self, column: Value, bits: int) -> Value:
        return self.op("vec.and", column, self._mask(bits))

    def carry(self, total: Value, column: Column, bits: int, factor: int) -> Value:
        if factor > 1 and column.max >> bits <= LIMB_MASK:
            high = self.op("vshift.shrn", column.value, bits)
            return self.op("vumlal.low", total, high, self._limbs_constant(factor, factor))
        # Once the low bits are clear, a shorter shift multiplies the carry by a power of two.
        high = self.op("vec.bic", column.value, self._mask(bits)) if factor > 1 else column.value
        for bit in set_bits(factor):
            total = self.op("usra", total, high if bit else column.value, bits - bit)
        return total

    def narrow(self, columns: Sequence[Column]) -> list[Value]:
        def register(even: Column, odd: Column) -> Value:
            masks = (2 ** (column.bits or LIMB_BITS) - 1 for column in (even, odd))
            return self.op(
                "vec.and", self.op("vec.uzp1", even.value, odd.value), self._limbs_constant(*masks)
            )

        return list(map(register, columns[::2], columns[1::2]))

    def shuffle(self, first: Value, first_lane: int, second: Value, second_lane: int) -> Value:
        """Limbs from one lane of each of two registers."""
        if first is second and first_lane != second_lane:
            return self._lanes_swapped(first) if first_lane else first
        beside = first if first_lane == second_lane else self._lanes_swapped(first)
        return self.op(f"vec.trn{second_lane + 1}", beside, second)

    def from_words(self, low: Value, high: Value) -> Value:
        """A register of two words."""
        if low is high:
            return self.op("to_vector.dup", low)
        return self.op("insert.word", self.op("to_vector.fmov", low), high)

    def to_word(self, register: Value, lane: int) -> Value:
        """One of them."""
        return self.op("from_vector.word", register, lane)

    def from_scalars(self, first: Limbs, second: Limbs) -> list[Value]:
        """Registers with the limbs of two elements from the scalar engine."""
        both = [
            self.op("alu.or_lsl", a.value, b.value, LIMB_BITS) for a, b in zip(first, second, strict=True)
        ]
        return list(map(self.from_words, both[::2], both[1::2]))

    def with_scalar(self, register: Value, lane: int, limbs: Limbs) -> Value:
        """The register with scalar limbs in one lane."""
        for limb in limbs:
            register = self.op("insert.limb", register, limb.value, slot(limb, lane))
        return register

    def to_scalar(self, limb: Limb, lane: int) -> Value:
        """One element's limb, for the scalar engine."""
        return self.op("from_vector.limb", limb.value, slot(limb, lane))

    def bit_field(self, words: Sequence[Value], start: int, bits: int) -> Column:
        """Some bits of the two numbers in these registers of words."""
        index, start = divmod(start, WORD_BITS)
        field = self._shift_right(words[index], start)
        if start + bits > WORD_BITS:
            field = self.op("vshift.sli", field, words[index + 1], WORD_BITS - start)
        return Column(field, 2**bits - 1, bits)

    def packed(self, fields: Sequence[tuple[int, Value]], index: int) -> Value:
        """Word `index` of the numbers made of these fields. Each starts at a bit, and ends at the next."""
        base = WORD_BITS * index
        start, first = max((field for field in fields if field[0] <= base), key=lambda field: field[0])
        word = self._shift_right(first, base - start)
        for start, field in fields:
            if base < start < base + WORD_BITS:
                word = self.op("vshift.sli", word, field, start - base)
        return word

    def _shift_right(self, register: Value, bits: int) -> Value:
        return self.op("vshift.ushr", register, bits) if bits else register
