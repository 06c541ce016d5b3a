"""Measures a link from outside the relay, with UDP datagrams that the kernel stamps as they arrive."""

import math
import random
import select
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from statistics import fmean, median, pstdev

from forge25519.bench.tls.cases import Link
from forge25519.bench.tls.network import ENDPOINT_PRIORITY, ETHERNET_HEADER, MTU, Lane, one_way_delays, urgent

# Datagrams in each direction.
_STEADY_PROBES, _JITTERY_PROBES, _LOSS_PROBES = 50, 300, 4000
_STAMP = struct.Struct("q")
_TIMESPEC = struct.Struct("qq")
_UDP_AND_IP_HEADERS = 28
_SO_TIMESTAMPNS, _UDP_SEGMENT = 35, 103
_BURST = 40  # full packets in one system call, which outruns 1 Gbit/s
_GAPS = 8  # a rate is taken over this many, since the relay may hand over a few packets at once
_TRIES = 5
_SEED = random.Random(0).getrandbits(64)


class InexactLinkError(Exception):
    """The link is not the one that was asked for, so times taken on it would mean nothing."""


@dataclass(frozen=True)
class LinkCheck:
    """What a link was asked to be, and what it measured."""

    asked: Link
    mbit: float  # of the direction that is further from the asked rate
    rtt_ms: float
    jitter_ms: float
    loss_percent: float

    def faults(self) -> list[str]:
        """The figures that are out of tolerance. Random ones are allowed four standard errors."""
        asked, loss = self.asked, self.asked.loss_percent / 100
        delay_error = asked.jitter_ms / math.sqrt(_JITTERY_PROBES * (1 - loss))
        loss_error = 100 * math.sqrt(loss * (1 - loss) / (2 * _LOSS_PROBES))
        comparisons = (
            ("rate", self.mbit, asked.mbit, 0.05 * asked.mbit, " Mbit/s"),
            ("round trip", self.rtt_ms, asked.rtt_ms, 0.3 + 0.01 * asked.rtt_ms + 4 * delay_error, " ms"),
            ("jitter", self.jitter_ms, asked.jitter_ms, 1 + 0.2 * asked.jitter_ms, " ms"),
            ("loss", self.loss_percent, asked.loss_percent, 4 * loss_error, "%"),
        )
        return [
            f"its {name} is {found:.4g}{unit}, not {wanted:g} ± {tolerance:.2g}"
            for name, found, wanted, tolerance, unit in comparisons
            if not abs(found - wanted) <= tolerance
        ]


def check_link(link: Link) -> LinkCheck:
    """Measure a link, and refuse it unless it is as asked. A busy spell may pass, so it tries again."""
    for _ in range(_TRIES):
        with ThreadPoolExecutor(1) as worker:
            check = worker.submit(_measure, link).result()
        if not check.faults():
            return check
    raise InexactLinkError(
        f"the link ({link}) is not what was asked for: {'; '.join(check.faults())}. "
        "Run as root, which allows real-time priority, or on a quieter machine"
    )


def _measure(link: Link) -> LinkCheck:
    with ExitStack() as held:
        lane = Lane(held)
        ends = lane.client_probe, lane.server_probe
        for end in ends:
            end.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
            end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**22)
            end.setsockopt(socket.IPPROTO_UDP, _UDP_SEGMENT, MTU - _UDP_AND_IP_HEADERS)
        held.enter_context(urgent(ENDPOINT_PRIORITY))

        small = _seconds_to_send(link, _STAMP.size + _UDP_AND_IP_HEADERS)
        with lane.joined(link, _SEED):
            # Spaced so that no datagram waits behind another.
            spread = (max(one_way_delays(link)) - min(one_way_delays(link))) / 1e9
            count = _JITTERY_PROBES if link.jitter_ms else _STEADY_PROBES
            spaced = _exchange(ends, link, count, _STAMP.size, spread + small + 0.002)
            packed = _exchange(ends, link, _LOSS_PROBES, _STAMP.size, small)

        # Jitter opens gaps in a burst, so the rate is taken without it, one direction at a time.
        with lane.joined(replace(link, jitter_ms=0), _SEED):
            burst_time = _BURST * _seconds_to_send(link, MTU)
            bursts = 1 if burst_time > 0.1 else 10, _BURST * (MTU - _UDP_AND_IP_HEADERS), burst_time + 0.002
            trains = [_exchange(pair, link, *bursts, senders=1)[1] for pair in (ends, ends[::-1])]

    delays = [[(arrived - sent) / 1e6 - small * 1e3 for sent, arrived in way] for way in spaced]
    if min(*map(len, delays), *map(len, trains)) <= _GAPS:
        raise InexactLinkError(f"the link ({link}) carries next to nothing")
    if not link.jitter_ms:
        # A rare stall of the whole machine is not the link's doing, and each sample records its own.
        delays = [sorted(way)[: math.ceil(0.9 * len(way))] for way in delays]
    return LinkCheck(
        link,
        mbit=max(map(_rate, trains), key=lambda rate: abs(rate - link.mbit)),
        rtt_ms=sum(map(fmean, delays)),
        jitter_ms=math.hypot(*map(pstdev, delays)),
        loss_percent=100 - 100 * sum(map(len, packed)) / (2 * _LOSS_PROBES),
    )


def _seconds_to_send(link: Link, packet_bytes: int) -> float:
    return 8 * (packet_bytes + ETHERNET_HEADER) / (link.mbit * 1e6)


def _rate(train: list[tuple[int, int]]) -> float:
    arrivals = [arrived for _, arrived in train]
    span = median(last - first for first, last in zip(arrivals, arrivals[_GAPS:], strict=False))
    return _GAPS * 8000 * (MTU + ETHERNET_HEADER) / span


def _exchange(
    ends: tuple[socket.socket, socket.socket], link: Link, count: int, size: int, gap: float, senders: int = 2
) -> list[list[tuple[int, int]]]:
    """Send `count` times, `gap` seconds apart. Returns, for each end, pairs of (sent, arrived) in ns."""
    received: list[list[tuple[int, int]]] = [[], []]

    def collect() -> None:
        for end, times in zip(ends, received, strict=True):
            with suppress(BlockingIOError):
                while True:
                    room = socket.CMSG_SPACE(_TIMESPEC.size)
                    stamp, [(_, _, timespec)], _, _ = end.recvmsg(_STAMP.size, room, socket.MSG_DONTWAIT)
                    seconds, nanoseconds = _TIMESPEC.unpack(timespec)
                    times.append((_STAMP.unpack(stamp)[0], seconds * 10**9 + nanoseconds))

    for _ in range(count):
        for end in ends[:senders]:
            end.send(_STAMP.pack(time.time_ns()).ljust(size))
        time.sleep(gap)
        collect()
    quiet = max(one_way_delays(link)) / 1e9 + 0.1
    while select.select(ends, [], [], quiet)[0]:
        time.sleep(0.005)
        collect()
    return received
