"""Every exported routine, with the real headers, assemblers, linkers and delocator, against the original.

Nothing is proved here: test_trees.py and test_crate.py do that.
"""

import json
import re
import shutil
import signal
import subprocess
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from random import Random

import pytest
from elftools.elf.elffile import ELFFile
from gen_support import P, edges, model, require_runnable
from native_support import HOST, needs_x86

from forge25519.bench.peers import crate_source
from forge25519.gen.export import proofs
from forge25519.gen.export.api import export
from forge25519.gen.export.trees import ARM64, ATT, AWS_LC, INTEL, ISA_OF, PROJECTS, Tree
from forge25519.verify.api import verify_file
from forge25519.verify.objects import load_function
from forge25519.verify.report import Verdict
from forge25519.verify.toolchain import TARGETS, Toolchain, run

pytestmark = pytest.mark.peers

HERE = Path(__file__).parent
BASE_Y = 4 * pow(5, -1, P) % P
BASE_X = 15112221349535400772501151409588531511454012693041857206046113283949847762202
# CPUs with no more than a variant may assume. qemu's Haswell has BMI2 and no ADX, and it has no AVX-512.
CPUS = {"baseline": ["Nehalem", "Haswell"], "adx": ["Broadwell"], "ifma": [None]}
CPUS |= {"arm": ["cortex-a53", "max"], "arm-alt": ["cortex-a53", "max"]}  # max enforces BTI
FOLDERS = {variant: ARM64 if variant.startswith("arm") else ATT for variant in CPUS}
# Those that decode, then y >= p, no point, and x = 0 with a sign.
ENCODINGS = [BASE_Y, BASE_Y + 2**255, 0, 1, P - 1, P, P + 1, 2, 2**255 + 1, 2**255 + P - 1]
WORDS = [8, 0, 1, 4, 5]  # as lengths, flags and factors
LEAF7 = {"avx2": 5, "bmi2": 8, "f": 16, "dq": 17, "adx": 19, "ifma": 21, "bw": 30, "vl": 31}
BTI_NOTE = '.section .note.gnu.property, "a"; .balign 8; .long 4, 16, 5, 0x554e47, 0xc0000000, 4, 1, 0; .text'
HARDENING = {"x86-64": ["-fcf-protection", "-Wl,-z,cet-report=error"], "aarch64": ["-Wl,-z,force-bti"]}


@dataclass
class Exported:
    tree: Tree
    symbols: list

    def of(self, folder, variant=None):
        inside = (each for each in self.symbols if f"/{folder}/" in f"/{each.path}")
        return [each for each in inside if variant in (None, each.variant)]

    def sources(self, folder):
        return sorted({self.tree.root / each.path for each in self.of(folder)})

    @property
    def flags(self):
        return [f"-I{self.tree.root / folder}" for folder in self.tree.project.includes]


