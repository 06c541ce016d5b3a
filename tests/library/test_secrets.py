"""No branch or address in the linked library depends on a secret, and no secret stays behind."""

import ctypes
from functools import cache
from pathlib import Path
from random import Random

import arm_steps
import pytest
import x86_steps
from arm_support import TOOLCHAIN
from library_cases import edge_cases
from library_support import OUT, built, choices, force, forced
from native_support import needs_x86
from tracking import Leak, follow

from forge25519.bench.cases import Case, Layout, Output, batch_of
from forge25519.bench.native import Library, load
from forge25519.gen import library
from forge25519.gen.files import install
from forge25519.gen.variants import Variant, read_variants
from forge25519.verify.toolchain import FREESTANDING_C

PLANTED = Path(__file__).with_name("planted.c")
# Messages count as secret too: all arguments do but a batch's lengths.
LENGTHS_AT = {"forge25519_ed25519_sign_batch": 2}
SIGNING = ["ed25519_sign"]
SINGLE = ["x25519", "x25519_base", "ed25519_keypair", *SIGNING]
BATCHED = ["x25519", "x25519_base", *SIGNING]


def track(run, symbol, case, result):
    """`run(symbol, layout)` gives the steps of the call."""
    layout, secret, owned = Layout([case]), set(), set()
    for place, (argument, word) in enumerate(zip(case.arguments, layout.rows[0], strict=True)):
        if isinstance(argument, tuple):
            pointers = ctypes.string_at(word, 8 * len(argument))
            for n, message in enumerate(argument):
                start = int.from_bytes(pointers[8 * n : 8 * n + 8], "little")
                secret.update(range(start, start + len(message)))
        elif isinstance(argument, bytes) and place != LENGTHS_AT.get(symbol):
            (owned if isinstance(argument, Output) else secret).update(range(word, word + len(argument)))
    owned |= secret
    outputs = owned - secret
    follow(run(symbol, layout), secret)
    assert outputs <= secret, "the tracker lost the secret"
    left = secret - owned - (result if case.status is not None else {*x86_steps.FLAGS, "flags"})
    if registers := sorted(place for place in left if isinstance(place, str)):
        raise Leak(f"a secret stays in {', '.join(registers)}")
    if left:
        raise Leak(f"{len(left)} secret bytes stay in memory")


def on_x86(loaded):
    def run(symbol, layout):
        return x86_steps.steps(loaded.address(symbol), layout.rows[0])

    return lambda symbol, case: track(run, symbol, case, x86_steps.RESULT)


def on_arm(program, name=None):
    def run(symbol, layout):
        program.call(symbol, layout.rows[0], layout.memory)
        return program.steps()

    if name:
        text = Layout([Case((f"{name}\0".encode(),))])
        assert program.call("forge25519_force", text.rows[0], text.memory) == 1
    return lambda symbol, case: track(run, symbol, case, arm_steps.RESULT)


@cache
def arm_library():
    return arm_steps.Program(built("aarch64") / library.STATIC_LIBRARY)


def checker(isa, name):
    return on_arm(arm_library(), name) if isa == "aarch64" else on_x86(forced(name))


def single(call):
    """For signing, a length at which a block lies whole in the message, and the padding takes two."""
    cases = edge_cases()[call]
    return next(case for case in cases if case.arguments[2] == 209) if call in SIGNING else cases[-1]


def every_choice(calls):
    """The hash matters only to Ed25519."""
    return [
        pytest.param(isa, name, call, marks=[needs_x86] * (isa == "x86-64"))
        for isa in ("x86-64", "aarch64")
        for name in choices(isa)
        for call in calls
        if call.startswith("ed") or not name.startswith("sha512")
    ]


@pytest.mark.peers
@pytest.mark.parametrize(("isa", "name", "call"), every_choice(SINGLE))
def test_single_calls(isa, name, call):
    checker(isa, name)(f"forge25519_{call}", single(call))


@pytest.mark.peers
@pytest.mark.parametrize("call", BATCHED)
@pytest.mark.parametrize(
    ("isa", "name", "size"),
    [
        *(pytest.param("x86-64", "ifma", size, marks=needs_x86) for size in (2, 5, 17)),
        pytest.param("x86-64", "adx", 2, marks=needs_x86),
        ("aarch64", "neoverse-v1", 2),
    ],
)
def test_batches(isa, name, size, call):
    cases = edge_cases()[call][:32]
    checker(isa, name)(f"forge25519_{call}_batch", batch_of(Random(size).choices(cases, k=size), cases[0]))


@pytest.fixture(scope="module", params=[pytest.param("x86-64", marks=needs_x86), "aarch64"])
def planted(request, tmp_path_factory):
    if request.param == "x86-64":
        return on_x86(load([PLANTED]))
    TOOLCHAIN.compile(PLANTED, compiled := tmp_path_factory.mktemp("planted") / "planted.o", FREESTANDING_C)
    return on_arm(arm_steps.Program(compiled))


@pytest.mark.parametrize(
    ("symbol", "complaint"),
    [
        ("branch", "`[jb].*shows"),
        ("look_up", r"\[.*shows"),
        ("stack", "8 secret bytes"),
        ("vector", "stays in v"),
    ],
)
def test_planted_leaks_are_caught(planted, symbol, complaint):
    case = Case((Output(8), bytes(32)))
    planted("sound", case)
    with pytest.raises(Leak, match=complaint):
        planted(symbol, case)


@needs_x86
def test_signing_passes_and_fails_with_too_shallow_a_wipe(tmp_path, monkeypatch):
    on_x86(forced("x86-64"))("forge25519_ed25519_sign", single("ed25519_sign"))
    monkeypatch.setattr(Variant, "signing_stack", -1200)
    install(tmp_path, library.compile_library(read_variants(OUT, "x86-64")))
    shallow = force(Library(tmp_path / library.SHARED_LIBRARY), "x86-64")
    with pytest.raises(Leak, match="stay in memory"):
        on_x86(shallow)("forge25519_ed25519_sign", single("ed25519_sign"))
