"""A hill climb on several cores that ends exactly where it would on one.

Each step is tried on what the steps before it left, so the next few are started on a guess: that those
in hand will be taken if most have been, and dropped if not. After a wrong guess they start again.
"""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import lru_cache
from typing import TypeVar

from forge25519.verify.cores import cores, forked

State = TypeVar("State")
Score = tuple[float, ...]
Path = tuple[int, ...]  # the steps that were taken

STRETCH = 120  # steps for one set of processes, each of which has to follow the whole path
FEWEST_STEPS = 16  # that are worth new processes


def walk(
    state: State,
    steps: Sequence[Callable[[State], State]],
    score: Callable[[State], Score],
    stepped: Callable[[], None],
) -> State:
    """Take each step that leaves the score no higher. `stepped` is called after every one."""
    for start in range(0, len(steps), STRETCH):
        stretch = steps[start : start + STRETCH]
        is_spread = cores() > 1 and len(stretch) >= FEWEST_STEPS
        state = (_guessing if is_spread else _in_turn)(state, stretch, score, stepped)
    return state


def _in_turn(
    state: State,
    steps: Sequence[Callable[[State], State]],
    score: Callable[[State], Score],
    stepped: Callable[[], None],
) -> State:
    least = score(state)
    for step in steps:
        if (reached := score(trial := step(state))) <= least:
            state, least = trial, reached
        stepped()
    return state


def _guessing(
    start: State,
    steps: Sequence[Callable[[State], State]],
    score: Callable[[State], Score],
    stepped: Callable[[], None],
) -> State:
    count, least, taken = cores(), score(start), Path()

    @lru_cache(2 * count + 2)
    def state_at(path: Path) -> State:
        return steps[path[-1]](state_at(path[:-1])) if path else start

    ahead: deque[tuple[Future[Score], Path]] = deque()  # each with the path that is guessed to follow it
    with forked(count, lambda path: score(state_at(path))) as submit:
        for n in range(len(steps)):
            for later in range(n + len(ahead), min(n + count, len(steps))):
                path = ahead[-1][1] if ahead else taken
                ahead.append((submit((*path, later)), (*path, later) if 2 * len(taken) >= n else path))
            state_at(taken)  # keep up while they work
            future, guessed = ahead.popleft()
            if (reached := future.result()) <= least:
                taken, least = (*taken, n), reached
            if taken != guessed:
                ahead.clear()
            stepped()
    return state_at(taken)
