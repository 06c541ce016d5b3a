"""A specification file: named steps and counted loops. It is parsed with Python's grammar, never executed."""

from __future__ import annotations

import ast
import hashlib
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag

from forge25519.verify.errors import InputError
from forge25519.verify.expressions import SYNTAX, Element, Expression, Graph, Masked, Parity, as_bit
from forge25519.verify.field import WORD_MAX, Layout, P, saturated
from forge25519.verify.formulas import MAX_LENGTH
from forge25519.verify.hints import Name, Number, Strict, parse_record
from forge25519.verify.objects import read_limited

SUFFIX = ".spec.json"
MAX_ARGUMENTS = 64
MAX_STEPS = 200_000  # with the loops unrolled

Text = Annotated[str, Field(max_length=MAX_LENGTH)]
Step = Annotated[
    Annotated[Text, Tag("text")] | Annotated["_Loop", Tag("loop")],
    Discriminator(lambda step: "text" if isinstance(step, str) else "loop"),
]


class Input(Strict):
    """Four words behind a pointer, or one word instead. With a `place`, they follow the last input's."""

    name: Name
    max: Number | None = None
    by_value: bool = False
    place: int = 0

    @property
    def layout(self) -> Layout:
        return Layout.of(64, [WORD_MAX], self.max) if self.by_value else saturated(self.max or 2**256 - 1)


class _Loop(Strict):
    """The counter runs from `first` to `last`, up or down. Each state has a first value and a next one."""

    counter: Name
    first: int
    last: int
    state: dict[Name, tuple[Text, Text]]
    steps: tuple[Step, ...]


class _File(Strict):
    version: Literal[1, 2]
    inputs: Annotated[tuple[Input, ...], Field(max_length=MAX_ARGUMENTS)]
    steps: tuple[Step, ...] = ()
    outputs: Annotated[tuple[Text, ...], Field(min_length=1, max_length=MAX_ARGUMENTS)]
    top_bits: dict[int, Text] = Field(default_factory=dict)  # bit 255 of the outputs with these numbers
    returns: Text | None = None
    tables: dict[Name, tuple[Number, ...]] = Field(default_factory=dict)
    items: Literal[1, 8] = 1  # that one call works on, each as the rest of the file says


@dataclass(frozen=True)
class Specification:
    """`states` has each loop's state at the top of each round and after the last, in the order of a run."""

    title: str
    inputs: tuple[Input, ...]
    graph: Graph
    integers: dict[str, Masked]
    states: list[dict[str, Expression]]
    outputs: list[Element]
    top_bits: dict[int, Parity]
    returned: Element | None
    items: int = 1

    def evaluate(self, inputs: Mapping[str, int]) -> list[int]:
        """Each output with its top bit, then the return value if there is one."""
        results = [*self.outputs, *filter(None, [self.returned])]
        values = self.graph.evaluate([*results, *self.top_bits.values()], inputs)
        for at in reversed(self.top_bits):
            bit = values.pop()
            values[at] += bit << P.bit_length()
        return values


def specification_path(source: Path) -> Path:
    return source.with_name(source.stem + SUFFIX)


def load_specification(path: Path) -> Specification:
    """Read a file and unroll it. Raises InputError."""
    data = read_limited(path)
    file = parse_record(path, data, _File)
    integers = {
        each.name: Masked(each.name, 2 ** each.layout.maximum.bit_length() - 1) for each in file.inputs
    }
    if len(integers) < len(file.inputs):
        raise InputError(f"{path}: at inputs: each needs a name of its own")
    for before, each in pairwise((None, *file.inputs)):
        follows = (
            before and each and each.place == before.place + 1 and not (before.by_value or each.by_value)
        )
        if each and each.place and not follows:
            raise InputError(f"{path}: at inputs: {each.name} must come right after the place before its own")
    if file.items > 1 and any(each.by_value for each in file.inputs):
        raise InputError(f"{path}: at inputs: with several items, none can be by_value")
    if not set(file.top_bits) <= set(range(len(file.outputs))):
        raise InputError(f"{path}: at top_bits: each key must be the number of an output, from 0")
    reader, names = _Reader(), ChainMap[str, Expression]({**file.tables, **integers})
    try:
        reader.run(file.steps, names)
        outputs = [reader.graph.element(reader.read(text, names)) for text in file.outputs]
        top_bits = {at: as_bit(reader.read(text, names)) for at, text in file.top_bits.items()}
        returned = None if file.returns is None else reader.graph.element(reader.read(file.returns, names))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = str(error) if type(error) is ValueError else f"it cannot be parsed; {SYNTAX}"
        raise InputError(f"{path}: at {reader.text[:80]!r}: {reason}") from error
    title = f"{path.name} (sha256 {hashlib.sha256(data).hexdigest()})"
    return Specification(
        title, file.inputs, reader.graph, integers, reader.states, outputs, top_bits, returned, file.items
    )


class _Reader:
    def __init__(self) -> None:
        self.graph, self.text = Graph(), ""
        self.states: list[dict[str, Expression]] = []
        self._parse = cache(lambda text: ast.parse(text.strip(), mode="eval").body)
        self._work = 0

    def read(self, text: str, names: ChainMap[str, Expression]) -> Expression:
        self.text = text
        self._spend(1 + len(text) // 100)
        return self.graph.read(self._parse(text), names)

    def run(self, steps: Sequence[str | _Loop], names: ChainMap[str, Expression]) -> None:
        for step in steps:
            if isinstance(step, _Loop):
                self._repeat(step, names)
                continue
            self.text, (name, _, value) = step, step.partition("=")
            if not name.strip().isidentifier() or not value:
                raise ValueError("a step is NAME = EXPRESSION")
            names[name.strip()] = self.read(value, names)

    def _repeat(self, loop: _Loop, names: ChainMap[str, Expression]) -> None:
        """Names made inside the loop stay there, and afterwards the state has its last values."""
        self.states.append({name: self.read(first, names) for name, (first, _) in loop.state.items()})
        state, direction = self.states[-1], 1 if loop.first <= loop.last else -1
        for t in range(loop.first, loop.last + direction, direction):
            self._spend(1)
            inside = names.new_child({**state, loop.counter: t})
            self.run(loop.steps, inside)
            state = {name: self.read(following, inside) for name, (_, following) in loop.state.items()}
            self.states.append(state)
        names.update(state)

    def _spend(self, steps: int) -> None:
        self._work += steps
        if self._work > MAX_STEPS:
            raise ValueError(f"with its loops unrolled, it has more than the limit of {MAX_STEPS:,} steps")
