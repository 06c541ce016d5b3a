"""Runs a function on symbols, once or for each case of its length, and proves each run's claim."""

from forge25519.verify.algebra.claims import Prover
from forge25519.verify.calls import Call
from forge25519.verify.contracts import Contract
from forge25519.verify.field import Value
from forge25519.verify.formulas import parse_formula
from forge25519.verify.hints import Hints
from forge25519.verify.machine import Machine, Program
from forge25519.verify.modular.induction import Claim, induction
from forge25519.verify.report import Progress, ProofStopped, Undecided
from forge25519.verify.terms import Pool, Word

TRIED_LENGTHS = range(17)  # run one by one as well, since only a real call can be refuted


class ModularRun:
    """After `run`, `machine` stands for all the runs: it has every instruction and every failing of any."""

    machine: Machine

    def __init__(self, program: Program, contract: Contract, hints: Hints) -> None:
        self._program, self._contract, self._hint = program, contract, hints.induction
        self.claims: list[Claim] = []

    def run(self) -> None:
        contract, hint = self._contract, self._hint
        if not contract.any_length:
            cases = [self._whole(contract, "the output")]
        else:
            cases = list(map(self._of_length, TRIED_LENGTHS))
            if hint is None:
                raise Undecided("takes any length, which cannot be proved without a hint for the induction")
            cases[hint.least :] = induction(self._program, contract, hint)
        machines, self.claims = [machine for machine, _ in cases], [claim for _, claim in cases]
        returned = (machine for machine in machines if machine.next is None)
        self.machine = max(returned, key=lambda m: m.memory.stack_holds_secret() or m.vectors_hold_secret())
        self.machine.executed = set().union(*(machine.executed for machine in machines))
        self.machine.unwinds = all(machine.unwinds for machine in machines)

    def _of_length(self, length: int) -> tuple[Machine, Claim]:
        try:
            return self._whole(self._contract.of_length(length), f"the output for k = {length}")
        except ProofStopped as stop:
            raise type(stop)(f"{stop}, for k = {length}", stop.instruction) from stop

    def _whole(self, contract: Contract, subject: str) -> tuple[Machine, Claim]:
        pool = Pool()
        inputs: dict[str, tuple[Word, ...]] = {
            each.name: tuple(
                pool.symbol(f"input {each.name}[{at}]", limit.bit_length())
                for at, limit in enumerate(each.layout.word_max)
            )
            for each in contract.inputs
        }
        inputs |= {each.name: each.layout.word_max for each in contract.inputs if each.is_public}
        call = Call(self._program, contract, pool, list(inputs.values()))
        call.machine.run()
        [words], [formula] = call.results(), contract.formulas
        used = (each for each in contract.inputs if each.name in formula.names)
        operands = {each.name: Value(inputs[each.name], each.layout) for each in used}
        return call.machine, Claim(subject, Value(words, contract.result), str(formula), operands)

    def prove(self, prover: Prover, progress: Progress) -> tuple[str, ...]:
        """Nothing is ever assumed."""
        for number, claim in enumerate(self.claims):
            progress("Proving the arithmetic", number / len(self.claims))
            formula = parse_formula(claim.formula)
            prover.prove(claim.subject, claim.result, formula, claim.operands, self._contract.modulus)
        return ()
