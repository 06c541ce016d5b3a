"""A user's formulas: from a Python file to kernels that are proved and agree with big integers."""

import csv
import json
import re
import runpy
import shlex
import sys
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

import pytest
from formulas import P, random_program
from gen_support import ROOT, arguments, is_emulated, load_code, model, random_candidate
from native_support import run_command

from forge25519.bench.cpu import host_cpu
from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import ROUTINES
from forge25519.gen.dsl import Fe, kernel
from forge25519.gen.emit import prototype
from forge25519.gen.pipeline import generate
from forge25519.gen.planning import Planned
from forge25519.gen.proving import prove
from forge25519.gen.search import modelled
from forge25519.gen.source import load_routines, routine_for
from forge25519.gen.uarch import builtin_models
from forge25519.verify.api import verify_file
from forge25519.verify.errors import InputError
from forge25519.verify.report import NotProved, Verdict
from forge25519.verify.specification import load_specification
from forge25519.verify.toolchain import FREESTANDING_C, Toolchain

EXAMPLES = ROOT / "docs" / "examples"
IMPORT = "from forge25519.gen.dsl import *\n"
BUTTERFLY = """
@kernel
def butterfly(a: Fe, b: Fe, c: Fe) -> tuple[Fe, Fe]:
    return a * b + c, -(a - 121665 * c) ** 2
"""


