"""The library built from the committed kernels, and a way to run cases through it."""

import ctypes
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from gen_support import COMMITTED, ROOT, model
from native_support import HOST

from forge25519.bench.cases import Layout
from forge25519.bench.native import Library
from forge25519.gen import library
from forge25519.gen.files import install
from forge25519.gen.variants import HASHES, read_variants

OUT = ROOT / "out"
_FOLDERS = []


def choices(isa):
    """Names to force, which between them run every model and every hash."""
    models = [name for name in COMMITTED if model(name).isa == isa]
    return [*models, *(f"sha512-{each.name}" for each in HASHES[isa][1:])]


@cache
def built(isa=HOST):
    """A folder with both libraries and the header."""
    _FOLDERS.append(folder := TemporaryDirectory())
    install(Path(folder.name), library.compile_library(read_variants(OUT, isa)))
    return Path(folder.name)


def force(loaded, name):
    text = ctypes.create_string_buffer(name.encode())
    if not ctypes.c_int(loaded.function("forge25519_force")(ctypes.addressof(text))).value:
        pytest.skip(f"the CPU lacks a feature that {name} needs")
    return loaded


def forced(name):
    """This process's copy of the library, with that choice."""
    return force(Library(built() / library.SHARED_LIBRARY), name)


def faults(loaded, cases_by_call, symbol="forge25519_{}".format):
    found = []
    for call, cases in cases_by_call.items():
        routine, layout = loaded.function(symbol(call)), Layout(cases)
        for index, row in enumerate(layout.rows):
            layout.clear_outputs()
            if fault := layout.fault(index, routine(*row)):
                found.append(f"{call}, case {index}: {fault}")
    return found
