"""Decides who runs in the race for each operation, loads them, and checks their answers."""

import ctypes
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from forge25519.bench import peers
from forge25519.bench.calls import BATCH, Call
from forge25519.bench.cases import Layout
from forge25519.bench.cpu import Cpu
from forge25519.bench.generated import Engine, Kernel
from forge25519.bench.native import Elements, Library, Word, function_at, load
from forge25519.bench.operations import X25519, Operation, P
from forge25519.verify.errors import InputError

LIBRARY, AWS_LC = "libforge25519", "AWS-LC"

_ADX = frozenset({"adx", "bmi2"})
_IFMA = frozenset({"avx512f", "avx512dq", "avx512vl", "avx512ifma"})
_SMALLER_BATCHES = 9, 4, 3, 2, 1
_CRYPTOPT_OPERATIONS = {"bignum_mul_p25519": "mul", "bignum_sqr_p25519": "square"}


class WrongAnswerError(Exception):
    """A contender disagrees with big integers, so its time means nothing."""


@dataclass(frozen=True)
class Contender:
    """One implementation of one operation. `engine` is None if it chooses its own at run time.

    `items` is the size of its batches, if it takes any. `prepare_key` is a symbol that turns a private key
    into the object that it signs with, outside the timing.
    """

    name: str
    ours: bool
    load: Callable[[], Library]
    symbol: str
    engine: Engine | None = None
    features: frozenset[str] = frozenset()
    fully_reduced: bool = True
    items: int | None = None
    prepare_key: str | None = None

    def lacking_on(self, cpu: Cpu) -> list[str]:
        """The features that it needs and this CPU does not offer."""
        return sorted(self.features - cpu.features)


def our_contender(kernel: Kernel) -> Contender:
    """A generated kernel, refused if its file is no longer the proved one."""
    kernel.proved_source()
    loader = partial(load, [kernel.path])
    return Contender(kernel.model, True, loader, kernel.name, kernel.engine, kernel.features)


def library_contenders(call: Call, library: Path, ladders: Sequence[Kernel]) -> Iterator[Contender]:
    """The library as it comes, then forced to each model of `ladders`, or on smaller batches."""
    assert call.symbol
    automatic = partial(Library, library)
    if call.single:
        for items in (BATCH, *_SMALLER_BATCHES):
            yield Contender(f"{LIBRARY}, batch of {items}", True, automatic, call.symbol, items=items)
        yield Contender(f"{LIBRARY}, single call", True, automatic, f"forge25519_{call.single}")
        return
    yield Contender(LIBRARY, True, automatic, call.symbol)
    for ladder in ladders if call.distinct is None else ():
        forced = partial(_forced, library, ladder.model)
        yield Contender(
            f"{LIBRARY} as {ladder.model}", True, forced, call.symbol, ladder.engine, ladder.features
        )


def _forced(library: Path, model: str) -> Library:
    """A copy, since the choice holds for everything that shares one."""
    with tempfile.TemporaryDirectory(prefix="forge25519-") as scratch:
        loaded = Library(Path(shutil.copy(library, scratch)))
    name = ctypes.create_string_buffer(model.encode())
    if not ctypes.c_int(loaded.function("forge25519_force")(ctypes.addressof(name))).value:
        raise InputError(f"{library} has no {model} that this CPU can run; build it from the same folder")
    return loaded


def crypto_mb_contenders(operation: Operation | Call) -> Iterator[Contender]:
    """Intel's code for a batch. Needs its package."""
    if isinstance(operation, Call) and operation.single:
        version = f" {found}" if (found := peers.crypto_mb_version()) else ""
        name, symbol = (
            f"crypto_mb{version}, batch of {BATCH}",
            f"crypto_mb_{operation.name}",
        )
        yield Contender(name, False, peers.crypto_mb, symbol, "ifma", _IFMA, items=BATCH)


