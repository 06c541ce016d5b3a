"""What an Arm host runs, built on any host: the C library, the harnesses and AWS-LC, under qemu."""

import io
import json
from pathlib import Path

import capstone
import pytest
from arm_support import TOOLCHAIN, link_program, run_under_qemu
from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile
from gen_support import COMMITTED, ITERATED, ROOT, model
from native_support import API, HOST, run_command, write_model

from forge25519.bench import cpu, native, peers
from forge25519.bench.contenders import peer_contenders
from forge25519.bench.operations import OPERATIONS, X25519
from forge25519.gen import library
from forge25519.gen.files import install
from forge25519.gen.uarch import builtin_models, model_for
from forge25519.gen.variants import KERNELS
from forge25519.verify.errors import InputError

ISA = "aarch64"
PROGRAM = Path(__file__).with_name("arm_host.c")
MODELS = [core for core in builtin_models() if core.isa == ISA]
RIGHT = f"0 1 {ITERATED[1]}"
CORES = {
    "cortex-a53": "neoverse-n1",
    "neoverse-n1": "neoverse-n1",
    "max,midr=0x411fd401": "neoverse-v1",
    "max,midr=0x410fd4f1": "neoverse-v2",
    "max,midr=0x611f0231": "apple-m1",
    "max,midr=0x7e0fd400": "neoverse-n1",  # V1's part number from another maker
}


def write_stand_ins(out):
    """Every built-in Arm model, with a routine that answers with the model's position."""
    for mark, core in enumerate(MODELS, start=1):
        body = f"mov x3, #{mark}; stp x3, xzr, [x0]; stp xzr, xzr, [x0, #16]"
        facts = core.model_dump(include={"isa", "vendor", "cpus", "default"})
        write_model(out, core.name, dict.fromkeys(KERNELS, "") | {X25519: body}, "a64", **facts)


def stand_in_says(name):
    mark = 1 + [core.name for core in MODELS].index(name)
    return f"{name} a64 1 1 {mark.to_bytes(32, 'little').hex()}"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    write_stand_ins(out := tmp_path_factory.mktemp("arm"))
    library.build(out, isa=ISA)
    return out


@pytest.fixture(scope="module")
def shared(built):
    return ELFFile(io.BytesIO((built / library.SHARED_LIBRARY).read_bytes()))


def test_only_the_api_is_exported_and_only_getauxval_imported(shared):
    symbols = [symbol for symbol in shared.get_section_by_name(".dynsym").iter_symbols() if symbol.name]
    assert [symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"] == ["getauxval"]
    assert {symbol.name for symbol in symbols} == {*API, "getauxval"}


def test_bti_stays_on_the_stack_is_not_executable_and_any_page_size_loads_it(shared):
    assert (
        bytes.fromhex("000000c0 04000000 01000000") in shared.get_section_by_name(".note.gnu.property").data()
    )
    assert [stack["p_flags"] & P_FLAGS.PF_X for stack in shared.iter_segments("PT_GNU_STACK")] == [0]
    assert {segment["p_align"] for segment in shared.iter_segments("PT_LOAD")} == {2**16}


def test_nothing_branches_on_the_shared_secret_or_touches_x18(shared):
    (symbol,) = shared.get_section_by_name(".dynsym").get_symbol_by_name("forge25519_x25519")
    text = shared.get_section_by_name(".text")
    code = text.data()[symbol["st_value"] - text["sh_addr"] :][: symbol["st_size"]]
    listing = list(capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM).disasm(code, 0))
    names = [step.mnemonic for step in listing]
    after = names[names.index("blr") + 1 :]
    assert set(after[: after.index("ret")]) <= {"ldp", "ldr", "orr", "cmp", "cset", "mov", "autiasp"}
    assert not any("x18" in step.op_str for step in listing)


def test_the_command_builds_for_arm_on_any_host(built, monkeypatch, capsys):
    command = "build", "--out", built, "--isa", ISA
    status, printed, _ = run_command(monkeypatch, capsys, *command, "--json")
    report = json.loads(printed)
    assert (status, report["isa"]) == (0, ISA)
    assert report["chosen"] == (model("host").name if HOST == ISA else None)
    assert [variant["model"] for variant in report["variants"] if variant["default"]] == ["neoverse-n1"]
    assert "0x61:any" in run_command(monkeypatch, capsys, *command)[1]


@pytest.mark.parametrize(
    ("facts", "complaint"),
    [({"features": ["sse2"]}, "needs sse2"), ({"cpus": [{"family": "0}; /*"}]}, r"cpus\.0\.family")],
)
def test_a_manifest_that_the_dispatcher_cannot_honour_is_refused(tmp_path, facts, complaint):
    write_stand_ins(tmp_path)
    write_model(tmp_path, "mine", {X25519: ""}, "a64", isa=ISA, **facts)
    with pytest.raises(InputError, match=complaint):
        library.build(tmp_path, isa=ISA)


