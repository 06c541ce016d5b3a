"""The routines that `generate` knows by name, and the formulas that each may be built from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from forge25519.gen.curves import batches, edwards, field, montgomery, multiples, order, roots
from forge25519.gen.curves.placements import (
    EIGHT_LANES,
    ONE_PAIR,
    THREE_PAIRS,
    TWO_PAIRS,
    paired_products,
    paired_squarings,
)
from forge25519.gen.curves.x25519 import three_level_ladder, two_level_ladder, x25519
from forge25519.gen.dsl import Kernel
from forge25519.gen.placement import Abreast, Pairing, Placement
from forge25519.gen.routine import Formula, Routine, single, specified
from forge25519.gen.symbols import name_apart
from forge25519.verify.errors import InputError, unknown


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


def _with_squarings(kernel: Kernel) -> Routine:
    """Where 64-bit products are slow, the loops of squarings gain from ten limbs."""
    routine = specified(kernel, top_level=True)
    ten_limbs = Formula(kernel, paired_squarings(kernel))
    return replace(routine, formulas=routine.formulas | {"ten limbs": ten_limbs})


def _ladder(kernel: Kernel, placement: Placement | Pairing | None = None) -> Formula:
    return Formula(kernel, placement, unrollable=("ladder",))


def _by_windows(traced: Callable[[multiples.Method], Kernel]) -> Routine:
    formulas = {f"{width}-bit windows": Formula(traced(multiples.Method(width))) for width in (4, 5)}
    for width in (4, 5):
        formulas[f"{width}-bit windows, abreast"] = Formula(traced(multiples.Method(width, True)), Abreast())
    [output] = {name_apart(formula.kernel, "res") for formula in formulas.values()}
    for name in ("4-bit windows", "5-bit windows"):
        plain = formulas[name].kernel
        formulas[f"{name}, two pairs"] = Formula(plain, paired_products(plain))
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
