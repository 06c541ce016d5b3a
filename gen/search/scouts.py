"""Searches on the other cores, each timing its own candidates, that report their champions to one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import get_context
from multiprocessing.connection import Connection
from os import sched_getaffinity
from pathlib import Path
from typing import NamedTuple

from forge25519.gen.plan import Plan
from forge25519.verify.cores import cores, forked


class Dispatch(NamedTuple):
    """A scout's champion and the stage that found it, and its counts of candidates so far."""

    plan: Plan
    stage: str
    timed: int
    crashed: int


Search = Callable[[int, Callable[[Dispatch], None]], None]  # given its number, and a way to report


def scout_count() -> int:
    """One for each further core. Two threads of a core would spoil each other's timings."""
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    paths = (Path(siblings.format(cpu)) for cpu in sched_getaffinity(0))
    return max(0, min(cores(), len({path.read_text() for path in paths if path.exists()})) - 1)


class Scouts:
    """What the scouts have said."""

    def __init__(self, lines: list[Connection]) -> None:
        self._lines = lines
        self.latest: dict[int, Dispatch] = {}

    def news(self) -> list[Dispatch]:
        """The last word from each that has a new champion."""
        known = {n: dispatch.plan for n, dispatch in self.latest.items()}
        for n, line in enumerate(self._lines):
            while line.poll():
                self.latest[n] = line.recv()
        return [dispatch for n, dispatch in self.latest.items() if dispatch.plan != known.get(n)]


@contextmanager
def scouting(count: int, search: Search) -> Iterator[Scouts]:
    """So many searches, which end with the block."""
    if not count:
        yield Scouts([])
        return
    pipes = [get_context("fork").Pipe(duplex=False) for _ in range(count)]
    with forked(count, lambda n: search(n, pipes[n][1].send)) as submit:
        searches = list(map(submit, range(count)))
        yield Scouts([reader for reader, _ in pipes])
        for ended in filter(lambda future: future.done(), searches):
            ended.result()  # raises what it raised
