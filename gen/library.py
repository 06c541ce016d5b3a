"""Builds libforge25519 from the proved kernels of every model, with a dispatcher that picks among them."""

import ctypes
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

import jinja2

from forge25519.bench.cpu import host_cpu
from forge25519.bench.generated import Kernel, read_kernels
from forge25519.bench.native import LIBRARY_SOURCES, Library
from forge25519.gen.files import install
from forge25519.gen.variants import KERNELS, OPTIONAL_KERNELS, Variant, read_variants
from forge25519.verify.errors import InputError, unknown
from forge25519.verify.objects import load_function
from forge25519.verify.toolchain import FREESTANDING_C, TARGETS, Toolchain, archive, link_shared

SHARED_LIBRARY = "libforge25519.so"
STATIC_LIBRARY = "libforge25519.a"

_DISPATCHER = "dispatch.c"
_X25519_SOURCES = _DISPATCHER, "sha512.c", "wipe.c", "x25519.c"
_GLUE_FLAGS = (
    *FREESTANDING_C,
    *("-std=c23", "-Wall", "-Wextra", "-Werror"),
    *("-fasynchronous-unwind-tables", "-fstack-clash-protection", f"-I{LIBRARY_SOURCES}"),
)
_LINK_FLAGS = (
    f"-soname={SHARED_LIBRARY}",
    f"--version-script={LIBRARY_SOURCES / 'exports.map'}",
    *("--fatal-warnings", "--eh-frame-hdr", "--build-id"),
    *("-z", "now", "-z", "separate-code"),
    *("--icf=all", "--ignore-data-address-equality"),  # models with the same table share one copy
)
_GLUE_FLAGS_FOR = {
    "x86-64": ("-fcf-protection=full",),
    "aarch64": (
        *("-mbranch-protection=standard", "-ffixed-x18", "-mno-outline-atomics"),
        *("-Xclang", "-fexperimental-max-bitint-width=256"),  # as x86-64 has by default
    ),
}
# On Arm, getauxval stays undefined: it comes from whichever libc the program has.
_LINK_FLAGS_FOR = {
    "x86-64": ("-z", "cet-report=error", "--no-undefined"),
    "aarch64": ("-z", "bti-report=error"),
}


@dataclass(frozen=True)
class Build:
    """What `build` wrote, and the variants inside it. Of equally suited ones, the first is chosen."""

    isa: str
    files: list[Path]
    variants: list[Variant]


def build(
    out: Path = Path("out"),
    progress: Callable[[str, float], None] = lambda what, done: None,
    isa: str = "host",
) -> Build:
    """Write the shared and static library, the header and the pkg-config file into `out`.

    `isa` is "x86-64", "aarch64" or "host". Kernels that `out` lacks are generated, unless `on_demand`.
    """
    from forge25519.gen.pipeline import generate
    from forge25519.gen.uarch import builtin_models

    isa = host_cpu().architecture if isa.lower() == "host" else isa.lower()
    if isa not in TARGETS:
        raise InputError(unknown("isa", isa, [*TARGETS, "host"]))
    present = read_kernels(out, isa)
    for model in builtin_models():
        if model.isa == isa and not model.on_demand:
            wanted = *KERNELS, *OPTIONAL_KERNELS * ("avx512ifma" in model.features)
            own = {kernel.name for kernel in present if kernel.model == model.name}
            if missing := [name for name in wanted if name not in own]:
                generate(model.name, kernels=missing, out=out, progress=progress)
    variants = read_variants(out, isa)
    if all(variant.features - {"sse2"} for variant in variants):
        plain = next(model.name for model in builtin_models() if model.isa == isa and not model.features)
        raise InputError(
            f"no variant under {out} runs on every {isa} CPU; run `forge25519 generate --uarch {plain}`"
        )
    for variant in variants:
        if missing := [name for name in KERNELS if name not in variant.kernels]:
            lacking = replace(variant.x25519, name=missing[0])
            raise InputError(f"{variant.model} has no {lacking.name}, and can borrow none; {lacking.remedy}")
    progress("Linking the library", 1.0)
    pkg_config = _render("forge25519.pc.j2", folder=str(out.resolve()), version=version("forge25519"))
    files = {**compile_library(variants), "forge25519.pc": pkg_config}
    install(out, files)
    return Build(isa, [out / name for name in files], variants)


def model_chosen_here(library: Path) -> str:
    """Ask a shared library that was built for this CPU's architecture which model it gets."""
    with Library(library) as loaded:
        return ctypes.string_at(loaded.function("forge25519_model")()).decode()


@contextmanager
def scratch_library(out: Path) -> Iterator[Path | None]:
    """A shared library of the variants now under `out`, to measure; None if this CPU can run none."""
    cpu = host_cpu()
    variants = read_variants(out, cpu.architecture)
    if all(variant.lacking_on(cpu) for variant in variants):
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="forge25519-") as scratch:
        install(Path(scratch), compile_library(variants))
        yield Path(scratch, SHARED_LIBRARY)


