"""Installs proved kernels in a model's folder, with its header and manifest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from forge25519.gen.emit import header
from forge25519.gen.files import check_writable, install, locked
from forge25519.gen.manifest import MANIFEST, Entry, Manifest, load_manifest
from forge25519.gen.uarch import Model

HEADER = "forge25519_kernels.h"


@dataclass(frozen=True)
class Proved:
    """The files of a kernel that passed every check, and its entry in the manifest."""

    symbol: str
    files: dict[str, bytes]
    entry: Entry


def check_folder(folder: Path) -> None:
    """Refuse a folder that cannot take our files now, not after minutes of work."""
    check_writable(folder)
    load_manifest(folder)


def publish(folder: Path, model: Model, results: Sequence[Proved]) -> Manifest:
    """Install proved kernels beside those already there, the manifest last, and describe the new ones."""
    entries = {result.symbol: result.entry for result in results}
    new = Manifest(
        model=model.name, kernels=entries, **model.model_dump(include={"isa", "vendor", "cpus", "default"})
    )
    with locked(folder):
        old = load_manifest(folder)
        kept = {
            name: entry
            for name, entry in (old.kernels if old else {}).items()
            if (folder / f"{name}.S").exists()
        }
        whole = new.model_copy(update={"kernels": dict(sorted((kept | entries).items()))})
        declarations = [(e.contract, "\n".join([e.prototype, *e.aliases])) for e in whole.kernels.values()]
        files = {name: content for result in results for name, content in result.files.items()}
        install(
            folder, files | {HEADER: header(model.name, declarations).encode(), MANIFEST: whole.to_bytes()}
        )
    return new
