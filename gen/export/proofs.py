"""Assembles exported files with the tree's own headers, for each platform, and proves what comes out."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from forge25519.gen.export.sources import Body
from forge25519.gen.export.trees import Tree
from forge25519.gen.proving import require_proved
from forge25519.verify.api import verify_file
from forge25519.verify.errors import InputError
from forge25519.verify.objects import Function, load_function
from forge25519.verify.report import Progress
from forge25519.verify.toolchain import Toolchain


@dataclass(frozen=True)
class Platform:
    """An object format with a calling convention. Only ELF's unwind tables are read."""

    name: str
    isa: str
    target: str
    windows: bool = False

    @property
    def is_elf(self) -> bool:
        return "linux" in self.target

    @property
    def convention(self) -> str:
        """Platforms that share this name share their hints."""
        return f"{self.isa}-windows" if self.windows else self.isa


# ELF comes first, so that the other formats can share its proof when they hold the same code.
PLATFORMS = (
    Platform("ELF, System V", "x86-64", "x86_64-linux-gnu"),
    Platform("Mach-O, System V", "x86-64", "x86_64-apple-macos"),
    Platform("ELF, Windows x64", "x86-64", "x86_64-linux-gnu", windows=True),
    Platform("COFF, Windows x64", "x86-64", "x86_64-windows-gnu", windows=True),
    Platform("ELF, AAPCS64", "aarch64", "aarch64-linux-gnu"),
    Platform("Mach-O, Apple Arm64", "aarch64", "arm64-apple-macos"),
)


def platforms(tree: Tree, isa: str) -> list[Platform]:
    """Those that the project builds these files for."""
    return [each for each in PLATFORMS if each.isa == isa and each.windows <= tree.project.builds_for_windows]


def assemble(tree: Tree, source: Path, platform: Platform, output: Path, cc: str | None = None) -> None:
    """`cc` assembles the ELF objects; the bundled Clang does the rest."""
    flags = [f"-I{(tree.root / folder).absolute()}" for folder in tree.project.includes]
    flags += [f"-DWINDOWS_ABI={platform.windows:d}", *["-g"] * platform.is_elf]
    Toolchain(cc if platform.is_elf else None, platform.target).compile(source, output, flags)


class Prover:
    """Proves the files of one routine. Objects that hold the very same function are proved once."""

    def __init__(self, tree: Tree, cc: str | None, progress: Progress) -> None:
        self._tree, self._cc, self._progress = tree, cc, progress
        self._proved: list[tuple[Function, frozenset[str]]] = []

    def prove(
        self, path: str, text: bytes, bodies: Sequence[tuple[Body, frozenset[str]]]
    ) -> dict[str, dict[str, str]]:
        """Each symbol's hash by platform. Each body comes with the CPU features that it may use."""
        hashes: dict[str, dict[str, str]] = {}
        with tempfile.TemporaryDirectory(prefix="forge25519-") as scratch:
            source, output = Path(scratch, Path(path).name), Path(scratch, "exported.o")
            source.write_bytes(text)
            for platform in platforms(self._tree, bodies[0][0].candidate.model.isa):
                try:
                    assemble(self._tree, source, platform, output, self._cc)
                except InputError as error:
                    raise InputError(
                        f"{path} does not assemble for {platform.name} with the headers under "
                        f"{self._tree.root}; check them and --cc:\n{str(error)[:2000]}"
                    ) from error
                for body, features in bodies:
                    for name in (each.name for each in body.declarations):
                        function = self._prove(output, name, body, features, platform)
                        hashes.setdefault(name, {})[platform.name] = function.sha256
        return hashes

    def _prove(
        self, output: Path, name: str, body: Body, features: frozenset[str], platform: Platform
    ) -> Function:
        function = replace(load_function(output, name, Toolchain()), windows=platform.windows)
        for other, needs in self._proved:
            unwinds = not platform.is_elf or function.frame_rules == other.frame_rules
            if function.runs_as(other) and unwinds and needs <= features:
                return function
        candidate = body.candidate
        for beside, content in body.side_files(output, platform.windows).items():
            output.with_name(beside).write_bytes(content)
        what = f"Proving {name} for {candidate.model.name} ({platform.name})"
        report = verify_file(
            output,
            function=name,
            spec=candidate.routine.kernel.name,
            features=features,
            windows=platform.windows,
            progress=lambda _, done: self._progress(what, done or 0.01),
        )
        require_proved(report, candidate.routine, unwinding=platform.is_elf)
        self._proved.append((function, frozenset(report.features)))
        return function
