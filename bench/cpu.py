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
_ARM_CPU = struct.Struct("<III")
# As lscpu spells them.
_ARM_IMPLEMENTERS = {
    0x41: "ARM",
    0x43: "Cavium",
    0x46: "FUJITSU",
    0x48: "HiSilicon",
    0x4E: "NVIDIA",
    0x51: "Qualcomm",
    0x61: "Apple",
    0x6D: "Microsoft",
    0xC0: "Ampere",
}


@dataclass(frozen=True)
class Cpu:
    """A processor. Features have Linux's flag names.

    Family and model are the displayed values on x86, and MIDR's implementer and part number on Arm.
    """

    architecture: str
    vendor: str
    family: int
    model: int
    brand: str
    features: frozenset[str]

    @property
    def identity(self) -> str:
        """What a model's `cpus` would have to list, in the vendor's own terms."""
        if self.architecture != "aarch64":
            return f"{self.vendor} family {self.family} model {self.model}"
        if not self.family:
            return "a core whose MIDR cannot be read"
        return f"{self.vendor} implementer {self.family:#x} part {self.model:#x}".lstrip()


@cache
def host_cpu() -> Cpu:
    """The CPU that this process runs on."""
    machine = platform.machine().lower()
    architecture = _ARCHITECTURES.get(machine, machine)
    if machine == "aarch64":  # Linux's name; other systems cannot load the probe
        return read_arm(harness("probe"))
    if architecture != "x86-64":
        return Cpu(architecture, vendor="", family=0, model=0, brand=architecture, features=frozenset())
    return read_x86(harness("probe"))


def read_arm(probe: Library) -> Cpu:
    """Ask a build of harness/probe.c. Where cores differ, the answer is the one that runs this call."""
    record = ctypes.create_string_buffer(_ARM_CPU.size)
    probe.function("detect")(ctypes.addressof(record))
    return arm_cpu(*_ARM_CPU.unpack(record.raw))


def arm_cpu(midr: int, implementer: int, part: int) -> Cpu:
    """The core that the probe describes. It has no features, as all generated code is Armv8.0."""
    brand = f"Arm64, MIDR {midr:#010x}" if midr else "Arm64"
    return Cpu("aarch64", _ARM_IMPLEMENTERS.get(implementer, ""), implementer, part, brand, frozenset())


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
