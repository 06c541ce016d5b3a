import ctypes
import io
import json
import random
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import capstone
import pytest
from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile
from gen_support import COMMITTED
from gen_support import model as find_model
from native_support import (
    ADX,
    AMD,
    API,
    HOST,
    IFMA,
    INTEL,
    fake_cpu,
    for_host,
    needs_x86,
    run_command,
    write_model,
)

from forge25519.bench.cpu import host_cpu
from forge25519.bench.operations import X25519, P, x25519
from forge25519.gen import library, pipeline
from forge25519.gen.files import install
from forge25519.gen.variants import KERNELS, OPTIONAL_KERNELS
from forge25519.verify.errors import InputError
from forge25519.verify.toolchain import FREESTANDING_C, ZIG, Toolchain, link_shared, run

FILES = ["forge25519.h", "forge25519.pc", "libforge25519.a", "libforge25519.so"]
MODELS = {
    "x86-64": ("baseline", [], None),
    "skylake": ("adx", ADX, INTEL),
    "icelake": ("ifma", IFMA, INTEL),
    "zen5": ("ifma", IFMA, AMD),
}
COPY_THE_POINT = for_host(
    x86="movups (%rdx), %xmm0; movups 16(%rdx), %xmm1; movups %xmm0, (%rdi); movups %xmm1, 16(%rdi)",
    arm="ldp q0, q1, [x2]; stp q0, q1, [x0]",
)
PROGRAM = """
#include <forge25519.h>
__attribute__((force_align_arg_pointer)) void _start(void) {
    static uint8_t nine[32] = {9}, shared[32];
    int status = forge25519_x25519(shared, nine, nine) ? shared[0] : 0;
    __asm__ volatile("syscall" : : "a"(60), "D"(status));
}
"""


def open_library(folder):
    loaded = ctypes.CDLL(str(folder / "libforge25519.so"))
    loaded.forge25519_model.restype = loaded.forge25519_engine.restype = ctypes.c_char_p
    return loaded


def read_elf(path):
    return ELFFile(io.BytesIO(path.read_bytes()))


def exchange(loaded, secret, peer):
    shared = ctypes.create_string_buffer(32)
    status = loaded.forge25519_x25519(shared, secret.to_bytes(32, "little"), peer.to_bytes(32, "little"))
    return status, int.from_bytes(shared.raw, "little")


def copy_committed(root, out, models=MODELS):
    for model in models:
        shutil.copytree(root / "out" / model, out / model, dirs_exist_ok=True)
    return out


@pytest.fixture(scope="module")
def built(tmp_path_factory, pytestconfig):
    out = copy_committed(pytestconfig.rootpath, tmp_path_factory.mktemp("library") / 'Zoë\'s "out" $x')
    library.build(out, isa="x86-64")
    return out


@pytest.fixture(scope="module")
def for_this_cpu(pytestconfig):
    with library.scratch_library(pytestconfig.rootpath / "out") as path:
        yield path.parent


@pytest.fixture(params=[name for name in COMMITTED if find_model(name).isa == HOST])
def forced(request, for_this_cpu, pytestconfig):
    variants = library.read_variants(pytestconfig.rootpath / "out", HOST)
    variant = next(variant for variant in variants if variant.model == request.param)
    if lacking := variant.lacking_on(host_cpu()):
        pytest.skip(f"the CPU lacks {', '.join(lacking)}")
    loaded = open_library(for_this_cpu)
    assert loaded.forge25519_force(request.param.encode()) == 1
    yield loaded
    loaded.forge25519_force(None)


def on_fake_cpu(tmp_path, **facts):
    """A library whose variants answer with their own position in MODELS."""
    for mark, (model, (engine, features, vendor)) in enumerate(MODELS.items()):
        write_model(tmp_path, model, {X25519: f"movb ${mark}, (%rdi)"}, engine, features, vendor)
    install(
        tmp_path, library.compile_library(library.read_variants(tmp_path, HOST), fake_cpu(tmp_path, **facts))
    )
    return open_library(tmp_path)


