"""Lowers single nodes of a field graph onto a scalar engine."""

from collections import defaultdict
from collections.abc import Sequence

from forge25519.gen.dsl.graph import Kind, Node, Op
from forge25519.gen.dsl.kernel import Kernel, Parameter
from forge25519.gen.fields.divstep import Inversion
from forge25519.gen.fields.naturals import Natural
from forge25519.gen.fields.saturated import SIZE, Need, Saturated
from forge25519.gen.fields.words import Words
from forge25519.gen.ir import WORD_BITS, WORD_BYTES, WORD_MASK, Address, Bank, Space, Value, words_of
from forge25519.gen.lower.facts import Cut
from forge25519.gen.lower.nodes import Element, Flag, NodeLowering
from forge25519.gen.lower.predicates import PREDICATES, pack
from forge25519.gen.lower.scanning import Scanner, is_constant, rounds_of


class ScalarLowering(NodeLowering[Natural, Value]):
    """An element is a number of four or five words, and a bit is a word."""

    def __init__(self, kernel: Kernel, engine: Words) -> None:
        super().__init__(engine)
        self.engine, self.field, self.scanner = engine, Saturated(engine), Scanner(engine)
        self.integers: dict[Node, Natural] = {}
        self.wanted: dict[Node, Need] = dict.fromkeys(kernel.outputs, Need.CANONICAL)
        self._arrays: dict[Node, Value] = {}
        self._users: defaultdict[Node, list[Node]] = defaultdict(list)
        self._entries: set[Node] = set()  # of look-ups
        self._find_users(kernel.nodes)

    def _find_users(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            for arg in node.args:
                self._users[arg].append(node)
            if node.op is Op.LOOKUP:
                self._entries.update(node.entries)
            if node.loop:
                self._find_users(node.loop.body)

    def record(self, node: Node, number: Natural, formula: str | None, cut: Cut | None = None) -> None:
        """Make this the node's value from here on."""
        name = self.facts.value(node.name, formula, number.words, WORD_BITS, number.max, cut)
        self.elements[node] = Element(number, name)

    def record_flag(self, node: Node, word: Value, cut: Cut | None = None) -> None:
        """Make this the bit's value from here on."""
        name = self.facts.bit(node.name, word, cut) if word.constant is None else str(word.constant & 1)
        self.flags[node] = Flag(word, name)

    def within(self, node: Node, need: Need) -> Element[Natural]:
        """The node's value, reduced now if it has to be."""
        number, name = before = self.elements[node]
        if number.max <= need:
            return before
        self.record(node, self.field.reduce(number, need), name)
        return self.elements[node]

    def argument(self, parameter: Parameter) -> None:
        """Take the next input, which is a new argument unless it lies further on in the last one's array."""
        node, first = parameter.node, SIZE * parameter.place
        pointer = self.builder.function.arguments[-1] if first else self.builder.argument()
        place = f"arg{node.value + 1}"
        if parameter.bound.by_value:
            words = [pointer]
            self.facts.known_as[pointer] = place
        else:
            offsets = range(first * WORD_BYTES, (first + SIZE) * WORD_BYTES, WORD_BYTES)
            words = [Value(Bank.WORD, address=Address(Space.ARGUMENT, pointer, offset)) for offset in offsets]
            self.facts.known_as.update((word, f"{place}[{n}]") for n, word in enumerate(words, first))
        number = self.field.naturals.bounded(words, parameter.bound.maximum)
        if node.kind is Kind.INTEGER:
            self.integers[node] = number
        else:
            self.record(node, number, None)

    def lower(self, node: Node) -> None:
        """Emit the instructions for one node."""
        if node.op in (Op.INPUT, Op.STATE, Op.ROUND):
            return
        if node.by_round and self._is_only_tabled(node):
            return
        self.begin(node)
        if node.op in (*PREDICATES, Op.BOTH):
            self._predicate(node)
        elif node.op is Op.PACK:
            x, top = self.within(node.args[0], Need.CANONICAL), self.flags[node.args[1]]
            self.integers[node] = pack(self.engine, x.number, top.word)
        elif node.kind is Kind.BIT:
            self.record_flag(node, self._bit(node))
        elif node.kind is Kind.INTEGER:
            self.integers[node] = self._masked(node)
        elif node.op is Op.CONSTANT:
            self.elements[node] = Element(self.field.naturals.constant(node.value), str(node.value))
        elif node.op is Op.LOOKUP:
            self._look_up(node, node.index, node.entries)
        elif node.by_round:
            self._look_up(node, (), (node,))
        elif node.op is Op.TO_FIELD:
            self.record(node, self.integers[node.args[0]], None)
        else:
            need = self._need(node)
            number = self._arithmetic(node, need)
            self.engine.at(node.name)
            self.record(node, self.field.reduce(number, need), self.formula(node))

    def _is_only_tabled(self, node: Node) -> bool:
        """Whether it is only an entry in tables of constants, which are stored whole."""
        users = self._users[node]
        is_tabled = all(user.op is Op.LOOKUP and all(map(is_constant, user.entries)) for user in users)
        return is_tabled and node not in self.wanted

    def _look_up(self, node: Node, index: Sequence[Node], entries: Sequence[Node]) -> None:
        elements = []
        if all(map(is_constant, entries)):
            table = self.scanner.stored(entries, rounds_of(entries, self.rounds))
        else:
            elements = [self.within(entry, Need.NARROW) for entry in entries]
            table = [each.number for each in elements]
        self.record(node, self.scanner.scan([self.flags[bit].word for bit in index], table), None)
        self.record_look_up(self.elements[node].name, index, [each.name for each in elements])

    def _need(self, node: Node) -> Need:
        """Reduce once, where the value is made: as far as its strictest user needs, or the plan says."""
        need = self.wanted.get(node, Need.LAZY)
        for user in self._users[node]:
            if user.op in (Op.INVERT, Op.PACK, *PREDICATES):
                return Need.CANONICAL
            if user.op in (Op.MUL, Op.SELECT) or node in self._entries:
                need = min(need, Need.NARROW)
        if need is Need.LAZY and self.choices.pick("carry", ("lazy", "eager")) == "eager":
            return Need.NARROW
        return need

    def _arithmetic(self, node: Node, need: Need) -> Natural:
        field = self.field
        if node.op is Op.INVERT:
            x, inversion = self.within(node.args[0], Need.CANONICAL), Inversion(field)
            self.facts.divsteps[self.formula(node)] = inversion.trace
            return inversion.invert(x.number)
        operand_need = Need.NARROW if node.op is Op.MUL else Need.LAZY
        a, b = (self.within(arg, operand_need).number for arg in node.args[-2:])
        match node.op:
            case Op.ADD:
                return field.add(a, b, need)
            case Op.SUB:
                return field.subtract(a, b, need)
            case Op.MUL:
                return field.multiply(a, b)
        return field.select(self.flags[node.args[0]].word, a, b)

    def _masked(self, node: Node) -> Natural:
        a, neutral = self.integers[node.args[0]], WORD_MASK if node.op is Op.AND else 0
        words = tuple(
            word if mask == neutral else self.engine.bitwise(node.op.name.lower(), word, mask)
            for word, mask in zip(
                self.field.naturals.padded(a, SIZE), words_of(node.value, SIZE), strict=True
            )
        )
        most = min(a.max, node.value) if node.op is Op.AND else 2 ** a.max.bit_length() - 1 | node.value
        return self.field.naturals.bounded(words, most)

    def _predicate(self, node: Node) -> None:
        if node.op is Op.BOTH:
            word = self.engine.bitwise("and", *(self.flags[arg].word for arg in node.args))
        else:
            word = PREDICATES[node.op](self.engine, self.within(node.args[0], Need.CANONICAL).number)
        self.record_flag(node, word)
        self.facts.predicates[self.flags[node].name] = self.formula(node)

    def _bit(self, node: Node) -> Value:
        engine = self.engine
        match node.op:
            case Op.CONSTANT:
                return self.builder.constant(-node.value)
            case Op.XOR:
                return engine.bitwise("xor", *(self.flags[arg].word for arg in node.args))
            case Op.BIT:
                index, bit = divmod(node.value, WORD_BITS)
                word = self.field.naturals.padded(self.integers[node.args[0]], SIZE)[index]
                return engine.signed_field(word, bit, 1)
        counter, rounds = self.rounds[node.args[1]]
        last = node.scale * rounds[-1] + node.value
        if node.scale > 1:
            counter = engine.times(counter, self.builder.constant(node.scale))
        if rounds.step < 0:
            return engine.bit_at(self._arrays[node.args[0]], engine.plus(counter, last))
        [position], _ = engine.subtract([self.builder.constant(last)], [counter])
        return engine.bit_at(self._arrays[node.args[0]], position)

    def put_on_stack(self, node: Node) -> None:
        """Store an integer where a loop can index it."""
        if node not in self._arrays:
            self.builder.note = node.name
            store = self.engine.isa.stores[Bank.WORD]
            words = self.field.naturals.padded(self.integers[node], SIZE)
            self._arrays[node] = self.builder.on_stack(store, words, WORD_BYTES, WORD_BYTES)
