"""The IFMA engine with the values of one computation side by side in its lanes."""

from collections.abc import Sequence

from forge25519.gen.fields.ifma import LANES, Vector
from forge25519.gen.fields.items import Items
from forge25519.gen.fields.words import Words
from forge25519.gen.ir import WORD_MASK, Block, Value


class Packed(Items):
    """Secret bits are worked out on the scalar engine, and spread over the lanes that they decide."""

    def __init__(self, words: Words, available: frozenset[str]) -> None:
        super().__init__(words, available)
        self._spread: dict[tuple[object, ...], Vector] = {}

    def constant(self, lanes: int | Sequence[int]) -> Vector:
        if isinstance(lanes, int):
            return super().constant(lanes)
        if (key := tuple(lanes)) not in self._constants:
            self._constants[key] = super().constant(key) if any(key) else self.zero
        return self._constants[key]

    def where(self, lanes: int) -> Value:
        """A mask register for these lanes."""
        return self.mask(self.builder.constant(lanes))

    def spread(self, bits: Sequence[Value | None]) -> Vector:
        """Each lane's secret bit. A lane with none gets any."""
        block: Block = self.builder.block
        if (key := (block, *bits)) not in self._spread:
            first, *others = dict.fromkeys(filter(None, bits))
            value = self.words.op("vpermq.broadcast", first)
            for bit in others:
                lanes = sum(1 << lane for lane in range(LANES) if bits[lane] is bit)
                value = self.words.op("vpermq.broadcast_masked", value, self.where(lanes), bit)
            self._spread[key] = Vector(value, WORD_MASK)
        return self._spread[key]

    def in_register(self, a: Vector) -> Vector:
        """The vector as the result of an instruction, so that a hint can name it."""
        return Vector(self.words.op("vload", a.value), a.max) if a.value.address else a
