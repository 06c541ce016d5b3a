"""Model files, the simulator, and the choices that follow from a model's numbers."""

from random import Random

import pytest
from gen_support import model

from forge25519.bench.cpu import Cpu
from forge25519.gen.backend.ports import BoundPorts, Ports
from forge25519.gen.backend.simulate import call_ops, repeated_cycles
from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import ROUTINES
from forge25519.gen.ir import Bank, Space
from forge25519.gen.listing import Memory, Op
from forge25519.gen.search.modelled import rivals, search
from forge25519.gen.uarch import BUILTIN, Cost, Uop, builtin_models, find_models, load_model, model_for
from forge25519.verify.errors import InputError

IFMA = model("zen5").features


def edited(tmp_path, name, *changes):
    text = (BUILTIN / f"{name}.toml").read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    path = tmp_path / "mine.toml"
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize("builtin", builtin_models(), ids=lambda m: m.name)
def test_every_instruction_that_a_model_can_run_has_a_cost(builtin):
    forms = [form for form in builtin.instruction_set.forms.values() if form.features <= builtin.features]
    assert all(builtin.cost(form).slots for form in forms)


@pytest.mark.parametrize(
    ("vendor", "family", "number", "features", "expected"),
    [
        ("AuthenticAMD", 26, 2, IFMA, "zen5"),
        ("AuthenticAMD", 26, 2, {"adx", "bmi2"}, "skylake"),  # the system does not save zmm registers
        ("AuthenticAMD", 99, 0, IFMA, "zen5"),
        ("AuthenticAMD", 25, 1, {"adx", "bmi2"}, "zen3"),
        ("AuthenticAMD", 25, 17, IFMA, "zen4"),
        ("AuthenticAMD", 23, 49, {"adx", "bmi2"}, "skylake"),
        ("GenuineIntel", 6, 143, IFMA, "sapphirerapids"),
        ("GenuineIntel", 6, 106, IFMA, "icelake"),
        ("GenuineIntel", 6, 250, IFMA, "icelake"),
        ("GenuineIntel", 6, 85, IFMA - {"avx512ifma"}, "skylake"),
        ("GenuineIntel", 6, 60, {"bmi2"}, "x86-64"),
        ("CentaurHauls", 7, 0, set(), "x86-64"),
    ],
)
def test_which_model_a_cpu_gets(vendor, family, number, features, expected):
    chosen, _ = model_for(Cpu("x86-64", vendor, family, number, "", frozenset(features)))
    assert chosen.name == expected


def test_files_as_people_save_them(tmp_path):
    changes = (
        ("\n", "\r\n\r\n"),
        ("version", "\ufeff# été\r\nversion"),
        ('"adx"', '"ADX"'),
        ('"imul shld"', '"IMUL  shld"'),
    )
    path = edited(tmp_path, "skylake", *changes).rename(tmp_path / "Mine.TOML")
    assert find_models(str(path))[0].digest == model("SkyLake").digest


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("width = 4", "width = = 4", r"line 10"),
        ("width = 4", "width = 0", r"at core\.width: .*greater than"),
        ("width = 4", "width = 4\nwidht = 4", r"at core\.widht"),
        ('"imul shld"', '"imul"', r"no cost for shld"),
        ('"imul shld"', '"imul shld imull"', r"unknown instruction 'imull' \(did you mean imul\?\)"),
        ('"imul shld"', '"imul shld add"', r"add has two rows"),
        ('uops = ["p15"]', 'uops = ["p16"]', r"'lea'.*unknown port group 'p16'"),
        ('uops = ["p15"], source = "llvm"', 'uops = ["p15"]', r"at costs\.lea\.source"),
        ('llvm = "', 'gcc = "', r"unknown source 'llvm'"),
        ('name = "skylake"', 'name = "../up"', r"at name"),
        ("version = 1", "version = 2", r"at version"),
        ('isa = "x86-64"', 'isa = "mips"', r"unknown isa"),
        ('"adx"', '"adc"', r"at features: unknown CPU feature 'adc' \(did you mean adx\?\)"),
        ("[core]", 'options = { reserve = ["r15"] }\n[core]', r"at options"),
        ("version = 1", "version = " + "[" * 5000, r"recursion"),
        ("version = 1", "#" * 2**22 + "\nversion = 1", r"larger than the limit"),
    ],
    ids=lambda text: text[:24],
)
def test_a_faulty_model_is_refused_at_its_place(tmp_path, old, new, message):
    with pytest.raises(InputError, match=rf"mine\.toml.*{message}"):
        load_model(edited(tmp_path, "skylake", (old, new)))


def test_the_simulator_meets_latency_port_and_width_bounds():
    skylake = model("skylake")
    isa = skylake.instruction_set

    def cycles(form, targets):
        ops = [Op(isa.forms[form], (r,), (r, "rsi"), "") for r in targets]
        return repeated_cycles(ops, skylake, isa) / len(ops)

    independent = ["rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11"]
    assert cycles("imul", ["rax"] * 8) == 3
    assert cycles("imul", independent) == 1
    assert cycles("shl", independent) == 0.5
    assert cycles("and", independent) == 0.25


