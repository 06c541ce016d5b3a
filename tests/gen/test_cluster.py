"""A Dask cluster on loopback writes the same bytes as one process, whatever dies."""

import json
import os
import signal
import sys
from dataclasses import replace

import pytest
from gen_support import ROOT, model

from forge25519.gen import mailbox
from forge25519.gen.pipeline import generate
from forge25519.gen.tune import tune
from forge25519.gen.workers import workers
from forge25519.verify.errors import InputError
from forge25519.verify.report import NotProved, Report, Verdict, quietly

pytestmark = pytest.mark.peers  # Dask is an extra
SQR = "bignum_sqr_p25519"
KERNELS = ["add", "sqr"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*/*")}


def are_as_committed(folder):
    written = {name: data for name, data in contents(folder).items() if name.startswith("bignum")}
    return len(written) == 4 and all(
        (ROOT / "out" / "skylake" / name).read_bytes() == written[name] for name in written
    )


@pytest.fixture(scope="module")
def address():
    from distributed import LocalCluster

    options = {
        "host": "127.0.0.1",
        "scheduler_port": 0,
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": 50,
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as local:
        yield local.scheduler_address


def test_a_cluster_writes_the_committed_bytes(address, tmp_path):
    generate("skylake", KERNELS, tmp_path, cluster=address)
    assert are_as_committed(tmp_path)


def test_a_failed_proof_comes_back_from_a_worker(address):
    def task(*_):
        raise NotProved(Report("f", "f", Verdict.REFUTED, "it is wrong", (), (), "", 0, ()))

    with workers(cluster=address) as pool, pytest.raises(NotProved, match="it is wrong"):
        list(pool.run(task, [0], quietly))


def test_timing_goes_only_to_workers_with_the_models_cpu(address, monkeypatch):
    monkeypatch.setattr("forge25519.gen.cluster.PATIENCE", 0.0)
    with workers(cluster=address) as pool:
        machines = pool._survey()
        other, mine = machines
        cpu = replace(machines[other].cpu, architecture="riscv64", brand="Another core")
        pool._machines[other] = machines[other]._replace(cpu=cpu, host="elsewhere")

        def whereabouts(*_):
            from distributed import get_worker

            return get_worker().address

        assert {place for _, place in pool.run(whereabouts, range(4), quietly)} == {mine, other}
        assert {place for _, place in pool.run(whereabouts, range(4), quietly, model("host"))} == {mine}
        absent = model("neoverse-n1" if model("host").isa == "x86-64" else "skylake")
        with pytest.raises(InputError, match=f"no worker with the CPU of {absent.name}.*Another core"):
            list(pool.run(whereabouts, [0], quietly, absent))


def test_tune_on_a_cluster_brings_back_a_plan_and_its_history(address, tmp_path):
    [result] = tune(["neg"], 0.5, tmp_path, cluster=address, fresh=True)
    files = contents(tmp_path)
    assert json.loads(files[f"{result.kernel}.plan.json"])["measured"]["cycles"] == result.after[0]
    assert json.loads(files[f"{result.kernel}.history.json"])["points"][-1]["stage"] == "confirmed"


def tuning(address, out, act):
    """A long fresh run that calls `act` once, when it has heard of something better than its start."""
    acts = [act]

    def progress(what, _):
        if "cycles (" in what and "(start)" not in what and acts:
            acts.pop()()

    return tune(["sqr", "inv"], 900, out, cluster=address, fresh=True, progress=progress)


def test_ctrl_c_installs_the_workers_best_so_far(address, tmp_path):
    [result] = tuning(address, tmp_path, lambda: signal.default_int_handler(signal.SIGINT, None))
    files = contents(tmp_path)
    assert (result.kernel, result.interrupted, f"{SQR}.resume.json" in files) == (SQR, True, False)
    assert json.loads(files[f"{SQR}.plan.json"])["measured"]["cycles"] == result.after[0]
    assert json.loads(files["manifest.json"])["kernels"][SQR]["verdict"] == "proved"


def test_a_client_that_dies_has_saved_the_best_so_far_and_the_next_resumes(address, tmp_path):
    with pytest.raises(SystemExit):
        tuning(address, tmp_path, sys.exit)
    saved = contents(tmp_path)
    assert saved.keys() == {f"{SQR}.resume.json", f"{SQR}.history.json"}
    earlier = json.loads(saved[f"{SQR}.history.json"])["points"]
    tune(["sqr"], 1, tmp_path, cluster=address)
    points = json.loads(contents(tmp_path)[f"{SQR}.history.json"])["points"]
    assert (points[: len(earlier)], points[-1]["stage"]) == (earlier, "confirmed")


def test_a_task_gives_up_when_its_client_falls_silent(monkeypatch):
    def task(_, progress):
        progress("heard", 0.5)
        monkeypatch.setattr(mailbox, "SILENCE", -1)
        progress("unheard", 0.6)

    assert mailbox.run_task(task, 0, "name") is None
    assert mailbox.collect({"name": "give up"}) == {"name": [(None, ("heard", 0.5))]}
    assert mailbox.collect({"name": "go on"}) == {}


def test_a_worker_with_another_release_is_refused(address, tmp_path, monkeypatch):
    from forge25519.gen import cluster

    mine = cluster.this_machine()._replace(release="another")
    monkeypatch.setattr(cluster, "this_machine", lambda: mine)
    with pytest.raises(InputError, match="another release"):
        generate("skylake", KERNELS, tmp_path, cluster=address)


def test_the_task_of_a_killed_worker_runs_again(address, tmp_path):
    def task(n, progress, mark=tmp_path / "killed"):
        if n == 1 and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return n * n

    said = []
    with workers(cluster=address) as pool:
        results = dict(pool.run(task, range(3), lambda what, _: said.append(what)))
    assert results == {0: 0, 1: 1, 2: 4}
    assert any("died, so its task runs again" in what for what in said)


@pytest.mark.parametrize("where", ["", "nonsense://"])
def test_a_bad_address_is_refused(where, tmp_path):
    with pytest.raises(InputError, match="cannot reach a scheduler"):
        generate("skylake", KERNELS, tmp_path, cluster=where)
