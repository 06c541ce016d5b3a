"""What each kind of placement asks of a model, and what lowers it."""

from collections.abc import Sequence

from forge25519.gen.dsl.graph import Loop, Node
from forge25519.gen.fields.a64 import A64
from forge25519.gen.fields.ifma import Ifma
from forge25519.gen.fields.neon import Neon
from forge25519.gen.fields.packed import Packed
from forge25519.gen.lower.hybrid_limbs import HybridLimbs
from forge25519.gen.lower.hybrid_words import HybridWords
from forge25519.gen.lower.lanes import LaneState
from forge25519.gen.lower.packing import Packing
from forge25519.gen.lower.scalar import ScalarLowering
from forge25519.gen.lower.state import State, WordState
from forge25519.gen.placement import Abreast, Pairing, Placement
from forge25519.gen.routine import Formula, Routine
from forge25519.gen.uarch import Model


def on_offer(routine: Routine, model: Model) -> dict[str, str | None]:
    """The formulas that the model can run, each with its engine's name unless that is the scalar one."""
    offered: dict[str, str | None] = {}
    for name, formula in routine.formulas.items():
        match formula.placement:
            case None:
                offered[name] = None
            case Pairing(scalar=scalar, pairs=pairs) if model.instruction_set is A64.isa:
                offered[name] = f"{Neon.name}+{scalar}" if pairs else scalar
            case Placement() | Abreast() if Ifma.features <= model.features:
                offered[name] = Ifma.name
    return offered


def packing_for(formula: Formula, scalar: ScalarLowering, features: frozenset[str]) -> Packing | None:
    """What lowers the formula's nodes, if they all run on lanes."""
    if isinstance(formula.placement, Abreast):
        return Packing(formula.kernel, scalar, Packed(scalar.engine, features))
    return None


def state_for(
    loop: Loop, captured: Sequence[Node], formula: Formula, scalar: ScalarLowering, features: frozenset[str]
) -> State:
    """How a loop is held outside a packing: as the placement says if it names the loop, else in words."""
    match formula.placement:
        case Placement(loop=loop.name) as placement:
            return LaneState(loop, placement, scalar, Ifma(scalar.engine, features))
        case Pairing(loop=loop.name, scalar="umaddl") as pairing:
            return HybridLimbs(loop, pairing, scalar, captured)
        case Pairing(loop=loop.name | None) as pairing:
            return HybridWords(loop, pairing, scalar)
    return WordState(loop, scalar)
