"""Searches with the hardware as the judge."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from forge25519.gen.backend.orders import Order
from forge25519.gen.candidate import Candidate
from forge25519.gen.search.modelled import hot_blocks
from forge25519.gen.search.moves import Move, rechoose, reorder, sweep, topics
from forge25519.gen.search.stopwatch import Heat, Stopwatch, encodings

BATCH = 12  # candidates assembled and raced together
CHECKPOINTS = 12  # of a polish, raced against each other at its end
RUNS, LAST_RUNS = 16, 80  # that a move must win over; a polish asks for more as the gains get smaller
LEEWAY = 0.0012  # how far behind it may fall at first, for each square root of the runs
OUTLIER = 0.02  # the most that one run counts for


@dataclass
class TimedSearch:
    """Improves `best`, stage by stage. `report` gets the stage's name and the best cycles timed in it."""

    best: Candidate
    stopwatch: Stopwatch
    random: Random
    report: Callable[[str, float], None]
    timed: int = 0  # candidates

    def run(self, seconds: float) -> None:
        """Spend the time on the hot blocks: first all their choices, then their orders."""
        shares, deadline = hot_blocks(self.best), time.monotonic()
        stages = ((self.choose, 0.35), (self.order, 0.1), (self.polish, 0.55))
        for stage, part in stages:
            for label, share in shares.items():
                deadline += seconds * part * share
                stage(label, deadline)

    def choose(self, label: str, deadline: float) -> None:
        """Sweep each topic, then change single decisions."""
        for topic in topics(self.best, label):
            if time.monotonic() < deadline:
                self._challenge(sweep(self.best, label, topic, self.random), label, "choices")
        self._climb(rechoose, label, deadline, "choices")

    def order(self, label: str, deadline: float) -> None:
        """Move units before allocation."""
        self._climb(reorder, label, deadline, "order")

    def _climb(self, move: Move, label: str, deadline: float, stage: str) -> None:
        while time.monotonic() < deadline:
            self._challenge([move(self.best, label, self.random) for _ in range(BATCH)], label, stage)

    def _challenge(self, rivals: Sequence[Candidate], label: str, stage: str) -> None:
        """Race rivals against the best so far. A second race must confirm the winner of the first."""
        field = [self.best, *rivals]
        self.timed += len(rivals)
        with self.stopwatch.heat(field, label) as heat:
            first, second = heat.scores(RUNS), heat.scores(RUNS)
        winner = min(range(len(field)), key=lambda n: first[n] + second[n])
        if first[winner] < first[0] and second[winner] < second[0]:
            self.best = field[winner]
        self.report(f"{label} {stage}", second[winner])

    def polish(self, label: str, deadline: float) -> None:
        """Improve the final order. An instruction keeps its bytes, so two loaded copies are patched."""
        block, random = self.best.blocks[label], self.random
        pieces, order = encodings(self.best, label), block.polish

        def image(of: Sequence[int]) -> bytes:
            return b"".join([pieces[n] for n in of[: len(pieces)]])

        start = time.monotonic()
        checkpoints: list[Order] = []
        with self.stopwatch.heat([self.best, self.best], label) as heat:
            size = heat.addresses[1] - heat.addresses[0]
            offset = heat.library.read(heat.addresses[0], size).index(image(order))
            holder, challenger = 0, 1
            while (now := time.monotonic()) < deadline:
                done = (now - start) / (deadline - start)
                trial = block.polishes.neighbour(order, random)
                heat.library.patch(heat.addresses[challenger] + offset, image(trial))
                self.timed += 1
                if cycles := _wins(heat, challenger, round(RUNS + (LAST_RUNS - RUNS) * done)):
                    order, holder, challenger = trial, challenger, holder
                    self.report(f"{label} polish", cycles)
                if done * CHECKPOINTS > len(checkpoints) + 1:
                    checkpoints.append(order)
        finalists = [self.best.with_block(block.polished(polish)) for polish in (*checkpoints, order)]
        self._challenge(finalists, label, "polish")


def _wins(heat: Heat, challenger: int, runs: int) -> float | None:
    """The challenger's cycles if it beats the other copy. Most do not, and are dropped after a run or two."""
    lead = total = 0.0
    for run in range(1, runs + 1):
        scores = heat.scores()
        total += scores[challenger]
        lead += max(-OUTLIER, min(OUTLIER, scores[1 - challenger] / scores[challenger] - 1))
        if lead < -LEEWAY * runs**0.5 * (1 - run / runs):
            return None
    return total / runs
