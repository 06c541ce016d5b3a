"""The versions of a routine that these libraries tell apart, and the code that each one gets."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from forge25519.gen.options import Options
from forge25519.gen.planning import Planned, find_plan
from forge25519.gen.routine import Routine
from forge25519.gen.uarch import Model, find_models
from forge25519.verify.errors import InputError, unknown
from forge25519.verify.report import Progress


@dataclass(frozen=True)
class Variant:
    """`features` are all that the library has checked for when it calls this version."""

    name: str
    isa: str
    default_model: str
    features: frozenset[str] = frozenset()


_AVX512 = frozenset({"avx", "avx2", "avx512f", "avx512dq", "avx512bw", "avx512vl", "avx512ifma"})
BASELINE = Variant("baseline", "x86-64", "x86-64", frozenset({"sse2"}))
ADX = Variant("adx", "x86-64", "skylake", BASELINE.features | {"adx", "bmi2"})
IFMA = Variant("ifma", "x86-64", "zen5", ADX.features | _AVX512)
ARM = Variant("arm", "aarch64", "neoverse-n1")
ARM_ALT = Variant("arm-alt", "aarch64", "neoverse-v1")
VARIANTS = {variant.name: variant for variant in (IFMA, ADX, BASELINE, ARM, ARM_ALT)}


def choose_models(uarch: Mapping[str, str]) -> dict[Variant, Model]:
    """Each variant's model: its default, unless `uarch` gives a model's name or file under its name."""
    given = {name.lower(): model for name, model in uarch.items()}
    for name in given:
        if name not in VARIANTS:
            raise InputError(unknown("variant", name, VARIANTS))
    models = {}
    for variant in VARIANTS.values():
        model, *others = find_models(given.get(variant.name, variant.default_model))
        if others or model.isa != variant.isa:
            raise InputError(
                f"the {variant.name} variant needs one {variant.isa} model, such as {variant.default_model}"
            )
        models[variant] = model
    return models


def plan_variant(routine: Routine, variant: Variant, model: Model, out: Path, progress: Progress) -> Planned:
    """The saved plan's code, unless that needs more than the variant may assume."""
    planned = find_plan(routine, model, out / model.name, progress)
    if planned.candidate.listing.features <= variant.features:
        return planned
    options = Options(features=tuple(model.features & variant.features))
    return find_plan(routine, model, out / model.name, progress, options)
