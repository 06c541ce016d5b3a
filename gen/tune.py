"""`tune`: searches with this CPU as the judge, and installs a winner that is confirmed and proved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from statistics import median
from time import monotonic

from forge25519.bench.clock import best_clock
from forge25519.bench.cpu import host_cpu
from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import find_routines
from forge25519.gen.pipeline import Planned, check_folder, find_plan, prove, publish, quietly
from forge25519.gen.plan import Measurement, plan_name
from forge25519.gen.search.stopwatch import Stopwatch
from forge25519.gen.search.timed import TimedSearch
from forge25519.gen.uarch import find_models
from forge25519.verify.errors import InputError
from forge25519.verify.report import Progress

CONFIRMING_RUNS = 200


@dataclass(frozen=True)
class Tuned:
    """One kernel's measured cycles before and after; equal if the incumbent was kept."""

    kernel: str
    before: Measurement
    after: Measurement
    candidates: int


def tune(
    kernels: Sequence[str] | None = None,
    budget: float = 60.0,
    out: Path = Path("out"),
    *,
    uarch: str = "host",
    seed: int = 0,
    progress: Progress = quietly,
) -> list[Tuned]:
    """Search for `budget` seconds in all, from each kernel's saved plan, and write `out/<model>/`."""
    models, routines, cpu = find_models(uarch), find_routines(kernels), host_cpu()
    if len(models) > 1 or not models[0].runs_on(cpu):
        raise InputError(
            f"this CPU cannot judge --uarch {uarch}; name one model that it can run (see `models`)"
        )
    [model], results = models, []
    check_folder(folder := out / model.name)
    incumbents = [find_plan(routine, model, folder, progress) for routine in routines]
    weights = [sum(incumbent.candidate.cycles()) ** 0.5 for incumbent in incumbents]
    for incumbent, weight in zip(incumbents, weights, strict=True):
        planned, result = _tune_one(incumbent.candidate, budget * weight / sum(weights), seed, progress)
        proved = prove(planned, uarch, progress=progress)
        plan_file = {plan_name(result.kernel): planned.plan.to_bytes()}
        publish(folder, model, [replace(proved, files=plan_file | proved.files)])
        results.append(result)
    return results


def _tune_one(incumbent: Candidate, seconds: float, seed: int, progress: Progress) -> tuple[Planned, Tuned]:
    name, stopwatch = incumbent.routine.kernel.name, Stopwatch(incumbent)
    search = TimedSearch(incumbent, stopwatch, Random(seed), _reporter(name, seconds, progress))
    search.run(seconds)

    # Time what the plan rebuilds, whole and afresh: the search's own figures are biased by selection.
    plan = search.best.plan(seed)
    rivals = [incumbent, Candidate.build(incumbent.routine, incumbent.model, plan.choices, plan.blocks)]
    with stopwatch.heat(rivals, None) as heat:
        runs = [heat.figures() for _ in range(CONFIRMING_RUNS)]
    figures = [[median(column) for column in zip(*of_one, strict=True)] for of_one in zip(*runs, strict=True)]
    winner = int(sum(figures[1]) < sum(figures[0]))
    before, after = _measurement(figures[0]), _measurement(figures[winner])
    plan = rivals[winner].plan(seed).model_copy(update={"measured": after})
    return Planned(rivals[winner], plan), Tuned(name, before, after, search.timed)


def _measurement(figures: Sequence[float]) -> Measurement:
    cpu = host_cpu()
    latency, *throughput = (round(figure, 1) for figure in figures)
    where = f"{cpu.brand} (family {cpu.family}, model {cpu.model})"
    return Measurement(
        cycles=latency, throughput=min(throughput, default=None), cpu=where, clock=best_clock().description
    )


def _reporter(name: str, seconds: float, progress: Progress) -> Callable[[str, float], None]:
    start = monotonic()
    return lambda stage, _: progress(f"Tuning {name}: {stage}", min(1.0, (monotonic() - start) / seconds))
