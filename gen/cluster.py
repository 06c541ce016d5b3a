"""Workers on a Dask cluster."""

import hashlib
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from socket import gethostname
from typing import Any, NamedTuple

from distributed import Client, Future, KilledWorker

from forge25519 import gen, templates, verify
from forge25519.bench.cpu import Cpu, host_cpu
from forge25519.gen.uarch import Model
from forge25519.gen.workers import Argument, Finished, Result, report, run_task
from forge25519.verify.errors import InputError
from forge25519.verify.report import Progress

CONNECT_SECONDS = 10
PATIENCE = 60.0  # seconds to wait for a suitable worker while there is none
POLL_SECONDS = 0.1
ATTEMPTS = 3  # workers that one task may see die


class Machine(NamedTuple):
    """What a worker says of itself. `release` is a hash of its generator and verifier."""

    host: str
    cpu: Cpu
    release: str


@cache
def this_machine() -> Machine:
    """The machine that this process is on."""
    folders = (Path(str(package.__file__)).parent for package in (gen, verify, templates))
    files = (path for folder in folders for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.j2")]))
    return Machine(
        gethostname(), host_cpu(), hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
    )


def _introduce() -> Machine:
    return this_machine()


def _outcome(future: Future) -> Finished[Any] | None:
    """What a task returned; nothing if its worker died first, or took the result with it."""
    with suppress(KilledWorker, TimeoutError):
        return future.result(CONNECT_SECONDS) if future.done() else None
    return None


class Cluster:
    """Hands each free worker one task, so that a task is tied to a worker whose CPU is known."""

    def __init__(self, client: Client, address: str) -> None:
        self._client, self._address = client, address
        self._machines: dict[str, Machine] = {}

    def run(
        self,
        function: Callable[[Argument, Progress], Result],
        arguments: Sequence[Argument],
        progress: Progress,
        timing: Model | None = None,
    ) -> Iterator[tuple[int, Result]]:
        """See `Workers.run`. A task whose worker dies goes to another."""
        waiting, deaths = deque(range(len(arguments))), Counter[int]()
        running: dict[str, tuple[int, Future]] = {}
        last_seen = time.monotonic()
        while waiting or running:
            machines = self._survey()
            for worker, (n, future) in list(running.items()):
                if future.done() or worker not in machines:
                    del running[worker]
                    if finished := _outcome(future):
                        yield n, report(finished, progress)
                        continue
                    future.cancel()
                    deaths[n] += 1
                    if deaths[n] == ATTEMPTS:
                        raise InputError(f"{ATTEMPTS} workers died on one task; give them more memory")
                    progress(f"The worker at {worker} died, so its task runs again", 0.0)
                    waiting.appendleft(n)

            suitable = [worker for worker in machines if not timing or timing.is_for(machines[worker].cpu)]
            for worker in suitable:
                sharing = [other for other in running if machines[other].host == machines[worker].host]
                if waiting and not (sharing if timing else worker in running):
                    n = waiting.popleft()
                    future = self._client.submit(
                        run_task, function, arguments[n], workers=[worker], pure=False
                    )
                    running[worker] = n, future
            wanted = f"worker with the CPU of {timing.name}" if timing else "worker"
            if running:
                done = 1 - (len(waiting) + len(running)) / len(arguments)
                progress(f"Running {len(arguments)} tasks on {self._address}", done)
                time.sleep(POLL_SECONDS)
                last_seen = time.monotonic()
            elif waiting and time.monotonic() - last_seen > PATIENCE:
                found = ", ".join(sorted({machine.cpu.brand for machine in machines.values()})) or "none"
                raise InputError(
                    f"{self._address} has no {wanted} (it has {found}); start one with `dask worker`"
                )
            elif waiting:
                progress(f"Waiting for a {wanted}", 0.0)
                time.sleep(POLL_SECONDS)

    def _survey(self) -> dict[str, Machine]:
        """The live workers. Each must have this very release, or it could write other bytes."""
        live = self._client.nthreads()
        for worker in live.keys() - self._machines.keys():
            try:
                self._machines |= self._client.run(_introduce, workers=[worker])
            except OSError:  # it has just died
                continue
            except ImportError as error:
                raise InputError(f"the worker at {worker} lacks forge25519; install it there") from error
            if worker in self._machines and self._machines[worker].release != this_machine().release:
                raise InputError(
                    f"the worker at {worker} has another release of forge25519; install this one"
                )
        return {worker: machine for worker, machine in sorted(self._machines.items()) if worker in live}


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """The cluster whose scheduler is at an address such as tcp://host:8786."""
    remedy = "check that `dask scheduler` runs there, as in --cluster tcp://host:8786"
    try:
        if not address.strip():  # which would have Dask start a cluster of its own
            raise ValueError("the address is empty")
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a scheduler at {address!r} ({error}); {remedy}") from error
    with client:
        try:
            yield Cluster(client, address)
        except (OSError, CancelledError) as error:
            raise InputError(f"lost the scheduler at {address} ({error}); {remedy}") from error
