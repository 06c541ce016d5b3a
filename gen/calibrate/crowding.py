"""Instructions that keep the plain units from other work, beyond the ports that they run on."""

from collections.abc import Mapping

from forge25519.gen.calibrate.latency import plain_step
from forge25519.gen.calibrate.ports import Usage
from forge25519.gen.calibrate.probes import Kit, Timer, carried
from forge25519.gen.ir import Bank

ROUNDS = 3  # additions for each plain unit
LEAST = 2  # turns; one may be lost to a poor choice of ports
CLEAR = 1.1  # times what dispatch alone would take


def crowding(kit: Kit, timer: Timer, usages: Mapping[str, Usage], width: int) -> dict[str, int]:
    """How many further turns of those units each takes from a stream of additions.

    A wide product on Zen 3 runs on one unit, yet costs such a stream more than a cycle on all four.
    """
    plain = plain_step(kit, Bank.WORD).cost_key
    units = usages[plain].ports.bit_count()
    keys = [key for key, use in usages.items() if use.ports & usages[plain].ports and not kit.is_vector(key)]
    keys = [
        key for key in keys if key != plain and not any(o.bank is Bank.FLAG for o in carried(kit.keys[key]))
    ]
    additions = {plain: ROUNDS * units}
    streams = [kit.stream(counts) for counts in (additions, *({key: 1} | additions for key in keys))]
    timed = zip(timer([probe for probe, _ in streams]), streams, strict=True)
    alone, *mixed = (cycles / repeats for cycles, (_, repeats) in timed)
    found = {}
    for key, cycles in zip(keys, mixed, strict=True):
        use = usages[key]
        turns = round((cycles - alone) * units) - use.uops * use.hold
        if turns >= LEAST and cycles > CLEAR * (use.slots + ROUNDS * units) / width:
            found[key] = turns
    return found
