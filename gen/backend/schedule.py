"""List scheduling against a cost model, before allocation."""

from collections import Counter
from collections.abc import Sequence

from forge25519.gen.backend.orders import Order, Orders, Unit
from forge25519.gen.backend.ports import Ports
from forge25519.gen.ir import Bank, Value
from forge25519.gen.uarch import Model


def list_schedule(
    units: Sequence[Unit], orders: Orders, model: Model, lookahead: int, registers: dict[Bank, int]
) -> Order:
    """Take the unit that can start first, the longest path to the end breaking ties.

    Scalar and vector units form two streams. Only the `lookahead` oldest of each compete, and none that
    would need more live values than there are `registers`. The very oldest is always allowed, so this
    cannot get stuck.
    """
    if lookahead == 1:
        return tuple(range(len(units)))
    height = _heights(units, model)
    needs = [_needs(unit) for unit in units]
    makes = [[v for instr in unit for v in instr.outs if _takes_register(v)] for unit in units]
    readers = Counter(value for values in needs for value in values)
    missing = [len(earlier) for earlier in orders.before]
    after: list[list[int]] = [[] for _ in units]
    for n, earlier in enumerate(orders.before):
        for unit_before in earlier:
            after[unit_before].append(n)

    is_vector = [any(value.bank is Bank.VECTOR for value in unit[0].outs) for unit in units]
    streams = [[n for n in range(len(units)) if is_vector[n] == kind] for kind in (False, True)]

    ports, slots = Ports(), 0
    ready_at: dict[Value, int] = {}
    live: Counter[Bank] = Counter()
    ready = {n: 0 for n, count in enumerate(missing) if not count}
    order: list[int] = []

    def fits(n: int) -> bool:
        growth = Counter(value.bank for value in makes[n] if readers[value])
        growth.subtract(value.bank for value in needs[n] if readers[value] == 1 and value in ready_at)
        return all(more <= 0 or live[bank] + more <= registers[bank] for bank, more in growth.items())

    def urgency(n: int) -> tuple[int, int, int]:
        start = ports.earliest(model.cost(units[n][0].form), max(ready[n], slots // model.width))
        return start, -height[n], n

    while ready:
        oldest = min(ready)
        horizon = [stream[min(lookahead, len(stream)) - 1] if stream else 0 for stream in streams]
        rivals = sorted((n for n in ready if n <= horizon[is_vector[n]]), key=urgency)
        chosen = next((n for n in rivals if n == oldest or fits(n)), oldest)
        del ready[chosen]
        streams[is_vector[chosen]].remove(chosen)
        order.append(chosen)
        for instr in units[chosen]:
            cost = model.cost(instr.form)
            operands = (ready_at.get(value, 0) - cost.slack(k) for k, value in enumerate(instr.ins))
            start = ports.book(cost, max(slots // model.width, *operands, 0))
            slots += cost.slots
            ready_at.update((value, start + cost.delay(k)) for k, value in enumerate(instr.outs))
        for value in needs[chosen]:
            readers[value] -= 1
            live[value.bank] -= not readers[value] and value in ready_at
        live.update(value.bank for value in makes[chosen] if readers[value])
        for n in after[chosen]:
            missing[n] -= 1
            if not missing[n]:
                ready[n] = max((ready_at.get(value, 0) for value in units[n][0].ins), default=0)
    return tuple(order)


def _takes_register(value: Value) -> bool:
    return value.bank is not Bank.FLAG and value.constant is None and value.address is None


def _needs(unit: Unit) -> list[Value]:
    own = {value for instr in unit for value in instr.outs}
    return list(dict.fromkeys(v for instr in unit for v in instr.ins if v not in own and _takes_register(v)))


def _heights(units: Sequence[Unit], model: Model) -> list[int]:
    """The longest chain of latencies from each unit to the end of the block."""
    remaining: dict[Value, int] = {}
    heights = []
    for unit in reversed(units):
        tallest = 0
        for instr in reversed(unit):
            cost = model.cost(instr.form)
            height = max((remaining.get(v, 0) + cost.delay(k) for k, v in enumerate(instr.outs)), default=0)
            for k, value in enumerate(instr.ins):
                remaining[value] = max(remaining.get(value, 0), height - cost.slack(k))
            tallest = max(tallest, height)
        heights.append(tallest)
    return heights[::-1]
