"""Times machine code on this CPU, through a referee in a child process."""

import pickle
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from math import inf
from time import monotonic
from typing import Any, Self

from forge25519.gen.search import referee
from forge25519.gen.search.referee import CROWDED, RUNS_IN_PLACE, Figures, medians, score
from forge25519.verify.errors import InputError

BURST_CYCLES = 12_000  # long against one step of the timestamp counter
LEAST_CYCLES = 4  # that any call takes
LANES = 4  # in one race of many; their code must fit the instruction cache together
PROCESSES = 3  # in a fresh measurement


class CrashError(InputError):
    """The code that was being timed ended the referee."""


def _of_quietest(runs: Sequence[tuple[float, list[Figures]]]) -> list[Figures]:
    limit = CROWDED * sorted(crowding for crowding, _ in runs)[RUNS_IN_PLACE - 1]
    quiet = (figures for crowding, figures in runs if crowding <= limit)
    return [medians(of_one) for of_one in zip(*quiet, strict=True)]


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

    def describe(self) -> str:
        """The clock, in words."""
        return str(self._ask("describe"))

    def duel(self, holder: bytes, rival: bytes, calls: int, runs: int, deadline: float) -> Figures | None:
        """The rival's figures if it is no slower over so many runs. One that crashes or hangs has lost."""
        self.timed += 1
        try:
            figures: Figures | None = self._ask("duel", holder, rival, calls, runs, deadline)
        except CrashError:
            self.crashed += 1
            return None
        return figures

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
        return _of_quietest(self._ask("measure", images, calls, seconds, deadline))

    def measure_all(self, images: Sequence[bytes], calls: int = 1) -> list[Figures]:
        """The same for many, a few at a time. Of two passes, one perhaps crowded, the better counts."""
        heats = [images[start : start + LANES] for start in range(0, len(images), LANES)]
        passes = (
            [figures for heat in heats for figures in self.measure(heat, [calls] * len(heat), 0.0)]
            for _ in range(2)
        )
        return [min(first, second, key=score) for first, second in zip(*passes, strict=True)]

    def measure_afresh(self, images: Sequence[bytes], calls: Sequence[int], seconds: float) -> list[Figures]:
        """The same, pooled over new processes: each has its own addresses, which can move a figure."""
        runs, start = [], monotonic()
        for done in range(PROCESSES):
            self.close()
            left = start + seconds * (done + 1) / PROCESSES
            runs += self._ask("measure", images, calls, seconds / PROCESSES, left)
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
