"""The formula language, and the built-in formulas evaluated on integers."""

import pytest
from gen_support import P, arguments, plain_x25519

from forge25519.gen.curves.catalogue import ROUTINES
from forge25519.gen.dsl import U256, Bit, Fe, cswap, invert, kernel, lookup, repeat, select


def test_operators_follow_the_integers():
    @kernel
    def butterfly(a: Fe, b: Fe, c: Fe, unused: Fe):
        return a * b + c, -((a - 121665 * c) ** 2), 7 - a * -3 + 2**300, b**-2, c**0, a ** (P - 1), 5

    for a, b, c, d in arguments(butterfly, 50):
        inverse = pow(b, P - 2, P)
        expected = a * b + c, -((a - 121665 * c) ** 2), 7 + 3 * a + 2**300, inverse**2, 1, int(a % P > 0), 5
        assert butterfly(a, b, c, d) == tuple(value % P for value in expected)


def test_bits_select_swap_and_look_up():
    @kernel
    def choose(k: U256, a: Fe, b: Fe):
        return (
            *cswap(k[0] ^ k[255], a, b),
            lookup([10, a, b, invert(a)], [k[1], k[2]]),
            select(Bit.of(1), 3, 4),
        )

    assert choose(0b000, 5, 6) == (5, 6, 10, 3)
    assert choose(0b011, 5, 6) == (6, 5, 5, 3)
    assert choose(2**255 + 0b111, 5, 6) == (5, 6, pow(5, -1, P), 3)


def test_a_loop_is_square_and_multiply():
    @kernel
    def power(k: U256, x: Fe):
        return repeat(range(15, -1, -1), lambda t, y: (y**2 * select(k[t], x, 1),), 1)

    assert power(54321, 7) == (pow(7, 54321, P),)


@pytest.mark.parametrize("formula", ROUTINES["curve25519_x25519"].formulas.values())
def test_both_ladders_are_x25519(formula):
    for k, u in arguments(formula.kernel, 6):
        assert formula.kernel(k, u) == (plain_x25519(k, u),)


def test_values_take_the_names_of_their_variables():
    @kernel
    def named(x: Fe):
        square = x * x
        return square + (x + 1)

    assert [node.equation for node in named.nodes if node.args] == [
        "square = x * x",
        "add = x + 1",
        "add_2 = square + add",
    ]


def test_a_kernel_called_on_constants_is_inlined_too():
    @kernel
    def cube(x: Fe):
        return x**3

    @kernel
    def caller(x: Fe):
        return cube(2) + cube(3), 2 * cube(2), cube(2) * cube(x)

    assert caller(10) == (35, 16, 8000)


def test_any_docstring_can_be_saved():
    def formula(x: Fe):
        return x

    formula.__doc__ = "caf\xe9 \udce9"
    assert kernel(formula).summary.encode() == "caf\xe9 ?".encode()


def leak(k: U256, x: Fe):
    inside = []
    repeat(range(2), lambda t, y: inside.append(y * y) or (y,), x)
    return inside[0]


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        (lambda k, x: x if k[0] else -x, TypeError, "cannot branch"),
        (lambda k, x: x if x == 0 else -x, TypeError, "cannot compare"),
        (lambda k, x: [x, -x][k[0]], TypeError, "use lookup"),
        (lambda k, x: x * 1.5, TypeError, "not float"),
        (lambda k, x: x**x, TypeError, "exponent"),
        (lambda k, x: select(x, x, x), TypeError, "must be a Bit"),
        (lambda k, x: select(k[256], x, x), IndexError, "no bit 256"),
        (lambda k, x: repeat(range(4), lambda t, y: (select(k[t - 1], y, x),), x), IndexError, "no bit -1"),
        (lambda k, x: repeat(range(0, 4, 2), lambda t, y: (y,), x), ValueError, "step of 1"),
        (lambda k, x: repeat(range(4), lambda t, y: (y, y), x), TypeError, "length and the types"),
        (lambda k, x: lookup([x, x, x], [k[0]]), ValueError, "need 2 entries"),
        (lambda k, x: repeat(range(4), lambda t, y: (y if t else -y,), x), TypeError, "test the round"),
        (lambda k, x: repeat(range(4), lambda t, y: (y if t == 0 else -y,), x), TypeError, "test the round"),
        (lambda k, x: repeat(range(4), lambda t, y: (y if t != 3 else -y,), x), TypeError, "test the round"),
        (lambda k, x: x / 2, TypeError, "invert"),
        (lambda k, x: 1 / x, TypeError, "invert"),
        (leak, TypeError, "inside a loop"),
    ],
)
def test_mistakes_are_refused_with_a_reason(body, error, message):
    def formula(k: U256, x: Fe):
        return body(k, x)

    with pytest.raises(error, match=message):
        kernel(formula)
