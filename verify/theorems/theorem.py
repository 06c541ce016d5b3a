"""What a theorem about a routine consists of."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from forge25519.verify.algebra.judge import Transcript
from forge25519.verify.field import join
from forge25519.verify.report import Undecided
from forge25519.verify.specification import Input, Specification


@dataclass(frozen=True)
class Theorem:
    """A routine's signature and contract, and how to show that a specification meets them.

    `prove` raises Undecided unless it does; it finds inputs by position, since their names are the file's.
    `trusted` names the mathematics that it takes as given.

    The rest serves only to refute. `reference` takes one integer for each input and gives right outputs,
    `agrees(outputs, reference's)` says whether others are right too, and `sampler` draws inputs that
    meet a precondition beyond their bounds.
    """

    name: str
    inputs: tuple[Input, ...]
    outputs: int
    statement: str
    prove: Callable[[Specification, Transcript], None]
    reference: Callable[..., Sequence[int]]
    trusted: tuple[str, ...] = ()
    agrees: Callable[[list[int], list[int]], bool] = operator.eq
    sampler: Callable[[Random], Sequence[int]] | None = None
    returns: bool = False  # a word, which `reference` and `agrees` then have after the outputs
    top_bits: frozenset[int] = frozenset()  # the outputs that carry a bit above the field element
    items: int = 1  # that one call works on

    def mismatch(self, specification: Specification) -> str | None:
        """How a specification's signature differs from this one. It may admit larger inputs."""
        if (len(specification.inputs), len(specification.outputs)) != (len(self.inputs), self.outputs):
            return f"{self.name} has {len(self.inputs)} inputs and {self.outputs} outputs"
        if specification.items != self.items:
            return f"{self.name} works on {self.items} items at once, not {specification.items}"
        if bool(specification.returned) != self.returns or specification.top_bits.keys() != self.top_bits:
            return f"{self.name} differs in having a return value, or an output with a top bit"
        for theirs, ours in zip(specification.inputs, self.inputs, strict=True):
            if theirs.model_dump(exclude={"name", "max"}) != ours.model_dump(exclude={"name", "max"}):
                return f"{theirs.name} is not passed as {self.name} takes it"
            if theirs.layout.maximum < ours.layout.maximum:
                return f"{self.name} admits {theirs.name} up to {ours.layout.maximum:#x}"
        return None

    def check(self, specification: Specification, transcript: Transcript | None = None) -> None:
        """Raise Undecided unless the specification has this signature and meets this contract."""
        if mismatch := self.mismatch(specification):
            raise Undecided(mismatch)
        self.prove(specification, transcript or Transcript())

    def sample(self, random: Random) -> list[int]:
        """Inputs that the contract admits."""
        if self.sampler:
            return list(self.sampler(random))
        return [join(each.layout.sample(random), each.layout.shifts) for each in self.inputs]

    def holds_at(self, inputs: Sequence[int], outputs: Sequence[int]) -> bool:
        return self.agrees(list(outputs), list(self.reference(*inputs)))


def array(name: str, count: int, maximum: int) -> tuple[Input, ...]:
    """The numbers behind one pointer."""
    return tuple(Input(name=f"{name}_{place}", max=maximum, place=place) for place in range(count))
