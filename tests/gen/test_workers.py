"""Local processes write the same bytes as one process."""

import multiprocessing
import os
import signal
import time
from functools import partial
from random import Random

import pytest
from gen_support import ROOT, model

from forge25519.gen.curves.catalogue import ROUTINES
from forge25519.gen.pipeline import generate
from forge25519.gen.search import modelled, walk
from forge25519.gen.search.scouts import Dispatch, scouting
from forge25519.gen.workers import workers
from forge25519.verify.algebra import judge
from forge25519.verify.api import verify_file
from forge25519.verify.cores import cores, using
from forge25519.verify.errors import InputError
from forge25519.verify.report import NotProved, Report, Undecided, Verdict, quietly

FORMULAS = """from forge25519.gen.dsl import Word, kernel
@kernel
def twice(c: Word):
    return c + c
seven = kernel(lambda: 7)
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*/*")}


def test_a_search_gives_the_same_bytes_on_any_number_of_cores(tmp_path):
    (source := tmp_path / "mine.py").write_text(FORMULAS)
    said = set()
    for jobs in (1, 2):
        generate(
            "x86-64",
            None,
            tmp_path / f"{jobs}",
            source=source,
            jobs=jobs,
            progress=lambda what, _: said.add(what),
        )
    assert "Running 2 tasks on 2 cores" in said
    assert contents(tmp_path / "1") == contents(tmp_path / "2") != {}


@pytest.mark.parametrize("downhill", [0.0, 0.5, 1.0])
def test_a_climb_takes_the_same_steps_on_any_number_of_cores(downhill):
    def step(n, path):
        return (*path, (n, -1 if Random(repr((path, n))).random() < downhill else 1))

    def score(path):
        return (sum(change for _, change in path),)

    steps, ends = [partial(step, n) for n in range(walk.STRETCH + 30)], []
    for count in (1, 3):
        calls = []
        with using(count):
            ends.append(walk.walk((), steps, score, partial(calls.append, 0)))
        assert len(calls) == len(steps)
    assert ends[0] == ends[1]
    assert len(ends[0]) == pytest.approx(downhill * len(steps), rel=0.3)


def test_one_kernels_search_is_spread_and_finds_the_same_plan(monkeypatch):
    monkeypatch.setattr(modelled, "FEWEST_SPREAD", 0)
    plans = []
    for count in (1, 2):
        before = os.times().children_user
        with using(count):
            plans.append(
                modelled.search(ROUTINES["bignum_cmul_p25519"], model("skylake"), effort=0.2).plan(0)
            )
        assert (os.times().children_user > before) == (count > 1)
    assert plans[0] == plans[1]


def test_each_proof_that_is_owed_is_run_in_another_process(tmp_path):
    def proof(n, wrong):
        (tmp_path / f"{wrong}-{n}").write_text(str(os.getpid()))
        transcript.count += 1
        if n == wrong:
            raise Undecided(f"claim {n}")

    def owe_all(wrong):
        with transcript.deferring(2):
            for n in range(judge.FEWEST_SPREAD):
                transcript.owe(partial(proof, n, wrong))

    transcript = judge.Transcript()
    owe_all(None)
    provers = [int(path.read_text()) for path in tmp_path.iterdir()]
    assert (len(provers), transcript.count, os.getpid() in provers) == (*[judge.FEWEST_SPREAD] * 2, False)
    for wrong in (0, judge.FEWEST_SPREAD - 1):
        with pytest.raises(Undecided, match=f"claim {wrong}"):
            owe_all(wrong)


@pytest.mark.parametrize(("fault", "verdict"), [("sbb", Verdict.PROVED), ("adc", Verdict.REFUTED)])
def test_a_spread_proof_gives_the_same_report(tmp_path, monkeypatch, fault, verdict):
    monkeypatch.setattr(judge, "FEWEST_SPREAD", 0)
    (path := tmp_path / "bignum_sub_p25519.S").write_text(
        (ROOT / "out" / "skylake" / path.name).read_text().replace("sbb", fault, 1)
    )
    with using(2):
        spread = verify_file(path)
    assert (spread, spread.verdict) == (verify_file(path), verdict)


def cores_when_alone(n, progress):
    give_up = time.monotonic() + 60
    while n and cores() < 4 and time.monotonic() < give_up:
        time.sleep(0.01)
    return cores()


def test_the_last_task_takes_over_the_idle_cores():
    with workers(4) as pool:
        assert dict(pool.run(cores_when_alone, [0, 1], quietly)) == {0: 2, 1: 4}
        assert dict(pool.run(cores_when_alone, [0], quietly)) == {0: 4}
    assert cores() == 1


def test_scouts_report_each_new_champion_once_and_end_with_the_search():
    def search(n, send):
        send(Dispatch("old", "order", 1, 0))
        send(Dispatch(f"new {n}", "polish", 2, 0))
        while True:
            send(Dispatch(f"new {n}", "polish", 3, 0))
            time.sleep(0.01)

    heard = []
    with scouting(2, search) as scouts:
        while [dispatch.timed for dispatch in scouts.latest.values()] != [3, 3]:
            heard += [dispatch.plan for dispatch in scouts.news()]
        assert not scouts.news()
    assert sorted(plan for plan in heard if plan != "old") == ["new 0", "new 1"]
    assert not multiprocessing.active_children()


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def fail_or_hang(n, progress):
    time.sleep(3600 * n)
    raise NotProved(Report("f", "f", Verdict.REFUTED, "it is wrong", (), (), "", 0, ()))


def test_a_failed_proof_ends_the_other_workers():
    with workers(2) as pool, pytest.raises(NotProved, match="it is wrong"):
        list(pool.run(fail_or_hang, [1, 0, 1, 1], quietly))
    assert not multiprocessing.active_children()


def test_a_killed_local_worker_is_a_clear_error():
    with workers(2) as pool, pytest.raises(InputError, match="a worker was killed"):
        list(pool.run(die, [0, 1], quietly))
