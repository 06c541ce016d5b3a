"""Changes a tree's files so that nothing is lost, and puts them back.

The record and the originals are written before any file that they speak of, so a run that is cut short
can be repeated or undone.
"""

import hashlib
import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from difflib import unified_diff
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, StringConstraints

from forge25519.gen.export.jobs import Exported
from forge25519.gen.export.selectors import without_edits
from forge25519.gen.export.sources import MARK
from forge25519.gen.export.trees import FOLDER, Tree
from forge25519.gen.files import install, read_record
from forge25519.verify.errors import InputError
from forge25519.verify.objects import read_limited

RECORD = f"{FOLDER}/export.json"
ORIGINALS = f"{FOLDER}/originals"

Action = Literal["replace", "add", "edit", "unchanged", "restore", "remove"]
Inside = Annotated[str, StringConstraints(pattern=r"^(\w[\w.-]*/)+\w[\w.-]*$")]  # cannot lead out of the tree


class Written(BaseModel):
    """A file as the last export left it. An `added` one has no original."""

    sha256: str
    added: bool


class Record(BaseModel):
    """What the exports so far have put into a tree."""

    version: Literal[1] = 1
    files: dict[Inside, Written] = {}
    symbols: list[Exported] = []


class Change(BaseModel):
    """What happens to one file. `kept` is where its earlier content is saved, and `sha256` of its new."""

    path: str
    action: Action
    kept: str | None = None
    sha256: str | None = None
    diff: str | None = None  # of a file that is edited, not replaced


def load_record(root: Path) -> Record:
    if not (root / RECORD).exists():
        return Record()
    return read_record(root / RECORD, json.loads, Record, f"restore it, or copy {ORIGINALS} back by hand")


def _content(path: Path) -> bytes | None:
    return read_limited(path) if path.exists() else None


def _is_ours(path: str, content: bytes) -> bool:
    return path.startswith(f"{FOLDER}/") or MARK.encode() in content[:256]


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _diff(path: str, *versions: bytes) -> str:
    old, new = (version.decode(errors="replace").splitlines() for version in versions)
    return "\n".join(unified_diff(old, new, f"a/{path}", f"b/{path}", n=1, lineterm=""))


def _aside(path: str, content: bytes) -> str:
    """Where a version goes that is neither the original nor what an export wrote."""
    return f"{FOLDER}/edited/{_hash(content)[:12]}/{path}"


def write(tree: Tree, files: Mapping[str, bytes], symbols: list[Exported], dry_run: bool) -> list[Change]:
    """Put the files in, in the order given. One that is not ours becomes the original, as after an update."""
    record, changes, saved = load_record(tree.root), [], {}
    for path, content in files.items():
        old, last, kept = _content(tree.root / path), record.files.get(path), None
        is_edit = path == tree.project.selectors  # which is undone by taking our lines out
        is_original = old is not None and not is_edit and not _is_ours(path, old)
        if old is not None and is_original:
            kept = f"{ORIGINALS}/{path}"
            if (earlier := _content(tree.root / kept)) not in (None, old):
                saved[_aside(path, earlier or b"")] = earlier or b""
            saved[kept] = old
        elif old is not None and not is_edit and old != content and _hash(old) != (last and last.sha256):
            saved[kept := _aside(path, old)] = old
        action: Action = (
            "unchanged" if old == content else "edit" if is_edit else "add" if old is None else "replace"
        )
        diff = _diff(path, old or b"", content) if action == "edit" else None
        changes.append(Change(path=path, action=action, kept=kept, sha256=_hash(content), diff=diff))
        added = not is_original and (last.added if last else old is None)
        record.files[path] = Written(sha256=_hash(content), added=added)
    if not dry_run:
        others = [each for each in record.symbols if each.path not in files]
        record.symbols = sorted([*others, *symbols], key=lambda each: (each.path, each.symbol))
        record.files = dict(sorted(record.files.items()))
        changed = {each.path: files[each.path] for each in changes if each.action != "unchanged"}
        install(
            tree.root, {**saved, RECORD: f"{record.model_dump_json(indent=1)}\n".encode(), **changed}, "DIR"
        )
    return changes


def undo(tree: Tree, dry_run: bool) -> list[Change]:
    """Put the originals back. A file that is no longer ours is left alone, and an edited one is saved."""
    root, record = tree.root, load_record(tree.root)
    if not record.files:
        raise InputError(f"{root} has no {RECORD}, so there is no export to undo; check the folder")
    changes, saved, files = [], {}, {}
    for path, written in record.files.items():
        old, kept = _content(root / path), None
        if old is not None and path == tree.project.selectors:
            files[path] = without_edits(tree.read(path)).encode(errors="surrogateescape")
        elif old is not None and not _is_ours(path, old):
            changes.append(Change(path=path, action="unchanged"))
            continue
        else:
            if old is not None and _hash(old) != written.sha256:
                saved[kept := _aside(path, old)] = old
            if not written.added and not (root / ORIGINALS / path).is_file():
                raise InputError(
                    f"{root / ORIGINALS / path} is gone; fetch {path} from {tree.project.name} again"
                )
            files |= {} if written.added else {path: read_limited(root / ORIGINALS / path)}
        changes.append(Change(path=path, action="restore" if path in files else "remove", kept=kept))
    if dry_run:
        return changes

    # An original that an update has overtaken is not put back, and would go with its folder.
    for path in (each.path for each in changes if each.action == "unchanged"):
        if (earlier := _content(root / ORIGINALS / path)) not in (None, _content(root / path)):
            saved[_aside(path, earlier or b"")] = earlier or b""
    install(root, saved | files, "DIR")
    removed = [root / each.path for each in changes if each.action == "remove"]
    for file in (*removed, root / RECORD):
        file.unlink(missing_ok=True)
    shutil.rmtree(root / ORIGINALS, ignore_errors=True)
    folders = {
        root / folder
        for each in changes
        if each.action == "remove"
        for folder in Path(each.path).parents[:-1]
    }
    for folder in sorted({root / FOLDER, *folders}, reverse=True):
        with suppress(OSError):  # unless it holds something else
            folder.rmdir()
    return changes
