"""The step bound, the facts that the inversion's proof takes on trust, and recipes that no engine emits."""

from dataclasses import replace
from fractions import Fraction
from itertools import product
from math import gcd
from random import Random

import pytest

from forge25519.verify.algebra.claims import Prover
from forge25519.verify.algebra.judge import Transcript
from forge25519.verify.divstep.bitvectors import Within, follows
from forge25519.verify.divstep.blocks import Step, divstep, magnitudes
from forge25519.verify.divstep.bound import prove_enough_steps
from forge25519.verify.divstep.hull import find_certificate
from forge25519.verify.divstep.lemmas import Lemmas
from forge25519.verify.divstep.updates import Combination, Entries, Quotient
from forge25519.verify.field import P, saturated
from forge25519.verify.hints import Affine
from forge25519.verify.report import Undecided
from forge25519.verify.terms import OPERATIONS, Pool, bits, cone, select, signed, substitute


def walk(twice_delta, f, g, steps):
    """Each state, the first included."""
    states = [(twice_delta, f, g)]
    for _ in range(steps):
        twice_delta, f, twice_g = divstep(*states[-1])
        assert twice_g % 2 == 0
        states.append((twice_delta, f, twice_g // 2))
    return states


def test_588_steps_are_proved_enough_and_587_are_not():
    prove_enough_steps(588, P, find_certificate(), Transcript())
    with pytest.raises(Undecided, match="587 divsteps are enough"):
        prove_enough_steps(587, P, find_certificate(), Transcript())


def test_no_bound_is_proved_that_a_small_modulus_breaks():
    for modulus in (3, 31, 127, 509):
        slowest = max([g for *_, g in walk(1, modulus, x, 40)].index(0) for x in range(modulus + 1))
        with pytest.raises(Undecided, match="are enough"):
            prove_enough_steps(slowest - 1, modulus, find_certificate(), Transcript())


@pytest.mark.parametrize(
    ("corrupt", "blamed"),
    [
        (lambda good: replace(good, rate=Fraction("0.74")), "shrinks"),
        (lambda good: replace(good, rate=Fraction("0.7")), "too small a rate"),
        (lambda good: replace(good, sides=()), "are enough"),
        (lambda good: replace(good, sides=good.sides[::2]), "shrinks"),
        (lambda good: replace(good, sides=tuple((2 * a, 2 * b) for a, b in good.sides)), "holds the start"),
    ],
)
def test_corrupted_certificate_is_refused(corrupt, blamed):
    with pytest.raises(Undecided, match=blamed):
        prove_enough_steps(590, P, corrupt(find_certificate()), Transcript())


def test_an_excursion_is_the_map_that_the_bound_uses():
    for f, g in product(range(-63, 64, 2), range(1, 200)):
        run = (g & -g).bit_length() - 1
        *during, (twice_delta, next_f, next_g) = walk(1, f, g, 2 * run + 1)[1:]
        assert (twice_delta, next_f) == (1, g >> run)
        assert all(state[0] != 1 for state in during)
        least = Fraction(1, 2 ** (run + 1))
        assert least <= (next_g * 2**run + Fraction(f, 2)) / g <= 1 - least


def test_steps_follow_the_low_bits_by_a_bounded_matrix_and_keep_the_gcd():
    random = Random(0)
    for _ in range(2000):
        steps, twice_delta = random.randint(1, 12), random.randrange(-9, 10, 2)
        f, g = random.randrange(-99, 100, 2), random.randint(-99, 99)
        states = walk(twice_delta, f, g, steps)
        for (_, x, y), (x_max, y_max) in zip(states, magnitudes(abs(f), abs(g), steps), strict=True):
            assert x % 2 == 1 and abs(x) <= x_max and abs(y) <= y_max and gcd(x, y) == gcd(f, g)
        # Moving f or g by 2^steps changes no branch, and so reveals a column of the matrix.
        last = states[-1]
        columns = [
            walk(twice_delta, f + (a << steps), g + (b << steps), steps)[-1] for a, b in ((1, 0), (0, 1))
        ]
        assert {column[0] for column in columns} == {last[0]}
        for row in (1, 2):
            u, v = (column[row] - last[row] for column in columns)
            assert u * f + v * g == last[row] << steps
            assert abs(u) + abs(v) <= 2**steps


def test_bit_vectors_agree_with_integers_on_random_terms():
    random, pool = Random(0), Pool()
    x, y = pool.symbol("x"), pool.symbol("y")
    for _ in range(30):
        words = [x, y, signed(x, 64), 0 - y]
        for op in random.choices(list(OPERATIONS), k=3):
            a, b, shift = *random.sample(words, 2), random.randrange(1, 70)
            special = {
                "bits": (a, shift, random.randrange(1, 70)),
                "concatenate": (bits(a, 0, shift), b, shift),
                "nonzero": (bits(a, 0, shift),),
                "select": (bits(y, 0, 1), a, b),
            }
            words.append(OPERATIONS[op](*special.get(op, (a, b))))
        point = {each: random.choice((0, 2**63, 2**64 - 1, random.getrandbits(64))) for each in (x, y)}
        values = substitute(cone(words), point)
        given = [Within(symbol - value) for symbol, value in point.items()]
        errors = [word - values.get(word, word) for word in words]
        assert follows([Within(error) for error in errors], given, "equal", Transcript())
        assert not follows([Within(errors[-1] + 1)], given, "unequal", Transcript())


def symbols(count):
    pool = Pool()
    return Lemmas(pool, Prover()), [pool.symbol(f"word{at}") for at in range(count)]


@pytest.mark.parametrize("divisor", [1, 2])
def test_a_step_by_selects_that_leaves_g_doubled_is_proved_until_it_can_overflow(divisor):
    lemmas, inputs = symbols(3)
    d, f, word = inputs
    odd, g = bits(word, divisor - 1, 1), bits(signed(word, 64), divisor - 1, 64)
    swap = odd & 1 - bits(d, 63, 1)
    total = bits(g + select(odd, 0, select(swap, f, bits(0 - f, 0, 64))), 0, 64)
    outputs = bits(select(swap, d, 0 - d) + 2, 0, 64), select(swap, f, g), total
    before, after = ((Affine(), Affine(), Affine(divisor=each)) for each in (divisor, 2))
    lemmas.require(Step(before, after, 2**62 + 2**20, 2**63 - 1), "a step", inputs, outputs)
    with pytest.raises(Undecided, match="a step"):
        lemmas.require(Step(before, after, 2**62 + 2**20, 2**63), "a step", inputs, outputs)


def test_a_lemma_is_not_applied_to_other_code_or_other_inputs():
    class Once:
        proofs = 0

        def holds_of(self, piece):
            self.proofs += 1
            return self.proofs == 1

    lemmas, (x, y, z) = symbols(3)
    claim = Once()
    lemmas.require(claim, "first", (x, x, 5), [x * x + 5])
    lemmas.require(claim, "renamed", (y, y, 5), [y * y + 5])
    lemmas.require(claim, "constant", (3, 3, 5), [14])
    for inputs, output in (((z, y, 5), y * y + 5), ((y, y, 6), y * y + 5), ((y, y, 5), y * y + 6)):
        with pytest.raises(Undecided, match="not proved"):
            lemmas.require(claim, "different", inputs, [output])
    with pytest.raises(Undecided, match="depends on more"):
        lemmas.require(claim, "escapes", (y, y, 5), [y * z])


@pytest.mark.parametrize("is_signed", [True, False])
def test_updates_by_entries_without_a_bias_are_proved_only_if_read_as_signed(is_signed):
    lemmas, inputs = symbols(10)
    u, v = (signed(word, 64) if is_signed else word for word in inputs[:2])
    x, y = (sum(word * 2 ** (64 * at) for at, word in enumerate(inputs[n : n + 4])) for n in (2, 6))
    total = bits(u * signed(x, 256) + v * signed(y, 256), 0, 320)
    raised = u * x + v * y + P * 2**62
    folded = bits(raised, 0, 255) + bits(raised, 255, 100) * 19
    entries = Entries(bias=0, steps=59)
    for claim, outputs in (
        (Quotient(entries), [total, *(bits(total, 59 + 64 * at, 64) for at in range(4))]),
        (Combination(entries, saturated(), saturated()), [bits(folded, 64 * at, 64) for at in range(4)]),
    ):
        if is_signed:
            lemmas.require(claim, "an update", inputs, outputs)
        else:
            with pytest.raises(Undecided, match="an update"):
                lemmas.require(claim, "an update", inputs, outputs)
