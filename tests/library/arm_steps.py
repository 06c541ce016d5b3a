"""The steps of an Arm64 call under Unicorn, for tracking.py. An unlisted instruction is an error."""

import re
from functools import cache
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import capstone
import unicorn
from arm_support import TOOLCHAIN
from elftools.elf.elffile import ELFFile
from tracking import Bytes, Effect
from unicorn import arm64_const

from forge25519.verify.toolchain import ZIG, run

RESULT = {"x0", "flags"}
_BASE, _STACK, _SIZE = 0x200000, 0x4000000, 0x1000000
# A kernel that offers the SHA-512 instructions and not MIDR.
_GETAUXVAL = ".globl getauxval; getauxval: mov x0, #1 << 21; ret"
_DECODER = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
_SIZES = {"x": 8, "w": 4, "q": 16, "d": 8, "s": 4, "h": 2, "b": 1}
_REGISTER = r"\b(?:[xw](?:\d+|zr)|[vqdshb]\d+(?:\.\w+(?:\[\d+\])?)?)"
_OVERWRITES = (
    "mov[zni]?|mvni?|fmov|adrp?|add|sub|neg|and|bic|or[rn]|eo[rn]|ls[lr]|asr|ror|extr?|[us]bf(x|iz)|[us]xt[bhw]"
    "|mul|m(add|sub|neg)|[us]mul[hl]2?|[us]m(add|sub)l|rev(16|32|64)?|rbit|clz|shl|[us]shr|shrn|xtn"
    "|[us](shll|add[lw]|sub[lw])2?|(zip|uzp|trn)[12]|dup|umov|cm(eq|hi|hs|gt|ge|lt|tst)|tbl|addp"
)
_UPDATES = "movk|bf(i|xil)|[us]ml[as]l2?|ml[as]|[us]sra|s[lr]i|b(sl|it|if)|(shrn|xtn)2|ins|sha512(h2?|su[01])"
_READS_FLAGS = "(adc|sbc|ngc)s?|f?csel|cs(etm?|inc|inv|neg)|c(inc|inv|neg)|ccm[pn]"
_SETS_FLAGS = "(add|sub|neg|and|bic|adc|sbc|ngc)s|c?cm[pn]|tst"


def _parts(name):
    """The parts of a register that a read sees. A vector has two, as a call keeps the low half of some."""
    if name[0] in "xw":
        return [] if name.endswith("zr") else [f"x{name[1:]}"]
    number, is_wide = re.search(r"\d+", name)[0], re.search(r"^q|\.(2d|4s|8h|16b)$|\]", name)
    return [f"v{number}.low", f"v{number}"][: 1 + bool(is_wide)]


def _write(sources, name):
    """Writing a low half clears the high one."""
    parts = _parts(name)
    cleared = [parts[0].removesuffix(".low")] if len(parts) == 1 and name[0] not in "xw" else []
    return [([*sources, *parts * ("[" in name)], parts), ([], cleared)]


def _transfer(mnemonic, text):
    data, address = re.fullmatch(r"(.*), (\[(?:x\d+|sp).*)", text).groups()
    observed = [part for name in re.findall(_REGISTER, address) for part in _parts(name)]
    flows, start = [], 0
    for name in re.findall(_REGISTER, data):
        size = 4 if mnemonic.endswith("sw") else _SIZES[mnemonic[-1] if mnemonic[-1] in "bh" else name[0]]
        place, start = [Bytes(start, size)], start + size
        flows += _write(place, name) if mnemonic[0] == "l" else [(_parts(name), place)]
    return observed, flows


