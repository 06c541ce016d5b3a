"""The routines that have a theorem, by name. Each module of theorems adds its own here."""

from forge25519.verify.theorems import batches, edwards, ladder, roots
from forge25519.verify.theorems.theorem import Theorem

_ALL: list[Theorem] = [*edwards.THEOREMS, *ladder.THEOREMS, *roots.THEOREMS, *batches.THEOREMS]
THEOREMS = {theorem.name: theorem for theorem in _ALL}
