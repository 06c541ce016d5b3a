"""Small hand-made routines, output folders and CPUs for the tests of bench/ and the C library."""

import hashlib
import json
import sys

import pytest

from forge25519.bench.cpu import host_cpu
from forge25519.gen.cli.main import main
from forge25519.verify.objects import load_function
from forge25519.verify.toolchain import TARGETS, Toolchain

HOST = host_cpu().architecture
needs_x86 = pytest.mark.skipif(HOST != "x86-64", reason="the CPU is not x86-64")

API = {
    f"forge25519_{name}"
    for name in (
        *("x25519", "x25519_base", "ed25519_keypair", "ed25519_sign", "ed25519_verify"),
        *("x25519_batch", "x25519_base_batch", "ed25519_sign_batch", "ed25519_verify_batch"),
        *("model", "engine", "hash", "force"),
    )
}

INTEL, AMD = "GenuineIntel", "AuthenticAMD"
ADX = ["adx", "bmi2"]
AVX2 = ["avx", "avx2", "bmi1", "bmi2"]
AVX512 = [*AVX2, "avx512f", "avx512vl", "avx512bw", "avx512dq"]
IFMA = ["adx", *AVX512, "avx512ifma"]

_ASSEMBLED = {}
_ROUTINE = """
    .text
    .globl {name}
    .type {name}, @function
{name}:
    {landing_pad}
{body}
    ret
    .section .note.GNU-stack, "", @progbits
    .section .note.gnu.property, "a"
    .balign 8
    .long 4, 16, 5
    .asciz "GNU"
    .long {protection}, 0
"""
_HARDENING = {
    "x86-64": {"landing_pad": "endbr64", "protection": "0xc0000002, 4, 3"},
    "aarch64": {"landing_pad": "hint #34", "protection": "0xc0000000, 4, 1"},
}
_FAKE_CPU = """
#include <stdint.h>
struct cpuid_leaf {{ uint32_t eax, ebx, ecx, edx; }};
static inline struct cpuid_leaf cpuid(uint32_t number) {{
    if (number == 0) return (struct cpuid_leaf){{{last_leaf}, {vendor[0]}, {vendor[2]}, {vendor[1]}}};
    if (number == 1) return (struct cpuid_leaf){{{signature}, 0, {osxsave} << 27 | {avx} << 28, 1 << 26}};
    return (struct cpuid_leaf){{0, number == 7 ? {leaf7}u : 0, 0, 0}};
}}
static inline uint32_t xcr0(void) {{ return {xcr0}; }}
"""
_LEAF7_EBX = {"bmi1": 3, "avx2": 5, "bmi2": 8, "adx": 19}
_LEAF7_EBX |= {"avx512f": 16, "avx512dq": 17, "avx512ifma": 21, "avx512bw": 30, "avx512vl": 31}


def for_host(*, x86, arm):
    return arm if HOST == "aarch64" else x86


def routine(name, body, isa=HOST):
    """The text of a .S file with a landing pad and the notes that generated files have."""
    return _ROUTINE.format(name=name, body=body, **_HARDENING[isa])


def write_model(out, model, bodies, engine="baseline", features=(), vendor=None, folder=None, **facts):
    """Lay out `{kernel name: instructions}` as `generate` would. `facts` go into the manifest."""
    isa = facts.setdefault("isa", HOST)
    folder = out / (folder or model)
    folder.mkdir(parents=True)
    kernels = {}
    for name, body in bodies.items():
        source = routine(name, body, isa).encode()
        (folder / f"{name}.S").write_bytes(source)
        if (source, isa) not in _ASSEMBLED:
            _ASSEMBLED[source, isa] = load_function(
                folder / f"{name}.S", name, Toolchain(target=TARGETS[isa])
            )
        digests = {
            "sha256": _ASSEMBLED[source, isa].sha256,
            "source_sha256": hashlib.sha256(source).hexdigest(),
        }
        kernels[name] = {"engine": engine, "features": list(features), "stack": 0, **digests}
    manifest = {"version": 1, "model": model, "vendor": vendor, "kernels": kernels, **facts}
    (folder / "manifest.json").write_text(json.dumps(manifest))


def fake_cpu(folder, vendor=INTEL, features=(), xcr0=0xE7, osxsave=True, last_leaf=13, signature=0):
    """Compiler flags under which the detection code sees this CPU."""
    words = [int.from_bytes(vendor[start : start + 4].encode(), "little") for start in (0, 4, 8)]
    leaf7 = sum(1 << _LEAF7_EBX[feature] for feature in {*features} - {"avx"})
    facts = {"xcr0": xcr0, "osxsave": int(osxsave), "last_leaf": last_leaf, "signature": signature}
    (folder / "x86_identify.h").write_text(
        _FAKE_CPU.format(vendor=words, leaf7=leaf7, avx=int("avx" in features), **facts)
    )
    return [f"-I{folder}"]


def run_command(monkeypatch, capsys, *arguments):
    """Run `forge25519 arguments...` in this process: its exit status, standard output and standard error."""
    monkeypatch.setattr(sys, "argv", ["forge25519", *map(str, arguments)])
    with pytest.raises(SystemExit) as stopped:
        main()
    return stopped.value.code, *capsys.readouterr()
