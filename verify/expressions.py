"""What a specification's values mean: a graph in which equal expressions are one node.

Nothing is ever multiplied out, so its size is that of the specification with its loops unrolled.
"""

import ast
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from forge25519.verify import rfc7748
from forge25519.verify.field import P

INTEGER_BITS = 256
SYNTAX = (
    "use names, integers, + - *, inv(x), ite(bit, x, y), k & mask, k | mask, k[position], "
    "table[position], lookup([bits], [entries]), is_zero(x), is_odd(x), both(bit, bit) and ^ on bits"
)
COMPUTED = ""  # in a Parity, as if an input whose bit n is the answer of node n
PREDICATES: dict[str, Callable[[int], int]] = {"is_zero": lambda x: int(x == 0), "is_odd": lambda x: x % 2}
_OPERATIONS: dict[str, Callable[..., int]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "inv": rfc7748.invert,
}


@dataclass(frozen=True)
class Element:
    """A field element: a node of the graph."""

    node: int


@dataclass(frozen=True)
class Parity:
    """A bit: the exclusive or of a constant and of some bits of the inputs, as (input, position).

    The bit (COMPUTED, n) is node n: one of the PREDICATES of an element, or "both" of two parities.
    """

    constant: int
    bits: frozenset[tuple[str, int]] = frozenset()

    def __xor__(self, other: "Parity") -> "Parity":
        return Parity(self.constant ^ other.constant, self.bits ^ other.bits)

    def at(self, inputs: Mapping[str, int]) -> int:
        return (self.constant + sum(inputs[name] >> position & 1 for name, position in self.bits)) % 2


@dataclass(frozen=True)
class Masked:
    """The integer input & keep | ones. The two masks share no bit."""

    input: str
    keep: int
    ones: int = 0

    def masked(self, keep: int, ones: int) -> "Masked":
        return Masked(self.input, self.keep & keep & ~ones, self.ones & keep | ones)

    def bit(self, position: int) -> Parity:
        if self.keep >> position & 1:
            return Parity(0, frozenset({(self.input, position)}))
        return Parity(self.ones >> position & 1)


# An int is a constant or a loop's counter, and a tuple is a table of constants.
Expression: TypeAlias = int | Element | Parity | Masked | tuple[int, ...]


