"""The TLS experiment without a network: its cases, its sample file, its statistics and its refusals."""

import csv
import json
import random
import statistics
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from native_support import run_command

from forge25519.bench.tls import experiment
from forge25519.bench.tls.cases import BASELINE, FIGURES, Case, Experiment, Link, Suite
from forge25519.bench.tls.network import one_way_delays, pareto_normal
from forge25519.bench.tls.probe import LinkCheck
from forge25519.bench.tls.samples import Sample, open_samples
from forge25519.bench.tls.summary import increases, percentiles
from forge25519.verify.errors import InputError

CASE = Case(Link(1, 200, 8.75, 0.5), 20, "cubic", BASELINE, 50)


@pytest.fixture
def forge(monkeypatch, capsys):
    return lambda *arguments: run_command(monkeypatch, capsys, "tls", *arguments)


def sample(case=CASE, number=0, ms=100.0):
    return Sample(case, "stock", number, ms / 2, ms, 2500, 40, 1, 60000, 0.1)


def save(folder, samples):
    with open_samples(folder) as file:
        for each in samples:
            file.add(each)
    return folder / "samples.csv"


def load(folder):
    with open_samples(folder) as file:
        return file.samples


def test_the_presets_are_the_studys():
    cases = {number: figure.cases() for number, figure in FIGURES.items()}
    assert [len(some) for some in cases.values()] == [24, 10, 10, 10, 10, 8]
    assert {case.initcwnd for some in cases.values() for case in some} == {20}
    assert [{case.link for case in cases[number]} for number in (2, 3, 4, 5)] == [
        {Link(1000, 35)},
        {Link(1, 200)},
        {Link(1, 200, loss_percent=10)},
        {Link(1000, 35, jitter_ms=8.75)},
    ]
    assert {(case.suite.kind, case.kib) for case in cases[6]} == {("post-quantum", 200)}
    assert FIGURES[3].changed().published
    assert not FIGURES[3].changed(rtt=[100]).published


def test_names_take_any_letter_case_and_a_repeated_case_runs_once():
    cases = Experiment(group=["x25519"], chain=["RSA", "ML-DSA-44:09"], kib=[0, 0]).cases()
    assert [case.suite for case in cases] == [BASELINE, Suite("X25519", "ml-dsa-44:9")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--loss 11", "--loss is 11; choose from 0 to 10"),
        ("--rtt nan", "--rtt is nan"),
        ("--bandwidth 0", "--bandwidth is 0"),
        ("--jitter 20", "--jitter is 20; choose from 0 to 14"),
        ("--kib -1", "--kib is -1"),
        ("--initcwnd 0", "--initcwnd is 0"),
        ("--group p256", "X25519MLKEM768"),
        ("--chain ml-dsa", "ml-dsa-65"),
        ("--chain rsa:big", "give a whole size"),
        ("--kernel x25518", "x25518"),
        ("--handshakes --figure 2", "--figure does not apply"),
        ("--stock --kernel x25519", "--kernel does not apply"),
    ],
)
def test_bad_input_is_refused_before_anything_is_made(forge, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    status, _, errors = forge(*options.split())
    assert status == 2
    assert message in errors
    assert not list(tmp_path.iterdir())


def test_jitter_has_the_asked_deviation_a_long_tail_and_no_negative_delay():
    values = pareto_normal()
    assert statistics.median(values) < 0
    assert max(values) > -2 * min(values)
    delays = list(one_way_delays(Link(1000, 35, jitter_ms=14)))
    assert min(delays) > 0
    assert 2 * statistics.fmean(delays) == pytest.approx(35e6)
    assert 2 * statistics.pvariance(delays) == pytest.approx(14e6**2)


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"mbit": 9}, "rate"),
        ({"rtt_ms": 37}, "round trip"),
        ({"rtt_ms": float("nan")}, "round trip"),
        ({"jitter_ms": 2}, "jitter"),
        ({"loss_percent": 1.5}, "loss"),
    ],
)
def test_a_link_that_is_off_is_named(change, name):
    good = LinkCheck(Link(10, 35, 0, 3), 10.1, 35.2, 0.1, 3.3)
    assert not good.faults()
    [fault] = replace(good, **change).faults()
    assert fault.startswith(f"its {name} is")


