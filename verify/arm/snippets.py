"""Writes out each accepted instruction form with concrete operands, for comparison with a processor."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from forge25519.verify.arm import forms
from forge25519.verify.arm.control import CONDITIONS
from forge25519.verify.arm.state import FLAGS
from forge25519.verify.arm.syntax import SIZES
from forge25519.verify.forms import Signature

DATA_REGISTERS = ("x0", "x1", "x7", "x12", "x17")
VECTORS = (0, 1, 7, 16, 31)
POINTERS = ("x9", "x10")  # equal at the start, so that their difference shows a write-back
INDEX = "x11"
LINKED_KINDS = {"page", "low", "at"}
DATA_BYTES = {"r32": 4, "r64": 8, "s": 4, "d": 8, "q": 16}
SUMS = ("add", "adds", "sub", "subs", "cmp", "cmn")
FIELDS = ("ubfx", "ubfiz", "sbfx", "sbfiz", "bfxil", "bfi", "bfc")
RIGHT_SHIFTS = ("ushr", "sshr", "usra", "sri", "shrn", "shrn2")
# Each of these has to put the stack pointer back.
STACK_MOVES = (
    "stp x0, x1, [sp, #-32]!; str q1, [sp, #16]; ldr x7, [sp, #24]; ldp x1, x0, [sp], #32",
    "mov x9, sp; sub sp, sp, #1, lsl #12; str x1, [sp, #8]; ldr x0, [sp, #8]; sub x7, x9, x9; mov sp, x9",
    "mov x9, #32; sub sp, sp, x9; str d1, [sp, #16]!; ldr x0, [sp]; add sp, sp, #16",
)


@dataclass(frozen=True)
class Snippet:
    """INDEX holds `index`. `public` is what must not be symbolic."""

    text: str
    index: int = 0
    public: tuple[str, ...] = ()


def all_snippets(random: Random, variants: int, mnemonics: frozenset[str] | None) -> Iterator[Snippet]:
    for mnemonic, kinds in forms.FORMS:
        if LINKED_KINDS.intersection(kinds) or (mnemonics and mnemonic not in mnemonics):
            continue
        if mnemonic.partition(".")[0] in ("b", "cbz", "cbnz", "tbz", "tbnz"):
            yield from (_branch(random, mnemonic, kinds) for _ in range(8 * variants))
        elif "m" in kinds:
            yield from (_transfer(random, mnemonic, kinds) for _ in range(2 * variants))
        else:
            count = max(variants, len(CONDITIONS) if "c" in kinds else 0)
            yield from (_plain(random, (mnemonic, kinds), variant) for variant in range(count))
    yield from map(Snippet, () if mnemonics else STACK_MOVES)


def _register(kind: str, pick: int) -> str:
    if kind[0] in "rt":
        return ("w" if kind[1:] == "32" else "x") + DATA_REGISTERS[pick % len(DATA_REGISTERS)][1:]
    number = VECTORS[pick % len(VECTORS)]
    return f"{kind}{number}" if kind in ("s", "d", "q") else f"v{number}.{kind}"


def _branch(random: Random, mnemonic: str, kinds: tuple[str, ...]) -> Snippet:
    operands = [_register(kinds[0], 1), f"#{random.randrange(int(kinds[0][1:]))}"] if kinds[1:] else []
    clear = "mov x1, #0; " if random.random() < 0.25 else ""
    text = f"{clear}{mnemonic} {', '.join([*operands[: len(kinds) - 1], '1f'])}; mvn x0, x0; 1:"
    return Snippet(text, public=(*FLAGS, "x1"))


def _transfer(random: Random, mnemonic: str, kinds: tuple[str, ...]) -> Snippet:
    size = {"b": 1, "h": 2}.get(mnemonic[-1], DATA_BYTES[kinds[0]])
    data = [_register(kind, pick) for kind, pick in zip(kinds[:-1], random.sample(range(5), 2), strict=False)]
    if kinds[0][0] == "r" and random.random() < 0.2:
        data[0] = data[0][0] + "zr"
    scale, index = size.bit_length() - 1, random.randint(-8, 8)
    step = index * size if mnemonic[-1] == "p" else random.randint(-128, 128)
    places = [f"[x9, #{step}]"]
    if "ur" not in mnemonic:
        places = [f"[x9, #{abs(index) * size}]", f"[x9, #{step}]!", f"[x9], #{step}"]
        by_register = ["[x9, x11]", f"[x9, x11, lsl #{scale}]", f"[x9, w11, sxtw #{scale}]"]
        by_register += ["[x9, w11, uxtw]" if index >= 0 else "[x9, x11, sxtx]"]
        places += [f"[x9, #{step}]"] if mnemonic[-1] == "p" else by_register
    return Snippet(f"{mnemonic} {', '.join(data)}, {random.choice(places)}; sub x11, x9, x10", index)


def _plain(random: Random, form: Signature, variant: int) -> Snippet:
    """Every third variant uses one register throughout. After the first, some read the zero register."""
    mnemonic, kinds = form
    if mnemonic == "bti":
        return Snippet("hint #34")
    shared = random.randrange(5) if variant % 3 == 2 else None
    immediates = iter(_immediates(random, mnemonic, kinds) if "i" in kinds else ())
    # With these, register 31 is the stack pointer or makes another instruction.
    has_zero = variant > 0 and not {"i", "e"}.intersection(kinds)
    operands = []
    for kind in kinds:
        pick = random.randrange(5) if shared is None else shared
        if kind == "i":
            operands.append(next(immediates))
        elif kind == "c":
            operands.append(list(CONDITIONS)[variant % len(CONDITIONS)])
        elif kind == "e":
            size = random.choice("bhwx")
            register = _register("r64" if size == "x" and kinds[0] == "r64" else "r32", pick)
            operands.append(f"{register}, {random.choice('us')}xt{size} #{random.randrange(5)}")
        elif kind[0] == "t":
            shift = random.choice(("lsl", "lsr", "asr", "ror")[: 3 if mnemonic[:3] in (*SUMS, "neg") else 4])
            operands.append(f"{_register(kind, pick)}, {shift} #{_count(random, 1, int(kind[1:]) - 1)}")
        elif kind.endswith("[]"):
            lanes = 128 // SIZES[kind[0]]
            lane = 1 if mnemonic == "fmov" else random.randrange(lanes)
            operands.append(f"v{VECTORS[pick]}.{kind[0]}[{lane}]")
        elif kind[0] == "r" and has_zero and random.random() < 0.15:
            operands.append(_register(kind, pick)[0] + "zr")
        else:
            operands.append(_register(kind, pick))
    return Snippet(f"{mnemonic} {', '.join(operands)}")


def _count(random: Random, low: int, high: int) -> int:
    return random.choice((low, high, random.randint(low, high), random.randint(low, high)))


def _immediates(random: Random, mnemonic: str, kinds: tuple[str, ...]) -> list[str]:
    if kinds[0][0] != "r":
        return [_vector_immediate(random, mnemonic, kinds[0])]
    width = int(kinds[0][1:])
    if mnemonic in FIELDS:
        start = _count(random, 1, width - 2)
        return [f"#{start}", f"#{_count(random, 1, width - start - 1)}"]
    if mnemonic in ("ccmp", "ccmn"):
        return [f"#{_count(random, 0, 31)}", f"#{random.randrange(16)}"][-kinds.count("i") :]
    if mnemonic in SUMS:
        return [f"#{_count(random, 0, 4095)}, lsl #{random.choice((0, 12))}"]
    shift = random.randrange(0, width, 16)
    if mnemonic in ("movz", "movn"):  # Any other value is written as a mov.
        return [f"#0, lsl #{shift or 16}"]
    if mnemonic == "movk":
        return [f"#{_count(random, 0, 0xFFFF)}, lsl #{shift}"]
    if mnemonic in ("and", "ands", "orr", "eor", "tst", "mov"):
        wide = random.getrandbits(16) << shift
        others = (wide, (1 << width) - 1 - wide) if mnemonic == "mov" else ()
        return [f"#{random.choice((_bit_pattern(random, width), *others)):#x}"]
    return [f"#{_count(random, int(mnemonic != 'extr'), width - 1)}"]


def _bit_pattern(random: Random, width: int) -> int:
    """A rotated run of ones, repeated."""
    period = random.choice((2, 4, 8, 16, 32, width, width, width))
    run = (1 << random.randrange(1, period)) - 1 << random.randrange(period)
    return (run | run >> period) % (1 << period) * ((1 << width) // ((1 << period) - 1)) % (1 << width)


def _vector_immediate(random: Random, mnemonic: str, kind: str) -> str:
    size = 32 if kind[-1] == "s" or mnemonic[:5] == "ushll" else 64
    if mnemonic in ("movi", "mvni", "orr", "bic"):
        if kind[-1] == "d":
            return f"#{int.from_bytes(bytes(random.choices((0, 255), k=8))):#x}"
        shifts = ["lsl #0", "lsl #8", "lsl #16", "lsl #24"] + ["msl #8", "msl #16"] * (mnemonic[0] == "m")
        return f"#{random.randrange(256)}" + (f", {random.choice(shifts)}" if size == 32 else "")
    if mnemonic == "ext":
        return f"#{random.randrange(int(kind[:-1]))}"
    if mnemonic in ("cmeq", "shll", "shll2"):
        return "#0" if mnemonic == "cmeq" else "#32"
    return f"#{_count(random, 1, size) if mnemonic in RIGHT_SHIFTS else _count(random, 0, size - 1)}"
