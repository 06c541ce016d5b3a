"""Reads the kernels that `generate` left in a folder, and refuses any that is not the proved text."""

import hashlib
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from forge25519.bench.cpu import Cpu
from forge25519.verify.errors import InputError

Engine = str
"""The generator's name for a way to do arithmetic, such as "adx" or "a64"."""

_Identifier = Annotated[int, Field(ge=0, le=0xFFF)]


class ListedCpus(BaseModel, frozen=True):
    """CPUs that a model was written for: some models of a family, or all of them."""

    family: _Identifier
    models: tuple[_Identifier, ...] = ()


class _Entry(BaseModel):
    engine: Engine
    features: frozenset[str]
    stack: int
    sha256: str
    source_sha256: str


class _Target(BaseModel):
    version: Literal[1]
    isa: str


class _Manifest(BaseModel):
    model: str
    vendor: str | None
    cpus: tuple[ListedCpus, ...] = ()
    default: bool = False
    kernels: dict[str, _Entry]


@dataclass(frozen=True)
class Kernel:
    """One model's code for one routine, as its manifest describes it."""

    name: str
    isa: str
    model: str
    vendor: str | None
    cpus: tuple[ListedCpus, ...]
    default: bool
    engine: Engine
    features: frozenset[str]
    stack: int
    sha256: str
    source_sha256: str
    path: Path

    def lacking_on(self, cpu: Cpu) -> list[str]:
        """The features that it needs and this CPU does not offer."""
        return sorted(self.features - cpu.features)

    def proved_source(self) -> bytes:
        """The text of the .S file, if it is still the one that was proved."""
        try:
            source = self.path.read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}; {self.remedy}") from error
        if hashlib.sha256(source).hexdigest() != self.source_sha256:
            raise InputError(f"{self.path} has changed since it was proved; {self.remedy}")
        return source

    @property
    def remedy(self) -> str:
        """How to get the proved file back."""
        options = ["--uarch", self.model, "--kernel", self.name, "--out", str(self.path.parent.parent)]
        return f"run `forge25519 generate {shlex.join(options)}`"


def read_kernels(out: Path, isa: str) -> list[Kernel]:
    """Every kernel for one instruction set under `out`, by folder and then in the manifest's order."""
    return [kernel for path in sorted(out.glob("*/manifest.json")) for kernel in _read_manifest(path, isa)]


def _read_manifest(path: Path, isa: str) -> list[Kernel]:
    remedy = "delete it and run `forge25519 generate` for that model"
    try:
        text = path.read_bytes()
        if _Target.model_validate_json(text).isa != isa:
            return []
        manifest = _Manifest.model_validate_json(text)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; {remedy}") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "top level"
        raise InputError(f"{path}: {place}: {first['msg']}; {remedy}") from error
    common = isa, manifest.model, manifest.vendor, manifest.cpus, manifest.default
    return [
        Kernel(name, *common, path=path.parent / f"{name}.S", **dict(entry))
        for name, entry in manifest.kernels.items()
    ]
