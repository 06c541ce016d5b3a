"""Theorems for the Montgomery ladder's step and for the whole ladder, against RFC 7748's round."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import product
from random import Random
from typing import Any, NamedTuple

from forge25519.verify import rfc7748
from forge25519.verify.algebra.judge import Transcript
from forge25519.verify.expressions import INTEGER_BITS, Element, Expression
from forge25519.verify.field import P, join
from forge25519.verify.report import Undecided
from forge25519.verify.rfc7748 import Ladder
from forge25519.verify.specification import Input, Specification
from forge25519.verify.theorems.cones import Bit, Case, Cones, Program, TooFar
from forge25519.verify.theorems.laws import polynomials
from forge25519.verify.theorems.theorem import Theorem, array

AT_ZERO = {0: [1, 0], 1: [0, 1]}  # the even and the odd multiples of the point (0, 0)


class Form(NamedTuple):
    """What a value is at the top of a round: a variable of the RFC, maybe after the swap or times x_1."""

    variable: str
    swapped: bool = False
    times_x_1: bool = False

    def of(self, state: Ladder, swap: int) -> Any:
        value = getattr(rfc7748.cswap(swap & self.swapped, state), self.variable)
        return value * state.x_1 if self.times_x_1 else value


FORMS = [Form(*each) for each in product(Ladder._fields[1:], (False, True), (False, True))]


def _step(state: Ladder, b: int) -> Sequence[Any]:
    """One round, with its swap undone."""
    return rfc7748.cswap(b, rfc7748.ladder_round(state, 0, b))[1:]


def _step_reference(x: int, _: int, *rest: int) -> list[int]:
    return [each % P for each in _step(Ladder(x, *rest[:4]), rest[4] != 0)]


def _prove_step(specification: Specification, transcript: Transcript) -> None:
    b_is_zero, cones = _is_zero(specification, -1), Cones(specification)
    ring, state = polynomials()[0], _any_state()
    known = dict(zip([cones.inputs[0], *cones.inputs[2:6]], state, strict=True))
    for b in (0, 1):
        program, leaves = _program(cones, cones.outputs, known, {b_is_zero: 1 - b}, "the result")
        if program.run([known[node] for node in leaves], ring) != list(_step(state, b)):
            raise Undecided(f"the result is not the ladder's step when b is {'not ' * b}zero")


def _multiple_reference(scalar: int, u: int) -> list[int]:
    state = rfc7748.start(u, int)
    for t in reversed(range(INTEGER_BITS)):
        state = Ladder(u, *(each % P for each in _step(state, scalar >> t & 1)))
    return [state.x_2, state.z_2] if u else AT_ZERO[scalar % 2]


def _prove_multiple(specification: Specification, transcript: Transcript) -> None:
    u_is_zero, cones = _is_zero(specification, 1), Cones(specification)
    scalar, states = specification.inputs[0].name, specification.states[1:]
    follow_ladder(cones, states, scalar, cones.inputs[1], length=INTEGER_BITS, given={u_is_zero: 0})
    for odd, expected in AT_ZERO.items():
        program, _ = _program(cones, cones.outputs, {}, {u_is_zero: 1, (scalar, 0): odd}, "the result for 0")
        if [each % P for each in program.run((), int)] != expected:
            raise Undecided("the result is wrong for the point 0")


def follow_ladder(
    cones: Cones,
    states: Sequence[Mapping[str, Expression]],
    scalar: str,
    x_1: int,
    *,
    length: int,
    fixed: Mapping[int, int] = {},
    given: Mapping[Bit, int] = {},
) -> None:
    """By induction over the states after each round: each value is one of the FORMS of the RFC's state.

    So the outputs are its (x_2, z_2) for a scalar of this length with some bits `fixed`, in the `given` case.
    """
    point, fixed = {x_1: Form("x_1")}, {**fixed, -1: 0, -2: 0, length: 0}

    def forms(nodes: Sequence[int], known: Mapping[int, Form], t: int, subject: str) -> list[set[Form]]:
        """What each node is after round t, from what is known before it. There is no round -1."""
        possible = [set(FORMS) for _ in nodes]
        near = [(scalar, at) for at in (t + 1, t, t - 1)]
        for bits in product(*((fixed[at],) if at in fixed else (0, 1) for _, at in near)):
            # A fixed bit is fixed in the RFC alone: the input's own may be anything, so nothing may read it.
            free = {bit: value for bit, value in zip(near, bits, strict=True) if bit[1] not in fixed}
            case = {**free, **given}
            program, leaves = _program(cones, nodes, known, case, subject)
            found = _forms(program, tuple(known[n] for n in leaves), bits, t == length - 1, t >= 0)
            possible = [a & b for a, b in zip(possible, found, strict=True)]
        return possible

    if len(states) not in (length - 1, length):
        raise Undecided(f"the loops must run all {length} rounds, or all but the last")
    known = point
    for t, state in zip(reversed(range(length)), states, strict=False):
        nodes = [each.node for each in state.values() if isinstance(each, Element) and each.node not in point]
        found = forms(nodes, known, t, f"the state after round {t}")
        if not all(found):
            raise Undecided(f"the state after round {t} is not the ladder's")
        known = {node: min(each) for node, each in zip(nodes, found, strict=True)} | point
    x, z = forms(cones.outputs, known, length - 1 - len(states), "the result")
    if Form("x_2", swapped=True) not in x or Form("z_2", swapped=True) not in z:
        raise Undecided("the result is not the ladder's (x_2, z_2)")


@lru_cache(maxsize=1024)
def _forms(
    program: Program, leaves: tuple[Form, ...], bits: tuple[int, ...], is_first: bool, runs: bool
) -> list[set[Form]]:
    """The forms that the results have, for these values of the bits t + 1, t and t - 1."""
    ring, before, (k_last, k_t, k_next) = polynomials()[0], _any_state(), bits
    before = rfc7748.start(before.x_1, ring) if is_first else before
    results = program.run([leaf.of(before, k_last ^ k_t) for leaf in leaves], ring)
    after, swap = (rfc7748.ladder_round(before, k_last, k_t), k_t ^ k_next) if runs else (before, k_last)
    return [{form for form in FORMS if form.of(after, swap) == each} for each in results]


def _any_state() -> Ladder:
    return Ladder(*polynomials()[0].gens[: len(Ladder._fields)])


def _is_zero(specification: Specification, place: int) -> Bit:
    """The bit that says whether an input is zero."""
    [bit] = specification.graph.ask("is_zero", specification.integers[specification.inputs[place].name]).bits
    return bit


def _program(
    cones: Cones, nodes: Iterable[int], known: Mapping[int, Any], case: Case, subject: str
) -> tuple[Program, list[int]]:
    try:
        return cones.program(nodes, known, case)
    except TooFar as error:
        raise Undecided(f"{subject} is not one step of the ladder: {error}") from error


def _sample_step(random: Random) -> list[int]:
    """A zero b is too rare among corner cases."""
    *elements, b = (join(each.layout.sample(random), 64) for each in _STEP_INPUTS)
    return [*elements, b * random.getrandbits(1)]


_STEP_INPUTS = (*array("point", 2, P - 1), *array("pp", 4, P - 1), Input(name="b", by_value=True))
THEOREMS = (
    Theorem(
        "curve25519_ladderstep",
        _STEP_INPUTS,
        4,
        "For all coordinates below p, the output is exactly what RFC 7748's round makes of pp = (x_2, z_2, "
        "x_3, z_3), swapped before and after if b is not zero, with x_1 the point's X. It is fully reduced.",
        _prove_step,
        _step_reference,
        sampler=_sample_step,
    ),
    Theorem(
        "curve25519_pxscalarmul",
        (*array("scalar", 1, 2**INTEGER_BITS - 1), *array("point", 1, P - 1)),
        2,
        "For every 256-bit scalar and every point below p, the output is the multiple as (X, Z), fully "
        "reduced: exactly (x_2, z_2) after 256 of RFC 7748's rounds, or for the point 0, (1, 0) if the "
        "scalar is even and (0, 1) if it is odd.",
        _prove_multiple,
        _multiple_reference,
        ("Montgomery's ladder gives the multiple of any point but (0, 0), on the curve or its twist.",),
    ),
)
