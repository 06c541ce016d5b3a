"""Turns bytes into instructions by way of Capstone's text, and refuses what Arm leaves unpredictable."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import capstone

from forge25519.verify.arm import arithmetic, forms
from forge25519.verify.arm.operands import Address, Immediate, Linked, Operand, Register, Vector
from forge25519.verify.arm.state import Arm64
from forge25519.verify.arm.syntax import parse
from forge25519.verify.forms import UNKNOWN
from forge25519.verify.machine import Instruction, Program, refuse
from forge25519.verify.objects import Function, Relocation
from forge25519.verify.report import ProofStopped, Refuted, Undecided

SIZE = 4
PLATFORM_REGISTER = re.compile(r"\b[xw]18\b")
ADDRESS_FIELD, LOW_FIELD = 0x60FFFFE0, 0x003FFC00
# By relocation: the mask and the bits of the instructions that it suits, and the field that it fills.
RELOCATIONS = {
    274: (0x9F000000, 0x10000000, ADDRESS_FIELD),  # R_AARCH64_ADR_PREL_LO21
    275: (0x9F000000, 0x90000000, ADDRESS_FIELD),  # R_AARCH64_ADR_PREL_PG_HI21
    277: (0xFFC00000, 0x91000000, LOW_FIELD),  # R_AARCH64_ADD_ABS_LO12_NC
    278: (0xFB800000, 0x39000000, LOW_FIELD),  # R_AARCH64_LDST8_ABS_LO12_NC
    284: (0xFB800000, 0x79000000, LOW_FIELD),  # R_AARCH64_LDST16_ABS_LO12_NC
    285: (0xFB800000, 0xB9000000, LOW_FIELD),  # R_AARCH64_LDST32_ABS_LO12_NC
    286: (0xFB800000, 0xF9000000, LOW_FIELD),  # R_AARCH64_LDST64_ABS_LO12_NC
    299: (0xFF800000, 0x3D800000, LOW_FIELD),  # R_AARCH64_LDST128_ABS_LO12_NC
}


def decode(function: Function) -> Program:
    """Decode from the entry point on. What is not understood stops a proof only if it is reached."""
    patches: dict[int, list[Relocation]] = defaultdict(list)
    for each in function.relocations:
        for byte in range(each.offset, each.offset + (SIZE if each.kind in RELOCATIONS else 8)):
            if byte == each.offset or byte % SIZE == 0:
                patches[byte - byte % SIZE].append(each)
    disassembler = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
    instructions = []
    for offset in range(0, len(function.code), SIZE):
        code = function.code[offset : offset + SIZE]
        texts = (f"{name} {rest}".strip() for _, _, name, rest in disassembler.disasm_lite(code, offset))
        text = next(texts, code.hex(" "))
        try:
            instructions.append(_instruction(offset, text, int.from_bytes(code, "little"), patches[offset]))
        except ProofStopped as refusal:
            instructions.append(Instruction(offset, text, partial(refuse, type(refusal), str(refusal))))
    return Program(function, tuple(instructions), Arm64)


def _instruction(offset: int, text: str, code: int, patches: Sequence[Relocation]) -> Instruction:
    if PLATFORM_REGISTER.search(text):
        raise Refuted("uses x18, which the platform may reserve")
    if len(patches) > 1 or any(each.offset != offset or not _suits(each, code) for each in patches):
        raise Undecided("is changed by the linker")
    mnemonic, kinds, operands = parse(text)
    if patches:
        mnemonic, kinds, operands = _relocate(mnemonic, kinds, operands, patches[0])
    elif mnemonic in ("adr", "adrp"):
        raise Undecided("refers to something other than this file's read-only data")
    if mnemonic in ("udiv", "sdiv"):
        return Instruction(offset, text, arithmetic.divide, operands)
    form = forms.FORMS.get((mnemonic, kinds))
    if form is None:
        raise Undecided(UNKNOWN)
    if _is_unpredictable(mnemonic, operands, code):
        raise Undecided("is an encoding whose effect Arm leaves unpredictable")
    return Instruction(offset, text, form.execute, operands, is_padding=mnemonic == "nop")


def _suits(patch: Relocation, code: int) -> bool:
    """The field has to be empty, as some linkers add to what is there."""
    if patch.kind not in RELOCATIONS:
        return False
    mask, opcode, field = RELOCATIONS[patch.kind]
    return code & (mask | field) == opcode


def _relocate(
    mnemonic: str, kinds: tuple[str, ...], operands: tuple[Operand, ...], patch: Relocation
) -> tuple[str, tuple[str, ...], tuple[Operand, ...]]:
    """The only change that the linker may make is to aim an instruction at read-only data."""
    if patch.target is None:
        raise Undecided("refers to something other than this file's read-only data")
    place, last = Linked(patch.target, patch.addend), operands[-1]
    if isinstance(last, Address):
        return mnemonic, kinds, (*operands[:-1], replace(last, offset=place))
    if not isinstance(last, Immediate):
        raise Undecided("is changed by the linker")
    kind = {"adrp": "page", "adr": "at"}.get(mnemonic, "low")
    return mnemonic, (*kinds[:-1], kind), (*operands[:-1], place)


def _is_unpredictable(mnemonic: str, operands: Sequence[Operand], code: int) -> bool:
    if mnemonic in ("umulh", "smulh"):
        return code >> 10 & 31 != 31  # an unused register field, which Capstone does not show
    if not operands or not isinstance(place := operands[-1], Address):
        return False
    data = [each for each in operands if isinstance(each, Register | Vector)]
    names = [each.name for each in data if isinstance(each, Register)]
    return (mnemonic == "ldp" and data[0] == data[1]) or (place.writes_back and place.base.name in names)
