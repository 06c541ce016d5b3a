"""Turns candidates into machine code that runs from the start of any page."""

import mmap
import re
import struct
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from forge25519.bench.native import HOST_TOOLCHAIN
from forge25519.gen.backend.orders import Order
from forge25519.gen.candidate import Candidate
from forge25519.gen.emit import assembly, code
from forge25519.gen.ir import Block, Function
from forge25519.gen.search.adapter import adapter
from forge25519.verify.toolchain import link_shared

_LAYOUT = "SECTIONS { .text 0 : { *(.text) } .sizes : { *(.sizes) } /DISCARD/ : { *(.eh_frame .note.*) } }"
_READ_ONLY = re.compile(r"\.section \.rodata\S*")
_DATA = re.compile(r"\.L_(constants|table)")
_TABLE_END = b"sizesend"


def assemble(texts: Sequence[str], preamble: str = "", alignment: int = mmap.PAGESIZE) -> list[bytes]:
    """The bytes of each piece of assembly, from one run of the toolchain. Constants follow their code."""
    pieces = (
        f".text\n.balign {alignment}\n8:\n{_READ_ONLY.sub('.text', text)}\n"
        f'.text\n9:\n.section .sizes, "a"\n.long 9b - 8b\n'
        for text in texts
    )
    with tempfile.TemporaryDirectory(prefix="forge25519-") as scratch:
        source, assembled, script, flat = (Path(scratch, f"code.{end}") for end in ("s", "o", "ld", "bin"))
        source.write_text(
            f'{preamble}\n{"".join(pieces)}.section .sizes, "a"\n.ascii "{_TABLE_END.decode()}"\n'
        )
        script.write_text(_LAYOUT)
        HOST_TOOLCHAIN.compile(source, assembled)
        link_shared([assembled], flat, ["-T", str(script), "--oformat=binary"])
        content = flat.read_bytes()
    sizes = struct.unpack_from(f"<{len(texts)}I", content, content.rindex(_TABLE_END) - 4 * len(texts))
    starts = accumulate((size + -size % alignment for size in sizes), initial=0)
    return [content[start : start + size] for start, size in zip(starts, sizes, strict=False)]


def probe(candidate: Candidate, label: str | None) -> Candidate:
    """A loop and the block that sets it up, if those can run alone; else the whole routine.

    The code is constant-time, so the values that the other blocks would have made cannot matter.
    """
    if label is None or candidate.is_straight or candidate.lowered.facts.induction:
        return candidate
    function = candidate.lowered.function
    at = list(candidate.blocks).index(label)
    before, loop = function.blocks[at - 1], function.blocks[at]
    if loop.head is not loop or before.runs > 1 or before.branch or _lacks_a_pointer(function, before, loop):
        return candidate
    kept = {block.label: candidate.blocks[block.label] for block in (before, loop)}
    return replace(candidate, routine=replace(candidate.routine, top_level=False), blocks=kept)


def _lacks_a_pointer(function: Function, before: Block, loop: Block) -> bool:
    instrs = [*before.instrs, *loop.instrs]
    at_hand = {None, *before.copies, *(value for instr in instrs for value in instr.outs)}
    at_hand.update(function.arguments if before is function.blocks[0] else ())
    operands = (value for instr in instrs for value in (*instr.ins, *instr.outs))
    return any(value.address and value.address.base not in at_hand for value in operands)


def images(candidates: Sequence[Candidate], label: str | None = None) -> list[bytes]:
    """The code of each candidate: just its loop `label`, or the whole."""
    return assemble(
        [
            adapter(one) + assembly(probe(one, label), symbol=f"candidate_{n}")
            for n, one in enumerate(candidates)
        ]
    )


def splicer(candidate: Candidate, label: str) -> Callable[[Order], bytes]:
    """From a block's final order to the candidate's code. Instructions keep their bytes, so no tool runs.

    But one that finds data from its own address is assembled again for each new place that it takes.
    """
    block, isa = candidate.blocks[label], candidate.model.instruction_set
    movable = [
        text for text, _ in code(block.allocated, isa, "")[: -1 if block.source.block.branch else None]
    ]
    pieces = assemble([_DATA.sub("8b", text) for text in movable], isa.preamble, alignment=1)
    relative = {n for n, text in enumerate(movable) if _DATA.search(text)}
    [whole] = images([candidate], label)
    patterns = [b"." * len(piece) if n in relative else re.escape(piece) for n, piece in enumerate(pieces)]
    found = re.match(b".*(%b)" % b"".join(patterns[n] for n in block.polish[: len(pieces)]), whole, re.DOTALL)
    assert found, "a block's instructions lie side by side"
    (start, end), placed = found.span(1), dict[tuple[int, int], bytes]()

    def image_of(order: Order) -> bytes:
        parts, assembled = [pieces[n] for n in order[: len(pieces)]], b""
        for n in relative:
            at = start + sum(map(len, parts[: (position := order.index(n))]))
            if (n, at) not in placed:
                assembled = assembled or images([candidate.with_block(block.polished(order))], label)[0]
                placed[n, at] = assembled[at : at + len(pieces[n])]
            parts[position] = placed[n, at]
        return b"".join([whole[:start], *parts, whole[end:]])

    return image_of
