"""Compares every accepted instruction form with this CPU or with an emulator."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from random import Random

from forge25519.verify.arm import forms
from forge25519.verify.arm.decode import decode
from forge25519.verify.arm.processors import Emulator, Native, Processor
from forge25519.verify.arm.snippets import DATA_REGISTERS, INDEX, POINTERS, VECTORS, Snippet, all_snippets
from forge25519.verify.arm.state import FLAGS
from forge25519.verify.arm.syntax import parse
from forge25519.verify.comparison import CELLS, Comparison, SemanticsReport, State, assemble, random_states
from forge25519.verify.forms import Signature
from forge25519.verify.objects import Function
from forge25519.verify.report import Progress, Undecided

SLOT = 32  # bytes for each snippet
WORDS = (
    *(f"cell {at}" for at in range(CELLS)),
    *(f"v{number}.d[{half}]" for number in VECTORS for half in range(2)),
    *DATA_REGISTERS,
    INDEX,
)
FLAG_BITS = {name: 31 - at for at, name in enumerate(FLAGS)}
WIDTHS = dict.fromkeys(WORDS, 64) | dict.fromkeys(FLAGS, 1)
BLOCK = struct.Struct(f"<{len(WORDS) + 1}Q")


def check_semantics(
    *,
    native: bool,
    seed: int = 0,
    variants: int = 3,
    trials: int = 8,
    mnemonics: frozenset[str] | None = None,
    progress: Progress | None = None,
) -> SemanticsReport:
    """Run `variants` choices of operands for each form on `trials` states: on this CPU if `native`.

    The forms that only a linker can complete are left out.
    """
    random = Random(seed)
    return compare(list(all_snippets(random, variants, mnemonics)), native, random, trials, progress)


def compare(
    snippets: Sequence[Snippet], native: bool, random: Random, trials: int, progress: Progress | None = None
) -> SemanticsReport:
    slots = "".join(f"{each.text}; ret\n.org {SLOT * at}\n" for at, each in enumerate(snippets, start=1))
    code = assemble(slots + _trampoline(), "aarch64")
    processor: Processor = Native(code) if native else Emulator(code)

    def run(number: int, state: State) -> State:
        block = BLOCK.pack(*map(state.get, WORDS), sum(state[name] << at for name, at in FLAG_BITS.items()))
        *words, flags = BLOCK.unpack(processor.call(SLOT * len(snippets), block, SLOT * number))
        return dict(zip(WORDS, words, strict=True)) | {
            name: flags >> at & 1 for name, at in FLAG_BITS.items()
        }

    checked: set[Signature] = set()
    mismatches = []
    for number, snippet in enumerate(snippets):
        if progress:
            progress(f"Comparing instructions with {processor.name}", number / len(snippets))
        program = decode(Function(snippet.text, "EM_AARCH64", code[SLOT * number : SLOT * (number + 1)]))
        states = random_states(random, WIDTHS, trials, snippet.public)
        for state in states:
            state[INDEX] = snippet.index % 2**64
        comparison = Comparison(program, WIDTHS, POINTERS, {INDEX, *snippet.public})
        mismatches += comparison.mismatches([(each, run(number, each)) for each in states])
        # The assembler may have chosen another form than the one that was asked for.
        with suppress(Undecided):
            checked.update(parse(each.text)[:2] for each in program.instructions)
    count = len(checked & forms.FORMS.keys())
    return SemanticsReport(count, trials * len(snippets), (), tuple(mismatches), processor.name)


def _trampoline() -> str:
    """f(block, snippet) loads the registers from the block, calls the snippet and stores them again."""
    places = {f"q{number}": WORDS.index(f"v{number}.d[0]") for number in VECTORS}
    places |= {name: WORDS.index(name) for name in (*DATA_REGISTERS, INDEX)}
    moves = [f"{register}, [x19, #{8 * at}]" for register, at in places.items()]
    flags = f"x3, [x19, #{8 * len(WORDS)}]"
    lines = [
        "stp x19, x30, [sp, #-16]!; mov x19, x0; mov x2, x1",
        *(f"add {pointer}, x19, #{4 * CELLS}" for pointer in POINTERS),
        *(f"ldr {move}" for move in moves),
        f"ldr {flags}; msr nzcv, x3; blr x2; mrs x3, nzcv; str {flags}",
        *(f"str {move}" for move in moves),
        "ldp x19, x30, [sp], #16; ret\n",
    ]
    return "\n".join(lines)
