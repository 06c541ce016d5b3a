"""The routines that have a theorem, by name. Each module of theorems adds its own here."""

from forge25519.verify.theorems import roots
from forge25519.verify.theorems.theorem import Theorem

_ALL: list[Theorem] = [*roots.THEOREMS]
THEOREMS = {theorem.name: theorem for theorem in _ALL}
