"""`calibrate`: a simulated core is recovered from its probes, and this CPU gets a model that generates."""

import json
from random import Random

import pytest
from gen_support import model
from native_support import run_command

from forge25519.gen import pipeline
from forge25519.gen.backend.simulate import repeated_cycles
from forge25519.gen.calibrate import accuracy, hardware
from forge25519.gen.calibrate.api import checked_routines
from forge25519.gen.calibrate.crowding import crowding
from forge25519.gen.calibrate.latency import latencies
from forge25519.gen.calibrate.measure import measure_core
from forge25519.gen.calibrate.ports import Usage, _slots
from forge25519.gen.calibrate.probes import Kit
from forge25519.gen.calibrate.quirks import quirks
from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import ROUTINES
from forge25519.gen.search.adapter import needs_adapter
from forge25519.gen.uarch import BUILTIN, Cost, load_model
from forge25519.verify.report import quietly
from forge25519.verify.toolchain import Toolchain

HOST = model("host")


@pytest.fixture
def forge(monkeypatch, capsys):
    return lambda *arguments: run_command(monkeypatch, capsys, *arguments)


def simulated(core, seen=None):
    """The simulator in the place of hardware. A NOP takes a slot and nothing else."""
    core = core.with_options(core.options)
    core.prices["nop"] = Cost((0,), (), 1)

    def timer(probes):
        if seen is not None:
            seen.extend(probes)
        isa, width = core.instruction_set, core.width
        return [max(repeated_cycles(probe.ops, core, isa), len(probe.ops) / width) for probe in probes]

    return timer


def recovered(name):
    core = model(name)
    kit = Kit(core.instruction_set, core.features)
    found = measure_core(kit, simulated(core), "found", 'a "core"\n\\', quietly).model()
    assert found.description == 'a "core"\n\\'
    return core, found


def rate(cost):
    """Instructions a cycle, as far as the ports go."""
    loads = [sum(u.cycles for u in cost.uops if u.ports == uop.ports) / len(uop.ports) for uop in cost.uops]
    return 1 / max(loads)


def shared(core, a, b):
    return len({*core.prices[a].uops[0].ports} & {*core.prices[b].uops[0].ports})


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("skylake", ["add", "adc", "shl", "imul", "lea", "load", "store"]),
        ("neoverse-v1", ["alu", "mul", "madd", "vec", "flags", "vumull", "vumlal"]),
    ],
)
def test_a_simulated_core_is_recovered(name, keys):
    core, found = recovered(name)
    assert found.width == core.width
    assert found.core.queues[0].size == pytest.approx(core.core.queues[0].size, rel=0.15)
    assert found.core.window == pytest.approx(core.core.window, rel=0.15)
    for key in keys:
        true, measured = core.prices[key], found.prices[key]
        assert (measured.latency, measured.late, rate(measured)) == (true.latency, true.late, rate(true)), key
    pairs = [(a, b) for a in keys[:4] for b in keys[:4]]
    assert [shared(found, *pair) for pair in pairs] == [shared(core, *pair) for pair in pairs]


def test_planted_quirks_are_recovered_and_no_others():
    core = model("sapphirerapids")
    kit, timer = Kit(core.instruction_set, core.features), simulated(core)
    found = quirks(kit, timer, latencies(kit, timer), leaders=())
    planted = {key: cost.quirks._replace(leads=False) for key, cost in core.prices.items() if key in found}
    assert found == planted
    assert all(any(column) for column in list(zip(*found.values(), strict=True))[1:])


def test_an_instruction_that_must_lead_a_cycle_is_told_from_one_that_only_takes_two_slots():
    for name, expected in (("sapphirerapids", ["mulx"]), ("icelake", [])):
        core = model(name)
        kit, each = Kit(core.instruction_set, core.features), {"mulx": 1.0, "add": 0.25}
        assert _slots(kit, simulated(core), each, [], core.width) == ({"mulx": 2, "add": 1}, expected)


