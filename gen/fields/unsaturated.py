"""The field on five 51-bit limbs, one element a lane. Spare bits let carries wait."""

from collections.abc import Sequence
from itertools import permutations, product

from forge25519.gen.dsl import P
from forge25519.gen.fields.ifma import OPERAND_MAX, PRODUCT_BITS, Ifma, Vector
from forge25519.gen.fields.naturals import Natural, Naturals
from forge25519.gen.fields.saturated import BIT_FOLD, SIZE
from forge25519.gen.ir import WORD_BITS, Value

RADIX = 51
COUNT = -(-P.bit_length() // RADIX)
P_LIMBS = [P >> RADIX * k & 2**RADIX - 1 for k in range(COUNT)]
HIGH_WEIGHT = 2 ** (PRODUCT_BITS - RADIX)  # of a product's high half, in the next limb
# No limb of a product is larger: each has five low halves and five high ones, some of them folded.
PRODUCT_MAX = BIT_FOLD * COUNT * (1 + HIGH_WEIGHT) * OPERAND_MAX

# A limb of a product is L + 2 H + 19 (l + 2 h), from the low and high halves in its own column and in
# the one five up. Each sum but L, once scaled, either seeds the chain of another (>) or is added to it (+).
WEIGHTS = {"L": 1, "H": HIGH_WEIGHT, "l": BIT_FOLD, "h": BIT_FOLD * HIGH_WEIGHT}
_EDGES = ("h+l", "h+L", "h>l", "h>H", "h+H", "h>L"), ("H+L", "H>L"), ("l+L", "l>L")
TREES = tuple(
    dict.fromkeys(  # the order matters only among those added to L
        " ".join(sorted(order, key=lambda edge: (edge.endswith("+L"), "" if edge.endswith("+L") else edge)))
        for edges in product(*_EDGES)
        for order in permutations(edges)
    )
)
ARRIVALS = tuple("".join(map(str, order)) for order in permutations(range(COUNT)))

Limbs = Sequence[Vector]


class Unsaturated:
    """Field operations on whole vectors."""

    def __init__(self, engine: Ifma) -> None:
        self.engine, self.choices = engine, engine.choices

    def carry(self, a: Limbs) -> Limbs:
        """One parallel carry, if the multiplier needs it."""
        if all(limb.max <= OPERAND_MAX for limb in a):
            return a
        engine = self.engine
        carries = [engine.shift_right(limb, RADIX) for limb in a]
        low = [engine.low_bits(limb, RADIX) for limb in a]
        first = engine.multiply_add(low[0], carries[-1], engine.constant(BIT_FOLD), "low")
        return [first, *map(engine.add, low[1:], carries)]

    def add_or_subtract(self, other: Limbs, own: Limbs, adding: Value, negating: Value) -> Limbs:
        """In each lane: other - own if both masks are set, other + own if only `adding` is, else own."""
        multiple = max(-(-limb.max // bound) for limb, bound in zip(own, P_LIMBS, strict=True))
        bias = [limb << multiple.bit_length() for limb in P_LIMBS]
        signed = [self.engine.negate_where(negating, limb, b) for limb, b in zip(own, bias, strict=True)]
        return [self.engine.add_where(adding, a, b) for a, b in zip(signed, other, strict=True)]

    def scale(self, a: Limbs, factors: Sequence[int]) -> Limbs:
        """Each lane times its own small constant, from carried limbs to carried limbs."""
        engine = self.engine
        once, twice = engine.constant(factors), engine.constant([HIGH_WEIGHT * factor for factor in factors])
        low = [engine.low_bits(engine.low_product(limb, once), RADIX) for limb in a]
        top = engine.multiply_add(engine.zero, a[-1], twice, "high")
        result = [engine.multiply_add(low[0], top, engine.constant(BIT_FOLD), "low")]
        for k in range(1, COUNT):
            if self.choices.pick("scale", ("seeded", "added"), str(k)) == "seeded":
                result.append(engine.multiply_add(low[k], a[k - 1], twice, "high"))
            else:
                result.append(engine.add(low[k], engine.multiply_add(engine.zero, a[k - 1], twice, "high")))
        return result

    def multiply(self, a: Limbs, b: Limbs) -> Limbs:
        """Schoolbook multiplication of carried limbs, with no carry after it."""
        # Chains take their terms in the order in which the operands' limbs are expected.
        rank = self.choices.pick("arrival", ARRIVALS).index
        pairs = sorted(product(range(COUNT), repeat=2), key=lambda ij: sorted(map(rank, map(str, ij)))[::-1])

        builder = self.engine.builder
        note = builder.note

        def limb(k: int) -> Vector:
            tree = self.choices.pick("tree", TREES, str(k)).split()
            columns = {"L": k, "H": k - 1, "l": k + COUNT, "h": k + COUNT - 1}

            def children(parent: str, how: str, total: Vector) -> Vector:
                for child in (edge[0] for edge in tree if edge[1:] == how + parent):
                    factor = WEIGHTS[child] // WEIGHTS[parent]
                    scaled = self.engine.times(chain(child), factor, f"{k}{child}")
                    total = self.engine.add(total, scaled)
                return total

            def chain(name: str) -> Vector:
                total, half = children(name, ">", self.engine.zero), "high" if name in "Hh" else "low"
                builder.note = f"{note} {name}{k}"
                for i, j in pairs:
                    if i + j == columns[name]:
                        total = self.engine.multiply_add(total, a[i], b[j], half)
                return children(name, "+", total)

            return chain("L")

        return [limb(k) for k in range(COUNT)]


def split(a: Natural, naturals: Naturals) -> list[Natural]:
    """The limbs of a number of four words, on the scalar engine."""
    engine, words = naturals.engine, naturals.padded(a, SIZE)
    if all(word.constant is not None for word in words):
        return [naturals.constant(a.max >> RADIX * k & 2**RADIX - 1) for k in range(COUNT)]
    limbs = []
    for k in range(COUNT - 1):
        index, start = divmod(RADIX * k, WORD_BITS)
        bits = engine.window(words[index + 1], words[index], start) if start else words[index]
        limbs.append(Natural((engine.bitwise("and", bits, 2**RADIX - 1),), 2**RADIX - 1))
    top = engine.shift_right(words[-1], RADIX * (COUNT - 1) % WORD_BITS)
    return [*limbs, Natural((top,), a.max >> RADIX * (COUNT - 1))]


def join(limbs: Sequence[Natural], naturals: Naturals) -> Natural:
    """The number that these limbs stand for, on the scalar engine."""
    return naturals.total(
        naturals.layers(naturals.shift_left(limb, RADIX * k) for k, limb in enumerate(limbs))
    )
