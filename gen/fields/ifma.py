"""The AVX-512 IFMA engine: operations on eight 64-bit lanes, each result with a bound over all of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from forge25519.gen.fields.words import Words
from forge25519.gen.ir import WORD_BYTES, WORD_MASK, Address, Bank, Space, Value, set_bits

LANES = 8
PRODUCT_BITS = 52
OPERAND_MAX = 2**PRODUCT_BITS - 1  # the multiplier ignores any bit above these
VECTOR_BYTES = LANES * WORD_BYTES


@dataclass(frozen=True)
class Vector:
    """Eight words, none above `max`."""

    value: Value
    max: int

    def __post_init__(self) -> None:
        assert self.max <= WORD_MASK, "a lane would overflow"


class Ifma:
    """Emits vector instructions. Secret shuffles and masks are first worked out on the scalar engine."""

    name = "ifma"
    features = frozenset({"avx512f", "avx512ifma"})

    def __init__(self, words: Words, available: frozenset[str]) -> None:
        self.words, self.builder, self.choices = words, words.builder, words.choices
        self.has_full_multiply = "avx512dq" in available
        self.zero = Vector(self.builder.constant(0, Bank.VECTOR), 0)
        self._constants: dict[tuple[int, ...], Vector] = {}
        self._masks: dict[int, Value] = {}
        self._pool = self._before_loops("lea.constants")

    def _before_loops(self, form: str, *operands: Value | int) -> Value:
        with self.builder.before_loops():
            value = self.words.op(form, *operands)
        value.stays_in_register = True
        return value

    def constant(self, lanes: int | Sequence[int]) -> Vector:
        """A vector from read-only data, which the plan may keep in a register."""
        key = (lanes,) * LANES if isinstance(lanes, int) else tuple(lanes)
        if key not in self._constants:
            value = self.row(self._pool, self.builder.add_constants(key))
            if self.choices.pick("constant", ("memory", "register"), f"{max(key):x}") == "register":
                value = self._before_loops("vload", value)
            self._constants[key] = Vector(value, max(key))
        return self._constants[key]

    def row(self, pointer: Value, offset: int) -> Value:
        """A row of the read-only data, at an offset from a pointer into it."""
        return Value(Bank.VECTOR, address=Address(Space.CONSTANT, pointer, offset))

    def mask(self, word: Value) -> Value:
        """A mask register from the low eight bits of a word."""
        if word.constant is None:
            return self.words.op("kmov.word", word)
        if word.constant not in self._masks:
            self._masks[word.constant] = self._before_loops("kmov.word", word)
        return self._masks[word.constant]

    def add(self, a: Vector, b: Vector) -> Vector:
        """a + b."""
        if not a.max or not b.max:
            return a if a.max else b
        return Vector(self.words.op("vpaddq", a.value, b.value), a.max + b.max)

    def add_where(self, mask: Value, a: Vector, b: Vector, elsewhere: Vector) -> Vector:
        """a + b in the masked lanes."""
        value = self.words.op("vpaddq.masked", elsewhere.value, mask, a.value, b.value)
        return Vector(value, max(a.max + b.max, elsewhere.max))

    def negate_where(self, mask: Value, a: Vector, bias: int) -> Vector:
        """bias - a in the masked lanes, else a."""
        assert a.max <= bias
        return Vector(self.words.op("vpsubq.masked", a.value, mask, self.constant(bias).value, a.value), bias)

    def low_bits(self, a: Vector, bits: int) -> Vector:
        """a mod 2^bits."""
        return Vector(self.words.op("vpandq", a.value, self.constant(2**bits - 1).value), 2**bits - 1)

    def shift_right(self, a: Vector, bits: int) -> Vector:
        """floor(a / 2^bits)."""
        return Vector(self.words.op("vpsrlq", a.value, bits), a.max >> bits)

    def shift_left(self, a: Vector, bits: int) -> Vector:
        """a 2^bits mod 2^64."""
        return Vector(self.words.op("vpsllq", a.value, bits), min(a.max, WORD_MASK >> bits) << bits)

    def multiply_add(self, total: Vector, a: Vector, b: Vector, half: str) -> Vector:
        """total plus the "low" or "high" 52 bits of a b."""
        assert max(a.max, b.max) <= OPERAND_MAX
        term = min(a.max * b.max, OPERAND_MAX) if half == "low" else a.max * b.max >> PRODUCT_BITS
        return Vector(self.words.op(f"vpmadd52.{half}", total.value, a.value, b.value), total.max + term)

    def small_product(self, a: Vector, b: Vector) -> Vector:
        """a b, for operands of 32 bits."""
        assert max(a.max, b.max) < 2**32
        return Vector(self.words.op("vpmuludq", a.value, b.value), a.max * b.max)

    def low_product(self, a: Vector, factors: Vector) -> Vector:
        """a times constants, right in at least the low 52 bits."""
        ways = ("vpmullq",) * self.has_full_multiply + ("ifma",)
        if self.choices.pick("low product", ways) == "ifma":
            return self.multiply_add(self.zero, Vector(a.value, OPERAND_MAX), factors, "low")
        return Vector(self.words.op("vpmullq", a.value, factors.value), WORD_MASK)

    def product(self, a: Vector, factor: int) -> Vector:
        """a times a constant, in one multiplication."""
        return Vector(self.words.op("vpmullq", a.value, self.constant(factor).value), a.max * factor)

    def times(self, a: Vector, factor: int, detail: str) -> Vector:
        """a times a small constant, in one multiplication or a shift and an addition for each set bit."""
        if not a.max or (factor == 2 and self.choices.pick("double", ("add", "shift"), detail) == "add"):
            return self.add(a, a)
        if factor == 2:
            return Vector(self.words.op("vpsllq", a.value, 1), 2 * a.max)
        ways = ("vpmullq",) * self.has_full_multiply + ("shifts",)
        if self.choices.pick("small multiple", ways, detail) == "vpmullq":
            return self.product(a, factor)
        total = self.zero
        for bit in set_bits(factor):
            shifted = Vector(self.words.op("vpsllq", a.value, bit), a.max << bit) if bit > 1 else None
            total = self.add(total, shifted or (self.add(a, a) if bit else a))
        return total

    def shuffle(self, vectors: Sequence[Vector], sources: Sequence[int]) -> list[Vector]:
        """Lane n of each result is lane sources[n]."""
        if list(sources) == list(range(LANES)):
            return list(vectors)
        if all(source == lane ^ 1 for lane, source in enumerate(sources)):
            return [Vector(self.words.op("vpshufd", v.value, 0b01_00_11_10), v.max) for v in vectors]
        return self._permute(vectors, self.constant(sources).value)

    def secret_shuffle(self, vectors: Sequence[Vector], sources: Value) -> list[Vector]:
        """The same, with the sources in the bytes of a word."""
        return self._permute(vectors, self.words.op("vpmovzxbq", sources))

    def _permute(self, vectors: Sequence[Vector], index: Value) -> list[Vector]:
        return [Vector(self.words.op("vpermq", index, v.value), v.max) for v in vectors]

    def from_words(self, lanes: Sequence[Value]) -> Value:
        """A vector of these words, by way of the stack."""
        array = self.builder.on_stack(self.words.isa.stores[Bank.WORD], lanes, WORD_BYTES, VECTOR_BYTES)
        return self.words.op("vload", replace(array, bank=Bank.VECTOR))

    def to_words(self, vector: Value) -> list[Value]:
        """The words of a vector, by way of the stack."""
        offset = self.builder.reserve(VECTOR_BYTES, VECTOR_BYTES)
        places = [Address(Space.FRAME, None, offset + WORD_BYTES * lane) for lane in range(LANES)]
        stored = self.builder.store(self.words.isa.stores[Bank.VECTOR], vector, places[0])
        return [Value(Bank.WORD, address=place, stored_by=(stored,)) for place in places]
