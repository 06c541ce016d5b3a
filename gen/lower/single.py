"""Lowers a whole routine for one item: walks its nodes, loops and outputs."""

from collections.abc import Callable, Sequence

from forge25519.gen.dsl.graph import Kind, Loop, Node, Op
from forge25519.gen.fields.saturated import SIZE, Need
from forge25519.gen.fields.words import Words
from forge25519.gen.ir import Bank, Value
from forge25519.gen.lower.facts import Facts
from forge25519.gen.lower.order import as_planned
from forge25519.gen.lower.packing import PackedState, Packing
from forge25519.gen.lower.placed import packing_for, state_for
from forge25519.gen.lower.scalar import ScalarLowering
from forge25519.gen.lower.state import State, Unrollable
from forge25519.gen.routine import Formula

COPIES = ("1", "2")  # of a loop's body


def lower_single(formula: Formula, engine: Words, features: frozenset[str]) -> Facts:
    """Emit the formula on the scalar engine, but for what its placement puts elsewhere."""
    walk = _Walk(formula, engine, features)
    walk.run()
    return walk.scalar.facts


class _Walk:
    def __init__(self, formula: Formula, engine: Words, features: frozenset[str]) -> None:
        self.formula, self.engine, self.features = formula, engine, features
        self.builder, self.choices = engine.builder, engine.choices
        self.scalar = ScalarLowering(formula.kernel, engine)
        self.states: dict[Loop, State] = {}
        self.packing: Packing | None = None

    def run(self) -> None:
        kernel, scalar, builder = self.formula.kernel, self.scalar, self.builder
        self.engine.start_block("start", "From the arguments")
        output = builder.argument()
        for parameter in kernel.parameters:
            scalar.argument(parameter)
        self.packing = packing_for(self.formula, scalar, self.features)
        if self.packing:
            self._nodes(kernel.nodes, self.packing.lower)
            self.packing.to_scalar([*kernel.outputs, *filter(None, [kernel.returned])])
        else:
            self._nodes(kernel.nodes, scalar.lower)
        words: list[Value] = []
        for node in kernel.outputs:
            self.engine.at(node.name)
            number = scalar.integers.get(node) or scalar.within(node, Need.CANONICAL).number
            words += map(self.engine.load, scalar.field.naturals.padded(number, SIZE))
        builder.note = "result"
        self.engine.write(output, words)
        if kernel.returned:
            builder.note = "return value"
            [word] = scalar.elements[kernel.returned].number.words
            [builder.function.returned] = builder.emit(self.engine.isa.moves[Bank.WORD], word)

    def _nodes(self, nodes: Sequence[Node], lower_one: Callable[[Node], None]) -> None:
        for node in nodes if self.packing else as_planned(nodes, self.choices):
            if node.loop:
                self._loop(node.loop, node.args)
            elif node.op is Op.RESULT:
                self._result(node)
            else:
                lower_one(node)

    def _loop(self, loop: Loop, args: Sequence[Node]) -> None:
        scalar, builder = self.scalar, self.builder
        initial, captured = dict(zip(loop.state, args, strict=False)), args[len(loop.state) :]
        outside, self.choices.block = self.choices.block, builder.next_label(loop.name)
        state = self.states[loop] = self._state(loop, captured)
        self.choices.place = ""
        unrollable = state if isinstance(state, Unrollable) and loop.name in self.formula.unrollable else None
        copies = int(self.choices.here("unroll", COPIES)) if unrollable else 1
        self.choices.block = outside
        for node in captured:
            if node.kind is Kind.INTEGER:
                scalar.put_on_stack(node)
        bits = {
            old: new for old, new in zip(loop.state, loop.next_state, strict=True) if old.kind is Kind.BIT
        }
        first = [*(scalar.flags[initial[bit]].word for bit in bits), *state.first(initial)]
        counter, *variables = scalar.open_loop(loop, first, copies)
        for word in (counter, *variables[: len(bits)]):
            word.stays_in_register = state.spares_scalars
        builder.block.remarks += [
            f"invariant: {name} = {means}" for name, means in loop.invariant.items() if name != means
        ]

        def assume(round_number: int, kept: Sequence[Node], stride: int = 1) -> None:
            cut = scalar.facts.cut(builder.block, round_number, stride) if loop.invariant else None
            for bit, word in zip(bits, variables, strict=False):
                scalar.record_flag(bit, word, cut)
            state.assume(variables[len(bits) :], cut, kept)

        def body(copy: int) -> list[Value]:
            """Emit one round of a pass, and return the next values of the variables."""
            start, stop = (end + copy * loop.rounds.step for end in (loop.rounds.start, loop.rounds.stop))
            scalar.count_by(loop, counter, range(start, stop, loop.rounds.step))
            self._nodes(state.nodes, state.lower)
            return [*(scalar.flags[new].word for new in bits.values()), *state.step()]

        outer = dict(scalar.elements)  # what the body makes of outer values does not outlive it
        assume(loop.rounds[0], [node for node in captured if node.name in loop.invariant], copies)
        updates = body(0)
        if unrollable:
            for copy in range(1, copies):
                scalar.flags.update({old: scalar.flags[new] for old, new in bits.items()})
                unrollable.again()
                updates = body(copy)
        scalar.close_loop(loop, counter, dict(zip(variables, updates, strict=True)), copies)

        scalar.elements = outer
        assume(loop.rounds[-1] + loop.rounds.step, ())

    def _state(self, loop: Loop, captured: Sequence[Node]) -> State:
        if self.packing:
            return PackedState(loop, self.packing)
        return state_for(loop, captured, self.formula, self.scalar, self.features)

    def _result(self, node: Node) -> None:
        loop = node.args[0].loop
        assert loop
        if node.kind is Kind.BIT:
            self.scalar.flags[node] = self.scalar.flags[loop.state[node.value]]
        else:
            self.states[loop].result(loop.state[node.value], node)