@pytest.mark.parametrize("planted", [0, 3])
def test_the_turns_that_a_product_takes_from_other_units_are_counted(tmp_path, planted):
    file = tmp_path / "crowded.toml"
    file.write_text((BUILTIN / "zen3.toml").read_text().replace(', "alu"' * 4, ', "alu"' * planted))
    core = load_model(file)
    usages = {"add": Usage(0b1111, 1, 1, 1), "imul": Usage(0b10, 1, 1, 1), "mulx": Usage(0b10, 1, 1, 2)}
    found = crowding(Kit(core.instruction_set, core.features), simulated(core), usages, core.width)
    assert found == ({"mulx": planted} if planted else {})


@pytest.mark.parametrize("name", ["zen5", "neoverse-n1"])
def test_every_probe_assembles(name, tmp_path):
    core, probes = model(name), []
    kit = Kit(core.instruction_set, core.features)
    latencies(kit, simulated(core, probes))
    probes += [kit.stream({key: 3}, padding=1)[0] for key in kit.keys]
    assert {op.form.cost_key for probe in probes for op in probe.ops} >= set(kit.keys)
    source = tmp_path / "probes.s"
    source.write_text("\n".join([kit.isa.preamble, *(hardware.program(kit, probe)[0] for probe in probes)]))
    Toolchain(target=kit.isa.target).compile(source, tmp_path / "probes.o")


def test_this_cpu_gets_a_model_that_generates(forge, tmp_path):
    file = tmp_path / "My Core.TOML"
    status, printed, _ = forge("calibrate", "--out", file, "--json")
    assert (status, json.loads(printed)["name"]) == (0, "my-core")
    [manifest] = pipeline.generate(str(file), ["add"], tmp_path)
    assert (manifest.model, manifest.kernels["bignum_add_p25519"].verdict) == ("my-core", "proved")


def test_the_check_sets_the_model_beside_the_hardware():
    add, x25519 = (
        Candidate.build(ROUTINES[n], HOST, {}, {}) for n in ("bignum_add_p25519", "curve25519_x25519")
    )
    rows = accuracy.predictions(add, HOST)
    assert [(row.mode, row.modelled) for row in rows] == [
        (mode, round(cycles, 1))
        for mode, cycles in zip(("latency", "throughput"), accuracy.as_timed(add, HOST), strict=True)
    ]
    assert rows[1].modelled > add.cycles()[1]
    for row in rows:
        assert row.error == pytest.approx(max(row.modelled, row.empty) / row.measured - 1, abs=0.04)
    for sample in accuracy.SAMPLERS.values():
        first, second = (sample(x25519, "ladder", Random(seed)).blocks["ladder"] for seed in (1, 2))
        assert first.source.orders.allows(first.order)
        assert first.order != second.order


@pytest.mark.parametrize(
    ("ys", "rho"),
    [([1, 4, 9, 99], 1), ([4, 3, 2, 1], -1), ([1, 3, 2, 4], 0.8), ([1, 1, 2, 2], 0.8**0.5), ([7] * 4, 0)],
)
def test_spearman(ys, rho):
    assert accuracy.spearman([1, 2, 3, 4], ys) == pytest.approx(rho)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "mine.toml"], "--force"),
        (["--out", "mine.txt"], "must end in .toml"),
        (["--out", "Zen5.toml"], "built-in"),
        (["--out", "mine.toml/in.toml"], "not a folder"),
        (["--check", "all"], "takes one model"),
        (["--check", "mine.toml"], "mine.toml"),
        (["--check", "host", "--schedules", "2"], "--schedules"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_lost(forge, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.toml").write_text("# edited by hand")
    status, _, complaint = forge("calibrate", *options)
    assert (status, message in complaint) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["# edited by hand"]


@pytest.mark.peers
def test_the_whole_check_runs(forge):
    status, printed, _ = forge("calibrate", "--check", "host", "--schedules", 4, "--json")
    report = json.loads(printed)
    checked = {routine.kernel.name for routine in checked_routines(model(report["kernels_of"]))}
    assert not any(needs_adapter(ROUTINES[name].kernel) for name in checked)
    assert checked >= {"bignum_add_p25519", "bignum_inv_p25519", "curve25519_x25519"}
    assert (status, {row["kernel"] for row in report["predictions"]}) == (0, checked)
    assert {row["drawn"] for row in report["rankings"]} >= set(accuracy.SAMPLERS)
