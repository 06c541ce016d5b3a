"""Decides who runs in the race for each operation, loads them, and checks their answers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from forge25519.bench import peers
from forge25519.bench.cpu import Cpu
from forge25519.bench.generated import Engine, Kernel
from forge25519.bench.native import Elements, Library, Word, function_at, load
from forge25519.bench.operations import X25519, Operation, P

_ADX = frozenset({"adx", "bmi2"})
_CRYPTOPT_OPERATIONS = {"bignum_mul_p25519": "mul", "bignum_sqr_p25519": "square"}


class WrongAnswerError(Exception):
    """A contender disagrees with big integers, so its time means nothing."""


@dataclass(frozen=True)
class Contender:
    """One implementation of one operation. `engine` is None if it chooses its own at run time."""

    name: str
    ours: bool
    load: Callable[[], Library]
    symbol: str
    engine: Engine | None = None
    features: frozenset[str] = frozenset()
    fully_reduced: bool = True

    def lacking_on(self, cpu: Cpu) -> list[str]:
        """The features that it needs and this CPU does not offer."""
        return sorted(self.features - cpu.features)


def our_contender(kernel: Kernel) -> Contender:
    """A generated kernel, refused if its file is no longer the proved one."""
    kernel.proved_source()
    loader = partial(load, [kernel.path])
    return Contender(kernel.model, True, loader, kernel.name, kernel.engine, kernel.features)


def peer_contenders(operation: Operation, isa: str) -> Iterator[Contender]:
    """Everyone else's code for an operation. Needs cargo."""

    def s2n_bignum(name: str, symbol: str, engine: Engine) -> Contender:
        features = _ADX if engine == "adx" else frozenset()
        return Contender(name, False, partial(peers.s2n_bignum, symbol), symbol, engine, features)

    if operation.name == X25519:
        yield Contender(
            f"AWS-LC (aws-lc-sys {peers.crate_version('aws-lc-sys')})", False, peers.aws_lc, "X25519"
        )
        yield Contender(f"ic-ec {peers.crate_version('ic-ec')}", False, peers.ic_ec, "ic_ec_x25519")
    twin = f"{operation.name}_alt"
    has_twin = peers.has_s2n_bignum(twin, isa)
    if isa == "aarch64":  # the plain routines suit a slow multiplier, and their twins a fast one
        plain, portable = "neon+umaddl" if operation.name == X25519 else "a64", "a64"
    else:
        plain, portable = "adx" if has_twin else "baseline", "baseline"
    yield s2n_bignum("s2n-bignum", operation.name, plain)
    if has_twin:
        yield s2n_bignum("s2n-bignum _alt", twin, portable)
    if isa == "x86-64" and (symbol := _CRYPTOPT_OPERATIONS.get(operation.name)):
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
