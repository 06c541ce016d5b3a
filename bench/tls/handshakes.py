"""Handshakes per second per core: stock AWS-LC against a patched one, taking turns in one thread."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from statistics import median

from forge25519.bench.cpu import host_cpu
from forge25519.bench.suite import Progress
from forge25519.bench.tls.build import TOOLS, Patch
from forge25519.bench.tls.cases import GROUPS, Suite
from forge25519.bench.tls.network import check_tools
from forge25519.bench.tls.stack import BUILDING, Stack
from forge25519.bench.tls.summary import percentiles

BLOCK = 20  # handshakes in a turn: a few milliseconds, so both stacks meet the same load


@dataclass(frozen=True)
class Rate:
    """One side's handshakes for each second of CPU time, in the median turn."""

    group: str
    side: str
    stock: float
    ours: float
    ratio_quartiles: Sequence[float]  # of our speed over stock's, in neighbouring turns


@dataclass(frozen=True)
class HandshakeReport:
    """Full TLS 1.3 handshakes through memory, with one Ed25519 certificate under an Ed25519 root."""

    cpu: str
    handshakes: int  # for each group on each stack
    rates: Sequence[Rate]
    version: int = 1


def race_handshakes(
    patch: Patch, seconds: float = 20, progress: Progress = lambda what, done: None
) -> HandshakeReport:
    """Time both sides of the handshake, for each group, on stock AWS-LC and on what `patch` makes of it."""
    check_tools(TOOLS)
    progress(BUILDING, 0)
    stock, ours = Stack(), Stack(patch)
    # Stock's signatures and key, so our verifier must agree with it in every handshake.
    chain = stock.new_chain("ed25519")
    with ExitStack() as held:
        endpoints = {
            (group, stack): held.enter_context(stack.endpoints(Suite(group, "ed25519"), chain))
            for group, stack in product(GROUPS, (stock, ours))
        }
        turns: dict[tuple[str, Stack], list[tuple[float, float]]] = {key: [] for key in endpoints}
        order, start, rounds = list(endpoints), time.monotonic(), 0
        while not rounds or time.monotonic() - start < seconds:
            for group, stack in order:
                stack.time_handshakes(endpoints[group, stack], 1)  # brings its code back into the caches
                turns[group, stack].append(stack.time_handshakes(endpoints[group, stack], BLOCK))
            order.reverse()
            rounds += 1
            progress("timing handshakes", min(1, (time.monotonic() - start) / (seconds or 1)))

    rates = []
    for group, (side, index) in product(GROUPS, (("server", 1), ("client", 0))):
        theirs, mine = ([turn[index] for turn in turns[group, stack]] for stack in (stock, ours))
        ratios = percentiles((a / b for a, b in zip(theirs, mine, strict=True)), (25, 50, 75))
        rates.append(Rate(group, side, 1 / median(theirs), 1 / median(mine), ratios))
    return HandshakeReport(f"{host_cpu().brand} ({host_cpu().identity})", rounds * BLOCK, rates)
