"""Every exported routine, with the real headers, assemblers, linkers and delocator, against the original.

Nothing is proved here: test_trees.py and test_crate.py do that.
"""

import json
import re
import shutil
import signal
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random

import pytest
from elftools.elf.elffile import ELFFile
from gen_support import P, edges, model
from native_support import HOST

from forge25519.bench.cpu import host_cpu
from forge25519.bench.peers import crate_source
from forge25519.gen.export import proofs
from forge25519.gen.export.api import export
from forge25519.gen.export.trees import ARM64, ATT, AWS_LC, INTEL, ISA_OF, PROJECTS, Tree
from forge25519.verify.api import verify_file
from forge25519.verify.report import Verdict
from forge25519.verify.toolchain import TARGETS, run

pytestmark = pytest.mark.peers

HERE = Path(__file__).parent
BASE_Y = 4 * pow(5, -1, P) % P
BASE_X = 15112221349535400772501151409588531511454012693041857206046113283949847762202
# CPUs with no more than a variant may assume. qemu's Haswell has BMI2 and no ADX, and it has no AVX-512.
CPUS = {"baseline": ["Nehalem", "Haswell"], "adx": ["Broadwell"], "ifma": [None]}
CPUS |= {"arm": ["cortex-a53", "max"], "arm-alt": ["cortex-a53", "max"]}  # max enforces BTI
BTI_NOTE = '.section .note.gnu.property, "a"; .balign 8; .long 4, 16, 5, 0x554e47, 0xc0000000, 4, 1, 0; .text'
HARDENING = {"x86-64": ["-fcf-protection", "-Wl,-z,cet-report=error"], "aarch64": ["-Wl,-z,force-bti"]}


@dataclass
class Exported:
    tree: Tree
    symbols: list

    def of(self, folder):
        return [each for each in self.symbols if f"/{folder}/" in f"/{each.path}"]

    def sources(self, folder):
        return sorted({self.tree.root / each.path for each in self.of(folder)})

    @property
    def flags(self):
        return [f"-I{self.tree.root / folder}" for folder in self.tree.project.includes]


def export_unproved(name, root):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(proofs.Prover, "prove", lambda *arguments: {})
        return Exported(Tree(PROJECTS[name], root), export(name, root, windows=True).symbols)


@pytest.fixture(scope="module")
def aws_lc(tmp_path_factory):
    root, source = tmp_path_factory.mktemp("aws-lc"), crate_source("aws-lc-sys") / "aws-lc"
    for folder in ("include", "third_party/s2n-bignum", "crypto/fipsmodule/cpucap"):
        shutil.copytree(source / folder, root / folder)
    return export_unproved("aws-lc", root)


@pytest.fixture(scope="module")
def s2n_bignum(tmp_path_factory):
    """AWS-LC's copy, which lacks only the Intel files. Those are replaced unread."""
    root = tmp_path_factory.mktemp("s2n-bignum")
    shutil.copytree(crate_source("aws-lc-sys") / "aws-lc" / AWS_LC.library, root, dirs_exist_ok=True)
    shutil.copytree(root / ATT, root / INTEL)
    for header in root.glob("include/_internal*"):
        header.write_text(re.sub("#include <openssl/.*", "", header.read_text()))
    return export_unproved("s2n-bignum", root)


