"""A model's manifest.json: for each kernel in the folder, how it was made and what is proved of it."""

import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from forge25519.gen.files import read_record
from forge25519.gen.options import Options
from forge25519.gen.plan import Measurement

MANIFEST = "manifest.json"


class Modelled(BaseModel):
    """The simulator's cycles for one call. Straight-line kernels have both figures."""

    cycles: float
    throughput: float | None = None


class Entry(BaseModel):
    """One kernel. `sha256` and `size` are of the assembled bytes, `source_sha256` of the .S file."""

    prototype: str
    aliases: list[str] = Field([], exclude_if=lambda aliases: not aliases)  # other prototypes of this code
    contract: list[str]
    engine: str
    formula: str
    choices: dict[str, str]
    plan: str
    options: Options | None = Field(None, exclude_if=lambda options: options is None)
    modelled: Modelled
    measured: Measurement | None
    size: int
    stack: int
    features: list[str]
    sha256: str
    source_sha256: str
    verdict: Literal["proved"]
    proved: list[str]
    trusted: list[str] = Field([], exclude_if=lambda trusted: not trusted)
    only_tested: list[str]


class Manifest(BaseModel):
    """The kernels generated for one model."""

    version: Literal[1] = 1
    generated_by: str = "forge25519"
    model: str
    isa: str
    vendor: str | None
    cpus: list[dict[str, object]] = []
    default: bool = False
    kernels: dict[str, Entry]

    def to_bytes(self) -> bytes:
        """The manifest as its file holds it."""
        return f"{self.model_dump_json(indent=1)}\n".encode()


def load_manifest(folder: Path) -> Manifest | None:
    """The folder's manifest, if it has one."""
    if not (folder / MANIFEST).exists():
        return None
    return read_record(folder / MANIFEST, json.loads, Manifest, "delete it and generate every kernel again")
