"""Builds the C glue, and AWS-LC under it: stock, or after a function has patched its source."""

import fcntl
import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from forge25519.bench.cache import cached_file
from forge25519.bench.peers import crate_source, crate_version
from forge25519.verify.toolchain import run

# Changes, in place, a copy of AWS-LC's source tree.
Patch = Callable[[Path], object]

TOOLS = "cargo", "cc", "c++", "cmake", "ninja"
_C_FLAGS = "-O2", "-Wall", "-fPIC", "-pthread", "-D_GNU_SOURCE"
_CMAKE_FLAGS = (
    *("-GNinja", "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_C_COMPILER=cc", "-DCMAKE_CXX_COMPILER=c++"),
    *("-DBUILD_TESTING=OFF", "-DBUILD_TOOL=OFF", "-DDISABLE_GO=ON", "-DDISABLE_PERL=ON"),
    "-DENABLE_SOURCE_MODIFICATION=OFF",
    "-DDISABLE_CPU_JITTER_ENTROPY=ON",  # seeding from it would stall some handshake for milliseconds
)


def relay_library() -> Path:
    """The shared library made from relay.c."""
    source = Path(__file__).with_name("relay.c")

    def build(product: Path) -> None:
        run(["cc", *_C_FLAGS, "-shared", source, "-o", product])

    return cached_file("relay.so", [source.read_bytes(), _compiler().encode()], build)


def endpoints_library(patch: Patch | None = None) -> Path:
    """The shared library made from endpoints.c, with its own hidden copy of libssl and libcrypto."""
    source = Path(__file__).with_name("endpoints.c")
    stock = _read_tree(crate_source("aws-lc-sys") / "aws-lc")
    tree = _patched(stock, patch) if patch else stock
    setup = f"{crate_version('aws-lc-sys')} {_compiler()} {_CMAKE_FLAGS}".encode()
    changes = [part for name in tree if tree[name] != stock.get(name) for part in (bytes(name), tree[name])]

    def build(product: Path) -> None:
        # Every variant is built in one place, so ninja compiles only what differs from the last.
        lock = cached_file("aws-lc.lock", [setup], Path.touch)
        sources, objects = lock.with_suffix("") / "source", lock.with_suffix("") / "objects"
        with lock.open() as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            _write_tree(sources, tree)
            run(["cmake", "-S", sources, "-B", objects, *_CMAKE_FLAGS])
            # ninja reports the compiler's errors on standard output.
            jobs = f"-j{len(os.sched_getaffinity(0))}"
            run(["sh", "-c", 'exec ninja "$@" >&2', "sh", "--quiet", jobs, "-C", objects, "ssl", "crypto"])
            glue, archives = (
                product.with_suffix(".o"),
                (objects / "ssl/libssl.a", objects / "crypto/libcrypto.a"),
            )
            run(["cc", *_C_FLAGS, "-isystem", sources / "include", "-c", source, "-o", glue])
            hidden = "-Wl,--exclude-libs,ALL,--gc-sections,--no-undefined"
            run(["c++", "-shared", "-pthread", hidden, glue, *archives, "-o", product])

    return cached_file("endpoints.so", [source.read_bytes(), setup, *changes], build)


def _compiler() -> str:
    return run(["cc", "--version"]) + run(["cc", "-dumpmachine"])


def _patched(stock: Mapping[Path, bytes], patch: Patch) -> dict[Path, bytes]:
    with tempfile.TemporaryDirectory(prefix="forge25519-") as scratch:
        _write_tree(Path(scratch), stock)
        patch(Path(scratch))
        return _read_tree(Path(scratch))


def _read_tree(root: Path) -> dict[Path, bytes]:
    return {path.relative_to(root): path.read_bytes() for path in sorted(root.rglob("*")) if path.is_file()}


def _write_tree(root: Path, tree: Mapping[Path, bytes]) -> None:
    """Make a folder hold exactly these files. Those that are already right keep their dates."""
    present = _read_tree(root)
    for name in present.keys() - tree.keys():
        (root / name).unlink()
    for name, content in tree.items():
        if present.get(name) != content:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
