"""Turns bytes into instructions. Only Capstone's text is used: its operand details are wrong for EVEX."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import capstone

from forge25519.verify.containers import R_X86_64_PC32
from forge25519.verify.forms import UNKNOWN, Form
from forge25519.verify.machine import Instruction, Program, refuse
from forge25519.verify.objects import Function, Relocation
from forge25519.verify.report import Undecided
from forge25519.verify.x86 import arithmetic, forms, vector
from forge25519.verify.x86.operands import Address, Immediate, Operand, Register, Vector
from forge25519.verify.x86.state import GENERAL, MASKS, X86, Windows

EVEX_PREFIX = 0x62
LEGACY_PREFIXES = bytes.fromhex("26 2e 36 3e 64 65 66 67 f0 f2 f3")
REX_PREFIXES = bytes(range(0x40, 0x50))

SIZES = {"byte": 8, "word": 16, "dword": 32, "qword": 64, "xmmword": 128, "ymmword": 256, "zmmword": 512}
NUMBER = r"(?:0x[0-9a-f]+|\d+)"
ADDRESS = re.compile(
    rf"(?:(?P<size>\w+) ptr )?\[(?P<base>r\w+)?(?:(?: \+ )?(?P<index>r\w+)(?:\*(?P<scale>\d))?)??"
    rf"(?:(?P<sign> [+-] )(?P<displacement>{NUMBER}))?\](?P<broadcast>\{{1to\d\}})?"
)
MASKING = re.compile(r" ?\{(k[1-7])\}( ?\{z\})?")


def register_names(name: str) -> dict[int, str]:
    """What the low 8, 16, 32 and 64 bits of a general register are called."""
    if name[1].isdigit():
        return {8: name + "b", 16: name + "w", 32: name + "d", 64: name}
    return {8: name[1:].removesuffix("x") + "l", 16: name[1:], 32: "e" + name[1:], 64: name}


REGISTERS: dict[str, tuple[str, Operand]] = {
    **{
        alias: (f"r{width}", Register(name, width))
        for name in GENERAL
        for width, alias in register_names(name).items()
    },
    **{name: ("k", Register(name, 64)) for name in MASKS},
    **{
        f"{letter}mm{number}": (f"v{width}", Vector(number, width))
        for letter, width in (("x", 128), ("y", 256), ("z", 512))
        for number in range(32)
    },
}


def decode(function: Function) -> Program:
    """Decode from the entry point on. What is not understood stops a proof only if it is reached."""
    instructions = []
    end = 0
    disassembler = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
    for offset, size, mnemonic, operands in disassembler.disasm_lite(function.code, 0):
        end = offset + size
        text = f"{mnemonic} {operands}".strip()
        patches = [
            replace(each, offset=each.offset - offset)
            for each in function.relocations
            if offset - (4 if each.kind == R_X86_64_PC32 else 8) < each.offset < end
        ]
        try:
            instructions.append(_instruction(offset, text, function.code[offset:end], patches))
        except Undecided as refusal:
            instructions.append(Instruction(offset, text, partial(refuse, Undecided, str(refusal))))
    if end < len(function.code):
        instructions.append(
            Instruction(end, function.code[end : end + 8].hex(" "), partial(refuse, Undecided, UNKNOWN))
        )
    return Program(function, tuple(instructions), Windows if function.windows else X86)


def _instruction(offset: int, text: str, code: bytes, patches: Sequence[Relocation]) -> Instruction:
    mnemonic, _, rest = text.partition(" ")
    if mnemonic == "nop" and not patches and _is_plain_nop(code):
        return Instruction(offset, text, forms.SCALAR["nop", ()].execute, is_padding=True)
    masking = MASKING.search(rest)
    parsed = [_operand(each) for each in MASKING.sub("", rest).split(", ") if each]
    kinds = tuple(kind for kind, _ in parsed)
    operands = _relocate([operand for _, operand in parsed], code, patches)
    if mnemonic in ("div", "idiv"):
        return Instruction(offset, text, arithmetic.divide, operands)
    form = forms.SCALAR.get((mnemonic, kinds)) or forms.VECTOR.get((mnemonic, kinds))
    if form is None or (masking and not form.maskable) or _has_stray_prefix(mnemonic, kinds, code):
        raise Undecided(UNKNOWN)
    if (mnemonic, kinds) in forms.SCALAR:
        return Instruction(offset, text, form.execute, operands, frozenset(filter(None, [form.feature])))

    width = max((each.width for each in operands if isinstance(each, Vector)), default=0)
    mask, zeroing = (masking[1], bool(masking[2])) if masking else (None, False)
    execute = OnLanes(form.execute, width // 64, mask, zeroing, legacy=mnemonic[0] != "v")
    return Instruction(offset, text, execute, operands, _vector_features(mnemonic, form, width, code))


@dataclass(frozen=True)
class OnLanes:
    """The rule of a vector or mask instruction, and how it sees the machine."""

    execute: Callable[..., None]
    count: int
    mask: str | None
    zeroing: bool
    legacy: bool

    def __call__(self, cpu: X86, *operands: Operand) -> None:
        self.execute(vector.Lanewise(cpu, self.count, self.mask, self.zeroing, self.legacy), *operands)


def _is_plain_nop(code: bytes) -> bool:
    """The forms that assemblers pad with; other reserved no-ops have since become instructions."""
    return code.lstrip(b"\x66\x2e")[:2] in (b"\x90", b"\x0f\x1f")


def _has_stray_prefix(mnemonic: str, kinds: tuple[str, ...], code: bytes) -> bool:
    """Capstone drops some prefixes from its text, although they change or forbid the instruction."""
    prefixes = code[: len(code) - len(code.lstrip(LEGACY_PREFIXES + REX_PREFIXES))]
    if prefixes and prefixes[-1] in REX_PREFIXES and mnemonic[0] not in "vk":
        prefixes = prefixes[:-1]
    if mnemonic in ("adox", "endbr64", "movdqu"):
        return prefixes != b"\xf3"
    if mnemonic == "movq":
        return prefixes not in (b"\x66", b"\xf3")
    sixteen_bits = bool(kinds) and kinds[0] in ("r16", "m16") and mnemonic != "kmovw"
    packed = mnemonic == "movdqa" or (mnemonic[0] == "p" and "v128" in kinds)
    return prefixes != (b"\x66" if sixteen_bits or packed or mnemonic == "adcx" else b"")


def _operand(text: str) -> tuple[str, Operand]:
    if text in REGISTERS:
        return REGISTERS[text]
    if re.fullmatch(f"-?{NUMBER}", text):
        return "i", Immediate(int(text, 0))
    match = ADDRESS.fullmatch(text)
    if not match or match["size"] not in (None, *SIZES):
        raise Undecided(UNKNOWN)
    base, index, scale = match["base"], match["index"], int(match["scale"] or 1)
    if base not in (None, "rip", *GENERAL) or index not in (None, *GENERAL):
        raise Undecided(UNKNOWN)
    width = SIZES.get(match["size"], 0)
    displacement = int(match["displacement"] or "0", 0) * (-1 if match["sign"] == " - " else 1)
    kind = f"{'b' if match['broadcast'] else 'm'}{width}" if width else "a"
    return kind, Address(width, base, index, scale, displacement, bool(match["broadcast"]))


def _relocate(operands: list[Operand], code: bytes, patches: Sequence[Relocation]) -> tuple[Operand, ...]:
    """The only change that the linker may make is to aim a RIP-relative operand at read-only data."""
    for position, operand in enumerate(operands):
        if isinstance(operand, Address) and operand.base == "rip":
            if len(patches) != 1 or patches[0].target is None:
                raise Undecided("refers to something other than this file's read-only data")
            patch = patches[0]
            follows_modrm = 0 < patch.offset <= len(code) - 4 and code[patch.offset - 1] & 0xC7 == 0x05
            if patch.kind == R_X86_64_PC32 and follows_modrm and not operand.displacement:
                displacement = patch.addend + len(code) - patch.offset
                operands[position] = replace(operand, base=patch.target, displacement=displacement)
                return tuple(operands)
    if patches:
        raise Undecided("is changed by the linker")
    return tuple(operands)


def _vector_features(mnemonic: str, form: Form, width: int, code: bytes) -> frozenset[str]:
    features = {form.feature}
    if code[0] == EVEX_PREFIX:
        features = features - {"avx2"} | {"avx512f"}
        if width < 512 and mnemonic != "vmovq":
            features.add("avx512vl")
    elif mnemonic[0] == "v":
        if width < 256 and mnemonic != "vpbroadcastq":
            features.discard("avx2")
        features.add("avx")
    return frozenset(filter(None, features))
