"""The code that the verifier's tests work on: other people's, ours, and fragments written in place."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import pytest

from forge25519.bench.peers import cryptopt_source, s2n_bignum_source
from forge25519.gen import emit
from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import ROUTINES
from forge25519.gen.hints import hints as write_hints
from forge25519.gen.uarch import find_models
from forge25519.verify.algebra.claims import Prover
from forge25519.verify.api import decode, verify_file
from forge25519.verify.contracts import KNOWN, Contract, Representation, find_contract
from forge25519.verify.correctness import prove_correct
from forge25519.verify.hints import NO_HINTS, Hints, hints_path, load_hints
from forge25519.verify.machine import Program
from forge25519.verify.objects import load_function, source_isa
from forge25519.verify.report import Undecided
from forge25519.verify.segments import SymbolicRun
from forge25519.verify.toolchain import TARGETS, Toolchain

ENGINES = ("x86-64", "skylake", "zen5")
FOREIGN = (
    *(f"bignum_{name}_p25519" for name in ("add", "sub", "neg", "double")),
    *(f"bignum_{name}_p25519{twin}" for name in ("cmul", "mul", "sqr") for twin in ("", "_alt")),
    "bignum_mod_p25519_4",
    "fiat_curve25519_adx_mul",
    "fiat_curve25519_adx_square",
)
ARM_ENGINES = ("neoverse-v1", "neoverse-n1")
ARM_FOREIGN = tuple(name for name in FOREIGN if name[0] == "b" and name != "bignum_cmul_p25519_alt")
PREAMBLES = {"x86-64": ".intel_syntax noprefix", "aarch64": ".arch armv8-a"}


@dataclass(frozen=True)
class Subject:
    program: Program
    contract: Contract
    hints: Hints = NO_HINTS


@cache
def foreign(name, isa="x86-64"):
    if name.startswith("fiat"):
        path, flags, symbol = cryptopt_source(name.rpartition("_")[2])
    else:
        path, flags, symbol = *s2n_bignum_source(name, "arm" if isa == "aarch64" else "x86_att"), name
    folders = [Path(flag.removeprefix("-I")) for flag in flags]
    function = load_function(path, symbol, Toolchain(target=TARGETS[isa]), folders)
    return Subject(decode(function), find_contract(name, Representation()))


def write_generated(folder, name, model, seed=None, formula=None, unroll="1"):
    """Write a routine and its hints, with the generator's default choices or, given a seed, random ones."""
    choices = {"formula": formula or ("two-level ladder" if model == "zen5" else "three-level ladder")}
    choices["ladder.unroll"] = unroll
    random, [target] = Random(seed), find_models(model)
    for _ in range(0 if seed is None else 2):  # Some answers raise further questions.
        decisions = Candidate.build(ROUTINES[name], target, choices, {}).lowered.decisions
        choices = {key: random.choice(each.options) for key, each in decisions.items()} | choices
    candidate, path = Candidate.build(ROUTINES[name], target, choices, {}), folder / f"{name}.S"
    path.write_text(emit.assembly(candidate))
    hints_path(path).write_text(write_hints(candidate))
    return path


def decode_file(path):
    return decode(load_function(path, path.stem, Toolchain(target=TARGETS[source_isa(path)])))


@cache
def ours(model, name, formula=None):
    with TemporaryDirectory() as folder:
        path = write_generated(Path(folder), name, model, formula=formula)
        program = decode_file(path)
        return Subject(program, find_contract(name, Representation()), load_hints(hints_path(path)))


def write_function(folder, body, data="", isa="x86-64"):
    """Write f.S, whose line n + 3 is the nth of the statements that `;` separates in `body`."""
    path = folder / "f.S"
    statements = "\n".join(each.strip() for each in body.split(";"))
    path.write_text(f"{PREAMBLES[isa]}\n.globl f\nf:\n{statements}\n.size f, . - f\n{data}\n")
    return path


def verify_text(folder, body, spec="a", data="", features=None, isa="x86-64", **representation):
    path = write_function(folder, body, data, isa)
    representation = Representation(**{"weak": True, **representation})
    return verify_file(path, spec=spec, features=features, representation=representation)


def ladder_obstacle(path, hints):
    """Where the proof of an X25519 stops."""
    program = decode_file(path)
    contract, quiet = KNOWN["curve25519_x25519"], lambda what, done: None
    parsed = Hints.model_validate_json(hints)
    with pytest.raises(Undecided) as stop:
        run = SymbolicRun(program, contract, parsed, quiet)
        run.run()
        prove_correct(run, contract, parsed, Prover(blind=True), quiet)
    return str(stop.value)
