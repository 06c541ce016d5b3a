"""Reserved registers, frame pointers, features, goals and seeds: in the bytes, the banner and the plan."""

import json
import re
import shlex

import pytest
from formulas import random_program
from gen_support import arguments, load_candidate, model, plain_x25519
from native_support import run_command

from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import ROUTINES
from forge25519.gen.options import Options
from forge25519.gen.planning import Planned
from forge25519.gen.proving import prove
from forge25519.gen.search import modelled
from forge25519.verify.api import decode
from forge25519.verify.objects import load_function, source_isa
from forge25519.verify.toolchain import TARGETS, Toolchain

MUL = "bignum_mul_p25519"


@pytest.fixture
def forge(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(modelled, "STEPS", dict.fromkeys(modelled.STEPS, 2))
    monkeypatch.chdir(tmp_path)
    return lambda *words: run_command(monkeypatch, capsys, *words)


def disassembled(path):
    function = load_function(path, path.stem, Toolchain(target=TARGETS[source_isa(path)]))
    return [each.text for each in decode(function).instructions if not each.is_padding]


def mentions(instructions, pattern):
    return [text for text in instructions if re.search(rf"\b(?:{pattern})\b", text)]


def regenerates(forge, path):
    [command] = re.findall("Regenerate: forge25519 (.*)", path.read_text())
    assert forge(*shlex.split(command), "--out", "again")[0] == 0
    return (path.parents[2] / "again" / path.parent.name / path.name).read_bytes() == path.read_bytes()


def test_options_reach_the_bytes_and_the_banner(forge, tmp_path):
    options = "--reserve", "R15,%rbx", "--reserve", "r8", "--frame-pointer", "--features", "none"
    assert forge("generate", "--uarch", "zen5", "--kernel", "mul", *options, "--seed", 3)[0] == 0
    code = disassembled(path := tmp_path / "out" / "zen5" / f"{MUL}.S")
    assert not mentions(code, "r15d?|[re]bx|r8d?|mulx|adcx|adox")
    assert mentions(code, "[re]bp") == ["push rbp", "mov rbp, rsp", "pop rbp"]
    assert code[1] == "push rbp"
    assert "seed 3." in path.read_text()
    assert regenerates(forge, path)


def test_a_saved_plan_replays_its_options_and_yields_to_new_ones(forge, tmp_path):
    kernel, path = ("--uarch", "skylake", "--kernel", "mul"), tmp_path / "out" / "skylake" / f"{MUL}.S"
    options = "--reserve", "r12,r9", "--goal", "latency"
    assert forge("tune", *kernel, *options, "--judge", "model", "--budget", 0.1)[0] == 0
    tuned = path.read_text()
    assert "--reserve r12,r9 --goal latency\n" in tuned
    path.unlink()
    assert (forge("generate", *kernel)[0], path.read_text()) == (0, tuned)
    entry = json.loads(forge("generate", *kernel, "--frame-pointer", "--json")[1])[0]["kernels"][MUL]
    assert (entry["options"]["reserve"], entry["options"]["frame_pointer"]) == (["r12", "r9"], True)
    assert not mentions(disassembled(path), "r12d?|r9d?")


@pytest.mark.parametrize(
    ("name", "reserve", "record"),
    [
        ("x86-64", "rbx r10 r11 r12 r13 r14 r15", ["push rbp", "mov rbp, rsp"]),
        (
            "neoverse-n1",
            " ".join(f"x{n}" for n in (*range(8, 16), *range(17, 29))),
            ["stp x29, x30", "mov x29, sp"],
        ),
    ],
)
def test_the_fewest_registers_do_for_a_loop_with_arguments_on_the_stack(tmp_path, name, reserve, record):
    routine, on_integers = random_program(101, 3, ["loop"])
    core = model(name).with_options(Options(reserve=reserve, frame_pointer=True))
    candidate = Candidate.build(routine, core, {}, {})
    assert prove(Planned(candidate, candidate.plan(0)), name).entry.options == core.options
    function = load_candidate(candidate, tmp_path)
    code = disassembled(tmp_path / "wide.S")
    assert not mentions(code, "|".join(f"[wxre]{register[1:]}d?" for register in reserve.split()))
    assert all(map(str.startswith, code[1:3], record))
    assert len(mentions(code, "[re]bp|[wx]29")) == 3
    for inputs in arguments(routine.kernel, 3):
        assert function(*inputs) == on_integers(*inputs)


def test_vector_code_keeps_the_frame_pointer_and_can_be_ruled_out(tmp_path):
    routine, choices = ROUTINES["curve25519_x25519"], {"formula": "two-level ladder"}
    scalar = model("zen5").with_options(Options(features="adx,bmi2"))
    assert Candidate.build(routine, scalar, choices, {}).listing.features == {"adx", "bmi2"}
    core = model("zen5").with_options(Options(frame_pointer=True, reserve="r15"))
    function = load_candidate(Candidate.build(routine, core, choices, {}), tmp_path)
    code = disassembled(tmp_path / "curve25519_x25519.S")
    assert (code[1:3], mentions(code, "r15d?")) == (["push rbp", "mov rbp, rsp"], [])
    assert mentions(code, "vpmadd52luq")
    assert function(2**250 + 77, 9) == (plain_x25519(2**250 + 77, 9),)


def test_the_goal_is_what_a_search_scores():
    scores = {
        goal: Candidate.build(ROUTINES[MUL], model("skylake").with_options(Options(goal=goal)), {}, {})
        for goal in ("latency", "throughput", "both")
    }
    latency, throughput = scores["both"].cycles()
    assert latency > throughput
    assert [c.block_cycles("start") for c in scores.values()] == [
        latency,
        throughput,
        pytest.approx((latency * throughput) ** 0.5),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--reserve rax", "cannot reserve 'rax'"),
        ("--reserve x19", "choose from rcx"),
        ("--reserve rsi", "holds an argument"),
        ("--reserve rbp --frame-pointer", "cannot reserve 'rbp'"),
        ("--reserve rcx,rbx,rbp,r8,r9,r10,r11,r12,r13", "reserve fewer"),
        ("--reserve rbp --kernel x25519", "frame pointer"),
        ("--features adx,bmi", "did you mean bmi2"),
        ("--jobs 0", "give 1 or more"),
    ],
)
def test_impossible_options_are_refused(forge, tmp_path, options, message):
    kernel = () if "--kernel" in options else ("--kernel", "add")
    status, _, complaint = forge("generate", "--uarch", "zen5", *kernel, *options.split())
    assert (status, message in complaint, list(tmp_path.iterdir())) == (2, True, [])
