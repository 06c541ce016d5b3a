"""Elements in radix 2^25.5, on the scalar engine or in a lane of NEON, and the moves between the two."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from forge25519.gen.fields.narrow import LIMB_BITS, Limbs
from forge25519.gen.fields.neon import LANES, Neon, slot
from forge25519.gen.fields.ten_limbs import SHIFTS
from forge25519.gen.fields.umaddl import Umaddl
from forge25519.gen.ir import Value
from forge25519.gen.lower.facts import Cut, Facts, Lane


@dataclass(frozen=True, eq=False)
class Single:
    """An element on the scalar engine, and how hints refer to it."""

    limbs: Limbs
    name: str


@dataclass(frozen=True, eq=False)
class Pair:
    """Two elements on NEON, and how hints refer to them."""

    limbs: Limbs
    names: Sequence[str]


class Half(NamedTuple):
    """One element of a pair."""

    pair: Pair
    lane: int

    @property
    def limbs(self) -> Limbs:
        """The pair's, whose bounds hold for this lane."""
        return self.pair.limbs

    @property
    def name(self) -> str:
        """How hints refer to it."""
        return self.pair.names[self.lane]


Held = Single | Half


def record_single(
    facts: Facts, stem: str, limbs: Limbs, formula: str | None, cut: Cut | None = None
) -> Single:
    """Name an element for the verifier."""
    words, bounds = [limb.value for limb in limbs], [limb.max for limb in limbs]
    return Single(limbs, facts.value(stem, formula, words, SHIFTS, bounds, cut))


def record_pair(
    facts: Facts, stems: Sequence[str], limbs: Limbs, formulas: Sequence[str | None], cut: Cut | None = None
) -> Pair:
    """Name two elements for the verifier."""

    def record(lane: int) -> str:
        words = [Lane(limb.value, slot(limb, lane), LIMB_BITS) for limb in limbs]
        return facts.value(stems[lane], formulas[lane], words, SHIFTS, [limb.max for limb in limbs], cut)

    return Pair(limbs, list(map(record, range(LANES))))


class Mover:
    """Brings elements to the engine that needs them, each at most once."""

    def __init__(self, umaddl: Umaddl, neon: Neon) -> None:
        self.umaddl, self.neon = umaddl, neon
        self._singles: dict[Half, Single] = {}
        self._pairs: dict[tuple[Held, Held], Pair] = {}

    def single(self, held: Held) -> Single:
        """The element on the scalar engine."""
        if isinstance(held, Single):
            return held
        if held not in self._singles:
            words = [self.neon.to_scalar(limb, held.lane) for limb in held.limbs]
            self._singles[held] = Single(
                self.umaddl.limbs(words, [limb.max for limb in held.limbs]), held.name
            )
        return self._singles[held]

    def pair(self, first: Held, second: Held) -> Pair:
        """The two elements side by side on NEON."""
        if (first, second) not in self._pairs:
            bounds = [max(a.max, b.max) for a, b in zip(first.limbs, second.limbs, strict=True)]
            limbs = self.neon.limbs(self._registers(first, second), bounds)
            self._pairs[first, second] = Pair(limbs, (first.name, second.name))
        return self._pairs[first, second]

    def _registers(self, first: Held, second: Held) -> list[Value]:
        neon = self.neon
        if isinstance(first, Single):
            return (
                neon.from_scalars(first.limbs, second.limbs)
                if isinstance(second, Single)
                else self._beside(second, first, 0)
            )
        if isinstance(second, Single):
            return self._beside(first, second, 1)
        sources = zip(neon.registers(first.limbs), neon.registers(second.limbs), strict=True)
        return [neon.shuffle(a, first.lane, b, second.lane) for a, b in sources]

    def _beside(self, half: Half, single: Single, lane: int) -> list[Value]:
        """The single in this lane, and the half in the other."""
        neon, step = self.neon, self.neon.per_register
        kept = neon.registers(half.limbs)
        if half.lane == lane:
            kept = [neon.shuffle(register, 1, register, 0) for register in kept]
        return [
            neon.with_scalar(r, lane, single.limbs[step * n : step * (n + 1)]) for n, r in enumerate(kept)
        ]


def pairing_cost(first: Held, second: Held) -> int:
    """About how many instructions it takes, for each register, to put two elements side by side."""
    if isinstance(first, Single) and isinstance(second, Single):
        return 4
    if isinstance(first, Half) and isinstance(second, Half):
        if first.lane == second.lane:
            return 1
        return first.lane if first.pair is second.pair else 2  # one pair is in place already, or swapped
    return 3 + any(isinstance(held, Half) and held.lane != lane for lane, held in enumerate((first, second)))
