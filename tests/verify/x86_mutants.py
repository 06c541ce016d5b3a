"""What the mutation campaign needs to know about x86-64: how to spoil an instruction, and run the result."""

import ctypes
import re

from forge25519.bench.cpu import host_cpu
from forge25519.verify.x86.silicon import assemble_slots, executable
from forge25519.verify.x86.state import GENERAL

NEIGHBOURS = {
    "dropped carry": {"adc": "add", "sbb": "sub", "adcx": "add", "adox": "add"},
    "wrong operation": {
        "add": "adc",
        "sub": "sbb",
        "adcx": "adox",
        "adox": "adcx",
        "and": "or",
        "or": "xor",
        "shl": "shr",
        "shr": "sar",
        "bts": "btr",
        "btr": "bts",
        "inc": "dec",
        "shld": "shrd",
        "cmovb": "cmovae",
        "cmovae": "cmovb",
        "cmove": "cmovne",
        "cmovne": "cmove",
        "cmovns": "cmovs",
        "vpmadd52luq": "vpmadd52huq",
        "vpmadd52huq": "vpmadd52luq",
        "vpaddq": "vpsubq",
        "vpsubq": "vpaddq",
        "vpsrlq": "vpsllq",
    },
}
REGISTER_FILES = {
    "swapped register": [name for name in GENERAL if name != "rsp"],
    "swapped vector": [f"zmm{number}" for number in range(32)],
    "wrong mask": [f"k{number}" for number in range(1, 8)],
}
VECTOR_PREFIXES = ("v", "k")
NOP = b"\x90"


def edits(text, random):
    """(kind, new text) for each way of spoiling one instruction."""
    mnemonic, _, operands = text.partition(" ")
    if mnemonic[0] == "j" or "rip" in text:
        return
    for kind, table in NEIGHBOURS.items():
        if mnemonic in table:
            yield kind, f"{table[mnemonic]} {operands}"
    for kind, names in REGISTER_FILES.items():
        if found := [match for match in re.finditer(r"\w+", text) if match[0] in names]:
            old = random.choice(found)
            new = random.choice([name for name in names if name != old[0]])
            yield kind, text[: old.start()] + new + text[old.end() :]
    if number := re.search(r"(?<=, )-?(0x[0-9a-f]+|\d+)$", text):
        yield "wrong constant", text[: number.start()] + str(int(number[0], 0) ^ 1 << random.randrange(3))
    if "ptr [" in text:
        yield "wrong offset", text.replace("]", random.choice(("+8]", "-8]")))
    if mnemonic not in ("endbr64", "nop", "ret"):
        yield "dropped instruction", "mov rax, rax"


def encode(text):
    return assemble_slots([text, "ret"], 16)[:16].rstrip(b"\xcc")


def can_run(features):
    return host_cpu().architecture == "x86-64" and set(features) <= host_cpu().features


def link(function):
    """The function as a routine on lists of words, running on this CPU."""
    image, starts = bytearray(function.code), {}
    for section in function.constants:
        image += bytes(-len(image) % 64)
        starts[section] = len(image)
        image += section.data
    for each in function.relocations:
        distance = starts[each.target] + each.addend - each.offset
        image[each.offset : each.offset + 4] = distance.to_bytes(4, "little", signed=True)
    mapping, array = executable(bytes(image)), ctypes.c_uint64 * 4

    def routine(*inputs):
        output, call = array(), ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * (1 + len(inputs)))(mapping[1])
        call(output, *(x if isinstance(x, int) else (ctypes.c_uint64 * len(x))(*x) for x in inputs))
        return list(output)

    return routine
