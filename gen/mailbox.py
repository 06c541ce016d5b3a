"""A cluster worker's half of its talk with the client, which calls `collect` a few times a second."""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from threading import Lock
from time import monotonic
from typing import Any, Literal, NamedTuple

from forge25519.gen.workers import Argument, Result
from forge25519.verify.report import Progress

SILENCE = 20.0  # seconds without a call, after which the client is taken to be dead

Order = Literal["go on", "interrupt", "give up"]


class Call(NamedTuple):
    """For the client to make: of a listener that it has relayed, or with none, of its progress."""

    listener: int | None
    arguments: tuple[Any, ...]


class _GivenUp(Exception):
    """Nobody waits for the result."""


@dataclass
class _Mailbox:
    calls: deque[Call] = field(default_factory=deque)
    order: Order = "go on"
    heard: float = field(default_factory=monotonic)
    was_interrupted: bool = False
    said: tuple[str, float] = "", 0.0

    def progress(self, what: str, done: float) -> None:
        if self.order == "give up" or monotonic() > self.heard + SILENCE:
            raise _GivenUp
        if self.order == "interrupt" and not self.was_interrupted:
            self.was_interrupted = True
            raise KeyboardInterrupt
        if what != self.said[0] or abs(done - self.said[1]) >= 0.01:
            self.said = what, done
            self.calls.append(Call(None, self.said))


_ONE_AT_A_TIME = Lock()  # Z3 and the clock both want the process to themselves
_BOXES = defaultdict[str, _Mailbox](_Mailbox)  # by task
_running: list[_Mailbox] = []


def run_task(
    function: Callable[[Argument, Progress], Result], argument: Argument, name: str
) -> tuple[Result] | None:
    """The task's result, or None if it was stopped. It hears of a Ctrl-C when it next reports progress."""
    with _ONE_AT_A_TIME:
        _running[:] = [box := _BOXES[name]]
        try:
            return (function(argument, box.progress),)
        except (KeyboardInterrupt, _GivenUp):
            return None


def post(listener: int, *arguments: object) -> None:
    """From the running task, have the client call a listener."""
    _running[0].calls.append(Call(listener, arguments))


def collect(orders: Mapping[str, Order]) -> dict[str, list[Call]]:
    """Pass an order to each of these tasks that is here, and take its calls. Giving up closes its box."""
    collected = {}
    for name, order in orders.items():
        if box := _BOXES.pop(name, None) if order == "give up" else _BOXES.get(name):
            box.order, box.heard = order, monotonic()
            collected[name] = [box.calls.popleft() for _ in range(len(box.calls))]
    return collected
