"""From the command to a Rust user: a copy of aws-lc-sys is exported into, patched in, built and run."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest
from elftools.elf.elffile import ELFFile
from gen_support import ORDER_8, P, model, plain_x25519, require_runnable
from native_support import needs_x86

from forge25519.bench.peers import crate_source
from forge25519.bench.rfc8032 import public_key, sign, to_bytes
from forge25519.verify.api import verify_file
from forge25519.verify.report import Verdict
from forge25519.verify.toolchain import run

pytestmark = [pytest.mark.peers, needs_x86]

# For each variant, the OPENSSL_ia32cap that makes AWS-LC choose it: bits 21 and 19 of CPUID leaf 7 go.
FORCED = {"ifma": "~0", "adx": "~0:~0x200000", "baseline": "~0:~0x80000"}
PREFIX = "aws_lc_0_48_0_"  # which the crate gives each symbol
UNDEFINED = b"\x0f\x0b"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The user's program, and what the export said."""
    folder = tmp_path_factory.mktemp("crate")
    crate = shutil.copytree(crate_source("aws-lc-sys"), folder / "aws-lc-sys")
    command = Path(sys.executable).with_name("forge25519")
    done = json.loads(run([command, "export", "aws-lc", crate / "aws-lc", "--isa", "host", "--json"]))
    manifest = shutil.copytree(Path(__file__).with_name("rust"), folder / "user") / "Cargo.toml"
    manifest.write_text(manifest.read_text() + '[patch.crates-io]\naws-lc-sys = { path = "../aws-lc-sys" }\n')
    run(["cargo", "build", "--manifest-path", manifest, "--target-dir", folder / "target"])
    return folder / "target/debug/user", done


def with_traps(program, symbols, path):
    """A copy in which these functions stop the program."""
    image = bytearray(program.read_bytes())
    with program.open("rb") as file:
        elf = ELFFile(file)
        table = {each.name: each["st_value"] for each in elf.get_section_by_name(".symtab").iter_symbols()}
        for symbol in symbols:
            [offset] = elf.address_offsets(table[PREFIX + symbol])
            image[offset : offset + len(UNDEFINED)] = UNDEFINED
    path.write_bytes(image)
    path.chmod(0o755)
    return path


def with_only(variant, built, folder):
    """A copy in which the routines that have this variant can run no other."""
    program, done = built
    routines = {each["routine"] for each in done["symbols"] if each["variant"] == variant}
    others = [each for each in done["symbols"] if each["routine"] in routines and each["variant"] != variant]
    return with_traps(program, [each["symbol"] for each in others], folder / variant)


def answers(program, forced, records, emulator=()):
    environment = os.environ | {"OPENSSL_ia32cap": forced}
    data = b"".join(to_bytes(*record) for record in records)
    done = subprocess.run(
        [*emulator, program], input=data, env=environment, capture_output=True, cwd=program.parent
    )
    return done.returncode, done.stdout


def expected(secret, peer):
    seed, exchange = to_bytes(secret), to_bytes(plain_x25519(secret, 9), plain_x25519(secret, peer))
    return exchange + public_key(seed) + sign(seed, to_bytes(peer)) + bytes([True, False, False])


def test_every_routine_that_aws_lc_calls_is_replaced_and_proved(built):
    _, done = built
    assert done["left"] == []
    assert all(len(each["proved"]) == 2 for each in done["symbols"])


def test_the_ifma_variants_are_called_and_linked_on_any_cpu(built):
    program, done = built
    ours = {PREFIX + each["symbol"] for each in done["symbols"] if each["variant"] == "ifma"}
    [module] = program.parent.glob("build/aws-lc-sys-*/out/*-bcm.o")
    assert f"{PREFIX}curve25519_x25519_byte_ifma" in ours
    assert ours <= set(run(["llvm-nm-22", "--undefined-only", module]).split())
    assert ours <= set(run(["llvm-nm-22", "--defined-only", program]).split())


@pytest.mark.parametrize("variant", FORCED)
def test_each_variant_is_reached_and_gives_right_answers(built, variant, tmp_path):
    program, done = built
    ours = [each for each in done["symbols"] if each["variant"] == variant]
    require_runnable(model(ours[0]["model"]))
    random = Random(0)
    peers = [9, 0, 1, 2, P - 1, P, P + 18, 2**256 - 1, *ORDER_8]
    peers += [random.getrandbits(256) for _ in range(30)]
    records = [(0, 9), (2**256 - 1, 9), *((random.getrandbits(256), peer) for peer in peers)]

    # No other variant of these routines may run, and each of these must.
    result = answers(with_only(variant, built, tmp_path), FORCED[variant], records)
    assert result == (0, b"".join(expected(*record) for record in records))
    for each in ours:
        trapped = with_traps(program, [each["symbol"]], tmp_path / "trapped")
        assert answers(trapped, FORCED[variant], records[:1])[0] == -signal.SIGILL, each["symbol"]


@pytest.mark.parametrize(
    ("cpu", "forced", "variant"),
    [
        ("Nehalem", "~0", "baseline"),
        ("Haswell", "~0", "baseline"),  # BMI2 without ADX
        ("Broadwell", "~0", "adx"),
        (None, "~0:~0x10000", "adx"),  # IFMA without AVX512F, which is how AWS-LC says that ZMM state is off
        (None, "~0:~0x100", "baseline"),  # IFMA without BMI2
    ],
)
def test_each_cpu_gets_code_that_it_can_run(built, tmp_path, cpu, forced, variant):
    if not cpu:
        require_runnable(model("zen5"))
    program, emulator = with_only(variant, built, tmp_path), ["qemu-x86_64", "-cpu", cpu] * bool(cpu)
    assert answers(program, forced, [(P, 7)], emulator) == (0, expected(P, 7))


def test_the_object_that_cargo_built_is_proved_with_the_hints_in_the_tree(built):
    program, done = built
    [built_object] = program.parent.glob("build/aws-lc-sys-*/out/*-bignum_madd_n25519.o")
    [hints] = Path(done["directory"]).glob("forge25519-export/hints/*/bignum_madd_n25519.hints.json")
    names = {"function": PREFIX + "bignum_madd_n25519", "spec": "bignum_madd_n25519"}
    assert verify_file(built_object, hints_file=hints, **names).verdict is Verdict.PROVED
