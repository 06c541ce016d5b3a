"""The meaning of the NEON instructions that only move lanes or constants."""

from collections.abc import Callable
from functools import partial

from forge25519.verify.arm.operands import Immediate, Lane, Register, Vector
from forge25519.verify.arm.state import Arm64
from forge25519.verify.arm.vector import BYTES, WORDS
from forge25519.verify.forms import Forms
from forge25519.verify.terms import bits, concatenate

FORMS = Forms()


@FORMS.define("mov", "W,W", BYTES)
@FORMS.define("fmov", "W,W", ("s", "d"))
def _copy(cpu: Arm64, to: Vector, source: Vector) -> None:
    to.write(cpu, source.read(cpu))


@FORMS.define("dup", "2s/4s,r32/s[] 2d,r64/d[]")
@FORMS.define("mov", "s,s[] d,d[]")
@FORMS.define("fmov", "s,r32 d,r64")
@FORMS.define("movi", "2s/4s/2d/d,i")
def _fill(cpu: Arm64, to: Vector, source: Register | Lane | Immediate) -> None:
    to.write(cpu, [source.read(cpu)] * to.count)


@FORMS.define("movi", "W,i", BYTES)
def _fill_bytes(cpu: Arm64, to: Vector, byte: Immediate) -> None:
    to.write(cpu, [byte.value * 0x0101010101010101] * to.count)


@FORMS.define("mvni", "W,i", WORDS)
def _fill_inverted(cpu: Arm64, to: Vector, source: Immediate) -> None:
    to.write(cpu, [2**32 - 1 - source.value] * to.count)


@FORMS.define("mov", "W,W", ("b[]", "h[]", "s[]", "d[]"))
@FORMS.define("mov", "r32,s[] r64,d[] s[],r32 d[],r64")
@FORMS.define("umov", "r32,b[]/h[]")
@FORMS.define("fmov", "r64,d[] d[],r64")
def _move_lane(cpu: Arm64, to: Register | Lane, source: Register | Lane) -> None:
    to.write(cpu, source.read(cpu))


@FORMS.define("fmov", "r32,s r64,d")
def _move_out(cpu: Arm64, to: Register, source: Vector) -> None:
    to.write(cpu, *source.read(cpu))


def _permute(
    pick: Callable[[int, int, int], int], part: int, cpu: Arm64, to: Vector, first: Vector, second: Vector
) -> None:
    both = first.read(cpu) + second.read(cpu)
    to.write(cpu, [both[pick(lane, to.count, part)] for lane in range(to.count)])


# Where a lane of the result comes from, counting through the first source and then the second.
_PICKS: dict[str, Callable[[int, int, int], int]] = {
    "zip": lambda lane, count, part: lane % 2 * count + part * count // 2 + lane // 2,
    "uzp": lambda lane, count, part: 2 * lane + part,
    "trn": lambda lane, count, part: lane % 2 * count + lane // 2 * 2 + part,
}
for _name, _pick in _PICKS.items():
    for _part in range(2):
        FORMS.define(f"{_name}{_part + 1}", "W,W,W", (*WORDS, "2d"))(partial(_permute, _pick, _part))


@FORMS.define("rev64", "W,W", WORDS)
def _swap_pairs(cpu: Arm64, to: Vector, source: Vector) -> None:
    lanes = source.read(cpu)
    to.write(cpu, [lanes[lane ^ 1] for lane in range(to.count)])


@FORMS.define("ext", "W,W,W,i", BYTES)
def _extract(cpu: Arm64, to: Vector, low: Vector, high: Vector, byte: Immediate) -> None:
    skipped, start = divmod(8 * byte.value, 64)
    words = (low.read(cpu) + high.read(cpu))[skipped:]
    if start:
        words = [
            concatenate(bits(words[at], start, 64 - start), bits(words[at + 1], 0, start), 64 - start)
            for at in range(to.count)
        ]
    to.write(cpu, words[: to.count])
