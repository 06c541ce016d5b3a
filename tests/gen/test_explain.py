"""`explain`: its bounds against hand counts, its reports, sweeps, and the Karatsuba threshold."""

import csv
import json
import re
import sys
from functools import cache
from html.parser import HTMLParser
from pathlib import Path
from random import Random

import pytest
from gen_support import ROOT, model
from subjects import write_function

from forge25519.gen.candidate import Candidate
from forge25519.gen.cli.main import main
from forge25519.gen.curves.catalogue import ROUTINES, find_routines
from forge25519.gen.explain import wording
from forge25519.gen.explain.api import explain, explain_file
from forge25519.gen.explain.page import render_html
from forge25519.gen.explain.sweeps import karatsuba_threshold
from forge25519.gen.explain.tables import write_csv
from forge25519.gen.explain.variants import PRODUCTS, product_cycles, varied
from forge25519.gen.history import History, Point, history_name
from forge25519.gen.manifest import load_manifest
from forge25519.gen.plan import plan_name
from forge25519.gen.planning import find_plan
from forge25519.gen.search.modelled import choose_algorithm
from forge25519.gen.uarch import builtin_models

MUL = "bignum_mul_p25519"
NOWHERE = Path("no such folder")


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(
            sys, "argv", ["forge25519", "explain", "--uarch", "skylake", *map(str, arguments)]
        )
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@cache
def skylake_mul():
    return explain("mul", "skylake", out=NOWHERE, sweep="multiplier=1,4")


def loop_file(folder, body):
    return write_function(folder, f"mov ecx, 9; 1: {body}; dec ecx; jnz 1b; ret")


@pytest.mark.parametrize(
    ("body", "bounds", "bound_by", "chain"),
    [
        ("imul rax, rax; add rax, r8; lea r9, [rax + 1]", (1.25, 1.25, 4), "dependencies", [3, 1]),
        ("imul rax, r8, 3; imul rdx, r8, 3; imul r9, r8, 3", (1.25, 3, 1), "port p1", [1]),
        # Neither group is as busy alone as the two together.
        (
            "imul rax, r8, 3; lea rdx, [r8 + 1]; lea r9, [r8 + 1]; lea r10, [r8 + 1]",
            (1.5, 2, 1),
            "ports p1 p5",
            [1],
        ),
        ("; ".join(["mov rax, r8"] * 10), (3, 0.5, 1), "front end", [1]),
        (
            "imul rax, r8, 3; mov r8, r9; mov r9, rax",
            (1.25, 1, 1.5),
            "dependencies",
            None,
        ),  # spans two rounds
    ],
)
def test_bounds_and_critical_path_by_hand(tmp_path, body, bounds, bound_by, chain):
    [block] = explain_file(loop_file(tmp_path, body), "skylake").blocks
    assert (block.bounds.front_end, block.bounds.ports, block.bounds.dependencies) == bounds
    assert (block.bound_by, block.runs) == (bound_by, 9)
    assert block.cycles == pytest.approx(max(bounds), abs=0.1)
    assert chain in (None, [row.critical for row in block.timeline if row.critical is not None])


@pytest.mark.parametrize(("name", "kernel"), [("zen5", "curve25519_x25519"), ("x86-64", MUL)])
def test_the_report_is_of_the_committed_code_and_obeys_the_model(name, kernel):
    found, core = explain(kernel, name, out=NOWHERE, quick=True), model(name)
    modelled = load_manifest(ROOT / "out" / name).kernels[kernel].modelled
    assert (found.cycles, found.throughput) == pytest.approx((modelled.cycles, modelled.throughput), abs=0.06)
    if found.throughput:
        assert [block.cycles for block in found.blocks] == [found.cycles, found.throughput]
    else:
        assert sum(block.runs * block.cycles for block in found.blocks) == pytest.approx(found.cycles)
    for block in found.blocks:
        assert block.gap >= -1, block.label
        assert sum(block.pressure[port] for port in block.bounds.busiest_ports) >= (
            block.bounds.ports * len(block.bounds.busiest_ports) - 0.1
        )
        rows = block.timeline
        assert all(row.dispatched <= row.ready <= row.started <= row.finished for row in rows)
        assert all(a.dispatched < b.dispatched for a, b in zip(rows, rows[core.width :], strict=False))
        held = [(h.port, h.start + n) for row in rows for h in row.holds for n in range(h.cycles)]
        assert len(held) == len(set(held)) > 0


@pytest.mark.parametrize(
    ("name", "kernel"),
    [("neoverse-n1", "sqrt"), ("skylake", "x25519base"), ("icelake", "bignum_mul_p25519_x8")],
)
def test_nested_loops_tables_and_batches_add_up_and_a_large_routine_is_only_simulated_again(
    tmp_path, monkeypatch, name, kernel
):
    [routine], folder = find_routines([kernel]), tmp_path / name
    folder.mkdir()
    plan = Candidate.build(routine, model(name), {}, {}).plan(0)
    (folder / plan_name(plan.kernel)).write_bytes(plan.to_bytes())
    monkeypatch.setattr("forge25519.gen.explain.sweeps.LARGE", 0)
    width = model(name).width
    found = explain(kernel, name, out=tmp_path, quick=True, sweep=f"width=1,{width}")
    calls = [block for block in found.blocks if block.label != "throughput"]
    assert sum(block.runs * block.cycles for block in calls) == pytest.approx(found.cycles, rel=0.001)
    narrow, own = (next(iter(point.cycles.values())) for point in found.sweep.points)
    assert narrow > own == pytest.approx((found.cycles * (found.throughput or found.cycles)) ** 0.5, abs=0.02)


