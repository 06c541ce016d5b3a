"""Theorems for the routines behind batches. Most are a single routine's, said of each item."""

import ast
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from forge25519.verify import rfc7748
from forge25519.verify.algebra.judge import Transcript
from forge25519.verify.expressions import Element, Expression
from forge25519.verify.field import P
from forge25519.verify.report import Undecided
from forge25519.verify.specification import Specification
from forge25519.verify.theorems import edwards, roots
from forge25519.verify.theorems.cones import Cones
from forge25519.verify.theorems.ladder import follow_ladder
from forge25519.verify.theorems.theorem import Theorem, array

ITEMS, INVERSES = 8, 16
ANY = 2**256 - 1


def _meaning(specification: Specification, text: str, **names: Expression) -> Element:
    graph = specification.graph
    return graph.element(graph.read(ast.parse(text, mode="eval").body, names))


def _batch(theorem: Theorem) -> Theorem:
    returned = " The return value is the last word of the output." * theorem.returns
    return replace(
        theorem, name=f"{theorem.name}_x{ITEMS}", statement=theorem.statement + returned, items=ITEMS
    )


def _undivided(theorem: Theorem) -> Theorem:
    """The theorem for code that outputs numerators, and then their denominator."""

    def prove(specification: Specification, transcript: Transcript) -> None:
        *numerators, z = specification.outputs
        quotients = [_meaning(specification, "x * inv(z)", x=x, z=z) for x in numerators]
        theorem.prove(replace(specification, outputs=quotients), transcript)

    def agrees(outputs: list[int], reference: list[int]) -> bool:
        return [x * rfc7748.invert(outputs[-1]) % P for x in outputs[:-1]] == reference[:-1]

    return replace(
        theorem,
        outputs=theorem.outputs + 1,
        statement=f"{theorem.statement} That is once the last number of the output divides the others, with "
        "1/0 taken as 0. All are fully reduced.",
        prove=prove,
        reference=lambda *inputs: [*theorem.reference(*inputs), 1],
        agrees=agrees,
    )


def _prove_ladder(specification: Specification, transcript: Transcript) -> None:
    """Where one loop follows another, its first state is proved along with its first round."""
    scalar, point = (specification.integers[each.name] for each in specification.inputs)
    x_1 = specification.graph.element(point.masked(2**rfc7748.U_BITS - 1, 0)).node
    names = [each.keys() for each in specification.states]
    after_rounds = [
        state for state, last in zip(specification.states[1:], names, strict=False) if state.keys() == last
    ]
    follow_ladder(
        Cones(specification), after_rounds, scalar.input, x_1, length=rfc7748.BITS, fixed=rfc7748.CLAMPED_BITS
    )


def _prove_product(specification: Specification, transcript: Transcript) -> None:
    x, y = (specification.integers[each.name] for each in specification.inputs)
    if specification.outputs != [_meaning(specification, "x * y", x=x, y=y)]:
        raise Undecided("the output is not the product of the inputs")


def _prove_inverses(specification: Specification, transcript: Transcript) -> None:
    """With 1 in place of each zero, products and inverses stay in a group, where exponents simply add."""
    meaning = partial(_meaning, specification)
    inputs = [specification.integers[each.name] for each in specification.inputs]
    units = [meaning("ite(is_zero(x), 1, x)", x=x).node for x in inputs]
    exponents: dict[int, Mapping[int, int]] = {unit: {unit: 1} for unit in units}
    for node, (op, _, operands) in enumerate(specification.graph.nodes):
        if op in ("Mult", "inv") and all(each in exponents for each in operands):
            total: Counter[int] = Counter()
            for each in operands:
                (total.subtract if op == "inv" else total.update)(exponents[each])
            exponents[node] = {unit: power for unit, power in total.items() if power}
    for at, (x, unit, output) in enumerate(zip(inputs, units, specification.outputs, strict=True)):
        inverses = (Element(node) for node, powers in exponents.items() if powers == {unit: -1})
        if all(output != meaning("ite(is_zero(x), 0, y)", x=x, y=y) for y in inverses):
            raise Undecided(f"output {at} is not the inverse of its own input, or 0 for 0")


_SINGLE = {theorem.name: theorem for theorem in (*edwards.THEOREMS, *roots.THEOREMS)}
_X25519 = Theorem(
    "curve25519_x25519",
    (*array("scalar", 1, ANY), *array("point", 1, ANY)),
    1,
    "For every scalar and u-coordinate, the output is X25519 as RFC 7748 defines it.",
    _prove_ladder,
    lambda scalar, u: [rfc7748.x25519(scalar, u)],
)
THEOREMS = (
    _batch(replace(_undivided(_X25519), prove=_prove_ladder)),  # the RFC itself ends with that division
    _batch(_undivided(_SINGLE["curve25519_x25519base"])),
    _batch(_undivided(_SINGLE["edwards25519_scalarmulbase"])),
    _batch(_SINGLE["edwards25519_scalarmultriple"]),
    _batch(_SINGLE["edwards25519_decode_pair"]),
    _batch(
        Theorem(
            "bignum_mul_p25519",
            (*array("x", 1, ANY), *array("y", 1, ANY)),
            1,
            "For all x and y below 2^256, the output is x * y modulo p and below p.",
            _prove_product,
            lambda x, y: [x * y % P],
        )
    ),
    Theorem(
        f"bignum_inv{INVERSES}_p25519",
        array("x", INVERSES, P - 1),
        INVERSES,
        f"For all {INVERSES} numbers below p, each output is the inverse of its own input modulo p, or 0 if "
        "that is 0, whatever the others are. It is below p.",
        _prove_inverses,
        lambda *values: list(map(rfc7748.invert, values)),
    ),
)
