"""Two network namespaces joined by the relay.

The namespaces have no names: only threads and descriptors of this process hold them. So the kernel removes
them, with their devices and routes, however the process ends.
"""

import ctypes
import fcntl
import os
import shutil
import socket
import struct
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from statistics import NormalDist, fmean, pstdev

from forge25519.bench.native import libc
from forge25519.bench.tls.build import relay_library
from forge25519.bench.tls.cases import Link
from forge25519.verify.errors import InputError
from forge25519.verify.toolchain import run

# From the range that RFC 2544 keeps for benchmarks.
CLIENT, SERVER, PORT = "198.18.0.1", "198.18.0.2", 443
MTU = 1500
ETHERNET_HEADER = 14  # a TUN device has none, but the bottleneck charges for it
ENDPOINT_PRIORITY, RELAY_PRIORITY = 1, 2

_DEVICE = "relay0"
_CLONE_NEWNET, _TUNSETIFF, _IFF_TUN, _IFF_NO_PI = 0x40000000, 0x400454CA, 0x1, 0x1000
_QUANTILES = 4096
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class _Link(ctypes.Structure):
    _fields_ = (
        ("delays", ctypes.POINTER(ctypes.c_int64)),
        ("delay_count", ctypes.c_int64),
        ("header_bytes", ctypes.c_int64),
        ("time_per_byte", ctypes.c_double),
        ("loss", ctypes.c_double),
        ("seed", ctypes.c_uint64),
    )


class Traffic(ctypes.Structure):
    """What the relay saw in both directions. Its lateness is in nanoseconds."""

    _fields_ = tuple((name, ctypes.c_int64) for name in ("packets", "lost", "bytes", "worst_lateness"))


def pareto_normal() -> list[float]:
    """Equally likely values with mean 0 and deviation 1, in the shape of netem's `paretonormal`.

    Each is a quarter of a normal quantile and three quarters of a Pareto one (shape 3), cut off at 4.
    """
    shares = [(index + 0.5) / _QUANTILES for index in range(_QUANTILES)]
    pareto = [min(4, ((1 - share) ** (-1 / 3) - 1.5) * 4 / 3) for share in shares]
    values = [
        NormalDist().inv_cdf(share) / 4 + 3 * tail / 4 for share, tail in zip(shares, pareto, strict=True)
    ]
    mean, deviation = fmean(values), pstdev(values)
    return [(value - mean) / deviation for value in values]


@cache
def one_way_delays(link: Link) -> "ctypes.Array[ctypes.c_int64]":
    """The nanoseconds from which the relay draws each packet's delay."""
    delays = [round(1e6 * (link.rtt_ms / 2 + link.one_way_jitter_ms * value)) for value in pareto_normal()]
    return (ctypes.c_int64 * len(delays))(*delays)


@cache
def _relay() -> ctypes.CDLL:
    library = ctypes.CDLL(str(relay_library()))
    library.start_relay.restype = ctypes.c_void_p
    return library


@contextmanager
def urgent(priority: int) -> Iterator[None]:
    """Run this thread, and those it starts, ahead of all ordinary work, if the system allows that."""
    before = os.sched_getscheduler(0), os.sched_getparam(0)
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))
    try:
        yield
    finally:
        os.sched_setscheduler(0, *before)


def check_tools(tools: Iterable[str]) -> None:
    """Refuse, before anything is built, a machine that lacks some of these programs."""
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        raise InputError(
            f"cannot find {', '.join(missing)}; "
            "on Debian: apt-get install cargo g++ cmake ninja-build iproute2"
        )


def check_privileges(congestions: Iterable[str]) -> None:
    """Refuse, before anything is built, a process that cannot make a lane with these congestion controls."""

    def attempt() -> None:
        with ExitStack() as held:
            _enter_new_namespace(held)
            for congestion in congestions:
                _set_congestion(held.enter_context(socket.socket()), congestion)

    with ThreadPoolExecutor(1) as thread:
        thread.submit(attempt).result()


def _enter_new_namespace(held: ExitStack) -> int:
    """Move this thread to a new namespace, and return the TUN device made there."""
    if libc.unshare(_CLONE_NEWNET):
        raise InputError(
            f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}; "
            "run as root, or put `unshare --map-root-user` before the command"
        )
    try:
        device = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
        held.callback(os.close, device)
        fcntl.ioctl(device, _TUNSETIFF, struct.pack("16sH22x", _DEVICE.encode(), _IFF_TUN | _IFF_NO_PI))
        # Otherwise each connection would start from what the last one learnt.
        Path("/proc/sys/net/ipv4/tcp_no_metrics_save").write_text("1")
    except OSError as error:
        raise InputError(
            f"cannot set up a network namespace: {error}; it needs CAP_NET_ADMIN, /dev/net/tun "
            "and a writable /proc/sys/net"
        ) from error
    return device


def _set_congestion(tcp: socket.socket, name: str) -> None:
    try:
        tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, os.fsencode(name))
    except OSError as error:
        raise InputError(
            f"cannot use --congestion {name!r}: {error.strerror}; choose one that "
            "`sysctl net.ipv4.tcp_available_congestion_control` lists"
        ) from error


class Lane:
    """A client's namespace and a server's, for one connection at a time. `held` closes it.

    The thread that makes a lane stays in the client's namespace, so it must be a worker of its own.
    """

    def __init__(self, held: ExitStack, initcwnd: int = 10, congestion: str = "reno") -> None:
        self._congestion = congestion
        self._server_device, self.server_probe = self._add_host(held, SERVER, CLIENT, initcwnd)
        self.listener = held.enter_context(self.new_socket())
        self.listener.bind((SERVER, PORT))
        self.listener.listen()
        self._client_device, self.client_probe = self._add_host(held, CLIENT, SERVER, initcwnd)

    @staticmethod
    def _add_host(held: ExitStack, address: str, peer: str, initcwnd: int) -> tuple[int, socket.socket]:
        device = _enter_new_namespace(held)
        for command in (
            f"link set {_DEVICE} mtu {MTU} txqueuelen 10000 multicast off up",
            f"address add {address}/32 dev {_DEVICE}",
            f"route add {peer}/32 dev {_DEVICE} initcwnd {initcwnd}",
        ):
            run(["ip", *command.split()])
        probe = held.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        probe.bind((address, PORT))
        probe.connect((peer, PORT))
        return device, probe

    def new_socket(self) -> socket.socket:
        """A TCP socket that leaves nothing behind to disturb the next connection."""
        tcp = socket.socket()
        tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        tcp.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        _set_congestion(tcp, self._congestion)
        return tcp

    @contextmanager
    def joined(self, link: Link, seed: int) -> Iterator[Traffic]:
        """Carry packets between the namespaces. The counts are filled in afterwards."""
        delays, traffic = one_way_delays(link), Traffic()
        settings = _Link(
            delays, len(delays), ETHERNET_HEADER, 8000 / link.mbit, link.loss_percent / 100, seed
        )
        library = _relay()
        with urgent(RELAY_PRIORITY):
            relay = library.start_relay(self._client_device, self._server_device, ctypes.byref(settings))
        if not relay:
            raise InputError("cannot start the relay: out of threads or descriptors; lower --jobs")
        try:
            yield traffic
        finally:
            library.stop_relay(ctypes.c_void_p(relay), ctypes.byref(traffic))
