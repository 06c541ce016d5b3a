"""Builds a system from products, choices and splits, with as few variables as it can."""

from collections.abc import Callable
from typing import NamedTuple

from forge25519.verify.algebra.polynomial import Poly, centred
from forge25519.verify.algebra.system import Definition, Split, System
from forge25519.verify.report import Undecided


class Bounded(NamedTuple):
    """A polynomial whose value is known to lie in [low, high]."""

    poly: Poly
    low: int
    high: int

    def plus(self, other: "Bounded", factor: int = 1) -> "Bounded":
        """self + factor * other."""
        least, most = sorted((factor * other.low, factor * other.high))
        return Bounded(self.poly + other.poly * factor, self.low + least, self.high + most)


def constant(value: int) -> Bounded:
    return Bounded(Poly.of(value), value, value)


ZERO = constant(0)


class Arithmetic:
    """`origin` is the instruction that new variables are put down to."""

    def __init__(self) -> None:
        self.system = System()
        self.origin: int | None = None
        self.choices: dict[Poly, tuple[int, Bounded, Bounded]] = {}  # the bit, and the value for 0 and for 1
        self._splits: dict[Poly, dict[int, tuple[Bounded, Bounded]]] = {}
        self._named: dict[Poly, Bounded] = {}

    def variable(self, low: int, high: int) -> tuple[int, Bounded]:
        variable = self.system.new_variable(low, high, self.origin)
        return variable, Bounded(Poly.variable(variable), low, high)

    def _boxed(self, poly: Poly) -> Bounded:
        return Bounded(poly, *self.system.range(poly.terms))

    def tightened(self, value: Bounded) -> Bounded:
        low, high = self.system.range(value.poly.terms)
        low, high = max(low, value.low), min(high, value.high)
        return constant(low) if low == high else Bounded(value.poly, low, high)

    def _name(self, value: Bounded) -> Bounded:
        """The same value as a single variable, so that its interval survives inside products."""
        if len(value.poly) <= 1 and all(len(monomial) <= 1 for monomial in value.poly.terms):
            return value
        if value.poly not in self._named:
            offset = min(value.low, 0)
            variable, named = self.variable(value.low - offset, value.high - offset)
            self.system.steps.append(Definition(value.poly - offset, variable))
            self._named[value.poly] = named.plus(constant(offset))
        return self._named[value.poly]

    def only_bit(self, value: Bounded) -> int | None:
        """The variable of a value that can be one of two constants, such as a mask."""
        variables = value.poly.variables
        return min(variables) if len(variables) == 1 and self.system.is_bit(min(variables)) else None

    def _by_cases(self, bit: int, value: Bounded, function: Callable[[int], Bounded]) -> Bounded:
        clear, set_ = (function(value.poly.at({bit: case})) for case in (0, 1))
        return self.choose(bit, clear, set_)

    def choose(self, bit: int, clear: Bounded, set_: Bounded) -> Bounded:
        if (mask := self._mask_of_two_bits(bit, clear, set_)) is not None:
            return mask
        poly = clear.poly + Poly.variable(bit) * (set_.poly - clear.poly)
        chosen = Bounded(poly, min(clear.low, set_.low), max(clear.high, set_.high))
        if not (set_.poly - clear.poly).variables:
            return chosen
        self.system.controls.add(bit)
        named = self._name(chosen)
        self.choices[named.poly] = bit, clear, set_
        return named

    def _mask_of_two_bits(self, bit: int, clear: Bounded, set_: Bounded) -> Bounded | None:
        """A choice that has only two outcomes, such as the xor of two masks, is a mask on a new bit."""
        others = clear.poly.variables | set_.poly.variables
        if len(others) != 1 or not self.system.is_bit(other := min(others)) or other == bit:
            return None
        table = [[side.poly.at({other: case}) for case in (0, 1)] for side in (clear, set_)]
        outcomes = {*table[0], *table[1]}
        if len(outcomes) != 2:
            return None
        low, high = sorted(outcomes)
        if_clear, if_set = (
            Poly.variable(other) * ((b - a) // (high - low)) + int(a == high) for a, b in table
        )
        self.system.controls |= {bit, other}
        is_high = self._name(Bounded(if_clear + Poly.variable(bit) * (if_set - if_clear), 0, 1))
        return constant(low).plus(is_high, high - low)

    def select(self, index: Bounded, options: list[Bounded]) -> Bounded:
        if index.low == index.high:
            return options[index.low]
        if len(options) > 2:
            odd, rest = self.split(index, 1)
            pairs = [self.select(odd, options[at : at + 2]) for at in range(0, len(options), 2)]
            return self.select(rest, pairs)
        index = index if self.only_bit(index) is not None else self._name(index)
        bit = self.only_bit(index)
        if bit is None:
            raise Undecided("chooses by something that is not a bit", self.origin)
        return self._by_cases(bit, index, lambda case: options[case & 1])

    def product(self, a: Bounded, b: Bounded) -> Bounded:
        for factor, other in ((a, b), (b, a)):
            if factor.low == factor.high:
                return ZERO.plus(other, factor.low)
        corners = [x * y for x in a[1:] for y in b[1:]]
        return Bounded(self._name(a).poly * self._name(b).poly, min(corners), max(corners))

    def field(self, value: Bounded, start: int, count: int) -> Bounded:
        return self.split(self.split(value, start)[1], count)[0]

    def split(self, value: Bounded, shift: int) -> tuple[Bounded, Bounded]:
        """(value mod 2^shift, floor(value / 2^shift)), through as few new variables as possible."""
        value = self.tightened(value)
        low, high = value.low >> shift, value.high >> shift
        if shift == 0:
            return ZERO, value
        if low == high:
            return value.plus(constant(-low << shift)), constant(low)
        if (bit := self.only_bit(value)) is not None:
            remainder = self._by_cases(bit, value, lambda case: constant(case % (1 << shift)))
            return remainder, self._by_cases(bit, value, lambda case: constant(case >> shift))
        known = self._splits.setdefault(value.poly, {})
        if shift not in known:
            parts = self._without_multiples(value, shift) or self._without_low_bits(value, shift)
            remainder, quotient = parts or self._nested(known, shift) or self._new_split(value, shift)
            known[shift] = (
                Bounded(remainder.poly, max(remainder.low, 0), min(remainder.high, (1 << shift) - 1)),
                Bounded(quotient.poly, max(quotient.low, low), min(quotient.high, high)),
            )
        return known[shift]

    def _without_multiples(self, value: Bounded, shift: int) -> tuple[Bounded, Bounded] | None:
        """Move multiples of 2^shift straight to the quotient, as when a mask stands for -1."""
        modulus, terms = 1 << shift, value.poly.terms.items()
        reduced = ((each, centred(c, modulus) if each and 2 * abs(c) > modulus else c) for each, c in terms)
        rest = self._boxed(Poly(reduced))
        if rest.poly == value.poly:
            return None
        if (rest.high >> shift) - (rest.low >> shift) >= (value.high >> shift) - (value.low >> shift):
            return None
        multiples = Poly((each, c >> shift) for each, c in (value.poly - rest.poly).terms.items())
        remainder, quotient = self.split(rest, shift)
        return remainder, quotient.plus(self._boxed(multiples))

    def _without_low_bits(self, value: Bounded, shift: int) -> tuple[Bounded, Bounded] | None:
        """Split 2^j y + z, where 0 <= z < 2^j, through y: a shifted word then meets its unshifted self."""
        terms = value.poly.terms.items()
        for zeros in sorted({trailing_zeros(c) for each, c in terms if each}, reverse=True):
            if not 0 < zeros < shift:
                continue
            upper = Poly((each, c >> zeros) for each, c in terms if not each or c % (1 << zeros) == 0)
            lower = self._boxed(value.poly - upper * (1 << zeros))
            if lower.low >= 0 and lower.high >> zeros == 0:
                shifted = Bounded(upper, value.low >> zeros, value.high >> zeros)
                remainder, quotient = self.split(shifted, shift - zeros)
                return lower.plus(remainder, 1 << zeros), quotient
        return None

    def _nested(
        self, known: dict[int, tuple[Bounded, Bounded]], shift: int
    ) -> tuple[Bounded, Bounded] | None:
        """Split a piece of an earlier split of the same value, so that the two stay related."""
        if not known:
            return None
        nearest = min(known, key=lambda earlier: abs(earlier - shift))
        remainder, quotient = known[nearest]
        if nearest < shift:
            middle, top = self.split(quotient, shift - nearest)
            return remainder.plus(middle, 1 << nearest), top
        bottom, middle = self.split(remainder, shift)
        return bottom, middle.plus(quotient, 1 << nearest - shift)

    def _new_split(self, value: Bounded, shift: int) -> tuple[Bounded, Bounded]:
        least = value.low >> shift
        remainder, remainder_value = self.variable(0, (1 << shift) - 1)
        quotient, quotient_value = self.variable(0, (value.high >> shift) - least)
        self.system.steps.append(Split(value.poly - (least << shift), shift, remainder, quotient))
        return remainder_value, quotient_value.plus(constant(least))


def trailing_zeros(value: int) -> int:
    return (value & -value).bit_length() - 1
