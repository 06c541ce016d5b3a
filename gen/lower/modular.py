"""Lowers a formula modulo L or 8L: one block, or for a number of any length, a loop over its words."""

from collections.abc import Sequence
from dataclasses import replace

from forge25519.gen.dsl.graph import Node, Op
from forge25519.gen.dsl.modular import ModularKernel, has_length
from forge25519.gen.fields import karatsuba
from forge25519.gen.fields.naturals import Natural, Naturals, Row
from forge25519.gen.fields.residues import Residues
from forge25519.gen.fields.saturated import SIZE, WRAP
from forge25519.gen.fields.words import Words
from forge25519.gen.ir import WORD_BITS, WORD_BYTES, Address, Bank, Block, Space, Value
from forge25519.gen.lower.facts import Fact, Facts, Induction

USUAL_LENGTH = 8  # words in a SHA-512 digest; blocks run, and cycles count, as in such a call
LOOP_REGISTERS = 12  # with more, saving them costs more than the spills that they avoid
WORD_SHIFT = WORD_BYTES.bit_length() - 1


def lower_modular(kernel: ModularKernel, engine: Words) -> Facts:
    """Emit the whole routine. Only a loop needs a hint."""
    walk = _Walk(kernel, engine)
    return walk.any_length() if has_length(kernel) else walk.straight()


def _words(space: Space, pointer: Value, first: int, count: int) -> tuple[Value, ...]:
    offsets = (WORD_BYTES * n for n in range(first, first + count))
    return tuple(Value(Bank.WORD, address=Address(space, pointer, offset)) for offset in offsets)


