"""Reads one function, its constants, its source lines and its unwind table from an object file."""

import hashlib
import platform
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from elftools.dwarf.callframe import FDE, RegisterRule
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from forge25519.verify.containers import Container, read_container
from forge25519.verify.errors import InputError
from forge25519.verify.toolchain import FREESTANDING_C, Toolchain

MACHINES = ("EM_X86_64", "EM_AARCH64")
ARM_STATEMENT = re.compile(rb"(?im)(?:^|[;:\r])[ \t]*(?:\.arch[ \t]+armv|(?:ldp|ldr|stp)[ \t]+\w+[ \t]*,)")
MAX_FILE_BYTES = 16 << 20
MAX_CODE_BYTES = 1 << 20


@dataclass(frozen=True)
class Constants:
    """A read-only section that the linker will not change."""

    name: str
    data: bytes
    alignment: int


@dataclass(frozen=True)
class Relocation:
    """`target` is None unless the symbol lies in read-only data; `addend` counts from its start."""

    offset: int
    kind: int
    target: Constants | None
    addend: int


class FrameRule(NamedTuple):
    """The frame address is a DWARF register plus `offset`. `return_address` is where that is saved,
    counting from the frame address, or None if it is still in its register."""

    register: int
    offset: int
    return_address: int | None


@dataclass(frozen=True)
class Function:
    """All offsets count from the entry point. With `windows`, its callers follow the Windows x64 ABI."""

    name: str
    machine: str
    code: bytes
    relocations: tuple[Relocation, ...] = ()
    lines: tuple[tuple[int, str], ...] = ()
    frame_rules: tuple[tuple[int, FrameRule | None], ...] = ()
    windows: bool = False

    @property
    def constants(self) -> list[Constants]:
        return list(dict.fromkeys(each.target for each in self.relocations if each.target))

    @property
    def size(self) -> int:
        return len(self.code) + sum(len(section.data) for section in self.constants)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.code + b"".join(section.data for section in self.constants)).hexdigest()

    def runs_as(self, other: "Function") -> bool:
        """Whether a proof of `other` holds for this one, which may only have more bytes after its end.

        The unwind tables are not compared.
        """
        end = len(other.code)
        return self.code.startswith(other.code) and self._setting(end) == other._setting(end)

    def _setting(self, end: int) -> object:
        """All that a proof reads besides the code. Only the names of sections differ between formats."""
        patches = sorted(
            (each for each in self.relocations if each.offset < end), key=lambda each: each.offset
        )
        sections = list(dict.fromkeys(each.target for each in patches))
        places = [(each.offset, each.kind, sections.index(each.target), each.addend) for each in patches]
        return self.machine, self.windows, places, [each and replace(each, name="") for each in sections]

    def place(self, offset: int) -> str:
        row = bisect_right(self.lines, offset, key=lambda line: line[0])
        return self.lines[row - 1][1] if row else f"{self.name}+{offset:#x}"

    def frame_rule(self, offset: int) -> FrameRule | None:
        row = bisect_right(self.frame_rules, offset, key=lambda rule: rule[0])
        return self.frame_rules[row - 1][1] if row else None


