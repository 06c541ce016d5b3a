"""Cost models: reads and checks a TOML file, and picks the one for a CPU."""

from __future__ import annotations

import hashlib
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StringConstraints,
    model_validator,
)

from forge25519 import uarch_models
from forge25519.bench.cpu import Cpu, host_cpu
from forge25519.gen.files import read_record
from forge25519.gen.ir import Bank, Form
from forge25519.gen.isa import ISAS, Isa
from forge25519.gen.isa.base import FEWEST_REGISTERS
from forge25519.gen.options import NO_OPTIONS, Options
from forge25519.verify.errors import InputError, unknown

BUILTIN = Path(uarch_models.__file__).parent
_REMEDY = "correct the model (see docs/models.md)"


class Uop(NamedTuple):
    """Work that holds any one of these ports for this many cycles."""

    ports: tuple[str, ...]
    cycles: int


class Quirks(NamedTuple):
    """What some cores charge on top. docs/models.md describes each."""

    leads: bool = False
    false_dependency: bool = False
    bypass: int = 0
    reload: int = 0


NO_QUIRKS = Quirks()


@dataclass(frozen=True, slots=True)
class Cost:
    """What the simulator charges for one instruction."""

    latency: tuple[int, ...]
    uops: tuple[Uop, ...]
    slots: int
    late: tuple[int, ...] = ()
    queue: int | None = None
    quirks: Quirks = field(default=NO_QUIRKS, repr=False)  # see Model.digest

    def delay(self, result: int) -> int:
        """Cycles from the start to this result."""
        return self.latency[min(result, len(self.latency) - 1)]

    def slack(self, operand: int) -> int:
        """How long after the start this operand may arrive."""
        return self.late[operand] if operand < len(self.late) else 0


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


