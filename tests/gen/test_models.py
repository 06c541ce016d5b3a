"""Model files, the simulator, and the choices that follow from a model's numbers."""

from random import Random

import pytest
from gen_support import model

from forge25519.bench.cpu import Cpu
from forge25519.gen.backend.simulate import repeated_cycles
from forge25519.gen.curves.catalogue import ROUTINES
from forge25519.gen.listing import Op
from forge25519.gen.search.modelled import choose_algorithm, search
from forge25519.gen.uarch import BUILTIN, builtin_models, find_models, load_model, model_for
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
    assert choose_algorithm(x25519, model("zen5"), Random(0)).lowered.engine == "ifma"
    assert choose_algorithm(x25519, load_model(slow), Random(0)).lowered.engine != "ifma"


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
