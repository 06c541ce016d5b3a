"""Multiples of the base point, computed on integers when a formula is traced."""

from collections.abc import Sequence
from functools import cache

from forge25519.gen.curves.edwards import (
    BASE,
    IDENTITY,
    ORDER,
    Addend,
    Cached,
    Extended,
    Precomputed,
    add,
    cached,
    known,
)
from forge25519.gen.dsl import P

HALF = pow(2, -1, ORDER)


def _sum(a: Extended, b: Extended) -> Extended:
    return Extended(*known(*add(a, cached(b))))


def _normalised(point: Extended) -> Extended:
    [Z] = known(point.Z)
    Z_inverse = pow(Z, -1, P)
    return Extended(*known(*(coordinate * Z_inverse for coordinate in point)))


@cache
def _half_times_power_of_two(exponent: int) -> Extended:
    if exponent == 0:
        return multiple(HALF)
    half = _half_times_power_of_two(exponent - 1)
    return _sum(half, half)


@cache
def multiple(n: int) -> Extended:
    """n B, with Z = 1."""
    point = IDENTITY
    for bit in f"{n % ORDER:b}":
        point = _sum(point, point)
        point = _sum(point, BASE) if bit == "1" else point
    return _normalised(point)


def progression(first: Extended, step: Extended, count: int) -> list[Extended]:
    """first, first + step, first + 2 step and so on, with Z = 1."""
    points = [first]
    while len(points) < count:
        points.append(_sum(points[-1], step))
    return list(map(_normalised, points))


@cache
def odd_multiples(exponent: int, count: int) -> list[Extended]:
    """1, 3, 5 and so on times 2^exponent B, for an exponent of -1 or more."""
    return progression(_half_times_power_of_two(exponent + 1), _half_times_power_of_two(exponent + 2), count)


def addends(points: Sequence[Extended], *, with_z: bool) -> list[Addend]:
    """Points with Z = 1 as addends. Keeping Z costs a multiplication, which is free in an idle lane."""
    entries = [Cached(*known(*cached(point))) for point in points]
    return [entry if with_z else Precomputed(*entry[:3]) for entry in entries]
