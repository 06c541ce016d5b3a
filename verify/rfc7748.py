"""X25519, written after section 5 of RFC 7748. The ladder runs on integers and on polynomials alike."""

from collections.abc import Callable
from typing import Any, NamedTuple

from forge25519.verify.field import P

BITS = 255
A24 = 121665
CLAMPED_BITS = {0: 0, 1: 0, 2: 0, 254: 1, 255: 0}
U_BITS = 255  # the top bit of the u-coordinate is ignored


class Ladder(NamedTuple):
    x_1: Any
    x_2: Any
    z_2: Any
    x_3: Any
    z_3: Any


def start(u: Any, lift: Callable[[int], Any]) -> Ladder:
    return Ladder(x_1=u, x_2=lift(1), z_2=lift(0), x_3=u, z_3=lift(1))


def cswap(swap: int, state: Ladder) -> Ladder:
    x_1, x_2, z_2, x_3, z_3 = state
    return Ladder(x_1, x_3, z_3, x_2, z_2) if swap else state


def ladder_round(state: Ladder, swap: int, k_t: int, a24: Any = A24) -> Ladder:
    """One pass of the loop. `swap` is the bit of the round before: k_(t+1)."""
    x_1, x_2, z_2, x_3, z_3 = cswap(swap ^ k_t, state)
    A = x_2 + z_2
    AA = A * A
    B = x_2 - z_2
    BB = B * B
    E = AA - BB
    C = x_3 + z_3
    D = x_3 - z_3
    DA = D * A
    CB = C * B
    x_3 = (DA + CB) * (DA + CB)
    z_3 = x_1 * (DA - CB) * (DA - CB)
    x_2 = AA * BB
    z_2 = E * (AA + a24 * E)
    return Ladder(x_1, x_2, z_2, x_3, z_3)


def finish(state: Ladder, swap: int, invert: Callable[[Any], Any]) -> Any:
    """`invert` raises to the power p - 2."""
    state = cswap(swap, state)
    return state.x_2 * invert(state.z_2)


def invert(value: int) -> int:
    return pow(value, P - 2, P)


def x25519(scalar: int, u: int) -> int:
    state, swap = start(u % 2**U_BITS, int), 0
    for t in reversed(range(BITS)):
        k_t = CLAMPED_BITS.get(t, scalar >> t & 1)
        state = Ladder(*(value % P for value in ladder_round(state, swap, k_t)))
        swap = k_t
    return int(finish(state, swap, invert) % P)
