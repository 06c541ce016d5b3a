"""Which orders of a block are legal, before and after allocation, and how to step between them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random

from forge25519.gen.ir import Bank, Block, Instr, Space, Value, writes_output
from forge25519.gen.listing import Memory, Op

Order = tuple[int, ...]
Unit = tuple[Instr, ...]
Flags = dict[str, Value | None]


@dataclass
class Orders:
    """The legal orders of some items: each after those it depends on, with no flag lost between."""

    before: list[set[int]]
    notes: list[str]
    flags: list[tuple[Flags, Flags]] = field(default_factory=list)  # read and written, by item

    def allows(self, order: Sequence[int]) -> bool:
        """Whether this is a legal order of all the items."""
        if sorted(order) != list(range(len(self.before))):
            return False
        position = {item: place for place, item in enumerate(order)}
        ordered = all(position[a] < position[b] for b, earlier in enumerate(self.before) for a in earlier)
        return ordered and self._keeps_flags(order)

    def _keeps_flags(self, order: Sequence[int]) -> bool:
        state: Flags = {}
        for item in order if self.flags else ():
            reads, writes = self.flags[item]
            if reads and not reads.items() <= state.items():
                return False
            if writes:
                state.update(writes)
        return True

    def closest(self, places: Mapping[int, int]) -> Order:
        """The legal order that keeps items at these places, or as soon after as it can. The rest go early."""
        rank: list[int] = []
        for item, earlier in enumerate(self.before):
            rank.append(max((places.get(item, -1), *(rank[other] for other in earlier))))
        return tuple(sorted(range(len(rank)), key=rank.__getitem__))

    def neighbour(self, order: Order, random: Random) -> Order:
        """A legal order in which an item, a short run or one field operation has moved some way."""
        for _ in range(64):
            start = random.randrange(len(order))
            moving = set(order[start : start + random.choice((1, 1, 1, 2, 3, 6))])
            reach = 1 + int(len(order) ** (0.7 * random.random()))
            if random.random() < 0.1:
                note = self.notes[order[start]]
                moving |= {item for item in order[start : start + reach] if self.notes[item] == note}
            moved = self._move(order, moving, reach * random.choice((-1, 1)))
            if moved != order and self._keeps_flags(moved):
                return moved
        return order

    def _move(self, order: Order, moving: set[int], distance: int) -> Order:
        """Shift items by `distance` places, dragging along those that must stay on the far side."""
        places = [order.index(item) for item in moving]
        low, high = max(0, min(places) + min(distance, 0)), max(places) + max(distance, 0) + 1
        window = order[low:high]
        if distance < 0:
            for item in reversed(window):
                if item in moving:
                    moving |= self.before[item]
        else:
            for item in window:
                if not moving.isdisjoint(self.before[item]):
                    moving.add(item)
        window = tuple(sorted(window, key=lambda item: (item in moving) == (distance > 0)))
        return order[:low] + window + order[high:]


def units_of(block: Block) -> list[Unit]:
    """Cut the block wherever no flag is live. Units can then be reordered without a thought for flags."""
    units: list[Unit] = []
    pending: list[Instr] = []
    live: set[Value] = set()
    for instr in reversed([*block.instrs, *filter(None, [block.branch])]):
        pending.append(instr)
        live.difference_update(instr.outs)
        live.update(value for value in instr.ins if value.bank is Bank.FLAG)
        if not live:
            units.append(tuple(reversed(pending)))
            pending = []
    return units[::-1]


def matching_units(old: Sequence[Unit], new: Sequence[Unit]) -> list[tuple[int, int]]:
    """Pairs of units that do the same job: the nth of one form under one note."""

    def keyed(units: Sequence[Unit]) -> dict[object, int]:
        seen: Counter[object] = Counter()
        keys: dict[object, int] = {}
        for n, (first, *_) in enumerate(units):
            kind = first.note, first.form
            seen[kind] += 1
            keys[kind, seen[kind]] = n
        return keys

    before, after = keyed(old), keyed(new)
    return [(n, after[key]) for key, n in before.items() if key in after]


def unit_orders(units: Sequence[Unit], block: Block) -> Orders:
    """Orders before allocation. Outputs may overlap inputs, so they are stored after every input is read."""
    maker = {value: n for n, unit in enumerate(units) for instr in unit for value in instr.outs}
    readers: set[int] = set()
    before = []
    for n, unit in enumerate(units):
        earlier = {maker.get(value, n) for instr in unit for value in instr.reads()}
        if any(v.address and v.address.space is Space.ARGUMENT for instr in unit for v in instr.ins):
            readers.add(n)
        if any(map(writes_output, unit)):
            earlier |= readers
        before.append(earlier - {n})
    if block.branch:
        before[-1] = set(range(len(units) - 1))
    return Orders(before, [unit[0].note for unit in units])


def op_orders(ops: Sequence[Op], block: Block, sizes: Mapping[Bank, int]) -> Orders:
    """Orders after allocation, which keep every register and slot in use as it is."""
    writer: dict[object, int] = {}
    readers: defaultdict[object, list[int]] = defaultdict(list)
    before = []
    for n, op in enumerate(ops):
        reads = {*op.registers_read(), *(cell for place in op.ins for cell in _cells(place, sizes))}
        if op.instr:  # an indexed load may read any word of its array
            arrays = (part.address for value in op.instr.ins for part in value.stored_by)
            reads.update(address.offset for address in arrays if address)
        writes = {cell for place in op.outs for cell in _cells(place, sizes)} - op.form.clobbers
        earlier = {writer[cell] for cell in reads | writes if cell in writer}
        earlier.update(reader for cell in writes for reader in readers.pop(cell, ()))
        for cell in reads - writes:
            readers[cell].append(n)
        writer.update(dict.fromkeys(writes | op.form.clobbers, n))
        before.append(earlier)
    if block.branch:
        before[-1] = set(range(len(ops) - 1))
    return Orders(before, [op.note for op in ops], [_flags(op) for op in ops])


def _cells(place: object, sizes: Mapping[Bank, int]) -> Iterator[object]:
    """The pieces of state behind a location: a register, stack words, or all of the caller's memory."""
    if isinstance(place, str):
        yield place
    elif isinstance(place, Memory) and place.space is Space.FRAME:
        yield from range(place.offset, place.offset + sizes[place.bank], sizes[Bank.WORD])
    elif isinstance(place, Memory):
        yield place.space


def _flags(op: Op) -> tuple[Flags, Flags]:
    if op.instr is None:
        return {}, {}
    form = op.form
    reads: Flags = {
        str(o.fixed): v for o, v in zip(form.ins, op.instr.ins, strict=True) if o.bank is Bank.FLAG
    }
    made: Flags = {
        str(o.fixed): v for o, v in zip(form.outs, op.instr.outs, strict=True) if o.bank is Bank.FLAG
    }
    return reads, dict.fromkeys(form.clobbers) | made
