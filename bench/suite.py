"""Races the generated kernels against the peers, in one process and through one harness."""

import ctypes
import random
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from forge25519.bench import clock, operations, peers, steady
from forge25519.bench.calls import CALLS, Call
from forge25519.bench.cases import Case, Layout
from forge25519.bench.contenders import (
    AWS_LC,
    LIBRARY,
    Contender,
    check_answers,
    check_cases,
    crypto_mb_contenders,
    library_contenders,
    our_contender,
    peer_contenders,
)
from forge25519.bench.cpu import Cpu, host_cpu
from forge25519.bench.generated import Engine, read_kernels
from forge25519.bench.native import Library
from forge25519.bench.operations import OPERATIONS, X25519, Operation
from forge25519.verify.errors import InputError

Progress = Callable[[str, float], None]

RACES: dict[str, Operation | Call] = {**OPERATIONS, **CALLS}

_MODES = {"latency": clock.latency, "throughput": clock.throughput}
_SEED = 25519
_NO_CARGO = "AWS-LC, s2n-bignum, CryptOpt and the Rust crates: cargo fetches them, and it is not on PATH"
_NO_CRYPTO_MB = "crypto_mb: run `pip install 'forge25519[peers]'`"
_KEY = 3  # among the arguments of a signing call


@dataclass(frozen=True)
class Row:
    """One contender's measured result, per item if it takes batches. A ratio above 1 means faster."""

    name: str
    ours: bool
    engine: Engine | None
    fully_reduced: bool
    cycles: float
    median_cycles: float
    per_second: float
    times_fastest_peer: float | None
    times_like_for_like: float | None
    times_aws_lc: float | None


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
    out: Path, kernels: Sequence[str], library: Path | None, default: Iterable[str] = RACES
) -> tuple[dict[Operation | Call, list[Contender]], list[str]]:
    """Our code under `out` that this CPU can run, by operation, and a line for each model left out.

    Each of `kernels` must be there. If none is named, any of `default` will do.
    """
    cpu = host_cpu()
    wanted = list(map(_race_named, dict.fromkeys(kernels or default)))
    generated = read_kernels(out, cpu.architecture)
    ladders = [kernel for kernel in generated if kernel.name == X25519]
    ours: dict[Operation | Call, list[Contender]] = {}
    left_out: list[str] = []
    for operation in wanted:
        found = [our_contender(kernel) for kernel in generated if kernel.name == operation.name]
        if (
            isinstance(operation, Call)
            and operation.symbol
            and library
            and _exports(library, operation.symbol)
        ):
            found = list(library_contenders(operation, library, ladders))
        if runnable := _runnable(operation, found, left_out):
            ours[operation] = runnable
        elif kernels:
            raise InputError(_nothing_to_run(out, operation.name))
    if not ours:
        raise InputError(_nothing_to_run(out, "kernel to measure"))
    if library and OPERATIONS[X25519] in ours:
        through_library = Contender(LIBRARY, True, lambda: Library(library), "forge25519_x25519")
        ours[OPERATIONS[X25519]].insert(0, through_library)
    return ours, left_out


def _race_named(name: str) -> Operation | Call:
    if name not in RACES:
        raise InputError(f"there is no benchmark for {name!r}; choose from {', '.join(RACES)}")
    return RACES[name]


def _exports(library: Path, symbol: str) -> bool:
    with Library(library) as loaded:
        return loaded.exports(symbol)


