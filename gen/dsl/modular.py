"""Formulas modulo a number other than p. Only built-in routines use them: no specification file says so."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from forge25519.gen.dsl.graph import Node, Op
from forge25519.gen.dsl.kernel import AtMost, Kernel, kernel
from forge25519.gen.dsl.values import ALL_BITS, Fe

_WORDS = AtMost(2**61 - 1, by_value=True)  # no longer array fits in memory

Integer = Annotated[Fe, AtMost(ALL_BITS)]
Length = Annotated[Fe, _WORDS]  # public: how many words the next argument has


@dataclass(frozen=True, kw_only=True)
class ModularKernel(Kernel):
    """Sums and products of integers, and one fully reduced result."""

    modulus: int
    modulus_name: str

    def __call__(self, *arguments: Any) -> tuple[int]:
        if not all(isinstance(each, int) for each in arguments):
            raise TypeError(f"{self.name} works modulo {self.modulus_name}, so a formula cannot call it")
        values: dict[Node, int] = dict(zip((each.node for each in self.parameters), arguments, strict=True))
        if has_length(self):
            values[self.outputs[0]] %= 2 ** (64 * arguments[0])
        for node in self.nodes:
            if node.args:
                a, b = (values[arg] for arg in node.args)
                values[node] = a * b if node.op is Op.MUL else a + b
        return (values[self.outputs[0]] % self.modulus,)


def has_length(traced: Kernel) -> bool:
    """Whether the arguments are a length and a number of that many words."""
    return isinstance(traced, ModularKernel) and traced.parameters[0].bound == _WORDS


def modulo(modulus: int, name: str) -> Callable[[Callable[..., Fe]], ModularKernel]:
    """Trace a function of `Integer`s, or one that returns the `Integer` after its `Length`."""

    def trace(formula: Callable[..., Fe]) -> ModularKernel:
        traced = ModularKernel(**vars(kernel(formula)), modulus=modulus, modulus_name=name)
        if len(traced.outputs) > 1 or any(n.op not in (Op.INPUT, Op.ADD, Op.MUL) for n in traced.nodes):
            raise TypeError(f"{traced.name} must return one sum or product of its arguments")
        if any(each.bound.by_value for each in traced.parameters) and not (
            has_length(traced) and tuple(each.node for each in traced.parameters[1:]) == traced.outputs
        ):
            raise TypeError(f"{traced.name} must take a Length and an Integer, and return that Integer")
        return traced

    return trace
