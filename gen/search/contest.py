"""A whole search on the hardware: the algorithm, then one long climb or many short ones."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from math import inf
from random import Random
from time import monotonic

from forge25519.gen.candidate import Candidate
from forge25519.gen.figures import Figures, score
from forge25519.gen.search.images import images
from forge25519.gen.search.modelled import block_score, hot_blocks
from forge25519.gen.search.moves import algorithms, rechoose, sweep
from forge25519.gen.search.referee import CROWDED
from forge25519.gen.search.stopwatch import CrashError, Stopwatch
from forge25519.gen.search.timed import BATCH, FEW_RUNS, Climb, in_time

SHORT = 250  # instructions; a climb on no more is stuck within seconds, so it pays to start again
ALGORITHM_PART, EXPLORING_PART, LAST_PART = 0.15, 0.3, 0.1  # of the time
MARGIN = 1.03  # untuned algorithms closer than this are level
CHOICES, ORDERS, POLISHES = 120, 72, 500  # steps in a short climb
TURNS_TO_A_START = 5  # while exploring; the other climbs begin beside a peak
HOPE = 0.04  # what further climbs may gain on a new peak; it fades with each try and with the time left
OFFER_SECONDS = 0.01  # of timing, to compare a climb's best with the champion
MOST_HEARD = 8  # champions of other cores that wait to become peaks
OFFER_SPACING = 25  # times as long as an offer takes


def algorithm_of(candidate: Candidate) -> tuple[str, ...]:
    """Its formula and engine, and the scalar engine beside a vector one."""
    scalar = candidate.lowered.decisions.get("engine")
    return candidate.lowered.formula, candidate.lowered.engine, scalar.answer if scalar else ""


def _kind(candidate: Candidate) -> tuple[object, ...]:
    """Its instructions and registers, in whatever order. Only the best of a kind is climbed from again."""
    return len(candidate.listing.written), *(block.source.digest for block in candidate.blocks.values())


def _unpolished(candidate: Candidate) -> Candidate:
    """No other move can beat a polished order, so a new climb gives the polish up and does it again."""
    [block] = candidate.blocks.values()
    return candidate.with_block(block.reordered(block.order))


@dataclass
class _Peak:
    candidate: Candidate
    score: float
    tries: int = 0  # climbs from it that gained nothing


@dataclass
class Contest:
    """Keeps the `champion`, which only a faster whole routine replaces; `crowned` then hears of it.

    `tick` is called after every step. `news` gives the champions of searches on other cores.
    """

    champion: Candidate
    stopwatch: Stopwatch
    random: Random
    deadline: float
    crowned: Callable[[Candidate, str, Figures], None]
    tick: Callable[[], None]
    news: Callable[[], Sequence[tuple[Candidate, str]]] = tuple
    simulated: int = 0
    simulated_seconds: float = 0.0
    calls: int = 1
    _image: bytes = b""
    _least: float = inf  # score
    _next_offer: float = 0.0
    _heard: list[tuple[Candidate, float]] = field(default_factory=list)  # from other cores, and scores
    _latest: list[tuple[Candidate, str]] = field(default_factory=list)

    def run(self, resumed: Candidate | None = None) -> None:
        """Search until the deadline, on from the champion or from where another run stopped."""
        start = monotonic()
        [self._image] = images([self.champion])
        self.calls = self.stopwatch.calls(self._image)
        [figures] = self.stopwatch.measure([self._image], [self.calls], OFFER_SECONDS, self.deadline)
        self.crowned(self.champion, "start", figures)
        if resumed:
            self.offer(resumed, "resumed")
        untuned = self._race_algorithms(start + ALGORITHM_PART * (self.deadline - start))
        if self.champion.is_straight and sum(1 for _ in self.champion.listing.ops) <= SHORT:
            self._many_climbs(untuned or [self.champion])
        else:
            level = not untuned or algorithm_of(self.champion) in map(algorithm_of, untuned)
            self._climb(self.champion if level else untuned[0], 2 * FEW_RUNS).run(self.deadline)
        self.settle()

    def settle(self) -> None:
        """Offer what the last climb had reached, and the other cores' latest."""
        for candidate, stage in [*self._latest, *self.news()]:
            self.offer(candidate, stage)

    def offer(self, candidate: Candidate, stage: str) -> float:
        """Race a whole routine against the champion, and return its score.

        On a crowded core that is an estimate, from its lead over the champion, and so is what is reported.
        """
        self._latest.clear()
        start, [image] = monotonic(), images([candidate])
        spacing = OFFER_SPACING * (monotonic() - start + OFFER_SECONDS)
        try:
            old, new = self.stopwatch.measure(
                [self._image, image], [self.calls] * 2, OFFER_SECONDS, self.deadline
            )
        except CrashError:
            return inf
        finally:
            self._next_offer = monotonic() + spacing
        slowed = score(old) / self._least
        if slowed > CROWDED:  # no quiet moment came, so only a clear lead counts
            new = tuple(cycles / slowed for cycles in new)
            old = (self._least / MARGIN,)
        self._least = min(self._least, score(new))
        if image != self._image and score(new) < score(old):
            self.champion, self._image = candidate, image
            self.crowned(candidate, f"{stage}, estimated" if slowed > CROWDED else stage, new)
        return score(new)

    def _climb(self, start: Candidate, runs: int = FEW_RUNS) -> Climb:
        def report(best: Candidate, stage: str) -> None:
            self._latest[:] = [(best, stage)]
            if monotonic() > self._next_offer:
                self.offer(best, stage)
                self._heard += [(rival, self.offer(rival, found)) for rival, found in self.news()]
                del self._heard[:-MOST_HEARD]
            self.tick()

        return Climb(start, self.stopwatch, self.calls, self.random, report, runs)

    def _race_algorithms(self, deadline: float) -> list[Candidate]:
        """The model schedules each formula and engine, and the hardware keeps those level with the best."""
        scores = {}
        for candidate in algorithms(Candidate.build(self.champion.routine, self.champion.model, {}, {})):
            if monotonic() > deadline:
                return []
            for label in hot_blocks(candidate):
                if monotonic() < deadline:
                    rivals = sweep(candidate, label, "lookahead", self.random)
                    candidate = self._by_model(in_time(rivals, label, self.deadline), label)
            scores[candidate] = self.offer(candidate, "algorithm")
            self.tick()
        ranked = sorted(scores, key=scores.__getitem__)
        return [candidate for candidate in ranked if scores[candidate] <= MARGIN * scores[ranked[0]]]

    def _by_model(self, candidates: Iterable[Candidate], label: str) -> Candidate:
        start = monotonic()
        scores = {candidate: block_score(candidate, label) for candidate in candidates}
        self.simulated += len(scores)
        self.simulated_seconds += monotonic() - start
        return min(scores, key=scores.__getitem__)

    def _many_climbs(self, origins: Sequence[Candidate]) -> None:
        """Explore for a while, then climb again from the best few, then polish the best of all."""
        [label], start = self.champion.blocks, monotonic()
        explored, deadline = (start + p * (self.deadline - start) for p in (EXPLORING_PART, 1 - LAST_PART))
        peaks = {_kind(self.champion): _Peak(self.champion, self.offer(self.champion, "start"))}
        for turn in count():
            if (now := monotonic()) >= deadline:
                break
            hope = HOPE * ((deadline - now) / (deadline - start)) ** 0.5
            peak = min(peaks.values(), key=lambda p: p.score * (1 - hope / (1 + p.tries) ** 0.5))
            if now < explored and turn % TURNS_TO_A_START == 0:
                climb = self._climb(rechoose(self.random.choice(origins), label, self.random))
                climb.choose(label, deadline, CHOICES)
            elif now < explored:
                climb = self._climb(self._new_kind(peak.candidate, peaks))
                peak.tries += 1
            else:
                climb = self._climb(_unpolished(peak.candidate))
                peak.tries += 1
            climb.order(label, deadline, ORDERS)
            climb.polish(label, deadline, POLISHES)
            self._heard.append((climb.best, self.offer(climb.best, "polish")))
            while self._heard:
                found, reached = self._heard.pop()
                if (kind := _kind(found)) not in peaks or reached < peaks[kind].score:
                    peaks[kind] = _Peak(found, reached, peaks[kind].tries // 2 if kind in peaks else 0)
        self._climb(self.champion).last_polish(label, self.deadline)

    def _new_kind(self, peak: Candidate, seen: Container[object]) -> Candidate:
        """The fastest of some neighbours not yet climbed from. It may start slower, and still end faster."""
        [label] = peak.blocks
        neighbours = (rechoose(peak, label, self.random) for _ in range(2 * BATCH))
        if not (new := [one for one in neighbours if _kind(one) not in seen]):
            return _unpolished(peak)
        climb = self._climb(new[0])
        climb.challenge(new[1:], label, "choices", self.deadline)
        return climb.best