def benchmark(
    out: Path = Path("out"),
    kernels: Sequence[str] = (),
    library: Path | None = None,
    seconds: float = 20,
    progress: Progress = lambda what, done: None,
) -> Report:
    """Check and time the named kernels and calls of `library`, by default all that are there.

    Raises WrongAnswerError if any contender, ours or not, disagrees with big integers.
    """
    fields, left_out = line_up(out, kernels, library)
    for operation, contenders in fields.items():
        rivals = _runnable(operation, list(crypto_mb_contenders(operation)), left_out)
        if peers.crypto_mb_version():
            contenders += rivals
        elif rivals and _NO_CRYPTO_MB not in left_out:
            left_out.append(_NO_CRYPTO_MB)
    if peers.have_cargo():
        progress("Fetching the peers", 0)
        for operation, contenders in fields.items():
            rivals = list(peer_contenders(operation, host_cpu().architecture))
            contenders += _runnable(operation, rivals, left_out)
    else:
        left_out.append(_NO_CARGO)
    with ExitStack() as loaded:
        races: dict[tuple[Operation | Call, str], clock.Race] = {}
        for index, (operation, contenders) in enumerate(fields.items()):
            progress("Building the contenders and checking their answers", index / len(fields))
            code = [loaded.enter_context(contender.load()) for contender in contenders]
            if isinstance(operation, Call):
                mode = "throughput, per item" if operation.single else "throughput"
                races[operation, mode] = _prepare_call(operation, contenders, code)
            else:
                races |= {
                    (operation, mode): race for mode, race in _prepare(operation, contenders, code).items()
                }
        results = steady.measure(list(races.values()), seconds, lambda done: progress("Timing", done))
    tables = [
        tabulate(operation.name, mode, fields[operation], result)
        for (operation, mode), result in zip(races, results, strict=True)
    ]
    return Report(host_cpu(), clock.best_clock().description, tables, left_out)


def tabulate(kernel: str, mode: str, contenders: Sequence[Contender], result: steady.Steady) -> Table:
    """Set each time beside the fastest peer's, the fastest peer's on the same engine, and AWS-LC's."""
    timed = [
        (contender, clock.Timing([each / (contender.items or 1) for each in timing.samples], timing.crowding))
        for contender, timing in zip(contenders, result.timings, strict=True)
    ]
    aws_lc = next(
        (timing.cycles for peer, timing in timed if not peer.ours and peer.name.startswith(AWS_LC)), None
    )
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
                times_aws_lc=aws_lc / timing.cycles if aws_lc else None,
            )
        )
    return Table(kernel, mode, rows, result.hertz, result.timings[0].crowding, result.kept, result.runs)


def _prepare(
    operation: Operation, contenders: Sequence[Contender], code: Sequence[Library]
) -> dict[str, clock.Race]:
    rng = random.Random(_SEED)
    inputs = [operation.random_inputs(rng) for _ in range(operations.DISTINCT_INPUTS)]
    cases = [(row, operation.expected(row)) for row in (*inputs, operation.largest_inputs())]
    addresses = [library.address(each.symbol) for each, library in zip(contenders, code, strict=True)]
    for contender, address in zip(contenders, addresses, strict=True):
        check_answers(operation, contender, address, cases)
    races = {}
    for mode, lay_out in _MODES.items():
        workload = lay_out(inputs)
        warmup = max(1, operation.calls // 8)
        races[mode] = clock.Race([clock.Entrant(at, workload, operation.calls, warmup) for at in addresses])
    return races


def _prepare_call(call: Call, contenders: Sequence[Contender], code: Sequence[Library]) -> clock.Race:
    entrants = []
    for contender, library in zip(contenders, code, strict=True):
        cases = call.cases(contender.items)
        if contender.prepare_key:
            cases = [_with_key_object(case, library.function(contender.prepare_key)) for case in cases]
        layout, address = Layout(cases), library.address(contender.symbol)
        check_cases(call, contender, address, layout)
        entrants.append(clock.entrant_on(address, layout.rows, layout, call.calls, max(1, call.calls // 8)))
    return clock.Race(entrants)


def _with_key_object(case: Case, prepare: Callable[[int], int]) -> Case:
    key = case.arguments[_KEY]
    assert isinstance(key, bytes)
    buffer = ctypes.create_string_buffer(key)
    return case.replaced(_KEY, prepare(ctypes.addressof(buffer)))


def _runnable(
    operation: Operation | Call, contenders: Sequence[Contender], left_out: list[str]
) -> list[Contender]:
    runnable = []
    for contender in contenders:
        if lacking := contender.lacking_on(host_cpu()):
            left_out.append(f"{operation.name} of {contender.name}: this CPU lacks {', '.join(lacking)}")
        else:
            runnable.append(contender)
    return runnable


def _nothing_to_run(out: Path, what: str) -> str:
    return f"{out} has no {what} that this CPU can run; run `forge25519 generate` with the same --out"
