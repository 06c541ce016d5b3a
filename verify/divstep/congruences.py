"""Proves that a term is a multiple of a power of two, with the rewriter and judge of `algebra`."""

from collections.abc import Mapping
from random import Random

from forge25519.verify.algebra.judge import Judge, Transcript
from forge25519.verify.algebra.lowering import Lowering
from forge25519.verify.algebra.polynomial import Poly
from forge25519.verify.algebra.search import Search
from forge25519.verify.field import Layout
from forge25519.verify.terms import Symbol, Word, cone

SAMPLES = 64


def is_multiple(
    word: Word, modulus: int, limits: Mapping[Word, int], subject: str, transcript: Transcript
) -> bool:
    """Whether the modulus is shown to divide the word, whenever the symbols keep within any limits given."""
    lowering = Lowering()
    for term in cone([word]):
        if isinstance(term, Symbol):
            lowering.leaf(term, limits.get(term, 2**term.width - 1))
    system = lowering.system
    leaves = Layout.of(64, system.highs or [0])
    [value] = lowering.lower([word])

    random = Random(0)
    samples = [
        system.complete(enumerate(leaves.sample(random))) if system.highs else [] for _ in range(SAMPLES)
    ]
    judge = Judge(system, [], transcript, subject)
    search = Search(system, judge, [], samples)
    rewriting = search.reduce(value.poly, modulus)
    if rewriting.terms:
        search.settle_carries()
        rewriting = search.reduce(value.poly, modulus)
    while search.settle_by_windows(rewriting.poly.variables):
        search.settle_carries()
        rewriting = search.reduce(value.poly, modulus)
    if rewriting.terms:
        return False
    cofactors = rewriting.cofactors()
    products = (term for fact, each in cofactors.items() for term in (fact.poly * -each).terms.items())
    quotient = Poly((monomial, c // modulus) for monomial, c in (value.poly + Poly(products)).terms.items())
    return judge.divides(modulus, value.poly, quotient, cofactors)