def cycles_on(core, *lines):
    """Modelled cycles for a round of (form, results, operands)."""
    isa = core.instruction_set
    return repeated_cycles([Op(isa.forms[form], outs, ins, "") for form, outs, ins in lines], core, isa)


CELL = Memory(Space.FRAME, "rsp", 0, Bank.WORD)
MADD = "vpmadd52.low", ("zmm0",), ("zmm0", "zmm1", "zmm2")


@pytest.mark.parametrize(
    ("key", "lines", "with_it", "without"),
    [
        (
            "leads = true, ",
            [("mulx", ("r8", "r9"), ("rdx", "rsi")), *[("mov", ("r10",), ("r11",))] * 7],
            2,
            1.5,
        ),
        ("false_dependency = true, ", [("vpmullq", ("zmm0",), ("zmm1", "zmm2"))], 17, 1.5),
        ("bypass = 1, ", [MADD], 4, 4),
        (
            "bypass = 1, ",
            [MADD, ("vmov", ("zmm3",), ("zmm0",)), ("vpaddq", ("zmm0",), ("zmm3", "zmm1"))],
            7,
            5,
        ),
        ("reload = 5, ", [("store", (CELL,), ("r8",)), ("adcx", ("r8", "C"), ("r8", CELL, "C"))], 6, 1),
    ],
)
def test_what_each_quirk_costs(tmp_path, key, lines, with_it, without):
    plain = load_model(edited(tmp_path, "sapphirerapids", (key, "")))
    assert plain.digest != model("sapphirerapids").digest
    figures = [cycles_on(core, *lines) for core in (model("sapphirerapids"), plain)]
    assert figures == pytest.approx([with_it, without], abs=0.05)


def test_a_port_bound_at_dispatch_can_be_busy_while_another_is_free():
    cost = Cost((1,), (Uop(("a", "b"), 1),), 1)
    readies = 9, 9, 9, 0, 9, 0
    starts = [[ports.book(cost, ready) for ready in readies] for ports in (Ports(), BoundPorts())]
    assert starts == [[9, 9, 10, 0, 10, 0], [9, 9, 10, 0, 11, 1]]


@pytest.mark.parametrize("name", ["zen5", "neoverse-v2", "apple-m1"])
def test_no_call_beats_its_own_dispatch(name):
    core = model(name)
    for symbol in ("bignum_add_p25519", "bignum_neg_p25519", "bignum_mod_p25519_4"):
        candidate = Candidate.build(ROUTINES[symbol], core, {}, {})
        ops = call_ops(candidate.listing.sections[0], core.instruction_set)
        assert min(candidate.cycles()) >= len(ops) / core.width


def test_an_indexed_load_takes_its_latency_on_arm():
    core = model("neoverse-n1")
    assert cycles_on(core, ("load.indexed", ("x0",), ("x1", "x0"))) == core.prices["load"].latency[0]


def test_a_chain_of_calls_feeds_only_the_first_array():
    core = model("skylake")
    [section] = Candidate.build(ROUTINES["bignum_mul_p25519"], core, {}, {}).listing.sections
    reads = {p for op in call_ops(section, core.instruction_set) for p in op.ins if isinstance(p, Memory)}
    assert {place.base for place in reads if place.space is Space.ARGUMENT} == {"rsi"}
    assert len({place.offset for place in reads if place.space is Space.CONSTANT}) == 4


def test_the_numbers_pick_the_engine(tmp_path):
    slow = edited(
        tmp_path,
        "zen5",
        (
            '"vpmadd52" = { latency = 4, uops = ["vector_multiply"]',
            '"vpmadd52" = { latency = 9, uops = ["vector_multiply*9"]',
        ),
    )
    x25519 = ROUTINES["curve25519_x25519"]
    assert min(rivals(x25519, model("zen5"), Random(0)), key=Candidate.score).lowered.engine == "ifma"
    assert min(rivals(x25519, load_model(slow), Random(0)), key=Candidate.score).lowered.engine != "ifma"


def test_the_numbers_pick_the_multiplication(tmp_path):
    def forms(name, *changes):
        candidate = search(
            ROUTINES["bignum_mul_p25519"], load_model(edited(tmp_path, name, *changes)), effort=0.2
        )
        return {op.form.name for op in candidate.listing.ops}

    def dear(instructions):
        return (
            "[sources]",
            f'"{instructions}" = {{ latency = 9, uops = ["p1*9"], source = "estimate" }}\n[sources]',
        )

    assert "adox" in forms("skylake", ("adc sbb adcx", "sbb adcx"), dear("adc"))
    assert "adox" not in forms("skylake", ("adcx adox ", ""), dear("adcx adox"))
    assert "mulx" not in forms("skylake", ('"mul mulx"', '"mul"'), dear("mulx"))


def test_a_search_repeats_with_its_seed():
    plans = [
        search(ROUTINES["bignum_sqr_p25519"], model("icelake"), seed=s, effort=0.3).plan(0) for s in (1, 1, 2)
    ]
    assert plans[0] == plans[1] != plans[2]
