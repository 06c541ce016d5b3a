"""`calibrate`: writes a model of this CPU, and checks any model against it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

from forge25519.bench.clock import best_clock
from forge25519.bench.cpu import host_cpu
from forge25519.bench.operations import X25519
from forge25519.gen.calibrate.accuracy import SAMPLERS, SCHEDULES, Prediction, Ranking, predictions, rankings
from forge25519.gen.calibrate.effective import fit_to_arithmetic
from forge25519.gen.calibrate.hardware import time_probes
from forge25519.gen.calibrate.measure import measure_core
from forge25519.gen.calibrate.probes import Kit
from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import ROUTINES, find_routines
from forge25519.gen.files import check_writable, install
from forge25519.gen.plan import plan_name
from forge25519.gen.planning import find_plan
from forge25519.gen.routine import Routine
from forge25519.gen.search.images import assemble
from forge25519.gen.search.stopwatch import Stopwatch
from forge25519.gen.uarch import BUILTIN, Model, builtin_models, find_model, load_model, model_for
from forge25519.verify.errors import InputError
from forge25519.verify.report import Progress, quietly

WATCH_SECONDS = 1.5
ENGINES = 2  # whose ladders are ranked, those with most features first
# The field operations and the ladder, then one each with another modulus, nested loops and a table.
# None needs an adapter, which the simulator would leave out.
CHECKED = (
    "add",
    "sub",
    "neg",
    "double",
    "cmul",
    "mul",
    "sqr",
    "mod",
    "inv",
    "x25519",
    "madd",
    "sqrt",
    "x25519base",
)


@dataclass(frozen=True)
class Accuracy:
    """A model against this CPU, on the kernels that the built-in model `kernels_of` gives."""

    model: str
    judged: str
    kernels_of: str
    predictions: list[Prediction]
    rankings: list[Ranking]


def calibrate(
    out: Path = Path("calibrated.toml"), *, force: bool = False, progress: Progress = quietly
) -> Model:
    """Measure this CPU and write its model, named after the file. An existing file needs `force`."""
    if out.suffix.lower() != ".toml":
        raise InputError(f"--out is {out}, but a model's file must end in .toml")
    if out.exists() and not force:
        raise InputError(f"{out} exists; give another --out, or --force to replace it")
    name = re.sub(r"[^a-z0-9_.-]+", "-", out.stem.lower()).strip("_.-")[:64] or "calibrated"
    if any(name in (model.name, *model.aliases) for model in builtin_models()):
        raise InputError(f"a model named {name} would share the built-in one's folder; give another --out")
    check_writable(out.parent)
    cpu = host_cpu()
    isa = model_for(cpu)[0].instruction_set
    features = cpu.features & {feature for model in builtin_models() for feature in model.features}
    kit = Kit(isa, features)
    with _watchful() as stopwatch:
        description = f"{cpu.brand} ({cpu.identity}), by forge25519 calibrate: {stopwatch.describe()}"
        core = measure_core(kit, partial(time_probes, kit, stopwatch), name, description, progress)
    progress("Fitting the choice of ports to field arithmetic", 0.85)
    install(out.parent, {out.name: fit_to_arithmetic(core).text().encode()})
    return load_model(out)


def check_model(uarch: str, *, schedules: int = 60, seed: int = 0, progress: Progress = quietly) -> Accuracy:
    """Compare a model's figures with this CPU's, over the built-in kernels and random ladder schedules."""
    cpu, model = host_cpu(), find_model(uarch)
    if model.isa != cpu.architecture:
        raise InputError(
            f"{model.name} is {model.isa}; --check takes a model for this {cpu.architecture} CPU"
        )
    if schedules not in SCHEDULES:
        raise InputError(f"--schedules is {schedules}; give from {SCHEDULES[0]} to {SCHEDULES[-1]}")
    usable = (m for m in builtin_models() if m.runs_on(cpu) and m.features <= model.features)
    planned = [m for m in usable if (BUILTIN / "plans" / m.name).exists()]
    planned.sort(key=lambda m: (len(m.features), m.lists(cpu), m.default), reverse=True)

    with _watchful() as stopwatch:
        calm = stopwatch.calm
    found = []
    for n, routine in enumerate(routines := checked_routines(planned[0])):
        progress(f"Timing {routine.kernel.name}", 0.3 * n / len(routines))
        found += predictions(_built_in(routine, planned[0]), model, calm)
    by_engine: dict[str, Candidate] = {}
    for ladder in (_built_in(ROUTINES[X25519], builtin) for builtin in planned):
        by_engine.setdefault(ladder.lowered.engine, ladder)
    ladders = list(by_engine.values())[:ENGINES]
    ranked = []
    for n, (ladder, drawn) in enumerate(cases := list(product(ladders, SAMPLERS))):
        progress(f"Ranking {ladder.lowered.engine} schedules drawn {drawn}", 0.3 + 0.7 * n / len(cases))
        ranked += rankings(ladder, model, drawn, schedules, seed)
    judged = f"measured on {cpu.brand} ({cpu.identity}): {best_clock().description}"
    return Accuracy(model.name, judged, planned[0].name, found, ranked)


def checked_routines(model: Model) -> list[Routine]:
    """Those of `CHECKED` that have a built-in plan for the model."""
    plans = BUILTIN / "plans" / model.name
    return [
        routine for routine in find_routines(CHECKED) if (plans / plan_name(routine.kernel.name)).exists()
    ]


@contextmanager
def _watchful() -> Iterator[Stopwatch]:
    """A stopwatch that has learnt what a quiet core looks like."""
    with Stopwatch([[0]], ["throughput"]) as stopwatch:
        stopwatch.measure(assemble(["ret"]), [1], WATCH_SECONDS)
        yield stopwatch


def _built_in(routine: Routine, model: Model) -> Candidate:
    return find_plan(routine, model, BUILTIN / "plans" / model.name).candidate
