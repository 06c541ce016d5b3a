"""The scalar Arm64 engine: one carry chain, and a separate instruction for each half of a product."""

from collections.abc import Sequence
from functools import cache

from forge25519.gen.choices import Choices
from forge25519.gen.fields.words import SIGN, Words
from forge25519.gen.ir import WORD_BITS, WORD_MASK, Builder, Value
from forge25519.gen.isa import ISAS
from forge25519.gen.isa.arm_forms import is_offset

HALF = WORD_BITS // 2
CHEAP_SHIFT = 4  # an addition shifts its operand this far left for nothing
# Two shifted additions multiply by 1 + 2^b (1 + 2^a).
SHIFT_PAIRS = {1 + 2**b * (1 + 2**a): (a, b) for a in range(1, CHEAP_SHIFT) for b in range(1, CHEAP_SHIFT)}


class A64(Words):
    """Runs on every Armv8.0. A subtraction leaves the carry flag clear when it borrows."""

    name = "a64"
    isa = ISAS["aarch64"]

    def __init__(self, builder: Builder, choices: Choices) -> None:
        super().__init__(builder, choices)
        self._upper_half = cache(lambda word, block: self.op("alu.lsr", word, HALF))

    def _link(self, subtract: bool, x: Value, y: Value, carry: Value | None) -> tuple[Value, ...]:
        """One word of a chain. Adding a constant is subtracting its negation, if that is the shorter."""
        if not subtract and x.constant is not None:
            x, y = y, x
        if carry:
            if y.constant == WORD_MASK:
                subtract, y = not subtract, self.zero
            return self.emit("chain.sbcs" if subtract else "chain.adcs", x, y, carry)
        if y.constant and is_offset(-y.constant & WORD_MASK):
            subtract, y = not subtract, self.builder.constant(-y.constant)
        immediate = "i" if y.constant is not None and is_offset(y.constant) else ""
        return self.emit(f"flags.{'subs' if subtract else 'adds'}{immediate}", x, y)

    def _chain(
        self, subtract: bool, a: Sequence[Value], b: Sequence[Value], carry: Value | None = None
    ) -> tuple[list[Value], Value]:
        words = []
        for x, y in zip(a, b, strict=True):
            word, carry = self._link(subtract, x, y, carry)
            words.append(word)
        assert carry
        return words, carry

    def add(
        self, a: Sequence[Value], b: Sequence[Value], bit: Value | None = None
    ) -> tuple[list[Value], Value]:
        return self._chain(False, a, b, self.op("flags.cmp", bit, 1) if bit else None)

    def subtract(self, a: Sequence[Value], b: Sequence[Value]) -> tuple[list[Value], Value]:
        return self._chain(True, a, b)

    def absolute_difference(self, a: Sequence[Value], b: Sequence[Value]) -> tuple[list[Value], Value]:
        if len(a) > 1:
            return super().absolute_difference(a, b)
        [difference], borrow = self.subtract(a, b)
        return [self.op("select.neg_cc", difference, borrow)], self.on_borrow(borrow, WORD_MASK)

    def on_carry(self, carry: Value, number: int) -> Value:
        return self.op("select.cs", number, 0, carry)

    def on_borrow(self, borrow: Value, number: int) -> Value:
        return (
            self.op("select.mask_cc", borrow)
            if number == WORD_MASK
            else self.op("select.cs", 0, number, borrow)
        )

    def select_on_borrow(self, borrow: Value, if_so: Sequence[Value], if_not: Sequence[Value]) -> list[Value]:
        return [self.op("select.cs", y, x, borrow) for x, y in zip(if_so, if_not, strict=True)]

    def plus(self, a: Value, b: Value | int) -> Value:
        if isinstance(b, int) and is_offset(abs(b)):
            return self.op("alu.addi" if b >= 0 else "alu.subi", a, abs(b))
        return self.op("alu.add", a, b)

    def add_shifted(self, a: Value, b: Value, bits: int) -> Value:
        return self.op("alu.add_lsl" if bits <= CHEAP_SHIFT else "shifted.add_lsl", a, b, bits)

    def times(self, a: Value, b: Value, addend: int = 0) -> Value:
        if a.constant is not None:
            a, b = b, a
        if b.constant in SHIFT_PAIRS and self.choices.pick("small product", ("mul", "shifts")) == "shifts":
            inner, outer = SHIFT_PAIRS[b.constant]
            start = self.plus(a, addend) if addend else a
            return self.op("alu.add_lsl", start, self.op("alu.add_lsl", a, a, inner), outer)
        return self.op("madd", addend, a, b) if addend else self.op("mul", a, b)

    def wide_product(self, a: Value, b: Value) -> tuple[Value, Value]:
        small = a.constant is not None and a.constant < 2**HALF
        topic = "small wide product" if small else "wide square" if a is b else "wide product"
        if self.choices.pick(topic, ("umulh", "halves")) == "umulh":
            return self.op("mul", a, b), self.op("umulh", a, b)
        # From 32-bit products, which some cores make several times faster. No sum here can overflow.
        upper_b = self._upper_half(b, self.builder.block)
        low = self.op("umull", a, b)
        middle = self.op("umaddl", self.shift_right(low, HALF), a, upper_b)
        high = self.shift_right(middle, HALF)
        if not small:
            upper_a = self._upper_half(a, self.builder.block)
            middle = self.op("umaddl", self.bitwise("and", middle, 2**HALF - 1), upper_a, b)
            high = self.op(
                "alu.add", self.op("umaddl", high, upper_a, upper_b), self.shift_right(middle, HALF)
            )
        return self.op("bfi", low, middle, HALF, HALF), high

    def bitwise(self, operation: str, a: Value, b: Value | int) -> Value:
        return self.op(f"alu.{operation}", a, b)

    def shift_left(self, a: Value, bits: int) -> Value:
        return self.op("alu.lsl", a, bits) if bits else a

    def shift_right(self, a: Value, bits: int, *, signed: bool = False) -> Value:
        return self.op("alu.asr" if signed else "alu.lsr", a, bits) if bits else a

    def signed_field(self, word: Value, start: int, bits: int) -> Value:
        return self.op("alu.sbfx", word, start, bits)

    def window(self, high: Value, low: Value, start: int) -> Value:
        if self.choices.pick("window", ("extr", "shifts")) == "extr":
            return self.op("extr", high, low, start)
        return self.op("alu.add", self.shift_left(high, WORD_BITS - start), self.shift_right(low, start))

    def split_top_bit(self, high: Value, low: Value) -> tuple[Value, Value]:
        rest = self.bitwise("and", low, 2**SIGN - 1)
        if self.choices.pick("top bit", ("extr", "shifts")) == "extr":
            return self.op("extr", high, low, SIGN), rest
        return self.op("alu.add_lsl", self.shift_right(low, SIGN), high, 1), rest

    def select(self, bit: Value, if_set: Sequence[Value], if_clear: Sequence[Value]) -> list[Value]:
        return self.select_by_sign(bit, if_set, if_clear)

    def select_by_sign(self, word: Value, if_set: Sequence[Value], if_clear: Sequence[Value]) -> list[Value]:
        last = self.builder.block.instrs[-1:]
        fresh = last and last[0].form.name == "chain.adcs" and last[0].outs[0] is word
        flags = last[0].outs[1] if fresh else self.op("flags.cmp", word, 0)
        return [
            x if x is y else self.op("select.mi", x, y, flags) for x, y in zip(if_set, if_clear, strict=True)
        ]

    def select_if_equal(
        self, word: Value, number: int, if_so: Sequence[Value], if_not: Sequence[Value]
    ) -> list[Value]:
        flags = self.op("flags.cmp", word, number)
        return [
            x if x is y else self.op("select.ne", y, x, flags) for x, y in zip(if_so, if_not, strict=True)
        ]

    def constants_address(self) -> Value:
        return self.op("alu.in_page", self.op("alu.page"))

    def bit_at(self, array: Value, position: Value) -> Value:
        word = self.op("load.indexed", self.op("alu.address", array), self.shift_right(position, 6))
        return self.signed_field(self.op("alu.lsrv", word, position), 0, 1)

    def divstep(self, d: Value, half_f: Value, g: Value) -> tuple[Value, Value, Value]:
        # For odd f and g, (g + f)/2 = half_g + 1 + half_f and (g - f)/2 = half_g + 1 + ~half_f.
        half_g = self.shift_right(g, 1, signed=True)
        addend = self.plus(self.op("alu.xor_sign", half_f, d), 1)
        d_if_swapped, d_if_not = self.op("alu.sub", -2, d), self.plus(d, -1)
        odd = self.op("flags.tst", g, 1)
        next_g = self.op("alu.add", half_g, self.op("select.ne", addend, 0, odd))
        swap = self.op("flags.ccmp_ne", d, odd)  # negative if g is odd and d is negative
        next_d = self.op("select.mi", d_if_swapped, d_if_not, swap)
        return next_d, self.op("select.mi", half_g, half_f, swap), next_g

    def count_down(self, counter: Value, count: int) -> tuple[Value, Value]:
        remaining, flags = self.emit("flags.subsi", counter, count)
        return remaining, flags
