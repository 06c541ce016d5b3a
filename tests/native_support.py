"""Small hand-made routines, output folders and CPUs for the tests of bench/ and the C library."""

import hashlib
import json
import sys

import pytest

from forge25519.bench.cpu import host_cpu
from forge25519.gen.cli.main import main
from forge25519.verify.objects import load_function
from forge25519.verify.toolchain import Toolchain

needs_x86 = pytest.mark.skipif(host_cpu().architecture != "x86-64", reason="the CPU is not x86-64")

INTEL, AMD = "GenuineIntel", "AuthenticAMD"
ADX = ["adx", "bmi2"]
IFMA = [*ADX, "avx512f", "avx512ifma"]

_ROUTINE = """
    .text
    .globl {name}
    .type {name}, @function
{name}:
    endbr64
{body}
    ret
    .section .note.GNU-stack, "", @progbits
    .section .note.gnu.property, "a"
    .balign 8
    .long 4, 16, 5
    .asciz "GNU"
    .long 0xc0000002, 4, 3, 0
"""
_FAKE_CPU = """
#include <stdint.h>
struct cpuid_leaf {{ uint32_t eax, ebx, ecx, edx; }};
static inline struct cpuid_leaf cpuid(uint32_t number) {{
    if (number == 0) return (struct cpuid_leaf){{{last_leaf}, {vendor[0]}, {vendor[2]}, {vendor[1]}}};
    if (number == 1) return (struct cpuid_leaf){{{signature}, 0, {osxsave} << 27, 1 << 26}};
    return (struct cpuid_leaf){{0, number == 7 ? {leaf7}u : 0, 0, 0}};
}}
static inline uint32_t xcr0(void) {{ return {xcr0}; }}
"""
_LEAF7_EBX = {"bmi2": 8, "avx512f": 16, "adx": 19, "avx512ifma": 21}


def routine(name, body):
    """The text of a .S file with a landing pad and the notes that generated files have."""
    return _ROUTINE.format(name=name, body=body)


def write_model(out, model, bodies, engine="baseline", features=(), vendor=None, folder=None):
    """Lay out `{kernel name: instructions}` as `generate` would."""
    folder = out / (folder or model)
    folder.mkdir(parents=True)
    kernels = {}
    for name, body in bodies.items():
        source = routine(name, body).encode()
        (folder / f"{name}.S").write_bytes(source)
        assembled = load_function(folder / f"{name}.S", name, Toolchain())
        digests = {"sha256": assembled.sha256, "source_sha256": hashlib.sha256(source).hexdigest()}
        kernels[name] = {"engine": engine, "features": list(features), **digests}
    manifest = {"version": 1, "model": model, "isa": "x86-64", "vendor": vendor, "kernels": kernels}
    (folder / "manifest.json").write_text(json.dumps(manifest))


def fake_cpu(folder, vendor=INTEL, features=(), xcr0=0xE7, osxsave=True, last_leaf=13, signature=0):
    """Compiler flags under which the detection code sees this CPU."""
    words = [int.from_bytes(vendor[start : start + 4].encode(), "little") for start in (0, 4, 8)]
    leaf7 = sum(1 << _LEAF7_EBX[feature] for feature in features)
    facts = {"xcr0": xcr0, "osxsave": int(osxsave), "last_leaf": last_leaf, "signature": signature}
    (folder / "x86_identify.h").write_text(_FAKE_CPU.format(vendor=words, leaf7=leaf7, **facts))
    return [f"-I{folder}"]


def run_command(monkeypatch, capsys, *arguments):
    """Run `forge25519 arguments...` in this process: its exit status, standard output and standard error."""
    monkeypatch.setattr(sys, "argv", ["forge25519", *map(str, arguments)])
    with pytest.raises(SystemExit) as stopped:
        main()
    return stopped.value.code, *capsys.readouterr()
