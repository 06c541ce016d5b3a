"""Formulas over field elements. They are parsed with Python's grammar and never executed."""

import ast
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from forge25519.verify.errors import InputError
from forge25519.verify.field import P
from forge25519.verify.report import Undecided

MAX_LENGTH = 20_000
MAX_DEPTH = 200
MAX_PRODUCT_SIZE = 50_000
ARITIES = {"ite": 3, "inv": 1}
SYNTAX = "use names, integers, + - *, ** by an integer, inv(x), and ite(bit, x, y) with ^ on bits"

Element = TypeVar("Element")


@dataclass(frozen=True)
class Formula:
    text: str
    tree: ast.expr = field(compare=False)

    def __str__(self) -> str:
        return self.text

    @property
    def names(self) -> list[str]:
        """Every variable, in alphabetical order."""
        functions = [node.func for node in ast.walk(self.tree) if isinstance(node, ast.Call)]
        variables = (node for node in ast.walk(self.tree) if isinstance(node, ast.Name))
        return sorted({node.id for node in variables if node not in functions})

    @property
    def inverted(self) -> str | None:
        """x, if the whole formula is inv(x)."""
        match self.tree:
            case ast.Call(ast.Name("inv"), [ast.Name(name)]):
                return name
        return None

    def given(self, bit: Callable[[str], int]) -> "Formula":
        """The formula with every `ite` decided."""
        tree = _decided(self.tree, bit)
        return Formula(ast.unparse(tree), tree)

    def evaluate(
        self,
        values: Mapping[str, Element],
        lift: Callable[[int], Element],
        invert: Callable[[Element], Element] | None = None,
        modulus: int = P,
    ) -> Element:
        """Compute in any ring over the integers modulo `modulus`, whose constants `lift` makes."""

        def visit(node: ast.expr) -> Any:
            match node:
                case ast.Name(name):
                    return values[name]
                case ast.Constant(int(value)):
                    return lift(value % modulus)
                case ast.UnaryOp(ast.USub(), operand):
                    return -visit(operand)
                case ast.BinOp(base, ast.Pow(), ast.Constant(int(exponent))):
                    power, factor = lift(1), visit(base)
                    for digit in f"{exponent:b}":
                        power = _multiply(power, power, modulus)
                        power = _multiply(power, factor, modulus) if digit == "1" else power
                    return power
                case ast.BinOp(left, ast.Mult(), right):
                    return _multiply(visit(left), visit(right), modulus)
                case ast.BinOp(left, op, right) if type(op) in _SUMS:
                    return _SUMS[type(op)](visit(left), visit(right))
                case ast.Call(ast.Name("inv"), [operand]) if invert:
                    return invert(visit(operand))
            raise Undecided(f"{ast.unparse(node)} needs a hint of its own")

        result: Element = visit(self.tree)
        return result


def parse_formulas(text: str) -> tuple[Formula, ...]:
    """Parse one formula, or several with commas between them."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"a formula is longer than the limit of {MAX_LENGTH:,} characters")
    try:
        tree = ast.parse(" ".join(text.split()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"cannot parse the formula {text[:80]!r}; {SYNTAX}") from error
    trees = tree.elts if isinstance(tree, ast.Tuple) and tree.elts else [tree]
    for each in trees:
        _check(each, 0, is_bit=False)
    return tuple(Formula(ast.unparse(each), each) for each in trees)


def parse_formula(text: str) -> Formula:
    formula, *others = parse_formulas(text)
    if others:
        raise InputError(f"{text[:80]!r} is several formulas; give one")
    return formula


def _check(node: ast.expr, depth: int, is_bit: bool) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"a formula nests deeper than the limit of {MAX_DEPTH} operations")
    children: list[tuple[ast.expr, bool]]
    match node:
        case ast.Name():
            children = []
        case ast.Constant(value) if type(value) is int and value.bit_length() <= (1 if is_bit else 8192):
            children = []
        case ast.BinOp(left, ast.BitXor(), right) if is_bit:
            children = [(left, True), (right, True)]
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right) if not is_bit:
            children = [(left, False), (right, False)]
        case ast.BinOp(base, ast.Pow(), ast.Constant() as exponent) if not is_bit:
            children = [(base, False), (exponent, False)]
        case ast.UnaryOp(ast.USub(), operand) if not is_bit:
            children = [(operand, False)]
        case ast.Call(ast.Name(name), args, []) if ARITIES.get(name) == len(args) and not is_bit:
            children = [(arg, name == "ite" and at == 0) for at, arg in enumerate(args)]
        case _:
            raise InputError(f"a formula has something not allowed at column {node.col_offset + 1}; {SYNTAX}")
    for child, child_is_bit in children:
        _check(child, depth + 1, child_is_bit)


def _decided(node: ast.expr, bit: Callable[[str], int]) -> ast.expr:
    def truth(condition: ast.expr) -> int:
        names = sum(bit(each.id) for each in ast.walk(condition) if isinstance(each, ast.Name))
        ones = sum(each.value == 1 for each in ast.walk(condition) if isinstance(each, ast.Constant))
        return (names + ones) % 2

    match node:
        case ast.Call(ast.Name("ite"), [condition, if_set, if_clear]):
            return _decided(if_set if truth(condition) else if_clear, bit)
        case ast.Call(function, args):
            return ast.Call(function, [_decided(arg, bit) for arg in args], [])
        case ast.BinOp(left, op, right):
            return ast.BinOp(_decided(left, bit), op, _decided(right, bit))
        case ast.UnaryOp(sign, operand):
            return ast.UnaryOp(sign, _decided(operand, bit))
    return node


def _multiply(a: Any, b: Any, modulus: int) -> Any:
    if isinstance(a, int):
        return a * b % modulus
    if a.size * b.size > MAX_PRODUCT_SIZE:
        raise Undecided("a formula is too large to expand; give hints that split it up")
    return a * b


_SUMS: dict[type, Callable[[Any, Any], Any]] = {ast.Add: operator.add, ast.Sub: operator.sub}
