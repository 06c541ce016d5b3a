"""What `perf stat` would say of one call."""

import os
import sys
from collections.abc import Mapping
from dataclasses import replace

from forge25519.bench import clock

_HARDWARE, _SOFTWARE, _CACHE, _READ_MISS = 0, 1, 3, 1 << 16
EVENTS = {
    "cycles": clock.PERF_HARDWARE_CYCLES,
    "instructions": (_HARDWARE, 1),
    "branches": (_HARDWARE, 4),
    "branch-misses": (_HARDWARE, 5),
    "stalled-cycles-frontend": (_HARDWARE, 7),
    "stalled-cycles-backend": (_HARDWARE, 8),
    "L1-dcache-load-misses": (_CACHE, 0 | _READ_MISS),
    "L1-icache-load-misses": (_CACHE, 1 | _READ_MISS),
    "task-clock-ns": clock.PERF_SOFTWARE_TASK_CLOCK,
    "page-faults": (_SOFTWARE, 2),
}
_REPEATS = 15
_LONGER = 9  # times the calls of the short race


def count_events(entrant: clock.Entrant, events: Mapping[str, tuple[int, int]] = EVENTS) -> dict[str, float]:
    """Each event that this host can count, for one call and its turn of the calling loop.

    Events are counted one at a time, so none is multiplexed. A short race is subtracted from a long
    one, which leaves out everything but the calls.
    """
    races = [clock.Race([replace(entrant, calls=n * entrant.calls)]) for n in (1, _LONGER)]
    counts: dict[str, float] = {}
    for name, event in events.items():
        try:
            descriptor = clock.open_perf_event(event)
        except OSError:
            continue
        try:
            short, long = (min(_count(descriptor, race) for _ in range(_REPEATS)) for race in races)
        finally:
            os.close(descriptor)
        if long or event[0] == _SOFTWARE or counts.get("cycles"):  # some hypervisors' counters never move
            counts[name] = max(0, long - short) / ((_LONGER - 1) * entrant.calls)
    if counts.get("cycles") and "instructions" in counts:
        counts["IPC"] = counts["instructions"] / counts["cycles"]
    return {name: round(count, 2) for name, count in counts.items()}


def _count(descriptor: int, race: clock.Race) -> int:
    before = os.read(descriptor, 8)
    race.run(1)
    return int.from_bytes(os.read(descriptor, 8), sys.byteorder) - int.from_bytes(before, sys.byteorder)
