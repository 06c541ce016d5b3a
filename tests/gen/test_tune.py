"""`tune` as users run it: what is installed, what survives an interruption, and what is refused."""

import json
import pickle
import signal
import subprocess
import sys
from dataclasses import replace
from math import prod
from pathlib import Path
from random import Random
from time import monotonic

import pytest
from gen_support import model
from native_support import run_command

from forge25519.gen import pipeline, proving
from forge25519.gen import tune as job
from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import ROUTINES, find_routines
from forge25519.gen.history import load_history
from forge25519.gen.options import Options
from forge25519.gen.plan import load_plan
from forge25519.gen.search import timed
from forge25519.gen.search.contest import Contest
from forge25519.gen.search.images import images, probe, splicer
from forge25519.gen.search.modelled import hot_blocks
from forge25519.gen.search.scouts import Dispatch
from forge25519.gen.search.stopwatch import Stopwatch
from forge25519.gen.search.task import Task, Tuned, stopwatch_for, tune_kernel
from forge25519.verify.report import NotProved
from forge25519.verify.toolchain import Toolchain

SQR = "bignum_sqr_p25519"
HOST = model("host")
PLAIN = HOST.with_options(Options(features=()))


@pytest.fixture
def forge(monkeypatch, capsys):
    return lambda *arguments: run_command(monkeypatch, capsys, *arguments)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def unscheduled(symbol=SQR, target=HOST):
    return Candidate.build(ROUTINES[symbol], target, {}, {})


