"""The steps of a call on this x86-64 CPU, for tracking.py. An instruction that is not listed is an error."""

import ctypes
import mmap
import re
from array import array
from functools import cache
from pathlib import Path
from typing import NamedTuple

import capstone
from tracking import Bytes, Effect

from forge25519.bench.native import load

FLAGS = ("cf", "of", "zf")  # the last stands for the sign and parity too
RESULT = {"rax", "rax.low", *FLAGS}
_ORDER = [*(f"r{n}" for n in range(8, 16)), "rdi", "rsi", "rbp", "rbx", "rdx", "rax", "rcx", "rsp", "rip"]
_MOST_STEPS = 2_000_000
_SIZES = {"byte": 1, "word": 2, "dword": 4, "qword": 8, "xmmword": 16, "ymmword": 32, "zmmword": 64}
_CONDITIONS = {
    "b|ae": ["cf"],
    "n?o": ["of"],
    "n?[esp]": ["zf"],
    "be|a": ["cf", "zf"],
    "le?|ge?": ["of", "zf"],
}


class Rule(NamedTuple):
    """What an instruction does to its first operand and the flags. It reads its other operands."""

    reads_first: bool = True
    writes_first: bool = True
    flags_read: tuple = ()
    flags_written: tuple = ()


_UPDATES, _OVERWRITES = Rule(), Rule(reads_first=False)
_RULES = {
    "cmp|test|k(or)?test[bwdq]|v?ptest": Rule(writes_first=False, flags_written=FLAGS),
    "bt": Rule(writes_first=False, flags_written=("cf", "of")),
    "bt[rsc]|ro[lr]": Rule(flags_written=("cf", "of")),
    "add|sub|and|or|xor|neg|imul|sh[lr]d?|sar": Rule(flags_written=FLAGS),
    "adc|sbb": Rule(flags_read=("cf",), flags_written=FLAGS),
    "adcx": Rule(flags_read=("cf",), flags_written=("cf",)),
    "adox": Rule(flags_read=("of",), flags_written=("of",)),
    "inc|dec": Rule(flags_written=("of", "zf")),
    "andn|bzhi|bextr|bls[ri]|blsmsk|[lt]zcnt|popcnt": Rule(reads_first=False, flags_written=FLAGS),
    "not|bswap|mov(lh|hl)ps|(x?or|andn?|shuf|unpck[lh])p[sd]": _UPDATES,
    r"p(add|sub|s[lr]l|sra|unpck|ack|and|x?or|cmp)\w*": _UPDATES,
    "vp(madd52[lh]uq|ternlog[dq]|erm[ti]2[bwdqps]+|sh[lr]dv[dq])": _UPDATES,
    r"mov(abs|[zs]x|sxd|be|[au]p[sd]|dq[au]|[dq])?|lea|rorx|sh[lr]x|sarx|pshuf(d|[lh]w)|k\w+": _OVERWRITES,
    r"v(?!p(gather|scatter|compress|expand|maskmov|dp))(p|mov|broadcast|insert|extract)\w*": _OVERWRITES,
    r"v(x?or|andn?)p[sd]|v(shuf|align|unpck|blend)\w*": _OVERWRITES,
}
_CANCELS = "xor|sub|sbb|v?pxor[dq]?|v?xorp[sd]|kxn?or[bwdq]|v?pcmpeq[bwdq]"


def _family(name):
    if found := re.fullmatch(r"(r\d+)[dwb]?", name):
        return found[1]
    return "r" + re.sub("^([a-d])[lh]$", r"\1x", re.sub("^[re]|(?<=..)l$", "", name))


def _parts(name):
    """The parts of a register that a read sees."""
    if found := re.fullmatch(r"([xyz])mm(\d+)", name):
        return [f"v{found[2]}.low", f"v{found[2]}"][: 1 + (found[1] != "x")]
    if re.fullmatch(r"k\d", name):
        return [name]
    return [f"{_family(name)}.low", _family(name)][: 1 + (not re.search("[lb]$", name))]


def _places(operand):
    if found := re.match(r"(\w+) ptr", operand):
        return [Bytes(0, _SIZES[found[1]])]
    return _parts(operand) if operand[0].isalpha() else []


