"""`explain`: a kernel or anyone's file, on one model."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from forge25519.gen.backend.simulate import call_ops, steps_of
from forge25519.gen.candidate import Candidate
from forge25519.gen.emit import code as spelled
from forge25519.gen.explain import sweeps
from forge25519.gen.explain.alternatives import alternatives
from forge25519.gen.explain.records import Explanation
from forge25519.gen.explain.timeline import Stretch, report_block
from forge25519.gen.foreign.code import Code, Line, load_code
from forge25519.gen.history import load_history
from forge25519.gen.listing import Section
from forge25519.gen.options import NO_OPTIONS, Options
from forge25519.gen.planning import find_plan
from forge25519.gen.source import load_routines
from forge25519.gen.uarch import Model, find_model
from forge25519.verify.errors import InputError
from forge25519.verify.report import Progress, quietly

CALLS = {"latency": True, "throughput": False}  # whether each call's output is the next one's input


def explain(
    kernel: str,
    uarch: str = "host",
    *,
    source: Path | None = None,
    out: Path = Path("out"),
    options: Options = NO_OPTIONS,
    quick: bool = False,
    sweep: str | None = None,
    topic: str | None = None,
    mca: str | None = None,
    progress: Progress = quietly,
) -> Explanation:
    """Explain the code that `generate` would write into `out` for a kernel, built in or from `source`.

    `options` are those of `generate`. `quick` leaves out the alternatives and the Karatsuba threshold.
    `sweep` is a number and its values, as in "multiplier=1..6", and `topic` the choice to follow through
    them. `mca` is an llvm-mca command line. Nothing is written. Raises InputError for bad input.
    """
    model, [routine] = find_model(uarch), load_routines([kernel], source)
    if topic and not sweep:
        raise InputError("a topic is only followed through a sweep; add --sweep, such as multiplier=1..6")
    request = sweeps.parse_sweep(sweep, model) if sweep is not None else None
    history = load_history(out / model.name, routine.kernel.name)
    planned = find_plan(routine, model, out / model.name, progress, options)
    candidate, lowered = planned.candidate, planned.candidate.lowered
    topic = sweeps.swept_topic(candidate, topic)
    blocks = tuple(report_block(stretch, model, mca) for stretch in _generated(candidate))
    others, threshold = [] if quick else alternatives(candidate, progress), None
    if not quick and sweeps.KARATSUBA in lowered.decisions:
        progress(f"Finding the Karatsuba threshold of {model.name}", 0.0)
        threshold = sweeps.karatsuba_threshold(model)
    cycles, throughput = _figures(candidate.cycles())
    return Explanation(
        function=routine.kernel.name,
        model=model.name,
        origin=f"Formula: {lowered.formula}. Engine: {lowered.engine}. Plan: {planned.plan.origin}.",
        cycles=cycles,
        throughput=throughput,
        measured=planned.plan.measured,
        blocks=blocks,
        alternatives=tuple(others),
        karatsuba=threshold,
        convergence=history,
        sweep=sweeps.sweep_routine(candidate, *request, topic, progress) if request else None,
    )


def explain_file(
    path: Path,
    uarch: str = "host",
    *,
    function: str | None = None,
    include_dirs: Sequence[Path] = (),
    cc: str | None = None,
    sweep: str | None = None,
    mca: str | None = None,
    progress: Progress = quietly,
) -> Explanation:
    """Explain a function in a .S, .c or ELF object file, ours or anyone's; by default the file's stem.

    Raises InputError for bad input, and for an instruction that the model does not price.
    """
    model = find_model(uarch)
    request = sweeps.parse_sweep(sweep, model) if sweep is not None else None
    progress(f"Running {path.name}", 0.0)
    code = _load(path, model, function, include_dirs, cc)
    cycles, throughput = _figures(code.cycles(model))
    return Explanation(
        function=code.name,
        model=model.name,
        origin=f"From {path.name}. Instructions executed: {len(code.events):,}.",
        cycles=cycles,
        throughput=throughput,
        blocks=tuple(report_block(stretch, model, mca) for stretch in _foreign(code, model)),
        sweep=sweeps.sweep_code(code, *request, progress) if request else None,
    )


def _figures(cycles: Sequence[float]) -> tuple[float, float | None]:
    return round(cycles[0], 2), round(cycles[1], 2) if cycles[1:] else None


def _load(path: Path, model: Model, function: str | None, includes: Sequence[Path], cc: str | None) -> Code:
    try:
        return load_code(path, function, includes, model.isa, cc)
    except InputError as error:
        # The wrong instruction set gives an error on every line.
        if not (first := re.search(".*error: .*", str(error))):
            raise
        raise InputError(
            f"{first[0]}\nIt was built as {model.isa} for {model.name}; "
            "for other code change --uarch, and for missing headers add -I"
        ) from error


def _generated(candidate: Candidate) -> Iterator[Stretch]:
    model, isa = candidate.model, candidate.model.instruction_set

    def lines(section: Section, *, chained: bool) -> list[Line]:
        steps = steps_of(section.ops, model, isa, chained=chained)
        texts = spelled(section, isa, candidate.routine.kernel.name)
        return [Line(step, text, note) for step, (text, note) in zip(steps, texts, strict=True)]

    for section in candidate.listing.sections:
        block = section.block
        if candidate.is_straight:
            call = Section(block, section.entry, tuple(call_ops(section, isa)), section.frame)
            for label, chained in CALLS.items():
                yield Stretch(label, 1, lines(call, chained=chained), suits_mca=not chained)
        elif section.ops:
            is_loop = block.head is block
            yield Stretch(block.label, block.runs, lines(section, chained=is_loop), repeats=is_loop)


def _foreign(code: Code, model: Model) -> Iterator[Stretch]:
    for loop in code.loops:
        offset = code.program.instructions[loop.head].offset
        yield Stretch(f"loop at +{offset:#x}", loop.rounds, code.lines(loop.events, model))
    for label, chained in () if code.loops else CALLS.items():
        yield Stretch(label, 1, code.call(model, chained=chained), suits_mca=not chained)
