"""Lowers a whole routine for eight items at once: walks its nodes, loops and outputs."""

from collections.abc import Sequence

from forge25519.gen.dsl import Kernel
from forge25519.gen.dsl.graph import Kind, Loop, Node, Op
from forge25519.gen.fields.batched import CARRIED_MAX
from forge25519.gen.fields.ifma import Vector
from forge25519.gen.fields.items import Items
from forge25519.gen.fields.unsaturated import COUNT
from forge25519.gen.fields.words import Words
from forge25519.gen.ir import WORD_MASK
from forge25519.gen.lower.facts import Facts
from forge25519.gen.lower.items import ItemLowering

STATE_MAX = 2**60  # of a limb that is not carried between rounds: room for a product of carried limbs
MOST_IN_REGISTERS = 24  # vectors of a loop's state


def lower_batch(kernel: Kernel, words: Words, features: frozenset[str]) -> Facts:
    """Emit the kernel with the builder of the scalar engine, which counts the rounds."""
    words.start_block("start", "From the arguments")
    walk = _Walk(ItemLowering(Items(words, features)))
    walk.run(kernel)
    return walk.items.facts


class _Walk:
    def __init__(self, items: ItemLowering) -> None:
        self.items, self.engine = items, items.engine
        self.builder, self.choices = items.builder, items.choices

    def run(self, kernel: Kernel) -> None:
        items, builder = self.items, self.builder
        output = builder.argument()
        for parameters in kernel.arguments.values():
            pointer = builder.argument()
            for parameter in parameters:
                items.argument(parameter, pointer)
        self._nodes(kernel.nodes)
        words: list[Vector] = []
        for node in kernel.outputs:
            items.words.at(node.name)
            words += items.integers[node] if node.op is Op.PACK else items.reduced(node).number
        if kernel.returned:
            builder.note = "return value"
            words.append(items.reduced(kernel.returned).number[0])
        builder.note = "result"
        for n, word in enumerate(words):
            self.engine.store(output, n, word)

    def _nodes(self, nodes: Sequence[Node]) -> None:
        items = self.items
        captured = {arg for node in nodes if node.loop for arg in node.args[len(node.loop.state) :]}
        for node in nodes:
            if node.loop:
                self._loop(node.loop, node.args)
            elif node.op is Op.RESULT:
                assert node.args[0].loop
                state = node.args[0].loop.state[node.value]
                if node.kind is Kind.BIT:
                    items.flags[node] = items.flags[state]
                else:
                    items.elements[node] = items.elements[state]
            else:
                items.lower(node)
            if node in captured and node in items.elements:  # once, and while it is still in registers
                items.within(node, CARRIED_MAX)

    def _loop(self, loop: Loop, args: Sequence[Node]) -> None:
        items, builder = self.items, self.builder
        for node in args[len(loop.state) :]:
            builder.note = node.name
            if node.kind is Kind.INTEGER and node not in items.arrays:
                items.arrays[node] = self.engine.on_stack(items.integers[node])
        bounds = [CARRIED_MAX if _is_multiplied(state, loop) else STATE_MAX for state in loop.state]

        def vectors(sources: Sequence[Node]) -> list[Vector]:
            return [
                vector
                for source, bound in zip(sources, bounds, strict=False)
                for vector in (
                    [items.flags[source].word]
                    if source.kind is Kind.BIT
                    else items.within(source, bound).number
                )
            ]

        counter, *variables = items.open_loop(loop, [vector.value for vector in vectors(args)])
        self._enter_block()
        counter.stays_in_register = True
        homes = ("registers", "stack") if len(variables) <= MOST_IN_REGISTERS else ("stack",)
        for variable in variables * (self.choices.here("home", homes) == "registers"):
            variable.stays_in_register = True

        def assume(round_number: int) -> None:
            cut, remaining = items.facts.cut(builder.block, round_number, 1), iter(variables)
            for state, bound in zip(loop.state, bounds, strict=True):
                if state.kind is Kind.BIT:
                    items.record_flag(state, Vector(next(remaining), WORD_MASK), cut)
                else:
                    items.record(
                        state, [Vector(next(remaining), bound) for _ in range(COUNT)], state.name, cut
                    )

        outer = dict(items.elements), dict(items.reductions)  # what the body makes does not outlive it
        assume(loop.rounds[0])
        items.count_by(loop, counter, loop.rounds)
        self._nodes(loop.body)
        updates = [vector.value for vector in vectors(loop.next_state)]
        items.close_loop(loop, counter, dict(zip(variables, updates, strict=True)))

        items.elements, items.reductions = outer
        self._enter_block()
        assume(loop.rounds[-1] + loop.rounds.step)

    def _enter_block(self) -> None:
        self.choices.place, self.items.indices = "", {}


def _is_multiplied(state: Node, loop: Loop) -> bool:
    return any(node.op is Op.MUL and state in node.args for node in loop.body)
