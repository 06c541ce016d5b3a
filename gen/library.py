"""Builds libforge25519 from the proved kernels of every model, with a dispatcher that picks among them."""

import ctypes
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import jinja2

from forge25519.bench.cpu import host_cpu
from forge25519.bench.generated import Kernel, read_kernels
from forge25519.bench.native import LIBRARY_SOURCES, Library
from forge25519.gen.files import install
from forge25519.verify.errors import InputError, unknown
from forge25519.verify.objects import load_function
from forge25519.verify.toolchain import FREESTANDING_C, TARGETS, Toolchain, archive, link_shared

ROUTINE = "curve25519_x25519"
SHARED_LIBRARY = "libforge25519.so"
STATIC_LIBRARY = "libforge25519.a"

_GLUE_FLAGS = (
    *FREESTANDING_C,
    *("-std=c11", "-Wall", "-Wextra", "-Werror"),
    *("-fasynchronous-unwind-tables", "-mgeneral-regs-only"),
)
_LINK_FLAGS = (
    f"-soname={SHARED_LIBRARY}",
    f"--version-script={LIBRARY_SOURCES / 'exports.map'}",
    *("--fatal-warnings", "--eh-frame-hdr", "--build-id"),
    *("-z", "now", "-z", "separate-code"),
)
_GLUE_FLAGS_FOR = {
    "x86-64": ("-fcf-protection=full",),
    "aarch64": ("-mbranch-protection=standard", "-ffixed-x18", "-mno-outline-atomics"),
}
# On Arm, getauxval stays undefined: it comes from whichever libc the program has.
_LINK_FLAGS_FOR = {
    "x86-64": ("-z", "cet-report=error", "--no-undefined"),
    "aarch64": ("-z", "bti-report=error"),
}
_FASTER_THAN_BASELINE = {"adx": 2, "ifma": 3}


@dataclass(frozen=True)
class Build:
    """What `build` wrote, and the variants inside it. Of equally suited ones, the first is chosen."""

    isa: str
    files: list[Path]
    variants: list[Kernel]


def build(
    out: Path = Path("out"),
    progress: Callable[[str, float], None] = lambda what, done: None,
    isa: str = "host",
) -> Build:
    """Write the shared and static library, the header and the pkg-config file into `out`.

    `isa` is "x86-64", "aarch64" or "host". Models that `out` lacks are generated, unless `on_demand`.
    """
    from forge25519.gen.pipeline import generate
    from forge25519.gen.uarch import builtin_models

    isa = host_cpu().architecture if isa.lower() == "host" else isa.lower()
    if isa not in TARGETS:
        raise InputError(unknown("isa", isa, [*TARGETS, "host"]))
    present = {variant.model for variant in read_variants(out, isa)}
    for model in builtin_models():
        if model.isa == isa and model.name not in present and not model.on_demand:
            generate(model.name, kernels=[ROUTINE], out=out, progress=progress)
    variants = read_variants(out, isa)
    if all(variant.features - {"sse2"} for variant in variants):
        plain = next(model.name for model in builtin_models() if model.isa == isa and not model.features)
        raise InputError(
            f"no variant under {out} runs on every {isa} CPU; run `forge25519 generate --uarch {plain}`"
        )
    progress("Linking the library", 1.0)
    pkg_config = _render("forge25519.pc.j2", folder=str(out.resolve()), version=version("forge25519"))
    files = {**compile_library(variants), "forge25519.pc": pkg_config}
    install(out, files)
    return Build(isa, [out / name for name in files], variants)


def model_chosen_here(library: Path) -> str:
    """Ask a shared library that was built for this CPU's architecture which model it gets."""
    with Library(library) as loaded:
        return ctypes.string_at(loaded.function("forge25519_model")()).decode()


def read_variants(out: Path, isa: str) -> list[Kernel]:
    """The X25519 of every model for one instruction set under `out`, by folder, faster x86 engines first."""
    variants = [kernel for kernel in read_kernels(out, isa) if kernel.name == ROUTINE]
    return sorted(variants, key=_engine_speed, reverse=True)


def _engine_speed(variant: Kernel) -> int:
    return _FASTER_THAN_BASELINE.get(variant.engine, 1)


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


def compile_library(variants: Sequence[Kernel], flags: Sequence[str] = ()) -> dict[str, bytes]:
    """The two libraries and the header, by name. `flags` go first on the C glue's command line."""
    [isa] = {variant.isa for variant in variants}
    toolchain = Toolchain(target=TARGETS[isa])
    symbols = {
        f"forge25519_x25519_{index}_{re.sub('[^0-9A-Za-z]', '_', variant.model)}": variant
        for index, variant in enumerate(variants)
    }
    with tempfile.TemporaryDirectory(prefix="forge25519-") as name:
        scratch = Path(name)
        objects = [_assemble(variant, symbol, scratch, toolchain) for symbol, variant in symbols.items()]
        (scratch / "variants.h").write_bytes(
            _render("variants.h.j2", variants=symbols, engine_speed=_engine_speed)
        )
        glue = scratch / "forge25519.o"
        includes = (f"-I{LIBRARY_SOURCES}", f"-I{scratch}")
        glue_flags = [*flags, *_GLUE_FLAGS, *_GLUE_FLAGS_FOR[isa], *includes]
        toolchain.compile(LIBRARY_SOURCES / "forge25519.c", glue, glue_flags)
        link_shared([glue, *objects], scratch / SHARED_LIBRARY, [*_LINK_FLAGS, *_LINK_FLAGS_FOR[isa]])
        archive([glue, *objects], scratch / STATIC_LIBRARY)
        return {
            SHARED_LIBRARY: (scratch / SHARED_LIBRARY).read_bytes(),
            STATIC_LIBRARY: (scratch / STATIC_LIBRARY).read_bytes(),
            "forge25519.h": (LIBRARY_SOURCES / "forge25519.h").read_bytes(),
        }


def _assemble(variant: Kernel, symbol: str, scratch: Path, toolchain: Toolchain) -> Path:
    detectable = re.findall(r"^ +X\((\w+),", (LIBRARY_SOURCES / "x86_cpu.h").read_text(), re.MULTILINE)
    if unseen := sorted(variant.features.difference(detectable if variant.isa == "x86-64" else ())):
        raise InputError(
            f"{variant.path} needs {', '.join(unseen)}, which the library cannot detect; {variant.remedy}"
        )
    source, assembled = scratch / f"{symbol}.S", scratch / f"{symbol}.o"
    source.write_bytes(variant.proved_source())
    toolchain.compile(source, assembled, [f"-D{ROUTINE}={symbol}"])
    # The same text can still give other bytes, under another assembler or its new name.
    if load_function(assembled, symbol, toolchain).sha256 != variant.sha256:
        raise InputError(f"{variant.path} does not assemble to the bytes that were proved; {variant.remedy}")
    return assembled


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
