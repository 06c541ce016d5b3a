"""Looks for inputs on which a function is wrong. Each candidate is run through the decoded bytes."""

import operator
from collections.abc import Iterator, Sequence
from random import Random
from zlib import crc32

from forge25519.verify.calls import Call
from forge25519.verify.contracts import Contract
from forge25519.verify.field import Layout, P, join, near_multiple, saturated
from forge25519.verify.machine import Program
from forge25519.verify.memory import Pointer
from forge25519.verify.modular.proof import TRIED_LENGTHS
from forge25519.verify.report import Counterexample
from forge25519.verify.terms import ConcretePool, Symbol, Term, Word, cone, substitute

MAX_TRIALS = 1_000
STEP_BUDGET = 1_000_000
SCREENED = 200  # inputs on which a specification is compared with its theorem's reference


def find_counterexample(program: Program, contract: Contract, steps: int) -> Counterexample | None:
    """`steps` is how many instructions one call executes."""
    count = max(2, min(MAX_TRIALS, STEP_BUDGET // max(steps, 1)))
    cases = list(map(contract.of_length, TRIED_LENGTHS)) if contract.any_length else [contract]
    for case in cases:
        for inputs in candidates(case, max(2, count // len(cases))):
            if found := replay(program, case, inputs):
                return found
    return None


def candidates(contract: Contract, count: int, seed: int = 0) -> Iterator[list[list[int]]]:
    """Inputs whose limbs, or whose results, lie next to carries."""
    random = Random(seed)
    if contract.theorem:
        yield from _admitted(contract, count, random)
        return
    for trial in range(count):
        inputs = [
            list(each.layout.word_max) if each.is_public else each.layout.sample(random)
            for each in contract.inputs
        ]
        if contract.is_x25519 and trial % 2 == 0:
            # Set the bits that must be ignored.
            inputs = [[random.getrandbits(64) | 1 << 63 | 7 for _ in words] for words in inputs]
        elif contract.modulus != P and trial % 2:
            values = {
                a.name: join(words, a.layout.shifts) for a, words in zip(contract.inputs, inputs, strict=True)
            }
            total = contract.formulas[0].evaluate(values, int, None, contract.modulus)
            inputs[-1] = near_multiple(
                inputs[-1], contract.inputs[-1].layout, total, contract.modulus, random
            )
        elif contract.outputs and inputs and trial % 2:
            _aim(contract, inputs, random)
        yield inputs


def _admitted(contract: Contract, count: int, random: Random) -> Iterator[list[list[int]]]:
    """Inputs for a theorem. Past `count`, only those on which the specification, a cheaper run, is wrong."""
    theorem, specification = contract.theorem, contract.specification
    assert theorem and specification
    suspects = 0
    for trial in range(max(count, SCREENED)):
        values = theorem.sample(random)
        named = {each.name: value for each, value in zip(contract.inputs, values, strict=True)}
        if trial >= count:
            if theorem.holds_at(values, specification.evaluate(named)):
                continue
            if (suspects := suspects + 1) > count:
                return
        yield [each.layout.split(named[each.name]) for each in contract.inputs]


def replay(program: Program, contract: Contract, inputs: Sequence[Sequence[int]]) -> Counterexample | None:
    """Run the function on numbers and compare it with the contract."""
    call = Call(program, contract, ConcretePool(seed=sum(map(sum, inputs)) % 2**32), inputs)
    call.machine.run()
    if any(isinstance(term, Symbol) for words in call.results() for term in cone(words)):
        return None  # it reads what a row of other items left, which this run does not know
    results = [[_at_some_address(word) for word in words] for words in call.results()]
    layouts, expected = contract.layouts, contract.expected(inputs)
    agrees = contract.theorem.agrees if contract.theorem else operator.eq
    values = [join(words, layout.shifts) for words, layout in zip(results, layouts, strict=True)]
    values = [
        value if at in contract.top_bits else value % contract.modulus for at, value in enumerate(values)
    ]
    if all(map(Layout.admits, layouts, results)) and agrees(values, expected):
        return None
    return Counterexample(
        {argument.name: _hex([words]) for argument, words in zip(contract.inputs, inputs, strict=True)},
        _hex(results),
        _hex(list(map(Layout.split, layouts, expected))),
    )


def _at_some_address(word: Word) -> int:
    """The value of a word into which a pointer has leaked, with each region put somewhere plausible."""
    order = cone([word])
    addresses: dict[Term, Word] = {
        each: (crc32(each.region.name.encode()) << 14) + each.region.skew + each.offset
        for each in order
        if isinstance(each, Pointer)
    }
    value = word if isinstance(word, int) else substitute(order, addresses)[word]
    assert isinstance(value, int)
    return value


def _hex(values: Sequence[Sequence[int]]) -> tuple[str, ...]:
    return tuple(f"{word:#018x}" for words in values for word in words)


def _aim(contract: Contract, inputs: list[list[int]], random: Random) -> None:
    """Change one input so that a result lands next to a carry, supposing it is linear or a square in it."""
    free, output = random.randrange(len(inputs)), random.randrange(contract.outputs)
    layout = contract.inputs[free].layout

    def result(value: int) -> int:
        return contract.expected([*inputs[:free], layout.split(value), *inputs[free + 1 :]])[output]

    offset, slope = result(0), result(1) - result(0)
    solution = (join(saturated(P - 1).sample(random), 64) - offset) * pow(slope, P - 2, P) % P
    if result(P - 1) == result(1):
        # As p = 5 (mod 8), a square has this as a root, or this times a root of -1.
        root = pow(solution, (P + 3) // 8, P)
        solution = root if root * root % P == solution else root * pow(2, (P - 1) // 4, P) % P
    words = layout.split(solution + P * random.randrange(layout.maximum // P + 1))
    if layout.admits(words):
        inputs[free] = words
