"""Plants one fault at a time in correct code and counts the verdicts.

    python tests/verify/mutation_campaign.py --kernels 2400 --ladders 90 --vectors 40

The prover is kept from the samples that would give a mutant away, so only its logic can refuse one. Each
mutant that it does prove then runs on this CPU against big integers, and must turn out to be harmless.
"""

import argparse
import ctypes
import re
from collections import Counter
from dataclasses import replace
from random import Random

from subjects import ENGINES, FOREIGN, foreign, ours

from forge25519.bench.cpu import host_cpu
from forge25519.verify.algebra.claims import Prover
from forge25519.verify.api import decode, verify_program
from forge25519.verify.counterexamples import candidates
from forge25519.verify.errors import InputError
from forge25519.verify.field import P, join
from forge25519.verify.report import Verdict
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


def mutants(subject, count, random, prefixes):
    """Up to `count` of (kind, description, function). Sizes are kept, so jumps and hints still apply."""
    program, function = subject.program, subject.program.function
    ends = [each.offset for each in program.instructions[1:]] + [len(function.code)]
    possible = [
        (kind, each, end, text)
        for each, end in zip(program.instructions, ends, strict=True)
        if each.text.startswith(prefixes)
        for kind, text in edits(each.text, random)
    ]
    words = [(section, at) for section in function.constants for at in range(0, len(section.data), 8)]
    possible += [("wrong table entry", section, at, None) for section, at in words]
    random.shuffle(possible)
    for kind, place, end, text in possible:
        mutant = _edit_code(function, place.offset, end, text) if text else _edit_data(function, place, end)
        if mutant and count:
            count -= 1
            yield kind, f"{place.offset:#x}: {place.text} -> {text}" if text else f"constant {end}", mutant
        if not count:
            return


def _edit_code(function, start, end, text):
    try:
        code = assemble_slots([text, "ret"], 16)[:16].rstrip(b"\xcc")
    except InputError:
        return None
    if len(code) > end - start or code == function.code[start:end]:
        return None
    return replace(function, code=function.code[:start] + code.ljust(end - start, NOP) + function.code[end:])


def _edit_data(function, section, at):
    changed = replace(
        section, data=section.data[:at] + bytes([section.data[at] ^ 1]) + section.data[at + 1 :]
    )
    relocations = (
        replace(each, target=changed) if each.target == section else each for each in function.relocations
    )
    return replace(function, relocations=tuple(relocations))


def is_wrong_on_this_cpu(function, contract, trials):
    """Link the bytes by hand and run them on inputs next to carries."""
    image, starts = bytearray(function.code), {}
    for section in function.constants:
        image += bytes(-len(image) % 64)
        starts[section] = len(image)
        image += section.data
    for each in function.relocations:
        distance = starts[each.target] + each.addend - each.offset
        image[each.offset : each.offset + 4] = distance.to_bytes(4, "little", signed=True)
    _pages, address = executable(bytes(image))
    call = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * (1 + len(contract.inputs)))(address)
    array = ctypes.c_uint64 * 4
    for inputs in candidates(contract, trials, seed=1):
        output = array()
        pairs = zip(contract.inputs, inputs, strict=True)
        call(output, *(words[0] if each.by_value else array(*words) for each, words in pairs))
        if not contract.result.admits(output) or [join(output, 64) % P] != contract.expected(inputs):
            return True
    return False


def campaign(subjects, count_each, seed, log=lambda line: None, prefixes=""):
    """Count (kind, outcome). The outcome "WRONGLY PROVED" would be a hole in the verifier."""
    random, tally = Random(seed), Counter()
    for subject in subjects:
        prover = Prover(blind=True)
        for kind, description, function in mutants(subject, count_each, random, prefixes):
            report = verify_program(decode(function), subject.contract, subject.hints, prover=prover)
            outcome = str(report.verdict)
            if report.verdict is Verdict.PROVED:
                trials = 200 if subject.contract.is_x25519 else 3000
                if host_cpu().architecture != "x86-64" or not set(report.features) <= host_cpu().features:
                    outcome = "proved, but this CPU cannot run it"
                elif is_wrong_on_this_cpu(function, subject.contract, trials):
                    outcome = "WRONGLY PROVED"
            tally[kind, outcome] += 1
            log(f"{outcome}: {function.name} {description}")
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", type=int, default=2400, help="at most so many mutants of field kernels")
    parser.add_argument("--ladders", type=int, default=90, help="mutants of the whole X25519")
    parser.add_argument("--vectors", type=int, default=40, help="more, of its vector code and lane tables")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    tally = Counter()
    if options.kernels:
        names = ("bignum_mul_p25519", "bignum_sqr_p25519")
        kernels = [
            *map(foreign, FOREIGN),
            *(ours(model, name) for model in ENGINES[:2] for name in names),
        ]
        tally += campaign(kernels, -(-options.kernels // len(kernels)), options.seed, print)
    if options.ladders:
        ladders = [ours(model, "curve25519_x25519") for model in ENGINES]
        tally += campaign(ladders, -(-options.ladders // len(ladders)), options.seed, print)
    if options.vectors:
        ifma = [ours("zen5", "curve25519_x25519")]
        tally += campaign(ifma, options.vectors, options.seed, print, VECTOR_PREFIXES)
    for (kind, outcome), count in sorted(tally.items()):
        print(f"{kind:20} {outcome:12} {count}")
    raise SystemExit(any(outcome == "WRONGLY PROVED" for _, outcome in tally))


if __name__ == "__main__":
    main()
