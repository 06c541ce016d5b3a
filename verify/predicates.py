"""Proves the bits that are computed from field elements or from other bits, and a result's top bit."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from forge25519.verify.algebra.judge import Transcript
from forge25519.verify.divstep.bitvectors import Within, follows
from forge25519.verify.expressions import Parity
from forge25519.verify.field import WORD_MAX, P, Value
from forge25519.verify.loops import Renamed
from forge25519.verify.report import Undecided
from forge25519.verify.terms import Symbol, Term, Word, bits, cone, nonzero, substitute

SIGN = 2**63


def prove_bit(
    bit: Renamed,
    question: str,
    operands: Sequence[Value | Symbol],
    transcript: Transcript,
) -> None:
    """Raise Undecided unless the word is all ones where the answer is yes, and zero elsewhere.

    An operand is a value, or the word of a bit.
    """
    name, pool = bit.name, bit.symbol.pool
    leaves: dict[Term, Word] = {}

    def free(operand: Word, width: int) -> Word:
        if isinstance(operand, int):
            return operand
        symbol = pool.symbol(f"operand_{len(leaves)}_of_{width}_bits", width)
        return leaves.setdefault(operand, symbol * WORD_MAX if width == 1 else symbol)

    truth: Word
    match question, operands:
        case "is_zero" | "is_odd", [Value() as x]:
            if x.layout.maximum >= P or x.layout.shifts[0]:
                raise Undecided(f"the bit {name} is taken from a value that is not fully reduced")
            words = [free(each, 64) for each in x.words]
            truth = bits(words[0], 0, 1) if question == "is_odd" else 1 - nonzero(sum(words))
        case "both", [Symbol() as a, Symbol() as b]:
            truth = bits(free(a, 1), 0, 1) * bits(free(b, 1), 0, 1)
        case _:
            raise Undecided(f"the bit {name} must be is_zero or is_odd of a value, or both of two bits")
    [word] = _replaced([bit.word], leaves)
    if not follows([Within(word - truth * WORD_MAX)], [], f"the bit {name}", transcript):
        raise Undecided(f"the bit {name} was not proved to be {question} of its operands")


def unpacked(
    words: tuple[Word, ...], bit: Parity, masks: Mapping[Term, Parity], element: Iterable[Value]
) -> Iterator[tuple[Word, ...]]:
    """For each way that the bit can go, the words with their top bit flipped if it is set.

    Where those are fully reduced, that bit was their top bit. The words of `element` are left as they are.
    """
    leaves: dict[Term, Word] = {w: w for value in element for w in value.words if isinstance(w, Term)}
    for case in (0, 1) if bit.bits else (bit.constant,):
        given = {mask: WORD_MAX * case for mask, parity in masks.items() if parity == bit}
        *low, last = _replaced(words, {**leaves, **given})
        yield *low, last ^ SIGN * case


def _replaced(words: Iterable[Word], given: Mapping[Term, Word]) -> list[Word]:
    words = list(words)
    new = substitute(cone(words, given), given)
    return [word if isinstance(word, int) else new[word] for word in words]
