"""The meaning of the general-purpose instructions. Each takes the same time whatever its operands hold."""

import operator
from collections.abc import Callable
from functools import partial

from forge25519.verify.memory import require_public
from forge25519.verify.report import Undecided
from forge25519.verify.terms import Word, bits, nonzero, select, signed
from forge25519.verify.x86.operands import Address, Forms, Immediate, Place, Register, Source
from forge25519.verify.x86.state import X86, Flag

FORMS = Forms()
ALL_WIDTHS = (8, 16, 32, 64)
BINARY = "rW,rW/mW/i mW,rW/i"

CONDITIONS: dict[tuple[str, str], Callable[[X86], Word]] = {
    ("b", "ae"): lambda cpu: cpu.flag("cf"),
    ("o", "no"): lambda cpu: cpu.flag("of"),
    ("s", "ns"): lambda cpu: cpu.flag("sf"),
    ("e", "ne"): lambda cpu: cpu.flag("zf"),
    ("be", "a"): lambda cpu: cpu.flag("cf") | cpu.flag("zf"),
    ("l", "ge"): lambda cpu: cpu.flag("sf") ^ cpu.flag("of"),
    ("le", "g"): lambda cpu: (cpu.flag("sf") ^ cpu.flag("of")) | cpu.flag("zf"),
}


def _read(cpu: X86, source: Source, width: int) -> Word:
    return source.value % (1 << width) if isinstance(source, Immediate) else source.read(cpu)


def _set_flags(cpu: X86, result: Word, width: int, carry: Flag, overflow: Flag) -> None:
    sign, zero = lambda: bits(result, width - 1, 1), lambda: 1 - nonzero(result)
    cpu.flags = {"cf": carry, "of": overflow, "sf": sign, "zf": zero}


def _overflows(exact: Word, width: int) -> Word:
    return nonzero(bits(exact + (1 << width - 1), width, width))


def _sum(cpu: X86, combine: Callable[[Word, Word], Word], a: Word, b: Word, carry: Word, width: int) -> Word:
    total = combine(combine(a, b), carry)
    result = bits(total, 0, width)

    def overflow() -> Word:
        return _overflows(combine(combine(signed(a, width), signed(b, width)), carry), width)

    _set_flags(cpu, result, width, lambda: bits(total, width, 1), overflow)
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
    _set_flags(cpu, result, to.width, 0, 0)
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
        _set_flags(cpu, to.read(cpu), 64, 0, 0)
    else:
        _logic(operator.and_, True, cpu, to, source)


@FORMS.define("not", "rW/mW", ALL_WIDTHS)
def _not(cpu: X86, to: Place) -> None:
    to.write(cpu, (1 << to.width) - 1 - to.read(cpu))


@FORMS.define("andn", "rW,rW,rW/mW", feature="bmi1")
def _andn(cpu: X86, to: Register, inverted: Register, source: Place) -> None:
    result = ((1 << to.width) - 1 - inverted.read(cpu)) & source.read(cpu)
    _set_flags(cpu, result, to.width, 0, 0)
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
    _set_product_flags(cpu, lambda: _overflows(product, 64))


@FORMS.define("imul", "rW,rW/mW rW,rW/mW,i")
def _low_mul(cpu: X86, to: Register, source: Place, factor: Immediate | None = None) -> None:
    a, b, width = _read(cpu, factor or to, to.width), source.read(cpu), to.width
    to.write(cpu, bits(a * b, 0, width))
    _set_product_flags(cpu, lambda: _overflows(signed(a, width) * signed(b, width), width))


def _set_product_flags(cpu: X86, overflow: Flag) -> None:
    cpu.flags = {"cf": overflow, "of": overflow, "sf": None, "zf": None}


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
        _set_flags(cpu, result, width, lambda: bits(old, last_out, 1), None)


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
    _set_flags(cpu, result, to.width, keeps_all, 0)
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
FORMS.define("clc", "")(lambda cpu: cpu.flags.update(cf=0))
FORMS.define("stc", "")(lambda cpu: cpu.flags.update(cf=1))
FORMS.define("cmc", "")(lambda cpu: cpu.flags.update(cf=1 - cpu.flag("cf")))


def _move_if(test: Callable[[X86], Word], wanted: int, cpu: X86, to: Register, source: Place) -> None:
    kept, moved = to.read(cpu), source.read(cpu)
    to.write(cpu, select(test(cpu), kept, moved) if wanted else select(test(cpu), moved, kept))


def _set_if(test: Callable[[X86], Word], wanted: int, cpu: X86, to: Place) -> None:
    to.write(cpu, test(cpu) if wanted else 1 - test(cpu))


def _jump_if(test: Callable[[X86], Word], wanted: int, cpu: X86, target: Immediate) -> None:
    if require_public(test(cpu), "the branch") == wanted:
        cpu.jump(target.value)


for _names, _test in CONDITIONS.items():
    for _name, _wanted in zip(_names, (1, 0), strict=True):
        FORMS.define("cmov" + _name, "rW,rW/mW")(partial(_move_if, _test, _wanted))
        FORMS.define("set" + _name, "r8/m8")(partial(_set_if, _test, _wanted))
        FORMS.define("j" + _name, "i")(partial(_jump_if, _test, _wanted))
FORMS.define("jmp", "i")(lambda cpu, target: cpu.jump(target.value))
FORMS.define("ret", "")(X86.leave_function)
FORMS.define("endbr64 nop", "")(lambda cpu: None)


@FORMS.define("push", "r64")
def _push(cpu: X86, source: Register) -> None:
    word = source.read(cpu)
    cpu.set_register("rsp", cpu.registers["rsp"] - 8)
    cpu.memory.store(cpu.registers["rsp"], 8, word)


@FORMS.define("pop", "r64")
def _pop(cpu: X86, to: Register) -> None:
    word = cpu.memory.load(cpu.registers["rsp"], 8)
    cpu.set_register("rsp", cpu.registers["rsp"] + 8)
    to.write(cpu, word)


@FORMS.define("leave", "")
def _leave(cpu: X86) -> None:
    cpu.set_register("rsp", cpu.registers["rbp"])
    _pop(cpu, Register("rbp", 64))


def divide(cpu: X86, divisor: Place) -> None:
    """Division is never allowed, but on a secret it is a definite leak."""
    for word in (divisor.read(cpu), cpu.registers["rax"], cpu.registers["rdx"]):
        require_public(word, "the time that the division takes")
    raise Undecided("is not an instruction that the verifier knows")