def assert_runs(loaded, model):
    assert exchange(loaded, 0, 0)[1] == list(MODELS).index(model)
    assert (loaded.forge25519_model().decode(), loaded.forge25519_engine().decode()) == (
        model,
        MODELS[model][0],
    )


def test_answers_agree_with_big_integers_and_small_orders_return_0(forced):
    rng = random.Random(1)
    for peer in (9, P + 2, 2**256 - 1, *(rng.getrandbits(256) for _ in range(8))):
        secret = rng.getrandbits(256)
        assert exchange(forced, secret, peer) == (1, x25519(secret, peer))
    for peer in (0, 1, P - 1, P, P + 1):
        assert exchange(forced, rng.getrandbits(256), peer) == (0, 0)


@pytest.mark.parametrize("offsets", [(1, 1, 67), (3, 41, 3), (5, 5, 5), (13, 2, 31), (65, 33, 0)])
def test_buffers_may_be_unaligned_and_overlap(forced, offsets):
    before = random.Random(2).randbytes(100)
    memory = ctypes.create_string_buffer(before, len(before))
    shared, *inputs = offsets
    answer = x25519(*(int.from_bytes(before[start : start + 32], "little") for start in inputs))
    assert forced.forge25519_x25519(*(ctypes.byref(memory, offset) for offset in offsets)) == 1
    assert memory.raw == before[:shared] + answer.to_bytes(32, "little") + before[shared + 32 :]


def test_threads_may_call_and_force_at_once(for_this_cpu, tmp_path):
    shutil.copy(for_this_cpu / "libforge25519.so", tmp_path)
    fresh = open_library(tmp_path)

    def work(seed):
        answers = set()
        for name in (*map(str.encode, COMMITTED), None) * 12:
            answers.add(exchange(fresh, seed << 8, 9))
            fresh.forge25519_force(name)
        return answers

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [{(1, x25519(seed << 8, 9))} for seed in range(8)]


@needs_x86
def test_a_c_program_links_the_static_library(built, tmp_path):
    (tmp_path / "main.c").write_text(PROGRAM)
    Toolchain().compile(tmp_path / "main.c", tmp_path / "main.o", [*FREESTANDING_C, f"-I{built}"])
    run([ZIG, "ld.lld", tmp_path / "main.o", built / "libforge25519.a", "-o", tmp_path / "main"])
    assert subprocess.run([tmp_path / "main"], check=False).returncode == x25519(9, 9) % 256


def test_the_pkg_config_file_names_the_folder_as_one_word(built):
    prefix, *_, libs = (built / "forge25519.pc").read_text().splitlines()
    expanded = libs.replace("${prefix}", prefix.removeprefix("prefix="))
    assert shlex.split(expanded) == ["Libs:", f"-L{built.resolve()}", "-lforge25519"]


def test_only_the_api_is_exported_and_nothing_is_imported(built, tmp_path):
    link_shared(
        [built / "libforge25519.a"], tmp_path / "user.so", ["--whole-archive", "-z", "cet-report=error"]
    )
    for path in (built / "libforge25519.so", tmp_path / "user.so"):
        symbols = read_elf(path).get_section_by_name(".dynsym").iter_symbols()
        assert {symbol.name for symbol in symbols if symbol.name} == API


def test_the_stack_is_not_executable_and_cet_stays_on(built):
    elf = read_elf(built / "libforge25519.so")
    assert [stack["p_flags"] & P_FLAGS.PF_X for stack in elf.iter_segments("PT_GNU_STACK")] == [0]
    ibt_and_shadow_stack = bytes.fromhex("020000c0 04000000 03000000")
    assert ibt_and_shadow_stack in elf.get_section_by_name(".note.gnu.property").data()
    archive = (built / "libforge25519.a").read_bytes()
    assert archive.count(b".note.GNU-stack") == archive.count(b"\x7fELF") > len(MODELS)


