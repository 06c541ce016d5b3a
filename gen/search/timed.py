"""One hill climb with the hardware as the judge."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from math import inf
from random import Random
from time import monotonic

from forge25519.gen.candidate import Candidate
from forge25519.gen.search.images import images, probe, splicer
from forge25519.gen.search.modelled import hot_blocks
from forge25519.gen.search.moves import Move, rechoose, reorder, sweep, topics
from forge25519.gen.search.stopwatch import Stopwatch

BATCH = 12  # candidates assembled together
FEW_RUNS, MANY_RUNS = 8, 80  # that a move must win over; a last polish asks for more as the gains shrink
PARTS = 0.35, 0.1, 0.55  # of a whole climb's time: choices, order, polish


def in_time(candidates: Iterable[Candidate], label: str, deadline: float) -> Iterator[Candidate]:
    """As many as can be built in half the time, which leaves the rest to race them; at least one."""
    halfway = (monotonic() + deadline) / 2
    for candidate in candidates:
        _ = probe(candidate, label).listing  # which orders and allocates it
        yield candidate
        if monotonic() > halfway:
            return


@dataclass
class Climb:
    """Improves `best` by duels of `calls` calls a burst. `report` gets it, and the stage, after each step.

    Each stage stops at its deadline or after its `steps` rivals.
    """

    best: Candidate
    stopwatch: Stopwatch
    calls: int
    random: Random
    report: Callable[[Candidate, str], None]
    runs: int = FEW_RUNS

    def run(self, deadline: float) -> None:
        """Share the time among the hot blocks: first all their choices, then their orders."""
        shares, until = hot_blocks(self.best), monotonic()
        seconds = deadline - until
        for stage, part in zip((self.sweep_and_choose, self.order, self.last_polish), PARTS, strict=True):
            for label, share in shares.items():
                until += seconds * part * share
                stage(label, until)

    def sweep_and_choose(self, label: str, deadline: float) -> None:
        """Answer each topic alike throughout the block, then change single decisions."""
        for topic in topics(self.best, label):
            if monotonic() < deadline:
                self.challenge(sweep(self.best, label, topic, self.random), label, "choices", deadline)
        self.choose(label, deadline)

    def choose(self, label: str, deadline: float, steps: float = inf) -> None:
        """Change decisions."""
        self._climb(rechoose, label, "choices", deadline, steps)

    def order(self, label: str, deadline: float, steps: float = inf) -> None:
        """Move units before allocation."""
        self._climb(reorder, label, "order", deadline, steps)

    def polish(self, label: str, deadline: float, steps: float = inf, last_runs: int = 0) -> None:
        """Move allocated instructions. Near the deadline a move must win over `last_runs`."""
        if (start := monotonic()) >= deadline:
            return
        block, image_of = self.best.blocks[label], splicer(self.best, label)
        order, holder = block.polish, image_of(block.polish)
        last = self.stopwatch.timed + steps
        while self.stopwatch.timed < last and (now := monotonic()) < deadline:
            trials = [block.polishes.neighbour(order, self.random) for _ in range(BATCH)]
            rivals = list(map(image_of, trials))
            runs = max(self.runs, round(last_runs * (now - start) / (deadline - start)))
            if (won := self.stopwatch.first_winner(holder, rivals, self.calls, runs, deadline)) is not None:
                order, holder = trials[won], rivals[won]
                self.best = self.best.with_block(block.polished(order))
            self.report(self.best, self._stage(label, "polish"))

    def last_polish(self, label: str, deadline: float) -> None:
        """Polish, ever more warily."""
        self.polish(label, deadline, last_runs=MANY_RUNS)

    def _climb(self, move: Move, label: str, stage: str, deadline: float, steps: float) -> None:
        while steps > 0 and monotonic() < deadline:
            self.challenge(
                (move(self.best, label, self.random) for _ in range(BATCH)), label, stage, deadline
            )
            steps -= BATCH

    def challenge(self, entrants: Iterable[Candidate], label: str, stage: str, deadline: float) -> None:
        """Let each that there is time for duel with the best so far."""
        if not (rivals := list(in_time(entrants, label, deadline))):
            return
        holder, *codes = images([self.best, *rivals], label)
        by_code = dict(zip(codes, rivals, strict=True))
        waiting = [code for code in by_code if code != holder]
        while (
            won := self.stopwatch.first_winner(holder, waiting, self.calls, self.runs, deadline)
        ) is not None:
            holder, waiting = waiting[won], waiting[won + 1 :]
            self.best = by_code[holder]
        self.report(self.best, self._stage(label, stage))

    def _stage(self, label: str, stage: str) -> str:
        return stage if self.best.is_straight else f"{label} {stage}"
