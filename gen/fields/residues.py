"""Reduction modulo m = 2^n + delta, for n from 192 to 255 and delta below 2^128, a word at a time.

The remainder t so far is signed, with -2^n <= t < 2^n, and is held as the number t + 2^n. To append a word,
write 2^64 (t mod 2^n) + word as low + 2^n q. Then the next t is

    low - q delta                               if t >= 0,
    low - q delta + (2^64 - 1) delta - 2^n      if t < 0.

Both are in range, so m is added back only once, at the end, and the term for t < 0 is added while q delta
is still being multiplied.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from forge25519.gen.fields.naturals import Natural, Naturals, Row
from forge25519.gen.fields.saturated import SIZE
from forge25519.gen.fields.words import SIGN
from forge25519.gen.ir import WORD_BITS, WORD_MASK, Value


@dataclass(frozen=True)
class Residues:
    """`delta` and `wrap`, which is (2^64 - 1) delta, are constants or registers that hold them."""

    naturals: Naturals
    modulus: int
    delta: Natural
    wrap: Natural

    @staticmethod
    def of(naturals: Naturals, modulus: int) -> "Residues":
        """With constants."""
        delta = modulus - 2 ** (modulus.bit_length() - 1)
        assert modulus >> WORD_BITS * (SIZE - 1) and not modulus >> WORD_BITS * SIZE
        assert not delta >> WORD_BITS * (SIZE - 2)
        return Residues(naturals, modulus, naturals.constant(delta), naturals.constant(WORD_MASK * delta))

    @property
    def bias(self) -> int:
        """2^n."""
        return self.modulus - self.delta.max

    @property
    def _top_bit(self) -> int:
        """Where 2^n lies in the top word."""
        return (self.bias.bit_length() - 1) % WORD_BITS

    def reduce(self, a: Natural) -> Natural:
        """a mod m."""
        if len(a.words) <= SIZE:
            return self._reduce_short(a)
        remainder = self.start(a.part(len(a.words) - SIZE))
        for n in reversed(range(len(a.words) - SIZE)):
            self.naturals.engine.at(f"word_{n}")
            remainder = self.append(remainder, a.words[n])
        return self.finish(remainder)

    def start(self, a: Natural) -> Natural:
        """The biased remainder of four words."""
        self.naturals.engine.at("top_words")
        engine, (*low, top) = self.naturals.engine, a.words
        multiple = self._top_multiple(top)
        raised = engine.bitwise("or", top, 1 << self._top_bit)
        if self._top_bit < SIGN:
            raised = engine.bitwise("and", raised, (2 << self._top_bit) - 1)
        return self._less((*low, raised), multiple)

    def append(self, remainder: Natural, word: Value) -> Natural:
        """The biased remainder of 2^64 t + word."""
        engine, (*low, next_to_top, top) = self.naturals.engine, remainder.words
        multiple = self._multiple(Natural((engine.window(top, next_to_top, self._top_bit),), WORD_MASK))
        bias_bit, is_negative = self._sign(top)
        correction = [*self._masked(self.wrap, is_negative, SIZE - 1), bias_bit]
        words, _ = engine.add([word, *low, self._below_bias(next_to_top)], correction)
        return self._less(words, multiple)

    def finish(self, remainder: Natural) -> Natural:
        """t mod m, which is t mod 2^n, plus delta if t < 0."""
        self.naturals.engine.at("reduced")
        *low, top = remainder.words
        correction = self._masked(self.delta, self._sign(top)[1], SIZE)
        words, _ = self.naturals.engine.add([*low, self._below_bias(top)], correction)
        return Natural(tuple(words), self.modulus - 1)

    def _reduce_short(self, a: Natural) -> Natural:
        """With no word to append, the borrow gives the sign sooner than a bias would."""
        if a.max < self.modulus:
            return a
        self.naturals.engine.at("reduced")
        naturals, engine, modulus = self.naturals, self.naturals.engine, self.naturals.constant(self.modulus)
        if a.max < 2 * self.modulus:
            loaded = list(map(engine.load, a.words))
            lowered, borrow = engine.subtract(loaded, modulus.words)
            return Natural(tuple(engine.select_on_borrow(borrow, loaded, lowered)), self.modulus - 1)
        *low, top = a.words
        multiple = naturals.padded(self._top_multiple(top), SIZE)
        lowered, borrow = engine.subtract([*low, self._below_bias(top)], multiple)
        words, _ = engine.add(lowered, self._masked(modulus, engine.on_borrow(borrow, WORD_MASK), SIZE))
        return Natural(tuple(words), self.modulus - 1)

    def _top_multiple(self, top: Value) -> Natural:
        """q delta, where q is the top word's bits from 2^n up."""
        engine = self.naturals.engine
        if self._top_bit == SIGN:
            words = self._masked(self.delta, engine.shift_right(top, SIGN, signed=True), SIZE)
            return Natural(tuple(words), self.delta.max)
        return self._multiple(Natural((engine.shift_right(top, self._top_bit),), WORD_MASK >> self._top_bit))

    def _multiple(self, q: Natural) -> Natural:
        return self.naturals.accumulate(self.naturals.zero, [Row(q, self.delta)], "multiple")

    def _less(self, words: Iterable[Value], multiple: Natural) -> Natural:
        difference, _ = self.naturals.engine.subtract(list(words), self.naturals.padded(multiple, SIZE))
        return Natural(tuple(difference), 2 * self.bias - 1)

    def _sign(self, top: Value) -> tuple[Value, Value]:
        """From a biased top word, its bit for 2^n in place, and the secret bit t < 0."""
        engine = self.naturals.engine
        bias_bit = engine.bitwise("and", top, 1 << self._top_bit)
        return bias_bit, engine.shift_right(engine.plus(bias_bit, -1), SIGN, signed=True)

    def _below_bias(self, top: Value) -> Value:
        return self.naturals.engine.bitwise("and", top, (1 << self._top_bit) - 1)

    def _masked(self, a: Natural, bit: Value, size: int) -> list[Value]:
        engine = self.naturals.engine
        return [
            w if w is engine.zero else engine.bitwise("and", bit, w) for w in self.naturals.padded(a, size)
        ]
