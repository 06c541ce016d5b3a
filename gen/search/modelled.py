"""Searches with a model's simulator as the judge. A seed and an effort fix the result, on any cores."""

from collections.abc import Collection, Mapping
from functools import cache, partial
from itertools import count
from random import Random

from forge25519.gen.candidate import Candidate
from forge25519.gen.routine import Routine
from forge25519.gen.search.moves import Move, algorithms, alike, rechoose, reorder, repolish, topics
from forge25519.gen.search.walk import walk
from forge25519.gen.uarch import Model
from forge25519.verify.cores import cores, spread
from forge25519.verify.report import Progress

STEPS = {rechoose: 120, reorder: 120, repolish: 240}  # for the hottest block, at effort 1
UNROLL_TOLL = 1.03  # the simulator has no instruction cache, so twice the code must gain this much
FEWEST_SPREAD = 250  # instructions; a sweep of a shorter block ends before new processes would be ready
LARGE = 4000  # instructions; a longer routine takes over a second to build
OPS_A_SECOND = 75  # that many steps take a second longer for each so many instructions in the block


def block_score(candidate: Candidate, label: str) -> tuple[float, int]:
    """Modelled cycles, then instructions."""
    unroll = candidate.lowered.decisions.get(f"{label}.unroll")
    toll = UNROLL_TOLL if unroll and unroll.answer != unroll.default else 1.0
    return toll * candidate.block_cycles(label), len(candidate.blocks[label].section.ops)


def hot_blocks(candidate: Candidate) -> dict[str, float]:
    """The blocks worth a search, each with its share of the work: the loops, or else the only block."""
    loops = [label for label, block in candidate.blocks.items() if block.source.block.head]
    weights = {label: candidate.block_cycles(label) ** 0.7 for label in loops or candidate.blocks}
    return {label: weight / sum(weights.values()) for label, weight in weights.items()}


def _cores_for(candidate: Candidate, label: str) -> int:
    return cores() if len(candidate.blocks[label].source.block.instrs) >= FEWEST_SPREAD else 1


def best_of_sweep(candidate: Candidate, label: str, topic: str, random: Random) -> Candidate:
    """The block as it is, or with a topic answered alike everywhere if that is better."""
    changes = alike(candidate, label, topic, random)

    @cache
    def rival(n: int) -> Candidate:
        return candidate.choosing(changes[n - 1], label) if n else candidate

    scores = spread(
        lambda n: block_score(rival(n), label), range(1 + len(changes)), _cores_for(candidate, label)
    )
    return rival(scores.index(min(scores)))


def _swept(
    candidate: Candidate, random: Random, only: str | None = None, skip: Collection[str] = ()
) -> Candidate:
    for label in hot_blocks(candidate):
        for topic in [only] if only else topics(candidate, label):
            if topic not in skip:
                candidate = best_of_sweep(candidate, label, topic, random)
    return candidate


def rivals(routine: Routine, model: Model, random: Random, pinned: Mapping[str, str] = {}) -> list[Candidate]:
    """Each formula on each engine, with its default strategies and its best lookahead."""
    return [
        _swept(candidate, random, only="lookahead")
        for candidate in algorithms(Candidate.build(routine, model, pinned, {}))
        if all(d.answer == pinned.get(key, d.answer) for key, d in candidate.lowered.decisions.items())
    ]


def choose_algorithm(
    routine: Routine, model: Model, random: Random, pinned: Mapping[str, str] = {}
) -> Candidate:
    """The formula, engine and strategies that the model rates fastest, given the `pinned` topics' answers."""
    best = min(rivals(routine, model, random, pinned), key=Candidate.score)
    return _swept(best, random, skip=pinned)


def search(
    routine: Routine, model: Model, *, seed: int = 0, effort: float = 1.0, progress: Progress | None = None
) -> Candidate:
    """Pick the algorithm, then improve it."""
    random = Random(seed)
    return climb(choose_algorithm(routine, model, random), random, effort, progress)


def effort_for(candidate: Candidate, seconds: float) -> float:
    """The effort that a climb spends in about this long on one core. No clock is read, so runs repeat."""
    shares = hot_blocks(candidate)
    hottest = candidate.blocks[max(shares, key=shares.__getitem__)]
    return seconds / (1 + len(hottest.section.ops) / OPS_A_SECOND)


def climb(candidate: Candidate, random: Random, effort: float, progress: Progress | None = None) -> Candidate:
    """Take every step that is no worse, through each hot block's choices, its order and its final order."""
    routine, model = candidate.routine, candidate.model
    shares = hot_blocks(candidate)
    effort *= min(1.0, LARGE / candidate.size) / max(shares.values())  # so that time stops growing with size
    work = [
        (move, label, round(n * share * effort))
        for move, n in STEPS.items()
        for label, share in shares.items()
    ]
    done, total = count(1), sum(steps for _, _, steps in work)

    def stepped() -> None:
        if progress:
            progress(f"Scheduling {routine.kernel.name} for {model.name}", next(done) / total)

    for move, label, steps in work:
        trials = [partial(_moved, move, label, random.getrandbits(64)) for _ in range(steps)]
        candidate = walk(candidate, trials, partial(block_score, label=label), stepped)
    return candidate


def _moved(move: Move, label: str, seed: int, candidate: Candidate) -> Candidate:
    """Each step has a seed of its own, so that it can be tried before the last has ended."""
    return move(candidate, label, Random(seed))
