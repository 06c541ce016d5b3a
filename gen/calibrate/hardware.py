"""Wraps probes in a counted loop, and times them on this CPU."""

from collections.abc import Sequence

from forge25519.gen.calibrate.probes import FRAME, Kit, Probe
from forge25519.gen.ir import Bank, Block
from forge25519.gen.listing import Listing, Section
from forge25519.gen.search.images import assemble
from forge25519.gen.search.stopwatch import Stopwatch

COUNT_DOWN = {"x86-64": "sub", "aarch64": "flags.subsi"}  # the form that sets the sign for a loop's branch
LOOP_INSTRUCTIONS = 240  # at least: the branch costs little, and the loop fits a cache of micro-operations
CALL_INSTRUCTIONS = 40_000  # so that entering and leaving cost under 1%


def program(kit: Kit, probe: Probe) -> tuple[str, int]:
    """A function that runs the probe, as assembly, and how many rounds it runs."""
    isa, counter = kit.isa, kit.counter
    copies = -(-LOOP_INSTRUCTIONS // len(probe.ops))
    turns = CALL_INSTRUCTIONS // (copies * len(probe.ops))
    # Some cores treat a register that was never written, or was zeroed, as a special case.
    first = [
        op for n, name in enumerate(kit.sources[Bank.WORD]) for op in isa.constant(name, Bank.WORD, n + 3, "")
    ]
    setup = [*first, *probe.setup, *isa.constant(counter, Bank.WORD, turns - 1, "")]
    closing = [kit.op(isa.forms[COUNT_DOWN[isa.name]], {0: counter}, {0: counter, 1: 1}), kit.op(kit.branch)]
    frame = isa.frame(
        Listing((Section(Block("", ""), {}, (*setup, *probe.ops, *closing), FRAME),)), wipe=False
    )
    before, body, after = (
        [isa.spell(op, {"head": "2b"}) for op in ops] for ops in (setup, probe.ops, closing)
    )
    loop = [".p2align 6", "2:", f".rept {copies}", *body, ".endr", *after]
    lines = [".cfi_startproc", *frame.prologue, *before, *loop, *frame.epilogue, ".cfi_endproc"]
    return "\n".join(lines), copies * turns


def time_probes(kit: Kit, stopwatch: Stopwatch, probes: Sequence[Probe]) -> list[float]:
    """Measured cycles for a round of each."""
    programs = [program(kit, probe) for probe in probes]
    codes = assemble([text for text, _ in programs], kit.isa.preamble)
    cycles = stopwatch.measure_all(codes)
    return [total / rounds for (total,), (_, rounds) in zip(cycles, programs, strict=True)]
