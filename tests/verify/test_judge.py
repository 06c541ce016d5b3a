"""The judge admits what follows and nothing else, whatever the untrusted search offers it."""

from itertools import product

import pytest
import z3
from subjects import foreign

from forge25519.verify.algebra.claims import Prover
from forge25519.verify.algebra.judge import Judge, Transcript, idempotent
from forge25519.verify.algebra.lowering import Lowering
from forge25519.verify.algebra.polynomial import Poly
from forge25519.verify.algebra.rewriting import Rewriting
from forge25519.verify.algebra.search import Search
from forge25519.verify.algebra.system import Fact
from forge25519.verify.api import verify_program
from forge25519.verify.field import WORD_MAX, Layout, P, Value
from forge25519.verify.formulas import parse_formula
from forge25519.verify.meanings import Meaning, Meanings
from forge25519.verify.report import Undecided, Verdict
from forge25519.verify.terms import Pool, bits


@pytest.fixture
def addition():
    """A judge for low + 2^64 carry = a + b, with the polynomials and the equation."""
    pool, lowering = Pool(), Lowering()
    a, b = pool.symbol("a"), pool.symbol("b")
    polys = [each.poly for each in lowering.lower([a, b, bits(a + b, 0, 64), bits(a + b, 64, 1)])]
    return Judge(lowering.system, [], Transcript(), "a sum"), *polys, lowering.system.steps[0].facts[0]


def test_deduction_needs_true_claims_and_held_premises(addition):
    judge, a, b, low, carry, equation = addition
    assert not judge.deduce([Fact(carry)], [equation])
    assert not judge.deduce([Fact(carry)], [Fact(carry)])
    assert not judge.deduce([Fact(a + b - low, 0, None)], [])
    assert not judge.holds(Fact(carry))
    assert judge.deduce([Fact(a + b - low, 0, None)], [equation])


def test_combination_needs_an_identity_over_held_equations(addition):
    judge, a, b, low, _, equation = addition
    assert not judge.combine(equation.poly * 3 + 1, {equation: Poly.of(3)})
    assert not judge.combine(a - b, {Fact(a - b): Poly.of(1)})
    assert not judge.combine(idempotent(0).poly, {idempotent(0): Poly.of(1)})
    bound = Fact(a + b - low, 0, None)
    assert judge.deduce([bound], [equation])
    assert not judge.combine(bound.poly, {bound: Poly.of(1)})
    assert judge.combine(equation.poly * a, {equation: a})


def test_running_out_of_effort_is_not_a_proof(addition):
    judge, a, b, low, _, equation = addition
    assert not judge.deduce([Fact(a + b - low, 0, None)], [equation], effort=1)


def product_claim(limit):
    """The low and high halves that IFMA gives of x * y, which ignores the bits above 52."""
    pool = Pool()
    x, y = pool.symbol("x"), pool.symbol("y")
    whole = bits(x, 0, 52) * bits(y, 0, 52)
    result = Value((bits(whole, 0, 52), bits(whole, 52, 52)), Layout.of(52, [WORD_MAX] * 2))
    operands = {word.name: Value((word,), Layout.of(64, [limit])) for word in (x, y)}
    return "the product", result, parse_formula("x * y"), operands


def test_bound_that_is_off_by_one_fails_even_after_the_true_claim():
    prover = Prover(blind=True)
    prover.prove(*product_claim(2**52 - 1))
    with pytest.raises(Undecided):
        prover.prove(*product_claim(2**52))


@pytest.mark.parametrize("lie", ["every goal holds", "nothing is left over", "every carry is zero"])
@pytest.mark.peers
def test_lying_search_proves_nothing(monkeypatch, lie):
    if lie == "every goal holds":
        monkeypatch.setattr(Search, "by_rewriting", lambda self, goal: True)
    elif lie == "nothing is left over":
        monkeypatch.setattr(
            Search, "reduce", lambda self, poly, modulus: Rewriting(self.system, Poly(), modulus)
        )
    else:
        zeros = lambda self: self.lemmas.update((each, Fact(Poly.variable(each))) for each in self.quotients)  # noqa: E731
        monkeypatch.setattr(Search, "settle_carries", zeros)
    subject = foreign("bignum_sub_p25519")
    assert verify_program(subject.program, subject.contract).verdict is Verdict.UNDECIDED


def test_z3_checks_the_identities_that_sympy_finds():
    meanings = Meanings(["a", "b"], Transcript())
    square, expanded, wrong = (
        meanings.of(parse_formula(text), meanings.variables)
        for text in ("(a - b)**2", f"a*a + {P - 2}*a*b + b*b", "a*a + b*b")
    )
    assert meanings.are_equal(square, expanded, "a square")
    assert not meanings.are_equal(square, wrong, "a square")
    assert not meanings.are_equal(square, Meaning(square.expanded, wrong.written), "a square")


@pytest.mark.peers
def test_written_queries_stand_alone(tmp_path):
    subject = foreign("bignum_add_p25519")
    report = verify_program(subject.program, subject.contract, prover=Prover(Transcript(tmp_path)))
    scripts = sorted(tmp_path.glob("*.smt2"))
    assert len(scripts) == report.solver_queries > 0
    for script in scripts:
        solver = z3.Solver(ctx=z3.Context())
        solver.from_file(str(script))
        assert solver.check() == z3.unsat


def test_cases_of_a_layout_cover_it():
    for maximum in range(64):
        layout = Layout.of(2, (3, 5, 3), maximum)
        for words in filter(layout.admits, product(range(6), repeat=3)):
            assert any(case.admits(words) for case in layout.cases())
    assert len(Layout.of(2, (3, 5, 3), 50).cases()) == 2
