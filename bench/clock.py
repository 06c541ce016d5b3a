"""Times routines against each other in interleaved bursts, in core cycles per call."""

import ctypes
import os
import platform
import struct
import threading
import time
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from forge25519.bench.native import Elements, Upper, Word, harness, libc
from forge25519.verify.errors import InputError

PERF_HARDWARE_CYCLES = (0, 0)
PERF_SOFTWARE_TASK_CLOCK = (1, 1)

_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
_ROW_WORDS = 4
_CHAIN_CYCLES = 8192  # timed in two halves
_NO_OPERATIONS = 8192
_LEAST_CROWDING = 1 / 32  # no core is so wide, but a coarse clock can read 0 or less
_THROUGHPUT_OUTPUTS = 8


@dataclass(frozen=True)
class Clock:
    """A source of ticks: a perf descriptor, or -1 for the timestamp counter."""

    description: str
    descriptor: int = -1
    counts_cycles: bool = False


TIMESTAMP_CLOCK = Clock("timestamp counter, calibrated against a chain of dependent additions")


def open_perf_event(event: tuple[int, int]) -> int:
    """Count a (type, config) event in this thread's user code. Raises OSError where the host cannot."""
    kind, config = event
    pinned, exclude_kernel, exclude_hypervisor = 1 << 2, 1 << 5, 1 << 6
    attributes = struct.pack("=IIQ24xQ16x", kind, 64, config, pinned | exclude_kernel | exclude_hypervisor)
    this_thread, any_cpu, no_group, close_on_exec = map(ctypes.c_long, (0, -1, -1, 8))
    number = ctypes.c_long(_PERF_EVENT_OPEN[platform.machine()])
    descriptor: int = libc.syscall(number, attributes, this_thread, any_cpu, no_group, close_on_exec)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def best_clock() -> Clock:
    """The calling thread's hardware cycle counter where the host has one, else the timestamp counter."""
    return _clock_of_thread(threading.get_native_id())


@cache
def _clock_of_thread(_thread: int) -> Clock:
    try:
        descriptor = open_perf_event(PERF_HARDWARE_CYCLES)
    except OSError:
        return TIMESTAMP_CLOCK
    # Some hypervisors offer a counter that never moves.
    if os.read(descriptor, 8) == os.read(descriptor, 8):
        os.close(descriptor)
        return TIMESTAMP_CLOCK
    return Clock("hardware cycle counter (perf_event_open)", descriptor, counts_cycles=True)


class Workload:
    """The argument words of successive calls, used in a circle. `owner` keeps alive what they point to."""

    def __init__(self, rows: Sequence[Sequence[int]], owner: object = None) -> None:
        if not rows or any(len(row) > _ROW_WORDS for row in rows):
            raise ValueError(f"a workload is one or more rows of at most {_ROW_WORDS} words")
        self.words = array("Q", [word for row in rows for word in (*row, *[0] * (_ROW_WORDS - len(row)))])
        self.owner = owner


def throughput(inputs: Sequence[Sequence[int]]) -> Workload:
    """Independent calls `routine(out, *inputs[i])`, on 256-bit integers and `Word`s."""
    rows, memory = _lay_out(inputs, [0] * _THROUGHPUT_OUTPUTS)
    return Workload([(memory.address(i % _THROUGHPUT_OUTPUTS), *row) for i, row in enumerate(rows)], memory)


def latency(inputs: Sequence[Sequence[int]]) -> Workload:
    """Dependent calls: each output takes the place of the first 256-bit input of the next call.

    Of a longer input it replaces the top, where a reduction starts.
    """
    fed = next(place for place, value in enumerate(inputs[0]) if not isinstance(value, Word))
    uppers = [value for value in inputs[0] if isinstance(value, Upper)]
    rows, memory = _lay_out(inputs, [inputs[0][fed], *uppers])
    output = memory.address(len(uppers))
    return Workload([(output, *row[:fed], memory.address(), *row[fed + 1 :]) for row in rows], memory)


def _lay_out(inputs: Sequence[Sequence[int]], outputs: Sequence[int]) -> tuple[list[list[int]], Elements]:
    memory = Elements([*outputs, *(x for row in inputs for x in row if not isinstance(x, Word))])
    addresses = map(memory.address, range(len(outputs), len(memory)))
    return [[x if isinstance(x, Word) else next(addresses) for x in row] for row in inputs], memory


@dataclass(frozen=True)
class Entrant:
    """A routine in a race. Each burst is `warmup` untimed calls, then `calls` timed ones."""

    address: int
    workload: Workload
    calls: int
    warmup: int = 1


