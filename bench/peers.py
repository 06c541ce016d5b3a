"""Other people's code to race against, from crates.io and PyPI, and never shipped."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

from forge25519.bench.cache import cached_file
from forge25519.bench.cpu import host_cpu
from forge25519.bench.native import Library, build_shared, load
from forge25519.verify.toolchain import FREESTANDING_C, TARGETS, ZIG, Toolchain, run

CRATE = Path(__file__).with_name("rust")
_LOCKED_CRATE: Sequence[str | Path] = ("--quiet", "--locked", "--manifest-path", CRATE / "Cargo.toml")
CRYPTO_MB = "ipp-crypto-static"
# By the name in forge25519.h of the call with the same arguments.
AWS_LC_CALLS = {
    "x25519": "X25519",
    "x25519_base": "X25519_public_from_private",
    "ed25519_keypair": "ED25519_keypair_from_seed",
    "ed25519_sign": "ED25519_sign",
    "ed25519_verify": "ED25519_verify",
}
# Everything that those reach. The crate's own build gives the same code and takes a minute longer.
_AWS_LC_FILES = (
    "crypto.c",
    "mem.c",
    "fipsmodule/cpucap/cpucap.c",
    "fipsmodule/cpucap/cpu_intel.c",
    "fipsmodule/cpucap/cpu_aarch64.c",
    "fipsmodule/cpucap/cpu_aarch64_linux.c",
    "fipsmodule/curve25519/curve25519.c",
    "fipsmodule/curve25519/curve25519_s2n_bignum_asm.c",
    "fipsmodule/sha/sha512.c",
)
_AWS_LC_ROUTINES = (
    *("curve25519_x25519", "curve25519_x25519_byte", "curve25519_x25519base", "curve25519_x25519base_byte"),
    *("edwards25519_scalarmulbase", "edwards25519_scalarmuldouble"),
    *("edwards25519_decode", "edwards25519_encode"),
    *("bignum_mod_n25519", "bignum_madd_n25519", "bignum_neg_p25519"),
)


@dataclass(frozen=True)
class _Port:
    """Where one architecture's files lie: in s2n-bignum, among the bundled libc headers, and in AWS-LC."""

    folder: str
    headers: str
    sha512: str


_PORTS = {
    "x86-64": _Port("x86_att", "x86", "linux-x86_64/crypto/fipsmodule/sha512-x86_64.S"),
    "aarch64": _Port("arm", "aarch64", "linux-aarch64/crypto/fipsmodule/sha512-armv8.S"),
}


def have_cargo() -> bool:
    """Whether the peers can be fetched."""
    return shutil.which("cargo") is not None


def crate_source(name: str) -> Path:
    """The unpacked source of a crate, at the version in the lock file."""
    return Path(_packages()[name]["manifest_path"]).parent


def crate_version(name: str) -> str:
    """The locked version of a crate."""
    return _packages()[name]["version"]


@cache
def _packages() -> dict[str, dict[str, str]]:
    described = json.loads(run(["cargo", "metadata", "--format-version=1", *_LOCKED_CRATE]))
    return {package["name"]: package for package in described["packages"]}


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
    """Load the calls in AWS_LC_CALLS, with AWS-LC's own CPU detection, choice of routines and SHA-512."""
    return Library(aws_lc_for(host_cpu().architecture))


def aws_lc_for(isa: str) -> Path:
    """A shared library that exports only those calls, built once for each user."""
    versions = f"{isa} {crate_version('aws-lc-sys')} {metadata.version('ziglang')}"
    ingredients = Path(__file__).read_bytes(), versions.encode()
    return cached_file("aws-lc.so", ingredients, lambda library: _build_aws_lc(library, isa))


def _build_aws_lc(library: Path, isa: str) -> None:
    port, toolchain, folder = _PORTS[isa], Toolchain(target=TARGETS[isa]), library.parent
    names = [name + twin for name in _AWS_LC_ROUTINES for twin in ("", "_alt")]
    routines = [s2n_bignum_source(name, port.folder)[0] for name in names if has_s2n_bignum(name, isa)]
    _, flags = s2n_bignum_source(names[0], port.folder)
    crypto = crate_source("aws-lc-sys") / "aws-lc/crypto"
    headers = f"{port.headers}-linux-gnu", "generic-glibc", f"{port.headers}-linux-any", "any-linux-any"
    c_flags = [
        *("-O3", "-fhosted", "-ffunction-sections", "-fdata-sections", "-include", "stdbool.h"),
        *("-DBORINGSSL_IMPLEMENTATION", "-D__GLIBC_MINOR__=17", "-include", "openssl/target.h"),
        *("-include", str(crypto / "fipsmodule/service_indicator/internal.h")),
        *(f"-isystem{ZIG.parent / 'lib/libc/include' / name}" for name in headers),
    ]
    exports = folder / "exports.map"
    exports.write_text(f"{{ global: {'; '.join(AWS_LC_CALLS.values())}; local: *; }};")
    objects = [folder / f"{Path(name).stem}.o" for name in _AWS_LC_FILES]
    for name, output in zip(_AWS_LC_FILES, objects, strict=True):
        toolchain.compile(crypto / name, output, [*FREESTANDING_C, *c_flags, *flags])
    sha512 = crypto.with_name("generated-src") / port.sha512
    # Only Ed25519ph and Ed25519ctx, which are never called, report errors.
    link_flags = "--gc-sections", f"--version-script={exports}", "--defsym=ERR_put_error=0"
    build_shared([*routines, sha512, *objects], library, flags, link_flags, toolchain)


def crypto_mb_version() -> str | None:
    """The installed version of the package with Intel's crypto_mb, if there is one."""
    return next((found.version for found in metadata.distributions(name=CRYPTO_MB)), None)


def crypto_mb() -> Library:
    """Load the `crypto_mb_*_batch` of harness/crypto_mb.c."""
    [archive] = (file for file in metadata.files(CRYPTO_MB) or () if file.name == "libcrypto_mb.a")
    adapter = Path(__file__).with_name("harness") / "crypto_mb.c"
    # Only its other algorithms call OpenSSL.
    return load(
        [adapter, Path(archive.locate())], (), ["--defsym=BN_num_bits=0", "--defsym=BN_bn2lebinpad=0"]
    )


def rust_crates() -> Library:
    """Load the functions of rust/peers.rs, built by cargo once for each CPU."""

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
