"""A build of AWS-LC in this process: its certificates, its connections and its handshakes."""

import ctypes
import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_double, c_size_t, c_void_p
from dataclasses import dataclass

from forge25519.bench.tls.build import Patch, endpoints_library
from forge25519.bench.tls.cases import ALGORITHMS, Suite, parse_chain
from forge25519.verify.errors import InputError

BUILDING = "preparing AWS-LC, which takes a few minutes the first time"
_PEM_CAPACITY = 2**18


class FailedConnectionError(Exception):
    """A connection broke, or was not the one that was asked for."""


@dataclass(frozen=True)
class Chain:
    """Throwaway credentials, as PEM."""

    root: str
    certificates: tuple[str, ...]  # the server's first
    key: str

    @property
    def size(self) -> int:
        """The bytes of DER that the server sends."""
        return sum(len(ssl.PEM_cert_to_DER_cert(certificate)) for certificate in self.certificates)


@dataclass(frozen=True)
class Endpoints:
    """A client and a server that are set up for one suite."""

    suite: Suite
    chain_bytes: int
    client: c_void_p
    server: c_void_p


class _Outcome(ctypes.Structure):
    _fields_ = (
        ("handshake", c_double),
        ("last_byte", c_double),
        ("group", c_char_p),
        ("signature", c_char_p),
        ("chain_bytes", c_size_t),
        ("reply_bytes", c_size_t),
    )


class Stack:
    """Stock AWS-LC, or what `patch` makes of its source. The first use builds it."""

    def __init__(self, patch: Patch | None = None) -> None:
        self._c = ctypes.CDLL(str(endpoints_library(patch)))
        self._c.last_failure.restype = c_char_p
        self._c.new_context.restype = self._c.start_server.restype = c_void_p

    def _checked(self, result: int | None) -> int:
        if not result:
            raise FailedConnectionError(self._c.last_failure().decode())
        return result

    def new_chain(self, name: str) -> Chain:
        """Make the keys and certificates for a name such as "ml-dsa-65" or "rsa:16"."""
        algorithm_name, kb = parse_chain(name)
        algorithm = ALGORITHMS[algorithm_name]

        def make(padding: int) -> Chain:
            pem = ctypes.create_string_buffer(_PEM_CAPACITY)
            key_name = algorithm.key.encode()
            self._checked(self._c.make_chain(key_name, algorithm.certificates, b"x" * padding, pem, len(pem)))
            root, *chain, key = re.findall(r"-----BEGIN.*?-----END.*?\n", pem.value.decode(), re.DOTALL)
            return Chain(root, tuple(reversed(chain)), key)

        plain = make(0)
        if kb and plain.size > 1000 * kb:
            raise InputError(f"--chain {name}: it has {plain.size:,} bytes unpadded; ask for a larger size")
        return make(1000 * kb - plain.size) if kb else plain

    @contextmanager
    def endpoints(self, suite: Suite, chain: Chain) -> Iterator[Endpoints]:
        """A server with this chain, and a client that trusts only its root. Both know only the one group."""
        texts = chain.root, "".join([*chain.certificates, chain.key])
        client, server = (
            c_void_p(self._checked(self._c.new_context(is_server, suite.group.encode(), text.encode())))
            for is_server, text in enumerate(texts)
        )
        try:
            yield Endpoints(suite, chain.size, client, server)
        finally:
            self._c.free_context(client)
            self._c.free_context(server)

    @contextmanager
    def serving(self, endpoints: Endpoints, listener: socket.socket) -> Iterator[None]:
        """Answer one connection."""
        server = c_void_p(self._checked(self._c.start_server(endpoints.server, listener.fileno())))
        try:
            yield
        finally:
            self._c.stop_server(server)

    def fetch(
        self, endpoints: Endpoints, tcp: socket.socket, server: tuple[str, int], size: int
    ) -> tuple[float, float]:
        """Ask for `size` bytes. Returns the seconds to the end of the handshake, and to the last byte."""
        (address, port), suite, got = server, endpoints.suite, _Outcome()
        self._checked(
            self._c.fetch(endpoints.client, tcp.fileno(), address.encode(), port, c_size_t(size), byref(got))
        )
        for what, found, wanted in (
            ("the group", got.group.decode(), suite.group),
            ("the signature", got.signature.decode(), suite.algorithm.signature),
            ("the chain's size", got.chain_bytes, endpoints.chain_bytes),
            ("the reply's size", got.reply_bytes, size),
        ):
            if found != wanted:
                raise FailedConnectionError(f"{what} was {found}, not {wanted}")
        return got.handshake, got.last_byte

    def time_handshakes(self, endpoints: Endpoints, count: int) -> tuple[float, float]:
        """The client's and the server's CPU seconds for each of `count` handshakes through memory."""
        spent = (c_double * 2)()
        self._checked(
            self._c.time_handshakes((c_void_p * 2)(endpoints.client, endpoints.server), count, spent)
        )
        return spent[0] / count, spent[1] / count
