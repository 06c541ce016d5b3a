"""Subtractive Karatsuba: three products of half the size in place of four, and none is wider than a half.

With a = a0 + a1 B and b = b0 + b1 B, the middle term a0 b1 + a1 b0 is a0 b0 + a1 b1 + (a0 - a1)(b1 - b0).
"""

from forge25519.gen.fields.naturals import Natural, Naturals
from forge25519.gen.ir import WORD_BITS, Value

LEVELS = ("0", "1", "2")


def multiply(naturals: Naturals, a: Natural, b: Natural, levels: int) -> Natural:
    """a b, split this many times before schoolbook takes over. If a is b, it is a square."""
    size = len(a.words)
    if not levels or size % 2 or size != len(b.words):
        return naturals.square(a) if a is b else naturals.multiply(a, b)
    engine, half = naturals.engine, size // 2

    def distance(x: Natural, y: Natural) -> tuple[Natural, Value]:
        words, negative = engine.absolute_difference(x.words, y.words)
        return Natural(tuple(words), 2 ** (WORD_BITS * half) - 1), negative

    a0, a1 = a.part(0, half), a.part(half)
    b0, b1 = (a0, a1) if a is b else (b.part(0, half), b.part(half))
    a_gap, a_sign = distance(a0, a1)
    b_gap, b_sign = (a_gap, a_sign) if a is b else distance(b1, b0)
    low, high, gaps = (multiply(naturals, x, y, levels - 1) for x, y in ((a0, b0), (a1, b1), (a_gap, b_gap)))

    both = naturals.add(low, high)
    if a is b:
        middle, _ = naturals.wrapping_subtract(both, gaps, size + 1)
    else:
        negative = engine.bitwise("xor", a_sign, b_sign)
        flipped = [engine.bitwise("xor", word, negative) for word in naturals.padded(gaps, size)]
        middle, _ = engine.add(naturals.padded(both, size + 1), [*flipped, negative], negative)
    outer = naturals.padded(low, size) + naturals.padded(high, size)
    upper, _ = engine.add(outer[half:], naturals.padded(Natural(tuple(middle), 0), size + half))
    return naturals.bounded((*outer[:half], *upper), a.max * b.max)
