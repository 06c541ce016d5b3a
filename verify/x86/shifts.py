"""The meaning of the shifts, rotations and single-bit instructions."""

from collections.abc import Callable
from functools import partial

from forge25519.verify.memory import require_public
from forge25519.verify.terms import Word, bits, nonzero, select, signed
from forge25519.verify.x86.arithmetic import set_flags
from forge25519.verify.x86.operands import Address, Forms, Immediate, Place, Register, Source
from forge25519.verify.x86.state import X86

FORMS = Forms()


def shift_left(word: Word, count: int, width: int) -> Word:
    return bits(word, 0, width - count) * (1 << count)


def shift_right(word: Word, count: int, width: int) -> Word:
    return bits(word, count, width - count)


def _shift_signed(word: Word, count: int, width: int) -> Word:
    return bits(signed(word, width), count, width)


def _funnel(high: Word, low: Word, count: int, width: int) -> Word:
    """Bits [count, count + width) of high:low."""
    return shift_left(high, width - count, width) + shift_right(low, count, width)


def _shifted(
    cpu: X86, shift: Callable[[Word, int, int], Word], word: Word, count: Source, width: int
) -> Word:
    amount = bits(count.read(cpu), 0, width.bit_length() - 1)
    if isinstance(amount, int):
        return shift(word, amount, width) if amount else word
    for stage in range(width.bit_length() - 1):
        word = select(bits(amount, stage, 1), word, shift(word, 1 << stage, width))
    return word


def _set_shift_flags(cpu: X86, old: Word, result: Word, count: Source, width: int, left: bool) -> None:
    amount = bits(count.read(cpu), 0, width.bit_length() - 1)
    if not isinstance(amount, int):
        cpu.flags = dict.fromkeys(cpu.flags)
    elif amount:
        last_out = width - amount if left else amount - 1
        set_flags(cpu, result, width, lambda: bits(old, last_out, 1), None)


def _shift(shift: Callable[[Word, int, int], Word], cpu: X86, to: Place, count: Source) -> None:
    old = to.read(cpu)
    result = _shifted(cpu, shift, old, count, to.width)
    _set_shift_flags(cpu, old, result, count, to.width, left=shift is shift_left)
    to.write(cpu, result)


def _quiet_shift(
    shift: Callable[[Word, int, int], Word], cpu: X86, to: Register, source: Place, count: Source
) -> None:
    to.write(cpu, _shifted(cpu, shift, source.read(cpu), count, to.width))


for _name, _how in {"shl": shift_left, "shr": shift_right, "sar": _shift_signed}.items():
    FORMS.define(_name, "rW/mW,i/r8")(partial(_shift, _how))
    FORMS.define(_name + "x", "rW,rW/mW,rW", feature="bmi2")(partial(_quiet_shift, _how))
FORMS.define("rorx", "rW,rW/mW,i", feature="bmi2")(
    partial(_quiet_shift, lambda word, count, width: _funnel(word, word, count, width))
)


@FORMS.define("bzhi", "rW,rW/mW,rW", feature="bmi2")
def _zero_high_bits(cpu: X86, to: Register, source: Place, count: Register) -> None:
    word, ones, count_bits = source.read(cpu), (1 << to.width) - 1, to.width.bit_length() - 1
    keeps_all = nonzero(bits(count.read(cpu), count_bits, 8 - count_bits))
    result = select(keeps_all, word & ones - _shifted(cpu, shift_left, ones, count, to.width), word)
    set_flags(cpu, result, to.width, keeps_all, 0)
    to.write(cpu, result)


def _double_shift(left: bool, cpu: X86, to: Place, source: Register, count: Immediate) -> None:
    old, incoming, width = to.read(cpu), source.read(cpu), to.width
    result, amount = old, count.value % width
    if amount:
        result = (
            _funnel(old, incoming, width - amount, width) if left else _funnel(incoming, old, amount, width)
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
    cpu.flags.update(cf=bits(_shifted(cpu, shift_right, word, position, place.width), 0, 1), of=None, sf=None)


def _bit_change(change: Callable[[Word, int, int], Word], cpu: X86, to: Place, position: Immediate) -> None:
    _bit_test(cpu, to, position)
    to.write(cpu, change(to.read(cpu), 1 << position.value % to.width, (1 << to.width) - 1))


FORMS.define("bts", "rW/mW,i")(partial(_bit_change, lambda word, bit, ones: word | bit))
FORMS.define("btr", "rW/mW,i")(partial(_bit_change, lambda word, bit, ones: word & ones - bit))
FORMS.define("btc", "rW/mW,i")(partial(_bit_change, lambda word, bit, ones: word ^ bit))
