"""Which names a user's kernel and its values may have, in C, in both assemblers and in a specification."""

import keyword
import re
import unicodedata
from collections.abc import Collection
from dataclasses import replace
from itertools import chain

from forge25519.gen.dsl.graph import Op
from forge25519.gen.dsl.kernel import Kernel, scopes_of

MAX_LENGTH = 100

_C_WORDS = frozenset(
    """alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl concept const
    const_cast consteval constexpr constinit continue decltype default delete do double dynamic_cast else enum
    explicit export extern false float for friend goto if inline int linux long mutable namespace new noexcept
    not not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires restrict
    return short signed sizeof static static_assert static_cast std struct switch template this thread_local
    throw true try typedef typeid typename typeof union unix unsigned using virtual void volatile while xor
    xor_eq NULL""".split()  # noqa: SIM905
)
_C_HEADER = re.compile(r"(u?int|char)\w*_t|(U?INT|SIZE|PTRDIFF|WCHAR|WINT)\w*_(MIN|MAX|WIDTH|C)|_[_A-Z]\w*")
# A global symbol would replace the C library's function throughout a program.
_C_LIBRARY = re.compile(
    r"main|abs|abort|cbrt|ceil|div|exit|exp|floor|fma|free|hypot|index|log|open|close|pow|read|write|round|"
    r"select|sqrt|time|rand|random|printf|[cm]alloc|realloc|mem(cpy|move|set|cmp)|str(len|cpy|cmp)"
)
# Intel syntax reads these as registers or operators wherever they stand.
_ASSEMBLER = re.compile(
    r"[re]?([abcd]x|[sd]i|[sb]p|ip)|[abcd][lh]|([sd]i|[sb]p)l|r(8|9|[12]\d|3[01])[bwd]?|[re]iz|[cdefgs]s|st|"
    r"([xyzt]?mm|[cd]r|db|bnd)\d\d?|k[0-7]|[xwvqdshb]([12]?\d|3[01])|[xw]zr|wsp|lr|fp|"
    r"byte|tbyte|([dfqot]|[xyz]?mm)?word|ptr|offset|flat|short|near|far|mod|shl|shr|eq|ne|lt|le|gt|ge",
    re.IGNORECASE,
)


def _is_taken_in_c(name: str) -> bool:
    return name in _C_WORDS or bool(_C_HEADER.fullmatch(name))


def objection(symbol: str, built_in: Collection[str]) -> str | None:
    """Why a kernel cannot have this name, if it cannot."""
    objections = {
        "is not made of ASCII letters, digits and _": not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", symbol),
        f"is longer than {MAX_LENGTH} characters": len(symbol) > MAX_LENGTH,
        "is reserved in C or C++": _is_taken_in_c(symbol),
        "is a function of the C library": _C_LIBRARY.fullmatch(symbol),
        "is a register or an operator to the assembler": _ASSEMBLER.fullmatch(symbol),
        "belongs to a built-in routine": re.sub("(_byte)?(_alt|_ifma)?$", "", symbol.lower()) in built_in
        or symbol.lower().startswith("forge25519_"),
    }
    return next((reason for reason, applies in objections.items() if applies), None)


class Names:
    """Hands out distinct ASCII names that are no keyword of C or Python, each close to the one wanted."""

    def __init__(self) -> None:
        self._last: dict[str, int] = {}

    def take(self, wanted: str) -> str:
        spelt = (c if c.isascii() else unicodedata.name(c, "u").split()[-1].lower() for c in wanted)
        stem = re.sub(r"\W", "_", "".join(spelt)).lstrip("_")[:MAX_LENGTH]
        stem = stem if stem.isidentifier() else f"v{stem}"
        name = stem = f"{stem}_" if _is_taken_in_c(stem) or keyword.iskeyword(stem) else stem
        while name in self._last:
            self._last[stem] += 1
            name = f"{stem.rstrip('_')}_{self._last[stem]}"
        self._last[name] = 1
        return name


def respell_arguments(kernel: Kernel) -> Kernel:
    """The same kernel, with names that C takes for the arguments that hold several numbers."""
    names = Names()
    for parameter in kernel.parameters:
        if not parameter.array:
            names.take(parameter.node.name)
    arrays = dict.fromkeys(parameter.array for parameter in kernel.parameters)
    spelt = {array: array and names.take(array) for array in arrays}
    return replace(kernel, parameters=tuple(replace(p, array=spelt[p.array]) for p in kernel.parameters))


def name_apart(kernel: Kernel, output: str) -> str:
    """Give each value a name of its own, as C and a specification file need, and return the output's."""
    nodes, names = list(chain(*scopes_of(kernel.nodes))), Names()
    for parameter in kernel.parameters:
        parameter.node.name = names.take(parameter.node.name)
    for parameter in kernel.parameters:
        if parameter.array and not parameter.place:
            names.take(parameter.array)
    output = names.take(output)
    for node in nodes:
        if node.op is not Op.INPUT:
            node.name = names.take(node.name)
    for loop in (node.loop for node in nodes if node.loop):
        # The specification has the same loops, so each state value means its namesake there.
        loop.invariant = {state.name: state.name for state in loop.state}
    return output
