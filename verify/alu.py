"""Operations on words of a given width that every instruction set has."""

from collections.abc import Callable
from typing import TypeAlias

from forge25519.verify.terms import Word, bits, nonzero, select, signed

Shift: TypeAlias = Callable[[Word, int, int], Word]


def shift_left(word: Word, count: int, width: int) -> Word:
    return bits(word, 0, width - count) * (1 << count)


def shift_right(word: Word, count: int, width: int) -> Word:
    return bits(word, count, width - count)


def shift_signed(word: Word, count: int, width: int) -> Word:
    return bits(signed(word, width), count, width)


def funnel(high: Word, low: Word, count: int, width: int) -> Word:
    """Bits [count, count + width) of high:low."""
    return shift_left(high, width - count, width) + shift_right(low, count, width)


def rotate_right(word: Word, count: int, width: int) -> Word:
    return funnel(word, word, count, width)


def shift_by(shift: Shift, word: Word, count: Word, width: int) -> Word:
    """Shift by a count that is taken modulo the width, and need not be known."""
    amount = bits(count, 0, width.bit_length() - 1)
    if isinstance(amount, int):
        return shift(word, amount, width) if amount else word
    for stage in range(width.bit_length() - 1):
        word = select(bits(amount, stage, 1), word, shift(word, 1 << stage, width))
    return word


def overflows(exact: Word, width: int) -> Word:
    """Whether a signed sum or product does not fit."""
    return nonzero(bits(exact + (1 << width - 1), width, width))
