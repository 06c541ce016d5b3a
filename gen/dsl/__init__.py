"""The formula language: Python functions over elements of the field of 2^255 - 19 elements.

A formula is traced once into a graph. It knows nothing of limbs, lanes or registers, and it has no
way to branch or index on a secret.
"""

from forge25519.gen.dsl.batches import batched
from forge25519.gen.dsl.graph import P
from forge25519.gen.dsl.kernel import AtMost, Bytes, Kernel, Reduced, Word, kernel
from forge25519.gen.dsl.loops import repeat
from forge25519.gen.dsl.predicates import is_odd, is_reduced, is_zero
from forge25519.gen.dsl.results import Packed, Returning, pack
from forge25519.gen.dsl.tables import Constants, lookup
from forge25519.gen.dsl.values import U256, Bit, Fe, Round, cswap, invert, select

__all__ = [
    "U256",
    "AtMost",
    "Bit",
    "Bytes",
    "Constants",
    "Fe",
    "Kernel",
    "P",
    "Packed",
    "Reduced",
    "Returning",
    "Round",
    "Word",
    "batched",
    "cswap",
    "invert",
    "is_odd",
    "is_reduced",
    "is_zero",
    "kernel",
    "lookup",
    "pack",
    "repeat",
    "select",
]
