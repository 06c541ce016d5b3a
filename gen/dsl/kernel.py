"""Turns a formula into a kernel: a traced graph with a signature and named values."""

from __future__ import annotations

import dis
import inspect
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from forge25519.gen.dsl.evaluate import evaluate
from forge25519.gen.dsl.graph import Kind, Node, Op, P, gather
from forge25519.gen.dsl.limits import check_size
from forge25519.gen.dsl.results import Packed, Returning, returned_word
from forge25519.gen.dsl.values import ALL_BITS, U256, Fe, Traced, Tracing, tracing


@dataclass(frozen=True)
class AtMost:
    """The caller's promise about an argument: `Annotated[Fe, AtMost(P)]`."""

    maximum: int
    by_value: bool = False
    as_bytes: bool = False

    def __post_init__(self) -> None:
        bits = 64 if self.by_value else 256
        if not isinstance(self.maximum, int) or not 0 < self.maximum < 2**bits:
            raise ValueError(f"AtMost takes an integer from 1 to 2**{bits} - 1")


Reduced = Annotated[Fe, AtMost(P - 1)]
Word = Annotated[Fe, AtMost(2**64 - 1, by_value=True)]
Bytes = Annotated[U256, AtMost(ALL_BITS, as_bytes=True)]


@dataclass(frozen=True)
class Parameter:
    """An input: one word passed by value, or four words, the `place`th number behind its pointer."""

    node: Node
    bound: AtMost
    place: int = 0
    array: str = ""  # the argument's name, if it holds several numbers


