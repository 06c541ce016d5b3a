"""The field on five 51-bit limbs, with an item of its own in each lane. Throughput matters, not latency."""

from collections.abc import Sequence
from functools import reduce

from forge25519.gen.fields.ifma import OPERAND_MAX, Vector
from forge25519.gen.fields.items import Items
from forge25519.gen.fields.saturated import BIT_FOLD, SIZE
from forge25519.gen.fields.unsaturated import COUNT, P_LIMBS, RADIX, Column, Limbs, Unsaturated, columns_of
from forge25519.gen.ir import WORD_BITS

CARRIED_MAX = 2**RADIX + BIT_FOLD * 2 ** (WORD_BITS - RADIX)  # of any limb after one carry
LAZY_MAX = 2**62  # the sum or the difference of two such limbs still fits


def limbs_of(number: int) -> list[int]:
    """The limbs of a number below 2^255."""
    return [number >> RADIX * k & 2**RADIX - 1 for k in range(COUNT)]


def largest(a: Limbs) -> int:
    """A bound on every limb."""
    return max(limb.max for limb in a)


def bias_for(a: Limbs) -> list[int]:
    """The limbs of p times a power of two, each no smaller than that of a."""
    multiple = max(-(-limb.max // bound) for limb, bound in zip(a, P_LIMBS, strict=True))
    return [limb << (multiple - 1).bit_length() for limb in P_LIMBS]


def loosened(a: Limbs, bound: int) -> Limbs:
    """The same limbs with one bound for all, so that operations on them have the same proof."""
    assert largest(a) <= bound
    return [Vector(limb.value, bound if limb.max else 0) for limb in a]


class Batched:
    """Field operations on eight items."""

    def __init__(self, engine: Items) -> None:
        self.engine, self.choices = engine, engine.choices
        self.unsaturated = Unsaturated(engine)

    def constant(self, number: int) -> Limbs:
        """The same element in every lane."""
        return [self.engine.constant(limb) for limb in limbs_of(number)]

    def carry(self, a: Limbs) -> Limbs:
        """Limbs fit for the multiplier."""
        return loosened(self.unsaturated.carry(a).limbs, CARRIED_MAX)

    def add(self, a: Limbs, b: Limbs) -> Limbs:
        """a + b."""
        return list(map(self.engine.add, a, b))

    def subtract(self, a: Limbs, b: Limbs) -> Limbs:
        """a - b, plus a multiple of p that keeps every limb from going below 0."""
        bias = list(map(self.engine.constant, bias_for(b)))
        return list(map(self.engine.subtract, self.add(a, bias), b))

    def select(self, bit: Vector, if_set: Limbs, if_clear: Limbs) -> Limbs:
        """One of two elements."""
        return [self.engine.select(bit, a, b) for a, b in zip(if_set, if_clear, strict=True)]

    def multiply(self, a: Limbs, b: Limbs) -> Limbs:
        """a b for carried limbs, with no carry after it."""
        columns = columns_of(a, b)
        return [self._folded(columns[k], columns[k + COUNT]) for k in range(COUNT)]

    def _folded(self, low: Column, high: Column) -> Vector:
        """The low column plus 19 times the high one, which joins the low one's chain."""
        engine, field = self.engine, self.unsaturated
        upper, unit = field.chained(high, {})
        addends: dict[int, Vector] = {}
        if not upper.max:
            return field.scaled(*field.chained(low, addends))
        if upper.max * BIT_FOLD * unit <= OPERAND_MAX:
            low = {**low, 1: [*low[1], (upper, engine.constant(BIT_FOLD * unit), "low")]}
        elif engine.has_full_multiply and self.choices.overall("fold", ("shift", "vpmullq")) == "vpmullq":
            addends = {unit: engine.product(upper, BIT_FOLD)}
        else:  # 19 = 1 + 2 (1 + 8), and the chain doubles anyway
            addends = {unit: upper, 2 * unit: engine.add(upper, engine.shift_left(upper, 3))}
        return field.scaled(*field.chained(low, addends))

    def split(self, words: Sequence[Vector]) -> Limbs:
        """The limbs of a number of four words. The last takes all that is left, up to 52 bits."""
        engine, limbs = self.engine, []
        for k in range(COUNT):
            index, start = divmod(RADIX * k, WORD_BITS)
            limb = engine.shift_right(words[index], start) if start else words[index]
            if k < COUNT - 1:
                if start:
                    limb = engine.add(limb, engine.shift_left(words[index + 1], WORD_BITS - start))
                limb = engine.low_bits(limb, RADIX)
            limbs.append(limb)
        return limbs

    def canonical(self, a: Limbs) -> Limbs:
        """The limbs of a mod p, for carried limbs, whose value is below 2p."""
        assert largest(a) <= CARRIED_MAX
        engine, fold = self.engine, self.engine.constant(BIT_FOLD)
        is_past_p = reduce(lambda carry, limb: engine.shift_right(engine.add(limb, carry), RADIX), a, fold)
        limbs = [engine.multiply_add(a[0], is_past_p, fold, "low")]
        for limb in a[1:]:
            limbs.append(engine.add(limb, engine.shift_right(limbs[-1], RADIX)))
        return [engine.low_bits(limb, RADIX) for limb in limbs]

    def join(self, a: Limbs) -> list[Vector]:
        """The four words of limbs that are each below 2^51."""
        engine, words = self.engine, []
        for n in range(SIZE):
            k, start = divmod(WORD_BITS * n, RADIX)
            low = engine.shift_right(a[k], start) if start else a[k]
            words.append(engine.add(low, engine.shift_left(a[k + 1], RADIX - start)))
        return words
