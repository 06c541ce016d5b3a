"""Decides short claims about terms with bit-vectors so wide that nothing wraps around."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

import z3

from forge25519.verify.algebra.judge import Transcript
from forge25519.verify.report import Undecided
from forge25519.verify.terms import Symbol, Term, Word, cone

EFFORT = 30_000_000
MAX_TERMS = 400
MAX_WIDTH = 512
_BINARY = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


class Within(NamedTuple):
    """|word| <= limit."""

    word: Word
    limit: int = 0


def follows(goals: Sequence[Within], given: Sequence[Within], subject: str, transcript: Transcript) -> bool:
    """Whether Z3 shows the goals for all values of the symbols that satisfy what is given."""
    facts = [*given, *goals]
    order = cone(fact.word for fact in facts)
    width = _width(order, [number for fact in facts for number in fact if isinstance(number, int)])
    if len(order) > MAX_TERMS or width > MAX_WIDTH:
        raise Undecided(f"{subject} takes too many operations")
    context = z3.Context()
    vectors: dict[Term, z3.BitVecRef] = {}

    def vector(word: Word) -> z3.BitVecRef:
        return z3.BitVecVal(word, width, context) if isinstance(word, int) else vectors[word]

    def holds(fact: Within) -> z3.BoolRef:
        value = vector(fact.word)
        return z3.And(value >= -fact.limit, value <= fact.limit) if fact.limit else value == 0

    for term in order:
        if isinstance(term, Symbol):
            vectors[term] = z3.ZeroExt(width - term.width, z3.BitVec(term.name, term.width, context))
        else:
            vectors[term] = _translate(term.op, [vector(arg) for arg in term.args])
    solver = z3.SolverFor("QF_BV", context)
    solver.set("rlimit", EFFORT)
    solver.add(*map(holds, given), z3.Not(z3.And(*map(holds, goals), context)))
    return transcript.refutes(solver, subject, "QF_BV")


def _translate(op: str, args: list[z3.BitVecRef]) -> z3.BitVecRef:
    match op, args:
        case "bits", [value, start, count]:
            return value >> start & (1 << count) - 1
        case "concatenate", [low, high, width]:
            return low + (high << width)
        case "nonzero", [value]:
            return z3.If(value == 0, value, 1)
        case "select", [index, *options]:
            chosen = options[0]
            for at, option in enumerate(options[1:], start=1):
                chosen = z3.If(index == at, option, chosen)
            return chosen
    return _BINARY[op](*args)


def _width(order: Sequence[Term], constants: Sequence[int]) -> int:
    """Enough bits for each constant and each value of each term, with its sign."""
    sizes: dict[Term, int] = {}  # a term of size n lies in [-2^n, 2^n)
    widest = max((constant.bit_length() for constant in constants), default=0)
    for term in order:
        args = [arg.bit_length() if isinstance(arg, int) else sizes[arg] for arg in term.args]
        match term.op, term.args:
            case _ if isinstance(term, Symbol):
                size = term.width
            case "bits", (_, _, int(count)):
                size = count
            case "concatenate", (_, _, int(width)):
                size = max(args[0], args[1] + width) + 1
            case "add" | "sub", _:
                size = max(args) + 1
            case "mul", _:
                size = sum(args) + 1
            case "and" | "or" | "xor" | "select" | "nonzero", _:
                size = max(1, *args)
            case _:
                raise Undecided("the inversion depends on an address", term.origin)
        sizes[term] = size
        widest = max(widest, size, *args)
    return widest + 1
