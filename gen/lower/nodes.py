"""What lowering keeps of each node, whether its values are words or vectors."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from forge25519.gen.dsl.graph import Kind, Loop, Node, Op
from forge25519.gen.fields.words import Words
from forge25519.gen.ir import Value
from forge25519.gen.lower.facts import Facts
from forge25519.gen.lower.scanning import Rounds
from forge25519.gen.notation import written

Number = TypeVar("Number")
Word = TypeVar("Word")


class Element(NamedTuple, Generic[Number]):
    """A lowered field element, and how hints refer to it."""

    number: Number
    name: str


class Flag(NamedTuple, Generic[Word]):
    """A lowered secret bit, and how hints refer to it."""

    word: Word
    name: str


class NodeLowering(Generic[Number, Word]):
    """Holds what each node has become so far."""

    def __init__(self, words: Words) -> None:
        self.builder, self.choices, self.facts = words.builder, words.choices, Facts()
        self.elements: dict[Node, Element[Number]] = {}
        self.flags: dict[Node, Flag[Word]] = {}
        self.rounds: dict[Node, Rounds] = {}

    def begin(self, *nodes: Node) -> None:
        """Start on operations that share their instructions."""
        self.builder.note = self.choices.place = "_".join(node.name for node in nodes)
        self.builder.block.remarks += [node.equation for node in nodes if node.op is not Op.CONSTANT]

    def count_by(self, loop: Loop, counter: Value, rounds: range) -> None:
        """Let the counter stand for the loop's round from here on."""
        self.rounds.update((node, (counter, rounds)) for node in loop.body if node.op is Op.ROUND)

    def formula(self, node: Node) -> str:
        """The node's operation on its operands, as they stand now."""
        operands = (self.flags[arg] if arg.kind is Kind.BIT else self.elements[arg] for arg in node.args)
        return written(node.op, *(operand.name for operand in operands))

    def record_look_up(self, name: str, index: Sequence[Node], entries: Sequence[str]) -> None:
        """Say that this value is an entry of a table. A table of constants has no entries to name."""
        hint = self.facts.look_ups[name] = {"index": [self.flags[bit].name for bit in index]}
        if entries:
            hint["entries"] = list(entries)
