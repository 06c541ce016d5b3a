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
        self.words, self.builder, self.choices, self.facts = words, words.builder, words.choices, Facts()
        self.elements: dict[Node, Element[Number]] = {}
        self.flags: dict[Node, Flag[Word]] = {}
        self.rounds: dict[Node, Rounds] = {}

    def begin(self, *nodes: Node) -> None:
        """Start on operations that share their instructions."""
        self.words.at("_".join(node.name for node in nodes))
        self.builder.block.remarks += [node.equation for node in nodes if node.op is not Op.CONSTANT]

    def open_loop(self, loop: Loop, first: Sequence[Value], copies: int = 1) -> list[Value]:
        """Begin a loop with this many rounds a pass, and return its counter, then its variables."""
        assert not len(loop.rounds) % copies
        title = f"{loop.title or loop.name} Rounds {loop.rounds[0]} to {loop.rounds[-1]}."
        title += f" Each pass does {copies}." * (copies > 1)
        last = self.builder.constant(len(loop.rounds) - 1)
        return self.words.open_loop(loop.name, title, len(loop.rounds) // copies, [last, *first])

    def close_loop(self, loop: Loop, counter: Value, updates: dict[Value, Value], copies: int = 1) -> None:
        """End the loop, and begin the block after it."""
        self.builder.note = "next round"
        self.words.close_loop(counter, updates, copies)
        self.words.start_block(f"after_{loop.name}", f"After the {loop.name} loop")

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