Word = Annotated[str, BeforeValidator(_lowered)]
Name = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9_.-]{0,63}$"), BeforeValidator(_lowered)]
Cycles = Annotated[int, Field(ge=0, le=1000, strict=True)]
Size = Annotated[int, Field(ge=1, le=4096, strict=True)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class _Row(_Table):
    latency: Annotated[tuple[Cycles, ...], BeforeValidator(_listed), Field(min_length=1)]
    uops: tuple[Annotated[Word, StringConstraints(pattern=r"^\w+(\*[1-9]\d?)?$")], ...]
    slots: Size = 1
    late: tuple[Cycles, ...] = ()
    leads: StrictBool = False
    false_dependency: StrictBool = False
    bypass: Cycles = 0
    reload: Cycles = 0
    source: Word


class _Queue(_Table):
    ports: Word
    size: Size
    source: Word


class _Core(_Table):
    width: Size
    window: Size
    queues: tuple[_Queue, ...] = ()
    binds_early: StrictBool = False  # a micro-operation gets its port at dispatch
    source: Word


class _Family(_Table):
    family: int
    models: tuple[int, ...] = ()


class Model(_Table):
    """One core: what it can run, and what each instruction costs there."""

    version: Literal[1]
    name: Name
    aliases: tuple[Name, ...] = ()
    description: str
    isa: Word
    vendor: str | None = None
    cpus: tuple[_Family, ...] = ()
    default: bool = False
    on_demand: bool = False  # never a stand-in for other CPUs, and in the library only once generated
    features: frozenset[Word]
    core: _Core
    ports: dict[Word, Annotated[tuple[Word, ...], Field(min_length=1)]]
    costs: dict[Word, _Row]
    sources: dict[Word, str]
    options: Options = Field(NO_OPTIONS, exclude=True)  # see with_options

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        if self.isa not in ISAS:
            raise ValueError(unknown("isa", self.isa, ISAS))
        cited = {"core": self.core.source} | {
            f"costs.{names!r}": row.source for names, row in self.costs.items()
        }
        cited |= {f"core.queues.{n}": queue.source for n, queue in enumerate(self.core.queues)}
        for place, source in cited.items():
            if source not in self.sources:
                raise ValueError(f"at {place}: {unknown('source', source, self.sources)}")
        groups = [(f"costs.{names!r}", uop) for names, row in self.costs.items() for uop in row.uops]
        for place, uop in (*groups, *(("core.queues", queue.ports) for queue in self.core.queues)):
            if (group := uop.partition("*")[0]) not in self.ports:
                raise ValueError(f"at {place}: {unknown('port group', group, self.ports)}")

        forms = self.instruction_set.forms.values()
        priced = [name for names in self.costs for name in names.split()]
        for name in priced:
            if name not in (keys := dict.fromkeys(form.cost_key for form in forms)):
                raise ValueError(f"at costs: {unknown('instruction', name, keys)}")
            if priced.count(name) > 1:
                raise ValueError(f"at costs: {name} has two rows")
        if missing := {form.cost_key for form in forms if form.features <= self.features}.difference(priced):
            raise ValueError(f"at costs: no cost for {', '.join(sorted(missing))}, which this core can run")
        return self

    @property
    def instruction_set(self) -> Isa:
        """The ISA that `isa` names."""
        return ISAS[self.isa]

    @cached_property
    def width(self) -> int:
        """Dispatch slots a cycle."""
        return self.core.width

    @cached_property
    def quirks(self) -> Mapping[str, Quirks]:
        """Those of each cost key that has any."""
        return {key: cost.quirks for key, cost in sorted(self._costs.items()) if cost.quirks != NO_QUIRKS}

    @cached_property
    def digest(self) -> str:
        """A hash of the numbers, whatever the file's layout and comments."""
        numbers = sorted(self.features), self.core.width, self.core.window, sorted(self._costs.items())
        optional = filter(None, (self.quirks, self.core.binds_early))  # left out, they leave the hash alone
        hashed = numbers, [queue.size for queue in self.core.queues], *optional
        return hashlib.sha256(repr(hashed).encode()).hexdigest()[:16]

    @cached_property
    def _costs(self) -> dict[str, Cost]:
        costs: dict[str, Cost] = {}
        for names, row in self.costs.items():
            parts = (uop.partition("*") for uop in row.uops)
            uops = tuple(Uop(self.ports[group], int(cycles or 1)) for group, _, cycles in parts)
            queues = (
                n for n, q in enumerate(self.core.queues) if uops and uops[0].ports[0] in self.ports[q.ports]
            )
            quirks = Quirks(*(getattr(row, name) for name in Quirks._fields))
            costs |= dict.fromkeys(
                names.split(), Cost(row.latency, uops, row.slots, row.late, next(queues, None), quirks)
            )
        return costs

    @property
    def prices(self) -> Mapping[str, Cost]:
        """The price of each cost key."""
        return self._costs

    def with_options(self, options: Options) -> Model:
        """This core, for code that keeps to the options. Raises InputError if it cannot."""
        isa = self.instruction_set
        fixed = {operand.fixed for form in isa.forms.values() for operand in (*form.outs, *form.ins)}
        needed = {*fixed, isa.scratch, isa.arguments[0], isa.frame_pointer * options.frame_pointer}
        free = [name for name in isa.registers[Bank.WORD] if name not in needed]
        for name in options.reserve:
            if name not in (*free, *isa.never_used):
                raise InputError(f"cannot reserve {name!r} for {self.name}; choose from {', '.join(free)}")
        if len({*isa.registers[Bank.WORD]} - {*options.reserve}) - options.frame_pointer < FEWEST_REGISTERS:
            raise InputError(f"the code needs {FEWEST_REGISTERS} general registers; reserve fewer")
        known = sorted(self.features.union(*(model.features for model in builtin_models())))
        for name in options.features or ():
            if name not in known:
                raise InputError(unknown("CPU feature", name, [*known, "none"]))
        features = self.features if options.features is None else self.features & set(options.features)
        fields = {name: getattr(self, name) for name in Model.model_fields}
        return Model.model_validate(fields | {"features": features, "options": options})

    def cost(self, form: Form) -> Cost:
        """The price of an instruction form."""
        return self._costs[form.cost_key]

    def is_for(self, cpu: Cpu) -> bool:
        """Whether a CPU is the target: it is listed or gets this model, or the model lists none."""
        return self.runs_on(cpu) and (not self.cpus or self.lists(cpu) or model_for(cpu)[0].name == self.name)

    def lists(self, cpu: Cpu) -> bool:
        """Whether the model names that CPU's vendor, family and model."""
        listed = (cpu.family == c.family and (not c.models or cpu.model in c.models) for c in self.cpus)
        return self.vendor == cpu.vendor and any(listed)

    def runs_on(self, cpu: Cpu) -> bool:
        """Whether code for this model can run on that CPU."""
        return self.isa == cpu.architecture and self.features <= cpu.features


def load_model(path: Path) -> Model:
    """Read a model file."""
    model = read_record(path, tomllib.loads, Model, _REMEDY)
    if "options" in model.model_fields_set:
        raise InputError(f"{path}: at options: these go on the command line; {_REMEDY}")
    # A misspelt feature would silently cost an engine, and no CPU would be found to have it.
    known = sorted({name for each in builtin_models() if each.isa == model.isa for name in each.features})
    for name in sorted(model.features.difference(known)):
        fault = unknown("CPU feature", name, known) if known else f"{model.isa} has none to choose; write []"
        raise InputError(f"{path}: at features: {fault}; {_REMEDY}")
    return model


@cache
def builtin_models() -> list[Model]:
    """The models that ship with the tool, by name."""
    return [read_record(path, tomllib.loads, Model, _REMEDY) for path in sorted(BUILTIN.glob("*.toml"))]


def model_for(cpu: Cpu) -> tuple[Model, str]:
    """The built-in model that suits a CPU, and why."""
    usable = [model for model in builtin_models() if model.runs_on(cpu)]
    if not usable:
        raise InputError(f"no model runs on this {cpu.architecture} CPU; name one with --uarch")
    identity = cpu.identity
    for model in usable:
        if model.lists(cpu):
            return model, f"it lists {identity}"
    stand_ins = (model for model in usable if not model.on_demand)
    best = max(stand_ins, key=lambda model: (len(model.features), model.default, model.vendor == cpu.vendor))
    return best, f"no usable model lists {identity}, and this one is the safest that uses its features"


def find_models(name: str) -> list[Model]:
    """The models that --uarch means: a name or an alias in any letter case, host, all, or a TOML file."""
    known = {alias: [model] for model in builtin_models() for alias in (model.name, *model.aliases)}
    if name.lower() == "host":
        return [model_for(host_cpu())[0]]
    if name.lower().endswith(".toml"):
        return [load_model(Path(name))]
    if models := (known | {"all": builtin_models()}).get(name.lower()):
        return models
    raise InputError(unknown("model", name, [*known, "host", "all", "FILE.toml"]))


def find_model(name: str) -> Model:
    """The same for a command that works on one model."""
    model, *others = find_models(name)
    if others:
        raise InputError(f"this command takes one model, not {name}; name one (see `forge25519 models`)")
    return model
