"""What an instruction costs beyond its latency and its ports, each from a probe that shows only that."""

from collections.abc import Collection, Mapping

from forge25519.gen.calibrate.latency import Latency, paths, plain_step
from forge25519.gen.calibrate.probes import Kit, Probe, Timer, carried, is_register
from forge25519.gen.ir import Bank
from forge25519.gen.uarch import Quirks

STREAM = 6  # instructions that write different registers


def quirks(
    kit: Kit, timer: Timer, delays: Mapping[str, Latency], leaders: Collection[str]
) -> dict[str, Quirks]:
    """The quirks of every key."""
    # The others have no chain of their own, or no unit.
    timed = {
        key: delays[key] for key, form in kit.keys.items() if any(paths(form)) and delays[key].results[0]
    }
    waiting = _false_dependencies(kit, timer, timed)
    bypasses = _bypasses(kit, timer, timed)
    reloads = _reloads(kit, timer, timed, delays[kit.isa.stores[Bank.WORD].cost_key].results[0])
    return {
        key: Quirks(key in leaders, key in waiting, bypasses.get(key, 0), reloads.get(key, 0))
        for key in kit.keys
    }


def _false_dependencies(kit: Kit, timer: Timer, delays: Mapping[str, Latency]) -> list[str]:
    """Those that make a chain when they only write the same register."""
    keys = [key for key in delays if not (kit.keys[key].tied or carried(kit.keys[key]))]
    streams = [kit.stream({key: STREAM}) for key in keys]
    apart = timer([probe for probe, _ in streams])
    together = timer([Probe([kit.op(kit.keys[key])]) for key in keys])
    return [
        key
        for key, (_, repeats), free, cycles in zip(keys, streams, apart, together, strict=True)
        if cycles > max(0.9 * delays[key].results[0], 1.5 * free / repeats / STREAM)
    ]


def _bypasses(kit: Kit, timer: Timer, delays: Mapping[str, Latency]) -> dict[str, int]:
    """Half of what a chain loses when it goes to and fro between the instruction and a plain addition."""
    probes, expected = {}, {}
    for key, delay in delays.items():
        result, operand = next(paths(form := kit.keys[key]))
        target = form.outs[result]
        if target.bank is not Bank.MASK and not delay.late:  # an accumulator has a path of its own
            register, step = target.fixed or kit.targets[target.bank][0], plain_step(kit, target.bank)
            link = kit.op(form, {result: register}, {operand: register})
            probes[key] = Probe([link, kit.op(step, {0: register}, {0: register})])
            expected[key] = delay.results[0] + delays[step.cost_key].results[0]
    cycles = zip(probes, timer(list(probes.values())), strict=True)
    return {key: max(0, int((total - expected[key]) / 2 + 0.45)) for key, total in cycles}


def _reloads(kit: Kit, timer: Timer, delays: Mapping[str, Latency], stored: int) -> dict[str, int]:
    """How much later than a load it gets a word from a store. Cores that rename memory do so for some."""
    cell, step, probes = kit.cell(Bank.WORD), plain_step(kit, Bank.WORD), {}
    for key in delays:
        form = kit.keys[key]
        places = (n for n, o in enumerate(form.ins) if is_register(o) and o.memory and o.bank is Bank.WORD)
        if (place := next(places, None)) is not None:
            register = (op := kit.op(form, ins={place: cell})).outs[0]
            store = kit.op(kit.isa.stores[Bank.WORD], {0: cell}, {0: register})
            probes[key] = Probe([store, op, *[kit.op(step, {0: register})] * 2])
    rest = stored + 2 * delays[step.cost_key].results[0]
    cycles = zip(probes, timer(list(probes.values())), strict=True)
    return {key: max(0, int(total - rest - delays[key].results[0] + 0.25)) for key, total in cycles}
