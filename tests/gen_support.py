"""Edge cases from the mathematics, a plain X25519, and ways to run generated code."""

import itertools
from functools import cache
from pathlib import Path
from random import Random

import pytest

from forge25519.bench import native
from forge25519.bench.cpu import host_cpu
from forge25519.gen.candidate import Candidate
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


def model(name):
    [found] = find_models(name)
    return found


def require_runnable(name):
    if not model(name).runs_on(host_cpu()):
        pytest.skip(f"this CPU lacks features that {name} code needs")


@cache
def edges(maximum=2**256 - 1):
    """Values with every limb next to a carry, in radix 2^64 and 2^51, and those around multiples of p."""
    words = (0, 1, 2**63, 2**64 - 1)
    values = {sum(w << 64 * n for n, w in enumerate(four)) for four in itertools.product(words, repeat=4)}
    values |= {2 ** (51 * n) + d for n in range(1, 6) for d in (-1, 0)}
    values |= {k * P + d for k in range(3) for d in (-38, -19, -2, -1, 0, 1, 2, 18, 19, 37)} | {maximum}
    return sorted(value for value in values if 0 <= value <= maximum)


def arguments(kernel, count, seed=0):
    """Seeded argument lists within the kernel's contract: mostly edges, some uniform."""
    random = Random(seed)
    limits = [parameter.bound.maximum for parameter in kernel.parameters]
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
        count = len(self.kernel.outputs)
        memory = native.Elements([*inputs, *[0] * count])
        first = len(inputs) if over is None else over
        by_value = [parameter.bound.by_value for parameter in self.kernel.parameters]
        words = [x if by_value[n] else memory.address(n) for n, x in enumerate(inputs)]
        self.library.function(self.kernel.name)(memory.address(first), *words)
        return tuple(memory[first + n] for n in range(count))


def load_candidate(candidate, folder):
    require_runnable(candidate.model.name)
    path = folder / f"{candidate.routine.kernel.name}.S"
    path.write_text(assembly(candidate))
    return Code(path, candidate.routine.kernel)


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
