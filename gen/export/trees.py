"""Recognises a source tree, and lists the files in it that our routines replace."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from forge25519.gen.export.variants import ADX, ARM, ARM_ALT, BASELINE, Variant
from forge25519.gen.routine import Routine
from forge25519.verify.errors import InputError
from forge25519.verify.objects import read_limited

INTEL, ATT, ARM64 = "x86", "x86_att", "arm"  # s2n-bignum's folders, which also name its headers
ISA_OF = {INTEL: "x86-64", ATT: "x86-64", ARM64: "aarch64"}
# AWS-LC calls only these. It builds none of the field kernels, which the big routines have inlined.
CALLED_BY_AWS_LC = frozenset(
    {
        *("curve25519_x25519_byte", "curve25519_x25519base_byte"),
        *("edwards25519_decode", "edwards25519_encode"),
        *("edwards25519_scalarmulbase", "edwards25519_scalarmuldouble"),
        *("bignum_madd_n25519", "bignum_mod_n25519", "bignum_neg_p25519"),
    }
)
FOLDER = "forge25519-export"  # ours, at the top of the tree
_MACROS = ("S2N_BN_SYMBOL", "S2N_BN_FUNCTION_TYPE_DIRECTIVE", "S2N_BN_SIZE_DIRECTIVE", "CFI_START", "CFI_RET")
_GLOBAL = re.compile(r"(?m)^[ \t]*S2N_BN_SYM_VISIBILITY_DIRECTIVE\((\w+)\)")
_DECLARATION = re.compile(
    r"^// *(?P<sizes>Inputs? [^\n]*)|^extern\s+(?P<result>\w+)\s+(?P<name>\w+)\s*\((?P<parameters>[^()]*)\);",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Declaration:
    """A function in the tree's s2n-bignum.h, with the comment there that gives its arrays' sizes."""

    name: str
    result: str
    parameters: tuple[str, ...]
    sizes: str

    @property
    def arguments(self) -> list[str]:
        return [re.split(r"[ *]", parameter.partition("[")[0].strip())[-1] for parameter in self.parameters]


@dataclass(frozen=True)
class Place:
    """A file to replace, under one name in each folder of `syntaxes`, and the symbols that it defines."""

    syntaxes: tuple[str, ...]
    variant: Variant
    declarations: tuple[Declaration, ...]

    @property
    def stem(self) -> str:
        return self.declarations[0].name


@dataclass(frozen=True)
class Project:
    """Where a project keeps s2n-bignum, and what it builds from it."""

    name: str
    library: str
    syntaxes: Mapping[str, tuple[str, ...]]  # by instruction set
    includes: tuple[str, ...]
    called: frozenset[str] | None = None
    selectors: str | None = None
    detectors: str | None = None  # the header that says what the CPU has
    builds_for_windows: bool = False
    has_twins: bool = False


S2N_BIGNUM = Project(
    "s2n-bignum",
    "",
    {"x86-64": (INTEL, ATT), "aarch64": (ARM64,)},
    ("include",),
    builds_for_windows=True,
    has_twins=True,
)
AWS_LC = Project(
    "aws-lc",
    "third_party/s2n-bignum/s2n-bignum-imported/",
    {"x86-64": (ATT,), "aarch64": (ARM64,)},
    ("include", "third_party/s2n-bignum/s2n-bignum-imported/include"),
    called=CALLED_BY_AWS_LC,
    selectors="third_party/s2n-bignum/s2n-bignum_aws-lc.h",
    detectors="crypto/fipsmodule/cpucap/internal.h",
)
PROJECTS = {project.name: project for project in (S2N_BIGNUM, AWS_LC)}


@dataclass(frozen=True)
class Tree:
    """One project's source under `root`. Paths in it are relative, with forward slashes."""

    project: Project
    root: Path

    def path(self, syntax: str, stem: str) -> str:
        return f"{self.project.library}{syntax}/curve25519/{stem}.S"

    def read(self, path: str) -> str:
        """A file's text, with its line ends and any stray bytes as they are."""
        return read_limited(self.root / path).decode(errors="surrogateescape")

    @cached_property
    def declarations(self) -> dict[str, Declaration]:
        found, sizes = {}, ""
        for match in _DECLARATION.finditer(self.read(f"{self.project.library}include/s2n-bignum.h")):
            if match["sizes"]:
                sizes = match["sizes"].strip()
                continue
            texts = match["parameters"].replace("S2N_BIGNUM_STATIC", "static").split(",")
            parameters = tuple(" ".join(text.split()) for text in texts)
            found[match["name"]] = Declaration(match["name"], match["result"], parameters, sizes)
        return found

    def stems(self, isa: str) -> set[str]:
        """The 25519 files that the project builds for an instruction set."""
        folder = (self.root / self.path(self.project.syntaxes[isa][0], "")).parent
        stems = {path.stem for path in folder.glob("*.S") if path.stem in self.declarations}
        if (called := self.project.called) is None:
            return stems
        symbols = (name + suffix for name in called for suffix in ("", "_alt"))
        return stems & {symbol if symbol in stems else symbol.replace("_byte", "") for symbol in symbols}

    def places(self, routine: Routine, isa: str) -> Iterator[Place]:
        """The routine's files. A `_byte` or `_alt` name that has no file of its own is a second label."""
        name, stems, syntaxes = routine.kernel.name, self.stems(isa), self.project.syntaxes[isa]
        names = [name + suffix for suffix in ("", "_byte", "_alt", "_byte_alt")]
        labels = [each for each in names if each in self.declarations and each not in stems]
        for stem in (each for each in names if each in stems):
            symbols = [stem, *(each for each in labels if re.sub("_byte|_alt", "", each, count=1) == stem)]
            for syntax in syntaxes:
                self._check_nothing_is_lost(self.path(syntax, stem), symbols)
            # On x86, a name with no _alt twin is called on every CPU.
            x86 = ADX if f"{stem}_alt" in stems else BASELINE
            variant = x86 if isa == x86.isa else ARM_ALT if stem.endswith("_alt") else ARM
            yield Place(syntaxes, variant, tuple(self._declared(symbol, routine) for symbol in symbols))

    def _check_nothing_is_lost(self, path: str, symbols: Sequence[str]) -> None:
        defined = _GLOBAL.findall(self.read(path)) if (self.root / path).exists() else []
        if lost := [each for each in defined if each.removesuffix("_ifma") not in symbols]:
            raise InputError(
                f"{self.root / path} also defines {lost[0]}, which ours does not; leave it out with --kernel"
            )

    def _declared(self, symbol: str, routine: Routine) -> Declaration:
        declaration, count = self.declarations[symbol], 1 + len(routine.kernel.arguments)
        if len(declaration.parameters) != count:
            raise InputError(
                f"{self.root / self.project.library / 'include/s2n-bignum.h'}: {symbol} takes "
                f"{len(declaration.parameters)} arguments there and {count} here; leave it out with --kernel"
            )
        return declaration


