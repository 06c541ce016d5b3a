"""The choices that lost, and by how much.

The winner's order has been searched and theirs have not, so each is set against the winner's own choices
under the same treatment.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from random import Random

from forge25519.gen.candidate import LATENESS, Candidate
from forge25519.gen.explain.records import Alternative
from forge25519.gen.search.modelled import LARGE, hot_blocks, rivals
from forge25519.gen.search.moves import ALGORITHM, algorithms, sweep, topics
from forge25519.verify.report import Progress

WHOLE = "whole"


def call_score(candidate: Candidate) -> float:
    """Cycles a call; for a straight-line kernel, latency and throughput as the goal weighs them."""
    return round(candidate.score(), 2)


def alternatives(winner: Candidate, progress: Progress) -> list[Alternative]:
    """Other formulas and engines, then each hot block's order and topics."""
    what = f"Trying the alternatives for {winner.routine.kernel.name}"
    progress(what, 0.0)
    found = list(_algorithms(winner))
    total, labels = call_score(winner), hot_blocks(winner)
    for done, label in enumerate(labels):
        elsewhere = total - winner.block_cycles(label)
        fresh = round(elsewhere + winner.choosing({}, label).block_cycles(label), 2)
        is_packed = winner.blocks[label].source.lookahead in LATENESS
        found.append(
            Alternative(
                block=label,
                topic="order",
                chosen="searched",
                option="whole-block packing" if is_packed else "list scheduler",
                cycles=fresh,
                baseline=total,
            )
        )
        by_topic = topics(winner, label)
        for n, (topic, keys) in enumerate(by_topic.items()):
            progress(what, (done + n / len(by_topic)) / len(labels))
            chosen = _answers(winner, keys)
            tried = {_answers(other, keys): other for other in sweep(winner, label, topic, Random(0))}
            found += [
                Alternative(
                    block=label,
                    topic=topic,
                    chosen=chosen,
                    option=option,
                    cycles=round(elsewhere + other.block_cycles(label), 2),
                    baseline=fresh,
                )
                for option, other in tried.items()
                if option != chosen
            ]
    return found


def _answers(candidate: Candidate, keys: list[str]) -> str:
    """The answer at these places, or each answer with how many take it."""
    decisions = candidate.lowered.decisions
    counts = Counter(decisions[key].answer for key in keys if key in decisions)
    return ", ".join(f"{answer} x{n}" if len(counts) > 1 else answer for answer, n in counts.most_common())


def _algorithms(winner: Candidate) -> Iterator[Alternative]:
    def answers(candidate: Candidate) -> dict[str, str]:
        decisions = candidate.lowered.decisions
        return {topic: decisions[topic].answer for topic in ALGORITHM if topic in decisions}

    chosen = answers(winner)
    others: Iterable[Candidate] = ()
    if chosen and winner.size > LARGE:
        others = algorithms(Candidate.build(winner.routine, winner.model, {}, {}))
    elif chosen:
        others = rivals(winner.routine, winner.model, Random(0))
    scores = [(answers(other), call_score(other)) for other in others]
    for option, cycles in scores:
        if differing := [topic for topic in chosen if option.get(topic, chosen[topic]) != chosen[topic]]:
            yield Alternative(
                block=WHOLE,
                topic=" and ".join(differing),
                chosen=", ".join(chosen[topic] for topic in differing),
                option=", ".join(option[topic] for topic in differing),
                cycles=cycles,
                baseline=next(score for each, score in scores if each == chosen),
            )
