"""Local processes write the same bytes as one process."""

import multiprocessing
import os
import signal
import time

import pytest

from forge25519.gen.pipeline import generate, quietly
from forge25519.gen.workers import workers
from forge25519.verify.errors import InputError
from forge25519.verify.report import NotProved, Report, Verdict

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
