"""The cost key and the dependencies of each x86-64 instruction that the verifier decodes."""

from collections.abc import Sequence

from forge25519.gen.foreign.effects import Effect, by_mnemonic
from forge25519.verify.machine import Instruction
from forge25519.verify.x86.decode import MASKING
from forge25519.verify.x86.operands import Address, Immediate, Operand, Register, Vector

# Models price only what the generator emits, so some instructions take the row of their nearest relative.
_KEYS = by_mnemonic(
    {
        "mov": "mov movabs",
        "add": "add inc",
        "sub": "sub cmp neg dec",
        "and": "and andn movzx movsx movsxd cdqe",
        "xor": "xor not",
        "test": "test clc stc cmc",
        "sar": "sar cqo",
        "shrx": "shrx shlx rorx",
        "shld": "shld shrd",
        "btr": "btr bts btc",
        "cmov": "cmov set",
        "branch": "j jmp",
        "kmov": "kmovw kmovb",
        "vmov": "movdqa movdqu movaps movups vmovdqa vmovdqu vmovaps vmovups vmovdqa64 vmovdqu64",
        "vzero": "vzeroupper",
        "vpandq": "vpternlogq vpblendmq "
        + " ".join(f"vp{name}q vp{name}d vp{name} p{name} {name}ps" for name in ("and", "or", "xor", "andn")),
        "vpshufd": "vpshufd punpcklqdq",
        "vpermq": "vpermq vpermt2q vpbroadcastq",
        "vpsllq": "vpsllq vpsllvq",
        "vpsrlq": "vpsrlq vpsraq",
        "vpmadd52": "vpmadd52luq vpmadd52huq",
    }
)
_KEYS |= {name: name for name in ("adc", "sbb", "adcx", "adox", "or", "shl", "shr", "sarx", "bt", "lea")}
_KEYS |= {name: name for name in ("mul", "mulx", "imul", "vpaddq", "vpsubq")}
_KEYS |= {name: name for name in ("vpmullq", "vpmuludq", "vpmovzxbq")}

# Flags are renamed in three groups: carry, overflow, and zero with sign.
_CONDITIONS = by_mnemonic({"C": "b ae", "O": "o no", "Z": "s ns e ne", "CZ": "be a", "OZ": "l ge le g"})
_READS_FLAGS = by_mnemonic({"C": "adc sbb adcx cmc", "O": "adox"})
_WRITES_FLAGS = by_mnemonic(
    {
        "COZ": "add adc sub sbb cmp neg and andn or xor test shl shr sar shld shrd mul imul",
        "OZ": "inc dec",
        "C": "adcx clc stc cmc bt btr bts btc",
        "O": "adox",
    }
)
_NO_RESULT = {"cmp", "test", "bt", "j", "jmp"}
_OVERWRITES = {"mov", "movabs", "movzx", "movsx", "movsxd", "lea", "andn", "set", "kmovw", "kmovb"}
_OVERWRITES |= {"sarx", "shrx", "shlx", "rorx", "movdqa", "movdqu", "movaps", "movups"}
_ACCUMULATES = {"vpmadd52luq", "vpmadd52huq", "vpternlogq", "vpermt2q"}
# The stack engine steps rsp as it decodes, so nothing waits for a push, a pop or a return.
_WHOLE = {
    "nop": [Effect(None)],
    "endbr64": [Effect(None)],
    "ret": [Effect("branch", (), ("rip",))],
    "cqo": [Effect("sar", ("rax",), ("rdx",))],
    "cdqe": [Effect("and", ("rax",), ("rax",))],
    "leave": [Effect("mov", ("rbp",), ("rsp",)), Effect(None, (), ("rbp",), "load", address=("rsp",))],
}


def _name(operand: Operand) -> str:
    if isinstance(operand, Vector):
        return f"zmm{operand.number}"
    return operand.name if isinstance(operand, Register) else ""


def _family(mnemonic: str) -> tuple[str, str]:
    """The mnemonic less any condition, and the flags that it reads."""
    for stem in ("cmov", "set", "j"):
        if mnemonic.startswith(stem) and (flags := _CONDITIONS.get(mnemonic.removeprefix(stem))):
            return stem, flags
    return mnemonic, _READS_FLAGS.get(mnemonic, "")


