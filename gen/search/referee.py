"""The child process that runs untried code, so that a crash or an endless loop ends nothing else.

It reads pickled requests on standard input, and answers each on standard output.
"""

import mmap
import pickle
import resource
import signal
import sys
import tempfile
from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from time import monotonic

from forge25519.bench import clock, native
from forge25519.gen.figures import Figures, score
from forge25519.gen.search.counters import count_events
from forge25519.verify.errors import InputError

Run = tuple[float, list[Figures]]  # its crowding, and each lane's figures

MODES = {"latency": clock.latency, "throughput": clock.throughput}
HANG_SECONDS = 1.0  # of CPU time, for one run
ROUNDS = 4  # in a run; the slowest is dropped
CROWDED = 1.18  # times the calm figure: another thread has the core
CALM_SHARE = 0.02  # of all runs lie below the calm figure; the very least may be misreadings
PATIENCE = 15.0  # seconds without a quiet run, after which crowded ones count
LEEWAY = 0.0012  # how far behind a rival may fall at first, for each square root of the runs
OUTLIER = 0.02  # the most that one run counts for
RUNS_IN_PLACE = 4  # before the code changes places


class Track:
    """Places for code, each at the start of a page, and a race among them."""

    def __init__(self, lanes: int, size: int, referee: "Referee") -> None:
        with tempfile.TemporaryDirectory(prefix="forge25519-") as scratch:
            source = Path(scratch, "track.s")
            source.write_text(f".text\n.globl track\n.balign {mmap.PAGESIZE}\ntrack: .space {lanes * size}\n")
            self._library = native.load([source])
        self.addresses = [self._library.address("track") + n * size for n in range(lanes)]
        self._referee, self._placed = referee, [b""] * lanes
        self._races: dict[tuple[int, ...], clock.Race] = {}

    def place(self, images: Sequence[bytes]) -> None:
        """Put code in each lane."""
        for lane, image in enumerate(images):
            if image != self._placed[lane]:
                self._library.patch(self.addresses[lane], image)
                self._placed[lane] = image

    def run(self, calls: tuple[int, ...]) -> tuple[list[Figures], float]:
        """Each lane's figures from one short run, and the run's crowding.

        A loop settles into one of several rhythms for a whole run, so many short runs say more than a
        long one.
        """
        workloads = self._referee.workloads
        if calls not in self._races:
            lanes = zip(self.addresses, calls, strict=True)
            entrants = [clock.Entrant(at, w, n, n // 8) for at, n in lanes for w in workloads]
            self._races[calls] = clock.Race(entrants, self._referee.clock)
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        timings = self._races[calls].run(ROUNDS)
        signal.setitimer(signal.ITIMER_PROF, 0)
        cycles = [(sum(timing.samples) - max(timing.samples)) / (ROUNDS - 1) for timing in timings]
        step = len(workloads)
        return [tuple(cycles[n : n + step]) for n in range(0, len(cycles), step)], timings[0].crowding


class Referee:
    """Times code in bursts of calls. Every public method is a request."""

    def __init__(
        self, inputs: Sequence[Sequence[int]], modes: Sequence[str], event: tuple[int, int] | None
    ) -> None:
        self.workloads = [MODES[mode](inputs) for mode in modes]
        self.clock = clock.best_clock()
        if event:
            description = f"perf event {event[0]}:{event[1]}, calibrated against a chain of additions"
            self.clock = clock.Clock(description, clock.open_perf_event(event))
        self._tracks: dict[tuple[int, int], Track] = {}
        self._crowding: Counter[float] = Counter()
        self._runs, self._calm = 0, 0.0
        self._last_quiet = monotonic()

    def describe(self) -> str:
        """The clock, in words."""
        return self.clock.description

    def duels(
        self, holder: bytes, rivals: Sequence[bytes], calls: int, runs: int, deadline: float
    ) -> tuple[int, bool]:
        """Try rivals until one wins or the time is up: how many were timed, and whether the last won."""
        for tried, rival in enumerate(rivals):
            if monotonic() > deadline:
                return tried, False
            if self._wins(holder, rival, calls, runs, deadline):
                return tried + 1, True
        return len(rivals), False

    def _wins(self, holder: bytes, rival: bytes, calls: int, runs: int, deadline: float) -> bool:
        """Whether the rival is no slower. Most are slower, and are dropped after a run or two."""
        track = self._track([holder, rival])
        lead, done = 0.0, 0
        while done < runs:
            swapped = done // RUNS_IN_PLACE % 2  # so that neither gains from its address
            track.place([rival, holder] if swapped else [holder, rival])
            figures, crowding = track.run((calls, calls))
            if monotonic() > deadline:
                return False
            if self._is_quiet(crowding) or monotonic() > self._last_quiet + PATIENCE:
                done += 1
                gain = score(figures[swapped]) / score(figures[1 - swapped]) - 1
                lead += max(-OUTLIER, min(OUTLIER, gain))
                if lead < -LEEWAY * runs**0.5 * (1 - done / runs):
                    return False
        return True

    def measure(
        self, images: Sequence[bytes], calls: Sequence[int], seconds: float, deadline: float
    ) -> list[Run]:
        """Race them all, each in every lane, for so long; or on to the deadline, for want of quiet runs."""
        track, count = self._track(images), len(images)
        runs: list[Run] = []
        enough, quiet, least = monotonic() + seconds, 0, RUNS_IN_PLACE * count
        while len(runs) < least or monotonic() < min(
            deadline, enough if quiet >= least else max(enough, self._last_quiet + PATIENCE)
        ):
            turn = len(runs) // RUNS_IN_PLACE % count
            track.place([*images[turn:], *images[:turn]])
            figures, crowding = track.run((*calls[turn:], *calls[:turn]))
            quiet += self._is_quiet(crowding)
            runs.append((crowding, figures[count - turn :] + figures[: count - turn]))
        return runs

    def count(self, image: bytes, calls: int) -> dict[str, float]:
        """The perf events of one call, in the first mode."""
        track = self._track([image])
        track.place([image])
        return count_events(clock.Entrant(track.addresses[0], self.workloads[0], calls))

    def _track(self, images: Sequence[bytes]) -> Track:
        shape = len(images), max(mmap.PAGESIZE, 1 << max(map(len, images)).bit_length())
        if shape not in self._tracks:
            self._tracks[shape] = Track(*shape, self)
        return self._tracks[shape]

    def _is_quiet(self, crowding: float) -> bool:
        self._crowding[round(crowding, 3)] += 1
        self._runs += 1
        if self._runs < 256 or not self._runs % 256:
            levels = sorted(self._crowding)
            below = accumulate(self._crowding[level] for level in levels)
            self._calm = levels[bisect(list(below), CALM_SHARE * self._runs)]
        if quiet := crowding <= CROWDED * self._calm:
            self._last_quiet = monotonic()
        return quiet


def serve() -> None:
    """Build a referee from the first message, and answer the rest until the parent goes."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    requests, answers, referee = sys.stdin.buffer, sys.stdout.buffer, None
    while True:
        try:
            name, arguments = pickle.load(requests)
        except (EOFError, pickle.UnpicklingError):
            return
        try:
            referee = referee or Referee(*arguments)
            answer = getattr(referee, name)(*arguments) if name else None
        except InputError as error:
            answer = error
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    serve()