def test_nothing_branches_on_the_shared_secret(built):
    elf = read_elf(built / "libforge25519.so")
    (symbol,) = elf.get_section_by_name(".dynsym").get_symbol_by_name("forge25519_x25519")
    text = elf.get_section_by_name(".text")
    code = text.data()[symbol["st_value"] - text["sh_addr"] :][: symbol["st_size"]]
    listing = list(capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64).disasm(code, 0))
    call = next(at for at, step in enumerate(listing) if step.mnemonic == "call" and "0x" not in step.op_str)
    after = [step.mnemonic for step in listing[call + 1 :]]
    assert set(after[: after.index("ret")]) <= {"mov", "or", "xor", "test", "setne", "pop", "add"}


@needs_x86
@pytest.mark.parametrize(
    ("vendor", "signature", "model"),
    [(INTEL, 0x806F8, "b"), (INTEL, 0x606A6, "a"), (INTEL, 0xA06F0, "a"), (AMD, 0xB00F21, "d")],
)
def test_a_model_that_lists_the_cpu_wins_among_its_vendors(tmp_path, vendor, signature, model):
    for name, (maker, listed) in {
        "a": (INTEL, {"family": 6, "models": [106]}),
        "b": (INTEL, {"family": 6, "models": [207, 143]}),
        "c": (AMD, {"family": 25}),
        "d": (AMD, {"family": 26}),
    }.items():
        write_model(tmp_path, name, {X25519: "nop"}, vendor=maker, cpus=[listed])
    flags = fake_cpu(tmp_path, vendor, signature=signature)
    install(tmp_path, library.compile_library(library.read_variants(tmp_path, HOST), flags))
    assert open_library(tmp_path).forge25519_model().decode() == model


def test_the_zero_test_sees_every_byte(tmp_path):
    write_model(tmp_path, "copy", {X25519: COPY_THE_POINT})
    install(tmp_path, library.compile_library(library.read_variants(tmp_path, HOST)))
    loaded = open_library(tmp_path)
    assert [exchange(loaded, 0, peer)[0] for peer in (0, *(1 << bit for bit in range(256)))] == [0] + [
        1
    ] * 256


@needs_x86
@pytest.mark.parametrize(
    ("facts", "model"),
    [
        pytest.param({"vendor": AMD, "features": IFMA}, "zen5", id="Zen 4 or 5"),
        pytest.param({"features": IFMA}, "icelake", id="Ice Lake"),
        pytest.param({"vendor": "SomeNewMaker", "features": IFMA}, "icelake", id="unknown vendor"),
        pytest.param({"vendor": AMD, "features": IFMA, "xcr0": 0x7}, "skylake", id="no ZMM state"),
        pytest.param({"features": IFMA, "osxsave": False}, "skylake", id="no OSXSAVE"),
        pytest.param({"features": [*ADX, "avx512f"]}, "skylake", id="Skylake-SP"),
        pytest.param({"vendor": AMD, "features": ADX}, "skylake", id="Zen 3"),
        pytest.param({"features": ["bmi2"]}, "x86-64", id="Haswell"),
        pytest.param({"features": IFMA, "last_leaf": 5}, "x86-64", id="no leaf 7"),
    ],
)
def test_each_cpu_gets_the_best_code_that_it_can_run(tmp_path, facts, model):
    assert_runs(on_fake_cpu(tmp_path, **facts), model)


@needs_x86
def test_forcing_refuses_what_the_cpu_lacks_and_can_be_undone(tmp_path):
    loaded = on_fake_cpu(tmp_path, vendor=AMD, features=ADX)
    for name, status, model in [
        (b"baseline", 1, "x86-64"),
        *((refused, 0, "x86-64") for refused in (b"ifma", b"zen5", b"sky", b"skylakes", b"")),
        (None, 1, "skylake"),
        (b"x86-64", 1, "x86-64"),
    ]:
        assert loaded.forge25519_force(name) == status
        assert_runs(loaded, model)


def test_a_models_name_stays_text(tmp_path):
    name = 'Zoë\'s "core" */ \\n??/'
    write_model(tmp_path, name, {X25519: ""}, folder="mine")
    install(tmp_path, library.compile_library(library.read_variants(tmp_path, HOST)))
    assert library.model_chosen_here(tmp_path / "libforge25519.so") == name


