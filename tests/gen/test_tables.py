"""Arrays, tables and formulas packed into lanes: proved on every engine, and run where they can be."""

import re
from random import Random
from typing import NamedTuple

import pytest
from formulas import random_program
from gen_support import arguments, load_candidate, model, random_candidate

from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.multiples import Method, scalarmulbase
from forge25519.gen.dsl import U256, Bit, Constants, Fe, Reduced, kernel, lookup, repeat
from forge25519.gen.emit import assembly
from forge25519.gen.planning import Planned
from forge25519.gen.proving import prove, side_files
from forge25519.gen.source import routine_for
from forge25519.gen.specification import specification
from forge25519.gen.symbols import name_apart
from forge25519.verify.api import verify_file
from forge25519.verify.errors import InputError
from forge25519.verify.report import Verdict
from forge25519.verify.specification import load_specification


class Three(NamedTuple):
    x: Fe
    y: Reduced
    k: U256


@pytest.mark.parametrize("name", ["skylake", "neoverse-n1"])
def test_array_arguments_are_proved(name):
    @kernel
    def mixed(a: Three, b: Fe, c: Three):
        return a.x * c.y - b, a.k.mod_p() + c.x

    candidate = Candidate.build(routine_for(mixed), model(name), {}, {})
    entry = prove(Planned(candidate, candidate.plan(0)), name).entry
    assert "const uint64_t a[12], const uint64_t b[4], const uint64_t c[12]" in entry.prototype


def test_a_specification_with_tables_means_what_the_formula_does(tmp_path):
    base, path = scalarmulbase(Method(3)), tmp_path / "base.spec.json"
    name_apart(base, "res")
    path.write_text(text := specification(base))
    scalar = Random(0).getrandbits(256)
    assert load_specification(path).evaluate({"scalar": scalar}) == list(base(scalar))
    path.write_text(text.replace('"last": 84', '"last": 85'))
    with pytest.raises(InputError, match="there is no constant 85"):
        load_specification(path)


P = 2**255 - 19
COLUMNS = [Constants(pow(3 + n, 200 + t, P) for t in range(7)) for n in range(4)]
ENGINES = [("x86-64", "as written"), ("neoverse-n1", "as written"), ("zen5", "abreast")]


def tabled():
    """Every kind of entry: constants that change by round, that do not, values, and a mixture."""

    @kernel
    def walk(k: U256, x: Fe, y: Fe):
        powers = [(x * y, x), (x * x, 5), (y * y, y + 1), (-x, 2**200)]

        def step(t, u, v):
            [moving] = lookup([(each[2 * t],) for each in COLUMNS], [k[3 * t], k[3 * t + 130]])
            fixed, small = lookup([(P - 1, 1), (2**64, 2)], [~k[t + 60]])
            a, b = lookup(powers, [k[3 * t + 1], k[255] ^ k[t]])
            [mixed] = lookup([(u,), (COLUMNS[0][t],)], [k[3 * t + 2]])
            return u * moving + a * fixed - mixed * small, v * b * COLUMNS[1][t + 1]

        return repeat(range(3, -1, -1), step, x, 1)

    return routine_for(walk)


@pytest.mark.parametrize(("name", "formula"), ENGINES)
def test_every_kind_of_table_is_proved_and_runs(name, formula, tmp_path):
    candidate = random_candidate(tabled(), name, 0, {"formula": formula}.items())
    assert prove(Planned(candidate, candidate.plan(0)), name).entry.formula == formula
    code = load_candidate(candidate, tmp_path)
    for inputs in arguments(code.kernel, code.affordable(100)):
        assert code(*inputs, over=0) == code.kernel(*inputs)


