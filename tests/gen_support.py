"""Edge cases from the mathematics, a plain X25519, and ways to run generated code."""

import ctypes
import itertools
from functools import cache
from pathlib import Path
from random import Random

import arm_support
import pytest

from forge25519.bench import native
from forge25519.bench.cpu import host_cpu
from forge25519.gen.candidate import Candidate
from forge25519.gen.dsl.modular import has_length
from forge25519.gen.emit import assembly
from forge25519.gen.uarch import find_models

P = 2**255 - 19
ROOT = Path(__file__).parent.parent
COMMITTED = sorted(path.parent.name for path in ROOT.glob("out/*/manifest.json"))
# The u-coordinates of order 8, from x(2P) = 1 on the curve.
ORDER_8 = (
    325606250916557431795983626356110631294008115727848805560023387167927233504,
    39382357235489614581723060781553021112529911719440698176882885853963445705823,
)
RFC_7748 = [
    (
        "a546e36bf0527c9d3b16154b82465edd62144c0ac1fc5a18506a2244ba449ac4",
        "e6db6867583030db3594c1a424b15f7c726624ec26b3353b10a903a6d0ab1c4c",
        "c3da55379de9c6908e94ea4df28d084f32eccf03491c71f754b4075577a28552",
    ),
    (
        "4b66e9d4d1b4673c5ad22691957d6af5c11b6421e0ea01d42ca4169e7918ba0d",
        "e5210f12786811d3f4b7959d0538ae2c31dbe7106fc03c3efc4cd549c715a493",
        "95cbde9476e8907d7aade45cb4b873f88b595a68799fa152e6f8f7647aac7957",
    ),
    (
        "77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a",
        "de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f",
        "4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742",
    ),
]
ITERATED = {
    1: "422c8e7a6227d7bca1350b3e2bb7279f7897b87bb6854b783c60e80311ae3079",
    1000: "684cf59ba83309552800ef566f2f4d3c1c3887c49360e3875f2eb94d99532c51",
}


def model(name):
    [found] = find_models(name)
    return found


def is_emulated(core):
    return core.isa == "aarch64" != host_cpu().architecture


def require_runnable(core):
    if not (core.runs_on(host_cpu()) or is_emulated(core)):
        pytest.skip(f"this CPU lacks features that {core.name} code needs")


@cache
def edges(maximum=2**256 - 1):
    """Values with every limb next to a carry, in radix 2^64 and 2^25.5, and those around multiples of p."""
    words = (0, 1, 2**63, 2**64 - 1)
    values = {sum(w << 64 * n for n, w in enumerate(four)) for four in itertools.product(words, repeat=4)}
    values |= {2 ** -(-51 * n // 2) + d for n in range(1, 11) for d in (-1, 0)}
    values |= {k * P + d for k in range(3) for d in (-38, -19, -2, -1, 0, 1, 2, 18, 19, 37)} | {maximum}
    return sorted(value for value in values if 0 <= value <= maximum)


def arguments(kernel, count, seed=0):
    """Seeded argument lists within the kernel's contract: mostly edges, some uniform."""
    random = Random(seed)
    limits = [parameter.bound.maximum for parameter in kernel.parameters]
    if has_length(kernel):
        limits[0] = 4  # the words in an element
    yield limits
    for _ in range(count):
        yield [random.choice(edges(m)) if random.random() < 0.8 else random.randint(0, m) for m in limits]


def plain_x25519(k, u):
    """RFC 7748, section 5, on integers."""
    k, x_1 = k & (2**255 - 8) | 2**254, u % 2**255
    low, high = (1, 0), (x_1, 1)
    for t in reversed(range(255)):
        (x_2, z_2), (x_3, z_3) = (high, low) if k >> t & 1 else (low, high)
        added = (x_2 * x_3 - z_2 * z_3) ** 2 % P, x_1 * (x_2 * z_3 - z_2 * x_3) ** 2 % P
        doubled = (x_2**2 - z_2**2) ** 2 % P, 4 * x_2 * z_2 * (x_2**2 + 486662 * x_2 * z_2 + z_2**2) % P
        low, high = (added, doubled) if k >> t & 1 else (doubled, added)
    return low[0] * pow(low[1], P - 2, P) % P


class Code:
    """A generated function, called with its output apart from the inputs or on top of one."""

    def __init__(self, path, kernel):
        self.library, self.kernel = native.load([path]), kernel

    def __call__(self, *inputs, over=None):
        kinds = [
            native.Word if p.bound.by_value else native.Upper if p.place else int
            for p in self.kernel.parameters
        ]
        marked = [kind(x) for x, kind in zip(inputs, kinds, strict=True)]
        if has_length(self.kernel):
            length, x = marked
            inputs = marked = [length, *(x >> 256 * n & 2**256 - 1 for n in range(max(1, -(-length // 4))))]
        return self._run(marked, len(inputs) if over is None else over, len(self.kernel.outputs))

    def affordable(self, calls):
        """How many calls to make where a CPU would make this many."""
        return calls

    def _run(self, inputs, first, count):
        memory = native.Elements([*inputs, *[0] * count])
        passed = [(n, x) for n, x in enumerate(inputs) if not isinstance(x, native.Upper)]
        words = [x if isinstance(x, native.Word) else memory.address(n) for n, x in passed]
        signature = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_uint64] * (1 + len(words)))
        self.returned = signature(self.library.address(self.kernel.name))(memory.address(first), *words)
        return tuple(memory[first + n] for n in range(count))


class EmulatedCode(Code):
    """The same under Unicorn, which also checks the saved registers and the memory around the output."""

    def __init__(self, path, kernel):
        self.routine, self.kernel = arm_support.load(path, kernel.name), kernel

    def affordable(self, calls):
        return max(min(calls, 3), calls // 10)

    def _run(self, inputs, first, count):
        arrays = [n for n, x in enumerate(inputs) if not isinstance(x, native.Word)]
        places = [arm_support.ELEMENT * n for n in (first, *arrays)]
        outputs = self.routine.outputs(count, *inputs, places=places)
        self.returned = ctypes.c_int64(self.routine.cpu["x0"]).value
        return tuple(outputs)


def load_code(path, kernel, core):
    """Code for a model, on this CPU or else emulated. Skips the test where neither can run it."""
    require_runnable(core)
    return (EmulatedCode if is_emulated(core) else Code)(path, kernel)


def load_candidate(candidate, folder):
    path = folder / f"{candidate.routine.kernel.name}.S"
    path.write_text(assembly(candidate))
    return load_code(path, candidate.routine.kernel, candidate.model)


def random_candidate(routine, name, seed, fixed=()):
    """Every decision taken at random, then every block shuffled before and after allocation."""
    random = Random(seed)
    candidate = Candidate.build(routine, model(name), dict(fixed), {})
    for _ in range(2):  # some answers raise new questions
        answers = {key: random.choice(d.options) for key, d in candidate.lowered.decisions.items()}
        candidate = candidate.choosing(answers | dict(fixed))
    for block in list(candidate.blocks.values()):
        if block.source.units:
            order = block.order
            for _ in range(20):
                order = block.source.orders.neighbour(order, random)
            block = block.reordered(order)
            polish = block.polish
            for _ in range(40):
                polish = block.polishes.neighbour(polish, random)
            candidate = candidate.with_block(block.polished(polish))
    return candidate
