"""Proves that enough divsteps take g to 0, from a polygon that they shrink.

An excursion leads from delta = 1/2 back to it: a run of k halvings, a swap, and k more steps. These
2k + 1 steps take (f, g) to (g, t g - f/2) / 2^k, for some t between 1/2^(k+1) and 1 - 1/2^(k+1).
"""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil

import z3

from forge25519.verify.algebra.judge import DEFAULT_EFFORT, Transcript
from forge25519.verify.report import Undecided

EXPLICIT_RUNS = 4  # all longer runs share one query
START_SCALE = Fraction(1001, 1000)  # room for a polygon that only just holds the start
GRID = 10**9  # the last scale is rounded up, which keeps it short


@dataclass(frozen=True)
class Certificate:
    """The polygon in which |a f + b g| <= 1 for each side (a, b), and the factor that a step scales it by."""

    rate: Fraction
    sides: tuple[tuple[Fraction, Fraction], ...]


def prove_enough_steps(steps: int, modulus: int, certificate: Certificate, transcript: Transcript) -> None:
    """From delta = 1/2, f = modulus and 0 <= g <= f, g is 0 after this many steps; or raise Undecided."""
    context, rate = z3.Context(), certificate.rate
    f, g, share_of_g = z3.Reals("f g tg", context)

    def number(value: Fraction | int) -> z3.ArithRef:
        return z3.RealVal(str(value), context)

    def inside(x: z3.ArithRef, y: z3.ArithRef, scale: Fraction | int) -> z3.BoolRef:
        forms, limit = [number(a) * x + number(b) * y for a, b in certificate.sides], number(scale)
        return z3.And(*(z3.And(-limit <= form, form <= limit) for form in forms), context)

    def require(claim: str, premise: z3.BoolRef, conclusion: z3.BoolRef) -> None:
        transcript.owe(lambda: prove(claim, premise, conclusion))

    def prove(claim: str, premise: z3.BoolRef, conclusion: z3.BoolRef) -> None:
        solver = z3.SimpleSolver(ctx=context)
        solver.set("rlimit", DEFAULT_EFFORT)
        solver.add(premise, z3.Not(conclusion))
        if not transcript.refutes(solver, claim, "QF_LRA"):
            raise Undecided(f"it was not proved that {claim}")

    # With 2 rate^2 >= 1, a longer run has more room than a shorter one, and so has an unfinished excursion.
    if not (rate > 0 and 2 * rate**2 >= 1):
        raise Undecided("the certificate of the number of divsteps has too small a rate")
    require("the polygon holds the start", z3.And(f == 1, g >= 0, g <= 1), inside(f, g, START_SCALE))
    last = Fraction(ceil(modulus * START_SCALE * rate**steps * GRID), GRID)
    require(f"{steps} divsteps are enough", inside(f, g, last), z3.And(g > -1, g < 1))
    for run in range(EXPLICIT_RUNS + 1):
        least = Fraction(1, 2 ** (run + 1)) if run < EXPLICIT_RUNS else 0
        between = (share_of_g - number(least) * g, number(1 - least) * g - share_of_g)
        require(
            f"an excursion with a run of {run} shrinks the polygon",
            z3.And(
                inside(f, g, 1), z3.Or(z3.And([x >= 0 for x in between]), z3.And([x <= 0 for x in between]))
            ),
            inside(g, share_of_g - number(Fraction(1, 2)) * f, rate * (2 * rate**2) ** run),
        )