def entrant_on(
    address: int, rows: Sequence[Sequence[int]], owner: object, calls: int, warmup: int
) -> Entrant:
    """An entrant whose calls have these argument words, up to six. `owner` keeps alive what they point to."""
    if len(rows[0]) > _ROW_WORDS:
        words = array("Q", [word for row in rows for word in (*row, *[0] * (6 - len(row)))])
        rows = [(address, words.buffer_info()[0] + 6 * words.itemsize * n) for n in range(len(rows))]
        address, owner = harness("race").address("call_with_six"), (owner, words)
    return Entrant(address, Workload(rows, owner), calls, warmup)


@dataclass(frozen=True)
class Timing:
    """Measured cycles per call, one sample for each burst, in the order of the rounds.

    `crowding` is the median cycles per NOP during the run. Its least value belongs to the CPU; it is
    higher while another hardware thread, perhaps another tenant's, shares the core and slows everything,
    and when the run's calibration was disturbed.
    """

    samples: Sequence[float]
    crowding: float

    def percentile(self, percent: int) -> float:
        """The sample that this share of the others lies below."""
        return sorted(self.samples)[(len(self.samples) - 1) * percent // 100]

    @property
    def cycles(self) -> float:
        """The 10th percentile: interference only ever adds time, and the minimum is one lucky reading."""
        return self.percentile(10)


class Race:
    """Entrants set up once and run as often as wanted, by the thread that made the race."""

    def __init__(self, entrants: Sequence[Entrant], clock: Clock | None = None) -> None:
        if any(entrant.calls < 1 or entrant.warmup < 0 for entrant in entrants):
            raise ValueError("a burst needs at least one timed call")
        self.clock = clock or best_clock()
        self._entrants = tuple(entrants)
        self._everyone = (*entrants, *_yardsticks())
        self._lanes = array("Q")
        for entrant in self._everyone:
            first, words = entrant.workload.words.buffer_info()
            self._lanes.extend((entrant.address, first, first + 8 * words, first))
            self._lanes.extend((entrant.warmup, entrant.calls))
        self._race = harness("race").function("race")

    def run(self, rounds: int) -> list[Timing]:
        """One burst of every entrant in each round. Keep a run to milliseconds: it has one calibration."""
        if rounds < 1:
            raise ValueError("a race needs at least one round")
        lanes = len(self._everyone)
        ticks = array("q", bytes(8 * lanes * rounds))
        self._race(self._lanes.buffer_info()[0], lanes, rounds, self.clock.descriptor, ticks.buffer_info()[0])
        *bursts, first, second, nops, empty = (
            ticks[start : start + rounds] for start in range(0, len(ticks), rounds)
        )
        overhead = _undisturbed(empty)
        quicker, slower = sorted(_undisturbed(half) - overhead for half in (first, second))
        if (chain_ticks := quicker + slower) <= 0:
            raise InputError(
                f"the {self.clock.description} does not advance; run on one kind of core (taskset)"
            )
        cycles_per_tick = 1.0 if self.clock.counts_cycles else _CHAIN_CYCLES / chain_ticks
        crowding = (sorted(nops)[rounds // 2] - overhead) * cycles_per_tick / _NO_OPERATIONS
        # A core that changes its frequency after vector code halts at the same point of every round. In the
        # chain, that lowers every figure, and the run would pass for the quietest of all.
        crowding = max(crowding, _LEAST_CROWDING) * slower / max(quicker, 1)
        scales = (cycles_per_tick / entrant.calls for entrant in self._entrants)
        return [
            Timing([(tick - overhead) * scale for tick in burst], crowding)
            for burst, scale in zip(bursts, scales, strict=True)
        ]


def core_hertz() -> float:
    """Core cycles per second at this moment, from a chain of additions that lasts about 0.1 ms."""
    chain, cycles = harness("race").function("dependent_additions"), 40 * _CHAIN_CYCLES

    def seconds(links: int) -> float:
        start = time.perf_counter()
        chain(links)
        return time.perf_counter() - start

    overhead = min(seconds(0) for _ in range(3))
    return cycles / (seconds(cycles) - overhead)


@cache
def _yardsticks() -> tuple[Entrant, ...]:
    """Two bursts of known length in cycles, one that needs the whole core, one that only reads the clock."""
    chain, nops = map(harness("race").address, ("dependent_additions", "no_operations"))
    return (
        *[Entrant(chain, Workload([[_CHAIN_CYCLES // 2]]), calls=1, warmup=0)] * 2,
        Entrant(nops, Workload([[_NO_OPERATIONS]]), calls=1, warmup=1),
        Entrant(nops, Workload([[0]]), calls=0, warmup=0),
    )


def _undisturbed(ticks: Sequence[int]) -> float:
    """The mean of the faster half, which drops interruptions and is finer than one step of the clock."""
    faster = sorted(ticks)[: (len(ticks) + 1) // 2]
    return sum(faster) / len(faster)
