"""Runs tasks in this process, on the local cores or on a Dask cluster, with the same results from each.

A task is a module's function and one picklable argument. It touches no file of the user's, so a worker
needs nothing but the package, and running it again after a worker has died is harmless.
"""

import os
import signal
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from multiprocessing import get_context
from threading import Lock, Thread
from typing import Generic, NamedTuple, Protocol, TypeVar

from forge25519.gen.uarch import Model
from forge25519.verify.errors import InputError
from forge25519.verify.report import Progress

Argument = TypeVar("Argument")
Result = TypeVar("Result")

_ONE_AT_A_TIME = Lock()  # Z3 and the clock both want the process to themselves


class Finished(NamedTuple, Generic[Result]):
    """A task's result, and what it reported before it made any progress."""

    result: Result
    notices: list[str]


def run_task(function: Callable[[Argument, Progress], Result], argument: Argument) -> Finished[Result]:
    """What a worker runs."""
    notices: dict[str, float] = {}
    with _ONE_AT_A_TIME:
        result = function(argument, notices.__setitem__)
    return Finished(result, [what for what, done in notices.items() if not done])


class Workers(Protocol):
    """Somewhere to run tasks."""

    def run(
        self,
        function: Callable[[Argument, Progress], Result],
        arguments: Sequence[Argument],
        progress: Progress,
        timing: Model | None = None,
    ) -> Iterator[tuple[int, Result]]:
        """Each argument's position and result as it finishes. A task's exception is raised here.

        Tasks that are `timing` code for a model get a machine with that CPU to themselves, and each
        of their arguments is read only when its turn comes.
        """


class Cores:
    """Up to `jobs` processes on this machine."""

    def __init__(self, jobs: int) -> None:
        self.jobs = jobs

    def run(
        self,
        function: Callable[[Argument, Progress], Result],
        arguments: Sequence[Argument],
        progress: Progress,
        timing: Model | None = None,
    ) -> Iterator[tuple[int, Result]]:
        if (count := min(self.jobs, len(arguments))) <= 1 or timing:
            yield from enumerate(function(argument, progress) for argument in arguments)
            return
        try:
            with _pool(count) as pool:
                futures = {pool.submit(run_task, function, each): n for n, each in enumerate(arguments)}
                progress(status := f"Running {len(futures)} tasks on {count} cores", 0.0)
                for done, future in enumerate(as_completed(futures), start=1):
                    yield futures[future], report(future.result(), progress)
                    progress(status, done / len(futures))
        except BrokenExecutor as error:
            raise InputError("a worker was killed, perhaps for lack of memory; try fewer --jobs") from error


def report(finished: Finished[Result], progress: Progress) -> Result:
    """Pass on a task's notices, and return its result."""
    for notice in finished.notices:
        progress(notice, 0.0)
    return finished.result


@contextmanager
def _pool(count: int) -> Iterator[ProcessPoolExecutor]:
    """Processes that end as soon as this one leaves the block or dies, because a pipe to them then closes.

    They are forked, so that they import nothing again and do not rerun the caller's script.
    """
    reader, writer = os.pipe()
    with (
        tempfile.TemporaryDirectory(prefix="forge25519-", ignore_cleanup_errors=True) as scratch,
        ProcessPoolExecutor(count, get_context("fork"), _start_worker, (reader, writer, scratch)) as pool,
    ):
        try:
            yield pool
            pool.shutdown()
        finally:
            os.close(reader)
            os.close(writer)


def _start_worker(reader: int, writer: int, scratch: str) -> None:
    def end_with_the_parent() -> None:
        os.read(reader, 1)
        os._exit(0)

    os.close(writer)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tempfile.tempdir = scratch
    Thread(target=end_with_the_parent, daemon=True).start()


@contextmanager
def workers(
    jobs: int | None = None, cluster: str | None = None, most: int | None = None
) -> Iterator[Workers]:
    """The Dask scheduler at `cluster`, else `jobs` local processes: by default one a core, up to `most`."""
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs is {jobs}; give 1 or more")
    if cluster is None:
        cores = len(os.sched_getaffinity(0))
        yield Cores(jobs or min(cores, most or cores))
        return
    try:
        from forge25519.gen.cluster import connect
    except ImportError as error:
        raise InputError("--cluster needs Dask; run: pip install 'forge25519[cluster]'") from error
    with connect(cluster) as connected:
        yield connected