def export_unproved(name, root):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(proofs.Prover, "prove", lambda *arguments: {})
        done = export(name, root, windows=True)
    assert done.left == []
    return Exported(Tree(replace(PROJECTS[name], builds_for_windows=True), root), done.symbols)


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
    """A line for guarded.c within the routine's contract: reduced numbers, and points where it needs them."""
    random, words = Random(seed), []
    for parameter, name in zip(declaration.parameters, declaration.arguments, strict=True):
        length = re.search(r"(\d+)\]", parameter)
        size = (
            int(length[1]) * (1 if "uint8_t" in parameter else 8) if length else 32 * 2 * ("*" in parameter)
        )
        numbers = [
            random.choice([random.randrange(P), random.choice(edges(P - 1))]) for _ in range(size // 32)
        ]
        if symbol.startswith("edwards25519_scalarmuldouble") and name == "point":
            numbers = [BASE_X, BASE_Y]
        elif symbol.startswith("edwards25519_decode"):
            numbers = [ENCODINGS[seed]]
        elif "sqrt" in symbol:
            numbers = [numbers[0] ** 2 * seed % P]  # zero, a square, and no square
        elif symbol.startswith("curve25519_ladderstep") and name == "point":
            numbers[1] = 1
        array = "".join(number.to_bytes(32, "little").hex() for number in numbers)
        words.append(str(size) if not words else f"a{array}" if size else f"w{WORDS[seed]:x}")
    return " ".join([symbol, words[0], str(int(declaration.result != "void")), *words[1:]])


def calls_of(exported, symbols, rename=str):
    lines = []
    for name in (each.symbol for each in symbols):
        count = len(ENCODINGS) if "decode" in name else len(WORDS) if name.startswith("bignum") else 2
        declaration = exported.tree.declarations[name.removesuffix("_ifma")]
        lines += [call(declaration, rename(name), seed) for seed in range(count)]
    return lines


def specified(lines):
    """What guarded.c printed, less the outputs that a routine's failure leaves open."""
    failure = r"(decode\w* 1|sqrt\w* f{16}|invsqrt\w* 0) \w+"
    return [re.sub(failure, r"\1", line.replace("_ifma", "")) for line in lines]


def originals(folder, link):
    root = crate_source("aws-lc-sys") / "aws-lc"
    sources = sorted((root / AWS_LC.library / folder).glob("curve25519/*.S"))
    return link(ISA_OF[folder], *(f"-I{root / each}" for each in AWS_LC.includes), *sources)


def check_against_the_originals(exported, variant, library, link, guarded, windows=False):
    isa, chosen = ISA_OF[folder := FOLDERS[variant]], exported.of(folder, variant)
    if variant == "ifma":
        require_runnable(model("zen5"))
    lines = calls_of(exported, chosen, lambda name: name.removesuffix("_ifma"))
    capable = CPUS["arm" if folder == ARM64 else "adx"][0]  # and without BTI, for which they have no pads
    status, expected = guarded(originals(folder, link), lines, isa, capable, mode="plain")
    assert (status, len(expected)) == (0, len(lines)) != (0, 0)
    for cpu in CPUS[variant]:
        status, found = guarded(library, calls_of(exported, chosen), isa, cpu, windows)
        assert (status, specified(found)) == (0, specified(expected)), cpu


def hardened(exported, folder, link, windows=False):
    flags = [*exported.flags, f"-DWINDOWS_ABI={windows:d}", *HARDENING[ISA_OF[folder]]]
    return link(ISA_OF[folder], "-s", *flags, *exported.sources(folder))


@pytest.mark.parametrize(
    ("variant", "windows"),
    [(name, windows) for name in CPUS for windows in (False, True) if FOLDERS[name] == ATT or not windows],
)
def test_every_routine_matches_the_original_among_guard_pages(request, link, guarded, variant, windows):
    exported = request.getfixturevalue("aws_lc" if variant == "ifma" else "s2n_bignum")
    library = hardened(exported, FOLDERS[variant], link, windows)
    check_against_the_originals(exported, variant, library, link, guarded, windows)


@pytest.mark.parametrize("folder", [ATT, ARM64])
def test_the_library_has_the_originals_symbols_and_no_executable_stack(s2n_bignum, link, folder):
    library, names = hardened(s2n_bignum, folder, link), ["llvm-nm-22", "--dynamic", "--just-symbol-name"]
    assert run([*names, library]) == run([*names, originals(folder, link)])
    with library.open("rb") as file:
        [stack] = ELFFile(file).iter_segments("PT_GNU_STACK")
        assert stack["p_flags"] & 1 == 0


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


@pytest.mark.parametrize("windows", [False, True])
def test_the_att_twins_assemble_to_the_same_bytes(s2n_bignum, link, windows):
    intel, att = (hardened(s2n_bignum, folder, link, windows) for folder in (INTEL, ATT))
    assert intel.read_bytes() == att.read_bytes()


def test_every_unscheduled_twin_gives_the_same_results(s2n_bignum, link, guarded):
    for folder in (INTEL, ARM64):
        isa, twins = ISA_OF[folder], sorted(s2n_bignum.tree.root.glob(f"{folder}/curve25519/unopt/*.S"))
        library = link(isa, *s2n_bignum.flags, *twins, *s2n_bignum.sources(folder))
        symbols = [each for each in s2n_bignum.of(folder) if each.symbol == Path(each.path).stem]
        assert len(symbols) == len(twins)
        lines = calls_of(s2n_bignum, symbols), calls_of(s2n_bignum, symbols, "{}_base".format)
        scheduled, (status, found) = (guarded(library, each, isa, "max", mode="plain") for each in lines)
        assert (status, len(found)) == (0, len(lines[0]))
        assert scheduled == (0, [line.replace("_base ", " ") for line in found])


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


@pytest.mark.parametrize("variant", ["ifma", "baseline", "arm"])
def test_a_routine_with_tables_is_the_same_in_each_format_and_so_is_proved_once(aws_lc, variant, tmp_path):
    chosen = [each for each in aws_lc.of(FOLDERS[variant], variant) if "25519_x25519" in each.symbol]
    [*_, each], first = sorted(chosen, key=lambda each: "base" in each.symbol), {}
    for platform in proofs.platforms(aws_lc.tree, ISA_OF[FOLDERS[variant]]):
        proofs.assemble(aws_lc.tree, aws_lc.tree.root / each.path, platform, tmp_path / "f.o")
        function = replace(
            load_function(tmp_path / "f.o", each.symbol, Toolchain()), windows=platform.windows
        )
        assert function.constants
        assert function.runs_as(first.setdefault(platform.convention, function)), platform.name


@needs_x86
@pytest.mark.parametrize("omitted", [None, "OPENSSL_SMALL", "MY_ASSEMBLER_IS_TOO_OLD_FOR_512AVX"])
def test_the_selector_wants_every_feature_that_the_ifma_code_may_use(aws_lc, omitted, tmp_path):
    flags = [
        *aws_lc.flags,
        f"-I{aws_lc.tree.root}",
        *[f"-D{omitted}"] * bool(omitted),
        "-O1",
        "-Wall",
        "-Werror",
    ]
    run(["cc", *flags, HERE / "selector.c", "-o", tmp_path / "selector"])
    for lacking in (None, *LEAF7):
        leaf = sum(1 << bit for name, bit in LEAF7.items() if name != lacking)
        suffix = "_alt" if lacking in ("adx", "bmi2") else "" if lacking or omitted else "_ifma"
        assert run([tmp_path / "selector", str(leaf)]) == f"curve25519_x25519_byte{suffix}\n", lacking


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


@pytest.fixture(scope="module")
def delocated(aws_lc, link, tmp_path_factory):
    """Passes all of a folder's files at once through the delocator of AWS-LC's FIPS build, and links them."""
    scratch, root = tmp_path_factory.mktemp("fips"), aws_lc.tree.root
    manifest = "--locked", "--manifest-path", HERE / "rust/Cargo.toml"
    packages = json.loads(run(["cargo", "metadata", "--format-version=1", *manifest]))["packages"]
    [fips] = [Path(each["manifest_path"]).parent for each in packages if each["name"] == "aws-lc-fips-sys"]
    build = "go", "build", "-buildvcs=false", "-o", scratch, "./util/fipstools/delocate"
    subprocess.run(build, cwd=fips / "aws-lc", check=True)
    (scratch / "rest.c").write_text("unsigned OPENSSL_ia32cap_P[4], OPENSSL_armcap_P;")

    @cache
    def library(folder):
        isa, module = ISA_OF[folder], scratch / f"{folder}.S"
        options = "-cc", f"{TARGETS[isa]}-gcc", "-s2n-bignum-include", root / AWS_LC.includes[1]
        headers = root / "include/openssl/asm_base.h", root / "include/openssl/target.h"
        run([scratch / "delocate", "-o", module, *options, *headers, *aws_lc.sources(folder)])
        return link(isa, *aws_lc.flags, "-Wl,-Bsymbolic", module, scratch / "rest.c")

    return library


@pytest.mark.parametrize("variant", CPUS)
def test_delocated_code_gives_the_same_results(aws_lc, delocated, link, guarded, variant):
    check_against_the_originals(aws_lc, variant, delocated(FOLDERS[variant]), link, guarded)
