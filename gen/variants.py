"""Gathers each model's proved kernels into a variant of the C library, with the hashes that suit it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from forge25519.bench.cpu import Cpu
from forge25519.bench.generated import Kernel, read_kernels

X25519 = "curve25519_x25519"
# Both name members of `struct variant` in templates/library/variant.h.
KERNELS = (
    X25519,
    "curve25519_x25519base",
    "edwards25519_scalarmulbase",
    "edwards25519_scalarmuldouble",
    "edwards25519_scalarmultriple",
    "edwards25519_decode_pair",
    "edwards25519_encode",
    "bignum_mod_n25519",
    "bignum_madd_n25519",
    "bignum_neg_p25519",
)
OPTIONAL_KERNELS = (
    "curve25519_x25519_x8",
    "curve25519_x25519base_x8",
    "edwards25519_scalarmulbase_x8",
    "edwards25519_scalarmultriple_x8",
    "edwards25519_decode_pair_x8",
    "bignum_mul_p25519_x8",
    "bignum_inv16_p25519",
)

_SIGNING = "edwards25519_scalarmulbase", "edwards25519_encode", "bignum_mod_n25519", "bignum_madd_n25519"
_FASTER_THAN_BASELINE = {"adx": 2, "ifma": 3}


@dataclass(frozen=True)
class Hash:
    """One build of SHA-512, and of the code that wipes registers as wide as those it uses."""

    name: str
    features: frozenset[str] = frozenset()


_AVX2 = Hash("avx2", frozenset({"avx", "avx2", "bmi1", "bmi2"}))
_AVX512 = Hash("avx512", _AVX2.features | {"avx512f", "avx512vl", "avx512bw", "avx512dq"})
# The fastest comes first.
HASHES = {
    "x86-64": (_AVX512, _AVX2, Hash("portable")),
    "aarch64": (Hash("armv8", frozenset({"sha512"})), Hash("portable")),
}


@dataclass(frozen=True)
class Variant:
    """One model in the library. Its X25519 gives it its name, its engine and the CPUs that prefer it."""

    x25519: Kernel
    kernels: dict[str, Kernel]

    @property
    def model(self) -> str:
        return self.x25519.model

    @property
    def speed(self) -> int:
        """The rank of its engine, from 1."""
        return _speed(self.x25519)

    @property
    def features(self) -> frozenset[str]:
        return frozenset().union(*(kernel.features for kernel in self.kernels.values()))

    @property
    def complete(self) -> bool:
        """Whether it can serve every call, and not only `forge25519_x25519`."""
        return all(name in self.kernels for name in KERNELS)

    @property
    def hashes(self) -> Sequence[Hash]:
        """Only the widest wiping clears the registers of kernels that use AVX-512."""
        return (_AVX512,) if "avx512f" in self.features else HASHES[self.x25519.isa]

    @property
    def signing_stack(self) -> int:
        """The largest frame among the kernels that signing calls, in bytes."""
        return max((self.kernels[name].stack for name in _SIGNING if name in self.kernels), default=0)

    def lacking_on(self, cpu: Cpu) -> list[str]:
        """The features that it needs and this CPU does not offer."""
        return sorted(self.features.union(self.hashes[-1].features) - cpu.features)


def read_variants(out: Path, isa: str) -> list[Variant]:
    """Every model under `out` that has X25519 for this instruction set, by folder, faster engines first.

    A model borrows a kernel that it lacks from the first of the others that needs no further CPU feature.
    """
    kernels = [kernel for kernel in read_kernels(out, isa) if kernel.name in (*KERNELS, *OPTIONAL_KERNELS)]
    ladders = sorted((kernel for kernel in kernels if kernel.name == X25519), key=_speed, reverse=True)
    own = [
        Variant(ladder, {k.name: k for k in kernels if k.path.parent == ladder.path.parent})
        for ladder in ladders
    ]

    def borrowed(features: frozenset[str]) -> dict[str, Kernel]:
        lent = (kernel for lender in reversed(own) for kernel in lender.kernels.values())
        return {k.name: k for k in lent if k.name in KERNELS and k.features <= features | {"sse2"}}

    return [Variant(variant.x25519, borrowed(variant.features) | variant.kernels) for variant in own]


def _speed(ladder: Kernel) -> int:
    return _FASTER_THAN_BASELINE.get(ladder.engine, 1)
