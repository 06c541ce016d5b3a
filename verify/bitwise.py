"""Works out which bits of the inputs a word holds, by trying every value of the few that could matter."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import compress, product
from operator import xor

from forge25519.verify import keybits
from forge25519.verify.expressions import Masked, Parity
from forge25519.verify.field import WORD_MAX, Value, join
from forge25519.verify.terms import Symbol, Term, Word, bits, cone, substitute

MAX_BITS = 4  # that one bit or one choice is made from


class InputBits:
    """`integers` says what each of the `inputs` means."""

    def __init__(self, inputs: Mapping[str, Value], integers: Mapping[str, Masked]) -> None:
        self._integers = integers
        self._inputs = inputs
        self._places = {word: (name, at) for name in inputs for at, word in enumerate(inputs[name].words)}

    def parity(self, word: Word, known: Mapping[Term, Parity]) -> Parity | None:
        """The bit that decides whether the word is all ones or zero, given other such words."""
        symbols = [term for term in cone([word]) if isinstance(term, Symbol)]
        if len(symbols) <= MAX_BITS and all(symbol in known for symbol in symbols):
            return _decided_by(
                word, symbols, [(known[s], range(64 * n, 64 * n + 64)) for n, s in enumerate(symbols)]
            )
        if len(symbols) > 1 or symbols[0] not in self._places:
            return None
        name, at = self._places[symbols[0]]
        bit = _likely_position(word, symbols[0])
        return _decided_by(word, symbols, [(self._integers[name].bit(64 * at + bit), [bit])])

    def integer(self, words: Sequence[Word]) -> Masked | None:
        """The input that the words are, with some of its bits cleared or set."""
        name = next((self._places[term][0] for term in cone(words) if term in self._places), "")
        sources = [each for each in self._inputs[name].words if isinstance(each, Symbol)] if name else []
        keep, ones = [0] * len(words), [0] * len(words)
        for at, word in enumerate(words):
            if word in sources[at : at + 1]:
                keep[at] = WORD_MAX
                continue
            for bit in range(64):
                pair = [_value(bits(word, bit, 1), sources, {64 * at + bit: given}) for given in (0, 1)]
                if pair not in ([0, 0], [0, 1], [1, 1]):
                    return None
                keep[at] |= (pair == [0, 1]) << bit
                ones[at] |= (pair == [1, 1]) << bit
        return self._integers.get(name, Masked(name, 0)).masked(join(keep, 64), join(ones, 64))


def _likely_position(word: Word, symbol: Symbol) -> int:
    """The bit of the symbol that decides the word, if one does. Pattern n tells bit n of its position."""
    order = cone([word])
    patterns = [0, *(sum(1 << at for at in range(64) if at >> n & 1) for n in range(6))]
    plain, *others = (substitute(order, {symbol: pattern})[order[-1]] for pattern in patterns)
    return sum(1 << n for n, other in enumerate(others) if other != plain)


def _value(word: Word, symbols: Sequence[Symbol], given: Mapping[int, int]) -> int | None:
    return word if isinstance(word, int) else keybits.evaluate(cone([word]), symbols, given).get(word)


def _decided_by(
    word: Word, symbols: Sequence[Symbol], sources: Sequence[tuple[Parity, Sequence[int]]]
) -> Parity | None:
    """The word as an exclusive or of the sources, each a bit that fills some positions of the symbols."""
    table = {}
    for case in product((0, 1), repeat=len(sources)):
        given = {at: bit for bit, (_, positions) in zip(case, sources, strict=True) for at in positions}
        if (value := _value(word, symbols, given)) not in (0, WORD_MAX):
            return None
        table[case] = int(value == WORD_MAX)
    constant = table[(0,) * len(sources)]
    matters = [
        table[tuple(int(m == n) for m in range(len(sources)))] != constant for n in range(len(sources))
    ]
    if any((constant + sum(compress(case, matters))) % 2 != bit for case, bit in table.items()):
        return None
    return reduce(xor, (parity for parity, _ in compress(sources, matters)), Parity(constant))
