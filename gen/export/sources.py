"""Renders candidates as a file in s2n-bignum's conventions: its banner, macros, labels and unwind data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from forge25519.gen.candidate import Candidate
from forge25519.gen.emit import code, contract, render
from forge25519.gen.export import syntax, windows
from forge25519.gen.export.trees import ARM64, ATT, INTEL, Declaration
from forge25519.gen.ir import Block
from forge25519.gen.proving import side_files

MARK = "Exported by forge25519"

# Our stack moves with their unwind directives, and the macro that stands for each.
_MACROS = {
    r"push (\w+)\n\.cfi_adjust_cfa_offset 8\n\.cfi_rel_offset \1, 0": r"CFI_PUSH(\1)",
    r"pop (\w+)\n\.cfi_adjust_cfa_offset -8\n\.cfi_restore \1": r"CFI_POP(\1)",
    r"sub rsp, (\d+)\n\.cfi_adjust_cfa_offset \1": r"CFI_DEC_RSP(\1)",
    r"add rsp, (\d+)\n\.cfi_adjust_cfa_offset -\1": r"CFI_INC_RSP(\1)",
    r"stp (\w+), (\w+), \[sp, #-16\]!(\n\.cfi_.*){3}": r"CFI_PUSH2(\1,\2)",
    r"ldp (\w+), (\w+), \[sp\], #16(\n\.cfi_.*){3}": r"CFI_POP2(\1,\2)",
    r"str (x\d+), \[sp, #-16\]!(\n\.cfi_.*){2}": r"CFI_PUSH1Z(\1)",
    r"ldr (x\d+), \[sp\], #16(\n\.cfi_.*){2}": r"CFI_POP1Z(\1)",
    r"sub sp, sp, #(\d+)\n\.cfi_adjust_cfa_offset \1": r"CFI_DEC_SP(\1)",
    r"add sp, sp, #(\d+)\n\.cfi_adjust_cfa_offset -\1": r"CFI_INC_SP(\1)",
}


class Line(NamedTuple):
    """An instruction, the field operation that it serves, and its Mach-O spelling if that differs."""

    text: str
    note: str
    macho: str | None


@dataclass(frozen=True)
class Body:
    """One function of a file: a candidate under its names. `origin` says how the schedule came about."""

    candidate: Candidate
    declarations: tuple[Declaration, ...]
    origin: str
    is_optional: bool = False  # left out of the builds that have no AVX-512

    @property
    def symbol(self) -> str:
        return self.declarations[0].name

    @property
    def is_x86(self) -> bool:
        return self.candidate.model.isa == "x86-64"

    def windows(self) -> tuple[list[str], list[str]]:
        """What the Windows ABI adds on entry and on exit."""
        texts = (line.text for _, _, lines in self.sections for line in lines)
        return windows.entry_and_exit(len(self.declarations[0].parameters), texts)

    def side_files(self, path: Path, windows: bool) -> dict[str, bytes]:
        """What the verifier needs for this function in a file of that name."""
        return side_files(self.candidate, path, len(self.windows()[0]) if windows else 0)

    def frame(self) -> dict[str, list[str]]:
        """The code around the body, less the landing pad and the return, which are the tree's macros."""
        candidate = self.candidate
        frame = candidate.model.instruction_set.frame(candidate.listing, wipe=candidate.routine.top_level)
        entry, leave = self.windows() if self.is_x86 else ([], [])
        parts = {"prologue": frame.prologue[1:], "wipe": frame.wipe, "epilogue": frame.epilogue[:-1]}
        parts |= {"windows_entry": entry, "windows_exit": leave}
        return {name: [self._spelt(line) for line in _with_macros(lines)] for name, lines in parts.items()}

    @cached_property
    def sections(self) -> list[tuple[Block, bool, list[Line]]]:
        """Each block, whether a branch leads to it, and its code."""
        sections, isa = self.candidate.listing.sections, self.candidate.model.instruction_set
        heads = {section.block.head or section.block.target for section in sections}
        return [
            (each.block, each.block in heads, [self._line(*line) for line in code(each, isa, self.symbol)])
            for each in sections
        ]

    @cached_property
    def tables(self) -> dict[str, list[tuple[int, ...]]]:
        """The rows of read-only data behind each symbol."""
        function = self.candidate.lowered.function
        parts = {f"{self.symbol}_constant": function.constants, f"{self.symbol}_table": function.table}
        return {name: rows for name, rows in parts.items() if rows}

    def _line(self, text: str, note: str) -> Line:
        text = re.sub(r"\.L(\w+)", self._label, self._spelt(text))
        if self.is_x86 or "S2N_BN_SYMBOL" not in text:
            return Line(text, note, None)
        macho = f"{text.replace(':lo12:', '')}@PAGEOFF" if ":lo12:" in text else f"{text}@PAGE"
        return Line(text, note, macho)

    def _label(self, local: re.Match[str]) -> str:
        table = local[1].removesuffix("s")
        return f"S2N_BN_SYMBOL({table})" if table in self.tables else f"L{local[1]}"

    def _spelt(self, line: str) -> str:
        if not line[0].islower():
            return line
        return syntax.intel(line) if self.is_x86 else syntax.columns(line)


def _with_macros(lines: Sequence[str]) -> list[str]:
    text = "\n".join(lines)
    for pattern, macro in _MACROS.items():
        text = re.sub(f"(?m)^{pattern}$", macro, text)
    return text.splitlines()


def _register_map(declaration: Declaration, arguments: Sequence[str], returned: str) -> str:
    pairs = zip(arguments, declaration.arguments, strict=False)
    result = [f"returns {returned.upper()}"] * (declaration.result != "void")
    return ", ".join([*(f"{register.upper()} = {name}" for register, name in pairs), *result])


def source(bodies: Sequence[Body], folder: str, remarks: Sequence[str], for_windows: bool) -> bytes:
    """The .S file for one of s2n-bignum's folders. `remarks` are lines for its banner."""
    candidate, declaration = bodies[0].candidate, bodies[0].declarations[0]
    isa = candidate.model.instruction_set
    abis = {"Standard ARM ABI:": isa.arguments}
    if folder != ARM64:
        abis = {"Standard x86-64 ABI:": isa.arguments}
        abis |= {"Microsoft x64 ABI:  ": windows.ARGUMENTS} if for_windows else {}
    text = render(
        f"export/{ARM64 if folder == ARM64 else INTEL}.S.j2",
        mark=MARK,
        remarks=remarks,
        bodies=bodies,
        for_windows=for_windows,
        contract=contract(candidate.routine),
        abis={abi: _register_map(declaration, registers, isa.returned) for abi, registers in abis.items()},
    )
    return (syntax.att(text) if folder == ATT else text).encode()
