"""Questions about a field element. Each answer is a secret bit."""

from forge25519.gen.dsl.graph import Kind, Op, P
from forge25519.gen.dsl.values import U256, Bit, Fe, trace

TOP = P.bit_length()


def is_zero(x: Fe | int) -> Bit:
    """Whether x = 0 mod p."""
    node = Fe.of(x).node
    return Bit.of(node.value == 0) if node.op is Op.CONSTANT else Bit(trace(Op.IS_ZERO, Kind.BIT, node))


def is_odd(x: Fe | int) -> Bit:
    """Whether x is odd once it is fully reduced, which RFC 8032 calls negative."""
    node = Fe.of(x).node
    return Bit.of(node.value % 2) if node.op is Op.CONSTANT else Bit(trace(Op.IS_ODD, Kind.BIT, node))


def is_reduced(k: U256) -> Bit:
    """Whether the integer k is below p."""
    if not isinstance(k, U256):
        raise TypeError(f"is_reduced takes a U256, not {type(k).__name__}")
    if k.node.op is not Op.AND or k.node.value >> TOP:
        return (k[TOP] ^ Bit.of(1)) & is_reduced(k & 2**TOP - 1)
    # Reducing a number below 2p takes away p or nothing, and p is odd.
    return is_odd(k.mod_p()) ^ k[0] ^ Bit.of(1)
