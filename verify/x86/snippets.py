"""Writes out each accepted instruction form with concrete operands, for comparison with a CPU."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from forge25519.verify.x86 import forms
from forge25519.verify.x86.decode import SIZES, register_names

DATA_REGISTERS = ("rax", "rcx", "rdx", "r8", "r11")
MASK_REGISTERS = ("k1", "k2", "k7")
FLAGS = ("cf", "zf", "sf", "of")
FULL_IMMEDIATE = ("add", "adc", "sub", "sbb", "cmp", "and", "or", "xor", "test", "mov", "imul")
SIZE_NAMES = {width: name for name, width in SIZES.items()}
# These move the stack pointer, so each is paired with what moves it back.
BALANCED = {
    "push": "push rax; mov rdx, [rsp]; lea rsp, [rsp + 8]",
    "pop": "lea rsp, [rsp - 8]; mov [rsp], r8; pop rdx",
    "leave": "push rbp; mov rbp, rsp; push rax; leave",
}


@dataclass(frozen=True)
class Snippet:
    """Memory operands use rsi and `index`, which is in rdi. `public` is what must not be symbolic."""

    form: tuple[str, tuple[str, ...]]
    text: str
    index: int = 0
    public: tuple[str, ...] = ()


def vector_numbers(evex: bool) -> tuple[int, ...]:
    return (0, 1, 9, 17, 30) if evex else (0, 1, 9)


def all_snippets(random: Random, variants: int) -> Iterator[Snippet]:
    for form, row in (forms.SCALAR | forms.VECTOR).items():
        mnemonic = form[0]
        if mnemonic in BALANCED:
            yield Snippet(form, BALANCED[mnemonic])
        elif mnemonic[0] == "j":
            yield from [Snippet(form, f"{mnemonic} 1f; not rax; 1:", public=FLAGS)] * 8 * variants
        else:
            yield from (_snippet(random, form, row.maskable, variant) for variant in range(variants))


def _snippet(random: Random, form: tuple[str, tuple[str, ...]], maskable: bool, variant: int) -> Snippet:
    """Variants go through no mask, merging and zeroing; every third uses one register throughout."""
    mnemonic, kinds = form
    is_bit_string = mnemonic == "bt" and kinds[0][0] == "m" and kinds[1] != "i"
    index = random.randint(-200, 200) if is_bit_string else random.choice((-64, 0, 64))
    widths = [int(kind[1:]) for kind in kinds if kind[0] == "v"]
    vectors = vector_numbers(evex=512 in widths or (maskable and variant % 3 > 0))
    shared = random.randrange(60) if variant % 3 == 2 else None

    operands = []
    for position, kind in enumerate(kinds):
        pick, width = random.randrange(60) if shared is None else shared, int(kind[1:] or 0)
        register = DATA_REGISTERS[pick % len(DATA_REGISTERS)]
        if kind[0] == "r":
            is_count = kind == "r8" and position == 1 and mnemonic in ("shl", "shr", "sar")
            operands.append(
                register_names("rcx" if is_count else "rdi" if is_bit_string else register)[width]
            )
        elif kind[0] == "v":
            operands.append(f"{'xyz'[width // 256]}mm{vectors[pick % len(vectors)]}")
        elif kind == "k":
            operands.append(MASK_REGISTERS[pick % len(MASK_REGISTERS)])
        elif kind == "i":
            operands.append(str(_immediate(random, mnemonic, int(kinds[0][1:]))))
        elif kind == "a":
            scaled = f"{random.choice(DATA_REGISTERS)}*{random.choice((1, 2, 4, 8))}"
            parts = random.choice((register, scaled, f"{register} + {scaled}"))
            operands.append(f"[{parts} {random.choice((0, 19, -38, 2**31 - 1)):+}]")
        else:
            offset = random.choice((-64, 0, 64)) + (random.randrange(8) if width <= 64 else 0)
            parts = "rsi" if is_bit_string or random.getrandbits(1) else "rsi + rdi"
            broadcast = f"{{1to{widths[0] // 64}}}" if kind[0] == "b" else ""
            operands.append(f"{SIZE_NAMES[width]} ptr [{parts} {offset:+}]{broadcast}")

    masked = maskable and variant % 3 > 0
    if masked:
        zeroing = variant % 3 == 2 and kinds[0][0] == "v"
        operands[0] += f" {{{random.choice(MASK_REGISTERS)}}}" + (" {z}" if zeroing else "")
    public = MASK_REGISTERS if masked and any(kind[0] in "mb" for kind in kinds) else ()
    return Snippet(form, f"{mnemonic} {', '.join(operands)}", index, public)


def _immediate(random: Random, mnemonic: str, width: int) -> int:
    if mnemonic == "movabs":
        return random.getrandbits(64)
    if mnemonic not in FULL_IMMEDIATE:
        return random.choice((0, 1, 31, 32, 63, 64, *(random.randrange(256) for _ in range(6))))
    half = 1 << min(width, 32) - 1
    return random.choice((0, 1, -1, 19, -19, half - 1, -half, random.randrange(-half, half)))
