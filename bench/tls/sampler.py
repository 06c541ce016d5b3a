"""Makes many connections at once, each in a lane of its own, and slowly enough that they seldom meet."""

import random
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress

from forge25519.bench.tls.cases import Case, Suite
from forge25519.bench.tls.network import ENDPOINT_PRIORITY, PORT, SERVER, Lane, urgent
from forge25519.bench.tls.samples import Sample
from forge25519.bench.tls.stack import Endpoints, FailedConnectionError, Stack

# Of one core. So a step of one connection finds another's in progress at most this often.
CPU_SHARE = 0.1
LONGEST_CONNECTION = 600  # seconds
_FIRST_GUESS = 0.005  # CPU seconds for a connection
_TICK = 0.05


class Sampler:
    """Takes samples that share an initcwnd and a congestion control."""

    def __init__(self, stack: Stack, stack_name: str, endpoints: Mapping[Suite, Endpoints]) -> None:
        self._stack, self._stack_name, self._endpoints = stack, stack_name, endpoints
        self._worker = threading.local()
        self._lanes = ExitStack()
        self._started: dict[socket.socket, float] = {}

    def take(self, wanted: Sequence[tuple[Case, int]], jobs: int, keep: Callable[[Sample], None]) -> None:
        """Pass each numbered sample to `keep`, with at most `jobs` connections open at a time."""
        waiting, running = deque(wanted), set[Future[Sample]]()
        cpu_before, next_start, begun = time.process_time(), 0.0, 0
        pauses = random.Random(0)
        with self._lanes, ThreadPoolExecutor(jobs) as workers:
            try:
                while waiting or running:
                    if waiting and len(running) < jobs and time.monotonic() >= next_start:
                        running.add(workers.submit(self._connect, *waiting.popleft()))
                        begun += 1
                        cost = (time.process_time() - cpu_before + _FIRST_GUESS) / begun
                        # Uneven, so that connections cannot fall into step with one another.
                        next_start = time.monotonic() + cost / CPU_SHARE * pauses.uniform(0.5, 1.5)
                    pause = next_start - time.monotonic()
                    time.sleep(pause if 0 < pause < _TICK else _TICK)
                    for future in [future for future in running if future.done()]:
                        running.remove(future)
                        keep(future.result())
                    self._break_off(older_than=LONGEST_CONNECTION)
            finally:
                while wait(running, _TICK).not_done:
                    self._break_off(older_than=0)

    def _break_off(self, older_than: float) -> None:
        for tcp, start in self._started.copy().items():
            if time.monotonic() - start >= older_than:
                with suppress(OSError):
                    tcp.shutdown(socket.SHUT_RDWR)

    def _connect(self, case: Case, number: int) -> Sample:
        if not hasattr(self._worker, "lane"):
            self._worker.lane = Lane(self._lanes, case.initcwnd, case.congestion)
        lane: Lane = self._worker.lane
        endpoints = self._endpoints[case.suite]
        seed = random.Random(f"{case.link} {case.suite} {case.kib} {number}").getrandbits(64)
        with (
            lane.new_socket() as tcp,
            lane.joined(case.link, seed) as traffic,
            urgent(ENDPOINT_PRIORITY),
            self._stack.serving(endpoints, lane.listener),
        ):
            self._started[tcp] = start = time.monotonic()
            try:
                handshake, last_byte = self._stack.fetch(endpoints, tcp, (SERVER, PORT), 1024 * case.kib)
            except FailedConnectionError as error:
                place = f"{case.suite}, {case.kib} KiB, {case.link}"
                raise FailedConnectionError(
                    f"{error}, after {time.monotonic() - start:.1f} s ({place})"
                ) from error
            finally:
                del self._started[tcp]
        return Sample(
            case,
            self._stack_name,
            number,
            handshake_ms=round(1e3 * handshake, 3),
            ttlb_ms=round(1e3 * last_byte, 3),
            chain_bytes=endpoints.chain_bytes,
            packets=traffic.packets,
            lost_packets=traffic.lost,
            link_bytes=traffic.bytes,
            late_ms=round(traffic.worst_lateness / 1e6, 3),
        )
