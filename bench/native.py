"""Loads assembly into this process, to be called, timed and patched."""

import ctypes
import mmap
import os
import platform
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Self

from forge25519 import templates
from forge25519.bench.cache import cached_file
from forge25519.verify.errors import InputError
from forge25519.verify.toolchain import FREESTANDING_C, Toolchain, link_shared

ELEMENT_BYTES = 32
HOST_TOOLCHAIN = Toolchain(target=f"{platform.machine()}-linux-gnu")
LIBRARY_SOURCES = Path(templates.__file__).with_name("library")

libc = ctypes.CDLL(None, use_errno=True)


class Elements:
    """Page-aligned memory holding 256-bit integers, each as four little-endian words."""

    def __init__(self, values: Sequence[int]) -> None:
        self._memory = mmap.mmap(-1, ELEMENT_BYTES * len(values), flags=mmap.MAP_PRIVATE)
        self._memory.write(b"".join(value.to_bytes(ELEMENT_BYTES, "little") for value in values))
        self._start = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))

    def __len__(self) -> int:
        return len(self._memory) // ELEMENT_BYTES

    def __getitem__(self, index: int) -> int:
        return int.from_bytes(ctypes.string_at(self.address(index), ELEMENT_BYTES), "little")

    def address(self, index: int = 0) -> int:
        """Where an element lies, for as long as this object lives."""
        return self._start + ELEMENT_BYTES * range(len(self))[index]


class Word(int):
    """An argument that is passed by value, where a plain int is passed as a pointer to four words."""


class Upper(int):
    """Four more words of the argument before, which every layout puts right behind those."""


def function_at(address: int) -> Callable[..., int]:
    """The routine at an address, as a function of up to six words that returns one."""
    routine = ctypes.CFUNCTYPE(ctypes.c_uint64, *[ctypes.c_uint64] * 6)(address)
    return lambda *words: int(routine(*words, *[0] * (6 - len(words))))


def flush_code(address: int, size: int) -> None:
    """Make this thread run the bytes just written there. Arm's instruction cache does not watch stores."""
    _clear_cache()(address, address + size)


@cache
def _clear_cache() -> Callable[[int, int], None]:
    # Z3 needs this library too. On x86 the function is empty.
    prototype = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
    return prototype(("__clear_cache", ctypes.CDLL("libgcc_s.so.1")))


def evaluate(address: int, *inputs: int) -> int:
    """Call `routine(out, inputs...)` on 256-bit integers and return `out`."""
    memory = Elements([0, *inputs])
    words = [x if isinstance(x, Word) else memory.address(i) for i, x in enumerate(inputs, start=1)]
    function_at(address)(memory.address(0), *words)
    return memory[0]


class Library:
    """A shared library in this process. Its addresses are valid until `close`, or the end of a `with`."""

    def __init__(self, path: Path) -> None:
        try:
            self._loaded: ctypes.CDLL | None = ctypes.CDLL(str(path.absolute()))
        except OSError as error:
            raise InputError(f"cannot load {error}; running code needs Linux and code for its CPU") from error
        self._writable_pages: set[int] = set()

    def address(self, symbol: str) -> int:
        """Where an exported symbol lies."""
        if self._loaded is None:
            raise ValueError("the library is closed")
        try:
            return ctypes.addressof(ctypes.c_char.in_dll(self._loaded, symbol))
        except ValueError as error:
            raise InputError(f"no global symbol {symbol} in the loaded code; check its name") from error

    def exports(self, symbol: str) -> bool:
        """Whether the symbol is there."""
        return hasattr(self._loaded, symbol)

    def function(self, symbol: str) -> Callable[..., int]:
        """An exported routine, as a function of up to six words that returns one."""
        return function_at(self.address(symbol))

    def evaluate(self, symbol: str, *inputs: int) -> int:
        """Call `symbol(out, inputs...)` on 256-bit integers and return `out`."""
        return evaluate(self.address(symbol), *inputs)

    def read(self, address: int, size: int) -> bytes:
        """The bytes now at an address."""
        return ctypes.string_at(address, size)

    def patch(self, address: int, data: bytes) -> None:
        """Overwrite this process's copy of the code."""
        for page in range(address & -mmap.PAGESIZE, address + len(data), mmap.PAGESIZE):
            if page not in self._writable_pages:
                access = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
                if libc.mprotect(ctypes.c_void_p(page), ctypes.c_size_t(mmap.PAGESIZE), access):
                    reason = os.strerror(ctypes.get_errno())
                    raise InputError(f"cannot make code writable: {reason}; tune where the system allows it")
                self._writable_pages.add(page)
        ctypes.memmove(address, data, len(data))
        flush_code(address, len(data))

    def close(self) -> None:
        """Unload the library."""
        if self._loaded is not None:
            libc.dlclose(ctypes.c_void_p(self._loaded._handle))
            self._loaded = None
            self._writable_pages.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def build_shared(
    files: Sequence[Path],
    output: Path,
    flags: Sequence[str] = (),
    link_flags: Sequence[str] = (),
    toolchain: Toolchain = HOST_TOOLCHAIN,
) -> None:
    """Link .S, freestanding .c, .o and .a files, leaving objects beside `output`."""
    objects = list(files)
    for index, file in enumerate(files):
        if file.suffix not in (".o", ".a"):
            objects[index] = output.with_name(f"{index}.o")
            language_flags = FREESTANDING_C if file.suffix == ".c" else ()
            toolchain.compile(file, objects[index], [*language_flags, *flags])
    # separate-code starts the text on a page, so every first routine gets the same alignment.
    link_shared(objects, output, ["-Bsymbolic", "-z", "separate-code", *link_flags])


def load(files: Sequence[Path], flags: Sequence[str] = (), link_flags: Sequence[str] = ()) -> Library:
    """Build .S, .c and .o files into one library and load it. Nothing stays on disk."""
    with tempfile.TemporaryDirectory(prefix="forge25519-") as scratch:
        build_shared(files, Path(scratch, "code.so"), flags, link_flags)
        return Library(Path(scratch, "code.so"))


@cache
def harness(name: str) -> Library:
    """One of the C files in harness/, compiled once for each user."""
    source = Path(__file__).with_name("harness") / f"{name}.c"
    texts = [path.read_bytes() for path in (source, Path(__file__), *sorted(LIBRARY_SOURCES.glob("*.h")))]
    ingredients = [*texts, f"{HOST_TOOLCHAIN} {version('ziglang')}".encode()]
    flags = [f"-I{LIBRARY_SOURCES}"]
    return Library(cached_file(f"{name}.so", ingredients, lambda path: build_shared([source], path, flags)))
