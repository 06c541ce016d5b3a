"""A function to generate, and the formulas that it may be built from."""

from dataclasses import dataclass

from forge25519.gen.dsl import Kernel
from forge25519.gen.placement import Abreast, Pairing, Placement
from forge25519.gen.symbols import name_apart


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


def single(kernel: Kernel, *, output: str = "z", top_level: bool = False) -> Routine:
    """A routine with one formula."""
    return Routine({"as written": Formula(kernel)}, output, top_level)


def specified(kernel: Kernel, *, output: str = "z", top_level: bool = False) -> Routine:
    """A routine with one formula, whose theorem is about its specification file."""
    return Routine({"as written": Formula(kernel)}, name_apart(kernel, output), top_level, specified=True)
