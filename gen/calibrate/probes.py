"""Probes: a few instructions, built from the ISA's table of forms, that are run again and again."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, groupby

from forge25519.gen.ir import Bank, Form, Operand, Space
from forge25519.gen.isa import Isa
from forge25519.gen.listing import Location, Memory, Op

NOP = Op(Form("nop", "nop", (), ()), (), (), "")
FRAME = 1024  # bytes
SPREAD, STORES_AT = 128, 384  # loads use the first bytes; stores differ from them even in the low bits
TARGETS = {Bank.WORD: 9, Bank.VECTOR: 18, Bank.MASK: 3}  # registers that results rotate through
CHAIN = 3  # of instructions that pass a flag on, before something sets it afresh


@dataclass(frozen=True)
class Probe:
    """One round of a loop, and what must come before the first."""

    ops: Sequence[Op]
    setup: Sequence[Op] = ()


Timer = Callable[[Sequence[Probe]], list[float]]  # cycles for a round of each


def is_register(operand: Operand) -> bool:
    """Whether it can be a register other than a flag."""
    return operand.register and operand.bank is not Bank.FLAG


def carried(form: Form) -> list[Operand]:
    """The flags and fixed registers that pass from one such instruction to the next."""
    written = {operand.fixed for operand in form.outs} | form.clobbers
    return [operand for operand in form.ins if operand.fixed and operand.fixed in written]


def _is_vector(form: Form) -> bool:
    return any(operand.bank in (Bank.VECTOR, Bank.MASK) for operand in (*form.outs, *form.ins))


class Kit:
    """The forms that a core can run, the one that stands for each key of a cost model, and registers."""

    def __init__(self, isa: Isa, features: frozenset[str]) -> None:
        self.isa, self.features = isa, features
        runnable = (form for form in isa.forms.values() if form.features <= features)
        self.forms = [form for form in runnable if not re.search(r"\{(constants|table)\}", form.syntax)]
        by_key = groupby(sorted(self.forms, key=lambda form: form.cost_key), lambda form: form.cost_key)
        self.branch = next(form for form in self.forms if "{head}" in form.syntax)
        self.keys = {
            key: min(forms, key=self._oddness) for key, forms in by_key if key != self.branch.cost_key
        }
        fixed = {operand.fixed for form in self.forms for operand in (*form.outs, *form.ins)}
        free = {
            bank: [name for name in names if name not in fixed and name != isa.frame_pointer]
            for bank, names in isa.registers.items()
        }
        self.counter = free[Bank.WORD].pop()
        self.sources = {bank: names[:2] for bank, names in free.items()}  # at most zeroed
        self.targets = {bank: names[2 : 2 + TARGETS[bank]] for bank, names in free.items()}

    def _oddness(self, form: Form) -> tuple[bool, ...]:
        """The plainest form works on registers, unless it is a load, and has the least to wait for."""
        is_load = form.cost_key in (load.cost_key for load in self.isa.loads.values())
        return any(map(is_register, form.ins)) == is_load, bool(carried(form)), form.tied

    def reads_nothing(self, key: str) -> bool:
        """Whether the instruction only makes a constant."""
        return not any(operand.register or operand.memory for operand in self.keys[key].ins)

    def is_access(self, key: str) -> bool:
        """Whether it is a plain load or store."""
        return key in (form.cost_key for form in (*self.isa.loads.values(), *self.isa.stores.values()))

    def is_vector(self, key: str) -> bool:
        """Whether it touches a vector or a mask."""
        return _is_vector(self.keys[key])

    def cell(self, bank: Bank, number: int = 0) -> Memory:
        """One of the stack slots for values of this bank."""
        return Memory(Space.FRAME, self.isa.stack_pointer, number * self.isa.sizes[bank] % FRAME, bank)

    def op(
        self,
        form: Form,
        outs: Mapping[int, Location] | None = None,
        ins: Mapping[int, Location] | None = None,
    ) -> Op:
        """The form with these operands, by position. The others read constants and write to spare places."""
        # A shift of 8 is not the special case that small ones are; a vector has only lanes 0 and 1.
        number = 1 if _is_vector(form) else 8

        def spare(operand: Operand, n: int) -> Location:
            if operand.register:
                return operand.fixed or self.targets[operand.bank][-1 - n]
            return self.cell(operand.bank, -1)

        def constant(operand: Operand, n: int) -> Location:
            if operand.register:
                return operand.fixed or self.sources[operand.bank][n % 2]
            return self.cell(operand.bank) if operand.memory else number

        written = [o.fixed or (outs or {}).get(n) or spare(o, n) for n, o in enumerate(form.outs)]
        read = [o.fixed or (ins or {}).get(n) or constant(o, n) for n, o in enumerate(form.ins)]
        return Op(form, tuple(written), tuple([written[0], *read[1:]] if form.tied else read), "")

    def stream(self, counts: Mapping[str, int], padding: int = 0) -> tuple[Probe, int]:
        """So many of each key, then NOPs, none waiting for another; and how often a round repeats them."""
        targets = {bank: cycle(names) for bank, names in self.targets.items()}
        repeats = TARGETS[Bank.WORD] * (2 if sum(counts.values()) < 8 else 1)
        ops: list[Op] = []
        for _ in range(repeats):
            for key, count in counts.items():
                form = self.keys[key]
                for n in range(count):
                    ops += self._breakers(form, n)
                    ops.append(self._independent(form, targets, len(ops)))
            ops += [NOP] * padding
        return Probe(ops), repeats

    def _independent(self, form: Form, targets: Mapping[Bank, Iterator[str]], serial: int) -> Op:
        def cell(operand: Operand, start: int) -> Memory:
            size = self.isa.sizes[operand.bank]
            return self.cell(operand.bank, start // size + serial % (SPREAD // size))

        outs: dict[int, Location] = {
            n: next(targets[o.bank]) if o.register else cell(o, STORES_AT)
            for n, o in enumerate(form.outs)
            if not o.fixed
        }
        return self.op(
            form, outs, {n: cell(o, 0) for n, o in enumerate(form.ins) if o.memory and not o.register}
        )

    def _breakers(self, form: Form, serial: int) -> Iterator[Op]:
        """Cheap instructions that set afresh what this form would pass on."""
        for operand in carried(form):
            if operand.bank is not Bank.FLAG:
                yield self.op(self.isa.moves[operand.bank], {0: str(operand.fixed)})
            elif serial % CHAIN == 0:
                setters = (other for other in self.forms if operand in other.outs and not carried(other))
                yield self.op(min(setters, key=lambda other: len(other.ins)), {0: self.sources[Bank.WORD][0]})
