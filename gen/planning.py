"""Finds the plan for a routine: a saved one if it fits, else a search."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import NamedTuple

from forge25519.gen.candidate import Candidate
from forge25519.gen.options import NO_OPTIONS, Options
from forge25519.gen.plan import Plan, load_plan, plan_name
from forge25519.gen.routine import Routine
from forge25519.gen.search.first import first_search
from forge25519.gen.search.modelled import climb
from forge25519.gen.uarch import BUILTIN, Model, builtin_models
from forge25519.verify.errors import InputError, unknown
from forge25519.verify.report import Progress, quietly


class Saved(NamedTuple):
    """A plan and its file."""

    path: Path
    plan: Plan


@dataclass(frozen=True)
class Planned:
    """A candidate and the plan that rebuilds it."""

    candidate: Candidate
    plan: Plan


def find_plan(
    routine: Routine, model: Model, folder: Path, progress: Progress = quietly, options: Options = NO_OPTIONS
) -> Planned:
    """The plan that `tune` left in the folder, else a built-in one for the same numbers, else a search.

    Options that are not given are the plan's own. The candidate's model has them all.
    """
    return plan_from(routine, model, saved_plan(routine, model, folder), options, progress)


def saved_plan(routine: Routine, model: Model, folder: Path) -> Saved | None:
    """The plan in the folder, else that of a built-in model with the same numbers."""
    name = plan_name(routine.kernel.name)
    twins = (builtin.name for builtin in builtin_models() if builtin.digest == model.digest)
    paths = (folder / name, *(BUILTIN / "plans" / twin / name for twin in twins))
    if (path := next(filter(Path.exists, paths), None)) is None:
        return None
    plan = load_plan(path)
    if plan.kernel != routine.kernel.name:
        raise InputError(
            f"{path}: at kernel: this is a plan for {plan.kernel!r}; rename the file or delete it"
        )
    try:
        model.with_options(plan.options or NO_OPTIONS)
    except InputError as error:
        raise InputError(f"{path}: at options: {error}") from error
    return Saved(path, plan)


def plan_from(
    routine: Routine, model: Model, saved: Saved | None, given: Options, progress: Progress
) -> Planned:
    """Replay the saved plan, and search as far as the `given` options make that necessary."""
    recorded = (saved and saved.plan.options) or NO_OPTIONS
    options = recorded.model_copy(update={"seed": None, **given.model_dump(exclude_unset=True)})
    model = model.with_options(options)
    if saved and options.seed is None:
        path, plan = saved
        candidate = Candidate.build(routine, model, plan.choices, plan.blocks)
        rebuilt = candidate.plan(plan.seed)
        fits = (rebuilt.choices, rebuilt.blocks) == (plan.choices, plan.blocks)
        if options == recorded:
            if not fits:
                for fault in _unused_choices(plan, candidate):
                    progress(f"{path}: at choices: {fault}", 0.0)
                progress(
                    f"{path} fits only in part, so the rest is scheduled afresh; run tune to renew it", 0.0
                )
            return Planned(candidate, plan if fits else rebuilt)
        if fits and options.goal == recorded.goal:
            return Planned(candidate, rebuilt)
        if _hashes(rebuilt) == _hashes(plan):  # the same instructions, for other registers or another goal
            candidate = climb(candidate, Random(plan.seed), 1.0, progress)
            return Planned(candidate, candidate.plan(plan.seed))
    candidate = first_search(routine, model, options.seed or 0, progress)
    return Planned(candidate, candidate.plan(options.seed or 0))


def _unused_choices(plan: Plan, candidate: Candidate) -> Iterator[str]:
    """What is wrong with each answer that lowering passed over, as after a slip in an edited plan."""
    asked = candidate.lowered.decisions
    for key, answer in plan.choices.items():
        if key not in asked:
            yield f"this code has no choice of {key!r}"
        elif answer not in asked[key].options:
            yield f"{key} takes its default: {unknown('answer', answer, asked[key].options)}"


def _hashes(plan: Plan) -> list[str]:
    return [block.lowered for block in plan.blocks.values()]
