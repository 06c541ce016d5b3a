"""The search that gives a routine its first plan, chosen by the kind of routine."""

from forge25519.gen.candidate import Candidate
from forge25519.gen.routine import Routine
from forge25519.gen.search.batches import search_batch
from forge25519.gen.search.formulas import search_formula
from forge25519.gen.search.modelled import search
from forge25519.gen.uarch import Model
from forge25519.verify.report import Progress


def first_search(routine: Routine, model: Model, seed: int, progress: Progress) -> Candidate:
    """What `generate` finds with no plan."""
    searcher = search_batch if routine.kernel.items > 1 else search_formula if routine.specified else search
    return searcher(routine, model, seed=seed, progress=progress)
