"""Public words that depend on a length: base + slope * N, for an unknown N from 0 to some limit.

Sums and multiples stay in that form. A flag that is the same for every N is a number, so code may branch on
it; an address in which N cancels is a plain pointer. Anything else is an ordinary term, which no branch,
address or proof accepts.
"""

from forge25519.verify.memory import Pointer
from forge25519.verify.terms import Pool, Term, Word, bits


class Drifting(Term):
    __slots__ = ("base", "slope")

    def __init__(self, pool: Pool, base: Word, slope: int) -> None:
        super().__init__(pool, "drifting", (), 0)
        self.base = base  # a number or a pointer
        self.slope = slope


def parts(word: Word) -> tuple[Word, int]:
    """The base and the slope."""
    return (word.base, word.slope) if isinstance(word, Drifting) else (word, 0)


class LengthPool(Pool):
    """N is at most `most`."""

    def __init__(self, most: int) -> None:
        super().__init__()
        self._most = most

    def drifting(self, base: Word, slope: int) -> Word:
        return Drifting(self, base, slope) if slope else base

    def term(self, op: str, *args: Word) -> Word:
        if any(isinstance(arg, Drifting) for arg in args) and (folded := self._fold(op, args)) is not None:
            return folded
        return super().term(op, *args)

    def _fold(self, op: str, args: tuple[Word, ...]) -> Word | None:
        match op, list(map(parts, args)):
            case "add", [(int() | Pointer() as a, s), (int(b), t)] | [(int(b), t), (Pointer() as a, s)]:
                return self.drifting(a + b, s + t)
            case "sub", [(int() | Pointer() as a, s), (int(b), t)]:
                return self.drifting(a - b, s - t)
            case "mul", [(int(a), s), (int(factor), 0)]:
                return self.drifting(a * factor, s * factor)
            case "bits", [(Pointer() as a, s), (0, 0), (64, 0)]:
                return self.drifting(bits(a, 0, 64), s)
            case "bits", [(int(a), s), (int(start), 0), (int(count), 0)]:
                # The word is monotonic in N, so what its two ends share holds between them.
                end = a + s * self._most
                if a >> start == end >> start:
                    return bits(a, start, count)
                if start == 0 and a >> count == end >> count:
                    return self.drifting(bits(a, 0, count), s)
            case "nonzero", [(int(a), s)] if min(a, a + s * self._most) > 0:
                return 1
        return None