def _effect(mnemonic, text):
    """Registers in an address are left to the caller."""
    masks = re.findall(r"\{(k\d)\}", text)
    operands = [each.strip() for each in re.sub(r"\{.*?\}", "", text).split(",") if each.strip()]
    first, *others = [_places(each) for each in operands] or [[]]
    sources = [*masks, *(place for each in others for place in each)]
    observed = masks if "[" in text else []
    for pattern, flags in _CONDITIONS.items():
        if re.fullmatch(f"j({pattern})", mnemonic):
            return flags, []
        if re.fullmatch(f"(cmov|set)({pattern})", mnemonic):
            return [], [([*flags, *sources, *first * (mnemonic[0] == "c")], first)]
    rax, rdx = _parts("rax"), _parts("rdx")
    match mnemonic:
        case "nop" | "endbr64" | "ret" | "cdqe":
            return [], []
        case "jmp" | "call":
            return first, []
        case "push":
            return [], [(first, [Bytes(-8, 8)])]
        case "pop":
            return [], [([Bytes(0, 8)], first)]
        case "clc" | "stc":
            return [], [([], ["cf"])]
        case "vzeroupper":
            return [], [([], [f"v{n}" for n in range(16)])]
        case "xchg":
            return [], [(first, others[0]), (others[0], first)]
        case "mulx":
            return [], [([*rdx, *others[1]], [*first, *others[0]])]
        case "mul" | "imul" if not others:
            return [], [([*rax, *first], [*rax, *rdx, *FLAGS])]
        case "lea":
            sources = [part for name in re.findall(r"\b[re]\w+", operands[1]) for part in _parts(name)]
    rule = next((rule for pattern, rule in _RULES.items() if re.fullmatch(pattern, mnemonic)), None)
    assert rule, f"no rule for `{mnemonic} {text}`"
    reads_first, writes_first, flags_read, flags_written = rule
    if re.fullmatch(_CANCELS, mnemonic) and operands[-1] == operands[-2]:
        sources, reads_first = masks, False
    if mnemonic == "imul" and len(operands) == 3:
        reads_first = False
    if operands[-1] == "cl" and flags_written:  # a shift by 0 leaves them
        kept_flags = [([flag, *first, *sources], [flag]) for flag in flags_written]
        flags_written = ()
    else:
        kept_flags = []
    is_merge = (masks and "{z}" not in text) or re.fullmatch(r"[a-d][xh]|[sd]i|bp|r\d+w", operands[0])
    flows = [
        (
            [*sources, *flags_read, *first * bool(reads_first or is_merge)],
            [*first * writes_first, *flags_written],
        )
    ]
    if writes_first and mnemonic[0] == "v" and operands[0].startswith("xmm"):
        flows.append(([], [f"v{operands[0][3:]}"]))
    return observed, [*flows, *kept_flags]


def _decode(decoder, rip):
    """The effect, and the address as a constant and (index in _ORDER, scale) terms."""
    step = next(decoder.disasm(ctypes.string_at(rip, 15), rip, 1))
    observed, flows = _effect(step.mnemonic.removeprefix("notrack "), step.op_str)
    constant, terms = 0, [("rsp", 1)] * (step.mnemonic in ("push", "pop"))
    for operand in step.operands if step.mnemonic not in ("lea", "nop") else ():
        if operand.type == capstone.x86.X86_OP_MEM:
            named = (operand.mem.base, 1), (operand.mem.index, operand.mem.scale)
            terms = [(step.reg_name(number), scale) for number, scale in named if number]
            constant = operand.mem.disp + step.size * (("rip", 1) in terms)
            if step.mnemonic == "push":  # only arguments beyond the sixth, which are pointers and sizes
                observed, flows = [Bytes(0, 8)], []
    observed = [*observed, *(part for name, _ in terms for part in _parts(name))]
    effect = Effect(f"{step.mnemonic} {step.op_str}", observed, flows)
    return effect, constant, [(_ORDER.index(name), scale) for name, scale in terms]


@cache
def _tracer():
    return load([Path(__file__).with_name("single_step.c")]).function("trace")


def steps(address, words):
    """Run the routine at an address in this process."""
    memory, arguments = mmap.mmap(-1, 8 * len(_ORDER) * _MOST_STEPS), array("Q", [*words, *[0] * 6])
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    count = _tracer()(address, arguments.buffer_info()[0], start, _MOST_STEPS)
    assert 0 < count < _MOST_STEPS
    decoder = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
    decoder.detail = True
    decode, recorded = cache(lambda rip: _decode(decoder, rip)), memoryview(memory).cast("Q")
    return_address = Effect("call", (), [((), [Bytes(-8, 8)])])
    for at in range(0, count * len(_ORDER), len(_ORDER)):
        effect, place, terms = decode(recorded[at + 16])
        for index, scale in terms:
            place += recorded[at + index] * scale
        yield effect, place % 2**64
        if effect.text.startswith("call"):
            yield return_address, recorded[at + 15]
