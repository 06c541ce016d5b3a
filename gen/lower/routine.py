"""Lowers a whole routine: picks its formula and its engine, and what is left to choose for each block."""

from collections.abc import Mapping
from dataclasses import dataclass

from forge25519.gen.choices import Choices, Decision
from forge25519.gen.dsl.modular import ModularKernel
from forge25519.gen.fields.a64 import A64
from forge25519.gen.fields.ifma import Ifma
from forge25519.gen.fields.words import Words
from forge25519.gen.fields.x86 import Adx, Baseline
from forge25519.gen.ir import Bank, Block, Builder, Function
from forge25519.gen.lower.batch import lower_batch
from forge25519.gen.lower.facts import Facts
from forge25519.gen.lower.modular import LOOP_REGISTERS, lower_modular
from forge25519.gen.lower.placed import on_offer
from forge25519.gen.lower.single import lower_single
from forge25519.gen.routine import Routine
from forge25519.gen.uarch import Model
from forge25519.verify.errors import InputError

SCALAR_ENGINES: tuple[type[Words], ...] = (Adx, Baseline, A64)
LOOKAHEADS = ("1", "8", "24", "64", "256", "1024", "whole midway", "whole late")
BATCH_LOOKAHEADS = ("64", "24", "256")


@dataclass(frozen=True)
class Lowered:
    """A routine as instructions on virtual registers, with the decisions that made it so."""

    function: Function
    facts: Facts
    decisions: dict[str, Decision]
    engine: str
    formula: str
    lookahead: dict[Block, str]
    saved_registers: int  # how many callee-saved ones the allocator may take


def lower(routine: Routine, model: Model, answers: Mapping[str, str]) -> Lowered:
    """Only the model's CPU features matter here: they say which engines and formulas are on offer."""
    choices, builder, is_batch = Choices(answers), Builder(), routine.kernel.items > 1
    if is_batch and not Ifma.features <= model.features:
        raise InputError(
            f"{routine.kernel.name} needs AVX-512 IFMA, which {model.name} lacks; try --uarch zen5"
        )
    offered = on_offer(routine, model)
    formula = choices.overall("formula", list(offered))
    engines = {
        e.name: e for e in SCALAR_ENGINES if e.isa is model.instruction_set and e.features <= model.features
    }
    engine = engines[choices.overall("engine", list(engines))](builder, choices)
    if isinstance(routine.kernel, ModularKernel):
        facts = lower_modular(routine.kernel, engine)
    elif is_batch:
        facts = lower_batch(routine.kernel, engine, model.features)
    else:
        facts = lower_single(routine.formulas[formula], engine, model.features)
    builder.function.remove_dead_code()

    lookahead = {}
    for block in builder.function.blocks:
        choices.block, choices.place = block.label, ""
        lookahead[block] = (
            choices.pick("lookahead", BATCH_LOOKAHEADS) if is_batch else choices.here("lookahead", LOOKAHEADS)
        )
    saved = len(model.instruction_set.callee_saved)
    if len(lookahead) == 1:  # only a short routine notices the cost of saving them
        saved = int(choices.here("saved registers", [str(count) for count in range(saved, -1, -1)]))
    elif facts.induction:
        saved = max(0, LOOP_REGISTERS + saved - len(model.instruction_set.registers[Bank.WORD]))
    name = Ifma.name if is_batch else offered[formula] or engine.name
    return Lowered(builder.function, facts, choices.asked, name, formula, lookahead, saved)