def effects(instruction: Instruction) -> list[Effect] | None:
    """The instruction's parts, or None if no row of a model could price it."""
    mnemonic, flags_read = _family(instruction.text.partition(" ")[0])
    operands: Sequence[Operand] = instruction.operands
    names = [_name(each) for each in operands]
    if mnemonic in _WHOLE:
        return _WHOLE[mnemonic]
    if mnemonic == "push":
        return [Effect("store", (names[0],), stores=True, address=("rsp",))]
    if mnemonic == "pop":
        return [Effect(None, (), (names[0],), "load", address=("rsp",))]
    if mnemonic == "xchg":
        a, b = names
        return [Effect("mov", (x,), (y,)) for x, y in ((a, "scratch"), (b, a), ("scratch", b))]
    if mnemonic == "kxorw":
        return [Effect("vpandq", tuple(names[1:]), (names[0],))]
    if (key := _KEYS.get(mnemonic)) is None:
        return None

    place = next((each for each in operands if isinstance(each, Address)), None)
    address = tuple(name for name in (place.base, place.index) if isinstance(name, str)) if place else ()
    if place and key == "lea":
        is_slow = len(address) == 2 and place.displacement
        return [Effect("lea3" if is_slow else key, address, (names[0],))]

    reads, writes = _registers(mnemonic, operands, names)
    if masking := MASKING.search(instruction.text):
        merges = not masking[2] and mnemonic not in (*_ACCUMULATES, "vpblendmq")
        reads = [*names[:merges], *reads, masking[1]]
        key = "vpandq" if key == "vmov" and not place else key
    elif ("xor" in mnemonic or mnemonic == "sub") and _is_one_register(operands[-2:]):
        key, reads = "vzero" if isinstance(operands[0], Vector) else "zero", []
    if key == "mov" and isinstance(operands[1], Immediate) and not place:
        key = "constant"
    if key == "imul" and len(operands) == 1:
        key = "mul"
    reads, writes = [*reads, *flags_read], [*writes, *_WRITES_FLAGS.get(mnemonic, "")]
    effect = Effect(key, tuple(reads), tuple(writes))
    return _with_memory(effect._replace(address=address), mnemonic, operands) if place else [effect]


def _is_one_register(pair: Sequence[Operand]) -> bool:
    return pair[0] == pair[1] and not _is_partial(pair[0])


def _is_partial(operand: Operand) -> bool:
    return isinstance(operand, Register) and operand.width < 32


def _registers(mnemonic: str, operands: Sequence[Operand], names: list[str]) -> tuple[list[str], list[str]]:
    """Those that it reads, and those that it writes."""
    if mnemonic == "mulx":
        return ["rdx", names[2]], [names[1], names[0]]
    if mnemonic in ("mul", "imul") and len(names) == 1:
        return ["rax", *names], ["rax", "rdx"]
    if mnemonic in _NO_RESULT or not names:
        return names, []
    overwrites = mnemonic in _OVERWRITES or (mnemonic[0] == "v" and mnemonic not in _ACCUMULATES)
    if (overwrites and not _is_partial(operands[0])) or (mnemonic == "imul" and len(names) == 3):
        return names[1:], names[:1]
    return names, names[:1]


def _with_memory(effect: Effect, mnemonic: str, operands: Sequence[Operand]) -> list[Effect]:
    prefix = "v" * any(isinstance(each, Vector) for each in operands)
    is_move = effect.key in ("mov", "vmov", "kmov") or mnemonic in ("movzx", "vpbroadcastq")
    if not isinstance(operands[0], Address) or mnemonic in _NO_RESULT or effect.key == "mul":
        load = "load" if mnemonic == "vpmovzxbq" else f"{prefix}load"
        return [effect._replace(key=None if is_move else effect.key, load=load)]
    store = Effect(f"{prefix}store", effect.reads, stores=True, address=effect.address)
    if is_move:
        return [store]
    change = effect._replace(
        writes=("scratch", *effect.writes[1:]), load=None if mnemonic == "set" else "load"
    )
    return [change, store._replace(reads=("scratch",))]
