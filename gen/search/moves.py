"""The steps that a search can take from one candidate to a similar one."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from random import Random

from forge25519.gen.backend.justify import justify
from forge25519.gen.candidate import LATENESS, Candidate

Move = Callable[[Candidate, str, Random], Candidate]
ALGORITHM = ("formula", "engine")
FRESH = 0.3  # the share of changes that are scheduled afresh, or in a justified block, that are not
JUSTIFIED = 0.1  # the share of moves of units after which the whole block is packed again
MOST_OPTIONS = 8  # tried in a sweep over one topic


def algorithms(candidate: Candidate) -> Iterator[Candidate]:
    """Every formula on every engine that the model has."""
    decisions = candidate.lowered.decisions
    topics = [topic for topic in ALGORITHM if topic in decisions]
    for answers in product(*(decisions[topic].options for topic in topics)):
        yield candidate.choosing(dict(zip(topics, answers, strict=True)))


def topics(candidate: Candidate, label: str) -> dict[str, list[str]]:
    """The keys of a block's decisions, by topic, lookahead first as it changes how the rest compare."""
    keys: defaultdict[str, list[str]] = defaultdict(list, lookahead=[])
    for key, decision in candidate.lowered.decisions.items():
        if decision.block == label:
            keys[key.rpartition(".")[2]].append(key)
    return keys


def alike(candidate: Candidate, label: str, topic: str, random: Random) -> list[dict[str, str]]:
    """Each way to answer one topic alike everywhere in a block."""
    keys = topics(candidate, label)[topic]
    if not keys or topic == "shift":
        return []
    options = candidate.lowered.decisions[keys[0]].options
    tried = options if len(options) <= MOST_OPTIONS else random.sample(options, MOST_OPTIONS)
    return [dict.fromkeys(keys, option) for option in tried]


def sweep(candidate: Candidate, label: str, topic: str, random: Random) -> Iterator[Candidate]:
    """The block with each of those."""
    return (candidate.choosing(changes, label) for changes in alike(candidate, label, topic, random))


def rechoose(candidate: Candidate, label: str, random: Random) -> Candidate:
    """Change a decision or two."""
    decisions = candidate.lowered.decisions
    keys = [key for key, decision in decisions.items() if decision.block == label]
    weights = [min(len(decisions[key].options) - 1, 4) for key in keys]
    changes = {
        key: random.choice([option for option in decisions[key].options if option != decisions[key].answer])
        for key in random.choices(keys, weights, k=random.choice((1, 1, 2, 3)))
    }
    changed = candidate.choosing(changes, label)
    fresh = 1 - FRESH if changed.blocks[label].source.lookahead in LATENESS else FRESH
    if any(key.endswith(("shift", "lookahead")) for key in changes) or random.random() < fresh:
        return changed
    return changed.with_block(changed.blocks[label].ordered_like(candidate.blocks[label]))


def reorder(candidate: Candidate, label: str, random: Random) -> Candidate:
    """Move some units, now and then let all the others settle around them, and allocate again."""
    block = candidate.blocks[label]
    source, order = block.source, block.source.orders.neighbour(block.order, random)
    if random.random() < JUSTIFIED:
        order = justify(source.units, source.orders, order, source.model, random.uniform(0.3, 1))
    return candidate.with_block(block.reordered(order))


def repolish(candidate: Candidate, label: str, random: Random) -> Candidate:
    """Move some instructions and keep their registers."""
    block = candidate.blocks[label]
    return candidate.with_block(block.polished(block.polishes.neighbour(block.polish, random)))
