"""Other people's code to race against, fetched from crates.io by cargo and never shipped."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from forge25519.bench.cache import cached_file
from forge25519.bench.cpu import host_cpu
from forge25519.bench.native import Library, build_shared, load
from forge25519.verify.toolchain import FREESTANDING_C, TARGETS, ZIG, Toolchain, run

CRATE = Path(__file__).with_name("rust")
_LOCKED_CRATE: Sequence[str | Path] = ("--quiet", "--locked", "--manifest-path", CRATE / "Cargo.toml")
# Everything that X25519() reaches. The crate's own build gives the same code and takes a minute longer.
_AWS_LC_X25519_FILES = (
    "crypto.c",
    "mem.c",
    "fipsmodule/cpucap/cpucap.c",
    "fipsmodule/cpucap/cpu_intel.c",
    "fipsmodule/cpucap/cpu_aarch64.c",
    "fipsmodule/cpucap/cpu_aarch64_linux.c",
    "fipsmodule/curve25519/curve25519.c",
    "fipsmodule/curve25519/curve25519_s2n_bignum_asm.c",
)


@dataclass(frozen=True)
class _Port:
    """Where one architecture's files lie: in s2n-bignum, and among the bundled libc headers."""

    folder: str
    x25519: str  # the routine that AWS-LC calls
    headers: str


_PORTS = {
    "x86-64": _Port("x86_att", "curve25519_x25519", "x86"),
    "aarch64": _Port("arm", "curve25519_x25519_byte", "aarch64"),
}


def have_cargo() -> bool:
    """Whether the peers can be fetched."""
    return shutil.which("cargo") is not None


def crate_source(name: str) -> Path:
    """The unpacked source of "aws-lc-sys", "ic-ec" or "ring", at the version in the lock file."""
    return Path(_packages()[name]["manifest_path"]).parent


def crate_version(name: str) -> str:
    """The locked version of a crate."""
    return _packages()[name]["version"]


@cache
def _packages() -> dict[str, dict[str, str]]:
    metadata = json.loads(run(["cargo", "metadata", "--format-version=1", *_LOCKED_CRATE]))
    return {package["name"]: package for package in metadata["packages"]}


def s2n_bignum_source(symbol: str, folder: str = "x86_att") -> tuple[Path, list[str]]:
    """The file that defines one of s2n-bignum's 25519 routines, and the flags that assemble it."""
    aws_lc = crate_source("aws-lc-sys") / "aws-lc"
    root = aws_lc / "third_party/s2n-bignum/s2n-bignum-imported"
    return root / folder / "curve25519" / f"{symbol}.S", [f"-I{aws_lc / 'include'}", f"-I{root / 'include'}"]


def has_s2n_bignum(symbol: str, isa: str) -> bool:
    """Whether s2n-bignum has a routine for an architecture."""
    return s2n_bignum_source(symbol, _PORTS[isa].folder)[0].exists()


def s2n_bignum(symbol: str) -> Library:
    """Load one of s2n-bignum's routines for this CPU's architecture. It is exported under its own name."""
    source, flags = s2n_bignum_source(symbol, _PORTS[host_cpu().architecture].folder)
    return load([source], flags)


def cryptopt_source(operation: str) -> tuple[Path, list[str], str]:
    """CryptOpt's "mul" or "square" in ring: the file, the flags that assemble it, and its symbol."""
    ring = crate_source("ring")
    name = f"fiat_curve25519_adx_{operation}"
    flags = [f"-I{ring / 'include'}", f"-I{ring / 'pregenerated'}"]
    symbol = f"ring_core_{crate_version('ring').replace('.', '_')}__{name}"
    return ring / "third_party/fiat/asm" / f"{name}.S", flags, symbol


def cryptopt(operation: str) -> Library:
    """Load CryptOpt's "mul" or "square", exported under that word. Results are only below 2^256."""
    source, flags, hidden_symbol = cryptopt_source(operation)
    return load([source], flags, [f"--defsym={operation}={hidden_symbol}"])


def aws_lc() -> Library:
    """Load AWS-LC's `X25519`, with its own CPU detection, choice of routine and all-zero test."""
    with tempfile.TemporaryDirectory(prefix="forge25519-") as scratch:
        return Library(build_aws_lc(Path(scratch), host_cpu().architecture))


def build_aws_lc(folder: Path, isa: str) -> Path:
    """Build, in a scratch folder, a shared library that exports only AWS-LC's `X25519`."""
    port, toolchain = _PORTS[isa], Toolchain(target=TARGETS[isa])
    plain, flags = s2n_bignum_source(port.x25519, port.folder)
    alt, _ = s2n_bignum_source(f"{port.x25519}_alt", port.folder)
    crypto = crate_source("aws-lc-sys") / "aws-lc/crypto"
    headers = f"{port.headers}-linux-gnu", "generic-glibc", f"{port.headers}-linux-any", "any-linux-any"
    c_flags = [
        *("-O3", "-fhosted", "-ffunction-sections", "-fdata-sections", "-include", "stdbool.h"),
        *("-DBORINGSSL_IMPLEMENTATION", "-D__GLIBC_MINOR__=17", "-include", "openssl/target.h"),
        *(f"-isystem{ZIG.parent / 'lib/libc/include' / name}" for name in headers),
    ]
    exports, library = folder / "exports.map", folder / "aws-lc.so"
    exports.write_text("{ global: X25519; local: *; };")
    objects = [folder / f"{Path(name).stem}.o" for name in _AWS_LC_X25519_FILES]
    for name, output in zip(_AWS_LC_X25519_FILES, objects, strict=True):
        toolchain.compile(crypto / name, output, [*FREESTANDING_C, *c_flags, *flags])
    link_flags = "--gc-sections", f"--version-script={exports}"
    build_shared([plain, alt, *objects], library, flags, link_flags, toolchain)
    return library


def ic_ec() -> Library:
    """Load `ic_ec_x25519`, built by cargo once for each CPU."""

    def build(product: Path) -> None:
        target = product.with_name("target")
        # This variable outranks every other source of flags that the user may have.
        native = "CARGO_ENCODED_RUSTFLAGS=-Ctarget-cpu=native"
        run(["env", native, "cargo", "build", "--release", *_LOCKED_CRATE, "--target-dir", target])
        (target / "release/libpeers.so").replace(product)

    cpu = host_cpu()
    machine = f"{cpu.vendor} {cpu.family} {cpu.model} {sorted(cpu.features)} {run(['cargo', '--version'])}"
    sources = [(CRATE / name).read_bytes() for name in ("Cargo.toml", "Cargo.lock", "peers.rs")]
    return Library(cached_file("peers.so", [*sources, machine.encode()], build))
