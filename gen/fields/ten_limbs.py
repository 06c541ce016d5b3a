"""The field in radix 2^25.5: ten limbs of 26 and 25 bits in turn, for 32-bit multipliers."""

from collections.abc import Callable, Sequence
from itertools import accumulate, zip_longest

from forge25519.gen.dsl import P
from forge25519.gen.fields.narrow import Column, Limb, Limbs, Narrow
from forge25519.gen.fields.saturated import BIT_FOLD
from forge25519.gen.ir import Value

WIDTHS = (26, 25) * 5
COUNT = len(WIDTHS)
SHIFTS = tuple(accumulate(WIDTHS[:-1], initial=0))
# 19 times the difference of two such limbs still fits in 32 bits.
CARRIED = tuple(2**width + 2 ** (width - 3) for width in WIDTHS)

# Where carry chains start. More chains take less time and one more carry each.
CARRY_STARTS = ("0 5", "8 3", "9 4", "7 2", "1 6", "8", "0", "9", "0 3 7", "8 1 5", "0 2 4 6 8")
EXACT_START = "8"  # this one alone leaves every limb but the last within its width
COLUMNS_TOGETHER = ("10", "6", "5", "4", "3", "2")  # columns that are summed side by side

Term = Callable[[], tuple[Limb, Limb]]


def digits(number: int) -> list[int]:
    """The limbs of a number below 2^255."""
    return [number >> shift & 2**width - 1 for shift, width in zip(SHIFTS, WIDTHS, strict=True)]


class TenLimbs:
    """Field operations on a scalar or a vector engine."""

    def __init__(self, engine: Narrow) -> None:
        self.engine, self.choices = engine, engine.choices

    def _each(self, operation: Callable[[Value, Value], Value], a: Limbs, b: Limbs) -> list[Value]:
        return list(map(operation, self.engine.registers(a), self.engine.registers(b)))

    def add(self, a: Limbs, b: Limbs) -> Limbs:
        """a + b, with no carry."""
        bounds = [x.max + y.max for x, y in zip(a, b, strict=True)]
        return self.engine.limbs(self._each(self.engine.add, a, b), bounds)

    def negate(self, a: Limbs) -> Limbs:
        """A multiple of p less a, with no borrow."""
        multiple = max(-(-limb.max // bound) for limb, bound in zip(a, digits(P), strict=True))
        bias = [multiple * limb for limb in digits(P)]
        return self.engine.limbs(self._each(self.engine.subtract, self.engine.constant(bias), a), bias)

    def select(self, bit: Value, a: Limbs, b: Limbs) -> Limbs:
        """a if the bit is set, else b."""
        chosen = self.engine.select(bit, self.engine.registers(a), self.engine.registers(b))
        return self.engine.limbs(chosen, [max(x.max, y.max) for x, y in zip(a, b, strict=True)])

    def narrow(self, columns: Sequence[Column]) -> Limbs:
        """Carried columns as limbs."""
        return self.engine.limbs(self.engine.narrow(columns), [column.max for column in columns])

    def multiply(
        self, a: Limbs, b: Limbs, addend: Sequence[Column] = (), *, exact: bool = False
    ) -> list[Column]:
        """The carried columns of a b + addend. If a is b, each cross product is made once.

        With `exact`, no column but the last exceeds its width, so they can be packed into words.
        """
        starts = [
            int(k) for k in (EXACT_START if exact else self.choices.pick("carries", CARRY_STARTS)).split()
        ]
        ends = [*starts[1:], starts[0]]
        chains = [range(start, end + COUNT * (end <= start)) for start, end in zip(starts, ends, strict=True)]
        order = [k % COUNT for step in zip_longest(*chains) for k in step if k is not None]
        together = int(self.choices.pick("together", COLUMNS_TOGETHER))

        terms, columns, waiting = self._terms(a, b), dict(enumerate(addend)), order[:]
        for done in range(together, COUNT + together, together):
            for (i, j), term in terms.items():
                if (k := (i + j) % COUNT) in order[done - together : done]:
                    columns[k] = self._multiply_add(columns.get(k), *term())
            while waiting and {waiting[0], (waiting[0] + 1) % COUNT} <= set(order[:done]):
                self._carry(columns, waiting.pop(0))
        for k in starts:  # each has since received the last carry of another chain
            if exact or columns[k].max > CARRIED[k]:
                self._carry(columns, k)
        return [columns[k] for k in range(COUNT)]

    def _terms(self, a: Limbs, b: Limbs) -> dict[tuple[int, int], Term]:
        """The operands of each product, row by row, to be scaled when they are first needed."""
        scaled: dict[tuple[Value, tuple[int, int]], Value] = {}
        folded = BIT_FOLD, BIT_FOLD * (1 + (a is b))  # in a square, each odd limb that wraps is also doubled

        def times(limb: Limb, factors: tuple[int, int]) -> Limb:
            key = limb.value, factors
            if key not in scaled:
                scaled[key] = self.engine.scale(limb, factors) if factors != (1, 1) else limb.value
            return Limb(scaled[key], limb.odd, limb.max * factors[limb.odd])

        def term(i: int, j: int) -> Term:
            # Two odd limbs are each half a bit above 25.5 k, and 2^255 = 19.
            wraps = i + j >= COUNT
            weight = (1 + (i & j & 1)) * (1 + (a is b and i < j)) * (BIT_FOLD if wraps else 1)
            on_b = folded if wraps else (2, 2) if weight == 4 else (1, 1)
            on_a = weight // on_b[j % 2]
            if on_b[j % 2] > BIT_FOLD:  # a square has fewer of these to move
                return lambda: (times(b[j], on_b), times(a[i], (on_a, on_a)))
            return lambda: (times(a[i], (on_a, on_a)), times(b[j], on_b))

        pairs = ((i, j) for i in range(COUNT) for j in range(i if a is b else 0, COUNT))
        return {(i, j): term(i, j) for i, j in pairs if a[i].max and b[j].max}

    def _multiply_add(self, total: Column | None, x: Limb, y: Limb) -> Column:
        value = self.engine.multiply_add(total.value if total else None, x, y)
        return Column(value, (total.max if total else 0) + x.max * y.max)

    def _carry(self, columns: dict[int, Column], k: int) -> None:
        source, width, above = columns[k], WIDTHS[k], (k + 1) % COUNT
        target, factor = columns[above], 1 if above else BIT_FOLD
        total = self.engine.low_bits(target.value, target.bits) if target.bits else target.value
        total = self.engine.carry(total, source, width, factor)
        columns[above] = Column(total, target.max + factor * (source.max >> width))
        columns[k] = Column(source.value, 2**width - 1, width)
