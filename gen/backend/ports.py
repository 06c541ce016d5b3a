"""The execution ports of a core, cycle by cycle."""

from collections import defaultdict
from heapq import heappop, heappush
from typing import NamedTuple

from forge25519.gen.uarch import Cost, Uop


class Booking(NamedTuple):
    """When an instruction was ready and when it started, and each port that it held: from when, how long."""

    ready: int
    start: int
    holds: list[tuple[str, int, int]]


class Ports:
    """Each port's bookings as one integer, a bit a cycle. They also go in the `log`, if there is one."""

    def __init__(self, log: list[Booking] | None = None) -> None:
        self._busy: dict[str, int] = {}
        self._log = log
        self.dispatched = 0  # the cycle in which the instruction that is being booked was dispatched

    def _first_gap(self, uop: Uop, cycle: int) -> tuple[int, str]:
        best = 1 << 60, ""
        for port in uop.ports:
            blocked = booked = self._busy.get(port, 0) >> cycle
            for later in range(1, uop.cycles):
                blocked |= booked >> later
            if not blocked & 1:
                return cycle, port
            start = cycle + (~blocked & (blocked + 1)).bit_length() - 1
            if start < best[0]:
                best = start, port
        return best

    def earliest(self, cost: Cost, cycle: int) -> int:
        """When an instruction that is ready at `cycle` could start."""
        return self._first_gap(cost.uops[0], cycle)[0] if cost.uops else cycle

    def book(self, cost: Cost, cycle: int) -> int:
        """Start an instruction that is ready at `cycle` as soon as possible, and return when."""
        latest, log, holds = cycle, self._log, []
        for uop in cost.uops:
            start, port = self._first_gap(uop, cycle)
            self._busy[port] = self._busy.get(port, 0) | ((1 << uop.cycles) - 1) << start
            if start > latest:
                latest = start
            if log is not None:
                holds.append((port, start, uop.cycles))
        if log is not None:
            log.append(Booking(cycle, latest, holds))
        return latest


class BoundPorts(Ports):
    """Ports of a core that gives a micro-operation its port at dispatch, not knowing which will be free.

    It takes the one with the fewest waiting.
    """

    def __init__(self, log: list[Booking] | None = None) -> None:
        super().__init__(log)
        self._waiting: defaultdict[str, list[int]] = defaultdict(list)  # a heap of start times

    def _first_gap(self, uop: Uop, cycle: int) -> tuple[int, str]:
        start, port = super()._first_gap(Uop((min(uop.ports, key=self._backlog),), uop.cycles), cycle)
        heappush(self._waiting[port], start)
        return start, port

    def _backlog(self, port: str) -> int:
        starts = self._waiting[port]
        while starts and starts[0] < self.dispatched:
            heappop(starts)
        return len(starts)
