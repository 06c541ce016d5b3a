"""The meaning of the general-purpose moves, sums, products, logic and bit fields."""

import operator
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from forge25519.verify.alu import (
    Shift,
    funnel,
    overflows,
    rotate_right,
    shift_by,
    shift_left,
    shift_right,
    shift_signed,
)
from forge25519.verify.arm.operands import Immediate, Linked, Register, Source
from forge25519.verify.arm.state import Arm64
from forge25519.verify.forms import UNKNOWN, Forms
from forge25519.verify.machine import Flag
from forge25519.verify.memory import require_public
from forge25519.verify.report import Undecided
from forge25519.verify.terms import Word, bits, insert, nonzero, signed

FORMS = Forms()
SHIFTS: dict[str, Shift] = {"lsl": shift_left, "lsr": shift_right, "asr": shift_signed, "ror": rotate_right}

Combine: TypeAlias = Callable[[Word, Word], Word]


def read(cpu: Arm64, source: Source, width: int) -> Word:
    return source.value % (1 << width) if isinstance(source, Immediate) else source.read(cpu)


def _flags(result: Word, width: int, carry: Flag, overflow: Flag) -> dict[str, Flag]:
    sign, zero = lambda: bits(result, width - 1, 1), lambda: 1 - nonzero(result)
    return {"n": sign, "z": zero, "c": carry, "v": overflow}


def _sum(
    combine: Combine, carries: bool, sets: bool, cpu: Arm64, to: Register, first: Register, second: Source
) -> None:
    """For a subtraction the carry flag is 1 less the borrow."""
    width, subtracts = to.width, combine is operator.sub
    a, b = first.read(cpu), read(cpu, second, width)
    extra = (1 - cpu.flag("c") if subtracts else cpu.flag("c")) if carries else 0
    total = combine(combine(a, b), extra)
    result = bits(total, 0, width)

    def carry() -> Word:
        return 1 - bits(total, width, 1) if subtracts else bits(total, width, 1)

    def overflow() -> Word:
        return overflows(combine(combine(signed(a, width), signed(b, width)), extra), width)

    if sets:
        cpu.flags = _flags(result, width, carry, overflow)
    to.write(cpu, result)


def _logic(
    combine: Combine, inverts: bool, sets: bool, cpu: Arm64, to: Register, first: Register, second: Source
) -> None:
    b = read(cpu, second, to.width)
    result = combine(first.read(cpu), (1 << to.width) - 1 - b if inverts else b)
    if sets:
        cpu.flags = _flags(result, to.width, 0, 0)
    to.write(cpu, result)


def _discarding(execute: Callable[..., None], cpu: Arm64, first: Register, second: Source) -> None:
    execute(cpu, Register(None, first.width), first, second)


def _from_zero(execute: Callable[..., None], cpu: Arm64, to: Register, source: Source) -> None:
    execute(cpu, to, Register(None, to.width), source)


for _suffix, _sets in (("", False), ("s", True)):
    for _plain, _carrying, _combine in (("add", "adc", operator.add), ("sub", "sbc", operator.sub)):
        FORMS.define(_plain + _suffix, "rW,rW,rW/tW/e/i")(partial(_sum, _combine, False, _sets))
        FORMS.define(_carrying + _suffix, "rW,rW,rW")(partial(_sum, _combine, True, _sets))
    FORMS.define("neg" + _suffix, "rW,rW/tW")(partial(_from_zero, partial(_sum, operator.sub, False, _sets)))
    FORMS.define("ngc" + _suffix, "rW,rW")(partial(_from_zero, partial(_sum, operator.sub, True, _sets)))
    FORMS.define("and" + _suffix, "rW,rW,rW/tW/i")(partial(_logic, operator.and_, False, _sets))
    FORMS.define("bic" + _suffix, "rW,rW,rW/tW")(partial(_logic, operator.and_, True, _sets))
for _plain, _inverting, _combine in (("orr", "orn", operator.or_), ("eor", "eon", operator.xor)):
    FORMS.define(_plain, "rW,rW,rW/tW/i")(partial(_logic, _combine, False, False))
    FORMS.define(_inverting, "rW,rW,rW/tW")(partial(_logic, _combine, True, False))
FORMS.define("mvn", "rW,rW/tW")(partial(_from_zero, partial(_logic, operator.or_, True, False)))
FORMS.define("tst", "rW,rW/tW/i")(partial(_discarding, partial(_logic, operator.and_, False, True)))

compare = partial(_discarding, partial(_sum, operator.sub, False, True))
compare_negated = partial(_discarding, partial(_sum, operator.add, False, True))
FORMS.define("cmp", "rW,rW/tW/e/i")(compare)
FORMS.define("cmn", "rW,rW/tW/e/i")(compare_negated)


@FORMS.define("mov", "rW,rW/i")
@FORMS.define("movz", "rW,i")
def _move(cpu: Arm64, to: Register, source: Source) -> None:
    to.write(cpu, read(cpu, source, to.width))