@pytest.mark.parametrize(("name", "formula"), ENGINES)
def test_a_wrong_entry_for_one_round_is_not_proved(name, formula, tmp_path):
    candidate, path = Candidate.build(tabled(), model(name), {"formula": formula}, {}), tmp_path / "walk.S"
    for file, content in side_files(candidate, path).items():
        (tmp_path / file).write_bytes(content)
    limb = pow(6, 204, P) % 2 ** (51 if formula == "abreast" else 64)
    text, count = re.subn(hex(limb), hex(limb ^ 1), assembly(candidate))
    assert count == 1
    path.write_text(text)
    assert verify_file(path).verdict is not Verdict.PROVED


@pytest.mark.parametrize(("seed", "extras"), [(0, ()), (3, ("loop", "loop")), (5, ("loop",))])
def test_random_formulas_are_packed_into_lanes(seed, extras, tmp_path):
    routine, on_integers = random_program(seed, 40, extras)
    candidate = random_candidate(routine, "zen5", seed, {"formula": "abreast"}.items())
    assert prove(Planned(candidate, candidate.plan(0)), "zen5").entry.engine == "ifma"
    code = load_candidate(candidate, tmp_path)
    for inputs in arguments(code.kernel, 100):
        assert code(*inputs) == on_integers(*inputs)


def test_a_table_may_mix_the_constants_of_two_loops(tmp_path):
    @kernel
    def mixed(k: U256, x: Fe):
        def outer(t, y):
            def inner(u, z):
                [entry] = lookup([(Constants([10, 20])[t],), (Constants([1, 2, 3])[u],)], [k[0]])
                return (z + entry,)

            return repeat(range(3), inner, y)

        return repeat(range(2), outer, x)

    candidate = Candidate.build(routine_for(mixed), model("x86-64"), {}, {})
    prove(Planned(candidate, candidate.plan(0)), "x86-64")
    code = load_candidate(candidate, tmp_path)
    assert (code(0, 0), code(1, 0)) == ((90,), (12,))


def test_a_choice_that_is_no_choice_is_folded():
    @kernel
    def settled(k: U256, a: Fe, b: Fe):
        bit = k[0]
        [same] = lookup([(a,), (a,)], [bit])
        return same, *lookup([(a,), (b,)], [~Bit.of(0)]), lookup([a, b], [bit ^ bit])

    assert [node.name for node in settled.outputs] == ["a", "b", "a"]

    @kernel
    def halved(k: U256, a: Fe, b: Fe):
        return lookup([(a,), (a,), (b,), (b,)], [k[0], k[1]])

    assert [bit.value for bit in halved.outputs[0].index] == [1]
    assert [halved(k, 5, 7) for k in range(4)] == [(5,), (5,), (7,), (7,)]


def test_a_table_of_the_wrong_size_or_reach_is_refused():
    with pytest.raises(ValueError, match="1 index bits need 2 entries, not 3"):
        lookup([(1,), (2,), (3,)], [Bit.of(0)])

    def too_far(x: Fe):
        return repeat(range(8), lambda t, y: (y * COLUMNS[0][t],), x)

    with pytest.raises(IndexError, match="no constant 7 in a table of 7"):
        kernel(too_far)


def test_a_look_up_among_values_that_keeps_the_wrong_one_is_not_proved(tmp_path):
    @kernel
    def chosen(k: U256, x: Fe, y: Fe):
        [entry] = lookup([(x,), (y,), (x * y,), (x + y,)], [k[0], k[1]])
        return entry * x

    candidate, path = Candidate.build(routine_for(chosen), model("x86-64"), {}, {}), tmp_path / "chosen.S"
    for file, content in side_files(candidate, path).items():
        (tmp_path / file).write_bytes(content)
    path.write_text(text := assembly(candidate))
    assert verify_file(path).verdict is Verdict.PROVED
    text, count = re.subn(r"(cmp \w+), 2\b", r"\1, 0", text)
    assert count == 1
    path.write_text(text)
    report = verify_file(path)
    assert report.verdict is Verdict.REFUTED
    assert "entry 0 of" in report.reason