def test_alternatives_lose_as_the_model_says():
    losses = {(each.topic, each.option): each.loss for each in skylake_mul().alternatives}
    assert losses["karatsuba", "2"] > losses["karatsuba", "1"] > 0
    assert losses["engine", "baseline"] > 0
    searched = find_plan(ROUTINES[MUL], model("skylake"), NOWHERE).candidate
    [order] = (loss for (topic, _), loss in losses.items() if topic == "order")
    assert order == pytest.approx(searched.choosing({}).score() - searched.score(), abs=0.02)
    assert ("karatsuba", "0") not in losses
    assert ("karatsuba", "1") in [(each.topic, each.option) for each in wording.runners_up(skylake_mul())]


def karatsuba_levels(core):
    decisions = choose_algorithm(ROUTINES[MUL], core, Random(0)).lowered.decisions
    [levels] = [each.answer for key, each in decisions.items() if key.endswith(".karatsuba")]
    return int(levels)


@pytest.mark.parametrize(("name", "factor"), [("neoverse-v1", 4), ("neoverse-n1", 1 / 8)])
def test_changing_only_the_multiplier_flips_the_generators_choice(name, factor):
    core = model(name)
    copy = varied(core, "multiplier", factor)
    assert {key for key, cost in core.prices.items() if copy.prices[key] != cost} <= set(PRODUCTS[core.isa])
    assert copy.core == core.core
    fast, slow = sorted((core, copy), key=product_cycles)
    assert karatsuba_levels(fast) == 0 < karatsuba_levels(slow)


def test_the_threshold_lies_between_the_multipliers_and_names_the_side():
    slow, fast = karatsuba_threshold(model("neoverse-n1")), skylake_mul().karatsuba
    assert (slow.winner, slow.product_cycles) == ("karatsuba", 7)
    assert (fast.winner, fast.product_cycles) == ("schoolbook", 1)
    assert slow.threshold < 7 and fast.threshold > 1
    for found in (slow, fast):
        assert all((point.winner != "0") == (point.value > found.threshold) for point in found.sweep.points)
    assert "This core takes 7, so Karatsuba wins" in wording.karatsuba(slow)


def test_a_sweep_finds_the_flip():
    [(before, after)] = skylake_mul().sweep.flips
    assert (before.value, before.winner, after.value) == (1, "0", 4)


@pytest.mark.parametrize("core", builtin_models(), ids=lambda core: core.name)
def test_a_factor_of_one_changes_nothing(core):
    assert varied(core, "multiplier", 1).digest == core.digest


@pytest.mark.parametrize(
    ("body", "sweep", "cycles"),
    [
        ("imul rax, rax", "IMUL.latency = 2..4", [2, 3, 4]),
        ("shld rax, rax, 1", "imul.latency=2,4", [3, 3]),  # they share a row
        ("imul rax, r8, 3", "imul.busy=2,5", [2, 5]),
        ("imul rax, r8, 3", "imul.slots=6,10", [2, 3]),
        ("nop; nop", "width=1,2", [4, 2]),
    ],
)
def test_each_number_can_be_swept(tmp_path, body, sweep, cycles):
    path = write_function(tmp_path, f"mov ecx, 400; 1: {body}; dec ecx; jnz 1b; ret")
    points = explain_file(path, "skylake", sweep=sweep).sweep.points
    assert [point.cycles["cycles"] / 400 for point in points] == pytest.approx(cycles, abs=0.05)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def test_reports_hold_everything_and_text_stays_text(tmp_path):
    name = "=1+1<script>alert(1)</script>\"'"
    history = History(judged=name, points=[Point(seconds=n, stage=name, cycles=40 - n) for n in range(3)])
    found = skylake_mul().model_copy(update={"function": name, "convergence": history})
    page = Page(render_html(found))
    tags = [tag for tag, _ in page.tags]
    assert name in page.text and tags.count("svg") == 3
    assert not {"script", "link", "img", "iframe"}.intersection(tags) and "url(" not in page.text
    assert all(attrs["href"].startswith("#") for _, attrs in page.tags if "href" in attrs)
    rows = [row for block in found.blocks for row in block.timeline]
    classes = [attrs.get("class") for tag, attrs in page.tags if tag == "tr"]
    assert classes.count("on-critical") == sum(row.critical is not None for row in rows) > 0
    assert classes.count("on-critical") + classes.count("on-run") == len(rows)

    write_csv(found, tmp_path)
    tables = {path.stem: list(csv.DictReader(path.read_text().splitlines())) for path in tmp_path.iterdir()}
    assert tables["summary"][0]["function"] == tables["convergence"][2]["stage"] == f"'{name}"
    assert [(row["text"], int(row["started"])) for row in tables["timeline"]] == [
        (r.text, r.started) for r in rows
    ]
    assert [float(row["loss"]) for row in tables["alternatives"]] == [a.loss for a in found.alternatives]
    assert all(tables.values())


