"""The meaning of the shifts, rotations and single-bit instructions."""

from collections.abc import Callable
from functools import partial

from forge25519.verify.alu import Shift, funnel, rotate_right, shift_by, shift_left, shift_right, shift_signed
from forge25519.verify.forms import Forms
from forge25519.verify.memory import require_public
from forge25519.verify.terms import Word, bits, nonzero, select, signed
from forge25519.verify.x86.arithmetic import set_flags
from forge25519.verify.x86.operands import Address, Immediate, Place, Register, Source
from forge25519.verify.x86.state import X86

FORMS = Forms()


def _set_shift_flags(cpu: X86, old: Word, result: Word, count: Source, width: int, left: bool) -> None:
    amount = bits(count.read(cpu), 0, width.bit_length() - 1)
    if not isinstance(amount, int):
        cpu.flags = dict.fromkeys(cpu.flags)
    elif amount:
        last_out = width - amount if left else amount - 1
        set_flags(cpu, result, width, lambda: bits(old, last_out, 1), None)


def _shift(shift: Shift, cpu: X86, to: Place, count: Source) -> None:
    old = to.read(cpu)
    result = shift_by(shift, old, count.read(cpu), to.width)
    _set_shift_flags(cpu, old, result, count, to.width, left=shift is shift_left)
    to.write(cpu, result)


def _quiet_shift(shift: Shift, cpu: X86, to: Register, source: Place, count: Source) -> None:
    to.write(cpu, shift_by(shift, source.read(cpu), count.read(cpu), to.width))


for _name, _how in {"shl": shift_left, "shr": shift_right, "sar": shift_signed}.items():
    FORMS.define(_name, "rW/mW,i/r8")(partial(_shift, _how))
    FORMS.define(_name + "x", "rW,rW/mW,rW", feature="bmi2")(partial(_quiet_shift, _how))
FORMS.define("rorx", "rW,rW/mW,i", feature="bmi2")(partial(_quiet_shift, rotate_right))


@FORMS.define("bzhi", "rW,rW/mW,rW", feature="bmi2")
def _zero_high_bits(cpu: X86, to: Register, source: Place, count: Register) -> None:
    word, ones, count_bits = source.read(cpu), (1 << to.width) - 1, to.width.bit_length() - 1
    keeps_all = nonzero(bits(count.read(cpu), count_bits, 8 - count_bits))
    result = select(keeps_all, word & ones - shift_by(shift_left, ones, count.read(cpu), to.width), word)
    set_flags(cpu, result, to.width, keeps_all, 0)
    to.write(cpu, result)


def _double_shift(left: bool, cpu: X86, to: Place, source: Register, count: Immediate) -> None:
    old, incoming, width = to.read(cpu), source.read(cpu), to.width
    result, amount = old, count.value % width
    if amount:
        result = (
            funnel(old, incoming, width - amount, width) if left else funnel(incoming, old, amount, width)
        )
    _set_shift_flags(cpu, old, result, count, width, left)
    to.write(cpu, result)


FORMS.define("shld", "rW/mW,rW,i")(partial(_double_shift, True))
FORMS.define("shrd", "rW/mW,rW,i")(partial(_double_shift, False))


@FORMS.define("bt", "rW/mW,i/rW")
def _bit_test(cpu: X86, place: Place, position: Source) -> None:
    if isinstance(place, Address) and isinstance(position, Register):
        # A register offset reaches beyond the operand, into a string of bits.
        words = require_public(signed(position.read(cpu), place.width), "the address") // place.width
        word = cpu.memory.load(place.locate(cpu, words * place.width // 8), place.width // 8)
    else:
        word = place.read(cpu)
    shifted = shift_by(shift_right, word, position.read(cpu), place.width)
    cpu.flags.update(cf=bits(shifted, 0, 1), of=None, sf=None)


def _bit_change(change: Callable[[Word, int, int], Word], cpu: X86, to: Place, position: Immediate) -> None:
    _bit_test(cpu, to, position)
    to.write(cpu, change(to.read(cpu), 1 << position.value % to.width, (1 << to.width) - 1))


FORMS.define("bts", "rW/mW,i")(partial(_bit_change, lambda word, bit, ones: word | bit))
FORMS.define("btr", "rW/mW,i")(partial(_bit_change, lambda word, bit, ones: word & ones - bit))
FORMS.define("btc", "rW/mW,i")(partial(_bit_change, lambda word, bit, ones: word ^ bit))
