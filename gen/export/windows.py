"""The code that fits a System V routine to the Windows x64 ABI, in s2n-bignum's macros."""

import re
from collections.abc import Iterable

from forge25519.gen.isa.x86 import X86

ARGUMENTS = ("rcx", "rdx", "r8", "r9")
_PRESERVED_VECTORS = range(6, 16)
_VECTOR_BYTES = 16  # only the low 128 bits are the caller's


def entry_and_exit(arguments: int, body: Iterable[str]) -> tuple[list[str], list[str]]:
    """One instruction a line. The stack moves by a multiple of 16, so the body finds it aligned as usual."""
    assert arguments <= len(ARGUMENTS), "no routine of s2n-bignum's for 25519 has arguments on the stack"
    used = {int(number) for line in body for number in re.findall(r"\b[xyz]mm(\d+)", line)}
    vectors = [f"xmm{number}" for number in _PRESERVED_VECTORS if number in used]
    entry, leave = ["CFI_PUSH(rdi)", "CFI_PUSH(rsi)"], ["CFI_POP(rsi)", "CFI_POP(rdi)"]
    if vectors:
        slots = [f"({name},{_VECTOR_BYTES * n})" for n, name in enumerate(vectors)]
        size = _VECTOR_BYTES * len(vectors)
        entry += [f"CFI_DEC_RSP({size})", *(f"CFI_STACKSAVEU{slot}" for slot in slots)]
        leave[:0] = [*(f"CFI_STACKLOADU{slot}" for slot in slots), f"CFI_INC_RSP({size})"]
    moves = zip(X86.arguments, ARGUMENTS[:arguments], strict=False)
    return [*entry, *(f"mov {to}, {source}" for to, source in moves)], leave
