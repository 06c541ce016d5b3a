"""The command on small trees that have the two projects' layout and macro names."""

import json
from functools import partial

import pytest
from native_support import run_command

from forge25519.gen.export import proofs
from forge25519.gen.export.record import ORIGINALS, RECORD
from forge25519.gen.export.trees import AWS_LC, PROJECTS

SYMBOLS = """
#ifdef __APPLE__
#define S2N_BN_SYMBOL(x) _##x
#define S2N_BN_FUNCTION_TYPE_DIRECTIVE(x)
#else
#define S2N_BN_SYMBOL(x) x
#define S2N_BN_FUNCTION_TYPE_DIRECTIVE(x) .type x, %function
#endif
#define S2N_BN_SYM_VISIBILITY_DIRECTIVE(x) .globl S2N_BN_SYMBOL(x)
#define S2N_BN_SYM_PRIVACY_DIRECTIVE(x)
#define S2N_BN_SIZE_DIRECTIVE(x) .size x, .-x
#define CFI_START .cfi_startproc
"""
X86_MACROS = """
#define _CET_ENDBR endbr64
#define CFI_RET ret; .cfi_endproc
#define CFI_PUSH(r) push r; .cfi_adjust_cfa_offset 8
#define CFI_POP(r) pop r; .cfi_adjust_cfa_offset -8
#define CFI_DEC_RSP(n) sub {}; .cfi_adjust_cfa_offset n
#define CFI_INC_RSP(n) add {}; .cfi_adjust_cfa_offset -n
"""
ARM_MACROS = """
#ifdef __APPLE__
#define THEN %%
#else
#define THEN ;
#endif
#define CFI_RET ret THEN .cfi_endproc
#define CFI_PUSH2(a, b) stp a, b, [sp, -16]! THEN .cfi_adjust_cfa_offset 16
#define CFI_POP2(a, b) ldp a, b, [sp], 16 THEN .cfi_adjust_cfa_offset -16
#define CFI_PUSH1Z(a) CFI_PUSH2(a, xzr)
#define CFI_POP1Z(a) CFI_POP2(a, xzr)
#define CFI_DEC_SP(n) sub sp, sp, n THEN .cfi_adjust_cfa_offset n
#define CFI_INC_SP(n) add sp, sp, n THEN .cfi_adjust_cfa_offset -n
"""
MACROS = {
    "x86": X86_MACROS.replace("{}", "rsp, n"),
    "x86_att": X86_MACROS.replace("{}", "$(n), %rsp"),
    "arm": ARM_MACROS,
}
PARAMETERS = {
    "bignum_cmul_p25519": "uint64_t z[4], uint64_t c, const uint64_t x[4]",
    "bignum_neg_p25519": "uint64_t z[4], const uint64_t x[4]",
    "bignum_sqr_p25519": "uint64_t z[4], const uint64_t x[4]",
    "curve25519_x25519": "uint64_t res[4], const uint64_t scalar[4], const uint64_t point[4]",
    "curve25519_x25519_byte": "uint8_t res[32], const uint8_t scalar[32], const uint8_t point[32]",
}
SELECTORS = """#include "s2n-bignum-imported/include/s2n-bignum.h"
static inline void curve25519_x25519_byte_selector(uint8_t *r, const uint8_t *k, const uint8_t *u) {
  if (use_s2n_bignum_alt()) { curve25519_x25519_byte_alt(r, k, u); }
  else { curve25519_x25519_byte(r, k, u); }
}
"""
NEG = "--kernel", "neg", "--isa", "x86-64"
NEG_FILE = "x86/curve25519/bignum_neg_p25519.S"


