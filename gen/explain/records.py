"""What `explain` finds, as its JSON holds it. Cycles are modelled unless a name says otherwise."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, computed_field

from forge25519.gen.history import History
from forge25519.gen.plan import Measurement


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Hold(_Record):
    """A port that an instruction keeps busy."""

    port: str
    start: int
    cycles: int


class Timing(_Record):
    """One instruction in one round, counting from that round's first dispatch.

    A row with no text is a further part of the instruction above, or the caller's work.
    `critical` is the cycles that it adds to the longest chain of dependencies, if it lies on it.
    """

    text: str
    note: str
    dispatched: int
    ready: int
    started: int
    finished: int
    holds: tuple[Hold, ...]
    critical: int | None


class Bounds(_Record):
    """The cycles that a round would take if one thing alone held it back."""

    front_end: float
    ports: float
    dependencies: float
    busiest_ports: tuple[str, ...]

    @property
    def tightest(self) -> tuple[float, str]:
        """The largest bound, and its name."""
        ports = f"port{'s' * (len(self.busiest_ports) > 1)} {' '.join(self.busiest_ports)}"
        return max((self.front_end, "front end"), (self.ports, ports), (self.dependencies, "dependencies"))


class BlockReport(_Record):
    """A loop, straight code between loops, or a whole short function, for one of its `runs` in a call.

    `pressure` is the cycles for which each port is busy.
    """

    label: str
    runs: int
    repeats: bool  # timed in a steady state, not from a standing start
    instructions: int
    cycles: float
    bounds: Bounds
    pressure: dict[str, float]
    mca_cycles: float | None
    timeline: tuple[Timing, ...]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def bound_by(self) -> str:
        """The name of the tightest bound."""
        return self.bounds.tightest[1]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def gap(self) -> float:
        """Cycles above the tightest bound."""
        return round(self.cycles - self.bounds.tightest[0], 2)


class Alternative(_Record):
    """Another answer to a topic. `cycles` a call with it, and `baseline` without, had the same effort."""

    block: str
    topic: str
    chosen: str
    option: str
    cycles: float
    baseline: float

    @computed_field  # type: ignore[prop-decorator]
    @property
    def loss(self) -> float:
        """Cycles a call that it loses by."""
        return round(self.cycles - self.baseline, 2)


class SweepPoint(_Record):
    """The best cycles a call for each answer to a topic, at one value of a model's number."""

    value: float
    cycles: dict[str, float]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def winner(self) -> str:
        """The fastest answer; of equals, the first."""
        return min(self.cycles, key=self.cycles.__getitem__)


class Sweep(_Record):
    """How the answers to a topic compare as one number changes. With no topic there is one line."""

    number: str
    topic: str | None
    points: tuple[SweepPoint, ...]

    def line_name(self, option: str) -> str:
        """What to call an answer's line."""
        return f"{self.topic} = {option}" if self.topic else option

    @computed_field  # type: ignore[prop-decorator]
    @property
    def flips(self) -> list[tuple[SweepPoint, SweepPoint]]:
        """The neighbouring points whose winners differ."""
        return [(a, b) for a, b in zip(self.points, self.points[1:], strict=False) if a.winner != b.winner]


class Threshold(_Record):
    """Where Karatsuba overtakes schoolbook, in cycles of the multiplier for each 64x64-bit product.

    `threshold` is None if the same method wins with every multiplier that was tried.
    """

    product_cycles: float
    threshold: float | None
    winner: Literal["schoolbook", "karatsuba"]
    sweep: Sweep


class Explanation(_Record):
    """One function on one model. With `throughput`, `cycles` is the latency of a call."""

    version: Literal[1] = 1
    function: str
    model: str
    origin: str
    cycles: float
    throughput: float | None
    measured: Measurement | None = None
    blocks: tuple[BlockReport, ...]
    alternatives: tuple[Alternative, ...] = ()
    karatsuba: Threshold | None = None
    convergence: History | None = None
    sweep: Sweep | None = None
