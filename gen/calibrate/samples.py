"""Random versions of a routine, for fitting a model and for checking one."""

from graphlib import TopologicalSorter
from random import Random

from forge25519.gen.candidate import Candidate


def shuffled(candidate: Candidate, label: str, random: Random) -> Candidate:
    """The block in a random legal order: each unit is drawn from the oldest few that are ready.

    How many is itself drawn, on a logarithmic scale, so that orders range from the written one to any.
    """
    block = candidate.blocks[label]
    sorter = TopologicalSorter(dict(enumerate(block.source.orders.before)))
    sorter.prepare()
    reach, ready, order = len(block.source.units) ** random.random(), list[int](), []
    while sorter.is_active():
        ready = sorted((*ready, *sorter.get_ready()))
        order.append(ready.pop(int(random.random() * min(reach + 1, len(ready)))))
        sorter.done(order[-1])
    return candidate.with_block(block.reordered(tuple(order)))


def nudged(candidate: Candidate, label: str, random: Random) -> Candidate:
    """The block after some random moves, up to one for each unit."""
    block = candidate.blocks[label]
    order = block.order
    for _ in range(random.randrange(len(order))):
        order = block.source.orders.neighbour(order, random)
    return candidate.with_block(block.reordered(order))


def replanned(candidate: Candidate, label: str, random: Random) -> Candidate:
    """The block with each of its decisions taken at random, the order of its field operations among them."""
    decisions = candidate.lowered.decisions.items()
    answers = {key: random.choice(decision.options) for key, decision in decisions if decision.block == label}
    return candidate.choosing(answers, label)
