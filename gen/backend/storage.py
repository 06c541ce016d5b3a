"""Tracks which registers and stack slots hold which values, and moves values between them."""

from collections import defaultdict, deque

from forge25519.gen.backend.homes import Boundary, Layout
from forge25519.gen.backend.lifetimes import Lifetimes
from forge25519.gen.ir import Bank, Space, Value
from forge25519.gen.isa import Isa
from forge25519.gen.listing import Location, Memory, Op


class Storage:
    """The machine's state at one point of a block. When registers run out, the latest next use spills."""

    def __init__(self, isa: Isa, layout: Layout, boundary: Boundary, lifetimes: Lifetimes) -> None:
        self.isa, self.lifetimes = isa, lifetimes
        self.ops: list[Op] = []
        self.position, self.note = 0, ""
        self.locked: set[str] = set()  # by the instruction in hand
        self.holder: dict[str, Value] = {}
        self.registers: defaultdict[Value, list[str]] = defaultdict(list)
        self.slot: dict[Value, Memory] = {}
        self.tenant: dict[Memory, Value] = {}
        self.owed: dict[Memory, Value] = {}  # home slots that must get these values by the exit
        self.frame = layout.spill_base
        self._spill_base = layout.spill_base
        self._free_slots: defaultdict[Bank, deque[Memory]] = defaultdict(deque)

        # Registers are handed out longest-free first, which leaves a later pass the most room to
        # reorder. A short function pays to save a callee-saved one, so it takes those last.
        spare = () if layout.has_loops else isa.callee_saved
        self._free = {bank: [r for r in names if r not in spare] for bank, names in layout.registers.items()}
        self._spare = {bank: [r for r in names if r in spare] for bank, names in layout.registers.items()}
        for value, home in boundary.entry.items():
            if isinstance(home, str):
                self.hold(home, value)
            elif isinstance(home, Memory):
                self.slot[value], self.tenant[home] = home, value
        self._kept = {home for value, home in boundary.exit if boundary.entry.get(value) == home}
        self.owed = {h: v for v, h in boundary.exit if isinstance(h, Memory) and h not in self._kept}
        for value in boundary.entry:
            self.release_if_dead(value)

    def is_live(self, value: Value) -> bool:
        """Whether anything still needs the value."""
        return bool(self.lifetimes.uses[value]) or value in self.owed.values()

    def in_memory(self, value: Value) -> bool:
        """Whether the value can be read without a register."""
        return value in self.slot or value.address is not None

    def is_recoverable(self, value: Value) -> bool:
        """Whether the value would survive the loss of one of its registers."""
        return len(self.registers[value]) > 1 or self.in_memory(value) or value.constant is not None

    def hold(self, register: str, value: Value) -> None:
        """Record that the register now has this value."""
        if register in self.holder:
            self.registers[self.holder[register]].remove(register)
        else:
            (self._free if register in self._free[value.bank] else self._spare)[value.bank].remove(register)
        self.holder[register] = value
        self.registers[value].append(register)

    def drop(self, register: str) -> None:
        """Mark the register free."""
        value = self.holder.pop(register)
        self.registers[value].remove(register)
        self._free[value.bank].append(register)

    def release_if_dead(self, value: Value) -> None:
        """Free the registers and the slot of a value that nothing needs."""
        if self.is_live(value):
            return
        for register in self.registers[value][:]:
            self.drop(register)
        if slot := self.slot.get(value):
            if slot.offset >= self._spill_base:
                self._free_slots[value.bank].append(slot)
            if slot not in self._kept:
                del self.slot[value], self.tenant[slot]

    def suits(self, register: str, value: Value) -> bool:
        """Whether the value can stay in this register for life, or until it is wanted there."""
        claim = self.lifetimes.next_claim(register, self.position + 1)
        end = self.lifetimes.end.get(value, self.position)
        return claim > end or (self.lifetimes.wish.get(value) == register and claim == end)

    def free_register(self, value: Value) -> str | None:
        """A register that is free now, one that suits the value if possible."""
        free = [r for r in self._free[value.bank] if r not in self.locked]
        wish = self.lifetimes.wish.get(value)
        if wish in free and self.suits(wish, value):
            return wish
        suitable = (r for r in (*free, *self._spare[value.bank]) if self.suits(r, value))
        return next(suitable, free[0] if free else None)

    def take_register(self, value: Value) -> str:
        """A free register for the value, at the cost of a spill if need be."""
        if register := self.free_register(value):
            return register
        candidates = [
            r for r, held in self.holder.items() if held.bank is value.bank and r not in self.locked
        ]
        register = max(candidates, key=lambda r: (self.suits(r, value), self._distance(self.holder[r])))
        self.spill(register)
        return register

    def _distance(self, value: Value) -> int:
        """How far off the next use is, counting for more when no store is needed."""
        distance = self.lifetimes.next_use(value) - self.position
        return 4 * distance + 16 if self.is_recoverable(value) else distance

    def spill(self, register: str) -> None:
        """Free the register, storing its value first if that is the only copy."""
        value = self.holder[register]
        if not self.is_recoverable(value):
            self.store(value, self.new_slot(value.bank))
        self.drop(register)

    def vacate(self, register: str) -> None:
        """Get a live value out of the way of an instruction that needs this register."""
        self.locked.add(register)
        value = self.holder.get(register)
        if value is None:
            return
        if not self.is_recoverable(value):
            refuge = self.free_register(value)
            if refuge is None and self._someone_waits_longer(value):
                refuge = self.take_register(value)
            if refuge:
                self.copy(value, refuge)
        self.spill(register)

    def _someone_waits_longer(self, value: Value) -> bool:
        others = (held for r, held in self.holder.items() if held.bank is value.bank and r not in self.locked)
        return any(self._distance(held) > self._distance(value) for held in others)

    def new_slot(self, bank: Bank) -> Memory:
        """An unused spill slot."""
        if self._free_slots[bank]:
            return self._free_slots[bank].popleft()
        size = self.isa.sizes[bank]
        self.frame += -self.frame % size + size
        return Memory(Space.FRAME, self.isa.stack_pointer, self.frame - size, bank)

    def store(self, value: Value, slot: Memory) -> None:
        """Write a value from its register to a slot."""
        self.ops.append(Op(self.isa.stores[value.bank], (slot,), (self.registers[value][0],), self.note))
        if value not in self.slot:
            self.slot[value], self.tenant[slot] = slot, value

    def memory(self, value: Value) -> Memory:
        """Where the value is in memory. This brings its pointer into a register, and locks that."""
        if value in self.slot:
            return self.slot[value]
        assert value.address
        space, base, offset = value.address
        return Memory(space, self.register(base) if base else self.isa.stack_pointer, offset, value.bank)

    def source(self, value: Value) -> Location:
        """The cheapest place to copy the value from."""
        if value.constant is not None:
            return value.constant
        return self.registers[value][0] if self.registers[value] else self.memory(value)

    def copy(self, value: Value, register: str) -> None:
        """Put the value in a free register."""
        source = self.source(value)
        if isinstance(source, int):
            self.ops += self.isa.constant(register, value.bank, source, self.note)
        else:
            form = (self.isa.moves if isinstance(source, str) else self.isa.loads)[value.bank]
            self.ops.append(Op(form, (register,), (source,), self.note))
        self.hold(register, value)

    def fresh_copy(self, value: Value, heir: Value) -> str:
        """Lock a new copy of the value, in a register that suits `heir`."""
        self.locked.update(self.registers[value][:1])
        register = self.take_register(heir)
        self.locked.add(register)
        self.copy(value, register)
        return register

    def register(self, value: Value) -> str:
        """Lock a register that has the value."""
        if not self.registers[value]:
            return self.fresh_copy(value, value)
        self.locked.add(self.registers[value][0])
        return self.registers[value][0]

    def place(self, value: Value, register: str) -> None:
        """Lock the value into this very register."""
        if self.holder.get(register) is not value:
            self.locked.update(held := [r for r in self.registers[value][:1] if r not in self.locked])
            self.vacate(register)
            self.copy(value, register)
            self.locked.difference_update(held)
        self.locked.add(register)
