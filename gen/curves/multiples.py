"""Scalar multiplication on the Edwards curve, by signed windows.

A window of w bits with the value v stands for the odd digit 2v + 1 - 2^w. Its top bit gives the digit's
sign, and the others, complemented if it is negative, index a table of odd multiples. So recoding has no
carries and no digit is zero.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Annotated, NamedTuple, TypeVar, cast

from forge25519.gen.curves import tables
from forge25519.gen.curves.edwards import (
    IDENTITY,
    Addend,
    Affine,
    Extended,
    Projective,
    add,
    affine,
    cached,
    double,
    extended,
    negated_if,
    projective,
)
from forge25519.gen.curves.x25519 import clamped
from forge25519.gen.dsl import U256, AtMost, Constants, Fe, Kernel, Round, invert, kernel, lookup, repeat
from forge25519.gen.dsl.kernel import flattened
from forge25519.gen.dsl.values import INTEGER_BITS

SHORT_BITS = 131  # half of 8L's, with room for most lattices that are skewed
Short = Annotated[U256, AtMost(2**SHORT_BITS - 1)]
Points = TypeVar("Points")
LookedAhead = tuple[list[Extended], list[Addend]]  # the accumulators, and the entry that each adds next


class Method(NamedTuple):
    """The window's width, and whether two accumulators run abreast, as suits eight lanes."""

    width: int
    abreast: bool = False


class Term(NamedTuple):
    """The bits of a scalar from `start` up, times the point whose odd multiples are in `table`."""

    scalar: U256
    table: Sequence[Addend]
    start: int = 0


def signed_entry(table: Sequence[Addend], scalar: U256, position: int | Round) -> Addend:
    """The multiple that the window at this position stands for."""
    *low, top = (scalar[position + n] for n in range(len(table).bit_length()))
    negative = ~top
    return negated_if(negative, lookup(table, [bit ^ negative for bit in low]))


def _repeat(rounds: range, step: Callable[[Round, Points], Points], name: str, first: Points) -> Points:
    """`repeat`, for a state of points."""

    def regrouped(coordinates: Sequence[Fe]) -> Points:
        return cast(Points, _shaped_like(first, iter(coordinates)))

    def flat_step(t: Round, *state: Fe) -> tuple[Fe, ...]:
        return tuple(flattened(step(t, regrouped(state))))

    flat_step.__name__, flat_step.__doc__ = name, step.__doc__
    return regrouped(repeat(rounds, flat_step, *flattened(first)))


def _shaped_like(model: object, coordinates: Iterator[Fe]) -> object:
    """The next coordinates, nested in the same lists and tuples as the model's."""
    if not isinstance(model, tuple | list):
        return next(coordinates)
    return getattr(model, "_make", type(model))(_shaped_like(part, coordinates) for part in model)


def _total(points: Sequence[Extended]) -> Extended:
    return reduce(lambda total, point: add(total, cached(point)), points)


def base_multiple(scalar: U256, method: Method) -> Extended:
    """scalar B, with no doubling: each window has a table of its own.

    A window's value is (digit + 2^w - 1) / 2, so the tables hold multiples of B/2, and the point that an
    accumulator starts from, which the leftover bits choose, brings the rest.
    """
    width, abreast = method
    size = INTEGER_BITS // (1 + abreast)
    starts, rounds = range(0, INTEGER_BITS, size), (size - 1) // width
    leftover = range(rounds * width, size)

    def first_point(start: int) -> Extended:
        rest = tables.multiple((2**leftover.start - 1) * tables.HALF << start)
        table = tables.progression(rest, tables.multiple(1 << start + leftover.start), 2 ** len(leftover))
        return lookup(table, [scalar[start + n] for n in leftover])

    def entry(start: int, t: int | Round) -> Addend:
        rows = [tables.odd_multiples(start + width * n - 1, 2 ** (width - 1)) for n in range(rounds)]
        by_entry = zip(*(tables.addends(row, with_z=abreast) for row in rows), strict=True)
        table = [
            each[0]._make(Constants(column)[t] for column in zip(*each, strict=True)) for each in by_entry
        ]
        return signed_entry(table, scalar, width * t + start)

    def window(t: Round, points: list[Extended]) -> list[Extended]:
        """Add one window's entry."""
        return [add(point, entry(start, t)) for point, start in zip(points, starts, strict=True)]

    def early_window(t: Round, state: LookedAhead) -> LookedAhead:
        """Add an entry to each accumulator, while the next window's are looked up."""
        return list(map(add, *state)), [entry(start, t) for start in starts]

    points = list(map(first_point, starts))
    if not abreast:
        return _total(_repeat(range(rounds), window, "window", points))
    state = _repeat(range(1, rounds), early_window, "window", (points, [entry(s, 0) for s in starts]))
    return _total(list(map(add, *state)))


