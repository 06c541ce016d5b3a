"""Times candidates on this CPU."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from random import Random
from statistics import fmean

from elftools.elf.elffile import ELFFile

from forge25519.bench import clock, native
from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import Routine
from forge25519.gen.emit import assembly, code

BURST_CYCLES = 12_000  # long against one step of the timestamp counter
ROUNDS = 4  # in a run; the slowest is dropped
CROWDED = 1.12  # times the least crowding seen: another thread has the core
PATIENCE = 0.5  # seconds to wait for it to leave


def _probe(candidate: Candidate, label: str | None) -> Candidate:
    """A loop and the block that sets it up. The code is constant-time, so the rest cannot matter."""
    if label is None or candidate.is_straight:
        return candidate
    labels = list(candidate.blocks)
    kept = labels[labels.index(label) - 1], label
    routine = replace(candidate.routine, top_level=False)
    return replace(candidate, routine=routine, blocks={name: candidate.blocks[name] for name in kept})


class Heat:
    """Some candidates, loaded side by side."""

    def __init__(self, stopwatch: "Stopwatch", library: native.Library, count: int, calls: int) -> None:
        self.library, self._stopwatch = library, stopwatch
        self.addresses = [library.address(f"candidate_{n}") for n in range(count)]
        entrants = [
            clock.Entrant(a, w, calls, calls // 8) for a in self.addresses for w in stopwatch.workloads
        ]
        self._race = clock.Race(entrants)

    def figures(self) -> list[list[float]]:
        """Cycles a call for each candidate and workload, from one short run.

        A loop settles into one of several rhythms for a whole run, so many short runs say more than a
        long one. A run that shared its core is done again, for a while.
        """
        stopwatch, give_up = self._stopwatch, time.monotonic() + PATIENCE
        timings = self._race.run(ROUNDS)
        while not stopwatch.is_quiet(timings[0].crowding) and time.monotonic() < give_up:
            timings = self._race.run(ROUNDS)
        cycles = [fmean(sorted(timing.samples)[:-1]) for timing in timings]
        step = len(stopwatch.workloads)
        return [cycles[n : n + step] for n in range(0, len(cycles), step)]

    def scores(self, runs: int = 1) -> list[float]:
        """One number for each candidate: the mean of latency and throughput where both apply."""
        table = [[fmean(figures) for figures in self.figures()] for _ in range(runs)]
        return [fmean(sorted(scores)[: runs - runs // 8]) for scores in zip(*table, strict=True)]


class Stopwatch:
    """Runs the candidates for one routine."""

    def __init__(self, candidate: Candidate) -> None:
        inputs = _inputs(candidate.routine)
        self.workloads = [clock.latency(inputs), *[clock.throughput(inputs)] * candidate.is_straight]
        self._calm = float("inf")

    def is_quiet(self, crowding: float) -> bool:
        """Whether a run had the core to itself, judging by the calmest recent one."""
        self._calm = min(1.0002 * self._calm, max(crowding, 0.98 * min(self._calm, 2 * crowding)))
        return crowding <= CROWDED * self._calm

    @contextmanager
    def heat(self, candidates: Sequence[Candidate], label: str | None) -> Iterator[Heat]:
        """Load the candidates: just the loop `label`, or the whole of each."""
        probes = [_probe(candidate, label) for candidate in candidates]
        calls = max(1, round(BURST_CYCLES / min(probes[0].cycles())))
        with tempfile.TemporaryDirectory(prefix="forge25519-") as scratch:
            source = Path(scratch, "candidates.S")
            source.write_text("".join(assembly(p, symbol=f"candidate_{n}") for n, p in enumerate(probes)))
            library = native.load([source])
        with library:
            yield Heat(self, library, len(probes), calls)


def encodings(candidate: Candidate, label: str) -> list[bytes]:
    """The bytes of each instruction of a block in allocation order, less a closing branch."""
    block = candidate.blocks[label].allocated
    texts = [text for text, _ in code(block, candidate.model.instruction_set, "")][
        : -1 if block.block.branch else None
    ]
    lines = [f"1: {text}\n2: .pushsection .sizes\n.byte 2b - 1b\n.popsection\n" for text in texts]
    with tempfile.TemporaryDirectory(prefix="forge25519-") as scratch:
        source, assembled = Path(scratch, "block.S"), Path(scratch, "block.o")
        source.write_text(candidate.model.instruction_set.preamble + "\n" + "".join(lines))
        native.HOST_TOOLCHAIN.compile(source, assembled)
        with assembled.open("rb") as file:
            sections = {section.name: section.data() for section in ELFFile(file).iter_sections()}
    text, sizes = sections[".text"], sections[".sizes"]
    return [
        text[start : start + size] for start, size in zip(accumulate(sizes, initial=0), sizes, strict=False)
    ]


def _inputs(routine: Routine) -> list[list[int]]:
    random = Random(0)
    bounds = [parameter.bound for parameter in routine.kernel.parameters]
    return [
        [(native.Word if b.by_value else int)(random.randint(0, b.maximum)) for b in bounds]
        for _ in range(16)
    ]