def _crate_contenders(call: str) -> Iterator[Contender]:
    """For one of the single calls of forge25519.h. AWS-LC comes first."""
    name = f"{AWS_LC} (aws-lc-sys {peers.crate_version('aws-lc-sys')})"
    yield Contender(name, False, peers.aws_lc, peers.AWS_LC_CALLS[call])
    for prefix, crate in (("ic_ec", "ic-ec"), ("dalek", f"{call.split('_')[0]}-dalek")):
        key = f"{prefix}_prepare_key" if call == "ed25519_sign" else None
        name = f"{crate} {peers.crate_version(crate)}{', key prepared' if key else ''}"
        yield Contender(name, False, peers.rust_crates, f"{prefix}_{call}", prepare_key=key)


def peer_contenders(operation: Operation | Call, isa: str) -> Iterator[Contender]:
    """Everyone else's code for an operation. Needs cargo."""
    if isinstance(operation, Call) and operation.symbol:
        aws_lc, *others = _crate_contenders(operation.single or operation.symbol.removeprefix("forge25519_"))
        yield aws_lc
        if not operation.single and operation.distinct is None:
            yield from others
        if operation.single == "ed25519_verify" and isa == "x86-64":
            name = f"ed25519-simd {peers.crate_version('ed25519-simd')}, batch of {BATCH}"
            symbol = f"simd_{operation.name}"
            yield Contender(name, False, peers.rust_crates, symbol, "ifma", _IFMA, items=BATCH)
        return

    def s2n_bignum(name: str, symbol: str, engine: Engine) -> Contender:
        features = _ADX if engine == "adx" else frozenset()
        return Contender(name, False, partial(peers.s2n_bignum, symbol), symbol, engine, features)

    if operation.name == X25519:
        yield from _crate_contenders("x25519")
    twin = f"{operation.name}_alt"
    has_twin = peers.has_s2n_bignum(twin, isa)
    if isa == "aarch64":  # the plain routines suit a slow multiplier, and their twins a fast one
        plain, portable = "neon+umaddl" if operation.name == X25519 else "a64", "a64"
    else:
        plain, portable = "adx" if has_twin else "baseline", "baseline"
    yield s2n_bignum("s2n-bignum", operation.name, plain)
    if has_twin:
        yield s2n_bignum("s2n-bignum _alt", twin, portable)
    if isa == "x86-64" and operation.name in _CRYPTOPT_OPERATIONS:
        symbol = _CRYPTOPT_OPERATIONS[operation.name]
        name = f"CryptOpt (ring {peers.crate_version('ring')})"
        yield Contender(
            name, False, partial(peers.cryptopt, symbol), symbol, "adx", _ADX, fully_reduced=False
        )


def check_answers(
    operation: Operation, contender: Contender, address: int, cases: Sequence[tuple[list[int], int]]
) -> None:
    """Run each (inputs, answer) with a separate output, then in place as the latency race does."""
    routine = function_at(address)
    stride = 1 + len(operation.bounds)
    memory = Elements([value for inputs, _ in cases for value in (0, *inputs)])
    for start, (inputs, expected) in zip(range(0, len(memory), stride), cases, strict=True):
        slots = dict(enumerate(inputs, start + 1))
        words = [value if isinstance(value, Word) else memory.address(slot) for slot, value in slots.items()]
        fed = next(slot for slot, value in slots.items() if not isinstance(value, Word))
        for output, how in ((start, ""), (fed, " in place")):
            routine(memory.address(output), *words)
            answer = memory[output] if contender.fully_reduced else memory[output] % P
            if answer != expected:
                call = f"{operation.name}({', '.join(map(hex, inputs))})"
                raise WrongAnswerError(f"{contender.name}: {call}{how} gave {answer:#x}, not {expected:#x}")


def check_cases(call: Call, contender: Contender, address: int, layout: Layout) -> None:
    """Run each case that is to be timed."""
    routine = function_at(address)
    for index, row in enumerate(layout.rows):
        layout.clear_outputs()
        if fault := layout.fault(index, routine(*row)):
            raise WrongAnswerError(f"{contender.name}: case {index} of {call.name} {fault}")
