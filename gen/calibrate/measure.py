"""Puts latencies, ports and sizes together as the text of a model file."""

import json
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

from forge25519.gen.calibrate.capacity import SIZES, fitted_size, is_plain, stalls
from forge25519.gen.calibrate.crowding import crowding
from forge25519.gen.calibrate.latency import Latency, latencies, plain_step
from forge25519.gen.calibrate.ports import Usage, port_usage
from forge25519.gen.calibrate.probes import Kit, Probe, Timer
from forge25519.gen.calibrate.quirks import quirks
from forge25519.gen.ir import Bank, set_bits
from forge25519.gen.uarch import Model, Quirks
from forge25519.verify.report import Progress

SHIFT = {"x86-64": "shl", "aarch64": "alu"}
SOURCES = {
    "measured": "Latency from a dependent chain; slots and ports inferred from streams, alone and in pairs.",
    "partly": "Ports as for `measured`. Latency from a round trip less its other half, or a scalar load's.",
    "assumed": "Not measured: as a shift, whose ports branches commonly share.",
    "fitted": "The size at which the simulator matches the time of probes that fill it.",
}
EFFECTIVE = (
    "Probes that fill it show {} entries. This size is fitted to random versions of a*b + (a-b)**2, "
    "and stands in for the port conflicts that the simulator leaves out."
)


def _toml(value: object) -> str:
    """Text, numbers and lists are spelled as in JSON."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_toml(item)}' for key, item in value.items())} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


@dataclass(frozen=True)
class Core:
    """What was measured. The scalar queue comes first."""

    head: Mapping[str, object]
    width: int
    groups: Mapping[int, str]  # names for sets of ports
    multipliers: int
    rows: Mapping[str, dict[str, object]]
    queues: Mapping[int, int]  # by set of ports
    window: int = SIZES[-1]
    effective_queue: int | None = None
    binds_early: bool = False

    @property
    def scalar_queue(self) -> int:
        """Its true size."""
        return next(iter(self.queues.values()))

    def text(self) -> str:
        """The model file."""
        # The simulator takes the first free port. Multipliers are scarcest, then what most groups need.
        demand = Counter(port for group in self.groups for port in set_bits(group))
        demand.update(dict.fromkeys(set_bits(self.multipliers), len(self.groups)))
        queues = [
            {"ports": self.groups[g], "size": size, "source": "fitted"} for g, size in self.queues.items()
        ]
        sources = dict(SOURCES)
        if self.effective_queue:
            queues[0] |= {"size": self.effective_queue, "source": "effective"}
            sources["effective"] = EFFECTIVE.format(self.scalar_queue)
        alike: dict[str, list[str]] = {}
        for key, row in self.rows.items():
            alike.setdefault(_toml(row), []).append(key)
        lines = [
            *(f"{key} = {_toml(value)}" for key, value in self.head.items()),
            f'\n[core]\nwidth = {self.width}\nwindow = {self.window}\nsource = "fitted"',
            f"binds_early = {_toml(self.binds_early)}\nqueues = [",
            *(f"    {_toml(queue)}," for queue in queues),
            "]\n\n[ports]",
            *(
                f"{name} = {_toml([f'p{port}' for port in sorted(set_bits(group), key=demand.__getitem__)])}"
                for group, name in self.groups.items()
            ),
            "\n[costs]",
            *(f"{_toml(' '.join(keys))} = {row}" for row, keys in alike.items()),
            "\n[sources]",
            *(f"{key} = {_toml(text)}" for key, text in sources.items()),
        ]
        return "\n".join(lines) + "\n"

    def model(self) -> Model:
        """The model that the file describes."""
        return Model.model_validate(tomllib.loads(self.text()))


def measure_core(kit: Kit, timer: Timer, name: str, description: str, progress: Progress) -> Core:
    """Measure the core that `timer` runs probes on."""
    progress("Measuring latencies", 0.0)
    delays = latencies(kit, timer)
    progress("Measuring throughput and ports", 0.15)
    instant = [key for key, delay in delays.items() if delay.results == (0,) and not kit.is_access(key)]
    width, usages, leaders = port_usage(kit, timer, instant)
    extras = quirks(kit, timer, delays, leaders)

    progress("Measuring the queues and the window", 0.75)
    groups = {usage.ports: "_".join(f"p{n}" for n in set_bits(usage.ports)) for usage in usages.values()}
    groups.pop(0, None)
    plain = groups[usages[plain_step(kit, Bank.WORD).cost_key].ports]
    taken = {key: [plain] * turns for key, turns in crowding(kit, timer, usages, width).items()}
    rows = {key: _row(delays[key], usages[key], taken.get(key, []), extras[key], groups) for key in kit.keys}
    rows[kit.branch.cost_key] = rows[SHIFT[kit.isa.name]] | {"source": "assumed"}
    multipliers = reduce(or_, (usages[key].ports for key in kit.keys if "mul" in key))
    head = {"version": 1, "name": name, "description": description, "isa": kit.isa.name}
    core = Core(head | {"features": sorted(kit.features)}, width, groups, multipliers, rows, {})

    pairs = _slow_and_quick(kit, delays, usages)
    waits: dict[int, list[Probe]] = {}
    for slow, quick in pairs:
        widest = max((group for group in groups if group & usages[quick].ports), key=int.bit_count)
        if not any(widest & taken for taken in waits):
            waits[widest] = stalls(kit, slow, quick, waiting=True)
    overtakers = stalls(kit, pairs[0][0], kit.isa.moves[Bank.WORD].cost_key, waiting=False)
    for _ in range(2):  # each size has some say in the other's probes
        for group, probes in waits.items():
            core = _with_queue(core, group, probes, timer)
        core = _with_window(core, overtakers, timer)
    return core


def _with_window(core: Core, probes: Sequence[Probe], timer: Timer) -> Core:
    return replace(core, window=fitted_size(probes, timer, lambda size: replace(core, window=size).model()))


def _slow_and_quick(
    kit: Kit, delays: Mapping[str, Latency], usages: Mapping[str, Usage]
) -> list[tuple[str, str]]:
    """A multiplication and the most plentiful instruction: for words, and for vectors if there are any."""
    plain = [key for key, form in kit.keys.items() if usages[key].ports and is_plain(form)]
    return [
        (
            max(keys, key=lambda key: ("mul" in key, -usages[key].slots, delays[key].results[0])),
            max(keys, key=lambda key: usages[key].ports.bit_count() / usages[key].uops),
        )
        for bank in (Bank.WORD, Bank.VECTOR)
        if (keys := [key for key in plain if kit.keys[key].outs[0].bank is bank])
    ]


def _with_queue(core: Core, group: int, probes: Sequence[Probe], timer: Timer) -> Core:
    def sized(size: int) -> Core:
        return replace(core, queues={**core.queues, group: size})

    return sized(fitted_size(probes, timer, lambda size: sized(size).model()))


def _row(
    delay: Latency, usage: Usage, taken: list[str], extras: Quirks, groups: Mapping[int, str]
) -> dict[str, object]:
    results = delay.results if usage.ports else (0,)
    uops = [groups[usage.ports] + f"*{usage.hold}" * (usage.hold > 1) for _ in range(usage.uops)] + taken
    row: dict[str, object] = {"latency": results if len(results) > 1 else results[0], "uops": uops}
    row |= {"slots": usage.slots} if usage.slots > 1 else {}
    row |= {"late": delay.late} if delay.late else {}
    row |= {name: value for name, value in extras._asdict().items() if value}
    return row | {"source": "measured" if delay.direct else "partly"}
