"""The field on five 51-bit limbs, one element a lane. Spare bits let carries wait."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from itertools import combinations_with_replacement, permutations, product
from typing import NamedTuple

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
Column = dict[int, list[tuple[Vector, Vector, str]]]  # halves of products, by the power of two they count for


def columns_of(a: Limbs, b: Limbs) -> list[Column]:
    """The ten columns of a b. A square takes each cross product once, at twice the weight."""
    pairs = combinations_with_replacement(range(COUNT), 2) if a is b else product(range(COUNT), repeat=2)
    columns: list[Column] = [defaultdict(list) for _ in range(2 * COUNT)]
    for i, j in pairs:
        weight = 2 if a is b and i != j else 1
        if a[i].max and b[j].max:
            columns[i + j][weight].append((a[i], b[j], "low"))
            columns[i + j + 1][weight * HIGH_WEIGHT].append((a[i], b[j], "high"))
    return columns


class Carried(NamedTuple):
    """Limbs fit for the multiplier, and the parts below and above 2^51 that they were made from."""

    limbs: Limbs
    low: Limbs
    high: Limbs


class Unsaturated:
    """Field operations on whole vectors."""

    def __init__(self, engine: Ifma) -> None:
        self.engine, self.choices = engine, engine.choices

    def carry(self, a: Limbs) -> Carried:
        """One parallel carry."""
        engine = self.engine
        high = [engine.shift_right(limb, RADIX) for limb in a]
        low = [engine.low_bits(limb, RADIX) for limb in a]
        if self.choices.pick("wrap", ("seeded", "added")) == "seeded":
            first = engine.multiply_add(low[0], high[-1], engine.constant(BIT_FOLD), "low")
        else:
            first = engine.add(low[0], engine.small_product(high[-1], engine.constant(BIT_FOLD)))
        return Carried([first, *map(engine.add, low[1:], high)], low, high)

    def add_or_subtract(self, other: Limbs, own: Limbs, adding: Value, negating: Value) -> Limbs:
        """In each lane: other - own if both masks are set, other + own if only `adding` is, else own."""
        multiple = max(-(-limb.max // bound) for limb, bound in zip(own, P_LIMBS, strict=True))
        bias = [limb << multiple.bit_length() for limb in P_LIMBS]
        signed = [self.engine.negate_where(negating, limb, b) for limb, b in zip(own, bias, strict=True)]
        return [self.engine.add_where(adding, a, b, a) for a, b in zip(signed, other, strict=True)]

    def scale(self, early: Limbs, a: Carried, factors: Sequence[int], where: Value) -> Limbs:
        """The carried limbs, with the lanes in `where` times small constants c.

        Limb k of c a is (c low[k] mod 2^51) + floor(c low[k-1] / 2^51) + c high[k-1]. None of that
        waits for the carry, and the first term comes from `early`, which has those lanes sooner still.
        """
        engine = self.engine

        def times(multiple: int) -> Vector:
            return engine.constant([multiple * factor for factor in factors])

        result = []
        for k, kept in enumerate(a.limbs):
            own = engine.low_bits(engine.low_product(early[k], times(1)), RADIX)
            carried = engine.small_product(a.high[k - 1], times(1 if k else BIT_FOLD))
            overflow = engine.multiply_add(
                own if k else engine.zero, a.low[k - 1], times(HIGH_WEIGHT), "high"
            )
            if k == 0:
                overflow, carried = (
                    engine.small_product(overflow, engine.constant(BIT_FOLD)),
                    engine.add(own, carried),
                )
            result.append(engine.add_where(where, overflow, carried, kept))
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
                terms = [(a[i], b[j]) for i, j in pairs if i + j == columns[name]]
                ways = self.choices.pick("chains", ("2", "1", "3"), f"{k}{name}") if len(terms) > 3 else "1"
                totals = [total, *[self.engine.zero] * (int(ways) - 1)]
                for n, (x, y) in enumerate(terms):
                    totals[n % len(totals)] = self.engine.multiply_add(totals[n % len(totals)], x, y, half)
                return children(name, "+", reduce(self.engine.add, reversed(totals)))

            return chain("L")

        return [limb(k) for k in range(COUNT)]

    def square(self, a: Limbs) -> Limbs:
        """a^2 in 30 multiplications, on carried limbs and with no carry after it."""
        engine, columns = self.engine, columns_of(a, a)

        def scaled(k: int, factor: int) -> Vector:
            column = columns[k]
            if self.choices.pick("square", ("abreast", "chained"), str(k)) == "chained":
                total, unit = self.chained(column, {})
            else:
                unit = min(column, default=1)
                chains = (self.chained({weight: column[weight]}, {}) for weight in sorted(column))
                parts = (self.scaled(chain, weight // unit) for chain, weight in chains)
                total = reduce(engine.add, parts, engine.zero)
            return self.scaled(total, unit * factor)

        return [engine.add(scaled(k, 1), scaled(k + COUNT, BIT_FOLD)) for k in range(COUNT)]

    def chained(self, column: Column, addends: dict[int, Vector]) -> tuple[Vector, int]:
        """A column and some addends, by weight, in one chain by Horner's rule; and the weight of that sum."""
        weights = sorted({*column, *addends}, reverse=True) or [1]
        total, unit = self.engine.zero, weights[0]
        for weight in weights:
            total = self.engine.add(self.scaled(total, unit // weight), addends.get(weight, self.engine.zero))
            unit = weight
            for x, y, half in column.get(weight, ()):
                total = self.engine.multiply_add(total, x, y, half)
        return total, unit

    def scaled(self, a: Vector, factor: int) -> Vector:
        """a times a small constant."""
        if factor == 1 or not a.max:
            return a
        if factor > 2 and factor.bit_count() == 1:
            return self.engine.shift_left(a, factor.bit_length() - 1)
        return self.engine.times(a, factor, "")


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
