"""The three answers of the verifier, and the exceptions that cut a proof short."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

Progress = Callable[[str, float], None]


def quietly(what: str, done: float) -> None:
    """Report no progress."""


class Verdict(StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    UNDECIDED = "undecided"


class ProofStopped(Exception):
    """`instruction` is the position in the decoded function that is to blame, if one is."""

    def __init__(self, reason: str, instruction: int | None = None) -> None:
        super().__init__(reason)
        self.instruction = instruction


class Refuted(ProofStopped):
    """The code breaks its contract."""


class Undecided(ProofStopped):
    """The code may be right, but it is not proved."""


@dataclass(frozen=True)
class Counterexample:
    """Words in hexadecimal, least significant first, from a concrete run of the decoded bytes."""

    inputs: dict[str, tuple[str, ...]]
    output: tuple[str, ...]
    expected: tuple[str, ...]


@dataclass(frozen=True)
class Report:
    """What is known about one function. `sha256` and `size` cover its code and the constants it reads."""

    function: str
    spec: str
    verdict: Verdict
    reason: str
    proved: tuple[str, ...]
    unproved: tuple[str, ...]
    sha256: str
    size: int
    features: tuple[str, ...]
    wipes_secrets: bool = False
    unwinds: bool = False
    solver_queries: int = 0
    counterexample: Counterexample | None = None
    trusted: tuple[str, ...] = ()  # the mathematics that a theorem takes as given

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        lines = [f"{self.verdict}: {self.function} ({self.size} bytes, sha256 {self.sha256})"]
        if self.verdict is not Verdict.PROVED:
            lines.append(f"  {self.reason}")
        if found := self.counterexample:
            rows = [*found.inputs.items(), ("output", found.output), ("expected", found.expected)]
            lines += [f"    {name:>8} = {' '.join(words)}" for name, words in rows]
        lines += [f"  proved: {statement}" for statement in self.proved]
        lines += [f"  trusted: {statement}" for statement in self.trusted]
        lines += [f"  unproved: {statement}" for statement in self.unproved]
        return "\n".join(lines)


class NotProved(Exception):
    """A generated kernel failed a check, so nothing was installed."""

    def __init__(self, report: Report) -> None:
        super().__init__(f"nothing was written, because a generated kernel is {report}")
        self.report = report

    def __reduce__(self) -> tuple[type["NotProved"], tuple[Report]]:
        """So that it can come back from another process."""
        return NotProved, (self.report,)