def compile_library(variants: Sequence[Variant], flags: Sequence[str] = ()) -> dict[str, bytes]:
    """The two libraries and the header, by name. `flags` go first on the dispatcher's command line.

    Unless every variant is complete, the libraries have X25519 alone.
    """
    [isa] = {variant.x25519.isa for variant in variants}
    toolchain = Toolchain(target=TARGETS[isa])
    sources = sorted(path.name for path in LIBRARY_SOURCES.glob("*.c"))
    if not all(variant.complete for variant in variants):
        sources = sorted(_X25519_SOURCES)
    kernels = [kernel for variant in variants for kernel in variant.kernels.values()]
    symbols = {_symbol_of(kernel): kernel.name for kernel in kernels}
    table = _render("variants.h.j2", variants=variants, symbols=symbols, symbol_of=_symbol_of)
    with tempfile.TemporaryDirectory(prefix="forge25519-") as name:
        scratch = Path(name)
        assembled = [_assemble(kernel, scratch, toolchain) for kernel in dict.fromkeys(kernels)]
        glue = [scratch / f"{source}.o" for source in sources]
        for source, path in zip(sources, glue, strict=True):
            own = (table, *flags) if source == _DISPATCHER else ()
            path.write_bytes(_compile_glue(source, isa, *own))
        objects = [*glue, *dict.fromkeys(assembled)]
        link_shared(objects, scratch / SHARED_LIBRARY, [*_LINK_FLAGS, *_LINK_FLAGS_FOR[isa]])
        archive(objects, scratch / STATIC_LIBRARY)
        return {
            SHARED_LIBRARY: (scratch / SHARED_LIBRARY).read_bytes(),
            STATIC_LIBRARY: (scratch / STATIC_LIBRARY).read_bytes(),
            "forge25519.h": (LIBRARY_SOURCES / "forge25519.h").read_bytes(),
        }


def glue_flags(isa: str) -> tuple[str, ...]:
    """How the library's C is compiled."""
    return *_GLUE_FLAGS, *_GLUE_FLAGS_FOR[isa]


@cache
def _compile_glue(source: str, isa: str, table: bytes = b"", *flags: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="forge25519-") as name:
        scratch = Path(name)
        (scratch / "variants.h").write_bytes(table)
        (scratch / "sha512_constants.h").write_bytes(sha512_constants())
        command_line = [*flags, *glue_flags(isa), f"-I{scratch}"]
        Toolchain(target=TARGETS[isa]).compile(LIBRARY_SOURCES / source, scratch / "glue.o", command_line)
        return (scratch / "glue.o").read_bytes()


@cache
def sha512_constants() -> bytes:
    """The text of sha512_constants.h (FIPS 180-4, sections 4.2.3 and 5.3.5)."""
    from sympy import integer_nthroot, prime

    def fractions(degree: int, count: int) -> list[int]:
        return [integer_nthroot(prime(n + 1) << 64 * degree, degree)[0] % 2**64 for n in range(count)]

    constants = {"SHA512_INITIAL_STATE": fractions(2, 8), "SHA512_ROUND_CONSTANTS": fractions(3, 80)}
    return _render("sha512_constants.h.j2", constants=constants)


def _symbol_of(kernel: Kernel) -> str:
    """Models that have the same code for a kernel share it."""
    return f"forge25519_{kernel.name}_{re.sub('[^0-9a-f]', '', kernel.sha256)[:16]}"


def _assemble(kernel: Kernel, scratch: Path, toolchain: Toolchain) -> Path:
    detectable = re.findall(r"^ +X\((\w+),", (LIBRARY_SOURCES / "x86_cpu.h").read_text(), re.MULTILINE)
    if unseen := sorted(kernel.features.difference(detectable if kernel.isa == "x86-64" else ())):
        raise InputError(
            f"{kernel.path} needs {', '.join(unseen)}, which the library cannot detect; {kernel.remedy}"
        )
    symbol = _symbol_of(kernel)
    assembled = scratch / f"{symbol}.o"
    code, sha256 = _assemble_as(kernel.proved_source(), kernel.name, symbol, toolchain)
    # The same text can still give other bytes, under another assembler or its new name.
    if sha256 != kernel.sha256:
        raise InputError(f"{kernel.path} does not assemble to the bytes that were proved; {kernel.remedy}")
    assembled.write_bytes(code)
    return assembled


@cache
def _assemble_as(text: bytes, name: str, symbol: str, toolchain: Toolchain) -> tuple[bytes, str]:
    """The object, and the hash of the function in it."""
    with tempfile.TemporaryDirectory(prefix="forge25519-") as scratch:
        source, assembled = Path(scratch, f"{name}.S"), Path(scratch, f"{name}.o")
        # The dispatcher's references hide the first name, but nothing refers to a second.
        source.write_bytes(
            text + f"\n.hidden {symbol}_byte\n".encode() * (f".set {name}_byte,".encode() in text)
        )
        toolchain.compile(source, assembled, [f"-D{name}{end}={symbol}{end}" for end in ("", "_byte")])
        return assembled.read_bytes(), load_function(assembled, symbol, toolchain).sha256


def _render(template: str, **values: object) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(LIBRARY_SOURCES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(c_string=_c_string, pkg_config_word=_pkg_config_word)
    return environment.get_template(template).render(values).encode(errors="surrogateescape")


def _c_string(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in text.encode()) + '"'


def _pkg_config_word(path: str) -> str:
    """pkg-config's own ${pcfiledir} would spare this, but it drops every flag if the path has a quote."""
    if "\n" in path or "\r" in path:
        raise InputError(f"a pkg-config file cannot name {path!r}; choose a folder with no line break in it")
    return re.sub(r"""[ \t"'#{\\]""", r"\\\g<0>", path)
