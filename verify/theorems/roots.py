"""Theorems for square roots, conditional negation, and the encoding of points (RFC 8032, section 5.1)."""

from collections.abc import Callable, Sequence
from functools import partial
from random import Random
from typing import NamedTuple

from forge25519.verify.algebra.judge import Transcript
from forge25519.verify.expressions import Masked
from forge25519.verify.field import WORD_MAX, P
from forge25519.verify.report import Undecided
from forge25519.verify.specification import Input, Specification
from forge25519.verify.theorems.curve import SQRT_MINUS_ONE, D, with_y
from forge25519.verify.theorems.monomials import (
    ONE,
    Case,
    Claims,
    Monomial,
    Variables,
    in_every_case,
    variable,
)
from forge25519.verify.theorems.theorem import Theorem

SIGN = 255
EULER = (
    "Fermat's little theorem and Euler's criterion: for x nonzero modulo the prime p, x^((p-1)/4) is a "
    "fourth root of 1, whose square is the Legendre symbol of x.",
)


def _with_plain_inputs(claims: Callable[..., Claims]) -> Callable[[Specification, Transcript], None]:
    """A proof of `claims(case, specification, *inputs)`, where each input is a variable."""

    def prove(specification: Specification, transcript: Transcript) -> None:
        integers = specification.integers
        inputs = {integer: variable(name) for name, integer in integers.items()}
        variables = Variables(inputs, radicands=[(name,) for name in integers])
        in_every_case(specification.graph, variables, lambda c: claims(c, specification, *inputs.values()))

    return prove


def _returns(case: Case, specification: Specification, value: int) -> bool:
    assert specification.returned
    return case.value(specification.returned) == Monomial.of(value & WORD_MAX)


def _optneg(case: Case, specification: Specification, flag: Monomial, x: Monomial) -> Claims:
    # A word is below p, so it is zero modulo p only if it is 0.
    z = case.value(specification.outputs[0])
    yield "the output is x or -x as the flag says", case.equal(z, x if case.is_zero(flag) else -x)


def _encode(case: Case, specification: Specification, x: Monomial, y: Monomial) -> Claims:
    yield "the low bits are y", case.equal(case.value(specification.outputs[0]), y)
    yield "the top bit is the parity of x", case.bit(specification.top_bits[0]) == case.is_odd(x)


def _root(case: Case, specification: Specification, x: Monomial, *, inverse: bool) -> Claims:
    z, symbol = case.value(specification.outputs[0]), case.legendre(x)
    yield "the return value is the Legendre symbol", _returns(case, specification, symbol)
    yield "the output is even", not case.is_odd(z)
    if inverse:
        yield "x z^2 = 1", symbol < 1 or case.equal(x * z * z, ONE)
    else:
        yield "z^2 = x", symbol < 0 or case.equal(z * z, x)


class _Encoding(NamedTuple):
    """An input, with y its low 255 bits. A point (x, y) is on the curve just if v x^2 = u."""

    integer: Masked
    y: Monomial
    u: Monomial
    v: Monomial

    @staticmethod
    def declare(integer: Masked, variables: Variables) -> "_Encoding":
        names = [f"{letter} of {integer.input}" for letter in "yuv"]
        y, u, v = map(variable, names)
        variables.inputs[integer.masked(2**SIGN - 1, 0)] = y
        variables.sums[frozenset({y * y, -ONE})] = u
        variables.sums[frozenset({Monomial.of(D) * y * y, ONE})] = v
        if _legendre(-D) != -1:
            raise Undecided("d y^2 + 1 can be zero")
        variables.nonzero.add(names[2])
        variables.radicands.append((names[1], names[2]))
        return _Encoding(integer, y, u, v)

    def sign(self, case: Case) -> bool:
        return case.bit(self.integer.bit(SIGN))

    def is_valid(self, case: Case) -> bool:
        # As y < 2p and p is odd, reducing y keeps its parity just if y < p.
        if case.is_odd(self.y) != case.bit(self.integer.bit(0)):
            return False
        symbol = case.legendre(self.u * self.v)  # that of u/v, which is x^2
        return symbol == 1 or (symbol == 0 and not self.sign(case))


def _prove_decode(specification: Specification, transcript: Transcript) -> None:
    variables, outputs = Variables(), specification.outputs
    encodings = [_Encoding.declare(integer, variables) for integer in specification.integers.values()]

    def verdict(case: Case) -> Claims:
        is_valid = all(encoding.is_valid(case) for encoding in encodings)
        yield "the return value is 0 for valid input and else 1", _returns(case, specification, 1 - is_valid)

    def point(case: Case, at: int) -> Claims:
        if (encoding := encodings[at]).is_valid(case):
            x, y = map(case.value, outputs[2 * at : 2 * at + 2])
            yield "y is the encoded one", case.equal(y, encoding.y)
            yield "the point is on the curve", case.equal(encoding.v * x * x, encoding.u)
            yield "x has the encoded parity", case.is_odd(x) == encoding.sign(case)

    for at in range(len(encodings)):
        in_every_case(specification.graph, variables, partial(point, at=at))
    in_every_case(specification.graph, variables, verdict)


