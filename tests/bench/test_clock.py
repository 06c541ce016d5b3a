import errno
import os

import pytest
from native_support import for_host, routine

from forge25519.bench import clock, native, steady
from forge25519.verify.errors import InputError

CHAIN_CYCLES = 64 * 500


def chain_entrant(links=CHAIN_CYCLES):
    address = native.harness("race").address("dependent_additions")
    return clock.Entrant(address, clock.Workload([[links]]), calls=2)


def assert_counts_core_cycles(source):
    race = clock.Race([chain_entrant(), chain_entrant(3 * CHAIN_CYCLES)], source)
    short, long = race.run(300)
    assert len(short.samples) == 300
    assert short.cycles == pytest.approx(CHAIN_CYCLES, rel=0.2)
    assert long.cycles == pytest.approx(3 * CHAIN_CYCLES, rel=0.2)


@pytest.mark.parametrize("source", [clock.TIMESTAMP_CLOCK, None], ids=["timestamp", "best"])
def test_a_chain_of_known_length_measures_its_length(source):
    assert_counts_core_cycles(source)


def test_the_perf_path_with_a_software_event():
    try:
        descriptor = clock.open_perf_event(clock.PERF_SOFTWARE_TASK_CLOCK)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.ENOSYS):
            raise
        pytest.skip(f"the host offers no perf counters: {error.strerror}")
    assert_counts_core_cycles(clock.Clock("task clock", descriptor))
    os.close(descriptor)


def test_a_cycle_counter_is_not_rescaled_and_a_stuck_one_is_reported(tmp_path):
    # A counter's readings around the entrant, the chain's halves, the NOPs and the empty burst.
    readings = [0, 1050, 2000, 4000, 4000, 6000, 7000, 9098, 10000, 10050]
    (tmp_path / "counter").write_bytes(b"".join(value.to_bytes(8, "little") for value in readings))
    with (tmp_path / "counter").open("rb") as counter:
        race = clock.Race([chain_entrant()], clock.Clock("counter", counter.fileno(), counts_cycles=True))
        assert race.run(1) == [clock.Timing([500], crowding=0.25)]
        with pytest.raises(InputError, match="does not advance"):
            race.run(1)


def test_a_clock_too_coarse_to_see_the_nops_still_gives_a_positive_crowding(tmp_path):
    readings = [0, 4000, 4000, 12000, 12000, 20000, 20000, 20000, 20000, 24000]
    (tmp_path / "counter").write_bytes(b"".join(value.to_bytes(8, "little") for value in readings))
    with (tmp_path / "counter").open("rb") as counter:
        [timing] = clock.Race([chain_entrant()], clock.Clock("counter", counter.fileno())).run(1)
    assert timing.crowding > 0


@pytest.mark.parametrize("halts", [(2400, 0), (0, 2400), (50_000, 0)])
def test_a_halt_in_the_chain_makes_a_run_look_crowded_and_never_quiet(tmp_path, halts):
    bursts = [9000, 3200, 3200, 1200, 0, 9000, 3200 + halts[0], 3200 + halts[1], 1200, 0]
    (tmp_path / "counter").write_bytes(b"".join(bytes(8) + ticks.to_bytes(8, "little") for ticks in bursts))
    with (tmp_path / "counter").open("rb") as counter:
        race = clock.Race([chain_entrant()], clock.Clock("counter", counter.fileno()))
        [calm], [halted] = race.run(1), race.run(1)
    assert halted.cycles < 0.75 * calm.cycles
    assert halted.crowding > 1.25 * calm.crowding


@pytest.mark.parametrize(
    ("mode", "outputs"), [(clock.latency, [100 + 1 + 2 + 3 + 1 + 2]), (clock.throughput, [101, 202, 303])]
)
def test_latency_feeds_results_back_and_throughput_does_not(tmp_path, mode, outputs):
    add = for_host(x86="add (%rdx), %rsi; mov %rsi, (%rdi)", arm="ldr x2, [x2]; add x1, x1, x2; str x1, [x0]")
    (tmp_path / "f.S").write_text(routine("f", add))
    workload = mode([[native.Word(k), 100 * k] for k in (1, 2, 3)])
    with native.load([tmp_path / "f.S"]) as code:
        clock.Race([clock.Entrant(code.address("f"), workload, calls=4, warmup=1)]).run(1)
    assert [workload.owner[index] for index in range(len(outputs))] == outputs


def test_empty_races_are_refused():
    with pytest.raises(ValueError, match="rows"):
        clock.Workload([[0] * 5])
    with pytest.raises(ValueError, match="timed call"):
        clock.Race([clock.Entrant(0, clock.Workload([[0]]), calls=0)])
    with pytest.raises(ValueError, match="round"):
        clock.Race([chain_entrant()]).run(0)


def test_crowded_runs_are_dropped_even_when_they_are_most_runs_or_look_fast():
    def run(cycles, crowding):
        return steady.Run([clock.Timing([cycles], crowding), clock.Timing([2 * cycles], crowding)], hertz=3e9)

    pooled = steady.pool_quietest([run(180, 0.22)] * 200 + [run(50, 0.2)] * 20 + [run(100, 0.14)] * 8)
    assert [timing.cycles for timing in pooled.timings] == [100, 200]
    assert (pooled.kept, pooled.runs) == (8, 228)
