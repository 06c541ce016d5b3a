"""The scalar Arm64 engine for 32-bit products, which some cores make several times faster than wide ones."""

from collections.abc import Sequence

from forge25519.gen.fields.narrow import LIMB_MASK, Column, Limb, Limbs, Narrow
from forge25519.gen.ir import Value, set_bits


class Umaddl(Narrow):
    """A limb has a register to itself, with zeros above it, so it can also start a column."""

    name = "umaddl"
    per_register = 1

    def constant(self, limbs: Sequence[int]) -> Limbs:
        return self.limbs([self.builder.constant(limb) for limb in limbs], limbs)

    def add(self, a: Value, b: Value) -> Value:
        return self.words.plus(a, b)

    def subtract(self, a: Value, b: Value) -> Value:
        return self.op("alu.sub", a, b)

    def select(self, bit: Value, if_set: Sequence[Value], if_clear: Sequence[Value]) -> list[Value]:
        return self.words.select(bit, if_set, if_clear)

    def scale(self, limb: Limb, factors: tuple[int, int]) -> Value:
        factor = factors[limb.odd]
        if factor > 2 and self.choices.pick("limb multiple", ("umull", "shifts")) == "umull":
            return self.op("umull", limb.value, factor)
        first, *others = set_bits(factor)
        return self._add_shifted(self.words.shift_left(limb.value, first), limb.value, others)

    def _add_shifted(self, total: Value, word: Value, shifts: Sequence[int]) -> Value:
        for shift in shifts:
            total = self.words.add_shifted(total, word, shift)
        return total

    def multiply_add(self, total: Value | None, a: Limb, b: Limb) -> Value:
        return self.op("umaddl", total, a.value, b.value) if total else self.op("umull", a.value, b.value)

    def low_bits(self, column: Value, bits: int) -> Value:
        return self.words.bitwise("and", column, 2**bits - 1)

    def carry(self, total: Value, column: Column, bits: int, factor: int) -> Value:
        if factor == 1 and self.choices.pick("limb carry", ("fused", "shift first")) == "fused":
            return self.op("shifted.add_lsr", total, column.value, bits)
        high = self.words.shift_right(column.value, bits)
        if factor > 1 and column.max >> bits <= LIMB_MASK:
            return self.op("umaddl", total, high, factor)
        return self._add_shifted(total, high, set_bits(factor))

    def narrow(self, columns: Sequence[Column]) -> list[Value]:
        return [
            self.low_bits(column.value, column.bits) if column.bits else column.value for column in columns
        ]