@pytest.fixture(scope="module")
def link(tmp_path_factory):
    """Links arm_host.c with a library, and with the harnesses and AWS-LC as `bench` builds them."""
    others = [peers.aws_lc_for(ISA)]
    for name in ("probe", "race"):
        others.append(tmp_path_factory.mktemp(name) / f"{name}.so")
        source = Path(native.__file__).with_name("harness") / f"{name}.c"
        native.build_shared([source], others[-1], [f"-I{native.LIBRARY_SOURCES}"], toolchain=TOOLCHAIN)

    def link(path, *flags):
        paths = f"-I{path.parent}", f"-Wl,-rpath,{path.parent}"
        return link_program(tmp_path_factory.mktemp("program"), *flags, *paths, PROGRAM, path, *others)

    return link


@pytest.fixture(scope="module")
def program(link, built):
    return link(built / library.SHARED_LIBRARY)


def probed(core, program):
    return cpu.arm_cpu(*map(int, run_under_qemu(core, program, "probe")[1].split()))


@pytest.mark.peers
@pytest.mark.parametrize(("core", "name"), CORES.items())
def test_the_library_and_the_tool_give_each_core_the_same_model(program, core, name):
    assert run_under_qemu(core, program, "dispatch") == (0, stand_in_says(name))
    assert model_for(probed(core, program))[0].name == name


@pytest.mark.peers
def test_midr_is_left_alone_where_the_kernel_does_not_offer_it(link, built):
    program, core = link(built / library.STATIC_LIBRARY, "-DNO_MIDR", "-rdynamic"), "max,midr=0x411fd401"
    assert run_under_qemu(core, program, "dispatch") == (0, stand_in_says("neoverse-n1"))
    assert probed(core, program).brand == "Arm64"


@pytest.mark.peers
def test_any_model_can_be_forced_on_any_core(program):
    _, printed = run_under_qemu(
        "cortex-a53", program, "dispatch", "apple-m1", "zen5", "a64", "neoverse-v1", ""
    )
    n1, apple, v1 = map(stand_in_says, ("neoverse-n1", "apple-m1", "neoverse-v1"))
    assert printed.splitlines() == [n1, apple, f"refused {apple}", n1, v1, n1]


@pytest.mark.peers
def test_a_model_that_lists_the_part_beats_one_that_lists_its_maker(link, tmp_path):
    write_stand_ins(tmp_path)
    write_model(tmp_path, "m2", {X25519: ""}, "a64", isa=ISA, cpus=[{"family": 0x61, "models": [0x33]}])
    library.build(tmp_path, isa=ISA)
    program = link(tmp_path / library.STATIC_LIBRARY)
    for midr, name in (("0x611f0330", "m2"), ("0x611f0231", "apple-m1")):
        assert run_under_qemu(f"max,midr={midr}", program, "dispatch")[1].split()[0] == name


@pytest.mark.peers
@pytest.mark.parametrize("name", [name for name in COMMITTED if model(name).isa == ISA])
def test_the_committed_code_is_right_through_the_library_with_and_without_bti(link, tmp_path, name):
    install(tmp_path, library.compile_library(library.read_variants(ROOT / "out", ISA)))
    program = link(tmp_path / library.SHARED_LIBRARY)
    for core in ("cortex-a53", "max"):
        status, printed = run_under_qemu(core, program, "dispatch", name)
        chosen, _, answer = printed.splitlines()[1].split(maxsplit=2)
        assert (status, chosen, answer) == (0, name, RIGHT)


@pytest.mark.peers
@pytest.mark.parametrize("core", ["cortex-a53", "max,midr=0x411fd401"])
def test_the_race_calls_and_times_and_aws_lc_is_right_with_either_routine(program, core):
    assert run_under_qemu(core, program, "race") == (0, "9 1")
    assert run_under_qemu(core, program, "peer") == (0, RIGHT)


@pytest.mark.peers
def test_every_operation_has_arm_peers_and_none_needs_an_x86_feature():
    for name, operation in OPERATIONS.items():
        rivals = list(peer_contenders(operation, ISA))
        ported = [rival.symbol for rival in rivals if rival.name.startswith("s2n-bignum")]
        assert len(ported) == 1 + (name.split("_")[1] in ("x25519", "mul", "sqr", "madd"))
        assert all(peers.has_s2n_bignum(symbol, ISA) for symbol in ported)
        assert not any(rival.features for rival in rivals)