@FORMS.define("movn", "rW,i")
def _move_inverted(cpu: Arm64, to: Register, source: Immediate) -> None:
    to.write(cpu, (1 << to.width) - 1 - source.value)


@FORMS.define("movk", "rW,i")
def _move_keeping(cpu: Arm64, to: Register, source: Immediate) -> None:
    to.write(cpu, insert(to.read(cpu), source.value >> source.shift, source.shift, 16))


@FORMS.define("adrp", "r64,page")
def _page_address(cpu: Arm64, to: Register, place: Linked) -> None:
    to.write(cpu, cpu.page(place.section, place.offset))


@FORMS.define("add", "r64,r64,low")
def _add_low_bits(cpu: Arm64, to: Register, page: Register, place: Linked) -> None:
    to.write(cpu, place.within(cpu, page.read(cpu)))


FORMS.define("adr", "r64,at")(lambda cpu, to, place: to.write(cpu, place.read(cpu)))


def _multiply(
    combine: Combine, cpu: Arm64, to: Register, a: Register, b: Register, start: Register | None = None
) -> None:
    to.write(cpu, bits(combine(start.read(cpu) if start else 0, a.read(cpu) * b.read(cpu)), 0, to.width))


for _alone, _onto, _long, _long_onto, _combine in (
    ("mul", "madd", "umull", "umaddl", operator.add),
    ("mneg", "msub", "umnegl", "umsubl", operator.sub),
):
    for _name, _shape in (
        (_alone, "rW,rW,rW"),
        (_onto, "rW,rW,rW,rW"),
        (_long, "r64,r32,r32"),
        (_long_onto, "r64,r32,r32,r64"),
    ):
        FORMS.define(_name, _shape)(partial(_multiply, _combine))


@FORMS.define("umulh", "r64,r64,r64")
def _high_product(cpu: Arm64, to: Register, a: Register, b: Register) -> None:
    to.write(cpu, bits(a.read(cpu) * b.read(cpu), 64, 64))


@FORMS.define("smulh", "r64,r64,r64")
def _signed_high_product(cpu: Arm64, to: Register, a: Register, b: Register) -> None:
    to.write(cpu, bits(signed(a.read(cpu), 64) * signed(b.read(cpu), 64), 64, 64))


def _shift(shift: Shift, cpu: Arm64, to: Register, source: Register, count: Source) -> None:
    to.write(cpu, shift_by(shift, source.read(cpu), count.read(cpu), to.width))


for _name, _how in SHIFTS.items():
    FORMS.define(_name, "rW,rW,rW/i")(partial(_shift, _how))


@FORMS.define("extr", "rW,rW,rW,i")
def _extract(cpu: Arm64, to: Register, high: Register, low: Register, count: Immediate) -> None:
    word = low.read(cpu)
    to.write(cpu, funnel(high.read(cpu), word, count.value, to.width) if count.value else word)


def _field(
    place: Callable[[Word, Word, int, int], Word],
    extracts: bool,
    cpu: Arm64,
    to: Register,
    source: Register,
    start: Immediate,
    count: Immediate,
) -> None:
    """Move a field down from `start` if `extracts`, else up to it."""
    origin, target = (start.value, 0) if extracts else (0, start.value)
    word = place(to.read(cpu), bits(source.read(cpu), origin, count.value), target, count.value)
    to.write(cpu, bits(word, 0, to.width))


_PLACINGS: dict[tuple[str, str], Callable[[Word, Word, int, int], Word]] = {
    ("ubfx", "ubfiz"): lambda old, piece, start, count: piece * (1 << start),
    ("sbfx", "sbfiz"): lambda old, piece, start, count: signed(piece, count) * (1 << start),
    ("bfxil", "bfi"): insert,
}
for (_down, _up), _place in _PLACINGS.items():
    FORMS.define(_down, "rW,rW,i,i")(partial(_field, _place, True))
    FORMS.define(_up, "rW,rW,i,i")(partial(_field, _place, False))


@FORMS.define("bfc", "rW,i,i")
def _clear_field(cpu: Arm64, to: Register, start: Immediate, count: Immediate) -> None:
    to.write(cpu, insert(to.read(cpu), 0, start.value, count.value))


def _extend(size: int, is_signed: bool, cpu: Arm64, to: Register, source: Register) -> None:
    word = bits(source.read(cpu), 0, size)
    to.write(cpu, bits(signed(word, size), 0, to.width) if is_signed else word)


for _letter, _size in (("b", 8), ("h", 16)):
    FORMS.define("uxt" + _letter, "r32,r32")(partial(_extend, _size, False))
    FORMS.define("sxt" + _letter, "rW,r32")(partial(_extend, _size, True))
FORMS.define("sxtw", "r64,r32")(partial(_extend, 32, True))


def divide(cpu: Arm64, to: Register, *sources: Register) -> None:
    """Division is never allowed, but on a secret it is a definite leak."""
    for source in sources:
        require_public(source.read(cpu), "the time that the division takes")
    raise Undecided(UNKNOWN)
