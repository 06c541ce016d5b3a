"""Walks the body of a loop so that the two operations of each pair come together."""

from collections.abc import Iterator

from forge25519.gen.dsl.graph import Kind, Loop, Node, Op
from forge25519.gen.placement import Pairing

Group = tuple[Node, ...]


class PairWalk:
    """Hands out each node once, alone or with its partner, after all that they need."""

    def __init__(self, loop: Loop, pairing: Pairing) -> None:
        named = {node.name: node for node in loop.body}
        pairs = [pair for pair in pairing.pairs if pair[0] in named]  # other loops may share its name
        self._pairs = {named[name]: (named[pair[0]], named[pair[1]]) for pair in pairs for name in pair}
        # What the pairs need comes first, so that the vector unit can start while scalar work is left.
        wanted = (*(node for node in loop.body if node.kind is Kind.BIT), *self._pairs, *loop.body)
        self._waiting = set(loop.body)
        self.nodes = list(dict.fromkeys(n for node in wanted for group in self.up_to(node) for n in group))
        self.restart()

    def restart(self) -> None:
        """Hand them all out again, but for inner loops, which are the caller's to lower."""
        self._waiting = {node for node in self.nodes if node.op not in (Op.LOOP, Op.RESULT)}

    def up_to(self, node: Node) -> Iterator[Group]:
        """The groups that are still to be lowered for this node's sake, its own last."""
        if node in self._waiting:
            group = self._pairs.get(node, (node,))
            self._waiting.difference_update(group)
            for arg in (arg for member in group for arg in member.args):
                yield from self.up_to(arg)
            yield group
