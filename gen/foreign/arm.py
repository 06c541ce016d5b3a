"""The cost key and the dependencies of each Arm64 instruction that the verifier decodes."""

from collections.abc import Sequence

from forge25519.gen.fields.a64 import CHEAP_SHIFT
from forge25519.gen.foreign.effects import Effect, by_mnemonic
from forge25519.verify.alu import shift_left
from forge25519.verify.arm.operands import Address, Extended, Lane, Operand, Register, Shifted, Vector
from forge25519.verify.arm.syntax import parse
from forge25519.verify.machine import Instruction

FLAGS = "F"
_SCALAR = by_mnemonic(
    {
        "alu": "mov movz movn movk adr adrp add sub neg and bic orr orn eor eon mvn lsl lsr asr ror "
        "ubfx ubfiz sbfx sbfiz uxtb uxth sxtb sxth sxtw",
        "flags": "adds subs negs ands bics cmp cmn tst ccmp ccmn",
        "chain": "adcs sbcs ngcs",
        "carry": "adc sbc ngc",
        "select": "csel csinc csinv csneg cinc cinv cneg cset csetm",
        "extr": "extr",
        "bfi": "bfi bfxil bfc",
        "mul": "mul mneg",
        "madd": "madd msub",
        "umulh": "umulh smulh",
        "umull": "umull umnegl",
        "umaddl": "umaddl umsubl",
        "branch": "b b. cbz cbnz tbz tbnz",
    }
)
_VECTOR = by_mnemonic(
    {
        "vec": "mov fmov dup movi mvni add sub neg and orr eor bic orn mvn bsl bit bif cmtst cmeq fcsel "
        "uaddl usubl uaddw usubw zip uzp trn rev64 ext xtn umov",
        "vshift": "shl ushr sshr sli sri shrn ushll shll",
        "usra": "usra",
        "vmul": "mul mla mls",
        "vumull": "umull",
        "vumlal": "umlal umlsl",
    }
)
_NARROW = {"mul": "umull", "madd": "umaddl"}  # 32-bit products cost what the widening ones do
_SHIFTS_SLOWLY = {"add", "sub", "neg", "adds", "subs", "negs", "cmp", "cmn"}
_NO_RESULT = {"cmp", "cmn", "tst", "ccmp", "ccmn"}
_READS_CARRY = {"adc", "sbc", "ngc", "adcs", "sbcs", "ngcs"}
_KEEPS_DESTINATION = {"movk", "mla", "mls", "bsl", "bit", "bif", "sli", "sri", "xtn2", "shrn2"}


def _name(operand: object) -> str:
    if isinstance(operand, Shifted | Extended):
        operand = operand.register
    if isinstance(operand, Register):
        return operand.name or ""
    return f"v{operand.number}" if isinstance(operand, Vector | Lane) else ""


def effects(instruction: Instruction) -> list[Effect] | None:
    """The instruction's parts, or None if no row of a model could price it."""
    mnemonic, kinds, operands = parse(instruction.text)
    if mnemonic in ("nop", "bti"):
        return [Effect(None)]
    if mnemonic == "ret":
        return [Effect("branch", ("x30",), ("pc",))]
    if operands and isinstance(address := operands[-1], Address):
        return _transfer(mnemonic, kinds[0], operands[:-1], address)
    is_vector = any(isinstance(each, Vector | Lane) for each in operands)
    key = _vector_key(mnemonic, kinds, operands) if is_vector else _scalar_key(mnemonic, kinds, operands)
    if key is None:
        return None

    names = [_name(each) for each in operands]
    writes = [] if key == "branch" or mnemonic in _NO_RESULT else names[:1]
    reads = names[len(writes) :]
    if key in ("madd", "umaddl"):
        reads = [reads[-1], *reads[:-1]]
    elif (
        mnemonic in _KEEPS_DESTINATION
        or key in ("bfi", "usra", "vumlal")
        or (is_vector and (isinstance(operands[0], Lane) or (mnemonic in ("orr", "bic") and kinds[1] == "i")))
    ):
        reads = names
    if "c" in kinds or mnemonic in _READS_CARRY or mnemonic.startswith("b."):
        reads = [*reads, FLAGS]
    if _SCALAR.get(mnemonic) in ("flags", "chain"):
        writes.append(FLAGS)
    return [Effect(key, tuple(reads), tuple(writes))]


def _scalar_key(mnemonic: str, kinds: Sequence[str], operands: Sequence[Operand]) -> str | None:
    key = _SCALAR.get("b." if mnemonic.startswith("b.") else mnemonic)
    last = operands[-1] if operands else None
    if mnemonic == "mov" and isinstance(last, Register):
        return "mov"
    if key in _NARROW and kinds[0] == "r32":
        return _NARROW[key]
    if mnemonic in _SHIFTS_SLOWLY and isinstance(last, Shifted | Extended):
        is_cheap = isinstance(last, Shifted) and last.shift is shift_left and last.count <= CHEAP_SHIFT
        return key if is_cheap else "shifted"
    return key


def _vector_key(mnemonic: str, kinds: Sequence[str], operands: Sequence[Operand]) -> str | None:
    if isinstance(operands[0], Register):
        return "from_vector"
    if isinstance(operands[1], Register):
        return "insert" if isinstance(operands[0], Lane) else "to_vector"
    if mnemonic == "mov" and kinds[0] in ("8b", "16b"):
        return "vmov"
    key = _VECTOR.get(mnemonic.rstrip("12"))
    if key == "vmul" and kinds[0] == "2s":  # two products, as the widening ones make
        return "vumull" if mnemonic == "mul" else "vumlal"
    return key


def _transfer(mnemonic: str, kind: str, data: Sequence[Operand], place: Address) -> list[Effect]:
    """A pair takes one dispatch slot and makes two accesses, unless its registers are half-width."""
    names, base = tuple(map(_name, data)), _name(place.base)
    address = tuple(filter(None, (base, _name(place.offset))))
    key = "load" if mnemonic.startswith("ld") else "store"
    row = key if kind in ("r32", "r64") else f"v{key}"
    is_one = kind == "r32" or (row == "vstore" and kind != "q")
    pieces = [names] if is_one else [(name,) for name in names]
    parts = [
        Effect(None, (), piece, load=row, address=address, share=(n, len(pieces)))
        if key == "load"
        else Effect(row, piece, stores=True, address=address, share=(n, len(pieces)))
        for n, piece in enumerate(pieces)
    ]
    return [*parts, *[Effect("alu", (base,), (base,))] * place.writes_back]
