"""The meaning of the general-purpose moves, sums, products and logic."""

import operator
from collections.abc import Callable
from functools import partial

from forge25519.verify.alu import overflows
from forge25519.verify.forms import UNKNOWN, Forms
from forge25519.verify.machine import Flag
from forge25519.verify.memory import require_public
from forge25519.verify.report import Undecided
from forge25519.verify.terms import Word, bits, nonzero, signed
from forge25519.verify.x86.operands import Address, Immediate, Place, Register, Source
from forge25519.verify.x86.state import X86

FORMS = Forms()
ALL_WIDTHS = (8, 16, 32, 64)
BINARY = "rW,rW/mW/i mW,rW/i"


def _read(cpu: X86, source: Source, width: int) -> Word:
    return source.value % (1 << width) if isinstance(source, Immediate) else source.read(cpu)


def set_flags(cpu: X86, result: Word, width: int, carry: Flag, overflow: Flag) -> None:
    sign, zero = lambda: bits(result, width - 1, 1), lambda: 1 - nonzero(result)
    cpu.flags = {"cf": carry, "of": overflow, "sf": sign, "zf": zero}


def _sum(cpu: X86, combine: Callable[[Word, Word], Word], a: Word, b: Word, carry: Word, width: int) -> Word:
    total = combine(combine(a, b), carry)
    result = bits(total, 0, width)

    def overflow() -> Word:
        return overflows(combine(combine(signed(a, width), signed(b, width)), carry), width)

    set_flags(cpu, result, width, lambda: bits(total, width, 1), overflow)
    return result


def _arithmetic(
    combine: Callable[[Word, Word], Word], carries: bool, writes: bool, cpu: X86, to: Place, source: Source
) -> None:
    carry = cpu.flag("cf") if carries else 0
    result = _sum(cpu, combine, to.read(cpu), _read(cpu, source, to.width), carry, to.width)
    if writes:
        to.write(cpu, result)


FORMS.define("add", BINARY, ALL_WIDTHS)(partial(_arithmetic, operator.add, False, True))
FORMS.define("adc", BINARY, ALL_WIDTHS)(partial(_arithmetic, operator.add, True, True))
FORMS.define("sub", BINARY, ALL_WIDTHS)(partial(_arithmetic, operator.sub, False, True))
FORMS.define("sbb", BINARY, ALL_WIDTHS)(partial(_arithmetic, operator.sub, True, True))
FORMS.define("cmp", BINARY, ALL_WIDTHS)(partial(_arithmetic, operator.sub, False, False))


def _count(combine: Callable[[Word, Word], Word], cpu: X86, to: Place) -> None:
    carry = cpu.flags["cf"]
    to.write(cpu, _sum(cpu, combine, to.read(cpu), 1, 0, to.width))
    cpu.flags["cf"] = carry


FORMS.define("inc", "rW/mW", ALL_WIDTHS)(partial(_count, operator.add))
FORMS.define("dec", "rW/mW", ALL_WIDTHS)(partial(_count, operator.sub))


@FORMS.define("neg", "rW/mW", ALL_WIDTHS)
def _neg(cpu: X86, to: Place) -> None:
    to.write(cpu, _sum(cpu, operator.sub, 0, to.read(cpu), 0, to.width))


def _add_on_chain(flag: str, cpu: X86, to: Register, source: Place) -> None:
    total = to.read(cpu) + source.read(cpu) + cpu.flag(flag)
    to.write(cpu, bits(total, 0, to.width))
    cpu.flags[flag] = bits(total, to.width, 1)


FORMS.define("adcx", "rW,rW/mW", feature="adx")(partial(_add_on_chain, "cf"))
FORMS.define("adox", "rW,rW/mW", feature="adx")(partial(_add_on_chain, "of"))


def _logic(combine: Callable[[Word, Word], Word], writes: bool, cpu: X86, to: Place, source: Source) -> None:
    result = combine(to.read(cpu), _read(cpu, source, to.width))
    set_flags(cpu, result, to.width, 0, 0)
    if writes:
        to.write(cpu, result)


FORMS.define("or", BINARY, ALL_WIDTHS)(partial(_logic, operator.or_, True))
FORMS.define("xor", BINARY, ALL_WIDTHS)(partial(_logic, operator.xor, True))
FORMS.define("test", "rW/mW,rW/i", ALL_WIDTHS)(partial(_logic, operator.and_, False))


