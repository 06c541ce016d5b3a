"""The Arm64 instruction forms that the generator emits: Armv8.0, with NEON."""

from forge25519.gen.ir import WORD_BITS, WORD_MASK, Bank, Operand
from forge25519.gen.isa.base import form_table


def is_bit_pattern(number: int) -> bool:
    """Whether a logical instruction takes it as an immediate: one rotated run of ones, perhaps repeated."""
    for size in (2, 4, 8, 16, 32, WORD_BITS):
        unit = number & (1 << size) - 1
        if unit * (WORD_MASK // (2**size - 1)) == number:
            return (unit ^ (unit >> 1 | (unit & 1) << size - 1)).bit_count() == 2
    return False


def is_offset(number: int) -> bool:
    """Whether an addition takes it as an immediate: 12 bits, perhaps shifted by 12."""
    return number < 2**12 or (number < 2**24 and not number % 2**12)


OPERANDS = {
    "r": Operand(Bank.WORD),
    "z": Operand(Bank.WORD, immediate=lambda number: number == 0),  # or the zero register
    "rb": Operand(Bank.WORD, immediate=is_bit_pattern),
    "m": Operand(Bank.WORD, register=False, memory=True),
    "i": Operand(Bank.WORD, register=False, immediate=lambda _: True),
    "v": Operand(Bank.VECTOR),
    "M": Operand(Bank.VECTOR, register=False, memory=True),
    "F": Operand(Bank.FLAG, fixed="F"),
}

# A name's first part is a class of instructions that cost the same. `quiet` is the form that stands in
# when nothing reads the flags. Views: z is a register or xzr, w its low half.
_BASE = """
mov             | r   | r       | mov {o0}, {i0}                    |
load            | r   | m       | ldr {o0}, {i0}                    |
load.indexed    | r   | r r     | ldr {o0}, [{i0}, {i1}, lsl #3]    |
store           | m   | z       | str {i0:z}, {o0}                  |
alu.constant    | r   | i       | mov {o0}, {i0}                    |
alu.movk        | r   | r i i   | movk {o0}, {i1}, lsl {i2}         | tied
alu.address     | r   | m       | add {o0}, {i0:at}                 |
alu.page        | r   |         | adrp {o0}, {constants}            |
alu.in_page     | r   | r       | add {o0}, {i0}, :lo12:{constants} |
alu.add         | r   | z z     | add {o0}, {i0:z}, {i1:z}          |
alu.addi        | r   | r i     | add {o0}, {i0}, {i1}              |
alu.sub         | r   | z z     | sub {o0}, {i0:z}, {i1:z}          |
alu.subi        | r   | r i     | sub {o0}, {i0}, {i1}              |
alu.and         | r   | r rb    | and {o0}, {i0}, {i1}              | commutes=0,1
alu.or          | r   | r rb    | orr {o0}, {i0}, {i1}              | commutes=0,1
alu.xor         | r   | r rb    | eor {o0}, {i0}, {i1}              | commutes=0,1
alu.xor_sign    | r   | r r     | eor {o0}, {i0}, {i1}, asr #63     |
alu.or_lsl      | r   | r r i   | orr {o0}, {i0}, {i1}, lsl {i2}    |
alu.lsl         | r   | r i     | lsl {o0}, {i0}, {i1}              |
alu.lsr         | r   | r i     | lsr {o0}, {i0}, {i1}              |
alu.asr         | r   | r i     | asr {o0}, {i0}, {i1}              |
alu.lsrv        | r   | r r     | lsr {o0}, {i0}, {i1}              |
alu.sbfx        | r   | r i i   | sbfx {o0}, {i0}, {i1}, {i2}       |
alu.add_lsl     | r   | r r i   | add {o0}, {i0}, {i1}, lsl {i2}    |
shifted.add_lsl | r   | r r i   | add {o0}, {i0}, {i1}, lsl {i2}    |
shifted.add_lsr | r   | r r i   | add {o0}, {i0}, {i1}, lsr {i2}    |
extr            | r   | r r i   | extr {o0}, {i0}, {i1}, {i2}       |
bfi             | r   | r r i i | bfi {o0}, {i1}, {i2}, {i3}        | tied
carry.adc       | r   | z z F   | adc {o0}, {i0:z}, {i1:z}          |
carry.sbc       | r   | z z F   | sbc {o0}, {i0:z}, {i1:z}          |
flags.adds      | r F | z z     | adds {o0}, {i0:z}, {i1:z}         | flags=F quiet=alu.add
flags.addsi     | r F | r i     | adds {o0}, {i0}, {i1}             | flags=F quiet=alu.addi
flags.subs      | r F | z z     | subs {o0}, {i0:z}, {i1:z}         | flags=F quiet=alu.sub
flags.subsi     | r F | r i     | subs {o0}, {i0}, {i1}             | flags=F quiet=alu.subi
chain.adcs      | r F | z z F   | adcs {o0}, {i0:z}, {i1:z}         | flags=F quiet=carry.adc
chain.sbcs      | r F | z z F   | sbcs {o0}, {i0:z}, {i1:z}         | flags=F quiet=carry.sbc
flags.cmp       | F   | r i     | cmp {i0}, {i1}                    | flags=F
flags.tst       | F   | r rb    | tst {i0}, {i1}                    | flags=F
flags.ccmp_ne   | F   | r F     | ccmp {i0}, #0, #0, ne             | flags=F
select.cs       | r   | z z F   | csel {o0}, {i0:z}, {i1:z}, cs     |
select.ne       | r   | z z F   | csel {o0}, {i0:z}, {i1:z}, ne     |
select.mi       | r   | z z F   | csel {o0}, {i0:z}, {i1:z}, mi     |
select.neg_cc   | r   | r F     | cneg {o0}, {i0}, cc               |
select.mask_cc  | r   | F       | csetm {o0}, cc                    |
mul             | r   | r r     | mul {o0}, {i0}, {i1}              |
madd            | r   | r r r   | madd {o0}, {i1}, {i2}, {i0}       |
umulh           | r   | r r     | umulh {o0}, {i0}, {i1}            |
umull           | r   | r r     | umull {o0}, {i0:w}, {i1:w}        |
umaddl          | r   | r r r   | umaddl {o0}, {i1:w}, {i2:w}, {i0} |
branch          |     | F       | b.pl {head}                       |
branch.below    |     | F       | b.mi {head}                       |
branch.always   |     |         | b {head}                          |
"""

# Views: q and d are the whole register and its low half; n is a bare number.
_NEON = """
vmov             | v | v       | mov {o0}.16b, {i0}.16b           |
vload            | v | M       | ldr {o0:q}, {i0}                 |
vstore           | M | v       | str {i0:q}, {o0}                 |
vec.add          | v | v v     | add {o0}.4s, {i0}.4s, {i1}.4s    |
vec.sub          | v | v v     | sub {o0}.4s, {i0}.4s, {i1}.4s    |
vec.and          | v | v v     | and {o0}.16b, {i0}.16b, {i1}.16b |
vec.bic          | v | v v     | bic {o0}.16b, {i0}.16b, {i1}.16b |
vec.bit          | v | v v v   | bit {o0}.16b, {i1}.16b, {i2}.16b | tied
vec.rev64        | v | v       | rev64 {o0}.4s, {i0}.4s           |
vec.trn1         | v | v v     | trn1 {o0}.4s, {i0}.4s, {i1}.4s   |
vec.trn2         | v | v v     | trn2 {o0}.4s, {i0}.4s, {i1}.4s   |
vec.uzp1         | v | v v     | uzp1 {o0}.4s, {i0}.4s, {i1}.4s   |
vec.ext          | v | v       | ext {o0}.16b, {i0}.16b, {i0}.16b, #8 |
vshift.ushr      | v | v i     | ushr {o0}.2d, {i0}.2d, {i1}      |
vshift.shrn      | v | v i     | shrn {o0}.2s, {i0}.2d, {i1}      |
vshift.sli       | v | v v i   | sli {o0}.2d, {i1}.2d, {i2}       | tied
usra             | v | v v i   | usra {o0}.2d, {i1}.2d, {i2}      | tied
vmul             | v | v v     | mul {o0}.4s, {i0}.4s, {i1}.4s    |
vumull.low       | v | v v     | umull {o0}.2d, {i0}.2s, {i1}.2s  |
vumull.high      | v | v v     | umull2 {o0}.2d, {i0}.4s, {i1}.4s |
vumlal.low       | v | v v v   | umlal {o0}.2d, {i1}.2s, {i2}.2s  | tied
vumlal.high      | v | v v v   | umlal2 {o0}.2d, {i1}.4s, {i2}.4s | tied
to_vector.fmov   | v | r       | fmov {o0:d}, {i0}                |
to_vector.dup    | v | r       | dup {o0}.2d, {i0}                |
insert.word      | v | v r     | mov {o0}.d[1], {i1}              | tied
insert.limb      | v | v r i   | mov {o0}.s[{i2:n}], {i1:w}       | tied
from_vector.word | r | v i     | mov {o0}, {i0}.d[{i1:n}]         |
from_vector.limb | r | v i     | mov {o0:w}, {i0}.s[{i1:n}]       |
"""

FORMS = form_table(OPERANDS, {"": _BASE + _NEON.lstrip()})
