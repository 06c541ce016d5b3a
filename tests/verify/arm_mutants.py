"""What the mutation campaign needs to know about Arm64: how to spoil an instruction, and run the result."""

import re

import arm_support

from forge25519.bench.native import Word
from forge25519.verify.comparison import assemble
from forge25519.verify.field import join, saturated

PAIRS = """add:sub adds:subs madd:msub mul:umulh and:orr bic:and lsl:lsr asr:lsr ubfx:sbfx bfi:bfxil cneg:cinv
cset:csetm csel:csinc cmp:cmn umull:umlal umlal:umlal2 usra:ushr shl:sli zip1:zip2 uzp1:uzp2 trn1:trn2 bit:bif
bsl:bit eor:orr"""
NEIGHBOURS = {
    "dropped carry": {"adc": "add", "adcs": "adds", "sbc": "sub", "sbcs": "subs"},
    "stale flags": {"adds": "add", "adcs": "adc", "subs": "sub", "sbcs": "sbc"},
    "wrong operation": {
        old: new for pair in PAIRS.split() for old, new in (pair.split(":"), pair.split(":")[::-1])
    },
}
OPPOSITES = {"lo": "hs", "hs": "lo", "eq": "ne", "ne": "eq", "mi": "pl", "pl": "mi", "lt": "ge", "ge": "lt"}
VECTOR_PREFIXES = (
    "uml",
    "umull v",
    "usra",
    "ushr",
    "shl",
    "mul v",
    "xtn",
    "zip",
    "uzp",
    "trn",
    "mov v",
    "bi",
)
DISTANCE_SHIFTS = {274: 0, 275: 12}  # by relocation: adr and adrp
LOW_SHIFTS = {277: 0, 278: 0, 284: 1, 285: 2, 286: 3, 299: 4}  # and :lo12: in an add, or in each size of load
NOP = b"\0"  # never needed, as every instruction has the same size


def edits(text, random):
    """(kind, new text) for each way of spoiling one instruction."""
    mnemonic, _, operands = text.partition(" ")
    if re.fullmatch(r"b(\..*|ti)?|[ct]bn?z|adrp?|ret|nop", mnemonic):
        return
    for kind, table in NEIGHBOURS.items():
        if mnemonic in table:
            yield kind, f"{table[mnemonic]} {operands}"
    if (condition := operands.rpartition(" ")[2]) in OPPOSITES:
        yield "wrong condition", text.removesuffix(condition) + OPPOSITES[condition]
    for kind, pattern, change in (
        ("swapped register", r"(?<=\b[xw])\d+", lambda old: random.choice([*range(18), *range(19, 31)])),
        ("swapped vector", r"(?<=\b[vqds])\d+", lambda old: random.randrange(32)),
        ("wrong lane", r"(?<=\[)\d(?=\])", lambda old: old ^ 1),
        ("wrong offset", r"(?<=#)-?\w+(?=\])", lambda old: old + random.choice((-16, 16))),
        ("wrong constant", r"(?<=#)-?\w+(?=,|$)", lambda old: old ^ 1 << random.randrange(3)),
    ):
        if found := list(re.finditer(pattern, text)):
            old = random.choice(found)
            yield kind, f"{text[: old.start()]}{change(int(old[0], 0))}{text[old.end() :]}"
    yield "dropped instruction", "mov x0, x0"


def encode(text):
    return assemble(text + "\n", "aarch64")


def can_run(features):
    return not features


def link(function):
    """The function as a routine on lists of words, with each section of constants on a page of its own."""
    image, starts = bytearray(function.code), {}
    for section in function.constants:
        image += bytes(-len(image) % 4096)
        starts[section] = len(image)
        image += section.data
    for each in function.relocations:
        address, word = starts[each.target] + each.addend, image[each.offset : each.offset + 4]
        if each.kind in DISTANCE_SHIFTS:
            distance = (address >> DISTANCE_SHIFTS[each.kind]) - (each.offset >> DISTANCE_SHIFTS[each.kind])
            field = distance % 4 << 29 | distance >> 2 << 5
        else:
            field = address % 4096 >> LOW_SHIFTS[each.kind] << 10
        image[each.offset : each.offset + 4] = (int.from_bytes(word, "little") | field).to_bytes(4, "little")
    routine = arm_support.Routine(bytes(image))
    return lambda *inputs: saturated().split(
        routine(*(Word(words) if isinstance(words, int) else join(words, 64) for words in inputs))
    )