@FORMS.define("and", BINARY, ALL_WIDTHS)
def _and(cpu: X86, to: Place, source: Source) -> None:
    alignment = -source.value % 2**64 if isinstance(source, Immediate) else 0
    if alignment in (16, 32, 64, 128) and to == Register("rsp", 64):
        to.write(cpu, cpu.memory.realign(alignment))
        set_flags(cpu, to.read(cpu), 64, 0, 0)
    else:
        _logic(operator.and_, True, cpu, to, source)


@FORMS.define("not", "rW/mW", ALL_WIDTHS)
def _not(cpu: X86, to: Place) -> None:
    to.write(cpu, (1 << to.width) - 1 - to.read(cpu))


@FORMS.define("andn", "rW,rW,rW/mW", feature="bmi1")
def _andn(cpu: X86, to: Register, inverted: Register, source: Place) -> None:
    result = ((1 << to.width) - 1 - inverted.read(cpu)) & source.read(cpu)
    set_flags(cpu, result, to.width, 0, 0)
    to.write(cpu, result)


@FORMS.define("mov", BINARY, ALL_WIDTHS)
@FORMS.define("movabs", "r64,i")
@FORMS.define("movzx", "rW,r8/m8/r16/m16")
def _mov(cpu: X86, to: Place, source: Source) -> None:
    to.write(cpu, _read(cpu, source, to.width))


@FORMS.define("movsx", "rW,r8/m8/r16/m16")
@FORMS.define("movsxd", "r64,r32/m32")
def _sign_extend(cpu: X86, to: Register, source: Place) -> None:
    to.write(cpu, bits(signed(source.read(cpu), source.width), 0, to.width))


@FORMS.define("cqo", "")
def _cqo(cpu: X86) -> None:
    cpu.registers["rdx"] = bits(cpu.registers["rax"], 63, 1) * (2**64 - 1)


@FORMS.define("cdqe", "")
def _cdqe(cpu: X86) -> None:
    _sign_extend(cpu, Register("rax", 64), Register("rax", 32))


@FORMS.define("xchg", "rW,rW")
def _xchg(cpu: X86, first: Register, second: Register) -> None:
    a, b = first.read(cpu), second.read(cpu)
    first.write(cpu, b)
    second.write(cpu, a)


@FORMS.define("lea", "rW,a")
def _lea(cpu: X86, to: Register, address: Address) -> None:
    word = address.locate(cpu)
    to.write(cpu, word if to.width == 64 else bits(word, 0, to.width))


@FORMS.define("mulx", "rW,rW,rW/mW", feature="bmi2")
def _mulx(cpu: X86, high: Register, low: Register, source: Place) -> None:
    product = Register("rdx", low.width).read(cpu) * source.read(cpu)
    low.write(cpu, bits(product, 0, low.width))
    high.write(cpu, bits(product, low.width, low.width))


@FORMS.define("mul", "r64/m64")
def _mul(cpu: X86, source: Place) -> None:
    product = cpu.registers["rax"] * source.read(cpu)
    high = bits(product, 64, 64)
    cpu.registers.update(rax=bits(product, 0, 64), rdx=high)
    _set_product_flags(cpu, lambda: nonzero(high))


@FORMS.define("imul", "r64/m64")
def _signed_mul(cpu: X86, source: Place) -> None:
    product = signed(cpu.registers["rax"], 64) * signed(source.read(cpu), 64)
    cpu.registers.update(rax=bits(product, 0, 64), rdx=bits(product, 64, 64))
    _set_product_flags(cpu, lambda: overflows(product, 64))


@FORMS.define("imul", "rW,rW/mW rW,rW/mW,i")
def _low_mul(cpu: X86, to: Register, source: Place, factor: Immediate | None = None) -> None:
    a, b, width = _read(cpu, factor or to, to.width), source.read(cpu), to.width
    to.write(cpu, bits(a * b, 0, width))
    _set_product_flags(cpu, lambda: overflows(signed(a, width) * signed(b, width), width))


def _set_product_flags(cpu: X86, overflow: Flag) -> None:
    cpu.flags = {"cf": overflow, "of": overflow, "sf": None, "zf": None}


FORMS.define("clc", "")(lambda cpu: cpu.flags.update(cf=0))
FORMS.define("stc", "")(lambda cpu: cpu.flags.update(cf=1))
FORMS.define("cmc", "")(lambda cpu: cpu.flags.update(cf=1 - cpu.flag("cf")))


def divide(cpu: X86, divisor: Place) -> None:
    """Division is never allowed, but on a secret it is a definite leak."""
    for word in (divisor.read(cpu), cpu.registers["rax"], cpu.registers["rdx"]):
        require_public(word, "the time that the division takes")
    raise Undecided(UNKNOWN)
