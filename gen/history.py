"""How a tuning run converged: `<out>/<model>/<symbol>.history.json`."""

import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from forge25519.gen.files import read_record


class Point(BaseModel):
    """The best cycles a call known after so many seconds, and the stage that found them.

    For a straight-line kernel the figure is the geometric mean of latency and throughput.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    seconds: float
    stage: str
    cycles: float


class History(BaseModel):
    """Points in order of time. A resumed run carries on the clock. `judged` says how cycles were got."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    version: Literal[1] = 1
    judged: str
    points: tuple[Point, ...] = ()

    def to_bytes(self) -> bytes:
        """The history as its file holds it."""
        return f"{self.model_dump_json(indent=1)}\n".encode()


def history_name(kernel: str) -> str:
    """The name of a kernel's history file."""
    return f"{kernel}.history.json"


def load_history(folder: Path, kernel: str) -> History | None:
    """The kernel's history in a model's folder, if it was tuned there."""
    path = folder / history_name(kernel)
    return read_record(path, json.loads, History, "delete it") if path.exists() else None
