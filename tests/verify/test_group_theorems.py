"""The theorems about points hold of every built-in formula, and of none with a fault that matters."""

import json
import re
from functools import cache
from random import Random

import pytest
from gen_support import RFC_7748

from forge25519.gen.curves import edwards, multiples
from forge25519.gen.curves.catalogue import ROUTINES
from forge25519.gen.curves.multiples import Method
from forge25519.gen.dsl import U256, kernel
from forge25519.gen.specification import specification
from forge25519.gen.symbols import name_apart
from forge25519.verify.field import L, P
from forge25519.verify.report import Undecided
from forge25519.verify.specification import load_specification
from forge25519.verify.theorems import curve, laws
from forge25519.verify.theorems.registry import THEOREMS

SHORT = [
    *(f"edwards25519_{name}" for name in ("epadd", "pepadd", "epdouble", "pdouble")),
    "curve25519_ladderstep",
]
LADDER = "curve25519_pxscalarmul"
BASE, X25519, DOUBLE, TRIPLE = (
    multiples.scalarmulbase,
    multiples.x25519base,
    multiples.scalarmuldouble,
    multiples.scalarmultriple,
)


def text_of(traced):
    name_apart(traced, "out")
    return traced.name, specification(traced)


@cache
def built_in(name):
    return name, specification(ROUTINES[name].kernel)


@cache
def windowed(routine, width, abreast=False):
    return text_of(routine(Method(width, abreast)))


@pytest.fixture
def load(tmp_path):
    def loaded(text):
        (tmp_path / "f.spec.json").write_text(text)
        return load_specification(tmp_path / "f.spec.json")

    return loaded


def holds(name, spec, inputs):
    named = {each.name: value for each, value in zip(spec.inputs, inputs, strict=True)}
    return THEOREMS[name].holds_at(inputs, spec.evaluate(named))


def holds_on_samples(name, spec, count):
    random = Random(1)
    return all(holds(name, spec, THEOREMS[name].sample(random)) for _ in range(count))


def test_the_curve_is_that_of_the_rfcs():
    assert curve.BASE.x == 15112221349535400772501151409588531511454012693041857206046113283949847762202
    secret, _, _ = RFC_7748[2]
    k = int.from_bytes(bytes.fromhex(secret), "little") & (2**255 - 8) | 2**254
    y = curve.multiply(k, curve.BASE).y
    public = ((1 + y) * pow(1 - y, -1, P) % P).to_bytes(32, "little")
    assert public.hex() == "8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a"


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("law", lambda x1, y1, x2, y2: curve.law(x1, y1, x2, y2)._replace(H=y1 * y2 - x1 * x2)),
        ("_plus", lambda point, x, y: curve.law(point.E, point.H, x, y)),
        ("D", curve.D + 1),
        ("L", L + 2),
        ("BASE", curve.add(curve.BASE, curve.BASE)),
    ],
)
def test_the_lemmas_can_fail(monkeypatch, name, wrong):
    laws.prove_laws()
    monkeypatch.setattr(laws, name, wrong)
    with pytest.raises(Undecided, match="the lemma that"):
        laws.prove_laws.__wrapped__()


@pytest.mark.parametrize("name", [*SHORT, LADDER])
def test_built_in_formulas_are_proved(load, name):
    for text in {specification(formula.kernel) for formula in ROUTINES[name].formulas.values()}:
        THEOREMS[name].check(spec := load(text))
        assert holds_on_samples(name, spec, 3 if name == LADDER else 20)


@pytest.mark.parametrize(
    "method",
    [
        (BASE, 4),
        (BASE, 6, True),
        (X25519, 5),
        (X25519, 4, True),
        (DOUBLE, 4),
        (DOUBLE, 5, True),
        (TRIPLE, 5),
        (TRIPLE, 4, True),
    ],
    ids=lambda method: "-".join([method[0].__name__, *map(str, method[1:])]),
)
def test_windowed_formulas_are_proved(load, method):
    name, text = windowed(*method)
    THEOREMS[name].check(spec := load(text))
    assert holds_on_samples(name, spec, 2)


def single_faults(text):
    """The text with each operator of its steps changed, in turn."""
    for found in re.finditer(r" [-+*] ", text):
        yield text[: found.start()] + (" - " if found[0] == " + " else " + ") + text[found.end() :]


@pytest.mark.parametrize("name", SHORT)
def test_every_wrong_operator_is_caught(load, name):
    faults = list(single_faults(built_in(name)[1]))
    assert len(faults) > 10
    for text in faults:
        with pytest.raises(Undecided):
            THEOREMS[name].check(spec := load(text))
        assert not holds_on_samples(name, spec, 20)


def edited(text, pattern, replacement):
    changed = re.sub(pattern, replacement, text, count=1)
    assert changed != text
    return changed


def with_table_fault(text, fault):
    """Each table is one coordinate of one entry, round by round."""
    file = json.loads(text)
    fault(list(file["tables"].values()))
    return json.dumps(file)


def one_constant(tables):
    tables[5][40] = hex(int(tables[5][40], 16) ^ 1)


def two_rounds(tables):
    for table in tables:
        table[7], table[8] = table[8], table[7]


def one_entry(tables):
    """Still a point, but the next round's."""
    for table in tables[9:12]:
        table[7] = table[8]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (one_constant, r"scalar\[160\].* is not always a point of the curve"),
        (two_rounds, r"the weight of scalar\[28\] in it is wrong"),
        (one_entry, r"scalar\[28\].* does not always add the same point"),
    ],
)
def test_a_wrong_table_is_caught(load, fault, reason):
    name, text = windowed(BASE, 4)
    with pytest.raises(Undecided, match=reason):
        THEOREMS[name].check(load(with_table_fault(text, fault)))


