"""Random programs that run in the DSL and, with no help from it, on plain integers."""

import operator
from random import Random
from types import SimpleNamespace
from typing import Annotated

from forge25519.gen import dsl
from forge25519.gen.dsl import U256, AtMost, Fe, Reduced, Word
from forge25519.gen.source import routine_for

P = 2**255 - 19
CONSTANTS = (0, 1, 2, -1, 19, 38, 121665, 2**32, 2**64 - 1, 2**64, 2**200 + 3, -(2**130), P - 1, P, 3**200)
MASKS = (2**255 - 8, 2**64 - 1, 2**254, 2**128 - 2**70, 3**161)


def _repeat(rounds, step, *state):
    for t in rounds:
        state = step(t, *state)
    return state


IN_THE_DSL = SimpleNamespace(
    reduce=lambda x: x,
    power=operator.pow,
    invert=dsl.invert,
    bit=operator.getitem,
    field=U256.mod_p,
    select=dsl.select,
    repeat=dsl.repeat,
)
ON_INTEGERS = SimpleNamespace(
    reduce=lambda x: x % P,
    power=lambda x, n: pow(x, n, P),
    invert=lambda x: pow(x, P - 2, P),
    bit=lambda k, at: k >> at & 1,
    field=lambda k: k,
    select=lambda bit, x, y: x if bit else y,
    repeat=_repeat,
)


def _steps(do, seed, size, values, k, bits, extras, t=0):
    """`extras` are the costly operations that are still to be placed: "loop" and "invert"."""
    random, values, bits = Random(seed), list(values), list(bits)
    places = {random.randrange(size): extra for extra in extras[:2]}
    for n in range(size):
        x, y, number = random.choice(values), random.choice(values[-3:]), random.choice(CONSTANTS)
        mask, position, other = random.choice(MASKS), random.randrange(248), random.choice(bits)
        bit = do.bit(random.choice((k, k, k & mask, k | mask)), t + position)
        bits.append(bit := random.choice((bit, bit ^ other, other)))
        if places.get(n) == "loop":
            inner, rounds = random.random(), random.choice((range(3), range(4, 0, -1), range(5, 6)))

            def step(t, u, v, last, inner=inner, outer=values[:3]):
                made, flags = _steps(do, inner, 4, [*outer, u, v], k, [last], extras[2:], t)
                return made[-1], Random(inner).choice(made), flags[-1]

            *results, last = do.repeat(rounds, step, random.choice((x, number)), y, bit)
            values += results[::-1]
            bits.append(last)
        elif places.get(n) == "invert":
            values.append(do.invert(y))
        else:
            options = [
                x + y,
                x - y,
                x * y,
                x * y,
                do.power(y, random.randrange(2, 6)),
                -y,
                y + number,
                number - y,
            ]
            options += [
                number * y,
                do.select(bit, x, y),
                do.select(bit, y, number),
                y * do.field(k & mask | 8),
            ]
            values.append(do.reduce(random.choice(options)))
    return values, bits


def random_program(seed, size, extras=()):
    """A routine with 5 to 9 arguments and 4 results, and the same as a function of integers."""

    def run(do, k, *elements):
        values, _ = _steps(do, seed, size, elements, k, [do.bit(k, 255)], extras)
        random = Random(seed)
        return (
            sum(values[len(elements) :: 3]),
            values[-1],
            random.choice(values),
            random.choice((7, values[-1])),
        )

    def narrow(k: U256, a: Fe, b: Reduced, c: Word, d: Annotated[Fe, AtMost(2**130)]):
        return run(IN_THE_DSL, k, a, b, c, d)

    def wide(k: U256, a: Fe, b: Fe, c: Fe, d: Fe, e: Reduced, unused: Fe, f: Word, g: Fe):
        return run(IN_THE_DSL, k, a, b, c, d, e, f, g)

    def on_integers(*arguments):
        return tuple(x % P for x in run(ON_INTEGERS, *arguments[:6], *arguments[7:]))

    return routine_for(dsl.kernel(wide if seed % 2 else narrow)), on_integers
