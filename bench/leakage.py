"""Looks for secrets in the running time: a fixed secret against random ones, judged by Welch's t.

The method is that of dudect (Reparaz, Balasch and Verbauwhede, 2017). It can find a leak and never show that
there is none; it is a check on the hardware, whose instruction timings the proofs take on trust.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from forge25519.bench import clock
from forge25519.bench.calls import Call
from forge25519.bench.cases import Layout
from forge25519.bench.cpu import Cpu, host_cpu
from forge25519.bench.operations import INVERSION, X25519, Operation
from forge25519.bench.suite import Progress, line_up
from forge25519.verify.errors import InputError

THRESHOLD = 10.0

_BATCH = 1000
_CROP_PERCENTILES = (100, 99, 95, 90, 75, 50, 25)
# The shortest scalar after clamping, and an inversion that a variable-time algorithm ends at once.
_FIXED_SECRET = 1
_SEED = 25519


@dataclass
class _Moments:
    count: int = 0
    total: float = 0
    squares: float = 0

    def add(self, values: Sequence[float]) -> None:
        self.count += len(values)
        self.total += sum(values)
        self.squares += sum(value * value for value in values)

    @property
    def mean(self) -> float:
        return self.total / self.count

    @property
    def variance_of_mean(self) -> float:
        return max(0, self.squares - self.total * self.mean) / (self.count - 1) / self.count


@dataclass
class WelchTest:
    """Compares the two classes on the samples at or below one percentile of their batch."""

    percentile: int
    _fixed: _Moments = field(default_factory=_Moments)
    _random: _Moments = field(default_factory=_Moments)

    def add_batch(self, timing: clock.Timing, is_fixed: Sequence[bool]) -> None:
        """Samples count from their batch's mean, so that a drifting clock does not drown a difference."""
        limit = timing.percentile(self.percentile)
        kept = [pair for pair in zip(timing.samples, is_fixed, strict=True) if pair[0] <= limit]
        centre = sum(sample for sample, _ in kept) / len(kept)
        self._fixed.add([sample - centre for sample, fixed in kept if fixed])
        self._random.add([sample - centre for sample, fixed in kept if not fixed])

    @property
    def standard_error(self) -> float:
        """Of the difference of the means, in cycles; 0 if the crop left nothing to compare."""
        if min(self._fixed.count, self._random.count) < 2:
            return 0
        return math.sqrt(self._fixed.variance_of_mean + self._random.variance_of_mean)

    @property
    def t(self) -> float:
        """Negative if the fixed secret is faster."""
        error = self.standard_error
        return (self._fixed.mean - self._random.mean) / error if error else 0


@dataclass(frozen=True)
class Finding:
    """The largest |t| over all crops for one routine, and the crop that gave it."""

    kernel: str
    name: str
    samples: int
    t: float
    percentile: int
    leaks: bool


@dataclass(frozen=True)
class LeakageReport:
    """The findings, what measured them, and who could not take part."""

    cpu: Cpu
    clock: str
    threshold: float
    findings: list[Finding]
    left_out: list[str]


def look_for_leaks(
    out: Path = Path("out"),
    kernels: Sequence[str] = (),
    library: Path | None = None,
    samples: int = 100_000,
    progress: Progress = lambda what, done: None,
) -> LeakageReport:
    """Test our code for the named kernels, by default X25519, the inversion and signing."""
    fields, left_out = line_up(out, kernels, library, default=(X25519, INVERSION, "ed25519_sign"))
    for operation in fields:
        if isinstance(operation, Call) and operation.secret is None:
            raise InputError(f"{operation.name} has no timing test; name a single call that takes a secret")
    queue = [(operation, contender) for operation, contenders in fields.items() for contender in contenders]
    batches = max(1, math.ceil(samples / _BATCH))
    rng = random.Random(_SEED)
    findings = []
    for index, (operation, contender) in enumerate(queue):
        tests = [WelchTest(percentile) for percentile in _CROP_PERCENTILES]
        with contender.load() as code:
            for batch in range(batches):
                progress(f"Timing {operation.name}", (index + batch / batches) / len(queue))
                timing, is_fixed = _time_batch(operation, code.address(contender.symbol), rng)
                for test in tests:
                    test.add_batch(timing, is_fixed)
        worst = max(tests, key=lambda test: abs(test.t))
        leaks = abs(worst.t) > THRESHOLD
        findings.append(
            Finding(operation.name, contender.name, batches * _BATCH, worst.t, worst.percentile, leaks)
        )
    return LeakageReport(host_cpu(), clock.best_clock().description, THRESHOLD, findings, left_out)


def _time_batch(
    operation: Operation | Call, address: int, rng: random.Random
) -> tuple[clock.Timing, list[bool]]:
    """Time single calls in random order of class. Both classes read their inputs from fresh addresses."""
    is_fixed = [rng.random() < 0.5 for _ in range(_BATCH)]
    if isinstance(operation, Call):
        layout = _with_secrets(operation, is_fixed, rng)
        entrant = clock.entrant_on(address, layout.rows, layout, calls=1, warmup=0)
    else:
        inputs = [operation.random_inputs(rng) for _ in is_fixed]
        for row, fixed in zip(inputs, is_fixed, strict=True):
            if fixed:
                row[operation.first_secret] = type(row[operation.first_secret])(_FIXED_SECRET)
        entrant = clock.Entrant(address, clock.throughput(inputs), calls=1, warmup=0)
    return clock.Race([entrant]).run(_BATCH)[0], is_fixed


def _with_secrets(call: Call, is_fixed: Sequence[bool], rng: random.Random) -> Layout:
    assert call.secret is not None
    cases = []
    for case, fixed in zip(rng.choices(call.cases(), k=len(is_fixed)), is_fixed, strict=True):
        secret = case.arguments[call.secret]
        assert isinstance(secret, bytes)
        secret = _FIXED_SECRET.to_bytes(len(secret), "little") if fixed else rng.randbytes(len(secret))
        cases.append(case.replaced(call.secret, secret))
    return Layout(cases)