@pytest.mark.parametrize(
    ("formula", "pattern", "replacement", "reason"),
    [
        ((BASE, 4), r'"last": 62', '"last": 61', r"weight of scalar\[248\]"),
        ((BASE, 4), r"= 0 - ", "= 0 + ", "not always a point"),
        ((BASE, 4), r"inv\((\w+)\)", r"\1", "not products with one inverse"),
        ((X25519, 5), r"\| 0x4", "| 0x6", r"weight of scalar\[253\]"),
        ((DOUBLE, 4), r'"last": 2,', '"last": 1,', "weight of"),
        ((DOUBLE, 4), r"= scalar\[0\]", "= scalar[1]", r"weight of scalar\[0\]"),
        ((TRIPLE, 5), r"s & 0x1", "s & 0x3", r"weight of s\[125\]"),
        (LADDER, r'"last": 0', '"last": 1', "result is not the ladder's"),
        (LADDER, r'"first": 255', '"first": 253', "all 256 rounds"),
        (LADDER, r"121666", "121665", "state after round 255"),
        (LADDER, r"= scalar\[0\]", "= scalar[1]", "result for 0"),
        (LADDER, r"ite\(odd, 0, 1\)", "ite(odd, 1, 1)", "wrong for the point 0"),
        ("curve25519_ladderstep", r"is_zero\(b\)", "b[0] ^ 1", "a bit that has no place"),
    ],
)
def test_a_wrong_loop_or_bit_is_caught(load, formula, pattern, replacement, reason):
    name, text = built_in(formula) if isinstance(formula, str) else windowed(*formula)
    with pytest.raises(Undecided, match=reason):
        THEOREMS[name].check(load(edited(text, pattern, replacement)))


def test_a_scalar_may_not_be_reduced_by_the_base_points_order(load):
    """Adding L times the point changes nothing unless the point has a part of small order."""

    def edwards25519_scalarmuldouble(scalar: U256, point: edwards.Affine, bscalar: U256):
        addend = edwards.cached(total := edwards.extended(point))
        for bit in f"{L - 1:b}"[1:]:
            total = edwards.double(total)
            total = edwards.add(total, addend) if bit == "1" else total
        right = multiples.double_multiple(scalar, point, bscalar, Method(4))
        return edwards.affine(edwards.add(edwards.add(right, addend), edwards.cached(total)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("forge25519.gen.dsl.limits.MAX_OPERATIONS", 10_000)
        name, text = text_of(kernel(edwards25519_scalarmuldouble))
    spec = load(text)
    assert holds(name, spec, [5, *curve.BASE, 7])
    assert not holds(name, spec, [5, -curve.BASE.x % P, -curve.BASE.y % P, 7])
    with pytest.raises(Undecided, match="the part that no bit changes is wrong"):
        THEOREMS[name].check(spec)


def dedicated_addition(p1: edwards.Extended, p2: edwards.Extended):
    """Hisil, Wong, Carter and Dawson's faster formula, which gives Z = 0 for equal points."""
    A, B = (p1.Y - p1.X) * (p2.Y + p2.X), (p1.Y + p1.X) * (p2.Y - p2.X)
    C, D = 2 * p1.Z * p2.T, 2 * p1.T * p2.Z
    E, F, G, H = D + C, B - A, B + A, D - C
    return E * F, G * H, F * G, E * H


def scaled_by_x(p1: edwards.Extended, p2: edwards.Extended):
    return [each * p1.X for each in edwards.edwards25519_epadd(p1, p2)]


@pytest.mark.parametrize("formula", [dedicated_addition, scaled_by_x])
def test_an_addition_that_is_right_almost_everywhere_is_caught(load, formula):
    name, spec = "edwards25519_epadd", load(text_of(kernel(formula))[1])
    (x, y), (u, v), identity = curve.BASE, curve.multiply(3, curve.BASE), [0, 1, 1, 0]
    assert holds(name, spec, [x, y, 1, x * y % P, u, v, 1, u * v % P])
    assert not holds(name, spec, identity * 2)
    with pytest.raises(Undecided, match="the addition law gives something else"):
        THEOREMS[name].check(spec)


def test_other_shapes_of_formula_are_proved(load):
    def by_adding(p1: edwards.Projective):
        point = edwards.Extended(p1.X * p1.Z, p1.Y * p1.Z, p1.Z**2, p1.X * p1.Y)
        return [7 * each for each in edwards.add(point, edwards.cached(point))]

    THEOREMS["edwards25519_epdouble"].check(load(text_of(kernel(by_adding))[1]))


def test_the_ladder_gives_multiples_of_points_of_any_order():
    """What the theorem trusts, on the curve: u = (1 + y) / (1 - y)."""
    random = Random(2)
    ordinary = [curve.sample(random) for _ in range(4)]
    small = {curve.multiply(n, curve.multiply(L, each)) for each in ordinary for n in range(8)}
    assert len(small) == 8
    for point in [*ordinary, *sorted(small - {curve.IDENTITY})]:
        for scalar in (0, 1, 4, 8 * L, 2**256 - 1, random.getrandbits(256)):
            X, Z = THEOREMS[LADDER].reference(scalar, (1 + point.y) * pow(1 - point.y, -1, P) % P)
            y = curve.multiply(scalar, point).y
            assert (X or Z) and (X * (1 - y) - Z * (1 + y)) % P == 0