@dataclass(frozen=True)
class Kernel:
    """A traced formula. Call it with integers to evaluate it, or from another formula to inline it."""

    name: str
    summary: str
    parameters: tuple[Parameter, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[Node, ...]
    formula: Callable[..., Any] | None = field(default=None, compare=False)
    returned: Node | None = None  # the C function's return value, as an unsigned word
    is_signed: bool = False
    items: int = 1  # that one call works on

    def __getstate__(self) -> dict[str, object]:
        """Other processes get the graph alone, so they never run the user's Python."""
        return vars(self) | {"formula": None}

    @property
    def arguments(self) -> dict[str, list[Parameter]]:
        """The inputs that each argument of the C function holds."""
        groups = itertools.groupby(self.parameters, key=lambda each: each.array or each.node.name)
        return {name: list(parameters) for name, parameters in groups}

    def __call__(self, *arguments: Any) -> Any:
        # Even on constants: a tuple of integers would take `+` and `*` as a tuple does.
        if self.formula and tracing.get(None):
            return self.formula(*(Fe.of(each) if isinstance(each, int) else each for each in arguments))
        values = self._values(arguments)
        return tuple(values[node] % P if node.kind is Kind.FIELD else values[node] for node in self.outputs)

    @property
    def is_packed(self) -> bool:
        """Whether every result is packed, which makes the output an array of bytes."""
        return all(node.op is Op.PACK for node in self.outputs)

    def returns(self, *arguments: Any) -> int | None:
        """What the C function returns for these integers, if anything."""
        if not self.returned:
            return None
        word = self._values(arguments)[self.returned]
        return word - 2**64 * (self.is_signed and word >> 63)

    def _values(self, arguments: Sequence[Any]) -> dict[Node, int]:
        numbers = flattened(arguments)
        if len(numbers) != len(self.parameters) or not all(isinstance(each, int) for each in numbers):
            names = ", ".join(each.node.name for each in self.parameters)
            raise TypeError(f"outside a formula, {self.name} takes an integer for each of {names}")
        values = dict(zip((each.node for each in self.parameters), numbers, strict=True))
        evaluate(self.nodes, values)
        return values


class ResultError(TypeError):
    """A mistake in what a formula returned. Its frame is gone by then, so this keeps the place."""

    def __init__(self, message: str, formula: Callable[..., object]) -> None:
        super().__init__(message)
        code = getattr(formula, "__code__", None)
        steps = dis.get_instructions(code) if code else ()
        returns = {s.positions.lineno for s in steps if s.opname.startswith("RETURN") and s.positions}
        self.place = (code.co_filename, returns.pop()) if code and len(returns) == 1 else None


def flattened(value: Any) -> list[Any]:
    """The items of nested tuples and lists, in order."""
    return [x for each in value for x in flattened(each)] if isinstance(value, tuple | list) else [value]


def kernel(formula: Callable[..., object]) -> Kernel:
    """Trace a function whose arguments are annotated Fe, Reduced, Word, U256 or a NamedTuple of those."""
    if isinstance(formula, Kernel):
        raise TypeError(f"{formula.name} is a kernel already; write @kernel once, just above the function")
    annotations = get_type_hints(formula, include_extras=True)
    names = inspect.signature(formula).parameters
    if any(each.kind > each.POSITIONAL_OR_KEYWORD for each in names.values()):
        raise TypeError(f"{formula.__name__} must name each argument; C has no *args or keywords")
    arguments = [_argument(i, name, annotations.get(name, Fe)) for i, name in enumerate(names)]
    parameters = tuple(parameter for _, held in arguments for parameter in held)
    outer = tracing.set(Tracing())
    try:
        result = formula(*(value for value, _ in arguments))
    finally:
        tracing.reset(outer)
    if result is None:
        raise TypeError(f"{formula.__name__} returns nothing; return a field element or a tuple of them")
    try:
        outputs, returned, is_signed = _results(result)
    except TypeError as error:
        raise ResultError(f"in what {formula.__name__} returns: {error}", formula) from error
    nodes, escaped = gather((*(p.node for p in parameters), *outputs, *filter(None, [returned])), None)
    if escaped:
        raise TypeError("a value computed inside a loop is used after it; return it as part of the state")
    if sum(node.op is Op.INPUT for node in nodes) > len(parameters):
        raise TypeError(f"{formula.__name__} uses a value from another kernel; pass it as an argument")
    check_size(formula.__name__, nodes, len(outputs))
    _name_nodes(nodes)
    summary = (inspect.getdoc(formula) or "").encode(errors="replace").decode()  # JSON has no lone surrogates
    return Kernel(formula.__name__, summary, parameters, nodes, outputs, formula, returned, is_signed)


def _results(result: object) -> tuple[tuple[Node, ...], Node | None, bool]:
    """The outputs, the return value, and whether that is signed."""
    returned, is_signed = None, False
    if isinstance(result, Returning):
        result, (returned, is_signed) = result.results, returned_word(result.value)
    outputs = tuple((each if isinstance(each, Packed) else Fe.of(each)).node for each in flattened(result))
    if not outputs:
        raise TypeError("it must return at least one field element")
    return outputs, returned, is_signed


def _argument(position: int, name: str, annotation: Any) -> tuple[object, list[Parameter]]:
    """What the formula is given for one argument, and the inputs in that."""

    def traced(parameter: Parameter) -> Traced:
        return (Fe if parameter.node.kind is Kind.FIELD else U256)(parameter.node)

    if not (isinstance(annotation, type) and hasattr(annotation, "_fields")):
        fault = f"argument {name} must be annotated Fe, Reduced, Word, U256, Bytes or a NamedTuple"
        parameter = _parameter(position, name, annotation, fault)
        return traced(parameter), [parameter]
    fault = f"the fields of argument {name} must be annotated Fe, Reduced or U256"
    parameters = [
        replace(_parameter(position, f"{name}_{part}", kind, fault), place=place, array=name)
        for place, (part, kind) in enumerate(get_type_hints(annotation, include_extras=True).items())
    ]
    if not parameters or any(parameter.bound.by_value for parameter in parameters):
        raise TypeError(fault)
    return annotation(*map(traced, parameters)), parameters


def _parameter(position: int, name: str, annotation: object, fault: str) -> Parameter:
    is_annotated = get_origin(annotation) is Annotated
    base, bound, *_ = get_args(annotation) if is_annotated else (annotation, AtMost(ALL_BITS))
    if base not in (Fe, U256) or not isinstance(bound, AtMost):
        raise TypeError(fault)
    return Parameter(
        Node(Op.INPUT, Kind.FIELD if base is Fe else Kind.INTEGER, (), position, name=name), bound
    )


def scopes_of(nodes: Sequence[Node]) -> Iterator[Sequence[Node]]:
    """These nodes, then the body of each loop among them, however deep."""
    yield nodes
    for node in nodes:
        if node.loop:
            yield from scopes_of(node.loop.body)


def _name_nodes(nodes: Sequence[Node]) -> None:
    """Name each node after the variable that held it, uniquely within its loop."""
    scopes = list(scopes_of(nodes))
    for frame in dict.fromkeys(node.frame for node in itertools.chain(*scopes) if node.frame):
        for name, value in frame.f_locals.items():
            if isinstance(value, Traced) and value.node.frame is frame and not value.node.name:
                value.node.name = name
    for scope in scopes:
        taken: Counter[str] = Counter()
        for node in scope:
            stem = node.name = node.name or (node.loop.name if node.loop else node.op.name.lower())
            while taken[node.name]:
                taken[stem] += 1
                node.name = f"{stem}_{taken[stem]}"
            taken[node.name] = 1
            node.frame = None