def test_percentiles_agree_with_the_standard_library():
    draws = random.Random(1)
    for count in (2, 5, 100):
        values = [draws.expovariate(1) for _ in range(count)]
        expected = statistics.quantiles(values, n=100, method="inclusive")
        assert percentiles(values, range(1, 100)) == pytest.approx(expected)
    assert percentiles([7]) == [7, 7, 7]


def test_an_increase_has_an_interval_that_more_samples_narrow():
    def median_increase(count):
        baseline = [100 + 50 * index / count for index in range(count)]
        return increases([1.25 * value for value in baseline], baseline)[0]

    few, many = median_increase(10), median_increase(250)
    assert few.percent == many.percent == pytest.approx(25)
    assert few.low < many.low < 25 < many.high < few.high


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\n\n"),
        bytes.rstrip,
    ],
)
def test_samples_are_added_to_a_file_as_people_save_it(tmp_path, resave):
    samples = [sample(), sample(replace(CASE, suite=Suite("X25519MLKEM768", "rsa:8")), 1, 123.456)]
    path = save(tmp_path, samples[:1])
    path.write_bytes(resave(path.read_bytes()))
    save(tmp_path, samples[1:])
    assert load(tmp_path) == samples
    rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    assert [(row["suite"], row["kib"], row["handshake_ms"], row["ttlb_ms"]) for row in rows] == [
        ("classical", "50", "50", "100"),
        ("post-quantum", "50", "61.728", "123.456"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ttlb_ms", "time", "line 1: these are not the columns"),
        (",0.1,1\n", "\n", "line 2: it has 18 values"),
        (",0.1,1\n", ",0.1,2\n", "line 2: it is in format 2"),
        (",100,", ",nan,", "line 2: its times are impossible"),
        (",rsa,", ",dsa,", "line 2: .*dsa"),
    ],
)
def test_a_damaged_file_is_refused_and_kept(tmp_path, old, new, message):
    path = save(tmp_path, [sample()])
    path.write_text(damaged := path.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"samples.csv, {message}"):
        load(tmp_path)
    assert path.read_text() == damaged


def test_two_runs_cannot_share_a_folder(tmp_path):
    with open_samples(tmp_path), pytest.raises(InputError, match="another run"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("figure", "charts"),
    [(1, {"handshake", "distribution"}), (3, {"increase", "distribution"}), (6, {"distribution"})],
)
def test_a_full_folder_is_reported_without_privileges_or_a_build(
    forge, tmp_path, monkeypatch, figure, charts
):
    for step in ("check_privileges", "check_tools", "Stack"):
        monkeypatch.delattr(experiment, step)
    slowdown = {"classical": 1, "post-quantum": 1.2}
    save(
        tmp_path,
        (
            sample(case, number, (100 + case.kib + 10 * number) * slowdown[case.suite.kind])
            for case in FIGURES[figure].cases()
            for number in range(3)
        ),
    )
    command = "--stock", "--figure", figure, "--samples", 3, "--out", tmp_path
    status, output, _ = forge(*command, "--json")
    report = json.loads(output)
    assert status == 0
    assert report["rows"][-1]["ttlb_ms"] == pytest.approx(
        [1.2 * (ms + FIGURES[figure].kib[-1]) for ms in (110, 115, 118)]
    )
    found = [each["percent"] for row in report["rows"] for each in row["ttlb_increase"]]
    assert found == pytest.approx([20] * {1: 48, 3: 15, 6: 0}[figure])
    assert ("+20.0" in forge(*command)[1]) == (figure != 6)
    assert {path.stem for path in tmp_path.glob("*.svg")} == charts
    for path in tmp_path.glob("*.svg"):
        assert ElementTree.parse(path).findall(".//{*}polyline")
