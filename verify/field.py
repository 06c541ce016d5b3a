"""The field, and how its elements lie in words."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from random import Random
from typing import TypeAlias

from forge25519.verify.terms import Word

P = 2**255 - 19
L = 2**252 + 27742317777372353535851937790883648493  # the order of the base point, from RFC 8032
MODULI = {P: "p", L: "L", 8 * L: "8L"}
WORD_MAX = 2**64 - 1

Radix: TypeAlias = int | Sequence[int]  # the bits between one word and the next, or the shift of each


@dataclass(frozen=True)
class Layout:
    """The integer sum(word[i] * 2^shifts[i]), at most `maximum`, with each word[i] <= word_max[i]."""

    shifts: tuple[int, ...]
    word_max: tuple[int, ...]
    maximum: int

    @staticmethod
    def of(radix: Radix, word_max: Sequence[int], maximum: int | None = None) -> "Layout":
        """Tighten each kind of bound by the other."""
        shifts = _shifts(radix, len(word_max))
        most = join(word_max, shifts) if maximum is None else min(join(word_max, shifts), maximum)
        return Layout(shifts, tuple(min(a, most >> b) for a, b in zip(word_max, shifts, strict=True)), most)

    @property
    def radix(self) -> int:
        """How many bits the lowest word counts for."""
        return self.shifts[1] - self.shifts[0] if len(self.shifts) > 1 else 64

    def admits(self, words: Sequence[int]) -> bool:
        within = all(word <= high for word, high in zip(words, self.word_max, strict=True))
        return within and join(words, self.shifts) <= self.maximum

    def cases(self) -> list["Layout"]:
        """Layouts that together cover this one: the top word is below its limit, or the rest is small.

        Intervals alone cannot tell that a value just above 2^255 never has all its words large at once.
        """
        if not self.shifts:
            return [self]
        *lower, top = self.word_max
        room = self.maximum - (top << self.shifts[-1])
        if top == 0 or room >= join(lower, self.shifts[:-1]):
            return [self]
        rest = Layout.of(self.shifts[:-1], lower, room).word_max
        return [Layout.of(self.shifts, words, self.maximum) for words in ((*lower, top - 1), (*rest, top))]

    def split(self, value: int) -> list[int]:
        lower = [value >> start & (1 << end - start) - 1 for start, end in pairwise(self.shifts)]
        return [*lower, value >> self.shifts[-1]]

    def sample(self, random: Random) -> list[int]:
        """Admissible words that are likely to sit next to a carry."""
        if not self.shifts:
            return []
        kind = random.randrange(10)
        if kind < 4:
            shift = random.choice(self.shifts)
            boundary = random.getrandbits(random.choice((1, self.radix - 1))) << shift
            edge = random.choice((0, P, 2 * P, self.maximum, self.maximum)) if kind < 2 else boundary
            words = self.split(max(0, min(edge + random.randint(-20, 20) * (kind % 2), self.maximum)))
        else:
            uniform = 1 if kind < 6 else random.choice((0, 0.25))
            words = [
                random.randint(0, high) if random.random() < uniform else _corner(random, high)
                for high in self.word_max
            ]
        room = self.maximum
        for at in reversed(range(len(words))):
            words[at] = min(words[at], self.word_max[at], room >> self.shifts[at])
            room -= words[at] << self.shifts[at]
        return words


@dataclass(frozen=True)
class Value:
    """Words that are known, or claimed, to fit a layout."""

    words: tuple[Word, ...]
    layout: Layout


def join(words: Sequence[int], radix: Radix) -> int:
    return sum(word << shift for word, shift in zip(words, _shifts(radix, len(words)), strict=True))


def _shifts(radix: Radix, count: int) -> tuple[int, ...]:
    return tuple(radix * at for at in range(count)) if isinstance(radix, int) else tuple(radix)


def saturated(maximum: int = 2**256 - 1) -> Layout:
    return Layout.of(64, [WORD_MAX] * 4, maximum)


def any_words(words: Sequence[Word]) -> Value:
    return Value(tuple(words), Layout.of(64, [WORD_MAX] * len(words)))


def near_multiple(words: list[int], layout: Layout, total: int, modulus: int, random: Random) -> list[int]:
    """Other words for a term of `total`, such that it, or its top words, lie next to a multiple of `modulus`.

    A reduction's last correction is needed only there.
    """
    shift = random.choice((0, 0, *layout.shifts[:-3]))
    gap = random.choice((-1, -1, 1)) * random.getrandbits(random.choice((1, 8, 64, 120)))
    excess, value = ((total >> shift) - gap) % modulus, join(words, layout.shifts)
    for moved in (value - (excess << shift), value + (modulus - excess << shift)):
        if words and 0 <= moved <= layout.maximum and layout.admits(layout.split(moved)):
            return layout.split(moved)
    return words


def _corner(random: Random, high: int) -> int:
    near = random.choice((0, 0, 0, 1, random.randrange(40)))
    return max(0, random.choice((near, high - near, high - near, high // 2 + 1 - near)))
