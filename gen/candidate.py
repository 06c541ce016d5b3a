"""One version of a routine: lowered by a plan's choices, with each block ordered and allocated on demand."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from forge25519.gen.backend.allocate import allocate
from forge25519.gen.backend.homes import Layout, lay_out
from forge25519.gen.backend.justify import justify
from forge25519.gen.backend.orders import (
    Order,
    Orders,
    Unit,
    matching_units,
    op_orders,
    unit_orders,
    units_of,
)
from forge25519.gen.backend.schedule import list_schedule
from forge25519.gen.backend.simulate import call_cycles, section_cycles
from forge25519.gen.ir import Block, Value
from forge25519.gen.listing import Listing, Section
from forge25519.gen.lower.routine import Lowered, lower
from forge25519.gen.options import NO_OPTIONS
from forge25519.gen.plan import BlockPlan, Plan
from forge25519.gen.routine import Routine
from forge25519.gen.uarch import Model

LATENESS = {"whole midway": 0.6, "whole late": 1.0}


def _digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Source:
    """A lowered block, and the orders that it may take."""

    block: Block
    layout: Layout
    model: Model
    lookahead: str  # a number of units for the list scheduler, or a way to justify them all

    @cached_property
    def units(self) -> list[Unit]:
        """The pieces that are ordered before allocation."""
        return units_of(self.block)

    @cached_property
    def orders(self) -> Orders:
        """Their legal orders."""
        return unit_orders(self.units, self.block)

    @cached_property
    def digest(self) -> str:
        """A hash of the forms and the dataflow."""
        numbers: dict[Value, int] = {}
        return _digest(
            (
                instr.form.name,
                [numbers.setdefault(value, len(numbers)) for value in (*instr.ins, *instr.outs)],
            )
            for instr in self.block.instrs
        )


@dataclass(frozen=True, eq=False)
class Scheduled:
    """A block in the order that `saved` gives it, or a fresh one where that does not fit."""

    source: Source
    saved: BlockPlan | None = None

    @cached_property
    def order(self) -> Order:
        """The order of the units."""
        source, saved = self.source, self.saved
        if saved and saved.lowered == source.digest and source.orders.allows(saved.order):
            return saved.order
        if lateness := LATENESS.get(source.lookahead):
            return justify(source.units, source.orders, range(len(source.units)), source.model, lateness)
        registers = {bank: len(names) - 2 for bank, names in source.layout.registers.items()}
        return list_schedule(source.units, source.orders, source.model, int(source.lookahead), registers)

    @cached_property
    def allocated(self) -> Section:
        """The block after allocation."""
        source = self.source
        instrs = [instr for n in self.order for instr in source.units[n]]
        return allocate(source.block, instrs, source.layout, source.model.instruction_set)

    @cached_property
    def polishes(self) -> Orders:
        """The legal orders of the allocated instructions."""
        return op_orders(self.allocated.ops, self.source.block, self.source.model.instruction_set.sizes)

    @cached_property
    def _allocated_digest(self) -> str:
        return _digest(op.form.name for op in self.allocated.ops)

    @cached_property
    def polish(self) -> Order:
        """The order of the allocated instructions."""
        saved = self.saved
        if (
            saved
            and saved.allocated
            and saved.allocated == self._allocated_digest
            and self.polishes.allows(saved.polish)
        ):
            return saved.polish
        return tuple(range(len(self.allocated.ops)))

    @cached_property
    def section(self) -> Section:
        """The block as it is emitted."""
        return replace(self.allocated, ops=tuple(self.allocated.ops[n] for n in self.polish))

    @property
    def plan(self) -> BlockPlan:
        """What it takes to get this block again."""
        return self.polished(self.polish).saved or BlockPlan(lowered=self.source.digest, order=self.order)

    def reordered(self, order: Order) -> Scheduled:
        """The block with its units in another order, allocated afresh."""
        return Scheduled(self.source, BlockPlan.model_construct(lowered=self.source.digest, order=order))

    def ordered_like(self, other: Scheduled) -> Scheduled:
        """The block in an order as close as can be to that of a version with slightly other choices."""
        maker = {instr: n for n, unit in enumerate(other.source.units) for instr in unit}
        emitted = dict.fromkeys(maker[op.instr] for op in other.section.ops if op.instr)
        place = {unit: position for position, unit in enumerate(emitted)}
        twins = matching_units(other.source.units, self.source.units)
        return self.reordered(self.source.orders.closest({new: place[old] for old, new in twins}))

    def polished(self, polish: Order) -> Scheduled:
        """The block with the same allocation and its instructions in another order."""
        plan = BlockPlan.model_construct(
            lowered=self.source.digest, order=self.order, allocated=self._allocated_digest, polish=polish
        )
        twin = Scheduled(self.source, plan)
        shared = ("order", "allocated", "polishes", "_allocated_digest")
        twin.__dict__.update({name: getattr(self, name) for name in shared}, polish=polish)
        return twin


@dataclass(frozen=True, eq=False)
class Candidate:
    """A whole routine for one model."""

    routine: Routine
    model: Model
    lowered: Lowered
    blocks: Mapping[str, Scheduled]

    @staticmethod
    def build(
        routine: Routine, model: Model, choices: Mapping[str, str], saved: Mapping[str, BlockPlan | None]
    ) -> Candidate:
        """Lower the routine. A saved order is kept for each block that still has its hash."""
        lowered = lower(routine, model, choices)
        layout = lay_out(lowered.function, model.instruction_set, lowered.saved_registers, model.options)
        blocks = {
            block.label: Scheduled(Source(block, layout, model, lookahead), saved.get(block.label))
            for block, lookahead in lowered.lookahead.items()
        }
        return Candidate(routine, model, lowered, blocks)

    @property
    def choices(self) -> dict[str, str]:
        """The answers that differ from what would be taken without them."""
        return {key: d.answer for key, d in sorted(self.lowered.decisions.items()) if d.answer != d.default}

    def choosing(self, changes: Mapping[str, str], label: str | None = None) -> Candidate:
        """The routine with other choices. The block `label`, or else every block, is scheduled afresh."""
        saved = {name: block.saved for name, block in self.blocks.items() if label not in (None, name)}
        return Candidate.build(self.routine, self.model, self.choices | dict(changes), saved)

    def with_block(self, block: Scheduled) -> Candidate:
        """The routine with one block in another order."""
        return replace(self, blocks={**self.blocks, block.source.block.label: block})

    @property
    def listing(self) -> Listing:
        """All the allocated code."""
        blocks = list(self.blocks.values())
        arguments = blocks[0].source.layout.stack_arguments
        returned = self.model.instruction_set.returned if self.lowered.function.returned else None
        sections = tuple(block.section for block in blocks)
        return Listing(sections, arguments, self.model.options.frame_pointer, returned)

    @property
    def size(self) -> int:
        """How many instructions it has before allocation."""
        return sum(len(block.instrs) for block in self.lowered.function.blocks)

    @property
    def is_straight(self) -> bool:
        """Whether the routine is one block, so that successive calls overlap."""
        return len(self.blocks) == 1

    def block_cycles(self, label: str) -> float:
        """Modelled cycles that a call spends in a block; if it is alone, as the goal weighs them."""
        if self.is_straight:
            return self.score()
        section = self.blocks[label].section
        return section.block.runs * section_cycles(section, self.model, self.model.instruction_set)

    def cycles(self) -> tuple[float, ...]:
        """Modelled cycles for a call: latency and throughput for a lone block, else the total."""
        if self.is_straight:
            return call_cycles(self.listing.sections[0], self.model, self.model.instruction_set)
        return (sum(map(self.block_cycles, self.blocks)),)

    def score(self) -> float:
        """Modelled cycles for a call as one figure, weighed by the goal."""
        return self.model.options.score(self.cycles())

    def plan(self, seed: int) -> Plan:
        """The plan that rebuilds this candidate."""
        return Plan(
            kernel=self.routine.kernel.name,
            model=self.model.name,
            model_digest=self.model.digest,
            seed=seed,
            options=None if self.model.options == NO_OPTIONS else self.model.options,
            choices=self.choices,
            blocks={label: block.plan for label, block in self.blocks.items()},
        )
