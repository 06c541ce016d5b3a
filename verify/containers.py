"""Reads the sections, symbols and relocations of Mach-O and COFF objects, and restates them as ELF would."""

import struct
from dataclasses import dataclass
from typing import Literal, NamedTuple

R_X86_64_PC32 = 2
R_AARCH64_ADR_PREL_PG_HI21, R_AARCH64_ADD_ABS_LO12_NC = 275, 277
R_AARCH64_LDST_ABS_LO12_NC = {1: 278, 2: 284, 4: 285, 8: 286, 16: 299}  # by the bytes moved
OTHER = 0  # a relocation that no decoder accepts

MACHO_MAGIC, COFF_AMD64 = b"\xcf\xfa\xed\xfe", b"\x64\x86"
MACHO_MACHINES = {0x01000007: "EM_X86_64", 0x0100000C: "EM_AARCH64"}
MH_OBJECT, MH_SUBSECTIONS_VIA_SYMBOLS, LC_SYMTAB, LC_SEGMENT_64 = 1, 0x2000, 2, 0x19
S_TYPE, S_INSTRUCTIONS = 0xFF, 0x80000400
N_STAB_OR_TYPE, N_SECT, N_EXT, N_WEAK_DEF = 0xEE, 0x0E, 0x01, 0x80
X86_64_RELOC_SIGNED = (1, 6, 7, 8)
ARM64_RELOC_PAGE21, ARM64_RELOC_PAGEOFF12, ARM64_RELOC_ADDEND = 3, 4, 10
SCN_DATA, SCN_COMDAT, SCN_MANY_RELOCATIONS = 0x40, 0x1000, 0x01000000
SCN_EXECUTE, SCN_WRITE = 0x20000000, 0x80000000
SYM_EXTERNAL, SYM_STATIC = 2, 3
REL_AMD64_REL32 = range(4, 10)  # each counts from one byte further on


class Symbol(NamedTuple):
    """`section` is a position in the object's list; None if the linker may supply the symbol elsewhere."""

    name: str
    section: int | None
    offset: int
    is_global: bool


class Patch(NamedTuple):
    """A relocation, with ELF's number for its kind and ELF's addend. `stored` bytes held that addend."""

    offset: int
    kind: int
    symbol: Symbol | None = None
    addend: int = 0
    stored: int = 0


@dataclass(frozen=True)
class Section:
    name: str
    holds: Literal["code", "constants", "other"]
    data: bytes
    alignment: int
    patches: tuple[Patch, ...]


@dataclass(frozen=True)
class Container:
    """With `splits`, the linker may move each symbol's bytes apart from their neighbours."""

    machine: str
    sections: list[Section]
    symbols: list[Symbol]
    prefix: str = ""  # before each C name
    windows: bool = False
    splits: bool = False


def read_container(data: bytes) -> Container | None:
    """None if the bytes are in neither format. Damaged input raises errors of every kind."""
    if data.startswith(MACHO_MAGIC):
        return _macho(data)
    return _coff(data) if data.startswith(COFF_AMD64) else None


def _slice(data: bytes, start: int, size: int) -> bytes:
    if start + size > len(data):
        raise ValueError("it is cut short")
    return data[start : start + size]


def _records(layout: str, data: bytes, start: int, count: int) -> list[tuple]:  # type: ignore[type-arg]
    return list(struct.iter_unpack(layout, _slice(data, start, count * struct.calcsize(layout))))


def _text(data: bytes, start: int = 0) -> str:
    return data[start : start + 4096].partition(b"\0")[0].decode(errors="replace")


def _rip_relative(offset: int, symbol: Symbol, code: bytes, further: int = 0) -> Patch:
    """These formats count from the end of the field and keep the addend in it; ELF does neither."""
    [stored] = struct.unpack_from("<i", code, offset)
    return Patch(offset, R_X86_64_PC32, symbol, stored - 4 - further, stored=4)


