"""Lowers a whole routine: picks its engine and formula, then walks its nodes, loops and outputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from heapq import heappop, heappush

from forge25519.gen.choices import Choices, Decision
from forge25519.gen.dsl.graph import Kind, Loop, Node, Op
from forge25519.gen.dsl.modular import ModularKernel
from forge25519.gen.fields.a64 import A64
from forge25519.gen.fields.ifma import Ifma
from forge25519.gen.fields.neon import Neon
from forge25519.gen.fields.packed import Packed
from forge25519.gen.fields.saturated import SIZE, Need
from forge25519.gen.fields.words import Words
from forge25519.gen.fields.x86 import Adx, Baseline
from forge25519.gen.ir import Bank, Block, Builder, Function, Value
from forge25519.gen.lower.batch import lower_batch
from forge25519.gen.lower.facts import Facts
from forge25519.gen.lower.hybrid_limbs import HybridLimbs
from forge25519.gen.lower.hybrid_words import HybridWords
from forge25519.gen.lower.lanes import LaneState
from forge25519.gen.lower.modular import LOOP_REGISTERS, lower_modular
from forge25519.gen.lower.packing import PackedState, Packing
from forge25519.gen.lower.scalar import ScalarLowering
from forge25519.gen.lower.state import State, WordState
from forge25519.gen.placement import Abreast, Pairing, Placement
from forge25519.gen.routine import Formula, Routine
from forge25519.gen.uarch import Model
from forge25519.verify.errors import InputError

SCALAR_ENGINES: tuple[type[Words], ...] = (Adx, Baseline, A64)
SHIFTS = ("0", "-1", "1", "-2", "2", "-3", "3", "-5", "5", "-8", "8", "-13", "13")
COPIES = ("1", "2")  # of a loop's body
LOOKAHEADS = ("1", "8", "24", "64", "256", "1024", "whole midway", "whole late")
BATCH_LOOKAHEADS = ("64", "24", "256")


@dataclass(frozen=True)
class Lowered:
    """A routine as instructions on virtual registers, with the decisions that made it so."""

    function: Function
    facts: Facts
    decisions: dict[str, Decision]
    engine: str
    formula: str
    lookahead: dict[Block, str]
    saved_registers: int  # how many callee-saved ones the allocator may take


def lower(routine: Routine, model: Model, answers: Mapping[str, str]) -> Lowered:
    """Only the model's CPU features matter here: they say which engines and formulas are on offer."""
    choices, builder, is_batch = Choices(answers), Builder(), routine.kernel.items > 1
    if is_batch and not Ifma.features <= model.features:
        raise InputError(
            f"{routine.kernel.name} needs AVX-512 IFMA, which {model.name} lacks; try --uarch zen5"
        )
    offered = _on_offer(routine, model)
    formula = choices.overall("formula", list(offered))
    engines = {
        e.name: e for e in SCALAR_ENGINES if e.isa is model.instruction_set and e.features <= model.features
    }
    engine = engines[choices.overall("engine", list(engines))](builder, choices)
    if isinstance(routine.kernel, ModularKernel):
        facts = lower_modular(routine.kernel, engine)
    elif is_batch:
        facts = lower_batch(routine.kernel, engine, model.features)
    else:
        walk = _Walk(routine.formulas[formula], engine, model)
        walk.run()
        facts = walk.scalar.facts
    builder.function.remove_dead_code()

    lookahead = {}
    for block in builder.function.blocks:
        choices.block, choices.place = block.label, ""
        lookahead[block] = (
            choices.pick("lookahead", BATCH_LOOKAHEADS) if is_batch else choices.here("lookahead", LOOKAHEADS)
        )
    saved = len(model.instruction_set.callee_saved)
    if len(lookahead) == 1:  # only a short routine notices the cost of saving them
        saved = int(choices.here("saved registers", [str(count) for count in range(saved, -1, -1)]))
    elif facts.induction:
        saved = max(0, LOOP_REGISTERS + saved - len(model.instruction_set.registers[Bank.WORD]))
    name = Ifma.name if is_batch else offered[formula] or engine.name
    return Lowered(builder.function, facts, choices.asked, name, formula, lookahead, saved)


def _on_offer(routine: Routine, model: Model) -> dict[str, str | None]:
    """The formulas that the model can run, each with its engine's name unless that is the scalar one."""
    offered: dict[str, str | None] = {}
    for name, formula in routine.formulas.items():
        match formula.placement:
            case None:
                offered[name] = None
            case Pairing(scalar=scalar, pairs=pairs) if model.instruction_set is A64.isa:
                offered[name] = f"{Neon.name}+{scalar}" if pairs else scalar
            case Placement() | Abreast() if Ifma.features <= model.features:
                offered[name] = Ifma.name
    return offered


