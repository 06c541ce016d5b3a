"""Latencies, from chains in which each instruction waits for the one before."""

from collections.abc import Iterator
from dataclasses import dataclass

from forge25519.gen.calibrate.probes import Kit, Probe, Timer, is_register
from forge25519.gen.ir import Bank, Form, Space
from forge25519.gen.listing import Location, Memory, Op


@dataclass(frozen=True)
class Latency:
    """Cycles to each result, and how late each operand may come. `direct` if its own chain shows them."""

    results: tuple[int, ...]
    late: tuple[int, ...] = ()
    direct: bool = True


def latencies(kit: Kit, timer: Timer) -> dict[str, Latency]:
    """The latency of every key."""
    found = _in_registers(kit, timer) | _through_memory(kit, timer)
    for key in kit.keys:
        if key not in found:
            found[key] = _round_trip(kit, timer, key, found)
    return found


def chain(kit: Kit, form: Form, result: int, operand: int) -> list[Op]:
    """Two instructions, each of which takes the other's result as this operand."""
    source, target = form.ins[operand], form.outs[result]
    if form.tied and operand == 0:
        return [kit.op(form)] * 2
    # Two registers, as the same one twice would be an idiom for zero.
    a, b = [target.fixed] * 2 if target.fixed else kit.targets[source.bank][:2]
    return [kit.op(form, {result: a}, {operand: b}), kit.op(form, {result: b}, {operand: a})]


def paths(form: Form) -> Iterator[tuple[int, int]]:
    """Each result and operand that can be the same register."""
    for result, target in enumerate(form.outs):
        for operand, source in enumerate(form.ins):
            linked = source.fixed in (None, target.fixed) and source.bank is target.bank
            if linked and is_register(target) and is_register(source):
                yield result, operand


def _in_registers(kit: Kit, timer: Timer) -> dict[str, Latency]:
    wanted = [(key, path) for key, form in kit.keys.items() for path in paths(form)]
    cycles = timer([Probe(chain(kit, kit.keys[key], *path)) for key, path in wanted])
    tables: dict[str, dict[tuple[int, int], int]] = {}
    for (key, path), total in zip(wanted, cycles, strict=True):
        # A chain never runs early, so a fraction is delay; even an eliminated move takes its slot.
        tables.setdefault(key, {})[path] = int(total / 2 + 0.25)
    return {key: _from_paths(table) for key, table in tables.items()}


def _from_paths(table: dict[tuple[int, int], int]) -> Latency:
    results = [
        max(c for (r, _), c in table.items() if r == result) for result in sorted({r for r, _ in table})
    ]
    late = [
        results[0] - table.get((0, operand), results[0]) for operand in range(1 + max(o for _, o in table))
    ]
    while late and not late[-1]:
        late.pop()
    return Latency(tuple(results), tuple(late))


def plain_step(kit: Kit, bank: Bank) -> Form:
    """The first form that combines a register of this bank with another, and needs nothing else."""
    return next(
        form
        for form in kit.keys.values()
        if len(form.ins) == 2
        and all(o.register and not o.fixed and o.bank is bank for o in (form.outs[0], *form.ins))
    )


def _through_memory(kit: Kit, timer: Timer) -> dict[str, Latency]:
    """A load follows a pointer to itself. A store is loaded back, which is how the simulator counts it."""
    isa, found = kit.isa, {}
    pointer, load = kit.targets[Bank.WORD][0], isa.loads[Bank.WORD]
    setup = [
        kit.op(isa.moves[Bank.WORD], {0: pointer}, {0: isa.stack_pointer}),
        kit.op(isa.stores[Bank.WORD], {0: kit.cell(Bank.WORD)}, {0: pointer}),
    ]
    chase = kit.op(load, {0: pointer}, {0: Memory(Space.CONSTANT, pointer, 0, Bank.WORD)})
    [loaded] = timer([Probe([chase], setup)])
    for bank, store in isa.stores.items():
        if store in kit.forms and store.cost_key not in found:
            register, cell = kit.targets[bank][0], kit.cell(bank)
            ops = [kit.op(store, {0: cell}, {0: register}), kit.op(isa.loads[bank], {0: register}, {0: cell})]
            # Some work in the chain, since a core that renames memory may take no time at all.
            step = kit.op(plain_step(kit, bank), {0: register}, {0: register})
            forwarded, alone = timer([Probe([*ops, step, step]), Probe([step, step])])
            found[store.cost_key] = Latency((max(0, round(forwarded - alone)),))
            found[isa.loads[bank].cost_key] = Latency((round(loaded),), direct=bank is Bank.WORD)
    return found


def _round_trip(kit: Kit, timer: Timer, key: str, known: dict[str, Latency]) -> Latency:
    """From one kind of place to another and back, less the way back; or half, if that is unknown too."""
    form = kit.keys[key]
    target = form.outs[0]
    operands = [n for n, o in enumerate(form.ins) if (o.register or o.memory) and not (form.tied and n == 0)]
    if not operands:
        return Latency((1,), direct=False)
    source = form.ins[operands[0]]
    middle = target.fixed or kit.targets[target.bank][0]
    start: Location
    if source.register:
        start = source.fixed or kit.targets[source.bank][1]
        back, operand = min(
            (
                (other, n)
                for other in kit.forms
                for n, o in enumerate(other.ins)
                if o.register and (o.bank, o.fixed) == (target.bank, target.fixed)
                if other.outs and other.outs[0].register and other.outs[0].bank is source.bank
            ),
            key=lambda way: (way[0].cost_key not in known, way[0].tied, len(way[0].outs)),
        )
    else:
        start, back, operand = kit.cell(source.bank), kit.isa.stores[target.bank], 0
    stored = start if source.register else kit.cell(target.bank)
    ops = [kit.op(form, {0: middle}, {operands[0]: start}), kit.op(back, {0: stored}, {operand: middle})]
    [total] = timer([Probe(ops)])
    rest = known[back.cost_key].results[0] if back.cost_key in known else total / 2
    return Latency((max(1, round(total - rest)),), direct=False)
