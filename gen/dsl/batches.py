"""Kernels that work on eight items at once."""

from dataclasses import replace

from forge25519.gen.dsl.graph import Op
from forge25519.gen.dsl.kernel import Kernel, scopes_of
from forge25519.gen.dsl.kernel import kernel as traced

ITEMS = 8


def batched(kernel: Kernel) -> Kernel:
    """The kernel NAME_x8, for AVX-512 IFMA. Each word of an argument or a result becomes a row of eight."""
    if not isinstance(kernel, Kernel) or kernel.items > 1 or not kernel.formula:
        raise TypeError("batched() takes a kernel of one item; put @batched above @kernel")
    if any(node.op is Op.INVERT for nodes in scopes_of(kernel.nodes) for node in nodes):
        raise TypeError(
            f"{kernel.name} inverts, which a batch cannot; return the denominator for bignum_inv16_p25519"
        )
    if any(parameter.bound.by_value for parameter in kernel.parameters):
        raise TypeError(f"{kernel.name} takes a Word, which a batch cannot; annotate it Fe, with AtMost")
    return replace(traced(kernel.formula), name=f"{kernel.name}_x{ITEMS}", items=ITEMS)
