"""Plants one fault at a time in correct code and counts the verdicts.

    PYTHONPATH=tests python tests/verify/mutation_campaign.py --kernels 2400 --ladders 90 --vectors 40

The prover is kept from the samples that would give a mutant away, so only its logic can refuse one. Each
mutant that it does prove then runs against big integers, on this CPU or for Arm under Unicorn, and must turn
out to be harmless.
"""

import argparse
from collections import Counter
from dataclasses import replace
from random import Random

import arm_mutants
import x86_mutants
from subjects import ARM_ENGINES, ARM_FOREIGN, ENGINES, FOREIGN, foreign, ours

from forge25519.verify.algebra.claims import Prover
from forge25519.verify.api import decode, verify_program
from forge25519.verify.contracts import KNOWN
from forge25519.verify.counterexamples import candidates
from forge25519.verify.errors import InputError
from forge25519.verify.field import P, join
from forge25519.verify.report import Verdict

ISAS = {"EM_X86_64": x86_mutants, "EM_AARCH64": arm_mutants}
LENGTHS = 20


def mutants(subject, count, random, prefixes):
    """Up to `count` of (kind, description, function). Sizes are kept, so jumps and hints still apply."""
    program, function = subject.program, subject.program.function
    ends = [each.offset for each in program.instructions[1:]] + [len(function.code)]
    possible = [
        (kind, each, end, text)
        for each, end in zip(program.instructions, ends, strict=True)
        if each.text.startswith(prefixes)
        for kind, text in ISAS[function.machine].edits(each.text, random)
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
    isa = ISAS[function.machine]
    try:
        code = isa.encode(text)
    except InputError:
        return None
    if len(code) > end - start or code == function.code[start:end]:
        return None
    return replace(
        function, code=function.code[:start] + code.ljust(end - start, isa.NOP) + function.code[end:]
    )


def _edit_data(function, section, at):
    changed = replace(
        section, data=section.data[:at] + bytes([section.data[at] ^ 1]) + section.data[at + 1 :]
    )
    relocations = (
        replace(each, target=changed) if each.target == section else each for each in function.relocations
    )
    return replace(function, relocations=tuple(relocations))


def is_wrong_when_run(function, contract, trials):
    """Link the bytes by hand and run them on inputs next to carries."""
    routine = ISAS[function.machine].link(function)
    if contract.any_length:
        sized = (contract.of_length(length) for length in range(LENGTHS))
        return any(is_wrong_when_run(function, each, trials // LENGTHS) for each in sized)
    for inputs in candidates(contract, trials, seed=1):
        pairs = zip(contract.inputs, inputs, strict=True)
        output = routine(*(words[0] if each.by_value else words for each, words in pairs))
        value = join(output, 64) % contract.modulus
        if not contract.result.admits(output) or [value] != contract.expected(inputs):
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
                if not ISAS[function.machine].can_run(report.features):
                    outcome = "proved, but this CPU cannot run it"
                elif is_wrong_when_run(function, subject.contract, trials):
                    outcome = "WRONGLY PROVED"
            tally[kind, outcome] += 1
            log(f"{outcome}: {function.name} {description}")
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", type=int, default=2400, help="at most so many mutants of field kernels")
    parser.add_argument("--ladders", type=int, default=90, help="mutants of the whole X25519")
    parser.add_argument("--vectors", type=int, default=40, help="more, of its vector code and lane tables")
    parser.add_argument("--orders", type=int, default=0, help="mutants of the x86-64 routines mod L and 8L")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--isa", choices=("x86-64", "aarch64"), default="x86-64")
    options = parser.parse_args()
    is_arm = options.isa == "aarch64"
    engines, isa = (ARM_ENGINES, arm_mutants) if is_arm else (ENGINES, x86_mutants)
    tally = Counter()
    if options.kernels:
        names = ("bignum_mul_p25519", "bignum_sqr_p25519")
        kernels = [
            *(foreign(name, options.isa) for name in (ARM_FOREIGN if is_arm else FOREIGN)),
            *(ours(model, name) for model in engines[:2] for name in names),
        ]
        tally += campaign(kernels, -(-options.kernels // len(kernels)), options.seed, print)
    if options.ladders:
        ladders = [ours(model, "curve25519_x25519") for model in engines]
        tally += campaign(ladders, -(-options.ladders // len(ladders)), options.seed, print)
    if options.vectors:
        vectorised = [ours(engines[-1], "curve25519_x25519", "ten limbs, three pairs" if is_arm else None)]
        tally += campaign(vectorised, options.vectors, options.seed, print, isa.VECTOR_PREFIXES)
    if options.orders:
        modular = [ours("skylake", name) for name, contract in KNOWN.items() if contract.modulus != P]
        tally += campaign(modular, -(-options.orders // len(modular)), options.seed, print)
    for (kind, outcome), count in sorted(tally.items()):
        print(f"{kind:20} {outcome:12} {count}")
    raise SystemExit(any(outcome == "WRONGLY PROVED" for _, outcome in tally))


if __name__ == "__main__":
    main()
