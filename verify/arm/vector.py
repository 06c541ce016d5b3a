"""The meaning of NEON's arithmetic, logic and shifts."""

import operator
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from forge25519.verify.alu import shift_left, shift_right, shift_signed
from forge25519.verify.arm.operands import Immediate, Lane, Vector
from forge25519.verify.arm.state import Arm64
from forge25519.verify.forms import Forms
from forge25519.verify.terms import Word, bits, nonzero

FORMS = Forms()
ONES = 2**64 - 1
BYTES = ("8b", "16b")
WORDS = ("2s", "4s")
INTEGERS = (*WORDS, "2d", "d")

# From a lane of the destination and of each source, to a result that is then cut to the lane's size.
Operation: TypeAlias = Callable[..., Word]


def _lanes(cpu: Arm64, source: Vector | Lane | Immediate, count: int) -> list[Word]:
    """`count` lanes: the top ones of a longer vector, as the widening instructions that end in 2 read."""
    return source.read(cpu)[-count:] if isinstance(source, Vector) else [source.read(cpu)] * count


def _lanewise(operation: Operation, cpu: Arm64, to: Vector, *sources: Vector | Lane | Immediate) -> None:
    results = map(operation, to.read(cpu), *(_lanes(cpu, source, to.count) for source in sources))
    to.write(cpu, [bits(result, 0, to.size) for result in results])


def _define(mnemonics: str, shapes: str, widths: tuple[str, ...], operation: Operation) -> None:
    FORMS.define(mnemonics, shapes, widths)(partial(_lanewise, operation))


def _define_widening(mnemonic: str, shapes: str, operation: Operation) -> None:
    _define(mnemonic, shapes, ("2s",), operation)
    _define(mnemonic + "2", shapes, ("4s",), operation)


_PRODUCTS: dict[tuple[str, str], Operation] = {
    ("mul", "umull"): lambda old, a, b: a * b,
    ("mla", "umlal"): lambda old, a, b: old + a * b,
    ("mls", "umlsl"): lambda old, a, b: old - a * b,
}
_SUMS: dict[str, Operation] = {"add": lambda old, a, b: a + b, "sub": lambda old, a, b: a - b}
for (_name, _long), _operation in _PRODUCTS.items():
    _define(_name, "W,W,W/s[]", WORDS, _operation)
    _define_widening(_long, "2d,W,W/s[]", _operation)
for _name, _operation in _SUMS.items():
    _define(_name, "W,W,W", INTEGERS, _operation)
    _define_widening(f"u{_name}l", "2d,W,W", _operation)
    _define_widening(f"u{_name}w", "2d,2d,W", _operation)
_define_widening("ushll", "2d,W,i", lambda old, a, count: a * (1 << count))
_define_widening("shll", "2d,W,i", lambda old, a, count: a * (1 << count))
_define("neg", "W,W", INTEGERS, lambda old, a: 0 - a)
_define("cmtst", "W,W,W", INTEGERS, lambda old, a, b: 0 - nonzero(a & b))
_define("cmeq", "W,W,W/i", INTEGERS, lambda old, a, b: nonzero(a ^ b) - 1)


def _blend(mask: Word, ones: Word, zeros: Word) -> Word:
    return ones & mask | zeros & ONES - mask


def _bitwise(operation: Operation, keeps: bool, cpu: Arm64, to: Vector, *sources: Vector) -> None:
    operands = (to, *sources) if keeps else sources
    to.write(cpu, list(map(operation, *(each.read(cpu) for each in operands))))


_LOGIC: dict[str, Operation] = {
    "and": operator.and_,
    "orr": operator.or_,
    "eor": operator.xor,
    "bic": lambda a, b: a & ONES - b,
    "orn": lambda a, b: a | ONES - b,
}
_BLENDS: dict[str, Operation] = {
    "bsl": _blend,
    "bit": lambda old, a, mask: _blend(mask, a, old),
    "bif": lambda old, a, mask: _blend(mask, old, a),
}
for _name, _operation in (_LOGIC | _BLENDS).items():
    FORMS.define(_name, "W,W,W", BYTES)(partial(_bitwise, _operation, _name in _BLENDS))
FORMS.define("mvn", "W,W", BYTES)(partial(_bitwise, lambda a: ONES - a, False))
_define("orr", "W,i", WORDS, operator.or_)
_define("bic", "W,i", WORDS, lambda old, constant: old & 2**32 - 1 - constant)


def _shift(operation: Operation, cpu: Arm64, to: Vector, source: Vector, count: Immediate) -> None:
    _lanewise(lambda old, a: operation(old, a, count.value, to.size), cpu, to, source)


def _insert_left(old: Word, a: Word, count: int, size: int) -> Word:
    return shift_left(a, count, size) + (bits(old, 0, count) if count else 0)


def _right(a: Word, count: int, size: int) -> Word:
    return shift_right(a, count, size) if count < size else 0


_SHIFTS: dict[str, Operation] = {
    "shl": lambda old, a, count, size: shift_left(a, count, size),
    "ushr": lambda old, a, count, size: _right(a, count, size),
    "sshr": lambda old, a, count, size: shift_signed(a, count, size),
    "usra": lambda old, a, count, size: old + _right(a, count, size),
    "sli": _insert_left,
    "sri": lambda old, a, count, size: _right(a, count, size) + (old & (1 << size) - (1 << size - count)),
}
for _name, _operation in _SHIFTS.items():
    FORMS.define(_name, "W,W,i", INTEGERS)(partial(_shift, _operation))


@FORMS.define("xtn", "2s,2d")
@FORMS.define("xtn2", "4s,2d")
@FORMS.define("shrn", "2s,2d,i")
@FORMS.define("shrn2", "4s,2d,i")
def _narrow(cpu: Arm64, to: Vector, source: Vector, count: Immediate | None = None) -> None:
    narrowed = [bits(word, count.value if count else 0, 32) for word in source.read(cpu)]
    to.write(cpu, to.read(cpu)[:-2] + narrowed)
