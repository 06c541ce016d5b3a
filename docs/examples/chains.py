"""Formulas of 5, 50 and 500 operations, three in five of them products, to see how `generate` scales."""

from random import Random

from forge25519.gen.dsl import Fe, Kernel, kernel


def chain(length: int) -> Kernel:
    @kernel
    def formula(a: Fe, b: Fe, c: Fe, d: Fe) -> tuple[Fe, Fe]:
        random, values = Random(1), [a, b, c, d]
        for n in range(length):
            x, y = values[-1], random.choice(values[-8:-1])
            values.append((x * y, x + y, x * x, x - y, x * y)[n % 5])
        return values[-1], values[-2]

    return formula


chain_5, chain_50, chain_500 = chain(5), chain(50), chain(500)