@pytest.fixture(params=["aws_lc", "s2n_bignum"])
def exported(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def link(tmp_path_factory):
    """Makes a shared library with no undefined symbol and no warning."""

    @cache
    def library(isa, *arguments):
        path = tmp_path_factory.mktemp("linked") / "routines.so"
        strict = "-shared", "-nostdlib", "-Wl,-z,defs,--fatal-warnings", "-Wa,--fatal-warnings"
        run([f"{TARGETS[isa]}-gcc", *strict, *arguments, "-o", path])
        return path

    return library


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """Runs guarded.c on lines of calls, under qemu if a CPU is named."""

    @cache
    def program(isa, windows):
        path = tmp_path_factory.mktemp("guarded") / "guarded"
        flags = "-O1", "-Wall", "-Werror", f"-DWINDOWS_ABI={windows:d}"
        run([f"{TARGETS[isa]}-gcc", *flags, HERE / "guarded.c", "-o", path])
        return path

    def calls(library, lines, isa, cpu, windows=False, mode="hostile"):
        libc = ["-L", f"/usr/{TARGETS[isa]}"] * (isa != HOST)
        emulator = [f"qemu-{TARGETS[isa].split('-')[0]}", *libc, "-cpu", cpu] if cpu else []
        command = [*emulator, program(isa, windows), library, mode]
        done = subprocess.run(
            command, input="\n".join(lines), capture_output=True, text=True, cwd=library.parent
        )
        return done.returncode, done.stdout.splitlines()

    return calls


def call(declaration, symbol, seed):
    """A line for guarded.c within the routine's contract: reduced squares, and points where it needs them."""
    random, words = Random(seed), []
    for parameter, name in zip(declaration.parameters, declaration.arguments, strict=True):
        length = re.search(r"(\d+)\]", parameter)
        size = (
            int(length[1]) * (1 if "uint8_t" in parameter else 8) if length else 32 * 2 * ("*" in parameter)
        )
        numbers = [
            random.choice([random.randrange(P), random.choice(edges())]) ** 2 % P for _ in range(size // 32)
        ]
        if symbol.startswith("edwards25519_scalarmuldouble") and name == "point":
            numbers = [BASE_X, BASE_Y]
        elif symbol.startswith("edwards25519_decode"):
            numbers = [BASE_Y + (seed % 2 << 255)]
        elif symbol.startswith("curve25519_ladderstep") and name == "point":
            numbers[1] = 1
        array = "".join(number.to_bytes(32, "little").hex() for number in numbers)
        words.append(str(size) if not words else f"a{array}" if size else f"w{8 if name == 'k' else seed:x}")
    return " ".join([symbol, words[0], str(int(declaration.result != "void")), *words[1:]])


def calls_of(exported, symbols, rename=str):
    names = [each.symbol for each in symbols]
    declared = exported.tree.declarations
    return [
        call(declared[name.removesuffix("_ifma")], rename(name), seed) for name in names for seed in (0, 1)
    ]


def check_against_the_originals(exported, symbols, library, folder, link, guarded, windows=False):
    isa, root = ISA_OF[folder], crate_source("aws-lc-sys") / "aws-lc"
    originals = sorted((root / AWS_LC.library / (ATT if folder == INTEL else folder)).glob("curve25519/*.S"))
    theirs = link(isa, *(f"-I{root / each}" for each in AWS_LC.includes), *originals)
    assert symbols
    for variant in {each.variant for each in symbols}:
        if variant == "ifma" and not model("zen5").runs_on(host_cpu()):
            pytest.skip("this CPU lacks IFMA")
        chosen = [each for each in symbols if each.variant == variant]
        lines = calls_of(exported, chosen, lambda name: name.removesuffix("_ifma"))
        status, expected = guarded(
            theirs, lines, isa, CPUS["arm" if folder == ARM64 else "adx"][0], mode="plain"
        )
        assert (status, len(expected)) == (0, len(lines))
        for cpu in CPUS[variant]:
            status, found = guarded(library, calls_of(exported, chosen), isa, cpu, windows)
            assert (status, [line.replace("_ifma", "") for line in found]) == (0, expected), (variant, cpu)


@pytest.mark.parametrize(("folder", "windows"), [(ATT, False), (ATT, True), (ARM64, False)])
def test_all_of_s2n_bignums_routines_match_among_guard_pages(s2n_bignum, link, guarded, folder, windows):
    isa, flags = ISA_OF[folder], [*s2n_bignum.flags, f"-DWINDOWS_ABI={windows:d}"]
    library = link(isa, *flags, *HARDENING[isa], *s2n_bignum.sources(folder))
    check_against_the_originals(s2n_bignum, s2n_bignum.of(folder), library, folder, link, guarded, windows)
    with library.open("rb") as file:
        [stack] = ELFFile(file).iter_segments("PT_GNU_STACK")
        assert stack["p_flags"] & 1 == 0


@pytest.mark.parametrize("windows", [False, True])
def test_the_ifma_routines_match_among_guard_pages(aws_lc, link, guarded, windows):
    flags = [*aws_lc.flags, f"-DWINDOWS_ABI={windows:d}", *HARDENING["x86-64"]]
    library, symbols = link("x86-64", *flags, *aws_lc.sources(ATT)), aws_lc.of(ATT)
    symbols = [each for each in symbols if each.variant == "ifma"]
    check_against_the_originals(aws_lc, symbols, library, ATT, link, guarded, windows)


@pytest.mark.parametrize(
    ("isa", "cpu", "windows", "fault", "status"),
    [
        ("x86-64", "Nehalem", False, "xor %esi, %esi; xorps %xmm6, %xmm6", 0),
        ("x86-64", "Nehalem", True, "xor %esi, %esi", 1),
        ("x86-64", "Nehalem", True, "xorps %xmm15, %xmm15", 1),
        ("x86-64", "Nehalem", False, "mov 25(%rsi), %rax", -signal.SIGSEGV),
        ("x86-64", "Nehalem", False, "movb $0, -1(%rdi)", -signal.SIGSEGV),
        ("x86-64", "Nehalem", False, "movq $1, 8(%rdi); mov (%rsi), %rax; mov %rax, (%rdi)", 1),
        ("x86-64", "Nehalem", False, "mulx %rax, %rax, %rax", -signal.SIGILL),
        ("x86-64", "Haswell", False, "adox %rax, %rax", -signal.SIGILL),
        ("aarch64", "cortex-a53", False, "movi d8, #0", 1),
        ("aarch64", "cortex-a53", False, "mov x18, #0", 1),
        ("aarch64", "max", False, BTI_NOTE, -signal.SIGILL),
    ],
)
def test_the_harness_notices_planted_faults(tmp_path, link, guarded, isa, cpu, windows, fault, status):
    (tmp_path / "f.S").write_text(f'.globl f\nf: {fault}; ret\n.section .note.GNU-stack, "", %progbits\n')
    assert guarded(link(isa, tmp_path / "f.S"), [f"f 32 0 a{'00' * 32}"], isa, cpu, windows)[0] == status


@pytest.mark.parametrize("windows", [0, 1])
def test_the_att_twins_assemble_to_the_same_bytes(s2n_bignum, link, windows):
    flags = [*s2n_bignum.flags, f"-DWINDOWS_ABI={windows}", *HARDENING["x86-64"]]
    intel, att = (link("x86-64", "-s", *flags, *s2n_bignum.sources(folder)) for folder in (INTEL, ATT))
    assert intel.read_bytes() == att.read_bytes()


def test_every_unscheduled_twin_gives_the_same_results(s2n_bignum, link, guarded):
    for folder in (INTEL, ARM64):
        isa, twins = ISA_OF[folder], sorted(s2n_bignum.tree.root.glob(f"{folder}/curve25519/unopt/*.S"))
        library = link(isa, *s2n_bignum.flags, *twins, *s2n_bignum.sources(folder))
        symbols = [each for each in s2n_bignum.of(folder) if each.symbol == Path(each.path).stem]
        lines = calls_of(s2n_bignum, symbols) + calls_of(s2n_bignum, symbols, "{}_base".format)
        status, found = guarded(library, lines, isa, "max", mode="plain")
        results = [line.split()[1:] for line in found]
        assert (status, len(results)) == (0, 4 * len(twins))
        assert results[: 2 * len(twins)] == results[2 * len(twins) :]


@pytest.mark.parametrize("platform", [p for p in proofs.PLATFORMS if not p.is_elf], ids=lambda p: p.name)
def test_mach_o_and_coff_objects_lack_nothing(exported, platform, tmp_path):
    """All the files go into one object, as in AWS-LC's FIPS build, so their labels must differ too."""
    sources = exported.sources(ATT if platform.isa == "x86-64" else ARM64)
    (tmp_path / "all.S").write_text("".join(f'#include "{path}"\n' for path in sources))
    proofs.assemble(exported.tree, tmp_path / "all.S", platform, tmp_path / "all.o")
    assert run(["llvm-nm-22", "--undefined-only", tmp_path / "all.o"]) == ""
    code = run(["llvm-objdump-22", "-d", "--no-show-raw-insn", "--no-leading-addr", tmp_path / "all.o"])
    assert not re.search(r"\b([xw]18|vzeroall|udf)\b|<unknown>", code)
    entries = re.findall(r"<(\w+)>:\n\s+(\w+)", code)
    assert {first for label, first in entries if not label.startswith("L")} in (
        {"endbr64"},
        {"bti"},
        {"hint"},
    )


def test_ifma_code_is_proved_for_windows_with_the_hints_in_the_tree(aws_lc, tmp_path):
    name, root = "curve25519_x25519_byte_ifma", aws_lc.tree.root
    [path] = [each.path for each in aws_lc.symbols if each.symbol == name]
    [coff] = [each for each in proofs.PLATFORMS if "COFF" in each.name]
    proofs.assemble(aws_lc.tree, root / path, coff, tmp_path / "f.o")
    hints = root / f"forge25519-export/hints/x86-64-windows/{name}.hints.json"
    report = verify_file(tmp_path / "f.o", function=name, hints_file=hints)
    assert (report.verdict, report.wipes_secrets) == (Verdict.PROVED, True), report.reason


def test_a_build_without_avx512_has_none(aws_lc, link):
    library = link("x86-64", *aws_lc.flags, "-DMY_ASSEMBLER_IS_TOO_OLD_FOR_512AVX", *aws_lc.sources(ATT))
    code = run(["llvm-objdump-22", "-d", library])
    assert "mulx" in code
    assert "zmm" not in code


@pytest.mark.parametrize("folder", [ATT, ARM64])
def test_the_fips_delocator_takes_all_files_at_once(aws_lc, link, guarded, folder, tmp_path):
    manifest = "--locked", "--manifest-path", HERE / "rust/Cargo.toml"
    packages = json.loads(run(["cargo", "metadata", "--format-version=1", *manifest]))["packages"]
    [fips] = [Path(each["manifest_path"]).parent for each in packages if each["name"] == "aws-lc-fips-sys"]
    build = "go", "build", "-buildvcs=false", "-o", tmp_path, "./util/fipstools/delocate"
    subprocess.run(build, cwd=fips / "aws-lc", check=True)
    isa, root = ISA_OF[folder], aws_lc.tree.root
    options = "-cc", f"{TARGETS[isa]}-gcc", "-s2n-bignum-include", root / AWS_LC.includes[1]
    headers = root / "include/openssl/asm_base.h", root / "include/openssl/target.h"
    run([tmp_path / "delocate", "-o", tmp_path / "bcm.S", *options, *headers, *aws_lc.sources(folder)])
    (tmp_path / "rest.c").write_text("unsigned OPENSSL_ia32cap_P[4], OPENSSL_armcap_P;")
    library = link(isa, *aws_lc.flags, "-Wl,-Bsymbolic", tmp_path / "bcm.S", tmp_path / "rest.c")
    check_against_the_originals(aws_lc, aws_lc.of(folder), library, folder, link, guarded)
