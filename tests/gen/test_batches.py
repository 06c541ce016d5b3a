"""Kernels of eight items: from the DSL to proved code, the refusal to mix lanes, and the theorems."""

import ctypes
import re
from functools import cache
from random import Random

import pytest
from gen_support import COMMITTED, ROOT, P, arguments, model, require_runnable

from forge25519.bench import native
from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import BATCHES
from forge25519.gen.dsl import (
    U256,
    Fe,
    Returning,
    Word,
    batched,
    invert,
    is_zero,
    kernel,
    lookup,
    repeat,
    select,
)
from forge25519.gen.planning import Planned
from forge25519.gen.proving import prove
from forge25519.gen.source import routine_for
from forge25519.gen.specification import specification
from forge25519.verify.api import verify_file
from forge25519.verify.errors import InputError
from forge25519.verify.report import Undecided, Verdict
from forge25519.verify.specification import load_specification
from forge25519.verify.theorems.registry import THEOREMS
from forge25519.verify.x86.lockstep import MIXES_ITEMS

IFMA_MODELS = [name for name in COMMITTED if "avx512ifma" in model(name).features]
TABLE = [2, 3, 5, P - 7]


@batched
@kernel
def walk(k: U256, a: Fe):
    def step(t, x):
        return (select(k[t], x * a, x - lookup(TABLE, [k[t + 63], k[200]])),)

    [x] = repeat(range(2), step, a)
    return Returning(x, select(is_zero(a), 0, 1))


def on_integers(k, a):
    x = a
    for t in range(2):
        x = x * a if k >> t & 1 else x - TABLE[(k >> t + 63 & 1) + 2 * (k >> 200 & 1)]
    return [x % P, int(a % P != 0)]


@cache
def proved(name):
    candidate = Candidate.build(routine_for(walk), model(name), {}, {})
    return prove(Planned(candidate, candidate.plan(0)), name)


def written(folder, name="zen5"):
    for file, content in proved(name).files.items():
        (folder / file).write_bytes(content)
    return folder / "walk_x8.S"


def plant(path, pattern, replacement):
    text, found = re.subn(pattern, replacement, path.read_text(), count=1)
    assert found
    path.write_text(text)


def run(path, parameters, items, outputs, returns=False):
    """Each item's results, then its return value. Inputs whose `place` is 0 start an argument."""
    width, arrays = len(items), []
    for place, column in zip(parameters, zip(*items, strict=True), strict=True):
        arrays += [[]] * (place.place == 0)
        arrays[-1] += [number >> 64 * n & 2**64 - 1 for n in range(4) for number in column]
    given = [(ctypes.c_uint64 * len(words))(*words) for words in arrays]
    out = (ctypes.c_uint64 * (width * (4 * outputs + returns)))()
    with native.load([path]) as library:
        library.function(path.stem)(*map(ctypes.addressof, (out, *given)))
    return [
        [sum(word << 64 * n for n, word in enumerate(words[at : at + 4])) for at in range(0, len(words), 4)]
        for words in (out[item::width] for item in range(width))
    ]


@pytest.mark.parametrize("name", IFMA_MODELS)
def test_a_formula_is_proved_for_each_item(name):
    statements = " ".join(proved(name).entry.proved)
    assert "each of 8 items, and none depends on another's" in statements
    assert "leaves nothing" in statements


@pytest.mark.parametrize("name", IFMA_MODELS)
def test_each_lane_agrees_with_integers(name, tmp_path):
    require_runnable(model(name))
    items = [*arguments(walk, 28), [5, 0], [2**64, P], [2**200, 2 * P]]
    for start in range(0, len(items), 8):
        group = items[start : start + 8]
        found = run(written(tmp_path, name), walk.parameters, group, 1, returns=True)
        assert found == [on_integers(*item) for item in group]


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r"vpaddq (zmm\d+, zmm\d+, zmm\d+)", r"vpermq \1"),
        (r"vpaddq (zmm\d+), (zmm\d+, zmm\d+)", r"vpaddq \1{k1}, \2"),
        (r"vpaddq zmm(\d+), zmm(\d+), zmm(\d+)", r"vpaddq ymm\1, ymm\2, ymm\3"),
        (r"vpsrlq (zmm\d+), (zmm\d+), \d+", r"vpermq \1, \2, 57"),
        (r"vmovdqu64 (zmm\d+), zmmword ptr \[rsi\+64\]", r"vmovdqu64 \1, zmmword ptr [rsi+72]"),
        (r"vmovdqu64 (zmm\d+), zmmword ptr \[rsi\+64\]", r"vpbroadcastq \1, qword ptr [rsi+64]"),
        (r"vmovdqu64 zmmword ptr \[(\w+)\+64\]", r"vmovdqu64 zmmword ptr [\1+56]"),
        (r"endbr64", r"mov rax, qword ptr [rdx+8]"),
    ],
    ids=["permute", "mask", "half", "rotate", "skewed-load", "broadcast", "skewed-store", "scalar-load"],
)
def test_code_that_could_mix_items_is_refused(pattern, replacement, tmp_path):
    plant(source := written(tmp_path), pattern, replacement)
    report = verify_file(source)
    assert report.verdict is Verdict.UNDECIDED
    assert MIXES_ITEMS in report.reason


