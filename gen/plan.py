"""The plan: every decision behind one kernel, so that it can be rebuilt with no search and no hardware."""

import json
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, FiniteFloat, PlainSerializer

from forge25519.gen.files import read_record
from forge25519.gen.options import Options

MAX_ITEMS = 10**6


def _expand(text: object) -> object:
    """Read "0-3 5 4" as 0 1 2 3 5 4."""
    if not isinstance(text, str):
        return text
    order: list[int] = []
    for run in text.split():
        first, _, last = run.partition("-")
        if not (first.isdecimal() and (last or first).isdecimal()):
            raise ValueError(f"{run[:20]!r} is neither a number nor a run such as 0-3")
        items = range(int(first), int(last or first) + 1)
        if items.stop > MAX_ITEMS or len(order) > MAX_ITEMS:
            raise ValueError(f"an order has at most {MAX_ITEMS} items")
        order += items
    return order


def _abbreviate(order: Sequence[int]) -> str:
    runs = (
        [item for _, item in run] for _, run in groupby(enumerate(order), key=lambda pair: pair[1] - pair[0])
    )
    return " ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


Permutation = Annotated[tuple[int, ...], BeforeValidator(_expand), PlainSerializer(_abbreviate)]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class BlockPlan(_Record):
    """The order of one block before allocation and after it, each with a hash of what it orders."""

    lowered: str
    order: Permutation
    allocated: str = ""
    polish: Permutation = ()


class Measurement(_Record):
    """What the planned code took on real hardware. Straight-line kernels have both figures."""

    cycles: FiniteFloat
    throughput: FiniteFloat | None = None
    cpu: str
    clock: str


class Plan(_Record):
    """Choices for lowering, and orders for the backend."""

    version: Literal[1] = 1
    kernel: str
    model: str
    model_digest: str
    seed: int = 0
    options: Options | None = None
    choices: dict[str, str] = {}
    blocks: dict[str, BlockPlan] = {}
    measured: Measurement | None = None

    @property
    def origin(self) -> str:
        """In words, what judged it."""
        return (
            f"{f'timed on {self.measured.cpu}' if self.measured else 'judged by the model'}, seed {self.seed}"
        )

    def to_bytes(self) -> bytes:
        """The plan as its file holds it."""
        return f"{self.model_dump_json(indent=1, exclude_none=True)}\n".encode()


def plan_name(kernel: str) -> str:
    """The name of a kernel's plan file."""
    return f"{kernel}.plan.json"


def load_plan(path: Path) -> Plan:
    """Read a plan file."""
    return read_record(
        path, json.loads, Plan, "restore the plan, or delete it to fall back on the built-in one"
    )
