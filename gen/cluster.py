"""Workers on a Dask cluster."""

import hashlib
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from socket import gethostname
from typing import Any, NamedTuple
from uuid import uuid4

from distributed import Client, Future, KilledWorker

from forge25519 import gen, templates, verify
from forge25519.bench.cpu import Cpu, host_cpu
from forge25519.gen import mailbox
from forge25519.gen.mailbox import Call, Order
from forge25519.gen.uarch import Model
from forge25519.gen.workers import Argument, Heard, Result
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


def _outcome(future: Future) -> tuple[Any] | None:
    """What a task returned; nothing if it was stopped, or its worker died first or took the result along."""
    with suppress(KilledWorker, TimeoutError):
        return future.result(CONNECT_SECONDS) if future.done() else None
    return None


@dataclass
class _Running:
    position: int
    name: str
    future: Future
    what: str = ""
    done: float = 0.0


@dataclass
class _Batch:
    """The tasks of one `Cluster.run`."""

    function: Callable[[Any, Progress], Any]
    arguments: Sequence[Any]
    progress: Progress
    timing: Model | None
    status: str
    waiting: deque[int]
    running: dict[str, _Running] = field(default_factory=dict)  # by worker
    deaths: Counter[int] = field(default_factory=Counter)
    finished: int = 0
    order: Order = "go on"
    last_seen: float = field(default_factory=time.monotonic)


class Cluster:
    """Hands each free worker one task, so that a task is tied to a worker whose CPU is known."""

    def __init__(self, client: Client, address: str) -> None:
        self._client, self._address = client, address
        self._machines: dict[str, Machine] = {}
        self._listeners: list[Callable[..., None]] = []

    def run(
        self,
        function: Callable[[Argument, Progress], Result],
        arguments: Sequence[Argument],
        progress: Progress,
        timing: Model | None = None,
    ) -> Iterator[tuple[int, Result]]:
        """See `Workers.run`. A task whose worker dies goes to another.

        A first Ctrl-C goes to the running tasks. It is raised here once those that survive it have ended.
        """
        status = f"Running {len(arguments)} tasks on {self._address}"
        batch = _Batch(function, arguments, progress, timing, status, deque(range(len(arguments))))
        try:
            while batch.waiting or batch.running:
                try:
                    machines = self._survey()
                    yield from self._reap(batch, machines)
                    self._hand_out(batch, machines)
                    self._wait(batch, machines)
                except KeyboardInterrupt:
                    if batch.order == "interrupt":
                        raise
                    batch.order = "interrupt"
                    batch.waiting.clear()
        finally:
            with suppress(OSError, CancelledError):  # they also give up when they hear nothing
                self._collect({task.name: "give up" for task in batch.running.values()})
        if batch.order == "interrupt":
            raise KeyboardInterrupt

    def relay(self, listener: Callable[[*Heard], None]) -> Callable[[*Heard], None]:
        """See `Workers.relay`."""
        number = len(self._listeners)
        self._listeners.append(listener)
        return lambda *arguments: mailbox.post(number, *arguments)

    def _collect(self, orders: Mapping[str, Order]) -> dict[str, list[Call]]:
        answers = self._client.run(mailbox.collect, orders, on_error="ignore") if orders else {}
        return {name: calls for of_worker in answers.values() for name, calls in of_worker.items()}

    def _reap(self, batch: _Batch, machines: Mapping[str, Machine]) -> Iterator[tuple[int, Any]]:
        """Make the calls that the tasks have left, and then yield the results of those that had ended."""
        running = batch.running
        ended = [worker for worker, task in running.items() if task.future.done() or worker not in machines]
        calls = self._collect({t.name: "give up" if w in ended else batch.order for w, t in running.items()})
        for task in running.values():
            for listener, arguments in calls.get(task.name, ()):
                if listener is not None:
                    self._listeners[listener](*arguments)
                    continue
                what, task.done = arguments
                if what != task.what:
                    batch.status = task.what = what
                    self._show(batch)
        for worker in ended:
            task = running.pop(worker)
            if outcome := _outcome(task.future):
                batch.finished += 1
                yield task.position, outcome[0]
            elif batch.order == "go on":
                task.future.cancel()
                batch.deaths[task.position] += 1
                if batch.deaths[task.position] == ATTEMPTS:
                    raise InputError(f"{ATTEMPTS} workers died on one task; give them more memory")
                batch.progress(f"The worker at {worker} died, so its task runs again", 0.0)
                batch.waiting.appendleft(task.position)

    def _hand_out(self, batch: _Batch, machines: Mapping[str, Machine]) -> None:
        for worker, machine in machines.items():
            is_free = worker not in batch.running
            if batch.timing:
                is_free = all(machines[other].host != machine.host for other in batch.running)
            if batch.waiting and is_free and (not batch.timing or batch.timing.is_for(machine.cpu)):
                position, name = batch.waiting.popleft(), uuid4().hex
                task = mailbox.run_task, batch.function, batch.arguments[position], name
                future = self._client.submit(*task, workers=[worker], pure=False)
                batch.running[worker] = _Running(position, name, future)

    def _wait(self, batch: _Batch, machines: Mapping[str, Machine]) -> None:
        wanted = f"worker with the CPU of {batch.timing.name}" if batch.timing else "worker"
        if batch.running:
            self._show(batch)
            batch.last_seen = time.monotonic()
        elif not batch.waiting:
            return
        elif time.monotonic() - batch.last_seen > PATIENCE:
            found = ", ".join(sorted({machine.cpu.brand for machine in machines.values()})) or "none"
            raise InputError(
                f"{self._address} has no {wanted} (it has {found}); start one with `dask worker`"
            )
        else:
            batch.progress(f"Waiting for a {wanted}", 0.0)
        time.sleep(POLL_SECONDS)

    def _show(self, batch: _Batch) -> None:
        """What a task last began, and how far they all are."""
        done = (batch.finished + sum(task.done for task in batch.running.values())) / len(batch.arguments)
        batch.progress(batch.status, done)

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
