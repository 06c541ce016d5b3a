"""Timing in a child process: images of code, planted crashes, and the perf path."""

import os
from math import inf
from random import Random

import pytest
from gen_support import model, random_candidate

from forge25519.bench import clock
from forge25519.bench.cpu import host_cpu
from forge25519.gen.curves.catalogue import ROUTINES
from forge25519.gen.search.counters import count_events
from forge25519.gen.search.images import assemble, images, splicer
from forge25519.gen.search.stopwatch import CrashError, Stopwatch

TRAP, JUMP, SUM = {
    "x86-64": ("ud2", "jmp", "add %rdx, %rax"),
    "aarch64": ("udf #0", "b", "add x0, x0, x1"),
}[host_cpu().architecture]


@pytest.fixture(scope="module")
def codes():
    chains = (f".rept {links}\n{SUM}\n.endr\nret" for links in (20, 2000))
    texts = (*chains, TRAP, f"1: {JUMP} 1b")
    return dict(zip(("short", "long", "crash", "hang"), assemble(texts), strict=True))


def require_software_events():
    try:
        os.close(clock.open_perf_event(clock.PERF_SOFTWARE_TASK_CLOCK))
    except OSError as error:
        pytest.skip(f"this host has no perf events: {error}")


def test_a_rival_that_crashes_or_hangs_loses_and_the_duels_go_on(codes):
    with Stopwatch([[1]], ["throughput"]) as stopwatch:
        short, long, crash, hang = codes.values()
        assert stopwatch.first_winner(long, [crash, hang, short, crash], 8, 8, inf) == 2
        assert stopwatch.first_winner(short, [long, long], 8, 8, inf) is None
        assert stopwatch.first_winner(long, [short], 8, 8, deadline=0.0) is None
        assert (stopwatch.timed, stopwatch.crashed) == (5, 2)
        with pytest.raises(CrashError, match="Illegal instruction"):
            stopwatch.measure([codes["crash"]], [1], 0.0)


def test_a_perf_event_can_be_the_clock_and_figures_stay_with_their_code(codes):
    require_software_events()
    with Stopwatch([[1]], ["throughput"], clock.PERF_SOFTWARE_TASK_CLOCK) as stopwatch:
        assert "perf event 1:1" in stopwatch.describe()
        field = [codes["short"], codes["long"], codes["short"]]
        first, second, third = stopwatch.measure(field, [400, 40, 400], 0.01)
        assert max(first, third) < second
        short, long = (stopwatch.count(codes[name], 40)["task-clock-ns"] for name in ("short", "long"))
        assert short < long


def test_counts_give_ipc_and_leave_out_events_that_the_host_lacks():
    require_software_events()
    chain = clock.harness("race").address("dependent_additions")
    stand_in = clock.PERF_SOFTWARE_TASK_CLOCK
    events = {"cycles": stand_in, "instructions": stand_in, "unheard of": (1, 999)}
    counts = count_events(clock.Entrant(chain, clock.Workload([[8192]]), 4), events)
    assert list(counts) == ["cycles", "instructions", "IPC"]
    assert counts["IPC"] == pytest.approx(counts["instructions"] / counts["cycles"], abs=0.01)


@pytest.mark.parametrize(
    ("symbol", "label"), [("bignum_mul_p25519", "start"), ("curve25519_x25519", "ladder")]
)
def test_a_spliced_order_has_the_bytes_that_the_assembler_gives_it(symbol, label):
    candidate = random_candidate(ROUTINES[symbol], model("host").name, seed=1)
    block, random = candidate.blocks[label], Random(0)
    order = block.polish
    for _ in range(30):
        order = block.polishes.neighbour(order, random)
    before, after = images([candidate, candidate.with_block(block.polished(order))], label)
    assert before != splicer(candidate, label)(order) == after
