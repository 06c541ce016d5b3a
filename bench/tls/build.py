"""Builds the C glue, and AWS-LC under it: stock, or after a function has patched its source."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from forge25519.bench.cache import cached_file
from forge25519.bench.peers import crate_source, crate_version
from forge25519.verify.toolchain import run

TOOLS = "cargo", "cc", "c++", "cmake", "ninja"
_C_FLAGS = "-O2", "-Wall", "-fPIC", "-pthread", "-D_GNU_SOURCE"
_CMAKE_FLAGS = (
    *("-GNinja", "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_C_COMPILER=cc", "-DCMAKE_CXX_COMPILER=c++"),
    *("-DBUILD_TESTING=OFF", "-DBUILD_TOOL=OFF", "-DDISABLE_GO=ON", "-DDISABLE_PERL=ON"),
    "-DENABLE_SOURCE_MODIFICATION=OFF",
    "-DDISABLE_CPU_JITTER_ENTROPY=ON",  # seeding from it would stall some handshake for milliseconds
)


@dataclass(frozen=True)
class Patch:
    """A change to AWS-LC. Both functions are given a scratch copy of its source tree."""

    apply: Callable[[Path], object]  # changes the copy; called only if there is no such build yet
    fingerprint: Callable[[Path], str]  # differs whenever the change would


def relay_library() -> Path:
    """The shared library made from relay.c."""
    source = Path(__file__).with_name("relay.c")

    def build(product: Path) -> None:
        run(["cc", *_C_FLAGS, "-shared", source, "-o", product])

    return cached_file("relay.so", [source.read_bytes(), _compiler().encode()], build)


def endpoints_library(patch: Patch | None = None) -> Path:
    """The shared library made from endpoints.c, with its own hidden copy of libssl and libcrypto."""
    source = Path(__file__).with_name("endpoints.c")
    setup = f"{crate_version('aws-lc-sys')} {_compiler()} {_CMAKE_FLAGS}".encode()
    ingredients = [source.read_bytes(), setup]
    if patch:
        with _copy_of_aws_lc() as tree:
            ingredients.append(patch.fingerprint(tree).encode())

    def build(product: Path) -> None:
        # Every variant is built in one place, so ninja compiles only what differs from the last.
        lock = cached_file("aws-lc.lock", [setup], Path.touch)
        sources, objects = lock.with_suffix("") / "source", lock.with_suffix("") / "objects"
        with _copy_of_aws_lc() as tree, lock.open() as held:
            if patch:
                patch.apply(tree)
            fcntl.flock(held, fcntl.LOCK_EX)
            _mirror(tree, sources)
            run(["cmake", "-S", sources, "-B", objects, *_CMAKE_FLAGS])
            # ninja reports the compiler's errors on standard output.
            jobs = f"-j{len(os.sched_getaffinity(0))}"
            run(["sh", "-c", 'exec ninja "$@" >&2', "sh", "--quiet", jobs, "-C", objects, "ssl", "crypto"])
            glue = product.with_suffix(".o")
            run(["cc", *_C_FLAGS, "-isystem", sources / "include", "-c", source, "-o", glue])
            archives = objects / "ssl/libssl.a", objects / "crypto/libcrypto.a"
            hidden = "-Wl,--exclude-libs,ALL,--gc-sections,--no-undefined"
            run(["c++", "-shared", "-pthread", hidden, glue, *archives, "-o", product])

    return cached_file("endpoints.so", ingredients, build)


def _compiler() -> str:
    return run(["cc", "--version"]) + run(["cc", "-dumpmachine"])


@contextmanager
def _copy_of_aws_lc() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="forge25519-") as scratch:
        yield shutil.copytree(crate_source("aws-lc-sys") / "aws-lc", Path(scratch, "aws-lc"))


def _mirror(original: Path, copy: Path) -> None:
    """Make `copy` hold the same files. Those that are already right keep their dates."""
    wanted, present = (
        {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}
        for root in (original, copy)
    )
    for name in present.keys() - wanted.keys():
        (copy / name).unlink()
    for name, content in wanted.items():
        if present.get(name) != content:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_bytes(content)
