"""The modelled search for a formula with a specification file, which may be very long.

Judging a candidate takes time in proportion to its length, and one step gains less the longer it is. So a
long formula takes its strategies from a short one, and its climb has a fixed amount of work.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from random import Random

from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.x25519 import double
from forge25519.gen.dsl import Fe, kernel
from forge25519.gen.ir import Block
from forge25519.gen.placement import Pairing
from forge25519.gen.routine import Routine, single
from forge25519.gen.search.modelled import best_of_sweep, choose_algorithm, climb, hot_blocks
from forge25519.gen.search.moves import topics
from forge25519.gen.uarch import Model
from forge25519.verify.report import Progress

SHORT = 400  # instructions; up to here the climb has its full effort
LONG = 600  # and beyond here the strategies are borrowed
VAST = 8000  # and beyond here no borrowed one is tried again
HOT_EFFORT = 0.5  # for a long routine with several formulas
INSTRUCTION_TOLL = 0.05  # cycles

_BORROWED: dict[tuple[str, str, int], dict[str, str]] = {}  # by model, options and seed


@kernel
def _typical(x: Fe, z: Fe) -> tuple[Fe, Fe]:
    return double(x + z, x - z)


def search_formula(routine: Routine, model: Model, *, seed: int = 0, progress: Progress) -> Candidate:
    """The same seed gives the same result."""
    random, plain = Random(seed), Candidate.build(routine, model, {}, {})
    progress(f"Scheduling {routine.kernel.name} for {model.name}", 0.0)
    if (size := plain.size) <= LONG:
        return climb(choose_algorithm(routine, model, random), random, min(1.0, SHORT / size), progress)
    borrowed = _borrowed(model, seed)
    formulas = plain.lowered.decisions.get("formula")
    answers = [{"formula": name} for name in formulas.options] if formulas else [{}]
    rivals = [plain.choosing(borrowed | formula) for formula in answers]
    if len(routine.formulas) > 1 and _hottest(plain).runs > 1:
        return climb(_by_hottest_loop(rivals, borrowed, random), random, HOT_EFFORT, progress)
    candidate = min(rivals, key=_weighed) if formulas else rivals[0]
    for label in hot_blocks(candidate):
        candidate = best_of_sweep(candidate, label, "lookahead", random)
    return climb(candidate, random, SHORT / size, progress)


def _by_hottest_loop(rivals: Sequence[Candidate], borrowed: Collection[str], random: Random) -> Candidate:
    """The formula and the strategies that suit the hottest loop."""
    if rivals[0].size <= VAST:
        rivals, borrowed = [_hottest_swept(each, ("home", "lookahead"), random) for each in rivals], ()
    else:
        rivals = list(map(_overlapped, rivals))
    best = min(rivals, key=_weighed)
    hottest = _hottest(best)
    best = _hottest_swept(
        best, ["home", *(t for t in topics(best, hottest.label) if t not in borrowed)], random
    )
    for label in hot_blocks(best):
        if _stem(best, label) != hottest.stem:
            best = best_of_sweep(best, label, "lookahead", random)
    return best


def _overlapped(candidate: Candidate) -> Candidate:
    """NEON runs beside the scalar pipes only once its loops are scheduled whole."""
    if not isinstance(candidate.routine.formulas[candidate.lowered.formula].placement, Pairing):
        return candidate
    return candidate.choosing({f"{label}.lookahead": "whole midway" for label in hot_blocks(candidate)})


def _stem(candidate: Candidate, label: str) -> str:
    return candidate.blocks[label].source.block.stem


def _hottest(candidate: Candidate) -> Block:
    return candidate.blocks[max(hot_blocks(candidate), key=candidate.block_cycles)].source.block


def _hottest_swept(candidate: Candidate, wanted: Iterable[str], random: Random) -> Candidate:
    """The best answers to these topics in the hottest loop, for it and for the other loops of its name."""
    label = _hottest(candidate).label
    for topic in wanted:
        candidate = best_of_sweep(candidate, label, topic, random)
    decisions = candidate.lowered.decisions
    answers = {topic: decisions[keys[0]].answer for topic, keys in topics(candidate, label).items() if keys}
    twins = [
        each
        for each in hot_blocks(candidate)
        if each != label and _stem(candidate, each) == _stem(candidate, label)
    ]
    alike = ((topic, keys) for twin in twins for topic, keys in topics(candidate, twin).items())
    changes = {key: answers[topic] for topic, keys in alike if topic in answers for key in keys}
    return candidate.choosing(changes) if changes else candidate


def _weighed(candidate: Candidate) -> float:
    """A call's cycles, and a toll on its instructions, which the simulator takes too lightly."""
    executed = sum(len(each.section.ops) * each.source.block.runs for each in candidate.blocks.values())
    return candidate.score() + INSTRUCTION_TOLL * executed


def _borrowed(model: Model, seed: int) -> dict[str, str]:
    if (key := (model.digest, repr(model.options), seed)) not in _BORROWED:
        _BORROWED[key] = _strategies(choose_algorithm(single(_typical), model, Random(seed)))
    return _BORROWED[key]


def _strategies(candidate: Candidate) -> dict[str, str]:
    """Each topic's most common answer, as an answer for a whole routine."""
    decisions = candidate.lowered.decisions
    answers: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for key, decision in decisions.items():
        if (topic := key.rpartition(".")[2]) in decisions:
            answers[topic][decision.answer] += 2 if decision.block else 1
    return {topic: counts.most_common(1)[0][0] for topic, counts in answers.items()}
