"""What can be varied, and the study's six figures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from typing import Any, Literal

from forge25519.verify.errors import InputError, unknown

GROUPS = "X25519", "X25519MLKEM768"
STACKS = "stock", "forge25519"
LARGEST_CHAIN_KB = 64
# With more, the shortest one-way delay would be negative.
JITTER_PER_RTT = 0.4


@dataclass(frozen=True)
class Algorithm:
    """A kind of certificate chain."""

    key: str  # AWS-LC's name for the key
    signature: str  # and for the signature in the handshake
    certificates: int  # sent by the server; the root is not
    post_quantum: bool = False


ALGORITHMS = {
    "rsa": Algorithm("rsaEncryption", "rsa_pss_rsae_sha256", 3),
    "ed25519": Algorithm("ED25519", "ed25519", 1),
    "ml-dsa-44": Algorithm("MLDSA44", "mldsa44", 2, post_quantum=True),
    "ml-dsa-65": Algorithm("MLDSA65", "mldsa65", 3, post_quantum=True),
    "ml-dsa-87": Algorithm("MLDSA87", "mldsa87", 3, post_quantum=True),
}


def spelled(what: str, name: str, known: Sequence[str]) -> str:
    """The known name that this is, in any letter case."""
    for candidate in known:
        if candidate.lower() == name.lower():
            return candidate
    raise InputError(unknown(what, name, known))


def check_range(option: str, value: float, low: float, high: float, unit: str) -> None:
    """Refuse a value outside its limits, or one that is not a number."""
    if not low <= value <= high:
        raise InputError(f"{option} is {value:g}; choose from {low:g} to {high:g} {unit}")


def parse_chain(name: str) -> tuple[str, int]:
    """The algorithm in a name such as "rsa" or "rsa:16", and the KB to pad the chain to, or 0."""
    algorithm, padded, size = name.partition(":")
    if padded and not (size.isdecimal() and 1 <= float(size) <= LARGEST_CHAIN_KB):
        raise InputError(
            f"--chain {name}: after the colon, give a whole size from 1 to {LARGEST_CHAIN_KB} KB"
        )
    return spelled("chain", algorithm, list(ALGORITHMS)), int(size or 0)


@dataclass(frozen=True, order=True)
class Link:
    """A path between client and server. Each direction has this rate and loss, and half the delay."""

    mbit: float
    rtt_ms: float
    jitter_ms: float = 0  # the round trip's standard deviation
    loss_percent: float = 0

    def __post_init__(self) -> None:
        check_range("--bandwidth", self.mbit, 1, 1000, "Mbit/s")
        check_range("--rtt", self.rtt_ms, 1, 1000, "ms")
        check_range("--jitter", self.jitter_ms, 0, JITTER_PER_RTT * self.rtt_ms, "ms at this --rtt")
        check_range("--loss", self.loss_percent, 0, 10, "percent")

    @property
    def one_way_jitter_ms(self) -> float:
        """The directions are independent, so their variances add."""
        return self.jitter_ms / math.sqrt(2)

    def __str__(self) -> str:
        rate = "1 Gbit/s" if self.mbit == 1000 else f"{self.mbit:g} Mbit/s"
        jitter = f" ± {self.jitter_ms:g}" if self.jitter_ms else ""
        loss = f", {self.loss_percent:g}% loss" if self.loss_percent else ""
        return f"{rate}, {self.rtt_ms:g}{jitter} ms{loss}"


@dataclass(frozen=True)
class Suite:
    """A key exchange and a certificate chain."""

    group: str
    chain: str

    @property
    def algorithm(self) -> Algorithm:
        """What signs the chain."""
        return ALGORITHMS[parse_chain(self.chain)[0]]

    @property
    def kind(self) -> str:
        """A suite is post-quantum if either part is."""
        return "post-quantum" if self.group != "X25519" or self.algorithm.post_quantum else "classical"

    def __str__(self) -> str:
        return f"{self.group}, {self.chain}"


BASELINE = Suite("X25519", "rsa")


def suite_named(group: str, chain: str) -> Suite:
    """A suite from names as users type them."""
    algorithm, kb = parse_chain(chain)
    return Suite(spelled("group", group, GROUPS), f"{algorithm}:{kb}" if kb else algorithm)


@dataclass(frozen=True)
class Case:
    """One kind of connection."""

    link: Link
    initcwnd: int
    congestion: str
    suite: Suite
    kib: int

    def __post_init__(self) -> None:
        check_range("--initcwnd", self.initcwnd, 1, 100, "segments")
        check_range("--kib", self.kib, 0, 1024, "KiB")


@dataclass(frozen=True)
class Experiment:
    """Every combination of these values. Each suite is compared with X25519 and the RSA chain."""

    bandwidth: Sequence[float] = (1000,)
    rtt: Sequence[float] = (35,)
    jitter: Sequence[float] = (0,)
    loss: Sequence[float] = (0,)
    initcwnd: Sequence[int] = (20,)
    congestion: Sequence[str] = ("cubic",)
    group: Sequence[str] = ("X25519MLKEM768",)
    chain: Sequence[str] = ("ml-dsa-65",)
    kib: Sequence[int] = (0, 50, 100, 150, 200)
    # "pooled" also compares handshakes over all links together; "distribution" compares nothing.
    view: Literal["sizes", "pooled", "distribution"] = "sizes"
    published: str = ""

    def cases(self) -> list[Case]:
        """The distinct cases, or an InputError that names the option at fault."""
        for field in fields(self):
            if field.name != "published" and not getattr(self, field.name):
                raise InputError(f"--{field.name} has no value; give at least one")
        links = [Link(*values) for values in product(self.bandwidth, self.rtt, self.jitter, self.loss)]
        suites = [suite_named(*names) for names in product(self.group, self.chain)]
        if self.view != "distribution":
            suites.insert(0, BASELINE)
        combinations = product(links, self.initcwnd, map(str.lower, self.congestion), suites, self.kib)
        return list(dict.fromkeys(Case(*values) for values in combinations))

    def changed(self, **values: Any) -> "Experiment":
        """This experiment with other values, to which the published result no longer applies."""
        return replace(self, **values, published="") if values else self


FIGURES = {
    1: Experiment(
        bandwidth=(1,),
        rtt=(35, 200),
        loss=(0, 1, 3, 10),
        chain=("ml-dsa-44", "ml-dsa-65"),
        kib=(0,),
        view="pooled",
        published="the 16 KB chain's increase is about twice the 8 KB chain's",
    ),
    2: Experiment(published="about 3% at 0 KiB, falling to about 1%"),
    3: Experiment(
        bandwidth=(1,),
        rtt=(200,),
        published="about 33% at 0 KiB and 6% at 200 KiB, where classical TTLB is 2,364 ms",
    ),
    4: Experiment(
        bandwidth=(1,),
        rtt=(200,),
        loss=(10,),
        published="20 to 30%; at 200 KiB, 4,644, 7,093 and 10,178 ms classical, "
        "and 6,010, 8,883 and 12,378 ms post-quantum",
    ),
    5: Experiment(jitter=(35 / 4,), published="falling to 4 or 5%"),
    6: Experiment(bandwidth=(1000, 1), jitter=(0, 35 / 4), loss=(0, 10), kib=(200,), view="distribution"),
}
