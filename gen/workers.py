"""Runs tasks in this process, on the local cores or on a Dask cluster, with the same results from each.

A task is a module's function and one picklable argument. It touches no file of the user's, so a worker
needs nothing but the package, and running it again after a worker has died is harmless.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import contextmanager
from multiprocessing import RawValue
from typing import Generic, NamedTuple, Protocol, TypeVar, TypeVarTuple

from forge25519.gen.uarch import Model
from forge25519.verify.cores import forked, job_count, using
from forge25519.verify.errors import InputError
from forge25519.verify.report import Progress

Argument = TypeVar("Argument")
Result = TypeVar("Result")
Heard = TypeVarTuple("Heard")


class _Finished(NamedTuple, Generic[Result]):
    """A task's result, and what it reported before it made any progress."""

    result: Result
    notices: list[str]


def _run_task(function: Callable[[Argument, Progress], Result], argument: Argument) -> _Finished[Result]:
    """What a local worker runs."""
    notices: dict[str, float] = {}
    result = function(argument, notices.__setitem__)
    return _Finished(result, [what for what, done in notices.items() if not done])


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

    def relay(self, listener: Callable[[*Heard], None]) -> Callable[[*Heard], None]:
        """A stand-in that a task can call as it goes, to have the listener called on this machine."""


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
        if min(self.jobs, len(arguments)) <= 1 or timing:
            for n, argument in enumerate(arguments):
                with using(self.jobs):
                    result = function(argument, progress)
                yield n, result
            return
        unfinished = RawValue("i", count := min(self.jobs, len(arguments)))

        def work(n: int) -> _Finished[Result]:
            with using(lambda: self.jobs // unfinished.value):  # the last tasks take over the idle cores
                return _run_task(function, arguments[n])

        with forked(count, work) as submit:
            futures = {submit(n): n for n in range(len(arguments))}
            progress(f"Running {len(futures)} tasks on {self.jobs} cores", 0.0)
            for done, future in enumerate(as_completed(futures), start=1):
                unfinished.value = min(count, max(1, len(futures) - done))
                yield futures[future], _report(future.result(), progress)
                progress(f"Finished {done} of {len(futures)} tasks", done / len(futures))

    def relay(self, listener: Callable[[*Heard], None]) -> Callable[[*Heard], None]:
        return listener


def _report(finished: _Finished[Result], progress: Progress) -> Result:
    """Pass on a task's notices, and return its result."""
    for notice in finished.notices:
        progress(notice, 0.0)
    return finished.result


@contextmanager
def workers(
    jobs: int | None = None, cluster: str | None = None, most: int | None = None
) -> Iterator[Workers]:
    """The Dask scheduler at `cluster`, else `jobs` local processes: by default one a core, up to `most`."""
    count = job_count(jobs, most)
    if cluster is None:
        yield Cores(count)
        return
    try:
        from forge25519.gen.cluster import connect
    except ImportError as error:
        raise InputError("--cluster needs Dask; run: pip install 'forge25519[cluster]'") from error
    with connect(cluster) as connected:
        yield connected
