"""Lets the timing harness, which passes one output and up to three inputs, call any formula.

The adapter passes the harness's one input as every argument, which constant-time code cannot tell, and
hands back the first result. It costs every candidate the same few cycles.
"""

from forge25519.gen.candidate import Candidate
from forge25519.gen.dsl import Kernel
from forge25519.gen.dsl.modular import has_length
from forge25519.gen.ir import WORD_BYTES
from forge25519.gen.lower.modular import USUAL_LENGTH

HARNESS_INPUTS = 3
ELEMENT_BYTES = 32


def needs_adapter(kernel: Kernel) -> bool:
    """Whether the harness cannot call it, or has no array to feed a result into."""
    if has_length(kernel):
        return True
    has_array = any(not parameter.bound.by_value for parameter in kernel.parameters)
    is_large = len(kernel.parameters) > HARNESS_INPUTS or len(kernel.outputs) > 1 or _longest(kernel) > 1
    return is_large or not has_array


def _longest(kernel: Kernel) -> int:
    """The most elements behind one pointer."""
    return max(map(len, kernel.arguments.values()), default=1) * kernel.items


def adapter(candidate: Candidate) -> str:
    """Assembly to put just before the routine's; none if the harness can call that as it is."""
    kernel, isa = candidate.routine.kernel, candidate.model.instruction_set
    if not needs_adapter(kernel):
        return ""
    count = 1 + len(kernel.arguments)
    registers, slots = isa.arguments[2:count], range(0, WORD_BYTES * (count - len(isa.arguments)), WORD_BYTES)
    results = WORD_BYTES * (len(slots) + len(slots) % 2)
    outputs = (len(kernel.outputs) + (kernel.items > 1)) * kernel.items  # a batch stores what it returns
    size, words = results + ELEMENT_BYTES * outputs, range(0, ELEMENT_BYTES, WORD_BYTES)
    # A longer array is made by repeating the input.
    array = range(size, size + ELEMENT_BYTES * _longest(kernel) * (_longest(kernel) > 1), WORD_BYTES)
    copies, size = [((at - size) % ELEMENT_BYTES, at) for at in array], array.stop
    if has_length(kernel):
        lines = _with_length(isa.name)
    elif isa.name == "x86-64":
        lines = [
            *("push rdi", f"sub rsp, {size}", f"lea rdi, [rsp+{results}]"),
            *(f"mov rax, [rsi+{source}]\nmov [rsp+{at}], rax" for source, at in copies),
            *(f"lea rsi, [rsp+{at}]" for at in array[:1]),
            *(f"mov {register}, rsi" for register in registers),
            *(f"mov [rsp+{slot}], rsi" for slot in slots),
            *("call 7f", f"mov rdi, [rsp+{size}]"),
            *(f"mov rax, [rsp+{results + word}]\nmov [rdi+{word}], rax" for word in words),
            f"add rsp, {size + WORD_BYTES}",
        ]
    else:
        lines = [
            *("stp x0, x30, [sp, #-16]!", f"sub sp, sp, #{size}", f"add x0, sp, #{results}"),
            *(f"ldr x9, [x1, #{source}]\nstr x9, [sp, #{at}]" for source, at in copies),
            *(f"add x1, sp, #{at}" for at in array[:1]),
            *(f"mov {register}, x1" for register in registers),
            *(f"str x1, [sp, #{slot}]" for slot in slots),
            *("bl 7f", f"ldr x0, [sp, #{size}]"),
            *(f"ldr x1, [sp, #{results + word}]\nstr x1, [x0, #{word}]" for word in words),
            *(f"add sp, sp, #{size}", "ldp x0, x30, [sp], #16"),
        ]
    return "\n".join([isa.preamble, *lines, "ret", ".p2align 6", "7:\n"])


def _with_length(isa: str) -> list[str]:
    """Pass the usual length, and that many words made by repeating the input."""
    size = WORD_BYTES * USUAL_LENGTH
    words = [(at % ELEMENT_BYTES, at) for at in range(0, size, WORD_BYTES)]
    if isa == "x86-64":
        return [
            f"sub rsp, {size + WORD_BYTES}",
            *(f"mov rax, [rsi+{source}]\nmov [rsp+{at}], rax" for source, at in words),
            *(f"mov esi, {USUAL_LENGTH}", "mov rdx, rsp", "call 7f", f"add rsp, {size + WORD_BYTES}"),
        ]
    return [
        *("str x30, [sp, #-16]!", f"sub sp, sp, #{size}"),
        *(f"ldr x2, [x1, #{source}]\nstr x2, [sp, #{at}]" for source, at in words),
        *(f"mov x1, #{USUAL_LENGTH}", "mov x2, sp", "bl 7f", f"add sp, sp, #{size}", "ldr x30, [sp], #16"),
    ]
