"""Theorems for the routines that add, double and multiply points of the Edwards curve."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from random import Random
from typing import NamedTuple

from forge25519.verify import rfc7748
from forge25519.verify.algebra.judge import Transcript
from forge25519.verify.expressions import INTEGER_BITS, Masked
from forge25519.verify.field import P, join, saturated
from forge25519.verify.report import Undecided
from forge25519.verify.specification import Input, Specification
from forge25519.verify.theorems import curve
from forge25519.verify.theorems.cones import Cones
from forge25519.verify.theorems.curve import BASE, IDENTITY, Point
from forge25519.verify.theorems.laws import prove_laws
from forge25519.verify.theorems.multiples import Multiple
from forge25519.verify.theorems.points import Points, describe
from forge25519.verify.theorems.steps import CACHED, EXTENDED, MONTGOMERY, ROLES, points_held
from forge25519.verify.theorems.theorem import Theorem, array

AFFINE, PROJECTIVE, PRECOMPUTED = EXTENDED[:2], EXTENDED[:3], CACHED[:3]
ANY, SHORT = 2**INTEGER_BITS - 1, 2**131 - 1
TRUSTED = (
    "The curve's addition law is complete, by Bernstein and Lange's argument; its identities are checked.",
)


class Argument(NamedTuple):
    """A point in some roles, or with none a scalar."""

    name: str
    roles: tuple[str, ...] = ()
    maximum: int = ANY

    @property
    def inputs(self) -> tuple[Input, ...]:
        return array(self.name, len(self.roles) or 1, self.maximum)


@dataclass(frozen=True)
class _Sum:
    """The contract that the result is a sum of terms.

    Each term is the name of a scalar or None for 1, and the name of a point or None for the base point.
    """

    arguments: tuple[Argument, ...]
    terms: tuple[tuple[str | None, str | None], ...]
    result: tuple[str, ...]

    def theorem(self, name: str, statement: str) -> Theorem:
        inputs = tuple(each for argument in self.arguments for each in argument.inputs)
        outputs = 1 if self.result == MONTGOMERY else len(self.result)
        return Theorem(
            name, inputs, outputs, statement, self.prove, self.reference, TRUSTED, self.agrees, self.sample
        )

    def prove(self, specification: Specification, transcript: Transcript) -> None:
        prove_laws()
        points = Points(specification)
        known: dict[str | None, Multiple] = {None: Multiple.constant(BASE)}
        scalars: dict[str | None, Masked] = {None: Masked("", 0, 1)}
        for argument, places in self._by_argument(range(len(specification.inputs))):
            if argument.roles:
                known[argument.name] = Multiple.input(places[0])
                points.admit([points.cones.inputs[at] for at in places], argument.roles, known[argument.name])
            else:
                scalar = specification.integers[specification.inputs[places[0]].name]
                scalars[argument.name] = _clamped(scalar) if self.result == MONTGOMERY else scalar
        random = Random(0)
        points.discover(self.sample(random, lambda maximum: random.randint(0, maximum)))
        roles = PROJECTIVE if self.result == AFFINE else self.result
        nodes = _quotients(points.cones) if self.result in (AFFINE, MONTGOMERY) else points.cones.outputs
        found = points.meaning(nodes, roles, "the result")

        wanted = sum((known[point].times(scalars[scalar]) for scalar, point in self.terms), Multiple())
        if found != wanted and not (self.result == MONTGOMERY and found == -wanted):
            wrong = sorted(filter(None, (found - wanted).bits))[:1]
            part = f"the weight of {describe(wrong)} in it" if wrong else "the part that no bit changes"
            raise Undecided(f"the result is a point of the curve, but {part} is wrong")

    def reference(self, *inputs: int) -> list[int]:
        if self.result == MONTGOMERY:
            return [rfc7748.x25519(inputs[0], 9)]
        points: dict[str | None, Point] = {None: BASE}
        scalars: dict[str | None, int] = {None: 1}
        for argument, values in self._by_argument(inputs):
            if argument.roles:
                [points[argument.name]] = points_held(dict(zip(argument.roles, values, strict=True)))
            else:
                [scalars[argument.name]] = values
        total = reduce(curve.add, (curve.multiply(scalars[k], points[point]) for k, point in self.terms))
        return _held(total, self.result, 1)

    def agrees(self, outputs: list[int], reference: list[int]) -> bool:
        """Any nonzero Z will do."""
        z = outputs[self.result.index("Z")] if "Z" in self.result else 1
        return z != 0 and outputs == [each * z % P for each in reference]

    def sample(self, random: Random, scalar: Callable[[int], int] | None = None) -> list[int]:
        """With `scalar` to draw those, an ordinary input; else corners are likely."""
        values = []
        for _, roles, maximum in self.arguments:
            if not roles:
                values.append(scalar(maximum) if scalar else join(saturated(maximum).sample(random), 64))
                continue
            point = IDENTITY if not scalar and random.random() < 0.1 else curve.sample(random)
            held = _held(point, roles, random.randrange(1, P) if "Z" in roles else 1)
            values += [random.choice(range(each, maximum + 1, P)) for each in held]
        return values

    def _by_argument(self, values: Sequence[int]) -> Iterator[tuple[Argument, list[int]]]:
        remaining = iter(values)
        return ((each, list(islice(remaining, len(each.inputs)))) for each in self.arguments)


def _held(point: Point, roles: Sequence[str], z: int) -> list[int]:
    return [ROLES[role](*point) * z % P for role in roles]


def _clamped(scalar: Masked) -> Masked:
    fixed = rfc7748.CLAMPED_BITS
    return scalar.masked(~sum(1 << at for at in fixed), sum(bit << at for at, bit in fixed.items()))


def _quotients(cones: Cones) -> list[int]:
    """Each output's numerator, and then the denominator that they share."""
    for inverse in cones.nodes[cones.outputs[0]][2]:
        op, _, denominator = cones.nodes[inverse]
        products = [cones.nodes[each] for each in cones.outputs]
        if op == "inv" and all(kind == "Mult" and inverse in factors for kind, _, factors in products):
            return [*(factors[factors[0] == inverse] for _, _, factors in products), *denominator]
    raise Undecided("the outputs are not products with one inverse")


