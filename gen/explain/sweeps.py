"""How a choice depends on one of a model's numbers, and the multiplier at which Karatsuba starts to win."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from random import Random
from statistics import fmean

from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import ROUTINES
from forge25519.gen.explain.alternatives import call_score
from forge25519.gen.explain.records import Sweep, SweepPoint, Threshold
from forge25519.gen.explain.variants import MULTIPLIER, multiplier_hold, product_cycles, varied
from forge25519.gen.fields.karatsuba import LEVELS
from forge25519.gen.foreign.code import Code
from forge25519.gen.routine import Routine
from forge25519.gen.search.modelled import LARGE, choose_algorithm
from forge25519.gen.uarch import Model
from forge25519.verify.errors import InputError, unknown
from forge25519.verify.report import Progress

MAX_VALUES = 32
# The multipliers among which the threshold is sought: the cycles for which each holds its unit.
HOLDS = (0.25, 0.5, *range(1, 33))
KARATSUBA = "karatsuba"
DEFAULT_TOPICS = ("formula", KARATSUBA, "karatsuba square", "engine")
ONLY = "cycles"  # the name of the line when there is no topic

Variants = dict[float, Model]


def parse_sweep(text: str, model: Model) -> tuple[str, Variants]:
    """Read "width=2,4,8" or "multiplier=1..6" as the number's name and a model for each value."""
    number, _, rest = "".join(text.lower().split()).partition("=")
    values: list[float] = []
    for part in rest.split(","):
        if span := re.fullmatch(r"([0-9]{1,4})\.\.([0-9]{1,4})", part):
            values += range(int(span[1]), int(span[2]) + 1)
        elif re.fullmatch(r"[0-9]*\.?[0-9]+", part):
            values.append(float(part))
        else:
            raise InputError(f"cannot read the sweep {text!r}; write it like multiplier=1..6 or width=2,4,8")
    if not 2 <= len(set(values)) <= MAX_VALUES:
        raise InputError(f"the sweep {text!r} has {len(set(values))} values; give from 2 to {MAX_VALUES}")
    return number, {value: varied(model, number, value) for value in sorted(set(values))}


def swept_topic(candidate: Candidate, topic: str | None) -> str | None:
    """The topic that was asked for, or the weightiest that the routine has."""
    known = [key for key, decision in candidate.lowered.decisions.items() if not decision.block]
    if topic is None:
        return next((each for each in DEFAULT_TOPICS if each in known), None)
    if topic.lower() not in known:
        raise InputError(unknown("topic", topic, known))
    return topic.lower()


def _best(routine: Routine, model: Model, topic: str | None, options: Sequence[str]) -> dict[str, float]:
    return {
        option: call_score(choose_algorithm(routine, model, Random(0), {topic: option} if topic else {}))
        for option in options
    }


def sweep_routine(
    candidate: Candidate, number: str, variants: Variants, topic: str | None, progress: Progress
) -> Sweep:
    """For each value and each answer to the topic, let the generator choose everything else again.

    A large routine is built once for each answer, with default choices, and only simulated again.
    """
    options = candidate.lowered.decisions[topic].options if topic else (ONLY,)
    built = {
        option: Candidate.build(candidate.routine, candidate.model, {topic: option} if topic else {}, {})
        for option in options
        if candidate.size > LARGE
    }
    points: list[SweepPoint] = []
    for value, model in variants.items():
        progress(f"Sweeping {number}", len(points) / len(variants))
        core = model.with_options(candidate.model.options)
        cycles = {option: call_score(replace(each, model=core)) for option, each in built.items()}
        cycles = cycles or _best(candidate.routine, core, topic, options)
        points.append(SweepPoint(value=value, cycles=cycles))
    return Sweep(number=number, topic=topic, points=tuple(points))


def sweep_code(code: Code, number: str, variants: Variants, progress: Progress) -> Sweep:
    """The same instructions at each value."""
    points: list[SweepPoint] = []
    for value, model in variants.items():
        progress(f"Sweeping {number}", len(points) / len(variants))
        points.append(SweepPoint(value=value, cycles={ONLY: round(fmean(code.cycles(model)), 2)}))
    return Sweep(number=number, topic=None, points=tuple(points))


def karatsuba_threshold(model: Model) -> Threshold:
    """Slow or speed this core's multiplier until the best bignum_mul_p25519 changes its method.

    A unit is held for whole cycles, so the threshold is interpolated between the two nearest multipliers.
    """
    own_hold = multiplier_hold(model)
    holds, points = sorted({*HOLDS, own_hold}), dict[int, SweepPoint]()
    own, last = holds.index(own_hold), len(holds) - 1

    @cache
    def lead(at: int) -> float:
        """The cycles by which Karatsuba wins."""
        variant = varied(model, MULTIPLIER, holds[at] / own_hold)
        cycles = _best(ROUTINES["bignum_mul_p25519"], variant, KARATSUBA, LEVELS)
        points[at] = SweepPoint(value=round(product_cycles(variant), 2), cycles=cycles)
        return cycles[LEVELS[0]] - min(cycles[level] for level in LEVELS[1:])

    fast = slow = own
    while lead(fast) > 0 and fast > 0:
        fast, slow = max(0, fast - max(1, 2 * (slow - fast))), fast
    while lead(slow) <= 0 and slow < last:
        fast, slow = slow, min(last, slow + max(1, 2 * (slow - fast)))
    threshold = None
    if lead(fast) <= 0 < lead(slow):
        while slow - fast > 1:
            middle = (fast + slow) // 2
            fast, slow = (fast, middle) if lead(middle) > 0 else (middle, slow)
        below, above = points[fast].value, points[slow].value
        threshold = round(below + (above - below) * lead(fast) / (lead(fast) - lead(slow)), 2)
    return Threshold(
        product_cycles=points[own].value,
        threshold=threshold,
        winner="karatsuba" if lead(own) > 0 else "schoolbook",
        sweep=Sweep(
            number="cycles a 64x64-bit product",
            topic=KARATSUBA,
            points=tuple(map(points.__getitem__, sorted(points))),
        ),
    )
