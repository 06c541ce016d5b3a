"""Says which CPU this is, and which instructions it and its operating system let us run."""

import ctypes
import platform
import struct
from dataclasses import dataclass
from functools import cache

from forge25519.bench.native import Library, harness

_ARCHITECTURES = {"x86_64": "x86-64", "amd64": "x86-64", "arm64": "aarch64"}
_X86_CPU = struct.Struct("<II12s")
_BRAND_BYTES = 48


@dataclass(frozen=True)
class Cpu:
    """A processor. Family and model are the displayed values, and features have Linux's flag names."""

    architecture: str
    vendor: str
    family: int
    model: int
    brand: str
    features: frozenset[str]


@cache
def host_cpu() -> Cpu:
    """The CPU that this process runs on."""
    machine = platform.machine().lower()
    architecture = _ARCHITECTURES.get(machine, machine)
    if architecture != "x86-64":
        return Cpu(architecture, vendor="", family=0, model=0, brand=architecture, features=frozenset())
    return read_x86(harness("probe"))


def read_x86(probe: Library) -> Cpu:
    """Ask a build of harness/probe.c."""
    record, brand = ctypes.create_string_buffer(_X86_CPU.size), ctypes.create_string_buffer(_BRAND_BYTES)
    probe.function("detect")(ctypes.addressof(record))
    probe.function("read_brand")(ctypes.addressof(brand))
    feature_bits, signature, vendor = _X86_CPU.unpack(record.raw)
    names = ctypes.string_at(probe.address("feature_names")).decode().split()
    family, model = signature >> 8 & 0xF, signature >> 4 & 0xF
    if family >= 0x6:
        model |= signature >> 12 & 0xF0
    if family == 0xF:
        family += signature >> 20 & 0xFF
    return Cpu(
        architecture="x86-64",
        vendor=vendor.decode(errors="replace"),
        family=family,
        model=model,
        brand=brand.value.decode(errors="replace").strip(),
        features=frozenset(name for bit, name in enumerate(names) if feature_bits >> bit & 1),
    )
