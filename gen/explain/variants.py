"""Copies of a model with one number changed."""

from typing import Any

from pydantic import ValidationError

from forge25519.gen.explain.bounds import port_bound
from forge25519.gen.uarch import Model, Uop
from forge25519.verify.errors import InputError

MULTIPLIER = "multiplier"
# Every scalar multiplication, as the narrow ones are a way round a slow wide one.
PRODUCTS = {"x86-64": ("mul", "mulx", "imul"), "aarch64": ("mul", "madd", "umulh", "umull", "umaddl")}
WIDE_PRODUCT = {"x86-64": ("mul",), "aarch64": ("mul", "umulh")}  # what makes 128 bits from two words
CORE_NUMBERS, ROW_NUMBERS = ("width", "window"), ("latency", "busy", "slots")
MOST_COPIES = 8

Table = dict[str, Any]


def product_cycles(model: Model) -> float:
    """The cycles that a 64x64 -> 128-bit product takes from the multiplier, when many are in flight."""
    return port_bound(model.prices[key] for key in WIDE_PRODUCT[model.isa])[0]


def multiplier_hold(model: Model) -> int:
    """The longest that an instruction of that product holds its unit."""
    return max(model.prices[key].uops[_scarcest(model, key)].cycles for key in WIDE_PRODUCT[model.isa])


def varied(model: Model, number: str, value: float) -> Model:
    """The model with `number` set: width, window, KEY.latency, KEY.busy, KEY.slots, or multiplier.

    `busy` is how long an instruction holds its scarcest unit. `multiplier` scales that for every scalar
    multiplication, and the latency moves by as many cycles. Below one cycle, the core gets more multipliers.
    """
    table = model.model_dump()
    table["costs"] = {key: dict(row) for keys, row in table["costs"].items() for key in keys.split()}
    known = [MULTIPLIER, *CORE_NUMBERS, *(f"{key}.{part}" for key in table["costs"] for part in ROW_NUMBERS)]
    if number not in known:
        raise InputError(f"{model.name} has no number {number!r}; {_choices(model)}")
    if not 0 < value <= 4096 or (number != MULTIPLIER and value % 1):
        kind = "a factor" if number == MULTIPLIER else "a whole number"
        raise InputError(f"{number} cannot be {value:g}; give {kind} above 0 and up to 4096")

    key, _, part = number.rpartition(".")
    if number == MULTIPLIER:
        _scale_multiplier(table, model, value)
    elif not key:
        table["core"][part] = int(value)
    elif part == "busy":
        _hold(table, model, key, int(value), {key})
    elif part == "latency":
        _delay(table["costs"][key], int(value) - model.prices[key].latency[0])
    else:
        table["costs"][key][part] = int(value)
    for row in table["costs"].values():
        row["latency"] = list(row["latency"])
    try:
        return Model.model_validate(table)
    except ValidationError as error:
        raise InputError(
            f"{number} = {value:g} is past what a model can hold; try a smaller value"
        ) from error


def _choices(model: Model) -> str:
    return (
        f"choose {MULTIPLIER}, {', '.join(CORE_NUMBERS)}, or KEY.{', KEY.'.join(ROW_NUMBERS)} "
        f"with a KEY from {', '.join(model.prices)}"
    )


def _share(uop: Uop) -> float:
    return uop.cycles / len(uop.ports)


def _scarcest(model: Model, key: str) -> int:
    """Which of an instruction's uops limits its throughput; of equals the last, as ports feed units."""
    uops = model.prices[key].uops
    if not uops:
        raise InputError(f"{key} holds no port on {model.name}; sweep its latency or its slots")
    return max(reversed(range(len(uops))), key=lambda n: _share(uops[n]))


def _delay(row: Table, cycles: int) -> None:
    row["latency"] = [max(min(1, latency), latency + cycles) for latency in row["latency"]]


def _scale_multiplier(table: Table, model: Model, factor: float) -> None:
    keys = {key for key in PRODUCTS[model.isa] if key in model.prices}
    for key in sorted(keys):
        before = model.prices[key].uops[_scarcest(model, key)].cycles
        after = max(1, round(before * factor))
        _hold(table, model, key, after, keys)
        _delay(table["costs"][key], after - before)
    if (copies := round(1 / (multiplier_hold(model) * factor))) > 1:
        for row in (table["costs"][key] for key in keys):
            row["uops"] = [_copied(table, uop, min(copies, MOST_COPIES)) for uop in row["uops"]]


def _copied(table: Table, uop: str, copies: int) -> str:
    """The uop on a group with so many of each of its ports."""
    group, star, cycles = uop.partition("*")
    ports = table["ports"][group]
    table["ports"][f"{group}_copies"] = [
        *ports,
        *(f"{port}_{n}" for n in range(2, copies + 1) for port in ports),
    ]
    return f"{group}_copies{star}{cycles}"


def _hold(table: Table, model: Model, key: str, cycles: int, owners: set[str]) -> None:
    """Where other instructions share the ports, a unit behind each port is held, so they lose nothing."""
    at, row = _scarcest(model, key), table["costs"][key]
    uop, uops = model.prices[key].uops[at], list(row["uops"])
    group = uops[at].partition("*")[0]
    others = (cost for name, cost in model.prices.items() if name not in owners)
    if cycles > uop.cycles and any(set(uop.ports) & set(each.ports) for c in others for each in c.uops):
        table["ports"][f"{group}_unit"] = [f"{port}_unit" for port in uop.ports]
        uops.append(f"{group}_unit*{cycles}")
    else:
        uops[at] = f"{group}*{cycles}"
    row["uops"] = uops