@pytest.fixture
def forge(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(modelled, "STEPS", dict.fromkeys(modelled.STEPS, 2))
    monkeypatch.chdir(tmp_path)
    return lambda *words: run_command(monkeypatch, capsys, *words)


def write(folder, text, name="mine.py"):
    (folder / name).write_text(IMPORT + text, "utf-8")
    return folder / name


def prove_and_run(candidate, on_integers, folder, count=12):
    proved = prove(Planned(candidate, candidate.plan(0)), candidate.model.name)
    assert proved.entry.only_tested == []
    (path := folder / f"{proved.symbol}.S").write_bytes(proved.files[path.name])
    if candidate.model.runs_on(host_cpu()) or is_emulated(candidate.model):
        code = load_code(path, candidate.routine.kernel, candidate.model)
        for n, inputs in enumerate(arguments(code.kernel, count)):
            assert code(*inputs, over=(None, 0)[n % 2]) == on_integers(*inputs), inputs


@pytest.mark.parametrize(
    ("seed", "core"), list(enumerate(builtin_models())), ids=lambda x: getattr(x, "name", "")
)
def test_random_programs_on_every_model(seed, core, tmp_path):
    routine, on_integers = random_program(seed, 5)
    prove_and_run(Candidate.build(routine, core, {}, {}), on_integers, tmp_path)


@pytest.mark.parametrize(("name", "seed"), [("skylake", 103), ("neoverse-n1", 107)])
def test_random_nested_loops_under_random_plans(name, seed, tmp_path):
    routine, on_integers = random_program(seed, 4, ["loop"] * 3)
    assert (
        sum(
            bool(block.source.block.head)
            for block in Candidate.build(routine, model(name), {}, {}).blocks.values()
        )
        > 1
    )
    prove_and_run(random_candidate(routine, name, seed), on_integers, tmp_path)


def test_a_formula_of_enormous_degree_is_not_expanded(tmp_path):
    def tower(a, b, reduce=lambda x: x):
        for _ in range(9):
            a, b = reduce(a**2 + b), reduce(b - a)
        return a, b

    def formula(a, b):
        return tower(a, b)

    candidate = Candidate.build(routine_for(kernel(formula)), model("x86-64"), {}, {})
    prove_and_run(candidate, lambda a, b: tower(a, b, lambda x: x % P), tmp_path, 4)


def test_the_butterfly_is_generated_verified_alone_and_regenerated(forge, tmp_path):
    source = tmp_path / "my formulas.py"
    source.write_bytes(("\ufeff" + IMPORT + "print('hello')" + BUTTERFLY).replace("\n", "\r\n").encode())
    status, printed, notes = forge("generate", "--uarch", "x86-64", "--source", source, "--json")
    entry = json.loads(printed)[0]["kernels"]["butterfly"]
    assert (status, "hello" in notes) == (0, True)
    assert entry["prototype"] == (
        "void butterfly(uint64_t out[8], const uint64_t a[4], const uint64_t b[4], const uint64_t c[4]);"
    )
    path = tmp_path / "out" / "x86-64" / "butterfly.S"
    text = path.read_text()
    [command] = [line.partition("forge25519 ")[2] for line in text.splitlines() if "Regenerate:" in line]
    assert forge(*shlex.split(command), "--out", "again")[0] == 0
    assert (tmp_path / "again" / "x86-64" / "butterfly.S").read_text() == text
    source.unlink()
    status, printed, _ = forge("verify", path)
    assert (status, "as in butterfly.spec.json" in printed) == (0, True)


def test_awkward_names_and_results(forge, tmp_path):
    source = write(
        tmp_path,
        '''
from forge25519.gen.curves.field import bignum_mul_p25519

@kernel
def _twice(x):
    return x + x

@kernel
def mul(out, double, \u03bb, rax, inv, unused, uint64_t: Word):
    """*/ Ends in a backslash \\\\"""
    ite = out + 0 * unused
    return 2**300, ite, ite, double - \u03bb, rax * 1, _twice(inv), uint64_t

alias = mul
''',
    )
    [routine] = load_routines(None, source)
    assert routine.kernel.name == load_routines(["MUL"], source)[0].kernel.name == "mul"
    assert forge("generate", "--uarch", "x86-64", "--source", source)[0] == 0
    folder = tmp_path / "out" / "x86-64"
    (tmp_path / "use.c").write_text(f'#include "{folder}/forge25519_kernels.h"\nvoid *use = (void *)mul;\n')
    Toolchain().compile(tmp_path / "use.c", tmp_path / "use.o", FREESTANDING_C)
    code = load_code(folder / "mul.S", routine.kernel, model("x86-64"))
    assert code(P + 1, 2, 3, 4, 5, 6, 7) == (2**300 % P, 1, 1, P - 1, 4, 10, 7)


def test_an_array_is_respelt_where_c_needs_that():
    class Pair(NamedTuple):
        x: Fe
        y: Fe

    def pairs(int: Pair, λ: Pair, lamda: Fe):
        return int.x * λ.y + lamda

    assert prototype(routine_for(kernel(pairs))) == (
        "void pairs(uint64_t out[4], const uint64_t int_[8], const uint64_t lamda_2[8], "
        "const uint64_t lamda[4]);"
    )


def test_a_files_batches_are_left_out_for_a_model_without_ifma(forge, tmp_path):
    source = write(tmp_path, "@kernel\ndef f(a):\n    return a\nf_x8 = batched(f)\n")
    for command in ["generate"], ["tune", "--judge", "model", "--budget", "0.01"]:
        words = *command, "--uarch", "x86-64", "--source", source, "--jobs", 1
        status, printed, notes = forge(*words)
        assert (status, "f_x8" in printed, "Leaving out f_x8" in notes) == (0, False, True)
        status, _, notes = forge(*words, "--kernel", "f", "--kernel", "f_x8")
        assert (status, notes.startswith("error: f_x8 needs AVX-512 IFMA")) == (2, True)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("@kernel\ndef f(a):\n    return a +\n", 4, "invalid syntax"),
        ("@kernel\ndef f(a):\n    return a + b\n", 4, "'b' is not defined"),
        ("def g(a):\n    return a if a else 1\n@kernel\ndef f(a):\n    return g(a)\n", 3, "cannot branch"),
        ("@kernel\ndef f(a):\n    return a * 0.5\n", 4, "not float"),
        ("@kernel\ndef f(a):\n    a * a\n", 2, "returns nothing"),
        ("@kernel\ndef f(a: int):\n    return a\n", 2, "must be annotated"),
        ("@kernel\ndef f(a: list[Fe]):\n    return a\n", 2, "or a NamedTuple"),
        ("@kernel\n@kernel\ndef f(a):\n    return a\n", 2, "is a kernel already"),
        ("@batched\n@kernel\ndef f(a):\n    return invert(a)\n", 2, "which a batch cannot"),
        ("@kernel\ndef f(a, b):\n    return a\nf(1)\n", 5, "an integer for each of a, b"),
        *(
            (f"@kernel\ndef f(k: U256, a):\n    b = a * a\n    return {result}\n", 5, message)
            for result, message in {
                "b, is_zero(a)": "select(bit, 1, 0)",
                "k": "k.mod_p()",
                "Returning(b, a)": "chosen among constants",
                "select(a < b, a, b)": "cannot compare",
                "select(k[0], (a, b), (b, a))": "one at a time",
                "lookup([(a, b), (a,)], [k[0]])": "tuples of one length",
                "lookup([(a, b), (b, a)], k[0])": "a list of Bits",
                "lookup([a, b], k[:1])": "no slices",
                "lookup({0: a, 1: b}, [k[0]])": "not dict",
                "repeat(range(2), lambda t, y: (y * Constants([1, 0.5])[t],), a)": "holds integers",
                "repeat(range(2), lambda t, y: (y * [3, 5][t],), a)": "only picks",
                "repeat(range(2), lambda t, y: (select(k[1 - t], y, b),), a)": "reverse the loop",
            }.items()
        ),
        ("@kernel\ndef f(*a):\n    return a\n", 2, "must name each argument"),
        ("\nimport absent_module\n", 3, "ModuleNotFoundError"),
        ("raise SystemExit(0)\n", 2, "SystemExit"),
        ("def f(a):\n    return f(a)\nkernel(f)\n", 3, "RecursionError"),
        ("@kernel\ndef f(a):\n    while True:\n        a = a * a\n", 5, "limit of 1,000 operations"),
        ("@kernel\ndef f(a):\n    return a ** (P - 2) * (a + 1) ** (P - 2)\n", 2, "limit of 1,000"),
        (
            "@kernel\ndef f(a):\n    return repeat(range(10**30), lambda t, y: (y * y,), a)\n",
            4,
            "limit of 30,000",
        ),
        (
            "@kernel\ndef f(a):\n    return repeat(range(9000), lambda t, y: (y * y,), a)\n",
            2,
            "limit of 8,000",
        ),
        ("@kernel\ndef f(a):\n    return [a] * 65\n", 2, "65 results"),
        *(
            (f"\n@kernel\ndef {name}(a):\n    return a\n", 3, message)
            for name, message in {
                "double": "reserved in C",
                "rax": "a register",
                "x0": "a register",
                "offset": "an operator",
                "sqrt": "C library",
                "caf\u00e9": "ASCII",
                "bignum_mul_p25519": "built-in",
            }.items()
        ),
    ],
)
def test_a_mistake_is_reported_at_its_line(forge, tmp_path, text, line, message):
    status, printed, complaint = forge("generate", "--uarch", "x86-64", "--source", write(tmp_path, text))
    assert (status, printed, (tmp_path / "out").exists()) == (2, "", False)
    assert complaint.startswith(f"error: {tmp_path / 'mine.py'}:{line}: ")
    assert message in complaint


