"""The meaning of the vector and mask instructions. A vector is a list of 64-bit lanes."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from typing import TypeAlias

from forge25519.verify.alu import shift_by, shift_left, shift_right, shift_signed
from forge25519.verify.forms import Forms
from forge25519.verify.memory import require_public
from forge25519.verify.terms import Word, bits, concatenate, nonzero, select
from forge25519.verify.x86.operands import Address, Immediate, Place, Register, Vector
from forge25519.verify.x86.state import X86

FORMS = Forms()
ONES = 2**64 - 1
WIDTHS = (128, 256, 512)
EVEX_BINARY = "vW,vW,vW/mW/b64"

Lanes: TypeAlias = list[Word]
Packed: TypeAlias = Vector | Address


@dataclass(frozen=True)
class Lanewise:
    """The machine as one vector instruction sees it. `legacy` (SSE) leaves the upper lanes alone."""

    cpu: X86
    count: int
    mask: str | None
    zeroing: bool
    legacy: bool

    def read(self, source: Packed, aligned: bool = False) -> Lanes:
        if isinstance(source, Vector):
            return self.cpu.vectors[source.number][: source.width // 64]
        self._memory_mask()
        if source.broadcast:
            return [source.read(self.cpu)] * self.count
        address = source.locate(self.cpu)
        if aligned:
            self.cpu.memory.check_alignment(address, source.width // 8)
        # Masked-off lanes are read too, which asks more of the code than the CPU does.
        return [self.cpu.memory.load(address + at, 8) for at in range(0, source.width // 8, 8)]

    def write(self, to: Packed, lanes: Lanes, aligned: bool = False, unselected: Lanes | None = None) -> None:
        if isinstance(to, Address):
            self._store(to, lanes, aligned)
            return
        old = self.cpu.vectors[to.number]
        if self.mask:
            mask, kept = self.cpu.registers[self.mask], [0] * 8 if self.zeroing else unselected or old
            lanes = [select(bits(mask, lane, 1), kept[lane], word) for lane, word in enumerate(lanes)]
        self.cpu.vectors[to.number] = lanes + (old[len(lanes) :] if self.legacy else [0] * (8 - len(lanes)))

    def _memory_mask(self) -> int:
        mask = bits(self.cpu.registers[self.mask], 0, 8) if self.mask else 0xFF
        return require_public(mask, "the mask of a memory access")

    def _store(self, to: Address, lanes: Lanes, aligned: bool) -> None:
        mask, address = self._memory_mask(), to.locate(self.cpu)
        if aligned:
            self.cpu.memory.check_alignment(address, to.width // 8)
        for lane, word in enumerate(lanes):
            if mask >> lane & 1:
                self.cpu.memory.store(address + 8 * lane, 8, word)


def _move(aligned: bool, view: Lanewise, to: Packed, source: Packed) -> None:
    view.write(to, view.read(source, aligned), aligned)


for _aligned, _letter in ((True, "a"), (False, "u")):
    _shapes, _execute = "vW,vW/mW mW,vW", partial(_move, _aligned)
    FORMS.define(f"movdq{_letter} mov{_letter}ps", _shapes, (128,))(_execute)
    FORMS.define(f"vmovdq{_letter}", _shapes, (128, 256))(_execute)
    FORMS.define(f"vmov{_letter}ps", _shapes, WIDTHS)(_execute)
    FORMS.define(f"vmovdq{_letter}64", _shapes, WIDTHS, maskable=True)(_execute)


@FORMS.define("movq vmovq", "v128,r64/m64/v128 r64/m64,v128")
def _move_word(view: Lanewise, to: Vector | Place, source: Vector | Place) -> None:
    word = view.read(source)[0] if isinstance(source, Vector) else source.read(view.cpu)
    if isinstance(to, Vector):
        view.write(to, [word, 0])
    else:
        to.write(view.cpu, word)


@FORMS.define("vpbroadcastq", "vW,r64/m64/v128", WIDTHS, "avx2", maskable=True)
def _broadcast(view: Lanewise, to: Vector, source: Vector | Place) -> None:
    word = source.read(view.cpu) if isinstance(source, Register) else view.read(source)[0]
    view.write(to, [word] * view.count)


@FORMS.define("vpmovzxbq", "v512,v128/m64", maskable=True)
def _widen_bytes(view: Lanewise, to: Vector, source: Packed) -> None:
    word = view.read(source)[0]
    view.write(to, [bits(word, 8 * lane, 8) for lane in range(8)])


def _binary(combine: Callable[[Word, Word], Word], view: Lanewise, to: Vector, *sources: Packed) -> None:
    first, second = (to, *sources)[-2:]
    view.write(to, list(map(combine, view.read(first), view.read(second, aligned=view.legacy))))


_ARITHMETIC: dict[str, Callable[[Word, Word], Word]] = {
    "vpaddq": lambda a, b: bits(a + b, 0, 64),
    "vpsubq": lambda a, b: bits(a - b, 0, 64),
    "vpmuludq": lambda a, b: bits(a, 0, 32) * bits(b, 0, 32),
}
_LOGIC: dict[str, Callable[[Word, Word], Word]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "andn": lambda a, b: (ONES - a) & b,
}
for _name, _combine in _ARITHMETIC.items():
    FORMS.define(_name, EVEX_BINARY, WIDTHS, "avx2", maskable=True)(partial(_binary, _combine))
for _name, _combine in _LOGIC.items():
    FORMS.define(f"vp{_name}q", EVEX_BINARY, WIDTHS, maskable=True)(partial(_binary, _combine))
    FORMS.define(f"vp{_name}d", "vW,vW,vW/mW", WIDTHS)(partial(_binary, _combine))
    FORMS.define(f"vp{_name}", "vW,vW,vW/mW", (128, 256), "avx2")(partial(_binary, _combine))
    FORMS.define(f"p{_name} {_name}ps", "v128,v128/m128")(partial(_binary, _combine))
FORMS.define("vpmullq", EVEX_BINARY, WIDTHS, "avx512dq", maskable=True)(
    partial(_binary, lambda a, b: bits(a * b, 0, 64))
)


@FORMS.define("punpcklqdq", "v128,v128")
def _pair_low_words(view: Lanewise, to: Vector, source: Vector) -> None:
    view.write(to, [view.read(to)[0], view.read(source)[0]])


def _multiply_add(start: int, view: Lanewise, to: Vector, first: Vector, second: Packed) -> None:
    def lane(total: Word, a: Word, b: Word) -> Word:
        return bits(total + bits(bits(a, 0, 52) * bits(b, 0, 52), start, 52), 0, 64)

    view.write(to, list(map(lane, view.read(to), view.read(first), view.read(second))))


FORMS.define("vpmadd52luq", EVEX_BINARY, WIDTHS, "avx512ifma", maskable=True)(partial(_multiply_add, 0))
FORMS.define("vpmadd52huq", EVEX_BINARY, WIDTHS, "avx512ifma", maskable=True)(partial(_multiply_add, 52))


def _shift(
    shift: Callable[[Word, int, int], Word], view: Lanewise, to: Vector, source: Packed, count: Immediate
) -> None:
    amount = count.value % 256
    view.write(to, [shift(word, amount, 64) if amount < 64 else 0 for word in view.read(source)])


FORMS.define("vpsllq", "vW,vW/mW/b64,i", WIDTHS, "avx2", maskable=True)(partial(_shift, shift_left))
FORMS.define("vpsrlq", "vW,vW/mW/b64,i", WIDTHS, "avx2", maskable=True)(partial(_shift, shift_right))


@FORMS.define("vpsraq", "vW,vW/mW/b64,i", WIDTHS, maskable=True)
def _shift_signed(view: Lanewise, to: Vector, source: Packed, count: Immediate) -> None:
    view.write(to, [shift_signed(word, min(count.value % 256, 63), 64) for word in view.read(source)])


FORMS.define("vpsllvq", EVEX_BINARY, WIDTHS, "avx2", maskable=True)(
    partial(_binary, lambda a, b: select(nonzero(bits(b, 6, 58)), shift_by(shift_left, a, b, 64), 0))
)


@FORMS.define("vpshufd", "vW,vW/mW,i", WIDTHS, "avx2")
def _shuffle_halves(view: Lanewise, to: Vector, source: Packed, order: Immediate) -> None:
    lanes, result = view.read(source), []
    for lane in range(view.count):
        pair = lanes[lane & ~1 :]
        low, high = (order.value >> 4 * (lane & 1) + at & 3 for at in (0, 2))
        if low % 2 == 0 and high == low + 1:
            result.append(pair[low // 2])
        else:
            low_half, high_half = (bits(pair[half // 2], 32 * (half % 2), 32) for half in (low, high))
            result.append(concatenate(low_half, high_half, 32))
    view.write(to, result)


@FORMS.define("vpermq", EVEX_BINARY, (256, 512), maskable=True)
def _permute(view: Lanewise, to: Vector, indices: Vector, source: Packed) -> None:
    lanes, width = view.read(source), view.count.bit_length() - 1
    view.write(to, [select(bits(index, 0, width), *lanes) for index in view.read(indices)])


@FORMS.define("vpermt2q", EVEX_BINARY, WIDTHS, maskable=True)
def _permute_two(view: Lanewise, to: Vector, indices: Vector, source: Packed) -> None:
    lanes, width = view.read(to) + view.read(source), view.count.bit_length()
    view.write(to, [select(bits(index, 0, width), *lanes) for index in view.read(indices)])


@FORMS.define("vpermq", "vW,vW/mW,i", (256, 512), "avx2", maskable=True)
def _permute_fixed(view: Lanewise, to: Vector, source: Packed, order: Immediate) -> None:
    lanes = view.read(source)
    view.write(to, [lanes[lane & 4 | order.value >> 2 * (lane & 3) & 3] for lane in range(view.count)])


@FORMS.define("vpblendmq", EVEX_BINARY, WIDTHS, maskable=True)
def _blend(view: Lanewise, to: Vector, unselected: Vector, selected: Packed) -> None:
    view.write(to, view.read(selected), unselected=view.read(unselected))


@cache
def _ternary_functions() -> dict[int, Callable[[Word, Word, Word], Word]]:
    """A shortest and/or/xor expression for each truth table; a sum of minterms would hide the arithmetic."""

    def joined(
        combine: Callable[[Word, Word], Word], left: int, right: int, a: Word, b: Word, c: Word
    ) -> Word:
        return combine(found[left](a, b, c), found[right](a, b, c))

    found: dict[int, Callable[[Word, Word, Word], Word]] = {
        0xF0: lambda a, b, c: a,
        0xCC: lambda a, b, c: b,
        0xAA: lambda a, b, c: c,
        0xFF: lambda a, b, c: ONES,
    }
    by_size = [list(found)]
    while len(found) < 256:
        pairs = [pair for sizes in zip(by_size, reversed(by_size), strict=True) for pair in product(*sizes)]
        by_size.append([])
        for combine, (left, right) in product((operator.and_, operator.or_, operator.xor), pairs):
            if combine(left, right) not in found:
                found[combine(left, right)] = partial(joined, combine, left, right)
                by_size[-1].append(combine(left, right))
    found[0xE2] = lambda a, b, c: a & b | c & (ONES - b)  # a choice, in which a known b leaves one operand
    return found


@FORMS.define("vpternlogq", EVEX_BINARY + ",i", WIDTHS, maskable=True)
def _ternary(view: Lanewise, to: Vector, second: Vector, third: Packed, table: Immediate) -> None:
    function = _ternary_functions()[table.value % 256]
    view.write(to, list(map(function, view.read(to), view.read(second), view.read(third))))


@FORMS.define("vzeroupper", "")
def _zero_upper(view: Lanewise) -> None:
    for lanes in view.cpu.vectors[:16]:
        lanes[2:] = [0] * 6


def _move_mask(width: int, view: Lanewise, to: Place, source: Place) -> None:
    to.write(view.cpu, bits(source.read(view.cpu), 0, width))


FORMS.define("kmovw", "k,k/r32/m16 r32/m16,k", feature="avx512f")(partial(_move_mask, 16))
FORMS.define("kmovb", "k,k/r32/m8 r32/m8,k", feature="avx512dq")(partial(_move_mask, 8))


@FORMS.define("kxorw", "k,k,k", feature="avx512f")
def _xor_masks(view: Lanewise, to: Register, first: Register, second: Register) -> None:
    to.write(view.cpu, bits(first.read(view.cpu) ^ second.read(view.cpu), 0, 16))