def _legendre(x: int) -> int:
    return (pow(x, (P - 1) // 2, P) + 1) % P - 1


def _even_root(square: int) -> list[int]:
    """The root, or 0 if there is none, and the returned word."""
    guess = pow(square, (P + 3) // 8, P)
    roots = (guess * SQRT_MINUS_ONE**n % P for n in range(4))
    root = next((z for z in roots if z % 2 == 0 and (z * z - square) % P == 0), 0)
    return [root, _legendre(square) & WORD_MAX]


def _roots_agree(found: list[int], right: list[int], *, fixed_for: Sequence[int]) -> bool:
    return found == right if right[1] in fixed_for else found[0] % 2 == 0 and found[1] == right[1]


def _decoded(*encodings: int) -> list[int]:
    """Each point, or (0, 0), which is none, and then the verdict."""
    points = []
    for sign, y in (divmod(encoding, 2**SIGN) for encoding in encodings):
        point = with_y(y) if y < P else None
        points.append(((P - point.x if sign else point.x), y) if point and point.x >= sign else (0, 0))
    return [*(coordinate for point in points for coordinate in point), int((0, 0) in points)]


def _points_agree(found: list[int], right: list[int]) -> bool:
    points = range(0, len(right) - 1, 2)
    return found[-1] == right[-1] and all(right[n : n + 2] in ([0, 0], found[n : n + 2]) for n in points)


def _some_encodings(random: Random, count: int) -> list[int]:
    """Half of them have x = 0, y = 0, or y close to p."""
    ordinates = (random.choice((0, 1, P - 1, P + random.randrange(19))), random.getrandbits(SIGN))
    encoding = random.choice(ordinates) | random.getrandbits(1) << SIGN
    return [encoding, *(_some_encodings(random, count - 1) if count > 1 else ())]


def _decoding(name: str, inputs: tuple[Input, ...], statement: str) -> Theorem:
    sampler = partial(_some_encodings, count=len(inputs))
    return Theorem(
        name, inputs, 2 * len(inputs), statement, _prove_decode, _decoded, EULER, _points_agree, sampler, True
    )


_VALID = "An encoding is valid if y < p, some point has that y, and bit 255 is clear where x = 0."
THEOREMS = [
    Theorem(
        "bignum_optneg_p25519",
        (Input(name="flag", by_value=True), Input(name="x", max=P - 1)),
        1,
        "For every flag word and all x below p, the output is -x mod p if the flag is nonzero, and else x.",
        _with_plain_inputs(_optneg),
        lambda flag, x: [-x % P if flag else x],
    ),
    Theorem(
        "bignum_sqrt_p25519",
        (Input(name="x"),),
        1,
        "For all x below 2^256, the return value is the Legendre symbol of x, the output z is even and "
        "below p, and z^2 = x modulo p unless that symbol is -1.",
        _with_plain_inputs(partial(_root, inverse=False)),
        _even_root,
        EULER,
        partial(_roots_agree, fixed_for=(0, 1)),
        returns=True,
    ),
    Theorem(
        "bignum_invsqrt_p25519",
        (Input(name="x"),),
        1,
        "For all x below 2^256, the return value is the Legendre symbol of x, the output z is even and "
        "below p, and x z^2 = 1 modulo p if that symbol is 1.",
        _with_plain_inputs(partial(_root, inverse=True)),
        lambda x: _even_root(pow(x, P - 2, P)),
        EULER,
        partial(_roots_agree, fixed_for=(1,)),
        returns=True,
    ),
    Theorem(
        "edwards25519_encode",
        (Input(name="x", max=P - 1), Input(name="y", max=P - 1, place=1)),
        1,
        "For all x and y below p, the output is y + 2^255 (x mod 2), the encoding of RFC 8032.",
        _with_plain_inputs(_encode),
        lambda x, y: [y + (x % 2 << SIGN)],
        top_bits=frozenset({0}),
    ),
    _decoding(
        "edwards25519_decode",
        (Input(name="c"),),
        "For all 32 bytes, the return value is 0 if they are a valid encoding by RFC 8032, and the output "
        f"is then its point, fully reduced; otherwise the return value is 1. {_VALID}",
    ),
    _decoding(
        "edwards25519_decode_pair",
        (Input(name="first"), Input(name="second", place=1)),
        "For all 64 bytes, each half that is a valid encoding by RFC 8032 gives its point, fully reduced, "
        f"in that half of the output. The return value is 0 if both are valid, and else 1. {_VALID}",
    ),
]
