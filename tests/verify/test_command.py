"""`forge25519 verify` as a user meets it: exit statuses, formulas, and bad input."""

import json
import sys
from random import Random

import pytest
from subjects import write_function

from forge25519.gen.cli.main import main
from forge25519.verify.api import verify_file
from forge25519.verify.contracts import Representation
from forge25519.verify.errors import InputError
from forge25519.verify.objects import source_isa
from forge25519.verify.report import Verdict
from forge25519.verify.toolchain import Toolchain

REGISTERS = ("r8", "r9", "r10", "r11")


def copy(source="rsi", outputs=1):
    loads = [f"mov {register}, [rax+{8 * at}]" for at, register in enumerate(REGISTERS)]
    stores = [f"mov [rdi+{8 * at}], {REGISTERS[at % 4]}" for at in range(4 * outputs)]
    return "; ".join([f"mov rax, {source}", *loads, *stores, "ret"])


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["forge25519", "verify", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        output = capsys.readouterr()
        return stop.value.code, output.out, output.err

    return run


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_arm_assembly_is_recognised_whatever_ends_its_lines(tmp_path, line_end):
    path = tmp_path / "f.S"
    path.write_bytes(line_end.join(["f:", "    ldr x2, [x1]", "    ret"]).encode())
    assert source_isa(path) == "aarch64"


def test_each_answer_has_its_exit_status(tmp_path, command):
    path = write_function(tmp_path, copy())
    status, output, _ = command(path, "--spec", "a", "--weak", "--smt2", tmp_path / "queries")
    assert (status, output.split(":")[0]) == (0, "proved")
    assert list((tmp_path / "queries").glob("*.smt2"))

    status, output, _ = command(path, "--spec", "a", "--json")
    report = json.loads(output)
    assert (status, report["verdict"]) == (1, "refuted")
    assert report["counterexample"]["output"] == report["counterexample"]["inputs"]["a"]
    assert not any(statement.startswith("For all") for statement in report["proved"])

    assert command(write_function(tmp_path, "cpuid; ret"), "--spec", "a")[0] == 3
    status, output, errors = command(tmp_path / "missing.S")
    assert (status, output) == (2, "")
    assert "missing.S" in errors


@pytest.mark.parametrize(
    ("code", "spec", "verdict"),
    [
        (copy("rdx"), "a, b, c -> b", Verdict.PROVED),
        (copy("rdx"), "a, b, c -> c", Verdict.REFUTED),
        (copy("rdx"), "(a + b)**2 - a*a - 2*a*b - b**2 + b", Verdict.PROVED),
        (copy("[rsp+16]"), "a, b, c, d, e, f, g -> g", Verdict.PROVED),
        (copy(outputs=2), "a, (2**255 - 18) * a", Verdict.PROVED),
        (copy(outputs=2), "a, -a", Verdict.REFUTED),
        (copy(), "inv(a)", Verdict.REFUTED),
        (copy(), f"a ** {2**255 - 19}", Verdict.UNDECIDED),  # true, but by Fermat and not by algebra
        (copy(), "(a + b + c) ** 100000", Verdict.REFUTED),
    ],
)
def test_formulas(tmp_path, code, spec, verdict):
    report = verify_file(write_function(tmp_path, code), spec=spec, representation=Representation(weak=True))
    assert report.verdict is verdict, report.reason


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("bignum_mul", "no specification is called"),
        ("a *", "cannot parse"),
        ("a / b", "not allowed"),
        ("a ** b", "not allowed"),
        ("a ^ b", "not allowed"),
        ("1.5 * a", "not allowed"),
        ("__import__('os').getpid()", "not allowed"),
        ("ite(c, a, b)", "without ite"),
        ("a, a -> a", "exactly once"),
        ("a -> a * b", "exactly once"),
        ("-" * 300 + "a", "deeper than the limit"),
        ("(" * 5000 + "a" + ")" * 5000, "cannot parse"),
        ("a+" * 20_000 + "a", "longer than the limit"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_specification_is_refused(tmp_path, spec, message):
    with pytest.raises(InputError, match=message):
        verify_file(write_function(tmp_path, "ret"), spec=spec)


@pytest.mark.parametrize(
    ("hints", "message"),
    [
        ("{", "Invalid JSON"),
        ("[" * 100_000, "Invalid JSON"),
        ('{"version": 2}', "at version"),
        ('{"version": 1, "lemmas": []}', "at lemmas"),
        ('{"version": 1, "values": [{"name": "v", "words": []}]}', "at values.0"),
        ('{"version": 1, "values": [{"name": "v", "words": [-1]}]}', "at values.0.words.0"),
        ('{"version": 1, "values": [{"name": "v", "words": [1], "max": "big"}]}', "at values.0.max"),
        ('{"version": 1, "values": [{"name": "v", "words": [1], "formula": "a /"}]}', "at values.0.formula"),
    ],
    ids=lambda value: value[-24:],
)
def test_bad_hints_are_refused(tmp_path, hints, message):
    (tmp_path / "f.hints.json").write_text(hints)
    with pytest.raises(InputError, match=rf"f\.hints\.json: .*{message}"):
        verify_file(write_function(tmp_path, "ret"), spec="a")


def test_files_as_people_save_them(tmp_path, command):
    source = write_function(tmp_path, copy()).read_text()
    path = tmp_path / "my kernel.s"
    path.write_bytes(source.replace("mov", "MOV").replace("\n", "\r\n\r\n").encode())
    (tmp_path / "my kernel.hints.json").write_bytes(b'\xef\xbb\xbf{"version": 1}\r\n')
    assert command(path, "--function", "f", "--spec", "a", "--weak")[0] == 0
    assert "it has: f" in command(path)[2]


def test_damaged_objects_give_no_traceback(tmp_path):
    path = tmp_path / "f.o"
    Toolchain().compile(write_function(tmp_path, f".cfi_startproc; {copy()}; .cfi_endproc"), path, ["-g"])
    sound, random, refused = path.read_bytes(), Random(0), 0
    for trial in range(150):
        damaged = bytearray(sound[: random.randrange(len(sound))] if trial < 30 else sound)
        for _ in range(4 if damaged else 0):
            damaged[random.randrange(len(damaged))] = random.randrange(256)
        path.write_bytes(damaged)
        try:
            verify_file(path, spec="a", representation=Representation(weak=True))
        except InputError:
            refused += 1
    assert refused >= 30


def test_resolver_is_not_taken_for_the_function(tmp_path):
    with pytest.raises(InputError, match="not a plain function"):
        verify_file(write_function(tmp_path, copy(), ".type f, @gnu_indirect_function"), spec="a")


def test_other_architecture_is_named(tmp_path):
    (tmp_path / "f.S").write_text("f: ret\n")
    with pytest.raises(InputError, match="EM_RISCV"):
        verify_file(tmp_path / "f.S", spec="a", toolchain=Toolchain(target="riscv64-linux-gnu"))
