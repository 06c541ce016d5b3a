"""The modelled search for a user's formula, which may be far longer than any built-in block.

Judging a candidate takes time in proportion to its length, and one step gains less the longer it is. So a
long formula takes its strategies from a short one, and its climb has a fixed amount of work.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from random import Random

from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import Routine, single
from forge25519.gen.curves.x25519 import double
from forge25519.gen.dsl import Fe, kernel
from forge25519.gen.search.modelled import best_of_sweep, block_score, choose_algorithm, climb, hot_blocks
from forge25519.gen.search.moves import ALGORITHM, algorithms, topics
from forge25519.gen.uarch import Model
from forge25519.verify.report import Progress

SHORT = 400  # instructions; up to here the climb has its full effort
LONG = 1000  # and beyond here the strategies are borrowed
HOT_EFFORT = 0.5  # for a long routine with several formulas
INSTRUCTION_TOLL = 0.05  # cycles


@kernel
def _typical(x: Fe, z: Fe) -> tuple[Fe, Fe]:
    return double(x + z, x - z)


def search_formula(routine: Routine, model: Model, *, seed: int = 0, progress: Progress) -> Candidate:
    """The same seed gives the same result."""
    random, plain = Random(seed), Candidate.build(routine, model, {}, {})
    progress(f"Scheduling {routine.kernel.name} for {model.name}", 0.0)
    size = sum(len(block.instrs) for block in plain.lowered.function.blocks)
    if size > LONG and len(routine.formulas) > 1:
        return climb(_by_hottest_loop(plain, random), random, HOT_EFFORT, progress)
    if size <= LONG:
        candidate = choose_algorithm(routine, model, random)
    else:
        candidate = plain.choosing(_strategies(choose_algorithm(single(_typical), model, random)))
        for label in hot_blocks(candidate):
            candidate = best_of_sweep(candidate, label, "lookahead", random)
    return climb(candidate, random, min(1.0, SHORT / size), progress)


def _by_hottest_loop(plain: Candidate, random: Random) -> Candidate:
    """The formula, engine and strategies that suit the hottest loop, for it and the loops of its name."""
    typical = _strategies(choose_algorithm(single(_typical), plain.model, random))
    rivals = [_hottest_swept(each, ("home", "lookahead"), random) for each in algorithms(plain)]
    best = min(rivals, key=_weighed)
    best = best.choosing({topic: answer for topic, answer in typical.items() if topic not in ALGORITHM})
    best = _hottest_swept(best, ["home", *topics(best, hottest := _hottest(best))], random)
    answers = {topic: best.lowered.decisions[keys[0]].answer for topic, keys in topics(best, hottest).items()}
    twins = [label for label in hot_blocks(best) if label.split("_")[0] == hottest.split("_")[0]]
    alike = ((topic, keys) for twin in twins for topic, keys in topics(best, twin).items())
    return best.choosing({key: answers[topic] for topic, keys in alike if topic in answers for key in keys})


def _hottest(candidate: Candidate) -> str:
    return max(hot_blocks(candidate), key=candidate.block_cycles)


def _hottest_swept(candidate: Candidate, wanted: Iterable[str], random: Random) -> Candidate:
    label = _hottest(candidate)
    for topic in wanted:
        candidate = best_of_sweep(candidate, label, topic, random)
    return candidate


def _weighed(candidate: Candidate) -> float:
    """The hottest loop's cycles, and a toll on its instructions, which the simulator takes too lightly."""
    label = _hottest(candidate)
    cycles, instructions = block_score(candidate, label)
    return cycles + INSTRUCTION_TOLL * instructions * candidate.blocks[label].source.block.runs


def _strategies(candidate: Candidate) -> dict[str, str]:
    """Each topic's most common answer, as an answer for a whole routine."""
    decisions = candidate.lowered.decisions
    answers: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for key, decision in decisions.items():
        if (topic := key.rpartition(".")[2]) in decisions:
            answers[topic][decision.answer] += 2 if decision.block else 1
    return {topic: counts.most_common(1)[0][0] for topic, counts in answers.items()}
