"""The files in out/, run on this CPU or an emulated one against big integers."""

import hashlib
import json
import re
import subprocess

import pytest
from elftools.elf.elffile import ELFFile
from gen_support import (
    COMMITTED,
    ITERATED,
    ORDER_8,
    RFC_7748,
    ROOT,
    P,
    arguments,
    edges,
    is_emulated,
    load_code,
    model,
    plain_x25519,
)

from forge25519.gen.curves.catalogue import BATCHES, ROUTINES
from forge25519.verify.toolchain import TARGETS

MEANINGS = {
    "bignum_add_p25519": lambda x, y: x + y,
    "bignum_sub_p25519": lambda x, y: x - y,
    "bignum_neg_p25519": lambda x: -x,
    "bignum_double_p25519": lambda x: 2 * x,
    "bignum_cmul_p25519": lambda c, x: c * x,
    "bignum_mul_p25519": lambda x, y: x * y,
    "bignum_sqr_p25519": lambda x: x * x,
    "bignum_mod_p25519_4": lambda x: x,
    "bignum_inv_p25519": lambda x: pow(x, P - 2, P),
}


def number(text):
    return int.from_bytes(bytes.fromhex(text), "little")


def load(name, symbol):
    return load_code(ROOT / "out" / name / f"{symbol}.S", ROUTINES[symbol].kernel, model(name))


@pytest.fixture(scope="module", params=COMMITTED)
def x25519(request):
    code = load(request.param, "curve25519_x25519")
    return lambda k, u, over=None: code(k, u, over=over)[0]


def test_every_engine_is_committed():
    manifests = [json.loads((ROOT / "out" / name / "manifest.json").read_text()) for name in COMMITTED]
    engines = {m["model"]: m["kernels"]["curve25519_x25519"]["engine"] for m in manifests}
    assert (
        engines.items() >= {"x86-64": "baseline", "skylake": "adx", "icelake": "ifma", "zen5": "ifma"}.items()
    )


@pytest.mark.parametrize("name", COMMITTED)
@pytest.mark.parametrize("symbol", MEANINGS)
def test_field_kernels_at_the_carries_and_in_place(name, symbol):
    code = load(name, symbol)
    for n, inputs in enumerate(arguments(code.kernel, code.affordable(1500))):
        over = (None, 0, len(inputs) - 1)[n % 3]
        assert code(*inputs, over=over) == (MEANINGS[symbol](*inputs) % P,), inputs


@pytest.mark.parametrize("name", COMMITTED)
def test_products_that_land_next_to_p(name):
    multiply = load(name, "bignum_mul_p25519")
    for target in (0, 1, 18, 19, P - 1, P - 19, 2**64 - 1, 2**192):
        for y in edges()[1 :: 35 if is_emulated(model(name)) else 7]:
            x = target * pow(y, P - 2, P) % P
            assert multiply(x, y) == multiply(x + P, y) == (x * y % P,)


def test_rfc_7748_vectors(x25519):
    for k, u, expected in RFC_7748:
        assert x25519(number(k), number(u)) == number(expected)


@pytest.mark.parametrize("name", COMMITTED)
def test_rfc_7748_iterated(name):
    """Emulated code does its thousand under qemu, in test_arm_programs.py."""
    code, k, u = load(name, "curve25519_x25519"), 9, 9
    for iteration in range(1, 2 if is_emulated(model(name)) else 1001):
        (k,), u = code(k, u), k
        assert iteration not in ITERATED or k == number(ITERATED[iteration])


def test_small_orders_give_zero(x25519):
    for u in (0, 1, P - 1, *ORDER_8):
        for encoding in (u, u + 2**255, *[u + P] * (u < 19)):
            assert x25519(2**256 - 1, encoding) == x25519(12345 << 70, encoding) == 0


def test_non_canonical_edge_and_aliased_inputs(x25519):
    points = [*range(P - 2, P + 19), 2**256 - 1, 2**255 + 9, *edges()[::6]]
    scalars = [0, 2**256 - 1, 8, 2**253, int("55" * 32, 16), *edges()[3::40]]
    for n, u in enumerate(points):
        k = scalars[n % len(scalars)]
        assert x25519(k, u, over=(None, 0, 1)[n % 3]) == plain_x25519(k, u), (k, u)


@pytest.mark.parametrize("name", COMMITTED)
def test_the_manifest_describes_the_files(name):
    folder = ROOT / "out" / name
    kernels = json.loads((folder / "manifest.json").read_text())["kernels"]
    expected = [*ROUTINES, *(BATCHES if "avx512ifma" in model(name).features else ())]
    assert sorted(kernels) == sorted(expected) == sorted(path.stem for path in folder.glob("*.S"))
    for symbol, entry in kernels.items():
        source = (folder / f"{symbol}.S").read_text()
        assert entry["source_sha256"] == hashlib.sha256(source.encode()).hexdigest()
        assert (entry["verdict"], entry["only_tested"]) == ("proved", [])
        assert set(entry["features"]) <= model(name).features
        banner = source.partition("\n\n")[0]
        assert entry["prototype"] in banner
        assert f"forge25519 generate --uarch {name} --kernel {symbol}" in banner


@pytest.mark.peers
@pytest.mark.parametrize("name", COMMITTED)
def test_a_folder_links_with_no_flags_and_keeps_the_hardening(name, tmp_path):
    cc = [f"{TARGETS[model(name).isa]}-gcc"]
    folder, library = ROOT / "out" / name, tmp_path / "kernels.so"
    for sources in (sorted(folder.glob("*.S")), [folder / "curve25519_x25519.S"]):
        done = subprocess.run(
            [*cc, "-shared", *sources, "-o", library], capture_output=True, text=True, check=True
        )
        assert done.stderr == ""
    with library.open("rb") as file:
        [stack] = [s for s in ELFFile(file).iter_segments() if s["p_type"] == "PT_GNU_STACK"]
        assert stack["p_flags"] & 1 == 0
    (tmp_path / "use.c").write_text(
        '#include "forge25519_kernels.h"\nvoid f(uint64_t *x) { curve25519_x25519(x, x, x); }\n'
    )
    subprocess.run(
        [*cc, "-Wall", "-Werror", f"-I{folder}", "-c", tmp_path / "use.c", "-o", tmp_path / "use.o"],
        check=True,
    )


@pytest.mark.parametrize("name", COMMITTED)
def test_code_opens_with_a_landing_pad_and_text_holds_no_data(name):
    for path in (ROOT / "out" / name).glob("*.S"):
        text = path.read_text().partition(".text")[2].partition(".section")[0]
        assert re.search(r"\.cfi_startproc\s+(endbr64|hint #34)", text)
        assert not re.search(r"\.(quad|long|byte|asci)", text)
