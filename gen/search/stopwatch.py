"""Times machine code on this CPU, through a referee in a child process."""

import pickle
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from math import inf
from statistics import median
from time import monotonic
from typing import Any, Self

from forge25519.gen.figures import Figures, score
from forge25519.gen.search import referee
from forge25519.gen.search.referee import CROWDED, RUNS_IN_PLACE, Run
from forge25519.verify.errors import InputError

BURST_CYCLES = 12_000  # long against one step of the timestamp counter
LEAST_CYCLES = 4  # that any call takes
LANES = 4  # in one race of many; their code must fit the instruction cache together
PROCESSES = 3  # in a fresh measurement


class CrashError(InputError):
    """The code that was being timed ended the referee."""


def _crowding(runs: Sequence[Run]) -> float:
    """That of the quietest few."""
    return sorted(crowding for crowding, _ in runs)[RUNS_IN_PLACE - 1]


def _of_quietest(runs: Sequence[Run]) -> list[Figures]:
    limit = CROWDED * _crowding(runs)
    quiet = (figures for crowding, figures in runs if crowding <= limit)
    return [tuple(map(median, zip(*of_one, strict=True))) for of_one in zip(*quiet, strict=True)]


class Stopwatch:
    """Calls code as `routine(out, *inputs[i])`, in each of the `modes`: latency, throughput.

    The clock is the cycle counter where perf offers one, else the calibrated timestamp counter; or
    the perf `event`, calibrated in the same way.
    """

    def __init__(
        self,
        inputs: Sequence[Sequence[int]],
        modes: Sequence[str],
        event: tuple[int, int] | None = None,
    ) -> None:
        self._settings = inputs, modes, event
        self._child: subprocess.Popen[bytes] | None = None
        self.timed = self.crashed = 0  # rivals in duels
        self.calm = inf  # the least crowding seen

    def describe(self) -> str:
        """The clock, in words."""
        return str(self._ask("describe"))

    def first_winner(
        self, holder: bytes, rivals: Sequence[bytes], calls: int, runs: int, deadline: float
    ) -> int | None:
        """The first rival that is no slower over so many runs. One that crashes or hangs has lost.

        They go together because, on a busy machine, each message waits its turn for the CPU.
        """
        try:
            tried, won = self._ask("duels", holder, rivals, calls, runs, deadline)
        except CrashError:
            if len(rivals) > 1:
                alone = (self.first_winner(holder, [rival], calls, runs, deadline) for rival in rivals)
                return next((n for n, winner in enumerate(alone) if winner is not None), None)
            tried, won = 1, False
            self.crashed += 1
        self.timed += tried
        return tried - 1 if won else None

    def calls(self, image: bytes) -> int:
        """How many calls of this code make a burst."""
        calls = 1
        for _ in range(3):  # a short burst overstates a call
            [figures] = self.measure([image], [calls], 0.0, deadline=0.0)
            calls = max(1, round(BURST_CYCLES / max(min(figures), LEAST_CYCLES)))
        return calls

    def measure(
        self, images: Sequence[bytes], calls: Sequence[int], seconds: float, deadline: float = inf
    ) -> list[Figures]:
        """The median figures of each in the quietest runs. It waits for some, but not past the deadline."""
        runs = self._ask("measure", images, calls, seconds, deadline)
        self.calm = min(self.calm, _crowding(runs))
        return _of_quietest(runs)

    def measure_all(self, images: Sequence[bytes], calls: int = 1, passes: int = 2) -> list[Figures]:
        """The same for many, a few at a time. Some passes may be crowded, so the best counts."""
        heats = [images[start : start + LANES] for start in range(0, len(images), LANES)]
        results = (
            [figures for heat in heats for figures in self.measure(heat, [calls] * len(heat), 0.0)]
            for _ in range(passes)
        )
        return [min(of_one, key=score) for of_one in zip(*results, strict=True)]

    def measure_afresh(
        self, images: Sequence[bytes], calls: Sequence[int], seconds: float, patience: float = 0.0
    ) -> list[Figures]:
        """The same, pooled over new processes: each has its own addresses, which can move a figure.

        While the core is more crowded than it has been known to be, this goes on for `patience` seconds more.
        """
        runs: list[Run] = []
        give_up, done = monotonic() + seconds + patience, 0
        while done < PROCESSES or (_crowding(runs) > CROWDED * self.calm and monotonic() < give_up):
            self.close()
            runs += self._ask(
                "measure", images, calls, seconds / PROCESSES, monotonic() + seconds / PROCESSES
            )
            done += 1
        return _of_quietest(runs)

    def count(self, image: bytes, calls: int) -> dict[str, float]:
        """The perf events of one call, as far as the host counts them."""
        return dict(self._ask("count", image, calls))

    def _ask(self, name: str, *arguments: object) -> Any:
        if self._child is None:
            command = [sys.executable, "-P", "-m", referee.__name__]
            # In its own session it does not see Ctrl-C. It ends when its input closes.
            self._child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
            self._ask("", *self._settings)
        child = self._child
        assert child.stdin and child.stdout
        try:
            child.stdin.write(pickle.dumps((name, arguments)))
            child.stdin.flush()
            answer = pickle.load(child.stdout)
        except (EOFError, BrokenPipeError) as error:
            status = child.wait()
            self.close()
            ending = signal.strsignal(-status) if status < 0 else f"status {status}"
            raise CrashError(
                f"the timed code hung or crashed ({ending}); check that this CPU has the model's features"
            ) from error
        if isinstance(answer, InputError):
            raise answer
        return answer

    def close(self) -> None:
        """End the referee. The next request starts another."""
        if child := self._child:
            self._child = None
            with suppress(BrokenPipeError), child:
                child.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
