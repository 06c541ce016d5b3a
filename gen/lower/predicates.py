"""Lowers what turns a fully reduced field element into a bit, or joins it to one, onto a scalar engine."""

from forge25519.gen.dsl.graph import Op, P
from forge25519.gen.fields.naturals import Natural, Naturals
from forge25519.gen.fields.saturated import SIZE
from forge25519.gen.fields.words import SIGN, Words
from forge25519.gen.ir import WORD_MASK, Value


def is_zero(engine: Words, x: Natural) -> Value:
    words = list(x.words)
    while len(words) > 1:
        words.append(engine.bitwise("or", words.pop(0), words.pop(0)))
    _, borrow = engine.subtract(words, [engine.builder.constant(1)])
    return engine.on_borrow(borrow, WORD_MASK)


def is_odd(engine: Words, x: Natural) -> Value:
    engine.builder.function.kept += x.words  # the proof that the low word is reduced speaks of them all
    return engine.signed_field(x.words[0], 0, 1)


def pack(engine: Words, x: Natural, top: Value) -> Natural:
    *low, last = Naturals(engine).padded(x, SIZE)
    return Natural(
        (*low, engine.bitwise("or", engine.shift_left(top, SIGN), last)), 2 ** P.bit_length() + x.max
    )


PREDICATES = {Op.IS_ZERO: is_zero, Op.IS_ODD: is_odd}
