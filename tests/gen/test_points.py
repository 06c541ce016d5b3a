"""The curve routines in out/, run on this CPU or an emulated one against the verifier's own curve."""

from functools import cache
from random import Random

import pytest
from gen_support import COMMITTED, ROOT, is_emulated, load_code, model

from forge25519.gen.curves.catalogue import ROUTINES
from forge25519.gen.curves.multiples import SHORT_BITS
from forge25519.verify.field import L, P
from forge25519.verify.theorems import curve
from forge25519.verify.theorems.registry import THEOREMS

# Every window at its least, at its most and on either side of its sign, and multiples of the orders.
SCALARS = [2**256 - 1, 0, 1, L, 8 * L - 1, L + 1, 2**255, *(int(digit * 64, 16) for digit in "78"), 2**128]
SCALARS += [int(window * 51, 2) for window in ("01111", "10000")]
POINT_ROUTINES = ["edwards25519_" + name for name in ("epadd", "pepadd", "epdouble", "pdouble")]
MULTIPLES = ["edwards25519_" + name for name in ("scalarmulbase", "scalarmuldouble", "scalarmultriple")]
MONTGOMERY = ["curve25519_" + name for name in ("x25519base", "ladderstep", "pxscalarmul")]


@cache
def points():
    """Of mixed order, one of them unreduced, then of each small order."""
    random = Random(0)
    samples = [curve.sample(random) for _ in range(8)]
    eight = next(t for t in (curve.multiply(L, q) for q in samples) if curve.multiply(4, t) != curve.IDENTITY)
    return [
        samples[0],
        (samples[1][0] + P, samples[1][1] + P),
        *(curve.multiply(n, eight) for n in (0, 1, 2, 4)),
    ]


@cache
def cases(symbol):
    """Inputs, each with the right outputs."""
    theorem, random, inputs = THEOREMS[symbol], Random(1), []
    for n, k in enumerate(SCALARS):
        q, r, other = points()[n % 6], points()[n // 2], SCALARS[-n]
        inputs += {
            "edwards25519_scalarmulbase": [[k]],
            "curve25519_x25519base": [[k]],
            "edwards25519_scalarmuldouble": [[k, *q, other]],
            "edwards25519_scalarmultriple": [[k % 2**SHORT_BITS, *q, other % 2**SHORT_BITS, *r, k]],
            "curve25519_pxscalarmul": [[k, (9, 0, 1, P - 1)[n % 4]]],
        }.get(symbol, [])
        inputs.append(theorem.sample(random))
    return [(each, list(theorem.reference(*each))) for each in inputs]


@pytest.mark.parametrize("name", COMMITTED)
@pytest.mark.parametrize("symbol", [*POINT_ROUTINES, *MULTIPLES, *MONTGOMERY])
def test_edge_scalars_and_points_of_every_order_in_place(symbol, name):
    code = load_code(ROOT / "out" / name / f"{symbol}.S", ROUTINES[symbol].kernel, model(name))
    for n, (inputs, expected) in enumerate(cases(symbol)[: 8 if is_emulated(model(name)) else None]):
        assert THEOREMS[symbol].agrees(list(code(*inputs, over=0 if n % 2 else None)), expected), inputs
