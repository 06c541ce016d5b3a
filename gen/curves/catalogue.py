"""The routines that `generate` knows by name, and the formulas that each may be built from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from forge25519.gen.curves import batches, edwards, field, montgomery, multiples, order, roots
from forge25519.gen.curves.x25519 import three_level_ladder, two_level_ladder, x25519
from forge25519.gen.dsl import Kernel
from forge25519.gen.dsl.kernel import scopes_of
from forge25519.gen.placement import Abreast, Either, Pairing, Placement
from forge25519.gen.symbols import name_apart
from forge25519.verify.errors import InputError, unknown


@dataclass(frozen=True)
class Formula:
    """One way to compute a routine. With a placement, that loop runs on a vector engine.

    The search may unroll the loops named in `unrollable`. Only X25519's proof can take two rounds at once.
    """

    kernel: Kernel
    placement: Placement | Pairing | Abreast | None = None
    unrollable: tuple[str, ...] = ()


@dataclass(frozen=True)
class Routine:
    """A function to generate. A top-level one clears its secrets before it returns.

    A `specified` one is proved against a specification file, written from the formula that was chosen.
    """

    formulas: dict[str, Formula]
    output: str = "z"
    top_level: bool = False
    specified: bool = False

    @property
    def kernel(self) -> Kernel:
        """The reference formula; all of them share its name and signature."""
        return next(iter(self.formulas.values())).kernel


class Catalogue(Mapping[str, Routine]):
    """Routines by symbol. Those with tables are traced when first wanted, so that commands start quickly."""

    def __init__(self, ready: Sequence[Routine], **later: Callable[[], Routine]) -> None:
        self.traced, self._later = {routine.kernel.name: routine for routine in ready}, later
        self._symbols = (*self.traced, *later)

    def __getitem__(self, symbol: str) -> Routine:
        if symbol not in self.traced:
            self.traced[symbol] = self._later[symbol]()
        return self.traced[symbol]

    def __iter__(self) -> Iterator[str]:
        return iter(self._symbols)

    def __len__(self) -> int:
        return len(self._symbols)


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


def single(kernel: Kernel, *, output: str = "z", top_level: bool = False) -> Routine:
    """A routine with one formula."""
    return Routine({"as written": Formula(kernel)}, output, top_level)


def specified(kernel: Kernel, *, output: str = "z", top_level: bool = False) -> Routine:
    """A routine with one formula, whose theorem is about its specification file."""
    return Routine({"as written": Formula(kernel)}, name_apart(kernel, output), top_level, specified=True)


def _with_squarings(kernel: Kernel) -> Routine:
    """Where 64-bit products are slow, the loops of squarings gain from ten limbs: two chains on NEON."""
    routine = specified(kernel, top_level=True)
    loops = [node.loop for scope in scopes_of(kernel.nodes) for node in scope if node.loop]
    paired = [loop for loop in loops if loop.name == "square" and len(loop.state) == 2]
    pairs = tuple((a.name, b.name) for a, b in (loop.next_state for loop in paired))
    state = tuple((a.name, b.name) for a, b in (loop.state for loop in paired))
    ten_limbs = Formula(kernel, Pairing("square", "umaddl", pairs, state))
    return replace(routine, formulas=routine.formulas | {"ten limbs": ten_limbs})


def _ladder(kernel: Kernel, placement: Placement | Pairing | None = None) -> Formula:
    return Formula(kernel, placement, unrollable=("ladder",))


def _by_windows(traced: Callable[[multiples.Method], Kernel]) -> Routine:
    formulas = {f"{width}-bit windows": Formula(traced(multiples.Method(width))) for width in (4, 5)}
    for width in (4, 5):
        formulas[f"{width}-bit windows, abreast"] = Formula(traced(multiples.Method(width, True)), Abreast())
    [output] = {name_apart(formula.kernel, "res") for formula in formulas.values()}
    return Routine(formulas, output, top_level=True, specified=True)


_RFC_LADDER = x25519(three_level_ladder)
ROUTINES = Catalogue(
    (
        single(field.bignum_add_p25519),
        single(field.bignum_sub_p25519),
        single(field.bignum_neg_p25519),
        single(field.bignum_double_p25519),
        single(field.bignum_cmul_p25519),
        single(field.bignum_mul_p25519),
        single(field.bignum_sqr_p25519),
        single(field.bignum_mod_p25519_4),
        single(field.bignum_inv_p25519, top_level=True),
        specified(roots.bignum_optneg_p25519),
        _with_squarings(roots.bignum_sqrt_p25519),
        _with_squarings(roots.bignum_invsqrt_p25519),
        specified(roots.edwards25519_encode),
        _with_squarings(roots.edwards25519_decode),
        _with_squarings(roots.edwards25519_decode_pair),
        single(order.bignum_madd_n25519, top_level=True),
        single(order.bignum_mod_n25519_4),
        single(order.bignum_mod_m25519_4),
        single(order.bignum_mod_n25519, top_level=True),
        single(order.bignum_mod_m25519),
        Routine(
            {
                "three-level ladder": _ladder(_RFC_LADDER),
                "two-level ladder": _ladder(x25519(two_level_ladder), EIGHT_LANES),
                "ten limbs": _ladder(_RFC_LADDER, Pairing("ladder", "umaddl")),
                "ten limbs, three pairs": _ladder(_RFC_LADDER, THREE_PAIRS),
                "words, one pair": _ladder(_RFC_LADDER, ONE_PAIR),
                "words, two pairs": _ladder(_RFC_LADDER, TWO_PAIRS),
            },
            output="res",
            top_level=True,
        ),
        specified(montgomery.curve25519_ladderstep, output="rr"),
        specified(montgomery.curve25519_pxscalarmul, output="res", top_level=True),
        specified(edwards.edwards25519_epadd, output="p3"),
        specified(edwards.edwards25519_pepadd, output="p3"),
        specified(edwards.edwards25519_epdouble, output="p3"),
        specified(edwards.edwards25519_pdouble, output="p3"),
    ),
    curve25519_x25519base=partial(_by_windows, multiples.x25519base),
    edwards25519_scalarmulbase=partial(_by_windows, multiples.scalarmulbase),
    edwards25519_scalarmuldouble=partial(_by_windows, multiples.scalarmuldouble),
    edwards25519_scalarmultriple=partial(_by_windows, multiples.scalarmultriple),
)


def _for_batches(traced: Callable[[], Kernel]) -> Routine:
    return specified(traced(), output="res", top_level=True)


# What a model with IFMA has besides.
BATCHES = Catalogue((), **{name: partial(_for_batches, traced) for name, traced in batches.KERNELS.items()})


def _short_name(symbol: str) -> str:
    return symbol.split("_")[1]


def find_routines(names: Sequence[str] | None) -> list[Routine]:
    """The routines with these symbols or short names (mul, x25519), in any case; none means all ROUTINES."""
    symbols = [*ROUTINES, *BATCHES]
    known = {name: symbol for symbol in reversed(symbols) for name in (symbol, _short_name(symbol))}
    for name in names or ():
        if name.lower() not in known:
            raise InputError(unknown("kernel", name, symbols))
    wanted = {known[name.lower()] for name in names} if names else {*ROUTINES}
    return [
        (BATCHES if symbol in batches.KERNELS else ROUTINES)[symbol] for symbol in symbols if symbol in wanted
    ]
