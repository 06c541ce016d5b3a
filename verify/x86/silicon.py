"""Compares every accepted instruction form with this CPU, on numbers and through the prover's equations."""

import ctypes
import mmap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from forge25519.verify.algebra.lowering import Lowering
from forge25519.verify.machine import Program
from forge25519.verify.memory import Pointer, Region, Role
from forge25519.verify.objects import Function, load_function
from forge25519.verify.report import Progress, ProofStopped
from forge25519.verify.terms import ConcretePool, Pool, Word
from forge25519.verify.toolchain import Toolchain
from forge25519.verify.x86.decode import decode
from forge25519.verify.x86.snippets import (
    DATA_REGISTERS,
    MASK_REGISTERS,
    Snippet,
    all_snippets,
    vector_numbers,
)
from forge25519.verify.x86.state import X86

SLOT = 32  # bytes for each snippet
FLAG_BITS = {"cf": 0, "zf": 6, "sf": 7, "of": 11}
CELLS = 48  # of scratch memory, with rsi at the middle
State = dict[str, int]


@dataclass(frozen=True)
class SemanticsReport:
    """`skipped` lists the forms that this CPU lacks; each mismatch names an instruction and what differed."""

    forms: int
    runs: int
    skipped: tuple[str, ...]
    mismatches: tuple[str, ...]

    def __str__(self) -> str:
        summary = f"{self.forms} instruction forms, {self.runs:,} runs, {len(self.mismatches)} mismatches"
        skipped = f"; {len(self.skipped)} forms need features that this CPU lacks" if self.skipped else ""
        return "\n".join([*self.mismatches, summary + skipped])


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
        states = [
            {name: _operand(random, width) for name, width in cpu.widths.items()} for _ in range(trials)
        ]
        for state in states:
            state["rdi"] = snippet.index % 2**64
            state.update((name, states[0][name]) for name in state if name in snippet.public)
        try:
            differences = _differences(
                program, snippet, cpu.widths, [(each, cpu.run(number, each)) for each in states]
            )
            mismatches += [f"{snippet.text}: {each}" for each in islice(differences, 1)]
        except ProofStopped as stop:
            mismatches.append(f"{snippet.text}: {stop}")
        checked.add(snippet.form)
        runs += trials
    names = sorted(f"{mnemonic} {', '.join(kinds)}" for mnemonic, kinds in skipped - checked)
    return SemanticsReport(len(checked), runs, tuple(names), tuple(mismatches))


def assemble_slots(lines: list[str], slot: int = SLOT) -> bytes:
    """Assemble each line of Intel syntax at its own multiple of `slot`, padded with int3."""
    body = "".join(f"{line}\n.org {slot * (number + 1)}, 0xcc\n" for number, line in enumerate(lines))
    with TemporaryDirectory() as folder:
        source = Path(folder, "slots.S")
        source.write_text(f".intel_syntax noprefix\nslots:\n{body}", "utf-8")
        return load_function(source, "slots", Toolchain()).code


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


def _operand(random: Random, width: int) -> int:
    if random.getrandbits(1):
        return random.getrandbits(width)
    return ((1 << random.choice((7, 8, 15, 16, 31, 32, 52, 63, 64, 64))) + random.choice((-1, 0, 1))) % (
        1 << width
    )


def _differences(
    program: Program, snippet: Snippet, widths: Mapping[str, int], runs: list[tuple[State, State]]
) -> Iterator[str]:
    pool, lowering = Pool(), Lowering()
    public = {"rdi", *snippet.public}
    symbols = {
        name: runs[0][0][name] if name in public else pool.symbol(name, widths[name]) for name in widths
    }
    final = _emulate(program, pool, symbols)
    changed = {name: word for name, word in final.items() if word != symbols[name]}
    values = dict(zip(changed, lowering.lower(changed.values()), strict=True))
    leaves = {
        name: lowering.lower([word])[0].poly.variables for name, word in symbols.items() if word in lowering
    }
    system = lowering.system

    for before, after in runs:
        for name, word in _emulate(program, ConcretePool(), before).items():
            if word != after[name]:
                yield f"{name} is {after[name]:#x} on the CPU but not on numbers"
        point = system.complete((variable, before[name]) for name in leaves for variable in leaves[name])
        for name in final:
            poly, low, high = values[name] if name in values else (None, before[name], before[name])
            if not low <= after[name] <= high or (poly is not None and poly.at(point) != after[name]):
                yield f"{name} is {after[name]:#x} on the CPU but not in the equations"
        if not system.admits(point):
            yield "the CPU's values break an interval or an equation"


def _emulate(program: Program, pool: Pool, state: Mapping[str, Word]) -> dict[str, Word]:
    """The state after the snippet, without the flags that it leaves undefined."""
    cpu = X86(program, pool, overlap=False)
    scratch = Region("the scratch memory", Role.OUTPUT, 0, 8 * CELLS, alignment=64)
    scratch.fill([state[f"cell {at}"] for at in range(CELLS)])
    cpu.registers["rsi"] = Pointer(pool, scratch, 4 * CELLS)
    cpu.flags = {name: state[name] for name in FLAG_BITS}
    registers = [name for name in state if cpu.peek_register(name) is not None]
    for name in registers:
        cpu.poke_register(name, state[name])
    cpu.run()
    after = {name: cpu.peek_register(name) or 0 for name in registers}
    after.update((f"cell {at // 8}", word) for at, word in scratch.cells.items())
    return after | {name: cpu.flag(name) for name in FLAG_BITS if cpu.flags[name] is not None}