def test_a_constant_that_differs_in_one_lane_is_refused(tmp_path):
    mask = f"0x0*{2**51 - 1:x}"
    plant(source := written(tmp_path), f"({mask}, ){mask}", r"\g<1>1")
    report = verify_file(source)
    assert report.verdict is Verdict.UNDECIDED
    assert "all 8 items alike" in report.reason


@pytest.mark.parametrize(
    ("suffix", "pattern", "replacement"),
    [
        (".S", "vpmadd52huq", "vpmadd52luq"),
        (".S", "vpsubq", "vpaddq"),
        (".spec.json", r"(\w+) \* a", r"\1 * \1"),
        (".spec.json", r"k\[200\]", "k[201]"),
        (".spec.json", '"last": 1', '"last": 2'),
        (".spec.json", ", 0, 1", ", 0, 2"),
    ],
)
def test_code_and_a_specification_that_differ_are_refuted(suffix, pattern, replacement, tmp_path):
    plant(written(tmp_path).with_suffix(suffix), pattern, replacement)
    assert verify_file(tmp_path / "walk_x8.S").verdict is Verdict.REFUTED


def test_what_a_batch_cannot_do_is_explained():
    def scaled(a: Fe, c: Word):
        return a * c

    def inverse(a: Fe):
        return invert(a)

    for argument, message in (
        (inverse, "above @kernel"),
        (walk, "of one item"),
        (kernel(inverse), "return the denominator"),
        (kernel(scaled), "takes a Word"),
    ):
        with pytest.raises(TypeError, match=message):
            batched(argument)
    with pytest.raises(InputError, match="IFMA"):
        Candidate.build(routine_for(walk), model("skylake"), {}, {})


def specification_of(symbol, folder):
    path = folder / f"{symbol}.spec.json"
    path.write_text(specification(BATCHES[symbol].kernel))
    return path


@pytest.mark.parametrize("symbol", ["bignum_mul_p25519_x8", "bignum_inv16_p25519", "curve25519_x25519_x8"])
def test_the_specification_meets_its_theorem(symbol, tmp_path):
    THEOREMS[symbol].check(load_specification(specification_of(symbol, tmp_path)))


@pytest.mark.parametrize(
    ("symbol", "pattern", "replacement"),
    [
        ("bignum_mul_p25519_x8", r" \* ", " + "),
        ("bignum_mul_p25519_x8", '"items": 8', '"items": 1'),
        ("bignum_inv16_p25519", r"ite\((\w+), 1, ", r"ite(\1, 0, "),
        ("bignum_inv16_p25519", r"ite\((\w+), 0, ", r"ite(\1, 1, "),
        ("bignum_inv16_p25519", r"inv\((\w+)\)", r"\1"),
        ("curve25519_x25519_x8", "121666", "121665"),
        ("curve25519_x25519_x8", '"last": 3', '"last": 4'),
        ("curve25519_x25519_x8", r'("outputs": \[\s*)("\w+"),\s*("\w+")', r"\1\3, \2"),
    ],
)
def test_a_faulty_specification_fails_its_theorem(symbol, pattern, replacement, tmp_path):
    plant(path := specification_of(symbol, tmp_path), pattern, replacement)
    with pytest.raises(Undecided):
        THEOREMS[symbol].check(load_specification(path))


@pytest.mark.parametrize("name", IFMA_MODELS)
@pytest.mark.parametrize("symbol", BATCHES)
def test_the_committed_kernels_meet_their_theorems_on_this_cpu(name, symbol):
    require_runnable(model(name))
    theorem, random = THEOREMS[symbol], Random(8)
    items = [theorem.sample(random) for _ in range(theorem.items)]
    path = ROOT / "out" / name / f"{symbol}.S"
    found = run(path, theorem.inputs, items, theorem.outputs, theorem.returns)
    assert all(map(theorem.holds_at, items, found))
