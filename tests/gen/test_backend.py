"""Any choices and any legal order must give right code: lowering, scheduling and allocation together."""

from dataclasses import replace
from random import Random

import pytest
from gen_support import arguments, load_candidate, model, random_candidate

from forge25519.gen.candidate import Candidate
from forge25519.gen.curves.catalogue import ROUTINES
from forge25519.gen.dsl import U256, Bit, Fe, Reduced, Word, cswap, invert, kernel, lookup, repeat, select
from forge25519.gen.ir import Space
from forge25519.gen.listing import Memory
from forge25519.gen.routine import single
from forge25519.gen.search.moves import ALGORITHM, algorithms

SCALAR_MODELS = ["x86-64", "skylake", "neoverse-n1"]


def check(candidate, folder, count):
    code = load_candidate(candidate, folder)
    for n, inputs in enumerate(arguments(code.kernel, code.affordable(count))):
        assert code(*inputs, over=(None, 0)[n % 2]) == code.kernel(*inputs), inputs


def random_formula(seed, size):
    def formula(a: Fe, b: Reduced, c: Word, k: U256):
        random, values = Random(seed), [a, b, c, k.mod_p()]
        constants = [0, 1, 2, -1, 19, 121665, 2**64 - 1, 2**64, 2**200 + 3, -(2**130)]
        for _ in range(size):
            x, y, number = random.choice(values), random.choice(values[-6:]), random.choice(constants)
            bit = k[random.randrange(256)]
            options = x + y, x - y, x * y, y**2, -y, number * y, y + number, number - y, select(bit, x, y)
            values.append(random.choice(options))
        return values[-1], values[-2], random.choice(values)

    return single(kernel(formula))


@pytest.mark.parametrize("name", SCALAR_MODELS)
@pytest.mark.parametrize("symbol", [s for s in ROUTINES if "p25519" in s and "sqrt" not in s])
def test_field_routines_under_random_plans(name, symbol, tmp_path):
    for seed in range(6 if symbol.split("_")[1] in ("mul", "sqr") else 2):
        check(random_candidate(ROUTINES[symbol], name, seed), tmp_path, 150)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("formula", ["three-level ladder", "two-level ladder"])
@pytest.mark.parametrize("engine", ["baseline", "adx"])
def test_x25519_under_random_plans(engine, formula, seed, tmp_path):
    name = "zen5" if formula.startswith("two") else "skylake" if engine == "adx" else "x86-64"
    fixed = {"formula": formula, "engine": engine, "ladder.unroll": str(1 + seed)}
    check(random_candidate(ROUTINES["curve25519_x25519"], name, seed, fixed.items()), tmp_path, 3)


def test_x25519_under_random_plans_for_every_arm_algorithm(tmp_path):
    routine = ROUTINES["curve25519_x25519"]
    for seed, start in enumerate(algorithms(Candidate.build(routine, model("neoverse-n1"), {}, {}))):
        fixed = [(key, d.answer) for key, d in start.lowered.decisions.items() if key in ALGORITHM]
        check(random_candidate(routine, "neoverse-n1", seed, fixed), tmp_path, 3)


@pytest.mark.parametrize(
    ("name", "seed"),
    [(name, seed) for name in SCALAR_MODELS for seed in range(0, 25, 3 if name == "neoverse-n1" else 1)],
)
def test_random_formulas_under_random_plans(name, seed, tmp_path):
    check(random_candidate(random_formula(seed, 4 + seed), name, seed), tmp_path, 40)


@kernel
def nested(k: U256, a: Fe, b: Fe):
    """Loops inside loops, counting both ways, with state that rotates and an inversion in the middle."""

    def outer(t, x, y, z, parity):
        def inner(s, u, v):
            return cswap(k[s + 60] ^ parity, u * a + 1, v - y)

        u, v = repeat(range(2, 9), inner, x, b)
        return y, z, invert(u) + lookup([v, a, x, 3], [k[t], k[t + 100]]), parity ^ k[t]

    x, y, z, parity = repeat(range(66, 61, -1), outer, a, 0, b, Bit.of(1))
    return x + b, select(parity, y, z), a


@pytest.mark.parametrize("name", SCALAR_MODELS)
@pytest.mark.parametrize("seed", range(3))
def test_nested_loops(name, seed, tmp_path):
    check(random_candidate(single(nested, top_level=True), name, seed), tmp_path, 12)


@pytest.mark.parametrize("name", SCALAR_MODELS)
def test_it_spills_only_when_it_must_and_past_a_page(name, tmp_path):
    @kernel
    def crowded(a: Fe, b: Fe):
        powers = [a]
        for _ in range(140):
            powers.append(powers[-1] * 3 + b)
        return sum(x * 5 for x in reversed(powers))

    roomy = Candidate.build(ROUTINES["bignum_add_p25519"], model(name), {}, {})
    tight = Candidate.build(single(crowded), model(name), {}, {})
    assert roomy.listing.frame == 0
    assert tight.listing.frame > 4096
    check(tight, tmp_path, 10)


def test_orders_that_break_a_carry_or_an_overlap_are_illegal():
    [block] = Candidate.build(ROUTINES["bignum_mul_p25519"], model("skylake"), {}, {}).blocks.values()
    ops, order = block.allocated.ops, list(block.polish)
    assert block.polishes.allows(order)
    assert not block.polishes.allows(order[1:])

    def moved(item, before):
        rest = [n for n in order if n != item]
        return [*rest[: rest.index(before)], item, *rest[rest.index(before) :]]

    zero = next(n for n, op in enumerate(ops) if op.form.name == "zero")
    adc = next(n for n, op in enumerate(ops) if op.form.name == "adc")
    only_flags = replace(block.polishes, before=[set() for _ in ops])
    assert not only_flags.allows(moved(zero, adc))

    def touches(places):
        return any(isinstance(place, Memory) and place.space is Space.ARGUMENT for place in places)

    last_load = max(n for n, op in enumerate(ops) if touches(op.ins))
    first_store = min(n for n, op in enumerate(ops) if touches(op.outs))
    assert last_load in block.polishes.before[first_store]


@pytest.mark.parametrize(
    ("name", "best", "others"),
    [
        ("neoverse-n1", "ten limbs, three pairs", ["ten limbs", "words, two pairs", "three-level ladder"]),
        ("neoverse-v1", "words, two pairs", ["ten limbs, three pairs", "three-level ladder"]),
    ],
)
def test_each_core_gets_the_hybrid_that_suits_its_multiplier(name, best, others):
    def cycles(formula, lookahead="whole late"):
        choices = {"formula": formula, "ladder.lookahead": lookahead}
        return Candidate.build(ROUTINES["curve25519_x25519"], model(name), choices, {}).block_cycles("ladder")

    assert cycles(best) < min(map(cycles, others))
    assert cycles(best) < 0.85 * cycles(best, "1")


def test_scheduling_interleaves_field_operations():
    choices = {"formula": "two-level ladder", "ladder.lookahead": "256"}
    scheduled = Candidate.build(ROUTINES["curve25519_x25519"], model("zen5"), choices, {})
    as_written = scheduled.choosing({"ladder.lookahead": "1"})
    assert scheduled.block_cycles("ladder") < as_written.block_cycles("ladder")
    rows = [op.note.split()[0] for op in scheduled.blocks["ladder"].section.ops if op.note.startswith("row")]
    assert rows != sorted(rows)
