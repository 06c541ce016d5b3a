"""Lowers a loop on full words that lends pairs of multiplications to NEON."""

from forge25519.gen.dsl.graph import Loop, Node, Op
from forge25519.gen.fields.naturals import Natural
from forge25519.gen.fields.neon import Neon
from forge25519.gen.fields.saturated import SIZE, Need
from forge25519.gen.fields.ten_limbs import SHIFTS, WIDTHS, TenLimbs
from forge25519.gen.ir import WORD_BITS
from forge25519.gen.lower.pairing import Group, PairWalk
from forge25519.gen.lower.pairs import Pair, record_pair
from forge25519.gen.lower.scalar import ScalarLowering
from forge25519.gen.lower.state import WordState
from forge25519.gen.placement import Pairing

_CUT_WIDTHS = (*WIDTHS[:-1], SIZE * WORD_BITS - SHIFTS[-1])  # the last limb also takes bit 255


class HybridWords(WordState):
    """Words are cut into limbs and put together again on the vector unit, which has the time."""

    def __init__(self, loop: Loop, pairing: Pairing, scalar: ScalarLowering) -> None:
        super().__init__(loop, scalar, ("loose", "lazy", "carried"))
        self.neon = Neon(scalar.engine)
        self.field, self.walk = TenLimbs(self.neon), PairWalk(loop, pairing)
        self.nodes = self.walk.nodes

    def lower(self, node: Node) -> None:
        for group in self.walk.up_to(node):
            if len(group) == 1:
                self.scalar.lower(*group)
            else:
                self._multiply(group)

    def again(self) -> None:
        self.walk.restart()
        super().again()

    def _multiply(self, nodes: Group) -> None:
        scalar, neon = self.scalar, self.neon
        assert all(node.op is Op.MUL for node in nodes), "only products are worth the journey"
        scalar.begin(*nodes)
        left, right = zip(*(node.args for node in nodes), strict=True)
        if scalar.choices.here("rows from", ("left", "right")) == "right":
            left, right = right, left
        a = self._cut(left)
        b = a if left == right else self._cut(right)

        columns = self.field.multiply(a.limbs, b.limbs, exact=True)
        fields = [(shift, column.value) for shift, column in zip(SHIFTS, columns, strict=True)]
        maximum = sum(column.max << shift for shift, column in zip(SHIFTS, columns, strict=True))
        words = [neon.packed(fields, index) for index in range(SIZE)]
        for lane, node in enumerate(nodes):
            number = Natural(tuple(neon.to_word(word, lane) for word in words), maximum)
            scalar.record(node, number, f"{a.names[lane]} * {b.names[lane]}")

    def _cut(self, nodes: Group) -> Pair:
        elements = [self.scalar.within(node, Need.NARROW) for node in nodes]
        numbers = (self.scalar.field.naturals.padded(element.number, SIZE) for element in elements)
        words = list(map(self.neon.from_words, *numbers))
        fields = [
            self.neon.bit_field(words, start, bits) for start, bits in zip(SHIFTS, _CUT_WIDTHS, strict=True)
        ]
        stems = [node.name for node in nodes]
        return record_pair(self.scalar.facts, stems, self.field.narrow(fields), [e.name for e in elements])
