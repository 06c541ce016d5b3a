"""The scalar queue's effective size, fitted to field arithmetic.

The simulator picks ports ideally and a core does not, so with the true size it overlaps carry chains
far better than the hardware. The formula used here is none of the built-in kernels, which are left to
check the result.
"""

from collections.abc import Callable
from dataclasses import replace
from math import log
from random import Random

from forge25519.gen.calibrate.capacity import SIZES, least_size
from forge25519.gen.calibrate.samples import nudged
from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import single
from forge25519.gen.dsl import Fe, kernel
from forge25519.gen.search.images import images
from forge25519.gen.search.moves import rechoose
from forge25519.gen.search.task import stopwatch_for
from forge25519.gen.uarch import Model

VERSIONS, CHANGES = 16, 4


@kernel
def exercise(a: Fe, b: Fe) -> Fe:
    """A product, a square, a difference and a sum."""
    return a * b + (a - b) ** 2


def effective_size(true_size: int, model_with: Callable[[int], Model]) -> int:
    """The size at which the simulator is, on average, right about random versions of a formula."""
    random, versions = Random(0), []
    written = Candidate.build(single(exercise), model_with(true_size), {}, {})
    [label] = written.blocks
    for _ in range(VERSIONS):
        version = written
        for _ in range(CHANGES):
            version = rechoose(version, label, random)
        versions.append(nudged(version, label, random))
    codes = images(versions)
    with stopwatch_for(written) as stopwatch:
        timed = stopwatch.measure_all(codes, stopwatch.calls(codes[0]))

    def modelled(size: int) -> float:
        model = model_with(size)
        return sum(log(cycles) for version in versions for cycles in replace(version, model=model).cycles())

    goal = sum(log(cycles) for figures in timed for cycles in figures)
    return least_size(range(SIZES[0], true_size + 1), lambda size: modelled(size) <= goal)