def write_tree(root, name, line_end="\n"):
    project, files = PROJECTS[name], {}
    symbols = {n + s: PARAMETERS[n] for n in PARAMETERS for s in ("", "_alt") if not (s and "neg" in n)}
    declared = (f"// Input x[4]; output z[4]\nextern void {n} ({p});\n" for n, p in symbols.items())
    files["include/s2n-bignum.h"] = "".join(declared)
    for folder, macros in MACROS.items():
        files[f"include/_internal_s2n_bignum_{folder}.h"] = SYMBOLS + macros
        stems = (symbol for symbol in symbols if folder == "arm" or "_byte" not in symbol)
        stems = (stem for stem in stems if (folder, stem) != ("arm", "bignum_cmul_p25519_alt"))
        files |= {f"{folder}/curve25519/{stem}.S": f"// the original {folder} {stem}\n" for stem in stems}
    files = {project.library + path: text for path, text in files.items()}
    if project.selectors:
        files |= {
            project.selectors: SELECTORS,
            project.detectors: "int CRYPTO_is_AVX512IFMA_capable(void);\n",
        }
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, newline=line_end)
    return root


def contents(root):
    return {str(path.relative_to(root)): path.is_file() and path.read_bytes() for path in root.rglob("*")}


def change(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def command(monkeypatch, capsys):
    return partial(run_command, monkeypatch, capsys)


@pytest.fixture
def tree(tmp_path):
    return write_tree(tmp_path / "a tree", "s2n-bignum")


@pytest.fixture
def export(command, tree):
    return partial(command, "export", "s2n-bignum", tree, "--jobs", 1)


@pytest.fixture
def unproved(monkeypatch):
    """For the tests of what happens to files."""
    monkeypatch.setattr(proofs.Prover, "prove", lambda *arguments: {})


def test_every_platform_is_proved_and_equal_bytes_only_once(export, tree, command, monkeypatch):
    real, calls = proofs.verify_file, []
    monkeypatch.setattr(proofs, "verify_file", lambda *a, **k: calls.append(k["function"]) or real(*a, **k))
    status, output, _ = export("--kernel", "sqr", "--json")
    done = json.loads(output)
    assert status == 0
    assert "HOL Light" in done["notice"]
    assert sorted(calls) == ["bignum_sqr_p25519"] * 3 + ["bignum_sqr_p25519_alt"] * 3

    symbols = {each["path"]: each for each in done["symbols"]}
    for stem, features in (("bignum_sqr_p25519", {"adx", "bmi2"}), ("bignum_sqr_p25519_alt", set())):
        intel, att, arm = (symbols[f"{folder}/curve25519/{stem}.S"] for folder in MACROS)
        assert [*intel["proved"], *arm["proved"]] == [each.name for each in proofs.PLATFORMS]
        assert intel["proved"] == att["proved"]
        assert set(intel["features"]) == features

    # With the hints that stay in the tree, the file and its twin can be proved by themselves.
    hints = tree / "forge25519-export/hints/x86-64/bignum_sqr_p25519.hints.json"
    verify = partial(command, "verify", "-I", tree / "include", "--spec", "bignum_sqr_p25519")
    status, output, _ = verify(tree / "x86_att/curve25519/bignum_sqr_p25519.S", "--hints", hints, "--json")
    assert (
        json.loads(output)["sha256"]
        == symbols["x86/curve25519/bignum_sqr_p25519.S"]["proved"]["ELF, System V"]
    )
    assert status == verify(tree / "x86/curve25519/unopt/bignum_sqr_p25519_base.S")[0] == 0
    assert verify(tree / NEG_FILE.replace("neg", "sqr"), "--hints", tree / "none")[0] == 2


@pytest.mark.parametrize(
    ("folder", "right", "wrong", "complaint"),
    [
        ("x86_att", "_CET_ENDBR endbr64", "_CET_ENDBR movq $0, (%rdi)", "refuted"),
        ("x86", "pop r;", "pop rax;", "without restoring"),
        ("x86", ".cfi_adjust_cfa_offset 8", "", "unwind table"),
        ("x86", "_##x", "x", "defines no function"),
        ("x86_att", "#define CFI_POP", "#define POP", "does not assemble"),
    ],
)
def test_the_proof_is_of_the_trees_own_macros(export, tree, folder, right, wrong, complaint):
    change(tree / f"include/_internal_s2n_bignum_{folder}.h", right, wrong)
    before = contents(tree)
    status, _, errors = export(*NEG)
    assert status != 0
    assert complaint in errors
    assert contents(tree) == before


def test_a_dry_run_says_what_the_export_then_does_and_all_can_be_undone(export, tree, unproved):
    before = contents(tree)
    planned = json.loads(export(*NEG, "--dry-run", "--json")[1])
    assert contents(tree) == before
    assert json.loads(export(*NEG, "--json")[1])["changes"] == planned["changes"]
    assert "bignum_sqr_p25519" in planned["left"]
    after = contents(tree)
    changed = {path for path in after if after[path] and after[path] != before.get(path)}
    assert changed == {RECORD} | {path for c in planned["changes"] for path in (c["path"], c["kept"]) if path}
    assert after[f"{ORIGINALS}/{NEG_FILE}"] == before[NEG_FILE]

    assert {each["action"] for each in json.loads(export(*NEG, "--json")[1])["changes"]} == {"unchanged"}
    assert export("--restore", "--dry-run")[0] == 0
    assert contents(tree) == after
    assert export("--kernel", "neg", "--uarch", "Baseline=skylake")[0] == 0
    assert "--uarch baseline=skylake" in (tree / NEG_FILE).read_text()
    assert export("--restore")[0] == 0
    assert contents(tree) == before
    assert "no export to undo" in export("--restore")[2]


def test_no_version_of_a_file_is_lost(export, tree, unproved):
    path = tree / NEG_FILE
    versions = [path.read_bytes()]
    export(*NEG)
    for text, options in [
        (path.read_bytes() + b"// edited\n", NEG),
        (b"// an update\n", NEG),
        (path.read_bytes() + b"// edited again\n", ["--restore"]),
    ]:
        path.write_bytes(text)
        versions.append(text)
        assert export(*options)[0] == 0
        assert set(versions) <= set(contents(tree).values())
    assert path.read_bytes() == b"// an update\n"


def test_a_variant_keeps_to_the_features_that_its_name_may_assume(export):
    status, output, _ = export("--kernel", "cmul", "--isa", "x86-64", "--uarch", "baseline=skylake", "--json")
    alternatives = [each for each in json.loads(output)["symbols"] if each["symbol"].endswith("_alt")]
    assert status == 0
    assert {(each["model"], *each["features"]) for each in alternatives} == {("skylake",)}


def test_a_name_with_no_file_is_a_second_label_and_no_symbol_is_lost(export, tree):
    path, cmul = (
        tree / "arm/curve25519/bignum_cmul_p25519.S",
        ("--kernel", "cmul", "--isa", "aarch64", "--json"),
    )
    path.write_text("\tS2N_BN_SYM_VISIBILITY_DIRECTIVE(bignum_cmul_p25519_new)\n")
    before = contents(tree)
    status, _, errors = export(*cmul)
    assert (status, contents(tree)) == (2, before)
    assert "also defines bignum_cmul_p25519_new" in errors

    change(path, "_new", "_alt")
    plain, alt = json.loads(export(*cmul)[1])["symbols"]
    assert alt == plain | {"symbol": "bignum_cmul_p25519_alt"}
    assert len(alt["proved"]) == 2


def test_the_permutation_turns_the_twin_into_the_scheduled_code(export, tree, unproved):
    def body(path):
        text = path.read_text().partition("// From the arguments")[2].partition("\n\n")[0]
        return [line for line in text.splitlines() if line.startswith(" ") and "CFI_" not in line]

    export("--kernel", "sqr")
    for folder in (tree / "x86/curve25519", tree / "arm/curve25519"):
        scheduled, twin = (
            body(folder / "bignum_sqr_p25519.S"),
            body(folder / "unopt/bignum_sqr_p25519_base.S"),
        )
        [block] = json.loads((folder / "unopt/bignum_sqr_p25519_base.permutation.json").read_text())["blocks"]
        assert sorted(block["inst_map"]) == list(range(1, len(twin) + 1))
        assert [twin[number - 1] for number in block["inst_map"]] == scheduled != twin


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_selector_reaches_ifma_once_and_is_put_back(command, tmp_path, unproved, monkeypatch, line_end):
    tree = write_tree(tmp_path, "aws-lc", line_end)
    before, header = contents(tree), tree / AWS_LC.selectors
    export = partial(command, "export", "AWS-LC", tree, "--jobs", 1, "--isa", "x86-64")
    assert export("--kernel", "neg")[0] == 0
    assert header.read_bytes() == before[AWS_LC.selectors]
    for kernel in ("x25519", "neg"):
        assert export("--kernel", kernel)[0] == 0
        text = header.read_bytes().decode()
        assert text.count("{ curve25519_x25519_byte_ifma(r, k, u); return; }") == 1
        assert text.index("_ifma(r") < text.index("_alt(r")
        assert text.count("\n") == text.count(line_end)
    assert command("export", "aws-lc", tree, "--restore")[0] == 0
    assert contents(tree) == before


@pytest.mark.parametrize(
    ("path", "old", "new", "complaint"),
    [
        (f"{AWS_LC.library}include/_internal_s2n_bignum_arm.h", "CFI_START", "START", "not define CFI_START"),
        (f"{AWS_LC.library}include/s2n-bignum.h", "x[4])", "x[4], int n)", "takes 3 arguments there and 2"),
        (f"{AWS_LC.library}include/s2n-bignum.h", "curve25519", "curve448", "not declare curve25519_x25519"),
        (AWS_LC.selectors, "use_s2n_bignum_alt()", "old_cpu()", "does not select X25519"),
        (AWS_LC.detectors, "IFMA", "", "has no CRYPTO_is_AVX512IFMA_capable"),
    ],
)
def test_a_tree_of_another_version_is_refused_untouched(command, tmp_path, path, old, new, complaint):
    change(write_tree(tmp_path, "aws-lc") / path, old, new)
    before = contents(tmp_path)
    status, _, errors = command("export", "aws-lc", tmp_path)
    assert (status, contents(tmp_path)) == (2, before)
    assert complaint in errors
    assert path in errors


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("aws-lc missing", "is not a folder"),
        ("aws-lc crate", "give crate/aws-lc"),
        ("s2n-bignum crate/aws-lc", "it has no include/s2n-bignum.h"),
        ("aws-lc registry/src/index/crate/aws-lc", "cargo's shared cache"),
        ("awslc crate/aws-lc", "did you mean aws-lc"),
        ("aws-lc crate/aws-lc --kernel neg --kernel sqr", "does not build bignum_sqr_p25519"),
        ("aws-lc crate/aws-lc --uarch zen5", "names no variant"),
        ("aws-lc crate/aws-lc --uarch avx=zen5", "unknown variant"),
        ("aws-lc crate/aws-lc --uarch ifma=graviton3", "needs one x86-64 model"),
        ("aws-lc crate/aws-lc --isa riscv", "unknown isa"),
        ("aws-lc crate/aws-lc --isa all --cc gcc", "one architecture"),
        ("aws-lc crate/aws-lc --restore --kernel neg", "puts every file back"),
    ],
)
def test_bad_input_is_status_2(command, tmp_path, monkeypatch, arguments, complaint):
    for folder in ("crate", "registry/src/index/crate"):
        write_tree(tmp_path / folder / "aws-lc", "aws-lc")
    monkeypatch.chdir(tmp_path)
    before = contents(tmp_path)
    status, _, errors = command("export", *arguments.split())
    assert (status, contents(tmp_path)) == (2, before)
    assert complaint in errors


def test_a_damaged_record_or_a_lost_original_changes_nothing(export, tree, unproved):
    export(*NEG)
    (tree / ORIGINALS / NEG_FILE).unlink()
    before = contents(tree)
    assert f"{NEG_FILE} is gone" in export("--restore")[2]
    assert contents(tree) == before

    change(tree / RECORD, f'"{NEG_FILE}": {{', '"../outside.S": {')
    before = contents(tree)
    for options in (["--restore"], NEG):
        status, _, errors = export(*options)
        assert (status, contents(tree)) == (2, before)
        assert RECORD in errors