def test_the_command_rebuilds_the_same_bytes_anywhere(built, tmp_path, pytestconfig, monkeypatch, capsys):
    copy_committed(pytestconfig.rootpath, tmp_path)
    command = "build", "--out", tmp_path, "--isa", "X86-64"
    status, printed, _ = run_command(monkeypatch, capsys, *command, "--json")
    assert status == 0
    assert sorted(json.loads(printed)["files"]) == [str(tmp_path / name) for name in FILES]
    assert all(
        (tmp_path / name).read_bytes() == (built / name).read_bytes() for name in FILES if ".pc" not in name
    )
    assert "wrote" in run_command(monkeypatch, capsys, *command)[1]


def test_only_missing_kernels_are_generated(tmp_path, pytestconfig, monkeypatch):
    asked = []

    def generate(model, kernels, out, progress):
        asked.append((model, kernels))
        copy_committed(pytestconfig.rootpath, out, [model])

    copy_committed(pytestconfig.rootpath, tmp_path, ["x86-64", "icelake", "zen5"])
    manifest = json.loads((tmp_path / "zen5/manifest.json").read_text())
    del manifest["kernels"][KERNELS[2]], manifest["kernels"][OPTIONAL_KERNELS[0]]
    (tmp_path / "zen5/manifest.json").write_text(json.dumps(manifest))
    monkeypatch.setattr(pipeline, "generate", generate)
    variants = library.build(tmp_path, isa="x86-64").variants
    assert sorted(asked) == [("skylake", list(KERNELS)), ("zen5", [KERNELS[2], OPTIONAL_KERNELS[0]])]
    assert {variant.model for variant in variants} == set(MODELS)


def test_a_model_of_ones_own_with_only_x25519_is_built_in(built, tmp_path, monkeypatch, capsys):
    write_model(shutil.copytree(built, tmp_path / "out"), "mine", {X25519: ""}, isa="x86-64")
    status, printed, _ = run_command(
        monkeypatch, capsys, "build", "--out", tmp_path / "out", "--isa", "x86-64"
    )
    assert status == 0
    assert "mine has no edwards25519_scalarmulbase, and uses x86-64's" in printed


@pytest.mark.parametrize(
    ("name", "damage", "complaint"),
    [
        ("curve25519_x25519.S", lambda text: text + "nop\n", "changed since it was proved.*--uarch skylake"),
        ("manifest.json", lambda text: text[:-20], "manifest.json: top level: Invalid JSON"),
        (
            "manifest.json",
            lambda text: text.replace('"engine"', '"motor"'),
            r"kernels\.\w+\.engine: Field required",
        ),
        ("manifest.json", lambda text: text.replace('"bmi2"', '"warp"'), "needs warp"),
        (
            "manifest.json",
            lambda text: text.replace('"sha256": "', '"sha256": "0'),
            "not assemble to the bytes",
        ),
    ],
)
def test_damaged_input_is_refused_and_the_old_library_stays(built, tmp_path, name, damage, complaint):
    out = shutil.copytree(built, tmp_path / "out")
    damaged = out / "skylake" / name
    damaged.write_text(damage(damaged.read_text()))
    with pytest.raises(InputError, match=complaint):
        library.build(out, isa="x86-64")
    assert all((out / name).read_bytes() == (built / name).read_bytes() for name in FILES)


def test_a_library_that_some_cpu_could_not_run_is_refused(tmp_path):
    for model in MODELS:
        kernels = dict.fromkeys((*KERNELS, *OPTIONAL_KERNELS), "")
        write_model(tmp_path, model, kernels, "adx", ADX, isa="x86-64")
    with pytest.raises(InputError, match="runs on every x86-64 CPU"):
        library.build(tmp_path, isa="x86-64")
    assert not list(tmp_path.glob("*forge25519*"))


def test_an_unknown_architecture_is_status_2(tmp_path, monkeypatch, capsys):
    status, _, message = run_command(monkeypatch, capsys, "build", "--out", tmp_path, "--isa", "arm64")
    assert status == 2
    assert "aarch64" in message
