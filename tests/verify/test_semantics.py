"""The instruction semantics against this CPU, and partial knowledge of the key against plain integers."""

from dataclasses import replace
from random import Random

import pytest

from forge25519.bench.cpu import host_cpu
from forge25519.verify import keybits
from forge25519.verify.algebra.arithmetic import Arithmetic
from forge25519.verify.algebra.lowering import Lowering
from forge25519.verify.terms import KEY, Pool, bits, cone, insert, nonzero, select, signed, substitute
from forge25519.verify.x86 import forms
from forge25519.verify.x86.silicon import check_semantics

needs_x86 = pytest.mark.skipif(host_cpu().architecture != "x86-64", reason="this CPU is not x86-64")


@needs_x86
def test_every_form_agrees_with_this_cpu():
    report = check_semantics(host_cpu().features, trials=6)
    assert report.mismatches == ()
    assert report.forms + len(report.skipped) == len(forms.SCALAR) + len(forms.VECTOR)
    if report.skipped:
        pytest.skip(f"{report.forms} forms agree; this CPU lacks {len(report.skipped)}")


@needs_x86
@pytest.mark.parametrize(("mnemonic", "mistaken_for"), [("adc", "add"), ("sar", "shr"), ("cmp", "test")])
def test_wrong_semantics_are_noticed(monkeypatch, mnemonic, mistaken_for):
    kinds = ("r64", "i")
    wrong = replace(forms.SCALAR[mnemonic, kinds], execute=forms.SCALAR[mistaken_for, kinds].execute)
    monkeypatch.setitem(forms.SCALAR, (mnemonic, kinds), wrong)
    report = check_semantics(host_cpu().features, variants=6, mnemonics=frozenset([mnemonic]))
    assert report.mismatches
    assert all(each.startswith(mnemonic) for each in report.mismatches)


@needs_x86
def test_wrong_equations_are_noticed(monkeypatch):
    monkeypatch.setattr(Arithmetic, "field", lambda self, value, start, count: self.split(value, count)[0])
    report = check_semantics(host_cpu().features, mnemonics=frozenset(["add"]))
    assert any("not in the equations" in each for each in report.mismatches)


def random_words(random, leaves, count):
    """A tangle of 64-bit words, built the way that instructions build them."""
    words = list(leaves)
    for _ in range(count):
        constant = random.choice((1, 19, 2**63, 2**51 - 1, 2**64 - 1, 2**64 - 19, 1 << random.randrange(64)))
        a, b, c = random.choice(words), random.choice([*words[-3:], constant]), random.choice(words)
        at, width = random.choice((1, 8, 13, 32, 51, 63)), random.choice((1, 12, 64))
        mask = bits(0 - bits(c, 63, 1), 0, 64)
        choices = [
            *(bits(total, start, 64) for total in (a + b, a - b, a * b, a + b + mask) for start in (0, 64)),
            *(a & b, a | b, a ^ b, a & mask, (a ^ b) & mask ^ a, a & mask | b & 2**64 - 1 - mask, mask),
            *(bits(a, at, width), bits(a * (1 << at), 0, 64), bits(signed(a, 64), at, 64), nonzero(a)),
            *(select(bits(c, at, 1), a, b), select(bits(c, 0, 2), a, b, c, 7), select(nonzero(c), 0, 38)),
            insert(a, bits(b, 0, 8), random.choice((0, 8, 56)), 8),
        ]
        words.append(random.choice(choices))
    return [word for word in words if not isinstance(word, int)]


def corner(random):
    return random.choice((0, 1, 2**63, 2**63 - 1, 2**64 - 1, random.getrandbits(64), random.getrandbits(64)))


def test_equations_and_intervals_hold_for_compound_words():
    random = Random(1)
    for _ in range(400):
        pool, lowering = Pool(), Lowering()
        leaves = [pool.symbol(name) for name in "abc"]
        words = random_words(random, leaves, 14)
        values = lowering.lower(words)
        for _ in range(8):
            inputs = [corner(random) for _ in leaves]
            truth = substitute(cone(words), dict(zip(leaves, inputs, strict=True)))
            point = lowering.system.complete(enumerate(inputs))
            assert lowering.system.admits(point)
            for word, (poly, low, high) in zip(words, values, strict=True):
                assert low <= poly.at(point) == truth[word] <= high


def test_words_decided_by_some_key_bits_do_not_depend_on_the_others():
    random, decided_in_all = Random(2), 0
    for _ in range(500):
        key = Pool().symbol("key", taint=KEY)
        order = cone(random_words(random, [key], 10))
        mask = random.choice((random.getrandbits(64), 2**64 - 1 - (1 << random.randrange(64)), 2**14 - 1))
        value = corner(random) & mask
        decided = keybits.evaluate(order, [key], {at: value >> at & 1 for at in range(64) if mask >> at & 1})
        decided_in_all += len(decided)
        for others in (0, 2**64 - 1, random.getrandbits(64)):
            truth = substitute(order, {key: value | others & ~mask})
            assert {term: truth[term] for term in decided} == decided
    assert decided_in_all > 500
