"""Square roots and the encoding of points: the formulas and the machine code against plain integers."""

from functools import cache
from random import Random

import pytest
from gen_support import P, edges, load_candidate, model, random_candidate
from sympy import legendre_symbol, sqrt_mod

from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import ROUTINES
from forge25519.gen.emit import prototype
from forge25519.gen.planning import Planned
from forge25519.gen.proving import prove
from forge25519.verify.theorems.registry import THEOREMS

OPTNEG, SQRT, INVSQRT = (f"bignum_{name}_p25519" for name in ("optneg", "sqrt", "invsqrt"))
ENCODE, DECODE, PAIR = (f"edwards25519_{name}" for name in ("encode", "decode", "decode_pair"))
D, SIGN = -121665 * pow(121666, -1, P), 2**255
BASE_X = 15112221349535400772501151409588531511454012693041857206046113283949847762202  # RFC 8032, 5.1
BASE_Y = 4 * pow(5, -1, P) % P

_random = Random(0)
# x = 0, y = 0, encodings of p and more, and between them each fourth root of 1 that the power can give.
ORDINATES = [1, P - 1, 0, P, P + 1, BASE_Y, 2, *(_random.getrandbits(255) for _ in range(16))]
ORDINATES += [*range(3, 19), *range(P - 2, SIGN)]
ENCODINGS = [y + sign for y in ORDINATES for sign in (0, SIGN)]
RADICANDS = [0, P, 2 * P, 1, 2, 4, 8, P - 1, 2**256 - 1, *edges()[::12]]
CASES = {
    OPTNEG: [(flag, x) for x in (0, 1, P - 1, *edges(P - 1)[::20]) for flag in (0, 1, 2**32, 2**63)],
    SQRT: [(x,) for x in RADICANDS],
    INVSQRT: [(x,) for x in RADICANDS],
    ENCODE: [(x, y) for x in (0, 1, P - 2, P - 1) for y in edges(P - 1)[::-20]],
    DECODE: [(c,) for c in ENCODINGS],
    PAIR: [pair for c in ENCODINGS for pair in ((c, BASE_Y), (BASE_Y + SIGN, c))] + [(2, P)],
}


@cache
def point_of(encoding):
    sign, y = divmod(encoding, SIGN)
    candidates = sqrt_mod((y * y - 1) * pow(D * y * y + 1, -1, P) % P, P, all_roots=True)
    return next(((x, y) for x in candidates if x % 2 == sign and y < P), None)


def check(symbol, inputs, outputs, returned):
    if symbol == OPTNEG:
        assert outputs == (-inputs[1] % P if inputs[0] else inputs[1],)
    elif symbol == ENCODE:
        assert outputs == (inputs[1] + SIGN * (inputs[0] % 2),)
    elif symbol in (SQRT, INVSQRT):
        [x], [z] = inputs, outputs
        assert (returned, z % 2, z < P) == (legendre_symbol(x % P, P), 0, True)
        if symbol == SQRT:
            assert returned < 0 or z * z % P == x % P
        else:
            assert returned < 1 or x * z * z % P == 1
    else:
        points = list(map(point_of, inputs))
        assert returned == (None in points)
        assert all(point in (None, outputs[2 * n : 2 * n + 2]) for n, point in enumerate(points))


def test_the_cases_reach_every_outcome():
    assert point_of(BASE_Y) == (BASE_X, BASE_Y)
    assert [bool(point_of(c)) for c in (1, 1 + SIGN, 0, SIGN, P, 2)] == [1, 0, 1, 1, 0, 0]
    for radicands in (RADICANDS[:9], [(y * y - 1) * (D * y * y + 1) for y in ORDINATES]):
        assert len({pow(x, (P - 1) // 4, P) for x in radicands}) == 5


@pytest.mark.parametrize("symbol", CASES)
def test_the_verifiers_reference_is_right(symbol):
    theorem = THEOREMS[symbol]
    for inputs in CASES[symbol][:30]:
        outputs = tuple(theorem.reference(*inputs))
        returned = (outputs[-1] + 1) % 2**64 - 1 if theorem.returns else None
        check(symbol, inputs, outputs[: theorem.outputs], returned)


@pytest.mark.parametrize(
    ("symbol", "name", "formula"),
    [
        *((symbol, name, "as written") for symbol in (OPTNEG, ENCODE) for name in ("x86-64", "neoverse-v1")),
        (SQRT, "skylake", "as written"),
        (INVSQRT, "neoverse-v1", "as written"),
        (DECODE, "x86-64", "as written"),
        (DECODE, "neoverse-n1", "ten limbs"),
        (PAIR, "skylake", "as written"),
        (PAIR, "neoverse-n1", "ten limbs"),
    ],
)
def test_the_code_runs_right_and_in_place(symbol, name, formula, tmp_path):
    routine = ROUTINES[symbol]
    if routine.top_level:
        candidate = Candidate.build(routine, model(name), {"formula": formula}, {})
    else:
        candidate = random_candidate(routine, name, seed=0)
    assert candidate.lowered.formula == formula
    code = load_candidate(candidate, tmp_path)
    for n, inputs in enumerate(CASES[symbol][: code.affordable(250)]):
        outputs = code(*inputs, over=len(inputs) - 1 if n % 3 else None)
        check(symbol, inputs, outputs, code.returned)


@pytest.mark.parametrize(("symbol", "name"), [(OPTNEG, "x86-64"), (ENCODE, "graviton3"), (DECODE, "skylake")])
def test_both_layers_of_the_proof_hold(symbol, name):
    candidate = Candidate.build(ROUTINES[symbol], model(name), {}, {})
    entry = prove(Planned(candidate, candidate.plan(0)), name).entry
    assert (entry.proved[0], entry.only_tested) == (THEOREMS[symbol].statement, [])


def test_prototypes():
    assert [prototype(ROUTINES[symbol]) for symbol in CASES] == [
        f"void {OPTNEG}(uint64_t z[4], uint64_t flag, const uint64_t x[4]);",
        f"int64_t {SQRT}(uint64_t z[4], const uint64_t x[4]);",
        f"int64_t {INVSQRT}(uint64_t z[4], const uint64_t x[4]);",
        f"void {ENCODE}(uint8_t z[32], const uint64_t point[8]);",
        f"uint64_t {DECODE}(uint64_t z[8], const uint8_t c[32]);",
        f"uint64_t {PAIR}(uint64_t z[16], const uint8_t c[64]);",
    ]
