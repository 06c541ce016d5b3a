"""The modelled search for a kernel of eight items, whose blocks are too long to climb through."""

from forge25519.gen.candidate import Candidate
from forge25519.gen.routine import Routine
from forge25519.gen.uarch import Model
from forge25519.verify.report import Progress

TOPICS = ("fold", "lookahead")


def search_batch(routine: Routine, model: Model, *, seed: int = 0, progress: Progress) -> Candidate:
    """The best answer to each topic in turn, for the whole routine. The seed changes nothing."""
    best = Candidate.build(routine, model, {}, {})
    for done, topic in enumerate(TOPICS):
        progress(f"Scheduling {routine.kernel.name} for {model.name}", done / len(TOPICS))
        if decision := best.lowered.decisions.get(topic):
            rivals = [best.choosing({topic: each}) for each in decision.options if each != decision.answer]
            best = min([best, *rivals], key=_looping_cycles)
    return best


def _looping_cycles(candidate: Candidate) -> float:
    loops = [label for label, block in candidate.blocks.items() if block.source.block.runs > 1]
    return sum(map(candidate.block_cycles, loops or candidate.blocks))
