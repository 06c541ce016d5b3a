"""Runs an experiment: checks the machine and each link, takes the missing samples, and reports."""

import platform
import random
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from forge25519.bench.suite import Progress
from forge25519.bench.tls.build import TOOLS, Patch
from forge25519.bench.tls.cases import Case, Experiment
from forge25519.bench.tls.network import check_privileges, check_tools
from forge25519.bench.tls.probe import LinkCheck, check_link
from forge25519.bench.tls.sampler import Sampler
from forge25519.bench.tls.samples import Sample, SampleFile, open_samples, read_samples
from forge25519.bench.tls.stack import BUILDING, Stack
from forge25519.bench.tls.summary import PERCENTILES, PooledRow, Row, by_case, percentiles, pool, summarise

DISTURBED = 0.01  # a packet was late by more than this share of its connection's time


@dataclass(frozen=True)
class Report:
    """What the samples of an experiment show, counting those of earlier runs into the same folder."""

    stack: str
    kernel: str
    complete: bool  # False after an interrupt
    published: str
    links: Sequence[LinkCheck]  # as measured before this run's samples
    chain_bytes: dict[str, int]
    percentiles: Sequence[int]
    rows: Sequence[Row]
    pooled: Sequence[PooledRow]
    distributions: Sequence[Sequence[float]]  # for each row, its TTLB at percentiles 0 to 100
    disturbed_samples: int
    version: int = 1


def run_experiment(
    experiment: Experiment,
    out: Path,
    samples: int = 100,
    patch: Patch | None = None,
    jobs: int = 64,
    progress: Progress = lambda what, done: None,
) -> Report:
    """Bring out/samples.csv up to `samples` connections for each case, on AWS-LC as `patch` leaves it.

    Raises InputError for bad values, tools or privileges, InexactLinkError if a link fails its check, and
    FailedConnectionError if a connection does. Ctrl-C while sampling gives a report of what there is.
    """
    cases, stack_name = experiment.cases(), "forge25519" if patch else "stock"
    if _missing(cases, samples, stack_name, read_samples(out)):
        check_privileges({case.congestion for case in cases})
        check_tools([*TOOLS, "ip"])
    with open_samples(out) as file:
        wanted = _missing(cases, samples, stack_name, file.samples)
        links, complete = _take(wanted, file, stack_name, patch, jobs, progress) if wanted else ([], True)
    found = by_case(cases, (sample for sample in file.samples if sample.stack == stack_name))
    return Report(
        stack_name,
        platform.release(),
        complete,
        experiment.published,
        links,
        {case.suite.chain: some[-1].chain_bytes for case, some in found.items()},
        PERCENTILES,
        summarise(found),
        pool(found) if experiment.view == "pooled" else [],
        [percentiles((sample.ttlb_ms for sample in some), range(101)) for some in found.values()],
        sum(sample.late_ms > DISTURBED * sample.ttlb_ms for some in found.values() for sample in some),
    )


def _missing(
    cases: Sequence[Case], count: int, stack_name: str, taken: Sequence[Sample]
) -> list[tuple[Case, int]]:
    """Round by round, shuffled: a change in the machine's load or an interrupt then meets all cases alike."""
    have = {(sample.case, sample.number) for sample in taken if sample.stack == stack_name}
    return [
        (case, number)
        for number in range(count)
        for case in random.Random(number).sample(cases, len(cases))
        if (case, number) not in have
    ]


def _take(
    wanted: Sequence[tuple[Case, int]],
    file: SampleFile,
    stack_name: str,
    patch: Patch | None,
    jobs: int,
    progress: Progress,
) -> tuple[list[LinkCheck], bool]:
    """Returns the links' checks, and whether every sample was taken."""
    progress(BUILDING, 0)
    stack = Stack(patch)
    cases = list(dict.fromkeys(case for case, _ in wanted))
    chains = {name: stack.new_chain(name) for name in {case.suite.chain for case in cases}}
    links = []
    for link in sorted({case.link for case in cases}):
        progress(f"checking the link: {link}", 0)
        links.append(check_link(link))

    before, start, status = len(file.samples), time.monotonic(), f"making {len(wanted):,} connections"
    progress(status, 0)

    def keep(sample: Sample) -> None:
        nonlocal status
        file.add(sample)
        done = len(file.samples) - before
        # A new text is a new line in a log, so there are at most ten.
        if 10 * done // len(wanted) > 10 * (done - 1) // len(wanted):
            left = round((time.monotonic() - start) / done * (len(wanted) - done))
            status = f"{done:,} of {len(wanted):,} connections, about {left // 60}:{left % 60:02} left"
        progress(status, done / len(wanted))

    with ExitStack() as held:
        suites = {case.suite for case in cases}
        endpoints = {
            suite: held.enter_context(stack.endpoints(suite, chains[suite.chain])) for suite in suites
        }
        try:
            for tcp in sorted({(case.initcwnd, case.congestion) for case in cases}):
                share = [(case, number) for case, number in wanted if (case.initcwnd, case.congestion) == tcp]
                Sampler(stack, stack_name, endpoints).take(share, jobs, keep)
        except KeyboardInterrupt:
            return links, False
    return links, True
