"""The x86-64 instruction forms that the generator emits, in Intel syntax."""

from forge25519.gen.ir import Bank, Operand
from forge25519.gen.isa.base import form_table


def _fits_32_signed(number: int) -> bool:
    return number < 2**31 or number >= 2**64 - 2**31


OPERANDS = {
    "r": Operand(Bank.WORD),
    "rm": Operand(Bank.WORD, memory=True),
    "rmi": Operand(Bank.WORD, memory=True, immediate=_fits_32_signed),
    "m": Operand(Bank.WORD, register=False, memory=True),
    "i": Operand(Bank.WORD, register=False, immediate=lambda _: True),
    "rax": Operand(Bank.WORD, fixed="rax"),
    "rdx": Operand(Bank.WORD, fixed="rdx"),
    "v": Operand(Bank.VECTOR),
    "vm": Operand(Bank.VECTOR, memory=True),
    "M": Operand(Bank.VECTOR, register=False, memory=True),
    "k": Operand(Bank.MASK),
    "km": Operand(Bank.MASK, register=False, memory=True),
    # Carry, overflow, and the group of zero and sign.
    **{flag: Operand(Bank.FLAG, fixed=flag) for flag in "COZ"},
}

_BASE = """
mov            | r       | r       | mov {o0}, {i0}                      |
load           | r       | m       | mov {o0}, {i0}                      |
load.indexed   | r       | r m     | mov {o0}, qword ptr [{i1:at}+8*{i0}] |
store          | m       | r       | mov {o0}, {i0}                      |
constant.32    | r       | i       | mov {o0:d}, {i0}                    |
constant.64    | r       | i       | mov {o0}, {i0}                      |
zero           | r C O   |         | xor {o0:d}, {o0:d}                  | flags=COZ
lea            | r       | r r     | lea {o0}, [{i0}+{i1}]               |
lea.offset     | r       | r i     | lea {o0}, [{i0}{i1:+}]              |
lea.scaled     | r       | r r i   | lea {o0}, [{i0}+{i2}*{i1}]          |
lea3           | r       | r r i i | lea {o0}, [{i0}+{i2}*{i1}{i3:+}]    |
lea.constants  | r       |         | lea {o0}, [rip+{constants}]         |
lea.table      | r       |         | lea {o0}, [rip+{table}]             |
add            | r C     | r rmi   | add {o0}, {i1}                      | flags=COZ tied commutes=0,1
adc            | r C     | r rmi C | adc {o0}, {i1}                      | flags=COZ tied commutes=0,1
adc.sign       | r C Z   | r rmi C | adc {o0}, {i1}                      | flags=COZ tied commutes=0,1
sub            | r C Z   | r rmi   | sub {o0}, {i1}                      | flags=COZ tied
sbb            | r C     | r rmi C | sbb {o0}, {i1}                      | flags=COZ tied
and            | r       | r rmi   | and {o0}, {i1}                      | flags=COZ tied commutes=0,1
or             | r       | r rmi   | or {o0}, {i1}                       | flags=COZ tied commutes=0,1
xor            | r       | r rmi   | xor {o0}, {i1}                      | flags=COZ tied commutes=0,1
test           | Z       | r r     | test {i0}, {i1}                     | flags=COZ
test.equal     | Z       | r i     | cmp {i0}, {i1}                      | flags=COZ
shl            | r       | r i     | shl {o0}, {i1}                      | flags=COZ tied
shr            | r       | r i     | shr {o0}, {i1}                      | flags=COZ tied
sar            | r C     | r i     | sar {o0}, {i1}                      | flags=COZ tied
shld           | r       | r r i   | shld {o0}, {i1}, {i2}               | flags=COZ tied
bt             | C       | r r     | bt {i0}, {i1}                       | flags=COZ
btr            | r C     | r i     | btr {o0}, {i1}                      | flags=COZ tied
cmov.c         | r       | r rm C  | cmovc {o0}, {i1}                    | tied
cmov.nc        | r       | r rm C  | cmovnc {o0}, {i1}                   | tied
cmov.nz        | r       | r rm Z  | cmovnz {o0}, {i1}                   | tied
cmov.z         | r       | r rm Z  | cmovz {o0}, {i1}                    | tied
cmov.s         | r       | r rm Z  | cmovs {o0}, {i1}                    | tied
imul           | r       | r rm    | imul {o0}, {i1}                     | flags=COZ tied commutes=0,1
imul.constant  | r       | rm i    | imul {o0}, {i0}, {i1}               | flags=COZ
mul            | rax rdx | rax rm  | mul {i1}                            | flags=COZ commutes=0,1
branch         |         | Z       | jns {head}                          |
branch.below   |         | Z       | js {head}                           |
branch.always  |         |         | jmp {head}                          |
"""