def started(out):
    """A long fresh run, once it has saved something better than its start."""
    arguments = "tune", "--kernel", "sqr", "--kernel", "inv", "--fresh", "--budget", "900", "--json", "--out"
    process = subprocess.Popen(
        [Path(sys.executable).with_name("forge25519"), *arguments, out],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert any("cycles (" in line and "(start)" not in line for line in process.stderr)
    return process


def test_ctrl_c_installs_the_best_so_far_and_generate_replays_it(tmp_path):
    with started(tmp_path) as process:
        process.send_signal(signal.SIGINT)
        printed, _ = process.communicate()
    [result], folder = json.loads(printed), tmp_path / HOST.name
    assert (process.returncode, result["kernel"], result["interrupted"]) == (130, SQR, True)
    assert load_plan(folder / f"{SQR}.plan.json").measured.cycles == result["after"][0]
    history = load_history(folder, SQR)
    assert (history.judged, history.points[-1].stage) == (result["judged"], "confirmed")
    assert not (folder / f"{SQR}.resume.json").exists()
    before = snapshot(tmp_path)
    pipeline.generate("host", ["sqr"], tmp_path)
    assert snapshot(tmp_path) == before


def test_a_killed_run_installs_nothing_and_the_next_resumes_with_other_moves(tmp_path, monkeypatch):
    with started(tmp_path) as process:
        process.kill()
    folder, tasks = tmp_path / HOST.name, []
    saved, earlier = load_plan(folder / f"{SQR}.resume.json"), load_history(folder, SQR).points
    assert not [*folder.glob("*.S"), *folder.glob("*.plan.json")]

    monkeypatch.setattr(
        job, "tune_kernel", lambda task, *rest: tasks.append(task) or tune_kernel(task, *rest)
    )
    job.tune(["sqr"], 1, tmp_path)
    [task], points = tasks, load_history(folder, SQR).points
    assert task.resumed == saved
    assert task.random().random() != replace(task, attempt=0).random().random()
    assert points[: len(earlier)] == earlier != points
    assert [point.seconds for point in points] == sorted(point.seconds for point in points)


def test_a_routine_with_loops_is_tuned_by_a_task_that_pickles():
    start = unscheduled("bignum_inv_p25519")
    task = pickle.loads(pickle.dumps(Task(start.routine, HOST, start.plan(0), seconds=2)))
    plan, result = pickle.loads(pickle.dumps(tune_kernel(task)))
    assert task.build(plan).plan(0).blocks == plan.blocks
    assert (plan.measured.cycles,) == result.after <= result.before


@pytest.mark.parametrize(
    ("symbol", "alone"),
    [("bignum_sqrt_p25519", set()), ("edwards25519_scalarmulbase", {"window", "divsteps"})],
)
def test_a_loop_is_timed_alone_only_if_it_needs_nothing_from_the_rest(symbol, alone):
    whole = unscheduled(symbol, PLAIN)
    labels = [label for label in hot_blocks(whole) if not label.startswith("lengthen")]
    assert {label for label in labels if probe(whole, label) is not whole} == alone
    codes = [images([whole], label)[0] for label in (None, *alone)]
    with stopwatch_for(whole) as stopwatch:
        (total,), *parts = stopwatch.measure(codes, [1] * len(codes), 0.0, deadline=0.0)
    assert all(0 < cycles < 2 * total for (cycles,) in parts)


def test_spliced_code_that_finds_data_from_its_own_address_is_what_the_assembler_makes(monkeypatch):
    core, [routine], random = model("zen5"), find_routines(["bignum_mul_p25519_x8"]), Random(0)
    monkeypatch.setattr(
        "forge25519.gen.search.images.HOST_TOOLCHAIN", Toolchain(None, core.instruction_set.target)
    )
    candidate = Candidate.build(routine, core, {}, {})
    block, image_of = candidate.blocks["start"], splicer(candidate, "start")
    orders = [block.polish]
    for _ in range(400):
        orders.append(block.polishes.neighbour(orders[-1], random))
    orders = orders[::200]
    finders = [n for n, op in enumerate(block.allocated.ops) if op.form.name == "lea.constants"]
    assert len({order.index(finders[0]) for order in orders}) > 1
    assert list(map(image_of, orders)) == images([candidate.with_block(block.polished(o)) for o in orders])


def test_no_more_rivals_are_built_than_there_is_time_for():
    counts = [
        len(list(timed.in_time([unscheduled()] * 3, "start", monotonic() + left))) for left in (-1, 600)
    ]
    assert counts == [1, 3]


def test_later_kernels_share_what_an_overrun_leaves(tmp_path, monkeypatch):
    given = []

    def overrunning(task, *_):
        given.append(task.seconds)
        return task.incumbent, Tuned("", (1,), (1,), "", False, "", "", 700 * (len(given) == 1), False, 0, 0)

    monkeypatch.setattr(job, "tune_kernel", overrunning)
    job.tune(["add", "sub", "neg"], 900, tmp_path, fresh=True, jobs=1)
    assert given[0] == pytest.approx(300, rel=0.2)
    assert given[1:] == pytest.approx([100, 200], rel=0.2)


def test_a_champion_from_another_core_is_raced_and_counted(monkeypatch):
    incumbent, offered = unscheduled(), []
    rival = incumbent.choosing({"square": "columns"})

    def scout(task, start, deadline, n, send):
        send(Dispatch(rival.plan(0), "polish", 7, 1))

    def run(contest, _):
        while not offered:
            contest.settle()

    monkeypatch.setattr("forge25519.gen.search.task.scout_count", lambda: 1)
    monkeypatch.setattr("forge25519.gen.search.task.SCOUTING_SECONDS", 0)
    monkeypatch.setattr("forge25519.gen.search.task._scout", scout)
    monkeypatch.setattr(Contest, "run", run)
    monkeypatch.setattr(Contest, "offer", lambda _, candidate, stage: offered.append(candidate.choices))
    monkeypatch.setattr(Stopwatch, "measure_afresh", lambda *_: [(30.0, 20.0)] * 2)
    _, result = tune_kernel(Task(incumbent.routine, HOST, incumbent.plan(0), seconds=0))
    assert (offered, result.candidates_timed, result.candidates_crashed) == ([rival.choices], 7, 1)


def test_crashing_candidates_do_not_stop_a_climb(monkeypatch):
    def planted(candidates, label):
        holder, _, *rest = images(candidates, label)
        return [holder, b"\x0f\x0b\x00\x00", *rest]  # ud2 on x86, udf on Arm

    monkeypatch.setattr(timed, "images", planted)
    with Stopwatch([[1]], ["latency"]) as stopwatch:
        climb = timed.Climb(unscheduled(), stopwatch, 100, Random(0), lambda *_: None)
        climb.choose("start", monotonic() + 600, steps=2 * timed.BATCH)
    assert stopwatch.crashed == 2 < stopwatch.timed


def test_a_winner_that_the_fresh_measurement_rejects_is_not_installed(monkeypatch):
    incumbent = unscheduled()
    rival = incumbent.choosing({"square": "columns"})
    monkeypatch.setattr(Contest, "run", lambda contest, _: setattr(contest, "champion", rival))
    for figures, winner in (((31.0, 20.0), incumbent), ((29.0, 20.0), rival)):
        monkeypatch.setattr(Stopwatch, "measure_afresh", lambda *_, new=figures: [(30.0, 20.0), new])
        plan, result = tune_kernel(Task(incumbent.routine, HOST, incumbent.plan(0), seconds=0))
        assert (plan.choices, result.replaced) == (winner.choices, winner is rival)


def test_a_winner_that_fails_its_proof_replaces_nothing(tmp_path, monkeypatch):
    options = {"uarch": "icelake", "judge": "model"}
    pipeline.generate("icelake", ["sqr"], tmp_path)
    before, emit = snapshot(tmp_path), proving.assembly
    monkeypatch.setattr(proving, "assembly", lambda *given: emit(*given).replace("sbb", "adc"))
    with pytest.raises(NotProved):
        job.tune(["sqr"], 0.01, tmp_path, **options)
    (tmp_path / "icelake" / f"{SQR}.history.json").unlink()
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(("favoured", "start"), [("baseline", "adx"), ("adx", "baseline")])
def test_the_stopwatch_picks_the_engine_whatever_the_model_says(monkeypatch, favoured, start):
    class Partial:
        """Times a name in place of code, and likes one engine."""

        def calls(self, _):
            return 1

        def measure(self, names, *_):
            return [(1.0 if name == favoured else 2.0,) for name in names]

    monkeypatch.setattr("forge25519.gen.search.contest.images", lambda field: [field[0].lowered.engine])
    monkeypatch.setattr(Contest, "_many_climbs", lambda *_: None)
    first = unscheduled(target=model("skylake")).choosing({"engine": start})
    contest = Contest(first, Partial(), Random(0), monotonic() + 600, lambda *_: None, lambda: None)
    contest.run()
    assert (contest.champion.lowered.engine, contest.simulated > 0) == (favoured, True)


def test_tune_against_a_model_repeats_and_never_loses(forge, tmp_path):
    for folder in "ab":
        options = "--uarch", "icelake", "--judge", "model", "--kernel", "sqr", "--budget", 0.2, "--json"
        status, printed, _ = forge("tune", *options, "--out", tmp_path / folder)
        [result] = json.loads(printed)
        assert (status, result["judged"]) == (0, "modelled for icelake")
        assert prod(result["after"]) <= prod(result["before"])
    assert len({(tmp_path / folder / "icelake" / f"{SQR}.S").read_bytes() for folder in "ab"}) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--uarch", "all"], "takes one model"),
        (["--uarch", "zen5", "--judge", "model"], "outranks a model"),
        (["--uarch", "neoverse-n1" if HOST.isa == "x86-64" else "zen5"], "cannot run code for"),
        (["--budget", "nan"], "--budget"),
    ],
)
def test_tune_refuses_what_it_cannot_judge(forge, tmp_path, options, message):
    status, _, complaint = forge("tune", *options, "--kernel", "mul", "--out", tmp_path)
    assert (status, message in complaint, snapshot(tmp_path)) == (2, True, {})


@pytest.mark.parametrize("kind", ["resume", "history"])
def test_a_damaged_journal_is_named_before_any_search(forge, tmp_path, kind):
    (tmp_path / HOST.name).mkdir()
    (tmp_path / HOST.name / f"{SQR}.{kind}.json").write_text("{")
    status, _, complaint = forge("tune", "--kernel", "sqr", "--out", tmp_path)
    assert (status, f"{SQR}.{kind}.json" in complaint, "delete it" in complaint) == (2, True, True)