class _Walk:
    def __init__(self, formula: Formula, engine: Words, model: Model) -> None:
        self.formula, self.engine, self.model = formula, engine, model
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
        if isinstance(self.formula.placement, Abreast):
            self.packing = Packing(kernel, scalar, Packed(self.engine, self.model.features))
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
        for node in self._ordered(nodes):
            if node.loop:
                self._loop(node.loop, node.args)
            elif node.op is Op.RESULT:
                self._result(node)
            else:
                lower_one(node)

    def _ordered(self, nodes: Sequence[Node]) -> Sequence[Node]:
        """The written order, with each field operation moved as many places as the plan says."""
        if self.packing or any(node.op in (Op.LOOP, Op.INVERT) for node in nodes):
            return nodes
        movable = [node for node in nodes if node.args and node.kind is Kind.FIELD]
        rank = dict.fromkeys(nodes, -float("inf"))
        self.choices.place = ""
        for n, node in enumerate(movable):
            shift = int(self.choices.here("shift", SHIFTS, node.name)) if len(movable) > 1 else 0
            rank[node] = n + 1.01 * shift
        for node in reversed(nodes):  # a node that moves up takes its operands along
            rank.update((arg, rank[node]) for arg in node.args if rank.get(arg, rank[node]) > rank[node])
        sorter = TopologicalSorter({node: [arg for arg in node.args if arg in rank] for node in nodes})
        sorter.prepare()
        ready: list[tuple[float, int, Node]] = []
        order = []
        while sorter.is_active():
            for node in sorter.get_ready():
                heappush(ready, (rank[node], node.serial, node))
            order.append(heappop(ready)[2])
            sorter.done(order[-1])
        return order

    def _loop(self, loop: Loop, args: Sequence[Node]) -> None:
        scalar, builder, placement = self.scalar, self.builder, self.formula.placement
        initial, captured = dict(zip(loop.state, args, strict=False)), args[len(loop.state) :]
        placed = (
            placement if isinstance(placement, Placement | Pairing) and placement.loop == loop.name else None
        )
        outside, self.choices.block = self.choices.block, builder.next_label(loop.name)
        state = self.states[loop] = self._state(loop, placed, captured)
        self.choices.place = ""
        copies = int(self.choices.here("unroll", COPIES)) if loop.name in self.formula.unrollable else 1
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
            word.stays_in_register = isinstance(
                state, LaneState | PackedState
            )  # with scalar registers to spare
        builder.block.remarks += [
            f"invariant: {name} = {means}" for name, means in loop.invariant.items() if name != means
        ]

        def assume(round_number: int, kept: Sequence[Node], stride: int = 1) -> None:
            cut = scalar.facts.cut(builder.block, round_number, stride) if loop.invariant else None
            for bit, word in zip(bits, variables, strict=False):
                scalar.record_flag(bit, word, cut)
            state.assume(variables[len(bits) :], cut, kept)

        outer = dict(scalar.elements)  # what the body makes of outer values does not outlive it
        kept = [node for node in captured if node.name in loop.invariant]
        assume(loop.rounds[0], kept, copies)
        for copy in range(copies):
            if copy:
                scalar.flags.update({old: scalar.flags[new] for old, new in bits.items()})
                state.again()
            start, stop = (end + copy * loop.rounds.step for end in (loop.rounds.start, loop.rounds.stop))
            rounds = range(start, stop, loop.rounds.step)
            scalar.count_by(loop, counter, rounds)
            self._nodes(state.nodes, state.lower)
            updates = [*(scalar.flags[new].word for new in bits.values()), *state.step()]
        scalar.close_loop(loop, counter, dict(zip(variables, updates, strict=True)), copies)

        scalar.elements = outer
        assume(loop.rounds[-1] + loop.rounds.step, ())

    def _state(self, loop: Loop, placed: Placement | Pairing | None, captured: Sequence[Node]) -> State:
        match placed:
            case Placement():
                return LaneState(loop, placed, self.scalar, Ifma(self.engine, self.model.features))
            case Pairing(scalar="umaddl"):
                return HybridLimbs(loop, placed, self.scalar, captured)
            case Pairing():
                return HybridWords(loop, placed, self.scalar)
        return PackedState(loop, self.packing) if self.packing else WordState(loop, self.scalar)

    def _result(self, node: Node) -> None:
        loop = node.args[0].loop
        assert loop
        if node.kind is Kind.BIT:
            self.scalar.flags[node] = self.scalar.flags[loop.state[node.value]]
        else:
            self.states[loop].result(loop.state[node.value], node)