def _macho(data: bytes) -> Container:
    _, cpu, _, kind, commands, _, flags, _ = struct.unpack_from("<8I", data)
    if kind != MH_OBJECT or cpu not in MACHO_MACHINES:
        raise ValueError("it is not an unlinked object for x86-64 or Arm64")
    headers, entries, strings, at = [], [], 0, 32
    for _ in range(min(commands, len(data))):
        command, size = struct.unpack_from("<II", data, at)
        if command == LC_SEGMENT_64:
            headers += _records("<16s16sQQ5I12x", data, at + 72, *struct.unpack_from("<I", data, at + 64))
        elif command == LC_SYMTAB:
            start, count, strings = struct.unpack_from("<3I", data, at + 8)
            entries = _records("<IBBHQ", data, start, count)
        at += max(size, 8)

    symbols = []
    for name, kind, number, description, address in entries:
        fixed = kind & N_STAB_OR_TYPE == N_SECT and number and not description & N_WEAK_DEF
        section, offset = (number - 1, address - headers[number - 1][2]) if fixed else (None, 0)
        symbols.append(Symbol(_text(data, strings + name), section, offset, bool(kind & N_EXT)))
    sections = []
    for name, segment, _, size, start, alignment, table, count, traits in headers:
        title = f"{_text(segment)},{_text(name)}"
        is_constant = title in ("__TEXT,__const", "__DATA,__const")
        holds: Literal["code", "constants", "other"] = "constants" if is_constant else "other"
        holds = "other" if traits & S_TYPE else "code" if traits & S_INSTRUCTIONS else holds
        content = b"" if holds == "other" else _slice(data, start, size)
        records = _records("<II", data, table, count) if content else []
        patches = _macho_patches(MACHO_MACHINES[cpu], records, symbols, content)
        sections.append(Section(title, holds, content, 1 << min(alignment, 15), patches))
    splits = bool(flags & MH_SUBSECTIONS_VIA_SYMBOLS)
    return Container(MACHO_MACHINES[cpu], sections, symbols, prefix="_", splits=splits)


def _macho_patches(
    machine: str, records: list[tuple[int, ...]], symbols: list[Symbol], code: bytes
) -> tuple[Patch, ...]:
    patches, addend = [], 0
    for offset, fields in records:
        number, relative, kind = fields & 0xFFFFFF, bool(fields >> 24 & 1), fields >> 28
        names_symbol = fields >> 25 & 7 == 0b110  # and fills four bytes
        patch = Patch(offset, OTHER)
        if machine == "EM_X86_64":
            if names_symbol and relative and kind in X86_64_RELOC_SIGNED:
                patch = _rip_relative(offset, symbols[number], code)
        elif kind == ARM64_RELOC_ADDEND:  # for the next record
            addend = number - (number >> 23 << 24)
            continue
        elif names_symbol and relative and kind == ARM64_RELOC_PAGE21:
            patch = Patch(offset, R_AARCH64_ADR_PREL_PG_HI21, symbols[number], addend)
        elif names_symbol and not relative and kind == ARM64_RELOC_PAGEOFF12:
            patch = Patch(offset, _low_bits(*struct.unpack_from("<I", code, offset)), symbols[number], addend)
        patches.append(patch)
        addend = 0
    return tuple(patches)


def _low_bits(instruction: int) -> int:
    """Apple's linker scales an offset in a page by the instruction that it finds; ELF names the scale."""
    if instruction & 0x3B000000 != 0x39000000:
        return R_AARCH64_ADD_ABS_LO12_NC
    is_whole_vector = instruction & 0xC4800000 == 0x04800000
    return R_AARCH64_LDST_ABS_LO12_NC[16 if is_whole_vector else 1 << (instruction >> 30)]


def _coff(data: bytes) -> Container:
    _, section_count, _, table, count, optional, _ = struct.unpack_from("<HHIIIHH", data)
    strings = table + 18 * count
    symbols, extra = [], 0
    for name, offset, number, _, storage, following in _records("<8sIhHBB", data, table, count):
        text = _text(name) if name[0] else _text(data, strings + int.from_bytes(name[4:], "little"))
        fixed = not extra and number > 0 and storage in (SYM_EXTERNAL, SYM_STATIC)
        symbols.append(Symbol(text, number - 1 if fixed else None, offset, storage == SYM_EXTERNAL))
        extra = extra - 1 if extra else following

    sections = []
    for name, size, start, table, count, traits in _records(
        "<8s8xIII4xH2xI", data, 20 + optional, section_count
    ):
        if traits & SCN_MANY_RELOCATIONS:
            raise ValueError("it has too many relocations")
        holds: Literal["code", "constants", "other"] = "constants" if traits & SCN_DATA else "other"
        holds = "other" if traits & (SCN_WRITE | SCN_COMDAT) else "code" if traits & SCN_EXECUTE else holds
        content = b"" if holds == "other" else _slice(data, start, size)
        patches = tuple(
            _rip_relative(offset, symbols[number], content, kind - REL_AMD64_REL32.start)
            if kind in REL_AMD64_REL32
            else Patch(offset, OTHER)
            for offset, number, kind in (_records("<IIH", data, table, count) if content else [])
        )
        sections.append(Section(_text(name), holds, content, 1 << max((traits >> 20 & 15) - 1, 0), patches))
    return Container("EM_X86_64", sections, symbols, windows=True)
