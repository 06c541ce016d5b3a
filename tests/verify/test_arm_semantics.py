"""The Arm64 semantics against this CPU if it is one, and otherwise against Unicorn."""

import re
from random import Random

import arm_support
import pytest
from subjects import write_function

from forge25519.bench.cpu import host_cpu
from forge25519.bench.native import Word
from forge25519.verify.api import decode, verify_file
from forge25519.verify.arm import silicon, snippets
from forge25519.verify.arm.forms import FORMS
from forge25519.verify.comparison import assemble
from forge25519.verify.objects import Function
from forge25519.verify.report import Verdict

NATIVE = host_cpu().architecture == "aarch64"
COPY = "ldp q0, q1, [x1]; stp q0, q1, [x0]"


def test_every_form_agrees_with_a_processor():
    report = silicon.check_semantics(native=NATIVE, trials=6)
    assert report.mismatches == ()
    assert report.forms == sum(not snippets.LINKED_KINDS.intersection(kinds) for _, kinds in FORMS)


@pytest.mark.parametrize(
    ("mnemonic", "mistaken_for", "kinds"),
    [
        ("sbcs", "sbc", ("r64", "r64", "r64")),
        ("ccmp", "ccmn", ("r64", "r64", "i", "c")),
        ("umlal2", "umull2", ("2d", "4s", "s[]")),
        ("zip1", "trn1", ("4s", "4s", "4s")),
        ("ldrh", "ldrb", ("r32", "m")),
        ("b.hi", "b.hs", ("i",)),
    ],
)
def test_wrong_semantics_are_noticed(monkeypatch, mnemonic, mistaken_for, kinds):
    monkeypatch.setitem(FORMS, (mnemonic, kinds), FORMS[mistaken_for, kinds])
    report = silicon.check_semantics(native=NATIVE, mnemonics=frozenset([mnemonic]))
    assert report.mismatches
    assert all(mnemonic in each for each in report.mismatches)


def is_self_contained(text):
    """Whether an instruction neither jumps nor leaves the registers that the comparison fills."""
    general, vectors = (re.findall(rf"\b[{letters}](\d+)", text) for letters in ("xw", "vqds"))
    return (
        not re.search(r"sp\b|, \[|^(b|b\..*|[ct]bn?z|.div) ", text)
        and {f"x{number}" for number in general} <= {*snippets.DATA_REGISTERS}
        and {*map(int, vectors)} <= {*snippets.VECTORS}
    )


def test_neighbouring_encodings_mean_what_their_text_says():
    """An assembler picks one encoding of each text; flipping bits reaches others, and rare aliases."""
    random = Random(1)
    texts = [each.text for each in snippets.all_snippets(random, 1, None) if ";" not in each.text]
    code = assemble("\n".join(texts), "aarch64")
    words = [int.from_bytes(code[at : at + 4], "little") for at in range(0, len(code), 4)]
    flipped = sorted({word ^ 1 << random.randrange(10, 32) for word in words * 4})
    function = Function("f", "EM_AARCH64", b"".join(word.to_bytes(4, "little") for word in flipped))
    usable = [
        snippets.Snippet(f".inst {word:#x} /* {each.text} */")
        for word, each in zip(flipped, decode(function).instructions, strict=True)
        if each.operands and is_self_contained(each.text)
    ]
    assert len(usable) > 500
    assert silicon.compare(usable, NATIVE, random, trials=3).mismatches == ()


@pytest.mark.parametrize(
    "load",
    [
        "adrp x1, table; add x1, x1, :lo12:table; ldp q0, q1, [x1]",
        "adr x1, table; ldp q0, q1, [x1]",
        "adrp x1, table; ldr q0, [x1, :lo12:table]; ldr d1, [x1, :lo12:table+16]; "
        "ldrb w2, [x1, :lo12:table+24]; mov v1.d[1], x2",
    ],
)
def test_constants_are_found_where_a_linker_puts_them(tmp_path, load):
    data = ".section .rodata\n.balign 32\n.fill 4064, 1, 9\ntable: .quad 1, 2, 3, 4"
    path = write_function(tmp_path, f"{load}; stp q0, q1, [x0]; ret", data, isa="aarch64")
    value = arm_support.load(path)()
    assert value == 1 + (2 << 64) + (3 << 128) + (4 << 192)
    assert verify_file(path, spec=str(value)).verdict is Verdict.PROVED
    assert verify_file(path, spec=str(value + 1)).verdict is Verdict.REFUTED


def test_emulated_calls_can_alias_and_pass_words(tmp_path):
    code = "ldr q0, [x2]; str q0, [x0]; ldr q0, [x2, #16]; mov v0.d[1], x1; str q0, [x0, #16]; ret"
    routine = arm_support.load(write_function(tmp_path, code, isa="aarch64"))
    assert routine(Word(7), 5 + (6 << 128)) == 5 + (6 << 128) + (7 << 192)
    assert routine(Word(7), 5 + (6 << 128), places=(16, 0)) == 5 + (5 << 128) + (7 << 192)


@pytest.mark.parametrize("fault", ["mov x18, #0", "mov x29, #0", "movi d15, #0", "str xzr, [x0, #32]"])
def test_emulated_calls_notice_damage(tmp_path, fault):
    routine = arm_support.load(write_function(tmp_path, f"{COPY}; {fault}; ret", isa="aarch64"))
    with pytest.raises(AssertionError, match="was changed"):
        routine(1)
