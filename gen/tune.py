"""`tune`: searches on from a saved plan, and installs a winner that is confirmed and proved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from statistics import median
from time import monotonic
from typing import Literal

from forge25519.bench.clock import best_clock
from forge25519.bench.cpu import host_cpu
from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import find_routines
from forge25519.gen.pipeline import Planned, check_folder, find_plan, prove, publish, quietly
from forge25519.gen.plan import Measurement, plan_name
from forge25519.gen.search.modelled import climb
from forge25519.gen.search.stopwatch import Stopwatch
from forge25519.gen.search.timed import TimedSearch
from forge25519.gen.uarch import find_models
from forge25519.verify.errors import InputError
from forge25519.verify.report import Progress

CONFIRMING_RUNS = 200
EFFORT_RATE = 200  # a second buys about this much modelled search, divided by the instructions


Judge = Literal["hardware", "model"]


@dataclass(frozen=True)
class Tuned:
    """One kernel's cycles before and after, which are equal if the incumbent was kept.

    Straight-line kernels have two figures, latency and throughput. `judged` says how they were got.
    """

    kernel: str
    before: tuple[float, ...]
    after: tuple[float, ...]
    judged: str
    candidates_timed: int = 0


def tune(
    kernels: Sequence[str] | None = None,
    budget: float = 60.0,
    out: Path = Path("out"),
    *,
    uarch: str = "host",
    judge: Judge = "hardware",
    seed: int = 0,
    progress: Progress = quietly,
) -> list[Tuned]:
    """Search for `budget` seconds in all, from each kernel's saved plan, and write `out/<model>/`.

    With the model as judge, the budget is turned into a number of steps, so that the result repeats.
    """
    models, routines = find_models(uarch), find_routines(kernels)
    if len(models) > 1:
        raise InputError(f"tune takes one model, not --uarch {uarch}; name one (see `forge25519 models`)")
    [model], results = models, []
    if judge == "hardware" and not model.runs_on(host_cpu()):
        raise InputError(
            f"this CPU cannot run code for {model.name}; tune on one that can, or use --judge model"
        )
    check_folder(folder := out / model.name)
    incumbents = [find_plan(routine, model, folder, progress) for routine in routines]
    weights = [sum(incumbent.candidate.cycles()) ** 0.5 for incumbent in incumbents]
    for incumbent, weight in zip(incumbents, weights, strict=True):
        improve = _on_hardware if judge == "hardware" else _on_model
        planned, result = improve(incumbent, budget * weight / sum(weights), seed, progress)
        proved = prove(planned, uarch, progress=progress)
        plan_file = {plan_name(result.kernel): planned.plan.to_bytes()}
        publish(folder, model, [replace(proved, files=plan_file | proved.files)])
        results.append(result)
    return results


def _on_model(incumbent: Planned, seconds: float, seed: int, progress: Progress) -> tuple[Planned, Tuned]:
    start = incumbent.candidate
    name, size = start.routine.kernel.name, sum(1 for _ in start.listing.ops)
    if incumbent.plan.measured:
        raise InputError(
            f"the plan for {name} was timed on hardware, which outranks a model; drop --judge model"
        )
    plan = climb(start, Random(seed), seconds * EFFORT_RATE / size, progress).plan(seed)
    best = Candidate.build(start.routine, start.model, plan.choices, plan.blocks)
    winner = min(
        incumbent, Planned(best, best.plan(seed)), key=lambda planned: sum(planned.candidate.cycles())
    )
    before, after = (tuple(round(x, 1) for x in one.cycles()) for one in (start, winner.candidate))
    return winner, Tuned(name, before, after, f"modelled for {start.model.name}")


def _on_hardware(planned: Planned, seconds: float, seed: int, progress: Progress) -> tuple[Planned, Tuned]:
    incumbent = planned.candidate
    name, stopwatch = incumbent.routine.kernel.name, Stopwatch(incumbent)
    search = TimedSearch(incumbent, stopwatch, Random(seed), _reporter(name, seconds, progress))
    search.run(seconds)

    # Time what the plan rebuilds, whole and afresh: the search's own figures are biased by selection.
    plan = search.best.plan(seed)
    rivals = [incumbent, Candidate.build(incumbent.routine, incumbent.model, plan.choices, plan.blocks)]
    with stopwatch.heat(rivals, None) as heat:
        runs = [heat.figures() for _ in range(CONFIRMING_RUNS)]
    figures = [
        tuple(round(median(column), 1) for column in zip(*of_one, strict=True))
        for of_one in zip(*runs, strict=True)
    ]
    winner = int(sum(figures[1]) < sum(figures[0]))
    cpu, (cycles, *throughput) = host_cpu(), figures[winner]
    measured = Measurement(
        cycles=cycles,
        throughput=throughput[0] if throughput else None,
        cpu=f"{cpu.brand} (family {cpu.family}, model {cpu.model})",
        clock=best_clock().description,
    )
    plan = rivals[winner].plan(seed).model_copy(update={"measured": measured})
    judged = f"measured on {measured.cpu}: {measured.clock}"
    return Planned(rivals[winner], plan), Tuned(name, figures[0], figures[winner], judged, search.timed)


def _reporter(name: str, seconds: float, progress: Progress) -> Callable[[str, float], None]:
    start = monotonic()
    return lambda stage, _: progress(f"Tuning {name}: {stage}", min(1.0, (monotonic() - start) / seconds))
