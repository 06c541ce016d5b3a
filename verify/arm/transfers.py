"""The meaning of the loads and stores."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from forge25519.verify.arm.operands import Address, Linked, Register, Vector
from forge25519.verify.arm.state import Arm64
from forge25519.verify.forms import Forms
from forge25519.verify.terms import Word, bits

FORMS = Forms()
DATA_KINDS = ("r32", "r64", "s", "d", "q")

Data: TypeAlias = Register | Vector


def size_of(data: Data) -> int:
    """In bytes."""
    return (data.width if isinstance(data, Register) else data.size * data.count) // 8


def _load(cpu: Arm64, to: Data, address: Word, size: int) -> None:
    words = [cpu.memory.load(address + at, min(size, 8)) for at in range(0, size, 8)]
    if isinstance(to, Register):
        to.write(cpu, words[0])
    else:
        to.write(cpu, words)


def _store(cpu: Arm64, source: Data, address: Word, size: int) -> None:
    words: Sequence[Word] = [source.read(cpu)] if isinstance(source, Register) else source.read(cpu)
    for at, word in enumerate(words):
        cpu.memory.store(address + 8 * at, min(size, 8), word)


def _transfer(
    move: Callable[[Arm64, Data, Word, int], None], size: int | None, cpu: Arm64, *operands: Data | Address
) -> None:
    """`size` is in bytes for each register; None is all of it."""
    *registers, place = operands
    assert isinstance(place, Address)
    data = [each for each in registers if not isinstance(each, Address)]
    base, size = place.base.read(cpu), size or size_of(data[0])
    if isinstance(place.offset, Linked):
        stepped: Word = place.offset.within(cpu, base)
        # The instruction has no room for the bits below its size.
        cpu.memory.check_alignment(stepped, size)
    else:
        stepped = bits(base + place.offset.read(cpu), 0, 64)
    if place.writes_back and not place.post:
        place.base.write(cpu, stepped)
    for number, each in enumerate(data):
        move(cpu, each, (base if place.post else stepped) + size * number, size)
    if place.post:
        place.base.write(cpu, stepped)


for _name, _move in (("ld", _load), ("st", _store)):
    FORMS.define(f"{_name}r {_name}ur", "W,m", DATA_KINDS)(partial(_transfer, _move, None))
    FORMS.define(f"{_name}p", "W,W,m", DATA_KINDS)(partial(_transfer, _move, None))
    for _letter, _size in (("b", 1), ("h", 2)):
        FORMS.define(f"{_name}r{_letter} {_name}ur{_letter}", "r32,m")(partial(_transfer, _move, _size))
