"""Arithmetic modulo L and 8L, run against big integers where a remainder changes sign."""

from random import Random

import pytest
from gen_support import load_candidate, random_candidate

from forge25519.gen.curves import order
from forge25519.gen.curves.catalogue import ROUTINES, find_routines
from forge25519.gen.dsl import kernel
from forge25519.gen.dsl.modular import Integer, Length, modulo
from forge25519.gen.emit import prototype
from forge25519.gen.source import routine_for
from forge25519.verify.errors import InputError

L = 2**252 + 0x14DEF9DEA2F79CD65812631A5CF5D3ED
MODULI = {"n": L, "m": 8 * L}
MODELS = ("x86-64", "skylake", "neoverse-n1")


def hard_numbers(words, modulus, random, count):
    """Some top words lie next to a multiple of the modulus, or of the power of two below it."""
    size = 2 ** (64 * words)
    yield from (0, size - 1)
    for _ in range(count):
        shift = 64 * random.randint(0, max(0, words - 4))
        step = random.choice((modulus, 2 ** (modulus.bit_length() - 1)))
        most = (size >> shift) // step
        multiple = step * random.choice((random.randint(0, most), most, min(1, most)))
        gap = random.choice((-1, 1)) * random.getrandbits(random.choice((1, 2, 64, 125, 188, 190, 252)))
        tail = random.choice((0, 2**shift - 1, random.getrandbits(shift)))
        yield ((multiple + gap << shift) + tail) % size


def built(symbol, name, folder):
    return load_candidate(random_candidate(ROUTINES[symbol], name, seed=7), folder)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("letter", MODULI)
def test_reductions_of_every_length_apart_and_in_place(letter, name, tmp_path):
    modulus, random = MODULI[letter], Random(0)
    code, four = (built(f"bignum_mod_{letter}25519{end}", name, tmp_path) for end in ("", "_4"))
    for k in (*range(10), 17, 40):
        for n, x in enumerate(hard_numbers(k, modulus, random, code.affordable(200))):
            beyond = 2**192 - 1 << 64 * k
            assert code(k, x + beyond, over=(None, 1)[n % 2]) == (x % modulus,), (k, x)
            assert k != 4 or four(x, over=(None, 0)[n % 2]) == (x % modulus,), x


@pytest.mark.parametrize("name", MODELS)
def test_products_whose_top_words_lie_next_to_a_multiple(name, tmp_path):
    code, random = built("bignum_madd_n25519", name, tmp_path), Random(0)
    for n, total in enumerate(hard_numbers(8, L, random, code.affordable(1000))):
        y = min(random.randint((total >> 256) + 1, 2**256), 2**256 - 1)
        x, c = (min(part, 2**256 - 1) for part in divmod(total, y))
        assert code(x, y, c, over=(None, 0, 1, 2)[n % 4]) == ((x * y + c) % L,), (x, y, c)


def test_the_formulas_evaluate_and_keep_their_names_and_signatures():
    assert order.bignum_madd_n25519(L - 1, L - 2, 5) == (7,)
    assert order.bignum_mod_m25519(5, 2**320 + 9 * L) == (L,)
    assert order.bignum_mod_n25519(0, 5) == (0,)
    declared = "void bignum_mod_n25519(uint64_t z[4], uint64_t k, const uint64_t *x);"
    assert prototype(ROUTINES["bignum_mod_n25519"]) == declared
    names = [routine.kernel.name for routine in find_routines(["mod", "madd"])]
    assert names == ["bignum_mod_p25519_4", "bignum_madd_n25519"]


def test_what_cannot_be_lowered_or_proved_is_refused():
    def square(k: Length, x: Integer):
        return x * x

    for formula in (lambda x, y: x - y, lambda x: x + 1, lambda x: (x, x), square):
        with pytest.raises(TypeError, match="must"):
            modulo(L, "L")(formula)
    with pytest.raises(TypeError, match="modulo L, so a formula cannot call it"):
        kernel(lambda x: order.bignum_mod_n25519_4(x))
    with pytest.raises(InputError, match="your own kernels work modulo p"):
        routine_for(modulo(L, "L")(lambda x: x * x))
