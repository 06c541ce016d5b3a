"""Reads the text that Capstone gives for one instruction."""

import re
from dataclasses import replace

from forge25519.verify.arm.arithmetic import SHIFTS
from forge25519.verify.arm.control import CONDITIONS
from forge25519.verify.arm.operands import (
    Address,
    Extended,
    Immediate,
    Lane,
    Operand,
    Register,
    Shifted,
    Vector,
)
from forge25519.verify.forms import UNKNOWN
from forge25519.verify.report import Undecided

SIZES = {"b": 8, "h": 16, "s": 32, "d": 64}
EXTENDED_SIZES = {"b": 8, "h": 16, "w": 32, "x": 64}
SCALARS = {"s": (32, 1), "d": (64, 1), "q": (64, 2)}
ARRANGEMENTS = {"8b": (64, 1), "16b": (64, 2), "2s": (32, 2), "4s": (32, 4), "2d": (64, 2)}
NUMBER = r"(?:0x[0-9a-f]+|0+|[1-9]\d*)"
LANE = re.compile(rf"v(?P<number>\d+)\.(?P<size>[bhsd])\[(?P<index>{NUMBER})\]")
MODIFIER = re.compile(rf"(?P<name>lsl|lsr|asr|ror|msl|[us]xt[bhwx])(?: #(?P<count>{NUMBER}))?")
ADDRESS = re.compile(r"(?P<data>.*), \[(?P<inside>[^]]*)\](?:(?P<pre>!)|, (?P<post>#\S+))?")

Parsed = tuple[str, Operand]

NAMES: dict[str, Parsed] = {
    "sp": ("r64", Register("sp", 64)),
    **{name: ("c", name) for name in CONDITIONS},
    **{
        f"{letter}{number}": (f"r{width}", Register(None if number == "zr" else f"x{number}", width))
        for letter, width in (("w", 32), ("x", 64))
        for number in (*range(31), "zr")
    },
    **{f"{kind}{n}": (kind, Vector(n, *shape)) for kind, shape in SCALARS.items() for n in range(32)},
    **{f"v{n}.{kind}": (kind, Vector(n, *shape)) for kind, shape in ARRANGEMENTS.items() for n in range(32)},
}


def parse(text: str) -> tuple[str, tuple[str, ...], tuple[Operand, ...]]:
    """The mnemonic, the kinds of the operands, and the operands. Raises Undecided."""
    mnemonic, _, rest = text.partition(" ")
    if text in ("bti c", "bti jc"):
        return mnemonic, (), ()
    if match := ADDRESS.fullmatch(rest):
        parsed = [*_operands(match["data"]), ("m", _address(match))]
    else:
        parsed = _operands(rest)
    return mnemonic, tuple(kind for kind, _ in parsed), tuple(operand for _, operand in parsed)


def _operands(text: str) -> list[Parsed]:
    parsed: list[Parsed] = []
    for part in filter(None, text.split(", ")):
        if parsed and (match := MODIFIER.fullmatch(part)):
            width = 32 if parsed[0][0] == "r32" else 64
            parsed[-1] = _modified(parsed[-1][1], match["name"], int(match["count"] or "0", 0), width)
        else:
            parsed.append(_operand(part))
    return parsed


def _operand(text: str) -> Parsed:
    if text in NAMES:
        return NAMES[text]
    if re.fullmatch(f"#-?{NUMBER}", text):
        return "i", Immediate(int(text[1:], 0))
    if match := LANE.fullmatch(text):
        return f"{match['size']}[]", Lane(int(match["number"]), SIZES[match["size"]], int(match["index"], 0))
    raise Undecided(UNKNOWN)


def _modified(operand: Operand, name: str, count: int, width: int) -> Parsed:
    """An operand together with the shift or extension that follows it. `width` is the instruction's."""
    if isinstance(operand, Immediate) and name in ("lsl", "msl"):
        shifted_in = (1 << count) - 1 if name == "msl" else 0
        return "i", Immediate(operand.value << count | shifted_in, count)
    if isinstance(operand, Register) and name in SHIFTS and count < operand.width:
        return f"t{operand.width}", Shifted(operand, SHIFTS[name], count)
    if isinstance(operand, Register) and name[1:3] == "xt":
        return "e", Extended(operand, EXTENDED_SIZES[name[3]], name[0] == "s", count, width)
    raise Undecided(UNKNOWN)


def _address(match: re.Match[str]) -> Address:
    parts = [*_operands(match["inside"]), *_operands(match["post"] or "")]
    match [operand for _, operand in parts]:
        case [Register() as base]:
            place = Address(base, Immediate(0))
        case [Register() as base, Immediate() | Register() | Shifted() | Extended() as offset]:
            place = Address(base, offset)
        case _:
            raise Undecided(UNKNOWN)
    return replace(place, writes_back=bool(match["pre"] or match["post"]), post=bool(match["post"]))
