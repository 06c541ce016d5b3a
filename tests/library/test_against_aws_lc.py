"""A seeded differential run: AWS-LC answers, and a C program replays the calls on every engine."""

import ctypes
import struct
import subprocess
from pathlib import Path
from random import Random

import pytest
from library_cases import BATCHED, batches, edge_cases, rfc_8032, verify_case
from library_support import built, choices, faults, forced
from native_support import HOST

from forge25519.bench import peers
from forge25519.bench.cases import Case, Layout, Message, Output
from forge25519.bench.rfc8032 import to_number
from forge25519.gen.library import STATIC_LIBRARY
from forge25519.verify.toolchain import TARGETS, run

pytestmark = pytest.mark.peers

CALLS = [*peers.AWS_LC_CALLS, *(f"{name}_batch" for name in BATCHED)]
VALUE, INPUT, OUTPUT, MESSAGES = range(4)


@pytest.fixture(scope="module")
def aws_lc():
    return peers.aws_lc()


def answered(aws_lc, call, *arguments):
    """The case, with what AWS-LC writes and returns."""
    layout = Layout([Case(arguments)])
    status = ctypes.c_int(aws_lc.function(peers.AWS_LC_CALLS[call])(*layout.rows[0])).value
    written = (
        Output(ctypes.string_at(word, len(each))) if isinstance(each, Output) else each
        for each, word in zip(arguments, layout.rows[0], strict=True)
    )
    return Case(tuple(written), status if call in ("x25519", "ed25519_verify") else None)


def random_cases(aws_lc, count):
    rng, cases = Random(25519), {call: [] for call in peers.AWS_LC_CALLS}

    def ask(call, *arguments):
        cases[call].append(answered(aws_lc, call, *arguments))
        return [bytes(each) for each in cases[call][-1].arguments if isinstance(each, Output)]

    for _ in range(count):
        ask("x25519", Output(32), rng.randbytes(32), rng.randbytes(32))
        ask("x25519_base", Output(32), rng.randbytes(32))
        public, key = ask("ed25519_keypair", Output(32), Output(64), rng.randbytes(32))
        message = Message(rng.randbytes(rng.randrange(rng.choice((64, 600)))))
        [signature] = ask("ed25519_sign", Output(64), message, len(message), key)
        damaged = (to_number(signature + public) ^ 1 << rng.randrange(768)).to_bytes(96, "little")
        for pair in (signature + public, damaged):
            ask("ed25519_verify", message, len(message), pair[:64], pair[64:])
    return cases


def recorded(argument):
    if isinstance(argument, int):
        return struct.pack("<2Q", VALUE, argument)
    if isinstance(argument, tuple):
        return struct.pack("<2Q", MESSAGES, len(argument)) + b"".join(map(recorded, argument))
    kind = OUTPUT if isinstance(argument, Output) else INPUT
    return struct.pack("<2Q", kind, len(argument)) + argument + bytes(-len(argument) % 8)


def record(path, *collections):
    """Write the file that replay.c reads, and count its cases."""
    cases = [(call, case) for each in collections for call in each for case in each[call]]
    with path.open("wb") as file:
        for call, case in cases:
            status = -1 if case.status is None else case.status
            file.write(struct.pack("<QqQ", CALLS.index(call), status, len(case.arguments)))
            file.writelines(map(recorded, case.arguments))
    return path, len(cases)


@pytest.fixture(scope="module")
def long_run(aws_lc, tmp_path_factory):
    random = random_cases(aws_lc, 2000)
    everything = {call: cases + random[call] for call, cases in edge_cases().items()}
    return record(tmp_path_factory.mktemp("run") / "long", rfc_8032(), everything, batches(everything))


@pytest.fixture(scope="module")
def short_run(aws_lc, tmp_path_factory):
    random = random_cases(aws_lc, 40)
    path = tmp_path_factory.mktemp("run") / "short"
    return record(path, rfc_8032(), edge_cases(), random, batches(random, sizes=(0, 1, 3)))


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    linked = {isa: tmp_path_factory.mktemp(isa) / "replay" for isa in TARGETS}
    for isa, path in linked.items():
        inputs = Path(__file__).with_name("replay.c"), built(isa) / STATIC_LIBRARY
        flags = "-O2", "-Wall", "-Werror", "-static", "-pthread", f"-I{built(isa)}"
        run([f"{TARGETS[isa]}-gcc", *flags, *inputs, "-o", path])
    return linked


def replay(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    *wrong, summary = done.stdout.splitlines()
    model, hash_name, right = summary.split()
    return wrong, model, hash_name, int(right)


def test_aws_lc_agrees_with_the_rfc_and_with_every_verdict_that_was_worked_out(aws_lc):
    for cases in (rfc_8032(), edge_cases()):
        assert faults(aws_lc, cases, peers.AWS_LC_CALLS.get) == []


@pytest.mark.parametrize("name", choices(HOST))
def test_every_engine_of_this_cpu(programs, long_run, name):
    forced(name)
    path, count = long_run
    wrong, *choice, right = replay(programs[HOST], path, 1, name)
    assert (wrong, right) == ([], count)
    assert name in choice


@pytest.mark.parametrize(
    ("isa", "cpu", "name", "hash_name"),
    [
        ("aarch64", "cortex-a53", "neoverse-n1", "sha512-portable"),
        ("aarch64", "max,pauth-impdef=on,midr=0x411fd401", "neoverse-v1", "sha512-armv8"),
        ("x86-64", "qemu64", "x86-64", "sha512-portable"),
        ("x86-64", "max,-adx,-avx512f", "x86-64", "sha512-avx2"),
    ],
)
def test_other_cpus_under_emulation(programs, short_run, isa, cpu, name, hash_name):
    path, count = short_run
    qemu = f"qemu-{isa.replace('-', '_')}", "-cpu", cpu
    assert replay(*qemu, programs[isa], path, 1) == ([], name, hash_name, count)


@pytest.mark.parametrize("names", [[], choices(HOST)], ids=["racing for the first call", "forcing"])
def test_eight_threads_at_once(programs, short_run, names):
    path, count = short_run
    wrong, *_, right = replay(programs[HOST], path, 8, *names)
    assert (wrong, right) == ([], 8 * count)


def test_the_replay_notices_a_wrong_answer(programs, tmp_path):
    signing = rfc_8032()["ed25519_sign"][1]
    planted = {
        "ed25519_sign": [signing, signing.replaced(2, 0)],
        "ed25519_verify": [verify_case(bytes(32), b"", b"\xff" * 64, valid=True)],
    }
    wrong, *_, right = replay(programs[HOST], record(tmp_path / "run", planted)[0], 1)
    assert (len(wrong), right) == (2, 1)
