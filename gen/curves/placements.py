"""Where the values of the built-in loops lie on the vector engines."""

from itertools import pairwise

from forge25519.gen.dsl import Kernel
from forge25519.gen.dsl.graph import Loop, Op
from forge25519.gen.dsl.kernel import scopes_of
from forge25519.gen.placement import Either, Pairing, Placement

# Sums and differences pair neighbouring lanes, which is the cheapest shuffle, and each product of
# the first level keeps one operand in its own lane.
EIGHT_LANES = Placement(
    loop="ladder",
    state=("xs", "zs", "xu", "zu", "xx", "zx", "xs", "zs"),
    rows=(
        ("As", "zs", "Au", "Bu", "Cx", "Dx", "xs", "Bs"),
        ("As", "z4", "Au", "Bu", "Cx", "Dx", "x4a", "Bs"),
        ("AA", "E", "AuBs", "BuAs", "CBx", "DAx", "aE", "BB"),
        ("AA", "E", Either("swap", "T", "S"), Either("swap", "S", "T"), "Sx", "Tx", "F", "BB"),
        ("xs_next", "zs_next", "xu_next", "zu_next", "xx_next", "zx_next", "xs_next", "zs_next"),
    ),
)

# NEON takes the three dependent levels of the sum, and the scalar multiplier most of the doubling.
THREE_PAIRS = Pairing(
    loop="ladder",
    scalar="umaddl",
    state=(("x_2", "x_3"), ("z_2", "z_3"), ("x_1", "x_1")),
    pairs=(
        ("A", "C"),
        ("B", "D"),
        ("As", "Bs"),
        ("DA", "CB"),
        ("T", "S"),
        ("TT", "x_sum"),
        ("z_sum", "x_double"),
    ),
)
# Words take long to reach NEON and return, so no chain of products may go there twice.
ONE_PAIR = Pairing(loop="ladder", scalar="a64", pairs=(("x_double", "z_double"),))
TWO_PAIRS = Pairing(loop="ladder", scalar="a64", pairs=(("DA", "CB"), ("x_double", "z_double")))


def _loops(kernel: Kernel) -> list[Loop]:
    return [node.loop for scope in scopes_of(kernel.nodes) for node in scope if node.loop]


def paired_squarings(kernel: Kernel) -> Pairing:
    """The loops of squarings in ten limbs, on NEON wherever two chains run side by side."""
    paired = [loop for loop in _loops(kernel) if loop.name == "square" and len(loop.state) == 2]
    pairs = tuple((a.name, b.name) for a, b in (loop.next_state for loop in paired))
    state = tuple((a.name, b.name) for a, b in (loop.state for loop in paired))
    return Pairing("square", "umaddl", pairs, state)


def paired_products(kernel: Kernel) -> Pairing:
    """Two products from each level of every sum and double of points in a loop, on NEON."""
    stems = ("A", "B"), ("X", "Y")
    products = [node for loop in _loops(kernel) for node in loop.body if node.op is Op.MUL]
    names = [node.name for node in sorted(products, key=lambda node: node.serial)]
    pairs = tuple((a, b) for a, b in pairwise(names) if (a.split("_")[0], b.split("_")[0]) in stems)
    return Pairing(None, "a64", pairs)
