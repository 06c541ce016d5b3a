"""How a loop's field elements are kept from one round to the next."""

from collections.abc import Sequence
from typing import ClassVar, Protocol, runtime_checkable

from forge25519.gen.dsl.graph import Kind, Loop, Node
from forge25519.gen.fields.naturals import Natural, words_in
from forge25519.gen.fields.saturated import Need
from forge25519.gen.ir import Value
from forge25519.gen.lower.facts import Cut
from forge25519.gen.lower.scalar import ScalarLowering

_NEEDS = {"lazy": Need.LAZY, "carried": Need.TIGHT, "loose": Need.LOOSE}


class State(Protocol):
    """The field elements of a loop, on one engine or another."""

    spares_scalars: ClassVar[bool]  # so that the counter and the bits can stay in registers

    @property
    def nodes(self) -> Sequence[Node]:
        """The part of the body that is lowered node by node, in the order that suits the engine."""

    def first(self, initial: dict[Node, Node]) -> list[Value]:
        """Emit the values that the loop starts with, given the node that each state node starts as."""

    def assume(self, variables: Sequence[Value], cut: Cut | None, kept: Sequence[Node]) -> None:
        """Take the state to be in these variables, within its bounds, and `kept` outer values to stay."""

    def lower(self, node: Node) -> None:
        """Emit one of `nodes`."""

    def step(self) -> list[Value]:
        """Emit whatever of the body is left, and return the next state, within the same bounds."""

    def result(self, state: Node, node: Node) -> None:
        """After the loop, give `node` the last value of a state node."""


@runtime_checkable
class Unrollable(Protocol):
    """A state whose loop can have several rounds in a pass."""

    def again(self) -> None:
        """Take the last step's result as the state, for another copy of the body."""


class WordState:
    """Each element in four or five words, as the plan chooses."""

    spares_scalars: ClassVar[bool] = False

    def __init__(self, loop: Loop, scalar: ScalarLowering, bounds: Sequence[str] = tuple(_NEEDS)) -> None:
        self.loop, self.scalar = loop, scalar
        self.nodes: Sequence[Node] = loop.body
        pairs = zip(loop.state, loop.next_state, strict=True)
        self.next = {state: following for state, following in pairs if state.kind is Kind.FIELD}
        self.needs: dict[Node, Need] = {}
        self.in_registers: set[Node] = set()
        for state, following in self.next.items():
            scalar.choices.place = state.name
            scalar.wanted[following] = self.needs[state] = _NEEDS[scalar.choices.pick("state", bounds)]
            if scalar.choices.here("home", ("stack", "registers")) == "registers":
                self.in_registers.add(state)

    def _words(self, sources: dict[Node, Node]) -> list[Value]:
        words: list[Value] = []
        for state, need in self.needs.items():
            self.scalar.engine.at(state.name)
            words += self.scalar.field.naturals.padded(
                self.scalar.within(sources[state], need).number, words_in(need)
            )
        return words

    def first(self, initial: dict[Node, Node]) -> list[Value]:
        return self._words(initial)

    def assume(self, variables: Sequence[Value], cut: Cut | None, kept: Sequence[Node]) -> None:
        remaining = iter(variables)
        for state, need in self.needs.items():
            words = tuple(next(remaining) for _ in range(words_in(need)))
            for word in words:
                word.stays_in_register = state in self.in_registers
            self.scalar.record(state, Natural(words, int(need)), self.loop.invariant.get(state.name), cut)
        for node in kept:
            self.scalar.record(node, self.scalar.elements[node].number, self.loop.invariant[node.name], cut)

    def lower(self, node: Node) -> None:
        self.scalar.lower(node)

    def step(self) -> list[Value]:
        return self._words(self.next)

    def again(self) -> None:
        elements = self.scalar.elements
        elements.update({state: elements[following] for state, following in self.next.items()})

    def result(self, state: Node, node: Node) -> None:
        self.scalar.elements[node] = self.scalar.elements[state]
