"""Compares every accepted instruction form with this CPU, on numbers and through the prover's equations."""

import ctypes
import mmap
from random import Random

from forge25519.verify.comparison import CELLS, Comparison, SemanticsReport, State, assemble, random_states
from forge25519.verify.objects import Function
from forge25519.verify.report import Progress
from forge25519.verify.x86.decode import decode
from forge25519.verify.x86.snippets import (
    DATA_REGISTERS,
    MASK_REGISTERS,
    all_snippets,
    vector_numbers,
)

SLOT = 32  # bytes for each snippet
FLAG_BITS = {"cf": 0, "zf": 6, "sf": 7, "of": 11}


def check_semantics(
    features: frozenset[str],
    *,
    seed: int = 0,
    variants: int = 3,
    trials: int = 8,
    mnemonics: frozenset[str] | None = None,
    progress: Progress | None = None,
) -> SemanticsReport:
    """Run `variants` choices of operands for each form on `trials` states. `features` are this CPU's."""
    random = Random(seed)
    lanes = 8 if "avx512f" in features else 4 if "avx" in features else 2
    snippets = [each for each in all_snippets(random, variants) if each.form[0] in (mnemonics or each.form)]
    code = assemble_slots([each.text + "; ret" for each in snippets])
    cpu = _Cpu(code, lanes)
    checked, skipped, mismatches, runs = set(), set(), [], 0
    for number, snippet in enumerate(snippets):
        if progress:
            progress("Comparing instructions with this CPU", number / len(snippets))
        program = decode(Function(snippet.text, "EM_X86_64", code[SLOT * number : SLOT * (number + 1)]))
        if any(not each.features <= features for each in program.instructions):
            skipped.add(snippet.form)
            continue
        states = random_states(random, cpu.widths, trials, snippet.public)
        for state in states:
            state["rdi"] = snippet.index % 2**64
        comparison = Comparison(program, cpu.widths, ["rsi"], {"rdi", *snippet.public})
        mismatches += comparison.mismatches([(each, cpu.run(number, each)) for each in states])
        checked.add(snippet.form)
        runs += trials
    names = sorted(f"{mnemonic} {', '.join(kinds)}" for mnemonic, kinds in skipped - checked)
    return SemanticsReport(len(checked), runs, tuple(names), tuple(mismatches))


def assemble_slots(lines: list[str], slot: int = SLOT) -> bytes:
    """Assemble each line of Intel syntax at its own multiple of `slot`, padded with int3."""
    body = "".join(f"{line}\n.org {slot * (number + 1)}, 0xcc\n" for number, line in enumerate(lines))
    return assemble(f".intel_syntax noprefix\n{body}", "x86-64")


def executable(code: bytes) -> tuple[mmap.mmap, int]:
    """A mapping that holds the code for as long as it is kept, and its address."""
    pages = mmap.mmap(-1, len(code), prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    pages.write(code)
    return pages, ctypes.addressof(ctypes.c_char.from_buffer(pages))


class _Cpu:
    """Loads a state into the real registers, calls a snippet and reads the state back."""

    def __init__(self, code: bytes, lanes: int) -> None:
        vectors = [number for number in vector_numbers(evex=True) if lanes == 8 or number < 16]
        self.widths = {f"cell {at}": 64 for at in range(CELLS)}
        letter, move = {8: ("z", "vmovdqu64"), 4: ("y", "vmovdqu"), 2: ("x", "movdqu")}[lanes]
        moves = []
        for number in vectors:
            moves.append((move, f"{letter}mm{number}", 8 * len(self.widths)))
            self.widths.update((f"zmm{number}[{lane}]", 64) for lane in range(lanes))
        for name in (*DATA_REGISTERS, "rdi", *(MASK_REGISTERS if lanes == 8 else ())):
            moves.append(("kmovw" if name in MASK_REGISTERS else "mov", name, 8 * len(self.widths)))
            self.widths[name] = 16 if name in MASK_REGISTERS else 64
        self._words = list(self.widths)
        self.widths.update(dict.fromkeys(FLAG_BITS, 1))

        flags = f"qword ptr [rbx + {8 * len(self._words)}]"
        trampoline = [
            f"push rbx; push r12; mov rbx, rdi; mov r12, rsi; lea rsi, [rbx + {4 * CELLS}]",
            *(f"{move} {register}, [rbx + {at}]" for move, register, at in moves),
            f"push {flags}; popfq; call r12; pushfq; pop {flags}",
            *(f"{move} [rbx + {at}], {register}" for move, register, at in moves),
            "pop r12; pop rbx; ret",
        ]
        self._pages, self._base = executable(code + assemble_slots(["; ".join(trampoline)], 1024))
        self._call = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(self._base + len(code))
        self._block = (ctypes.c_uint64 * (len(self._words) + 1)).from_buffer(mmap.mmap(-1, mmap.PAGESIZE))

    def run(self, number: int, state: State) -> State:
        flags = sum(state[name] << bit for name, bit in FLAG_BITS.items())
        self._block[:] = [*(state[name] for name in self._words), flags]
        self._call(ctypes.addressof(self._block), self._base + SLOT * number)
        *words, flags = self._block
        after = dict(zip(self._words, words, strict=True))
        return after | {name: flags >> bit & 1 for name, bit in FLAG_BITS.items()}
