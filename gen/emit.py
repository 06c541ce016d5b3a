"""Renders a candidate as an assembly file, and a set of routines as a C header."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2

from forge25519 import templates
from forge25519.gen.candidate import Candidate
from forge25519.gen.dsl import P
from forge25519.gen.dsl.graph import Op
from forge25519.gen.dsl.kernel import Parameter
from forge25519.gen.dsl.modular import ModularKernel, has_length
from forge25519.gen.fields.saturated import SIZE
from forge25519.gen.ir import WORD_BITS, WORD_BYTES
from forge25519.gen.isa import Isa
from forge25519.gen.listing import Section
from forge25519.gen.routine import Routine

_BOUNDS = {P - 1: "< p", P: "<= p"}
# s2n-bignum offers these on bytes too. Little-endian code that needs no alignment serves for both.
_ALSO_ON_BYTES = ("curve25519_x25519", "curve25519_x25519base")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(templates.__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["comment"] = _comment
    return environment


def render(template: str, **values: object) -> str:
    """The text of a file under templates/."""
    return _environment().get_template(template).render(values)


def _comment(text: str) -> str:
    """One comment line whatever the text: no line break, and no backslash to swallow the next line."""
    return "// " + re.sub(r"[^ -~]|\\|\?\?", "_", text) if text else "//"


def _declaration(name: str, held: Sequence[Parameter]) -> str:
    if all(each.bound.as_bytes for each in held):
        return f"const uint8_t {name}[{SIZE * WORD_BYTES * len(held)}]"
    return f"uint64_t {name}" if held[0].bound.by_value else f"const uint64_t {name}[{SIZE * len(held)}]"


def prototype(routine: Routine) -> str:
    """The C declaration."""
    kernel = routine.kernel
    if has_length(kernel):
        length, array = (parameter.node.name for parameter in kernel.parameters)
        inputs = f"uint64_t {length}, const uint64_t *{array}"
        return f"void {kernel.name}(uint64_t {routine.output}[{SIZE}], {inputs});"
    if kernel.items > 1:
        rows = {routine.output: SIZE * len(kernel.outputs) + bool(kernel.returned)}
        rows |= {name: SIZE * len(held) for name, held in kernel.arguments.items()}
        arrays = ", const ".join(f"uint64_t {name}[{count * kernel.items}]" for name, count in rows.items())
        return f"void {kernel.name}({arrays});"
    output = f"uint64_t {routine.output}[{SIZE * len(kernel.outputs)}]"
    if kernel.is_packed:
        output = f"uint8_t {routine.output}[{SIZE * WORD_BYTES * len(kernel.outputs)}]"
    returned = "int64_t" if kernel.is_signed else "uint64_t" if kernel.returned else "void"
    arguments = [_declaration(name, held) for name, held in kernel.arguments.items()]
    return f"{returned} {kernel.name}({', '.join([output, *arguments])});"


def aliases(routine: Routine, symbol: str | None = None) -> dict[str, str]:
    """The routine's other symbols, with their C declarations."""
    if routine.kernel.name not in _ALSO_ON_BYTES:
        return {}
    alias = f"{symbol or routine.kernel.name}_byte"
    on_bytes = re.sub(rf"uint64_t (\w+)\[{SIZE}\]", rf"uint8_t \1[{SIZE * WORD_BYTES}]", prototype(routine))
    return {alias: on_bytes.replace(routine.kernel.name, alias)}


def contract(routine: Routine) -> list[str]:
    """What the routine computes and what it asks of its caller, as lines of text."""
    if isinstance(kernel := routine.kernel, ModularKernel):
        output = f"The output is below {kernel.modulus_name} and may overlap the inputs."
        return [*kernel.summary.splitlines(), f"Any input is allowed. {output}"]
    limits = [
        f"{parameter.node.name} {_BOUNDS.get(parameter.bound.maximum, f'<= {parameter.bound.maximum:#x}')}"
        for parameter in kernel.parameters
        if parameter.bound.maximum < 2 ** (WORD_BITS * (1 if parameter.bound.by_value else SIZE)) - 1
    ]
    inputs = f"Requires {' and '.join(limits)}." if limits else "Any input is allowed."
    n = kernel.items
    top_bit = ", but for a packed top bit," * any(node.op is Op.PACK for node in kernel.outputs)
    return [
        *kernel.summary.splitlines(),
        f"{inputs} The output is below p{top_bit} and may overlap the inputs.",
        *[f"That is for each of {n} items: word w of item i is word {n}w + i of its array."] * (n > 1),
        *["What an item returns is the last word of its output."] * (n > 1 and bool(kernel.returned)),
    ]


def code(section: Section, isa: Isa, symbol: str) -> list[tuple[str, str]]:
    """Each instruction of a block as text, with the field operation that it serves."""
    head = section.block.head or section.block.target
    labels = {part: f".L{symbol}_{part}" for part in ("constants", "table")}
    labels["head"] = f".L{symbol}_{head.label}" if head else ""
    return [(isa.spell(op, labels), op.note) for op in section.ops]


def assembly(candidate: Candidate, provenance: Sequence[str] = (), symbol: str | None = None) -> str:
    """The .S file. `provenance` is lines for its banner that say how it came about."""
    routine, listing, isa = candidate.routine, candidate.listing, candidate.model.instruction_set
    symbol = symbol or routine.kernel.name
    names = [routine.output, *routine.kernel.arguments]
    stacked = ", ".join(names[len(isa.arguments) :])
    heads = {section.block.head or section.block.target for section in listing.sections}
    return render(
        f"{isa.name}.S.j2",
        symbol=symbol,
        contract=contract(routine),
        prototype=prototype(routine),
        aliases=aliases(routine, symbol),
        abi=isa.abi,
        preamble=isa.preamble,
        arguments=[*zip(isa.arguments, names, strict=False), *[("stack", stacked)] * bool(stacked)],
        features=sorted(listing.features),
        provenance=provenance,
        frame=isa.frame(listing, wipe=routine.top_level),
        sections=[(s.block, s.block in heads, code(s, isa, symbol)) for s in listing.sections],
        constants=candidate.lowered.function.constants,
        table=candidate.lowered.function.table,
    )


def header(model: str, declarations: Sequence[tuple[Sequence[str], str]]) -> str:
    """The C header for one model's folder, from each routine's contract and prototype."""
    return render("kernels.h.j2", model=model, declarations=declarations)
