"""The execution ports of a core, cycle by cycle."""

from forge25519.gen.uarch import Cost, Uop


class Ports:
    """Each port's bookings as one integer, a bit a cycle."""

    def __init__(self) -> None:
        self._busy: dict[str, int] = {}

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
        latest = cycle
        for uop in cost.uops:
            start, port = self._first_gap(uop, cycle)
            self._busy[port] = self._busy.get(port, 0) | ((1 << uop.cycles) - 1) << start
            if start > latest:
                latest = start
        return latest