class Graph:
    """Each node is an operation, what it is fixed by, and earlier nodes."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, Any, tuple[int, ...]], int] = {}
        self._constants: dict[Element, int] = {}

    @property
    def nodes(self) -> list[tuple[str, Any, tuple[int, ...]]]:
        """Every node so far, by number."""
        return list(self._numbers)

    def read(self, tree: ast.expr, names: Mapping[str, Expression]) -> Expression:
        """The meaning of an expression. Raises ValueError if it has none."""
        match tree:
            case ast.Name(name):
                if name not in names:
                    raise ValueError(f"{name} is not defined")
                return names[name]
            case ast.Constant(int(value)):
                return value
            case ast.UnaryOp(ast.USub(), operand):
                return self._apply("Sub", 0, self.read(operand, names))
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() as op, right):
                return self._apply(type(op).__name__, self.read(left, names), self.read(right, names))
            case ast.Call(ast.Name("inv"), [operand], []):
                return self._apply("inv", self.read(operand, names))
            case ast.Call(ast.Name("ite"), [condition, if_set, if_clear], []):
                bit = as_bit(self.read(condition, names))
                a, b = (self.element(self.read(each, names)) for each in (if_set, if_clear))
                if a == b or not bit.bits:
                    return a if bit.constant else b
                return self._node("ite", bit, a, b)
            case ast.Call(ast.Name("lookup"), [ast.List(index), ast.List(entries)], []):
                bits = [as_bit(self.read(each, names)) for each in index]
                return self.look_up(bits, [self.read(each, names) for each in entries])
            case ast.Call(ast.Name(name), [operand], []) if name in PREDICATES:
                return self.ask(name, self.read(operand, names))
            case ast.Call(ast.Name("both"), [left, right], []):
                return self.ask("both", self.read(left, names), self.read(right, names))
            case ast.BinOp(left, ast.BitXor(), right):
                return as_bit(self.read(left, names)) ^ as_bit(self.read(right, names))
            case ast.BinOp(left, ast.BitAnd() | ast.BitOr() as op, ast.Constant(int(mask))):
                integer, mask = _integer(self.read(left, names)), mask % 2**INTEGER_BITS
                return integer.masked(mask, 0) if isinstance(op, ast.BitAnd) else integer.masked(-1, mask)
            case ast.Subscript(ast.Name(name), position) if isinstance(table := names.get(name), tuple):
                if not 0 <= (at := _position(position, names)) < len(table):
                    raise ValueError(f"there is no constant {at} in {name}")
                return table[at]
            case ast.Subscript(value, position):
                if not 0 <= (at := _position(position, names)) < INTEGER_BITS:
                    raise ValueError(f"there is no bit {at}")
                return _integer(self.read(value, names)).bit(at)
        raise ValueError(f"column {tree.col_offset + 1} has something not allowed; {SYNTAX}")

    def element(self, meaning: Expression) -> Element:
        """The meaning as a field element."""
        match meaning:
            case Element():
                return meaning
            case Masked(keep=0):
                return self.element(meaning.ones)
            case Masked():
                return self._node("input", meaning)
            case int():
                self._constants[constant := self._node("constant", meaning % P)] = meaning % P
                return constant
            case tuple():
                raise ValueError("a table is used as a field element; index it")
        raise ValueError("a bit is used as a field element; choose by it with ite(bit, x, y)")

    def look_up(self, index: Sequence[Parity], entries: Sequence[Expression]) -> Element:
        """The entry whose number has these bits, lowest first."""
        if len(entries) != 2 ** len(index):
            raise ValueError(f"{len(index)} index bits need {2 ** len(index)} entries, not {len(entries)}")
        if not index:
            return self.element(entries[0])
        return self._node("lookup", tuple(index), *map(self.element, entries))

    def ask(self, question: str, *operands: Expression) -> Parity:
        """One of the PREDICATES of an element, or "both" of two bits."""
        if question == "both":
            a, b = sorted(map(as_bit, operands), key=lambda bit: (sorted(bit.bits), bit.constant))
            if not a.bits:
                return b if a.constant else a
            answer = self._node(question, (a, b))
        else:
            [x] = map(self.element, operands)
            if (constant := self.constant(x)) is not None:
                return Parity(PREDICATES[question](constant))
            answer = self._node(question, None, x)
        return Parity(0, frozenset({(COMPUTED, answer.node)}))

    def constant(self, element: Element) -> int | None:
        return self._constants.get(element)

    def evaluate(self, elements: Sequence[Element | Parity], inputs: Mapping[str, int]) -> list[int]:
        """The reduced values of some nodes, or the values of bits."""
        values: list[int] = []
        inputs = {**inputs, COMPUTED: 0}
        for op, fixed, nodes in self._numbers:
            operands = [values[node] for node in nodes]
            match op:
                case "constant":
                    values.append(fixed)
                case "input":
                    values.append((inputs[fixed.input] & fixed.keep | fixed.ones) % P)
                case "ite":
                    values.append(operands[0] if fixed.at(inputs) else operands[1])
                case "lookup":
                    values.append(operands[sum(bit.at(inputs) << n for n, bit in enumerate(fixed))])
                case "is_zero" | "is_odd" | "both":
                    values.append(PREDICATES[op](*operands) if operands else min(b.at(inputs) for b in fixed))
                    inputs[COMPUTED] |= values[-1] << len(values) - 1
                case _:
                    values.append(_OPERATIONS[op](*operands) % P)
        return [each.at(inputs) if isinstance(each, Parity) else values[each.node] for each in elements]

    def _apply(self, op: str, *operands: Expression) -> Element:
        elements = [self.element(operand) for operand in operands]
        if op in ("Add", "Mult"):
            elements.sort(key=lambda element: element.node)
        return self._node(op, None, *elements)

    def _node(self, op: str, fixed: object, *operands: Element) -> Element:
        key = op, fixed, tuple(operand.node for operand in operands)
        return Element(self._numbers.setdefault(key, len(self._numbers)))


def as_bit(meaning: Expression) -> Parity:
    if isinstance(meaning, int) and meaning in (0, 1):
        return Parity(meaning)
    if not isinstance(meaning, Parity):
        raise ValueError("a bit is needed, such as k[0], 0 or 1")
    return meaning


def _integer(meaning: Expression) -> Masked:
    if not isinstance(meaning, Masked):
        raise ValueError("only an input can be masked or indexed")
    return meaning


def _position(tree: ast.expr, names: Mapping[str, Expression]) -> int:
    match tree:
        case ast.Constant(int(value)):
            return value
        case ast.Name(name) if isinstance(counter := names.get(name), int):
            return counter
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() as op, right):
            return _OPERATIONS[type(op).__name__](_position(left, names), _position(right, names))
    raise ValueError("a position is made of integers and loop counters, with + - *")