def odd_multiples(point: Affine, method: Method) -> list[Addend]:
    """The table for a point that is not known beforehand."""
    last = extended(point)
    twice = cached(double(last))
    table: list[Addend] = [cached(last)]
    while len(table) < 2 ** (method.width - 1):
        table.append(cached(last := add(last, twice)))
    return table


def base_multiples(exponent: int, method: Method) -> list[Addend]:
    """The table for 2^exponent B."""
    return tables.addends(tables.odd_multiples(exponent, 2 ** (method.width - 1)), with_z=method.abreast)


def combination(terms: Sequence[Term], bits: int, method: Method) -> Extended:
    """The sum of the terms, for scalars of this many bits, with the doublings shared (Straus).

    Odd digits give each scalar with its bit 0 set, so the point comes off again if that bit is clear.
    """
    width, abreast = method
    groups = [terms[::2], terms[1::2]] if abreast else [terms]
    rounds = -(-bits // width) - 1
    leftover = range(1 + rounds * width, bits)

    def plus(points: Sequence[Extended], addend: Callable[[Term], Addend]) -> list[Extended]:
        return [reduce(add, map(addend, group), point) for point, group in zip(points, groups, strict=True)]

    def top(term: Term) -> Addend:
        return lookup(term.table[: 2 ** len(leftover)], [term.scalar[term.start + n] for n in leftover])

    def correction(term: Term) -> Addend:
        point = term.table[0]
        minus, plus, product, *rest = point
        nothing = cached(IDENTITY)[: len(point)]
        table = [type(point)(plus, minus, -product, *rest), type(point)(*nothing)]
        return lookup(table, [term.scalar[term.start]])

    def doubling(t: Round, points: Sequence[Projective]) -> Sequence[Projective]:
        """Double."""
        return [projective(double(point)) for point in points]

    def window(t: Round, points: list[Extended]) -> list[Extended]:
        """Double once for each bit of a window, then add each term's entry."""
        doubled: Sequence[Projective] = list(map(projective, points))
        if abreast:  # written out, so that the look-ups can hide behind the doublings
            for _ in range(width - 1):
                doubled = doubling(t, doubled)
        else:
            doubled = _repeat(range(width - 1), doubling, "doubling", doubled)
        return plus(
            list(map(double, doubled)),
            lambda term: signed_entry(term.table, term.scalar, width * t + term.start + 1),
        )

    points = plus([Extended(*map(Fe.of, IDENTITY))] * len(groups), top)
    return _total(plus(_repeat(range(rounds - 1, -1, -1), window, "window", points), correction))


def double_multiple(scalar: U256, point: Affine, bscalar: U256, method: Method) -> Extended:
    """scalar point + bscalar B."""
    terms = Term(scalar, odd_multiples(point, method)), Term(bscalar, base_multiples(0, method))
    return combination(terms, INTEGER_BITS, method)


def scalarmulbase(method: Method) -> Kernel:
    """The kernel for one method."""

    def edwards25519_scalarmulbase(scalar: U256) -> Affine:
        """res := scalar B as (x, y), for the base point B of Ed25519"""
        return affine(base_multiple(scalar, method))

    return kernel(edwards25519_scalarmulbase)


def x25519base(method: Method) -> Kernel:
    """The kernel for one method."""

    def curve25519_x25519base(scalar: U256) -> Fe:
        """res := X25519(scalar, 9), as in RFC 7748"""
        _, Y, Z, _ = base_multiple(clamped(scalar), method)
        u: Fe = (Z + Y) * invert(Z - Y)
        return u

    return kernel(curve25519_x25519base)


def scalarmuldouble(method: Method) -> Kernel:
    """The kernel for one method."""

    def edwards25519_scalarmuldouble(scalar: U256, point: Affine, bscalar: U256) -> Affine:
        """res := scalar point + bscalar B as (x, y), for a point (x, y) of the curve and the base point B"""
        return affine(double_multiple(scalar, point, bscalar, method))

    return kernel(edwards25519_scalarmuldouble)


def scalarmultriple(method: Method) -> Kernel:
    """The kernel for one method."""

    def edwards25519_scalarmultriple(a: Short, A: Affine, r: Short, R: Affine, s: U256) -> Projective:
        """res := a A + r R + s B as (X, Y, Z), for points (x, y) of the curve and the base point B"""
        split = INTEGER_BITS - SHORT_BITS
        terms = (
            Term(a, odd_multiples(A, method)),
            Term(r, odd_multiples(R, method)),
            Term(s & 2**split - 1, base_multiples(0, method)),
            Term(s, base_multiples(split, method), split),
        )
        return projective(combination(terms, SHORT_BITS, method))

    return kernel(edwards25519_scalarmultriple)