def _addition(name: str, second: tuple[str, ...], form: str) -> Theorem:
    arguments = Argument("p1", EXTENDED, P - 1), Argument("p2", second, P - 1)
    return _Sum(arguments, ((None, "p1"), (None, "p2")), EXTENDED).theorem(
        name,
        f"For all points of the curve, p1 as (X, Y, Z, T) and p2 as {form}, the output is p1 + p2 as "
        "(X, Y, Z, T) with Z nonzero. All coordinates are below p.",
    )


def _doubling(name: str, result: tuple[str, ...]) -> Theorem:
    return _Sum((Argument("p1", PROJECTIVE, P - 1),), ((None, "p1"), (None, "p1")), result).theorem(
        name,
        f"For every point p1 = (X, Y, Z) of the curve, the output is 2 p1 as ({', '.join(result)}) with Z "
        "nonzero. All coordinates are below p.",
    )


THEOREMS = (
    _addition("edwards25519_epadd", EXTENDED, "(X, Y, Z, T)"),
    _addition("edwards25519_pepadd", PRECOMPUTED, "(y - x, x + y, 2dxy)"),
    _doubling("edwards25519_epdouble", EXTENDED),
    _doubling("edwards25519_pdouble", PROJECTIVE),
    _Sum((Argument("scalar"),), (("scalar", None),), AFFINE).theorem(
        "edwards25519_scalarmulbase",
        "For every 256-bit scalar, the output is scalar B as (x, y), fully reduced, where B is RFC 8032's "
        "base point.",
    ),
    _Sum((Argument("scalar"),), (("scalar", None),), MONTGOMERY).theorem(
        "curve25519_x25519base", "For every scalar, the output is X25519(scalar, 9) as RFC 7748 defines it."
    ),
    _Sum(
        (Argument("scalar"), Argument("point", AFFINE), Argument("bscalar")),
        (("scalar", "point"), ("bscalar", None)),
        AFFINE,
    ).theorem(
        "edwards25519_scalarmuldouble",
        "For all 256-bit scalars and every point (x, y) of the curve, of any order and reduced or not, the "
        "output is scalar point + bscalar B as (x, y), fully reduced.",
    ),
    _Sum(
        (
            Argument("a", maximum=SHORT),
            Argument("A", AFFINE),
            Argument("r", maximum=SHORT),
            Argument("R", AFFINE),
            Argument("s"),
        ),
        (("a", "A"), ("r", "R"), ("s", None)),
        PROJECTIVE,
    ).theorem(
        "edwards25519_scalarmultriple",
        "For all a and r below 2^131, every 256-bit s, and all points A and R of the curve, of any order and "
        "reduced or not, the output is a A + r R + s B as (X, Y, Z), fully reduced, with Z nonzero.",
    ),
)
