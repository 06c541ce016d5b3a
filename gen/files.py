"""Reads the files that users write, and writes ours so that a failure loses nothing."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from forge25519.verify.errors import InputError

MAX_BYTES = 4 * 2**20
_STAGING = ".staging-forge25519-"

Record = TypeVar("Record", bound=BaseModel)


def read_record(path: Path, parse: Callable[[str], object], record: type[Record], remedy: str) -> Record:
    """Parse and validate a file. Any fault is an InputError that names the file and the place."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB; {remedy}")
        return record.model_validate(parse(text))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"at {place}: " for place in [".".join(map(str, first["loc"]))] if place)
        raise InputError(f"{path}: {place}{first['msg'].removeprefix('Value error, ')}; {remedy}") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text ({error}); save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}; {remedy}") from error


@contextmanager
def _writing(folder: Path, option: str = "--out") -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        reason = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(
            f"cannot write to {folder}: {reason}; choose another folder with {option}"
        ) from error


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of a folder while its manifest is read and replaced."""
    with _writing(folder), _holding(folder):
        yield


@contextmanager
def _holding(folder: Path, flags: int = 0) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """A scratch folder in here. Those of killed runs go: a live run's is locked before it holds a file."""
    for other in folder.glob(f"{_STAGING}*"):
        with suppress(OSError), _holding(other, fcntl.LOCK_NB):
            if any(other.iterdir()):
                shutil.rmtree(other)
    with tempfile.TemporaryDirectory(prefix=_STAGING, dir=folder) as name, _holding(Path(name)):
        yield Path(name)


def check_writable(folder: Path, option: str = "--out") -> None:
    """Refuse a folder that cannot take files now, not after minutes of work. It is not created."""
    install(next(place for place in (folder, *folder.parents) if place.exists()), {}, option)


def install(folder: Path, files: Mapping[str, bytes], option: str = "--out") -> None:
    """Write every file in full beside its place, and only then rename each into it, in the order given."""
    with _writing(folder, option), _staging(folder) as staging:
        for number, (name, content) in enumerate(files.items()):
            if (folder / name).is_dir():
                raise InputError(f"cannot write {folder / name}: it is a folder; move it away")
            with (staging / str(number)).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for number, name in enumerate(files):
            (staging / str(number)).replace(folder / name)
