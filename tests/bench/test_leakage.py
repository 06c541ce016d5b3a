import json
import math
import random
import statistics

import pytest
from native_support import for_host, run_command, write_model

from forge25519.bench import operations
from forge25519.bench.clock import Timing
from forge25519.bench.leakage import THRESHOLD, WelchTest, look_for_leaks
from forge25519.bench.operations import INVERSION, X25519

DELAY = for_host(
    x86="mov $4000, %ecx; 1: imul %rax, %rax; dec %ecx; jnz 1b; 2:",
    arm="mov x3, #4000; 1: mul x4, x4, x4; subs x3, x3, #1; b.ne 1b; 2:",
)
BRANCH = for_host(x86="cmpq $0, 8(%rsi); je 2f", arm="ldr x3, [x1, #8]; cbz x3, 2f")


def test_t_is_welchs():
    rng = random.Random(1)
    fixed, other = [rng.gauss(100, 1) for _ in range(40)], [rng.gauss(101, 5) for _ in range(70)]
    test = WelchTest(100)
    test.add_batch(Timing(fixed + other, 0), [True] * 40 + [False] * 70)
    error = math.sqrt(statistics.variance(fixed) / 40 + statistics.variance(other) / 70)
    assert test.t == pytest.approx((statistics.mean(fixed) - statistics.mean(other)) / error)


@pytest.mark.parametrize("leak", [0, 1])
def test_cropping_finds_one_cycle_under_interruptions_and_drift_and_invents_none(leak):
    rng = random.Random(2)
    whole, cropped = WelchTest(100), WelchTest(90)
    for _ in range(20):
        level = rng.uniform(3000, 5000)
        is_fixed = [rng.random() < 0.5 for _ in range(1000)]
        samples = [rng.gauss(level + leak * fixed, 3) + 1e5 * (rng.random() < 0.02) for fixed in is_fixed]
        for test in (whole, cropped):
            test.add_batch(Timing(samples, 0), is_fixed)
    assert abs(whole.t) < THRESHOLD
    assert (cropped.t > THRESHOLD) == bool(leak)


@pytest.mark.parametrize("kernel", [X25519, INVERSION])
def test_a_planted_branch_on_the_secret_is_caught(tmp_path, monkeypatch, capsys, kernel):
    write_model(tmp_path, "leaky", {kernel: f"{BRANCH}; {DELAY}"})
    write_model(tmp_path, "sound", {kernel: DELAY})
    arguments = "bench", "--leakage", "--samples", 2000, "--out", tmp_path
    status, printed, _ = run_command(monkeypatch, capsys, *arguments, "--json")
    leaks = {finding["name"]: finding["leaks"] for finding in json.loads(printed)["findings"]}
    assert (status, leaks["leaky"], leaks["sound"]) == (1, True, False)
    assert "LEAKS" in run_command(monkeypatch, capsys, *arguments)[1]


def test_a_planted_branch_is_caught_in_a_routine_on_points(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(operations, "DISTINCT_INPUTS", 4)
    write_model(tmp_path, "leaky", {"edwards25519_encode": f"{BRANCH}; {DELAY}"})
    write_model(tmp_path, "sound", {"edwards25519_encode": DELAY})
    report = look_for_leaks(tmp_path, ["edwards25519_encode"], samples=2000)
    assert [finding.leaks for finding in report.findings] == [True, False]