class _Walk:
    def __init__(self, kernel: ModularKernel, engine: Words) -> None:
        self.kernel, self.engine, self.builder = kernel, engine, engine.builder
        self.naturals = Naturals(engine)
        self.residues = Residues.of(self.naturals, kernel.modulus)
        self.has_spare_registers = len(engine.isa.registers[Bank.WORD]) > 2 * LOOP_REGISTERS
        self._registers: dict[Value, Value] = {}  # those that hold constants
        self._start_block("start", "From the arguments")
        self.output = self.builder.argument()
        self.arguments = {parameter.node: self.builder.argument() for parameter in kernel.parameters}

    def _start_block(self, label: str, title: str) -> Block:
        block = self.engine.start_block(label, title)
        block.is_aligned = False  # padding would run on every call
        return block

    def _store(self, number: Natural) -> None:
        self.builder.note = "result"
        self.engine.write(self.output, list(map(self.engine.load, self.naturals.padded(number, SIZE))))

    def straight(self) -> Facts:
        self._store(self.residues.reduce(self._number(self.kernel.outputs[0])))
        return Facts()

    def _number(self, node: Node) -> Natural:
        """The exact integer."""
        if node.op is Op.INPUT:
            return Natural(_words(Space.ARGUMENT, self.arguments[node], 0, SIZE), WRAP - 1)
        if node.op is Op.MUL:
            return self._product(node, self.naturals.zero)
        a, b = node.args
        if a.op is Op.MUL:
            return self._product(a, self._number(b))
        return self.naturals.add(self._number(a), self._number(b))

    def _product(self, node: Node, addend: Natural) -> Natural:
        a, b = map(self._number, node.args)
        self.engine.at(node.name)
        if levels := int(self.engine.choices.pick("karatsuba", karatsuba.LEVELS)):
            return self.naturals.add(karatsuba.multiply(self.naturals, a, b, levels), addend)
        rows = [Row(a.part(n, n + 1), b, n) for n in range(len(a.words))]
        total = self.naturals.accumulate(addend, rows, "multiply")
        return self.naturals.bounded(total.words, a.max * b.max + addend.max)

    def any_length(self) -> Facts:
        """Reduce the top four words, then append the others from the top down. Fewer are only copied."""
        engine, builder = self.engine, self.builder
        length, array = self.arguments.values()
        self.output.stays_in_register = self.has_spare_registers
        builder.note = "length"
        below, is_short = engine.count_down(length, SIZE)
        left, pointer = self._variables([below, array])
        start = engine.skip(is_short)

        residues = replace(self.residues, delta=self._kept(self.residues.delta))
        self._start_block("top", "The top four words")
        builder.note = "address"
        builder.block.copies[pointer] = lowest = engine.add_shifted(pointer, left, WORD_SHIFT)
        first = residues.start(Natural(_words(Space.ARRAY, lowest, 0, SIZE), WRAP - 1))
        remainder = replace(first, words=self._variables(first.words))
        top = self._skip_at_end(left)

        loop = self._loop(replace(residues, wrap=self._kept(residues.wrap)), remainder, left, pointer)

        top.target = self._start_block("finish", "Add the modulus to a negative remainder")
        self._store(residues.finish(remainder))
        finish = engine.skip()

        start.target = self._copy_short(left, pointer)
        finish.target = self._start_block("done", "Done")
        facts, state = Facts(), Fact("remainder", None, WORD_BITS, remainder.words, remainder.max, None)
        facts.induction = Induction(loop, state, least=SIZE + 1, left=1, stride=1, offset=residues.bias)
        return facts

    def _loop(self, residues: Residues, remainder: Natural, left: Value, pointer: Value) -> Block:
        """Append the `left` + 1 words below the pointer."""
        engine, builder = self.engine, self.builder
        engine.open_loop("next_word", "Append the next word down, and reduce.", USUAL_LENGTH - SIZE, [])
        engine.at("append")
        loop = builder.block
        loop.is_aligned = False
        bias = f"2^{residues.bias.bit_length() - 1}"
        loop.remarks.append(
            f"invariant: remainder = the words read + {bias} (mod {self.kernel.modulus_name})"
        )
        following = residues.append(remainder, *_words(Space.ARRAY, pointer, -1, 1))
        builder.note = "next word"
        updates = dict(zip(remainder.words, following.words, strict=True))
        engine.close_loop(left, updates | {pointer: engine.plus(pointer, -WORD_BYTES)})
        return loop

    def _kept(self, constant: Natural) -> Natural:
        """The constant, in registers from here on if there are enough."""
        if not self.has_spare_registers:
            return constant
        self._start_block("constants", "Constants that stay in registers")
        fresh = [word for word in constant.words if word not in self._registers]
        self._registers.update(zip(fresh, self._variables(fresh), strict=True))
        return replace(constant, words=tuple(self._registers[word] for word in constant.words))

    def _copy_short(self, below: Value, array: Value) -> Block:
        """The result for k = below + 4 < 4. Returns its first block."""
        builder, blocks = self.builder, self.builder.function.blocks
        first = self._start_block("short", "Fewer than four words are less than the modulus")
        builder.note = "length"
        words = self._variables([self.engine.zero] * (SIZE - 1))
        builder.block.copies[below], is_empty = self.engine.count_down(self.engine.plus(below, SIZE), 1)
        skips = [self.engine.skip(is_empty)]
        for n, word in enumerate(words):
            builder.note = self._start_block("copy", f"Word {n}").label
            builder.block.copies[word] = self.engine.load(*_words(Space.ARRAY, array, n, 1))
            if word is not words[-1]:
                skips.append(self._skip_at_end(below))
        store = self._start_block("copied", "Pad with zeros")
        self._store(Natural(words, 0))
        for block in skips:
            block.target = store
        for block in blocks[blocks.index(first) :]:
            block.runs = 0
        return first

    def _variables(self, first: Sequence[Value]) -> tuple[Value, ...]:
        """Registers that start as these values after this block."""
        variables = tuple(Value(Bank.WORD, stays_in_register=True) for _ in first)
        self.builder.block.copies.update(zip(variables, first, strict=True))
        return variables

    def _skip_at_end(self, counter: Value) -> Block:
        """End the block by counting down, with a jump if that ends below 0."""
        self.builder.note = "length"
        self.builder.block.copies[counter], is_below = self.engine.count_down(counter, 1)
        return self.engine.skip(is_below)
