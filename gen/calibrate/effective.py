"""How the core picks its ports, fitted to field arithmetic.

A simulator that picks them ideally overlaps carry chains far better than the hardware. It can bind them at
dispatch instead, and a smaller scalar queue stands in for the conflicts that remain. The formula used here is
none of the built-in kernels, which are left to check the result.
"""

from dataclasses import replace
from functools import cache
from math import dist, log
from random import Random

from forge25519.gen.calibrate.accuracy import as_timed
from forge25519.gen.calibrate.capacity import SIZES, least_size
from forge25519.gen.calibrate.measure import Core
from forge25519.gen.calibrate.samples import nudged
from forge25519.gen.candidate import Candidate
from forge25519.gen.dsl import Fe, kernel
from forge25519.gen.routine import single
from forge25519.gen.search.images import images
from forge25519.gen.search.moves import rechoose
from forge25519.gen.search.task import stopwatch_for

VERSIONS, CHANGES = 16, 4


@kernel
def exercise(a: Fe, b: Fe) -> Fe:
    """A product, a square, a difference and a sum."""
    return a * b + (a - b) ** 2


def fit_to_arithmetic(core: Core) -> Core:
    """The core with the binding and the queue that best predict random versions of a formula."""
    random, versions = Random(0), []
    written = Candidate.build(single(exercise), core.model(), {}, {})
    [label] = written.blocks
    for _ in range(VERSIONS):
        version = written
        for _ in range(CHANGES):
            version = rechoose(version, label, random)
        versions.append(nudged(version, label, random))
    codes = images(versions)
    with stopwatch_for(written) as stopwatch:
        timed = stopwatch.measure_all(codes, stopwatch.calls(codes[0]))

    measured = [log(cycles) for figures in timed for cycles in figures]

    @cache
    def modelled(binds_early: bool, size: int) -> list[float]:
        model = replace(core, binds_early=binds_early, effective_queue=size).model()
        return [log(cycles) for version in versions for cycles in as_timed(version, model)]

    def size_for(binds_early: bool) -> int:
        """That at which the simulator is right on average."""
        sizes = range(SIZES[0], core.scalar_queue + 1)
        return least_size(sizes, lambda size: sum(modelled(binds_early, size)) <= sum(measured))

    fits = [(binds_early, size_for(binds_early)) for binds_early in (False, True)]
    binds_early, size = min(fits, key=lambda fit: dist(modelled(*fit), measured))
    return replace(core, binds_early=binds_early, effective_queue=size)
