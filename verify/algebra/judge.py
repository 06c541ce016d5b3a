"""The only way to add a fact: Z3 must confirm that it follows from facts already held."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import z3

from forge25519.verify.algebra.polynomial import Monomial, Poly
from forge25519.verify.algebra.system import Fact, System
from forge25519.verify.cores import spread
from forge25519.verify.errors import InputError

# Z3's own measure of work: unlike a time limit, it gives a busy machine the same verdict.
DEFAULT_EFFORT = 2_000_000
FEWEST_SPREAD = 8  # proofs; fewer are done before new processes would be ready


class Transcript:
    """Counts the queries that Z3 found unsatisfiable and, given a folder, writes them out."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self.count = 0
        self._owed: list[Callable[[], None]] | None = None

    def owe(self, proof: Callable[[], None]) -> None:
        """Run a proof, which raises Undecided if it fails: now, or at the end of a `deferring` block."""
        if self._owed is None:
            proof()
        else:
            self._owed.append(proof)

    @contextmanager
    def deferring(self, cores: int) -> Iterator[None]:
        """Take what the block owes on trust, and then prove it all on so many cores, or raise Undecided."""
        owed = self._owed = list[Callable[[], None]]()
        try:
            yield
        finally:
            self._owed = None

        def queries(proof: Callable[[], None]) -> int:
            before = self.count
            proof()
            return self.count - before

        earlier = self.count
        owed.reverse()  # the longest come last
        self.count = earlier + sum(spread(queries, owed, cores if len(owed) >= FEWEST_SPREAD else 1))

    def refutes(self, solver: z3.Solver, subject: str, logic: str) -> bool:
        """Whether the solver's assertions are unsatisfiable. Running out of effort is a no."""
        script = solver.sexpr() if self.folder else ""
        if solver.check() != z3.unsat:
            return False
        self.count += 1
        if self.folder:
            self._write(self.folder, subject, logic, script)
        return True

    def _write(self, folder: Path, subject: str, logic: str, script: str) -> None:
        header = f"; {' '.join(subject.split())}\n(set-logic {logic})\n(set-info :status unsat)\n"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{self.count:05}.smt2").write_text(f"{header}{script}\n(check-sat)\n", "utf-8")
        except OSError as error:
            raise InputError(f"cannot write to {folder}: {error.strerror}; name another folder") from error


class Judge:
    """Holds what is known about one system: its steps, the assumptions, and whatever has been deduced."""

    def __init__(
        self, system: System, assumptions: Iterable[Fact], transcript: Transcript, subject: str
    ) -> None:
        self._system = system
        self._transcript = transcript
        self._subject = subject
        self._facts = {*assumptions, *(fact for step in system.steps for fact in step.facts)}
        self._facts.update(idempotent(bit) for bit in system.controls if system.is_bit(bit))
        self._context = z3.Context()

    def holds(self, fact: Fact) -> bool:
        return fact in self._facts

    def combine(self, claim: Poly, cofactors: Mapping[Fact, Poly]) -> bool:
        """Admit claim = 0 if the claim is identically sum(cofactor * equation)."""
        if not self._is_combination(claim, cofactors):
            return False
        self._facts.add(Fact(claim))
        return True

    def divides(self, modulus: int, claim: Poly, quotient: Poly, cofactors: Mapping[Fact, Poly]) -> bool:
        """Whether the claim is identically modulus * quotient + sum(cofactor * equation)."""
        return self._is_combination(claim, cofactors, f"(* {modulus} {_polynomial(quotient)})")

    def deduce(self, claims: Sequence[Fact], premises: Sequence[Fact], effort: int = DEFAULT_EFFORT) -> bool:
        """Admit the claims if they follow by linear arithmetic, each product being a variable of its own."""
        if not all(map(self.holds, premises)):
            return False
        monomials = {each for fact in (*claims, *premises) for each in fact.poly.terms if each}
        gates = {each: gate for each in sorted(monomials) if (gate := self._gate(each))}
        monomials.update(part for gate in gates.values() for part in gate)
        lines = []
        for monomial in sorted(monomials):
            name, (low, high) = _opaque(monomial), self._system.monomial_range(monomial)
            lines.append(f"(declare-const {name} Int)(assert (<= {low} {name} {high}))")
        for monomial, (bit, rest) in gates.items():
            lines.append(f"(assert (= {_opaque(monomial)} (ite (= {_opaque(bit)} 0) 0 {_opaque(rest)})))")
        lines += [f"(assert {_linear_fact(fact)})" for fact in premises]
        lines.append(f"(assert (not (and true {' '.join(map(_linear_fact, claims))})))")
        solver = z3.SimpleSolver(ctx=self._context)
        solver.set("rlimit", effort, "arith.solver", 6)
        if not self._is_unsatisfiable(solver, "QF_LIA", "\n".join(lines)):
            return False
        self._facts.update(claims)
        return True

    def _gate(self, monomial: Monomial) -> tuple[Monomial, Monomial] | None:
        """A product with a bit, as (the bit, the other factors)."""
        for at, variable in enumerate(monomial):
            if len(monomial) > 1 and self._system.is_bit(variable):
                return (variable,), monomial[:at] + monomial[at + 1 :]
        return None

    def _is_combination(self, claim: Poly, cofactors: Mapping[Fact, Poly], *extra: str) -> bool:
        if not all(self.holds(fact) and fact.low == fact.high == 0 for fact in cofactors):
            return False
        # The products reach Z3 unexpanded, so that it does the algebra itself.
        products = [f"(* {_polynomial(each)} {_polynomial(fact.poly)})" for fact, each in cofactors.items()]
        total = f"(+ 0 0 {' '.join([*products, *extra])})"
        assertion = f"(assert (not (= (- {_polynomial(claim)} {total}) 0)))"
        names = sorted({token for token in assertion.replace(")", " ").split() if token[0] == "v"})
        script = "".join(f"(declare-const {name} Int)" for name in names) + "\n" + assertion
        return self._is_unsatisfiable(expander(self._context), "QF_NIA", script)

    def _is_unsatisfiable(self, solver: z3.Solver, logic: str, script: str) -> bool:
        solver.from_string(script)
        return self._transcript.refutes(solver, self._subject, logic)


def expander(context: z3.Context) -> z3.Solver:
    """A solver that decides polynomial identities by multiplying them out, and nothing else."""
    expand = z3.With(z3.Tactic("simplify", context), som=True, som_blowup=10**8, arith_lhs=True)
    return z3.Then(expand, expand, z3.Tactic("fail-if-undecided", context)).solver()


def idempotent(bit: int) -> Fact:
    return Fact(Poly([((bit, bit), 1), ((bit,), -1)]))


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def _opaque(monomial: Monomial) -> str:
    return "v" + "_".join(map(str, monomial))


def _polynomial(poly: Poly, linear: bool = False) -> str:
    terms = []
    for monomial, coefficient in poly.terms.items():
        factors = _opaque(monomial) if linear else " ".join(f"v{variable}" for variable in monomial)
        terms.append(f"(* {_number(coefficient)} {factors})" if monomial else _number(coefficient))
    return f"(+ {' '.join(terms)})" if len(terms) > 1 else "".join(terms) or "0"


def _linear_fact(fact: Fact) -> str:
    value = _polynomial(fact.poly, linear=True)
    if fact.low is not None and fact.low == fact.high:
        return f"(= {value} {_number(fact.low)})"
    below, above = ([] if limit is None else [_number(limit)] for limit in (fact.low, fact.high))
    return f"(<= {' '.join([*below, value, *above])})"
