"""Lowers single nodes of a field graph for eight items at once, one to a lane."""

from collections.abc import Sequence
from functools import partial, reduce

from forge25519.gen.dsl.graph import Kind, Node, Op, P
from forge25519.gen.dsl.kernel import Parameter
from forge25519.gen.fields.batched import CARRIED_MAX, LAZY_MAX, Batched, largest, limbs_of
from forge25519.gen.fields.ifma import LANES, OPERAND_MAX, Vector
from forge25519.gen.fields.items import PAIR, Items
from forge25519.gen.fields.saturated import SIZE
from forge25519.gen.fields.unsaturated import P_LIMBS, RADIX, Limbs
from forge25519.gen.fields.words import SIGN
from forge25519.gen.ir import WORD_BITS, WORD_MASK, Value, words_of
from forge25519.gen.lower.facts import Cut
from forge25519.gen.lower.nodes import Element, Flag, NodeLowering
from forge25519.gen.lower.scanning import by_counter, is_constant, rounds_of
from forge25519.gen.notation import written


class ItemLowering(NodeLowering[Limbs, Vector]):
    """An element is five vectors of limbs. It is carried when a user needs that, and no sooner."""

    def __init__(self, engine: Items) -> None:
        super().__init__(engine.words)
        self.engine, self.field = engine, Batched(engine)
        self.integers: dict[Node, Sequence[Vector]] = {}
        self.arrays: dict[Node, Value] = {}
        self.indices: dict[tuple[Vector, ...], Vector] = {}  # by their bits, for the look-ups of one block
        self.reductions: dict[Node, Element[Limbs]] = {}

    def record(self, node: Node, limbs: Limbs, formula: str | None, cut: Cut | None = None) -> None:
        """Make this the node's value from here on."""
        bounds = [limb.max for limb in limbs]
        name = self.facts.value(node.name, formula, self._values(limbs), RADIX, bounds, cut)
        self.elements[node] = Element(limbs, name)

    def record_flag(self, node: Node, word: Vector, cut: Cut | None = None) -> None:
        """Make this the bit's value from here on."""
        number = self.engine.numbers.get(word.value)
        name = self.facts.bit(node.name, word.value, cut) if number is None else str(number & 1)
        self.flags[node] = Flag(word, name)

    def _values(self, vectors: Sequence[Vector]) -> list[Value]:
        numbers = self.engine.numbers
        return [self.builder.constant(numbers[v.value]) if v.value in numbers else v.value for v in vectors]

    def within(self, node: Node, bound: int) -> Element[Limbs]:
        """The node's limbs, carried now if one could be past the bound."""
        if node.by_round and node not in self.elements:  # most are only ever entries of a table
            self._look_up(node, (), [node])
        limbs, name = self.elements[node]
        if largest(limbs) > bound:
            note, self.builder.note = self.builder.note, node.name
            self.record(node, self.field.carry(limbs), name)
            self.builder.note = note
        return self.elements[node]

    def reduced(self, node: Node) -> Element[Limbs]:
        """The four words of the node's value below p."""
        if node not in self.reductions:
            limbs, name = self.within(node, CARRIED_MAX)
            most = sum(limb.max << RADIX * k for k, limb in enumerate(limbs))
            if most >= P or largest(limbs) > max(P_LIMBS):
                limbs, most = self.field.canonical(limbs), P - 1
            words = self.field.join(limbs)
            self.reductions[node] = Element(
                words, self.facts.value(node.name, name, self._values(words), WORD_BITS, most)
            )
        return self.reductions[node]

    def argument(self, parameter: Parameter, pointer: Value) -> None:
        """Take an input from the rows behind this pointer."""
        node, most = parameter.node, parameter.bound.maximum
        self.builder.note = node.name
        limits = [min(most >> WORD_BITS * n, WORD_MASK) for n in range(SIZE)]
        self.integers[node] = [
            self.engine.load(pointer, SIZE * parameter.place + n, limit) if limit else self.engine.zero
            for n, limit in enumerate(limits)
        ]
        if node.kind is Kind.FIELD:
            self._split(node, self.integers[node], most)

    def _split(self, node: Node, words: Sequence[Vector], most: int) -> None:
        name = self.facts.value(node.name, None, self._values(words), WORD_BITS, most)
        self.record(node, self.field.split(words), name)

    def lower(self, node: Node) -> None:
        """Emit the instructions for one node."""
        if node.op in (Op.INPUT, Op.STATE, Op.ROUND, Op.ROUND_CONSTANT):
            return
        self.begin(node)
        if node.kind is Kind.BIT:
            self._flag(node)
        elif node.op is Op.PACK:
            *low, last = self.reduced(node.args[0]).number
            top = self.engine.shift_left(self.flags[node.args[1]].word, SIGN)
            self.integers[node] = [*low, self.engine.bitwise("or", top, last)]
        elif node.kind is Kind.INTEGER:
            self.integers[node] = self._masked(node)
        elif node.op is Op.CONSTANT:
            self.elements[node] = Element(self.field.constant(node.value), str(node.value))
        elif node.op is Op.TO_FIELD:
            words = self.integers[node.args[0]]
            self._split(node, words, sum(word.max << WORD_BITS * n for n, word in enumerate(words)))
        elif node.op is Op.LOOKUP:
            self._look_up(node, node.index, node.entries)
        else:
            self.record(node, self._arithmetic(node), self.formula(node))

    def _arithmetic(self, node: Node) -> Limbs:
        field, bound = self.field, OPERAND_MAX if node.op is Op.MUL else LAZY_MAX
        a, b = (self.within(arg, bound).number for arg in node.args[-2:])
        match node.op:
            case Op.ADD:
                return field.add(a, b)
            case Op.SUB:
                return field.subtract(a, b)
            case Op.MUL:
                return field.multiply(a, b)
        return field.select(self.flags[node.args[0]].word, a, b)

    def _masked(self, node: Node) -> list[Vector]:
        neutral = WORD_MASK if node.op is Op.AND else 0
        return [
            word
            if mask == neutral
            else self.engine.bitwise(node.op.name.lower(), word, self.engine.constant(mask))
            for word, mask in zip(self.integers[node.args[0]], words_of(node.value, SIZE), strict=True)
        ]

    def _flag(self, node: Node) -> None:
        engine, formula = self.engine, None
        match node.op:
            case Op.CONSTANT:
                word = engine.constant(WORD_MASK * node.value)
            case Op.XOR | Op.BOTH:
                a, b = (self.flags[arg] for arg in node.args)
                word = engine.bitwise("xor" if node.op is Op.XOR else "and", a.word, b.word)
                if same := [flag for flag in (a, b) if flag.word.value is word.value]:
                    self.flags[node] = same[0]
                    return
                formula = self.formula(node) if node.op is Op.BOTH else None
            case Op.IS_ZERO | Op.IS_ODD:
                words, name = self.reduced(node.args[0])
                self.builder.function.kept += [word.value for word in words]  # the proof speaks of them all
                if node.op is Op.IS_ODD:
                    word = engine.bit(words[0], 0)
                else:
                    word = engine.is_zero(reduce(partial(engine.bitwise, "or"), words))
                formula = written(node.op, name)
            case Op.BIT:
                index, position = divmod(node.value, WORD_BITS)
                word = engine.bit(self.integers[node.args[0]][index], position)
            case _:
                counter, rounds = self.rounds[node.args[1]]
                scaled = engine.words.op("imul.constant", counter, -rounds.step * node.scale)
                position_word = engine.words.plus(scaled, node.scale * rounds[-1] + node.value)
                word = engine.bit_at(self.arrays[node.args[0]], position_word)
        self.record_flag(node, word)
        if formula:
            self.facts.predicates[self.flags[node].name] = formula

    def _look_up(self, node: Node, index: Sequence[Node], entries: Sequence[Node]) -> None:
        """Permutes pick among constants, sixteen at a time, and a tree of selects does the rest."""
        bits = [self.flags[bit].word for bit in index]
        elements = []
        if all(map(is_constant, entries)):
            low = PAIR.bit_length() - 1
            table, bits = self._permuted(entries, tuple(bits[:low])), bits[low:]
        else:
            elements = [self.within(entry, WORD_MASK) for entry in entries]
            table = [each.number for each in elements]

        self.record(node, [self.engine.look_up(words, bits) for words in zip(*table, strict=True)], None)
        self.record_look_up(self.elements[node].name, index, [each.name for each in elements])

    def _permuted(self, entries: Sequence[Node], bits: tuple[Vector, ...]) -> list[Limbs]:
        """The entry that these bits pick in each run of sixteen. A row has one limb of eight entries."""
        engine = self.engine
        if bits and bits not in self.indices:
            self.indices[bits] = engine.index(bits)
        rounds = rounds_of(entries, self.rounds)
        words: list[int] = []
        for numbers in by_counter(entries, rounds):
            for column in zip(*map(limbs_of, numbers), strict=True):
                words += column * max(1, LANES // len(column))
        rows = engine.stored(words, rounds)
        step, runs = 1 + (len(entries) > LANES), -(-len(entries) // PAIR)
        picked = [
            engine.entry(self.indices.get(bits), rows[at : at + step], 2**RADIX - 1)
            for at in range(0, len(rows), step)
        ]
        return [picked[run::runs] for run in range(runs)]