def _effect(mnemonic, text):
    if re.fullmatch("(ld|st)(u?rs?[bhw]?|p)", mnemonic):
        return _transfer(mnemonic, text)
    names = re.findall(_REGISTER, text)
    everything = [part for name in names for part in _parts(name)]
    if re.fullmatch(r"b\.\w+", mnemonic):
        return ["flags"], []
    if re.fullmatch("b|br|[ct]bn?z|ret|nop|hint|bti|(pac|aut)iasp", mnemonic):
        return everything, []
    if mnemonic in ("bl", "blr"):
        return everything, [([], ["x30"])]
    if text.startswith("sp,"):
        return everything, []
    assert re.fullmatch("|".join((_OVERWRITES, _UPDATES, _READS_FLAGS, _SETS_FLAGS)), mnemonic), (
        f"no rule for `{mnemonic} {text}`"
    )
    compares = re.fullmatch("c?cm[pn]|tst", mnemonic)
    updates = re.fullmatch(_UPDATES, mnemonic) or (
        mnemonic in ("orr", "bic") and text[0] == "v" and "#" in text
    )
    sources = everything if compares or updates else [part for name in names[1:] for part in _parts(name)]
    sources += ["flags"] * bool(re.fullmatch(_READS_FLAGS, mnemonic))
    flows = [] if compares else _write(sources, names[0])
    return [], flows + [(sources, ["flags"])] * bool(re.fullmatch(_SETS_FLAGS, mnemonic))


class Program:
    """Objects or archives, linked and loaded."""

    def __init__(self, *files):
        with TemporaryDirectory() as name:
            source, stub, linked = (Path(name, each) for each in ("stub.S", "stub.o", "linked"))
            source.write_text(_GETAUXVAL)
            TOOLCHAIN.compile(source, stub)
            run(
                [ZIG, "ld.lld", "-e0", f"--image-base={_BASE}", "--whole-archive", *files, stub, "-o", linked]
            )
            elf = ELFFile(BytesIO(linked.read_bytes()))
        self._symbols = {
            each.name: each["st_value"] for each in elf.get_section_by_name(".symtab").iter_symbols()
        }
        self._cpu = cpu = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM)
        cpu.ctl_set_cpu_model(arm64_const.UC_CPU_ARM64_MAX)
        cpu.mem_map(_BASE, _SIZE)
        cpu.mem_map(_STACK - _SIZE, _SIZE)
        for segment in elf.iter_segments("PT_LOAD"):
            cpu.mem_write(segment["p_vaddr"], segment.data())
        self._trace = []
        cpu.hook_add(unicorn.UC_HOOK_CODE, lambda _, pc, *rest: self._trace.append([pc, 2**64]))
        cpu.hook_add(unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE, self._accessed)
        self._text, self._decode = cache(self._text), cache(self._decode)

    def _accessed(self, _cpu, _kind, address, *_):
        self._trace[-1][1] = min(self._trace[-1][1], address)

    def _text(self, pc):
        [(*_, mnemonic, text)] = _DECODER.disasm_lite(bytes(self._cpu.mem_read(pc, 4)), pc)
        return mnemonic, text

    def _decode(self, pc):
        mnemonic, text = self._text(pc)
        return Effect(f"{mnemonic} {text}", *_effect(mnemonic, text))

    def call(self, symbol, words, memory):
        """Run it on this process's `Elements`, at their own addresses, and return the result."""
        cpu, size = self._cpu, -(-32 * len(memory) // 4096) * 4096
        for number, word in (*enumerate(words), (30, _BASE)):
            cpu.reg_write(getattr(arm64_const, f"UC_ARM64_REG_X{number}"), word)
        cpu.reg_write(arm64_const.UC_ARM64_REG_SP, _STACK)
        cpu.mem_map_ptr(
            memory.address(), size, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE, memory.address()
        )
        self._trace.clear()
        cpu.emu_start(self._symbols[symbol], _BASE)
        cpu.mem_unmap(memory.address(), size)
        return cpu.reg_read(arm64_const.UC_ARM64_REG_X0)

    def steps(self):
        """Those of the last call."""
        return ((self._decode(pc), address) for pc, address in self._trace)

    def executed(self):
        """The mnemonic and the operands of each step of the last call."""
        return (self._text(pc) for pc, _ in self._trace)
