"""Spreads one search or proof over this machine's cores. No result may depend on how many there are."""

import os
import signal
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from multiprocessing import get_context
from threading import Thread
from typing import Any, TypeVar

from forge25519.verify.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_JOBS = 6  # for one kernel by default; its steps that cannot be spread then take most of the time

_ALLOWED = ContextVar[Callable[[], int]]("cores", default=lambda: 1)
_WORK = ContextVar[Callable[[Any], Any]]("work")


def job_count(jobs: int | None, most: int | None = None) -> int:
    """What --jobs means: by default one a core, up to `most`."""
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs is {jobs}; give 1 or more")
    present = len(os.sched_getaffinity(0))
    return jobs or min(present, most or present)


def cores() -> int:
    """How many the work in hand may use just now. It is one unless a caller is `using` more."""
    return _ALLOWED.get()()


@contextmanager
def using(count: int | Callable[[], int]) -> Iterator[None]:
    """Let the block's searches and proofs use so many cores."""
    token = _ALLOWED.set(count if callable(count) else lambda: count)
    try:
        yield
    finally:
        _ALLOWED.reset(token)


@contextmanager
def forked(count: int, work: Callable[[Any], Any]) -> Iterator[Callable[[Any], Future[Any]]]:
    """A way to submit work to copies of this process. Only its items and results have to pickle.

    The copies end as soon as this process leaves the block or dies, because a pipe to them then closes.
    They import nothing again, and do not rerun the caller's script.
    """
    reader, writer = os.pipe()
    try:
        with (
            tempfile.TemporaryDirectory(prefix="forge25519-", ignore_cleanup_errors=True) as scratch,
            ProcessPoolExecutor(count, get_context("fork"), _start, (reader, writer, scratch, work)) as pool,
        ):
            try:
                yield lambda item: pool.submit(_do, item)
            finally:
                os.close(reader)
                os.close(writer)
    except BrokenExecutor as error:
        raise InputError("a worker was killed, perhaps for lack of memory; try fewer --jobs") from error


def spread(work: Callable[[Item], Result], items: Sequence[Item], count: int) -> list[Result]:
    """The result for each item, from up to `count` processes. Only results have to pickle."""
    if (count := min(count, len(items))) <= 1:
        return list(map(work, items))
    with forked(count, lambda n: work(items[n])) as submit:
        return [future.result() for future in list(map(submit, range(len(items))))]


def _start(reader: int, writer: int, scratch: str, work: Callable[[Any], Any]) -> None:
    def end_with_the_parent() -> None:
        os.read(reader, 1)
        os._exit(0)

    os.close(writer)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tempfile.tempdir = scratch
    _ALLOWED.set(lambda: 1)
    _WORK.set(work)
    Thread(target=end_with_the_parent, daemon=True).start()


def _do(item: Any) -> Any:
    return _WORK.get()(item)