def test_files_that_hold_no_formula_are_refused(tmp_path):
    (tmp_path / "wide.py").write_text(IMPORT + BUTTERFLY, "utf-16")
    for source, kernels, message in [
        (tmp_path / "absent.py", None, "cannot read"),
        (tmp_path, None, "cannot read"),
        (tmp_path / "wide.py", None, "save it as UTF-8"),
        (write(tmp_path, "", "empty.py"), None, "defines no kernel"),
        (write(tmp_path, BUTTERFLY), ["buterfly"], "did you mean butterfly"),
    ]:
        with pytest.raises(InputError, match=message):
            load_routines(kernels, source)
    assert load_routines(None) == list(ROUTINES.values())


def test_the_point_formula_example_adds_points(tmp_path):
    d, y = -121665 * pow(121666, -1, P), 4 * pow(5, -1, P) % P
    x = pow((y * y - 1) * pow(d * y * y + 1, -1, P), (P + 3) // 8, P)
    x = next(
        r for r in (x, x * pow(2, (P - 1) // 4, P) % P) if (y * y - r * r - 1 - d * (r * y) ** 2) % P == 0
    )
    twice = (
        2 * x * y * pow(1 + d * (x * y) ** 2, -1, P) % P,
        (x * x + y * y) * pow(1 - d * (x * y) ** 2, -1, P) % P,
    )

    add, affine = load_routines(None, EXAMPLES / "edwards.py")
    point = x, y, 1, x * y % P
    assert affine.kernel(*add.kernel(*point, *point)[:3]) == twice
    for routine, name in (add, "neoverse-v1"), (affine, "x86-64"):
        prove_and_run(Candidate.build(routine, model(name), {}, {}), routine.kernel, tmp_path, 4)


def test_the_chains_example_has_the_sizes_that_it_says():
    routines = load_routines(None, EXAMPLES / "chains.py")
    assert [sum(bool(node.args) for node in routine.kernel.nodes) for routine in routines] == [5, 50, 500]


def test_the_manuals_specification_is_a_power(tmp_path):
    [text] = re.findall(r'```json\n([^`]*"outputs"[^`]*)```', (ROOT / "docs" / "proofs.md").read_text())
    (path := tmp_path / "power.spec.json").write_text(text)
    power = load_specification(path)
    assert power.graph.evaluate(power.outputs, {"k": 54321, "x": 7}) == [pow(7, 54321, P)]


def test_the_model_example_generates(forge, tmp_path):
    [manifest] = generate(str(EXAMPLES / "little-core.toml"), ["sqr"], tmp_path)
    assert manifest.model == "little-core"
    assert manifest.kernels["bignum_sqr_p25519"].modelled.throughput >= 4 * 10  # its ten products


def test_the_schedule_study_example_prints_a_table(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["schedule_study.py"])
    runpy.run_path(str(EXAMPLES / "schedule_study.py"))
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert {"rows", "columns"} <= {row["multiply"] for row in rows}
    assert len({row["modelled latency"] for row in rows}) > 3


def test_tune_times_a_formula_that_the_harness_cannot_call_directly(forge, tmp_path):
    text = "@kernel\ndef wide(a, b, c, d, e, f, g, h, i):\n    return a + i, b - h\n"
    options = "--source", write(tmp_path, text), "--json"
    status, printed, _ = forge("tune", *options, "--budget", 1, "--frame-pointer")
    [result] = json.loads(printed)
    assert (status, result["candidates_crashed"]) == (0, 0)
    before = (path := next(tmp_path.glob("out/*/wide.S"))).read_text()
    entry = json.loads(forge("generate", *options)[1])[0]["kernels"]["wide"]
    assert (entry["measured"]["cycles"], entry["options"]["frame_pointer"]) == (result["after"][0], True)
    assert path.read_text() == before


@pytest.mark.parametrize("verdict", [Verdict.UNDECIDED, Verdict.REFUTED])
def test_an_undecided_winner_gives_way_to_default_choices_and_a_refuted_one_does_not(
    verdict, tmp_path, monkeypatch
):
    def searched(routine, core, **_):
        return Candidate.build(routine, core, {"multiply": "columns"}, {})

    def doubt_the_first(path, **options):
        reports.append(verify_file(path, **options))
        return replace(reports[-1], verdict=verdict) if len(reports) == 1 else reports[-1]

    reports, notices, source = [], [], write(tmp_path, "@kernel\ndef times(a, b):\n    return a * b\n")
    monkeypatch.setattr("forge25519.gen.search.first.search_formula", searched)
    monkeypatch.setattr("forge25519.gen.proving.verify_file", doubt_the_first)
    with pytest.raises(NotProved) if verdict is Verdict.REFUTED else nullcontext():
        generate("skylake", out=tmp_path, source=source, progress=lambda what, _: notices.append(what))
    if verdict is Verdict.REFUTED:
        assert not (tmp_path / "skylake").exists()
    else:
        entry = json.loads((tmp_path / "skylake/manifest.json").read_text())["kernels"]["times"]
        assert entry["sha256"] == reports[1].sha256 != reports[0].sha256
        assert any("default choices" in notice for notice in notices)


def test_tune_says_when_the_budget_left_no_time_to_search(forge, tmp_path):
    source = write(tmp_path, "@kernel\ndef plus(a, b):\n    return a + b\n")
    status, _, messages = forge("tune", "--source", source, "--budget", "0.001")
    assert status == 0
    assert "No time was left to search plus" in messages
