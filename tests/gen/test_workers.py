"""Local processes write the same bytes as one process."""

import os
import signal

import pytest

from forge25519.gen.pipeline import generate, quietly
from forge25519.gen.workers import workers
from forge25519.verify.errors import InputError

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


def test_a_killed_local_worker_is_a_clear_error():
    with workers(2) as pool, pytest.raises(InputError, match="a worker was killed"):
        list(pool.run(lambda *_: os.kill(os.getpid(), signal.SIGKILL), [0, 1], quietly))
