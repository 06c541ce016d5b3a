"""Races the generated kernels against the peers, in one process and through one harness."""

import random
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from forge25519.bench import clock, peers, steady
from forge25519.bench.contenders import Contender, check_answers, our_contender, peer_contenders
from forge25519.bench.cpu import Cpu, host_cpu
from forge25519.bench.generated import Engine, read_kernels
from forge25519.bench.native import Library
from forge25519.bench.operations import DISTINCT_INPUTS, OPERATIONS, X25519, Operation, operation_named
from forge25519.verify.errors import InputError

Progress = Callable[[str, float], None]

_MODES = {"latency": clock.latency, "throughput": clock.throughput}
_SEED = 25519
_NO_CARGO = "AWS-LC, s2n-bignum, ic-ec and CryptOpt: cargo fetches them, and it is not on PATH"


@dataclass(frozen=True)
class Row:
    """One contender's measured result. A ratio above 1 means faster than that peer."""

    name: str
    ours: bool
    engine: Engine | None
    fully_reduced: bool
    cycles: float
    median_cycles: float
    per_second: float
    times_fastest_peer: float | None
    times_like_for_like: float | None


@dataclass(frozen=True)
class Table:
    """One operation in one mode, from the `kept_runs` least crowded of `runs` runs."""

    kernel: str
    mode: str
    rows: list[Row]
    hertz: float
    cycles_per_nop: float
    kept_runs: int
    runs: int


@dataclass(frozen=True)
class Report:
    """Everything measured, what measured it, and who could not take part."""

    cpu: Cpu
    clock: str
    tables: list[Table]
    left_out: list[str]


def line_up(
    out: Path, kernels: Sequence[str], library: Path | None, default: Iterable[str] = OPERATIONS
) -> tuple[dict[Operation, list[Contender]], list[str]]:
    """Our code under `out` that this CPU can run, by operation, and a line for each model left out.

    Each of `kernels` must be there. If none is named, any of `default` will do.
    """
    cpu = host_cpu()
    wanted = [operation_named(name) for name in dict.fromkeys(kernels or default)]
    generated = read_kernels(out, cpu.architecture)
    ours: dict[Operation, list[Contender]] = {}
    left_out: list[str] = []
    for operation in wanted:
        found = [our_contender(kernel) for kernel in generated if kernel.name == operation.name]
        if runnable := _runnable(operation, found, left_out):
            ours[operation] = runnable
        elif kernels:
            raise InputError(_nothing_to_run(out, operation.name))
    if not ours:
        raise InputError(_nothing_to_run(out, "kernel to measure"))
    if library and OPERATIONS[X25519] in ours:
        through_library = Contender("libforge25519", True, lambda: Library(library), "forge25519_x25519")
        ours[OPERATIONS[X25519]].insert(0, through_library)
    return ours, left_out


def benchmark(
    out: Path = Path("out"),
    kernels: Sequence[str] = (),
    library: Path | None = None,
    seconds: float = 20,
    progress: Progress = lambda what, done: None,
) -> Report:
    """Check and time the named kernels (by default all), and X25519 through `library` if one is given.

    Raises WrongAnswerError if any contender, ours or not, disagrees with big integers.
    """
    fields, left_out = line_up(out, kernels, library)
    if peers.have_cargo():
        progress("Fetching the peers", 0)
        for operation, contenders in fields.items():
            rivals = list(peer_contenders(operation, host_cpu().architecture))
            contenders += _runnable(operation, rivals, left_out)
    else:
        left_out.append(_NO_CARGO)
    with ExitStack() as loaded:
        races = {}
        for index, (operation, contenders) in enumerate(fields.items()):
            progress("Building the contenders and checking their answers", index / len(fields))
            for mode, race in _prepare(operation, contenders, loaded).items():
                races[operation, mode] = race
        results = steady.measure(list(races.values()), seconds, lambda done: progress("Timing", done))
    tables = [
        tabulate(operation.name, mode, fields[operation], result)
        for (operation, mode), result in zip(races, results, strict=True)
    ]
    return Report(host_cpu(), clock.best_clock().description, tables, left_out)


def tabulate(kernel: str, mode: str, contenders: Sequence[Contender], result: steady.Steady) -> Table:
    """Set each time beside the fastest peer's, and beside the fastest peer's on the same engine."""
    timed = list(zip(contenders, result.timings, strict=True))
    rivals = [(contender.engine, timing.cycles) for contender, timing in timed if not contender.ours]
    fastest = min((cycles for _, cycles in rivals), default=None)
    rows = []
    for contender, timing in timed:
        alike = min(
            (cycles for engine, cycles in rivals if engine and engine == contender.engine), default=None
        )
        rows.append(
            Row(
                name=contender.name,
                ours=contender.ours,
                engine=contender.engine,
                fully_reduced=contender.fully_reduced,
                cycles=timing.cycles,
                median_cycles=timing.percentile(50),
                per_second=result.hertz / timing.cycles,
                times_fastest_peer=fastest / timing.cycles if fastest else None,
                times_like_for_like=alike / timing.cycles if alike and contender.ours else None,
            )
        )
    return Table(kernel, mode, rows, result.hertz, result.timings[0].crowding, result.kept, result.runs)


def _prepare(
    operation: Operation, contenders: Sequence[Contender], loaded: ExitStack
) -> dict[str, clock.Race]:
    rng = random.Random(_SEED)
    inputs = [operation.random_inputs(rng) for _ in range(DISTINCT_INPUTS)]
    cases = [(row, operation.expected(row)) for row in (*inputs, operation.largest_inputs())]
    addresses = [loaded.enter_context(contender.load()).address(contender.symbol) for contender in contenders]
    for contender, address in zip(contenders, addresses, strict=True):
        check_answers(operation, contender, address, cases)
    races = {}
    for mode, lay_out in _MODES.items():
        workload = lay_out(inputs)
        warmup = max(1, operation.calls // 8)
        races[mode] = clock.Race([clock.Entrant(at, workload, operation.calls, warmup) for at in addresses])
    return races


def _runnable(operation: Operation, contenders: Sequence[Contender], left_out: list[str]) -> list[Contender]:
    runnable = []
    for contender in contenders:
        if lacking := contender.lacking_on(host_cpu()):
            left_out.append(f"{operation.name} of {contender.name}: this CPU lacks {', '.join(lacking)}")
        else:
            runnable.append(contender)
    return runnable


def _nothing_to_run(out: Path, what: str) -> str:
    return f"{out} has no {what} that this CPU can run; run `forge25519 generate` with the same --out"
