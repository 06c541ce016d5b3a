"""Instruction sets: the forms that we emit, register files, and the code around a function."""

from forge25519.gen.isa.arm import Arm
from forge25519.gen.isa.base import Isa
from forge25519.gen.isa.x86 import X86

__all__ = ["ISAS", "Isa"]

ISAS: dict[str, Isa] = {isa.name: isa for isa in (X86(), Arm())}
