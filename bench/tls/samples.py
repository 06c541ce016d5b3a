"""samples.csv: one row for each connection, added as soon as it ends."""

import csv
import fcntl
import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import BinaryIO

from forge25519.bench.tls.cases import Case, Link, suite_named
from forge25519.verify.errors import InputError

FORMAT = 1
COLUMNS = (
    *("suite", "kib", "handshake_ms", "ttlb_ms", "group", "chain", "chain_bytes"),
    *("mbit", "rtt_ms", "jitter_ms", "loss_percent", "initcwnd", "congestion", "stack", "number"),
    *("packets", "lost_packets", "link_bytes", "late_ms", "format"),
)
_NAME = "samples.csv"
_REMEDY = "mend it, or choose another folder with --out"


@dataclass(frozen=True)
class Sample:
    """One connection."""

    case: Case
    stack: str
    number: int  # within its case; the link's losses and delays are seeded by it
    handshake_ms: float
    ttlb_ms: float
    chain_bytes: int
    packets: int
    lost_packets: int
    link_bytes: int
    late_ms: float  # the longest that the relay held any packet past its time

    def row(self) -> list[object]:
        """The values under COLUMNS."""
        values = asdict(self)
        values |= values["case"] | values["case"]["link"] | values["case"]["suite"]
        values |= {"suite": self.case.suite.kind, "format": FORMAT}
        return [_plain(values[column]) for column in COLUMNS]


def _plain(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _parse(row: dict[str, str]) -> Sample:
    if int(row["format"]) != FORMAT:
        raise ValueError(f"it is in format {row['format']}, and this version reads {FORMAT}")
    link = Link(*(float(row[field.name]) for field in fields(Link)))
    suite = suite_named(row["group"], row["chain"])
    numbers = {
        field.name: field.type(row[field.name])
        for field in fields(Sample)
        if field.type is int or field.type is float
    }
    if not 0 < numbers["handshake_ms"] <= numbers["ttlb_ms"] < math.inf:
        raise ValueError("its times are impossible")
    case = Case(link, int(row["initcwnd"]), row["congestion"], suite, int(row["kib"]))
    return Sample(case, row["stack"], **numbers)  # type: ignore[arg-type]


class SampleFile:
    """The samples that a folder holds, and the way to add to them."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path, self._file = path, file
        self.samples: list[Sample] = []
        file.seek(0)
        content = file.read()
        rows = csv.reader(io.StringIO(content.decode("utf-8-sig", errors="replace"), newline=""))
        try:
            filled = filter(any, rows)
            header = next(filled, None)
            if header is not None and tuple(header) != COLUMNS:
                raise ValueError("these are not the columns that `forge25519 tls` writes")
            for row in filled:
                if len(row) != len(COLUMNS):
                    raise ValueError(f"it has {len(row)} values, not {len(COLUMNS)}")
                self.samples.append(_parse(dict(zip(COLUMNS, row, strict=True))))
        except (ValueError, InputError, csv.Error) as error:
            raise InputError(f"{path}, line {rows.line_num}: {error}; {_REMEDY}") from error
        self._owed = "\n" if content and not content.endswith(b"\n") else ""
        self._owed += "" if header else ",".join(COLUMNS) + "\n"

    def add(self, sample: Sample) -> None:
        """Append a row in one write, so that it outlasts any end of this process."""
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerow(sample.row())
        data, end = (self._owed + text.getvalue()).encode(), self._file.tell()
        with _writing(self.path):
            if self._file.write(data) != len(data):
                self._file.truncate(end)
                raise OSError(0, "No space left on device")
        self._owed = ""
        self.samples.append(sample)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BlockingIOError as error:
        raise InputError(f"another run is adding to {path}; choose another folder with --out") from error
    except OSError as error:
        raise InputError(
            f"cannot write {path}: {error.strerror}; choose another folder with --out"
        ) from error


@contextmanager
def open_samples(folder: Path) -> Iterator[SampleFile]:
    """Read a folder's samples.csv, new or old, and keep other runs out of it."""
    path = folder / _NAME
    with _writing(path):
        folder.mkdir(parents=True, exist_ok=True)
        file = path.open("a+b", buffering=0)
    with file:
        with _writing(path):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield SampleFile(path, file)


def read_samples(folder: Path) -> list[Sample]:
    """The samples in a folder, which is not created if it is missing."""
    if not os.path.exists(folder / _NAME):  # noqa: PTH110 (Path.exists raises for a folder that is shut)
        return []
    with open_samples(folder) as file:
        return file.samples