def read_limited(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    return data


def source_isa(path: Path) -> str:
    """The instruction set that a source file seems to be for. C is compiled for this machine."""
    if path.suffix.lower() == ".c":
        return "aarch64" if platform.machine().lower() in ("aarch64", "arm64") else "x86-64"
    return "aarch64" if ARM_STATEMENT.search(read_limited(path)) else "x86-64"


def load_function(path: Path, name: str, toolchain: Toolchain, include_dirs: Sequence[Path] = ()) -> Function:
    """Read the function from an object, assembling or compiling `path` first if it is source."""
    data = read_limited(path)
    language = {".s": "assembler-with-cpp", ".c": "c"}.get(path.suffix.lower())
    if language:
        with TemporaryDirectory() as folder:
            output = Path(folder, "function.o")
            flags = [*(f"-I{directory}" for directory in include_dirs), "-g", "-x", language]
            if language == "c":
                flags += [*FREESTANDING_C, *["-ffixed-x18"] * toolchain.target.startswith("aarch64")]
            toolchain.compile(path, output, flags)
            data = read_limited(output)
    try:
        if container := read_container(data):
            return _from_container(container, path, name)
        return _parse(ELFFile(BytesIO(data)), path, name)
    except InputError:
        raise
    except Exception as error:  # On damaged input the reader raises errors of every kind.
        raise InputError(f"{path} is not a sound object file ({error}); give a .S, .c or .o file") from error


def _no_function(path: Path, name: str, others: Iterable[str]) -> InputError:
    names = ", ".join(sorted(others)[:8]) or "none"
    return InputError(f"{path} defines no function {name}; choose one with --function (it has: {names})")


def _check_size(path: Path, name: str, code: bytes) -> None:
    if len(code) > MAX_CODE_BYTES:
        raise InputError(f"{path}: {name} is larger than the limit of {MAX_CODE_BYTES >> 20} MiB of code")


def _from_container(container: Container, path: Path, name: str) -> Function:
    """Symbols have no sizes in these formats, so a function is taken to reach the next one."""
    sections = container.sections
    in_code = [each for each in container.symbols if each.section is not None]
    in_code = [each for each in in_code if sections[each.section or 0].holds == "code"]
    named = (each for each in in_code if each.is_global and each.name.startswith(container.prefix))
    entries = {each.name.removeprefix(container.prefix): each for each in named}
    if name not in entries:
        raise _no_function(path, name, entries)
    section, start = sections[entries[name].section or 0], entries[name].offset
    if start < 0 or (container.machine == "EM_AARCH64" and start % 4):
        raise InputError(f"{path}: {name} is not a plain function; name the code itself with --function")
    rivals = in_code if container.splits else entries.values()
    ends = (each.offset for each in rivals if each.section == entries[name].section and each.offset > start)
    end = min(ends, default=len(section.data))
    _check_size(path, name, section.data[start:end])

    constants = {
        number: Constants(each.name, each.data, each.alignment)
        for number, each in enumerate(sections)
        if each.holds == "constants" and not each.patches and not container.splits
    }
    code, relocations = bytearray(section.data), []
    for patch in (each for each in section.patches if start - 8 < each.offset < end):
        code[patch.offset : patch.offset + patch.stored] = bytes(patch.stored)
        number, offset = (patch.symbol.section, patch.symbol.offset) if patch.symbol else (None, 0)
        target = None if number is None else constants.get(number)
        relocations.append(Relocation(patch.offset - start, patch.kind, target, offset + patch.addend))
    return Function(
        name, container.machine, bytes(code[start:end]), tuple(relocations), windows=container.windows
    )


def _parse(elf: Any, path: Path, name: str) -> Function:
    if elf["e_type"] != "ET_REL" or elf.elfclass != 64:
        raise InputError(f"{path} is not a 64-bit relocatable object; give the file from before linking")
    if not elf.little_endian:
        raise InputError(f"{path} is big-endian; the verifier reads only little-endian code")
    if elf["e_machine"] not in MACHINES:
        raise InputError(f"{path} holds {elf['e_machine']} code; the verifier reads {', '.join(MACHINES)}")
    symbols = [symbol for table in elf.iter_sections("SHT_SYMTAB") for symbol in table.iter_symbols()]
    in_code = {
        symbol.name: symbol
        for symbol in symbols
        if symbol.name[:1] not in ("", "$")  # Arm's assemblers mark code and data with $x and $d.
        and _flags(elf, symbol["st_shndx"]) & SH_FLAGS.SHF_EXECINSTR
    }
    if name not in in_code:
        raise _no_function(path, name, in_code)
    entry = in_code[name]
    section, start = entry["st_shndx"], entry["st_value"]
    if (
        entry["st_info"]["type"] not in ("STT_FUNC", "STT_NOTYPE")
        or elf.get_section(section)["sh_type"] != "SHT_PROGBITS"
        or (elf["e_machine"] == "EM_AARCH64" and start % 4)
    ):
        raise InputError(f"{path}: {name} is not a plain function; name the code itself with --function")
    code = elf.get_section(section).data()[start:][: entry["st_size"] or None]
    _check_size(path, name, code)

    if any(elf.iter_sections("SHT_REL")):
        raise InputError(f"{path} has relocations without addends; assemble it with a standard toolchain")
    tables = list(elf.iter_sections("SHT_RELA"))
    relocated = {table["sh_info"] for table in tables}
    relocations = []
    for table in (table for table in tables if table["sh_info"] == section):
        for each in table.iter_relocations():
            # A field of up to 8 bytes that starts before the entry point may still reach past it.
            if -8 < each["r_offset"] - start < len(code):
                symbol = symbols[each["r_info_sym"]]
                fixed = symbol["st_shndx"] not in relocated and symbol["st_info"]["bind"] != "STB_WEAK"
                target = _constants(elf, symbol["st_shndx"]) if fixed else None
                addend = symbol["st_value"] + each["r_addend"]
                relocations.append(Relocation(each["r_offset"] - start, each["r_info_type"], target, addend))

    # In an unlinked file, debugging addresses are ambiguous unless a single section holds code.
    if len({symbol["st_shndx"] for symbol in in_code.values()}) > 1 or not elf.has_dwarf_info():
        return Function(name, elf["e_machine"], code, tuple(relocations))
    dwarf = elf.get_dwarf_info(follow_links=False)
    lines, rules = _lines(dwarf, start), _frame_rules(dwarf, start)
    return Function(name, elf["e_machine"], code, tuple(relocations), lines, rules)


def _flags(elf: Any, index: int | str) -> int:
    return elf.get_section(index)["sh_flags"] if isinstance(index, int) else 0


def _constants(elf: Any, index: int | str) -> Constants | None:
    access = _flags(elf, index) & (SH_FLAGS.SHF_ALLOC | SH_FLAGS.SHF_WRITE | SH_FLAGS.SHF_EXECINSTR)
    if access != SH_FLAGS.SHF_ALLOC or elf.get_section(index)["sh_type"] != "SHT_PROGBITS":
        return None
    section = elf.get_section(index)
    return Constants(section.name, section.data(), max(1, section["sh_addralign"]))


def _lines(dwarf: Any, start: int) -> tuple[tuple[int, str], ...]:
    lines = {}
    for program in filter(None, map(dwarf.line_program_for_CU, dwarf.iter_CUs())):
        files = [Path(entry.name.decode(errors="replace")).name for entry in program["file_entry"]]
        first_file = 0 if program["version"] >= 5 else 1
        for row in (entry.state for entry in program.get_entries() if entry.state):
            lines[row.address - start] = f"{files[row.file - first_file]}:{row.line}"
    return tuple(sorted(lines.items()))


def _frame_rules(dwarf: Any, start: int) -> tuple[tuple[int, FrameRule | None], ...]:
    rules: dict[int, FrameRule | None] = {}
    for entry in dwarf.EH_CFI_entries() if dwarf.has_EH_CFI() else ():
        if isinstance(entry, FDE):
            rules.setdefault(entry["initial_location"] + entry["address_range"] - start, None)
            for row in entry.get_decoded().table:
                rules[row["pc"] - start] = _frame_rule(row, entry.cie)
    return tuple(sorted(rules.items()))


def _frame_rule(row: Any, common: Any) -> FrameRule | None:
    saved = row.get(common["return_address_register"])
    kind = saved.type if saved else RegisterRule.SAME_VALUE
    if row["cfa"].expr or kind not in (RegisterRule.SAME_VALUE, RegisterRule.OFFSET):
        return None
    return FrameRule(row["cfa"].reg, row["cfa"].offset, saved.arg if kind == RegisterRule.OFFSET else None)