def test_the_command_reads_a_history_and_writes_each_format(tmp_path, command):
    history = History(judged="timed here", points=[Point(seconds=0, stage="start", cycles=9)])
    (tmp_path / "out/skylake").mkdir(parents=True)
    (tmp_path / "out/skylake" / history_name("bignum_add_p25519")).write_bytes(history.to_bytes())
    status, out, _ = command("ADD", "--json", "--html", "new/add.html", "--csv", "tables")
    report = json.loads(out)
    assert (status, report["version"], report["convergence"]["judged"]) == (0, 1, "timed here")
    assert "timed here" in (tmp_path / "new/add.html").read_text()
    assert report["blocks"][0]["bound_by"] in (tmp_path / "tables/blocks.csv").read_text()
    status, out, _ = command("neg", "--html", "neg.html", "--sweep", "width=1,4")
    assert status == 0 and "modelled on skylake" in out and "loses by" in out
    assert "no tuning history" in (tmp_path / "neg.html").read_text()


def test_options_reach_the_code_and_the_sweep(command):
    options = "--reserve", "r8", "--goal", "latency", "--sweep", "add.latency=1,2"
    report = json.loads(command("add", "--quick", "--json", *options)[1])
    assert not any("r8" in row["text"] for row in report["blocks"][0]["timeline"])
    assert min(report["sweep"]["points"][0]["cycles"].values()) == pytest.approx(report["cycles"], abs=1)


def test_the_manuals_python_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/explain.md").read_text(), re.DOTALL)[1], {})
    assert capsys.readouterr().out.startswith("latency ") and (tmp_path / "tables/blocks.csv").exists()


def test_the_command_takes_a_formula_or_a_file(tmp_path, command):
    source = "from forge25519.gen.dsl import Fe, kernel\n@kernel\ndef twice(a: Fe) -> Fe:\n    return a + a\n"
    (tmp_path / "mine.py").write_text(source)
    status, out, _ = command("twice", "--source", "mine.py", "--quick")
    assert status == 0 and out.startswith("twice: ")
    status, out, _ = command(loop_file(tmp_path, "imul rax, rax"), "--sweep", "imul.latency=3,4")
    assert status == 0 and "loop at +0x5" in out and "dependencies" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mull"], "unknown kernel 'mull'"),
        (["missing.S"], "cannot read missing.S"),
        (["mine.py"], "give --source mine.py"),
        (["f.S", "--uarch", "graviton2"], "built as aarch64 for neoverse-n1; for other code change --uarch"),
        (["f.S", "--topic", "engine"], "--topic is for a kernel"),
        (["add", "--function", "f"], "--function is for a file"),
        (["add", "--uarch", "all"], "one model"),
        (["add", "--topic", "engine"], "add --sweep"),
        (["add", "--sweep", "width=1,2", "--topic", "karatsuba"], "unknown topic"),
        (["add", "--sweep", "width"], "cannot read the sweep"),
        (["add", "--sweep", "width=1,nan"], "cannot read the sweep"),
        (["add", "--sweep", "width=1..9999"], "give from 2 to 32"),
        (["add", "--sweep", "width=0,1"], "width cannot be 0"),
        (["add", "--sweep", "width=1,1.5"], "a whole number"),
        (["add", "--sweep", "depth=1,2"], "has no number 'depth'"),
        (["add", "--sweep", "mov.busy=1,2"], "holds no port"),
        (["add", "--sweep", "multiplier=1,500"], "past what a model can hold"),
        (["add", "--mca", "no-such-mca"], "cannot run no-such-mca"),
        (["add", "--mca", " "], "gave no llvm-mca report"),
        (["add", "--mca", "true"], "gave no llvm-mca report"),
        (["f.S", "--html", "f.S"], "ends in .html"),
        (["add", "--csv", "f.S"], "choose another folder with --csv"),
    ],
)
def test_bad_input_is_named(tmp_path, command, arguments, message):
    before = write_function(tmp_path, "mov eax, 1; ret").read_bytes()
    status, out, error = command(*arguments)
    assert (status, out) == (2, "") and message in error
    assert (tmp_path / "f.S").read_bytes() == before


@pytest.mark.peers
def test_llvm_mca_times_a_file_and_a_kernel(tmp_path):
    mca = "llvm-mca-22 -mcpu=skylake"
    [loop] = explain_file(loop_file(tmp_path, "imul rax, rax; imul rax, rax"), "skylake", mca=mca).blocks
    assert loop.mca_cycles == pytest.approx(6, abs=0.1)
    latency, throughput = explain("mul", "skylake", out=NOWHERE, quick=True, mca=mca).blocks
    assert latency.mca_cycles is None
    assert throughput.mca_cycles == pytest.approx(throughput.cycles, rel=0.5)