_BMI2 = """
mulx           | r r     | rdx rm  | mulx {o1}, {o0}, {i1}               | commutes=0,1
sarx           | r       | rm r    | sarx {o0}, {i0}, {i1}               |
shrx           | r       | rm r    | shrx {o0}, {i0}, {i1}               |
"""

_ADX = """
adcx           | r C     | r rm C  | adcx {o0}, {i1}                     | flags=C tied commutes=0,1
adox           | r O     | r rm O  | adox {o0}, {i1}                     | flags=O tied commutes=0,1
"""

_AVX512 = """
vmov           | v       | v       | vmovdqa64 {o0}, {i0}                |
vload          | v       | M       | vmovdqa64 {o0}, {i0}                |
vstore         | M       | v       | vmovdqa64 {o0}, {i0}                |
vzero          | v       | i       | vpxord {o0}, {o0}, {o0}             |
kmov           | k       | k       | kmovw {o0}, {i0}                    |
kmov.word      | k       | r       | kmovw {o0}, {i0:d}                  |
load.mask      | k       | km      | kmovw {o0}, {i0}                    |
store.mask     | km      | k       | kmovw {o0}, {i0}                    |
vpmovzxbq      | v       | m       | vpmovzxbq {o0}, {i0}                |
vpaddq         | v       | v vm    | vpaddq {o0}, {i0}, {i1}             | commutes=0,1
vpaddq.masked  | v       | v k v vm | vpaddq {o0}{{{i1}}}, {i2}, {i3}    | tied
vpsubq.masked  | v       | v k v vm | vpsubq {o0}{{{i1}}}, {i2}, {i3}    | tied
vpandq         | v       | v vm    | vpandq {o0}, {i0}, {i1}             | commutes=0,1
vpmuludq       | v       | v vm    | vpmuludq {o0}, {i0}, {i1}           | commutes=0,1
vpsllq         | v       | vm i    | vpsllq {o0}, {i0}, {i1}             |
vpsrlq         | v       | vm i    | vpsrlq {o0}, {i0}, {i1}             |
vpshufd        | v       | vm i    | vpshufd {o0}, {i0}, {i1}            |
vpermq         | v       | v vm    | vpermq {o0}, {i0}, {i1}             |
vpermq.two     | v       | v v vm  | vpermt2q {o0}, {i1}, {i2}           | tied
vpermq.broadcast | v     | r       | vpbroadcastq {o0}, {i0}             |
vpermq.broadcast_masked | v | v k r | vpbroadcastq {o0}{{{i1}}}, {i2} | tied
vload.unaligned | v      | M       | vmovdqu64 {o0}, {i0}                |
vload.indexed  | v       | r M     | vmovdqa64 {o0}, zmmword ptr [{i1:at}+{i0}] |
vstore.unaligned | M     | v       | vmovdqu64 {o0}, {i0}                |
vpsubq         | v       | v vm    | vpsubq {o0}, {i0}, {i1}             |
vpandq.or      | v       | v vm    | vporq {o0}, {i0}, {i1}              | commutes=0,1
vpandq.xor     | v       | v vm    | vpxorq {o0}, {i0}, {i1}             | commutes=0,1
vpandq.ternary | v       | v v vm i | vpternlogq {o0}, {i1}, {i2}, {i3}  | tied
vpsllq.variable | v      | v vm    | vpsllvq {o0}, {i0}, {i1}            |
vpsrlq.signed  | v       | vm i    | vpsraq {o0}, {i0}, {i1}             |
"""

_AVX512DQ = """
vpmullq        | v       | v vm    | vpmullq {o0}, {i0}, {i1}            | commutes=0,1
"""

_IFMA = """
vpmadd52.low   | v       | v v vm  | vpmadd52luq {o0}, {i1}, {i2}        | tied commutes=1,2
vpmadd52.high  | v       | v v vm  | vpmadd52huq {o0}, {i1}, {i2}        | tied commutes=1,2
"""

FORMS = form_table(
    OPERANDS,
    {
        "": _BASE,
        "bmi2": _BMI2,
        "adx": _ADX,
        "avx512f": _AVX512,
        "avx512f avx512dq": _AVX512DQ,
        "avx512f avx512ifma": _IFMA,
    },
)