def recognise(project: Project, root: Path, isas: Sequence[str]) -> Tree:
    """The tree at `root`. Raises InputError unless it has everything that the exported files rely on."""
    tree = Tree(project, root)
    if not root.is_dir():
        raise InputError(f"{root} is not a folder; give the top folder of {project.name}")
    if root.resolve().parts[-5:-3] == ("registry", "src"):
        raise InputError(f"{root} is in cargo's shared cache; copy the crate and export into the copy")
    syntaxes = [syntax for isa in isas for syntax in project.syntaxes[isa]]
    headers = [f"{project.library}include/_internal_s2n_bignum_{syntax}.h" for syntax in syntaxes]
    needed = [
        f"{project.library}include/s2n-bignum.h",
        *headers,
        *filter(None, [project.selectors, project.detectors]),
    ]
    needed += [
        tree.path(syntax, "curve25519_x25519_alt" if syntax != ARM64 else "bignum_neg_p25519")
        for syntax in syntaxes
    ]
    for path in needed:
        if not (root / path).is_file():
            inside = (root / project.name / path).is_file()
            remedy = f"give {root / project.name}" if inside else "give the top folder of a recent version"
            raise InputError(f"{root} is not {project.name} as we know it: it has no {path}; {remedy}")
    for path in headers:
        defined = re.findall(r"#\s*define\s+(\w+)", tree.read(path))
        if missing := [macro for macro in _MACROS if macro not in defined]:
            raise InputError(f"{root / path} does not define {missing[0]}; use a recent {project.name}")
    if "curve25519_x25519" not in tree.declarations:
        raise InputError(
            f"{root / needed[0]} does not declare curve25519_x25519; use a recent {project.name}"
        )
    return tree
