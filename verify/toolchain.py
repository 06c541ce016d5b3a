"""Runs the compiler: the Clang inside the ziglang package, or another that the user names."""

import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import ziglang

from forge25519.verify.errors import InputError

ZIG = Path(ziglang.__file__).with_name("zig")
TARGETS = {"x86-64": "x86_64-linux-gnu", "aarch64": "aarch64-linux-gnu"}
# For C that needs only the compiler's own headers, so that a machine with no libc headers builds it.
FREESTANDING_C = ("-O2", "-fPIC", "-ffreestanding", "-nostdinc", f"-isystem{ZIG.parent / 'lib' / 'include'}")


def run(command: Sequence[str | Path]) -> str:
    """Run a tool and return its standard output; a failure carries the tool's own message."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}; install it or name another") from error
    if done.returncode:
        raise InputError(done.stderr.strip() or f"{command[0]} exited with status {done.returncode}")
    return done.stdout


@dataclass(frozen=True)
class Toolchain:
    """A C compiler driver. `cc` is a command line such as "gcc"; None is the bundled Clang."""

    cc: str | None = None
    target: str = "x86_64-linux-gnu"

    def compile(self, source: Path, output: Path, flags: Sequence[str] = ()) -> None:
        """Turn one .S or freestanding .c file into an object."""
        # `zig clang` is the bare driver: unlike `zig cc` it keeps no cache and builds no libc.
        driver: list[str | Path] = (
            [*shlex.split(self.cc)] if self.cc else [ZIG, "clang", "-target", self.target]
        )
        run([*driver, *flags, "-c", source.absolute(), "-o", output.absolute()])


def link_shared(objects: Sequence[Path], output: Path, flags: Sequence[str] = ()) -> None:
    """Link ELF objects into a shared library, with no start files and no libc."""
    run([ZIG, "ld.lld", "-shared", *flags, *(path.absolute() for path in objects), "-o", output.absolute()])


def archive(objects: Sequence[Path], output: Path) -> None:
    """Write a new static library whose bytes depend only on its members."""
    run([ZIG, "ar", "rcsD", output.absolute(), *(path.absolute() for path in objects)])
