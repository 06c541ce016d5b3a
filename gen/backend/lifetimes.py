"""What the allocator looks ahead for: next uses, and the registers that values will have to be in."""

import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from forge25519.gen.backend.homes import Boundary
from forge25519.gen.ir import Bank, Instr, Value

NEVER = sys.maxsize


class Lifetimes:
    """Positions count instructions; the block's exit is one past the last."""

    def __init__(self, instrs: Sequence[Instr], boundary: Boundary) -> None:
        self.uses: defaultdict[Value, list[int]] = defaultdict(list)  # latest first
        self.end: dict[Value, int] = {}  # where the register is let go, following results tied to it
        self.wish: dict[Value, str] = {}
        claims: defaultdict[str, list[int]] = defaultdict(list)

        for value, home in boundary.exit:
            if isinstance(home, str):
                self._use(value, len(instrs))
                self.wish[value] = home
            if value.address and value.address.base and value not in boundary.entry:
                self._use(value.address.base, len(instrs))
        homed = dict(self.wish)

        for position in range(len(instrs) - 1, -1, -1):
            instr = instrs[position]
            form = instr.form
            heir = self._overwritten(instr)
            for value in instr.reads():
                self._use(value, position)
            for value, operand in zip((*instr.outs, *instr.ins), (*form.outs, *form.ins), strict=True):
                if operand.fixed and operand.bank is not Bank.FLAG:
                    claims[operand.fixed].append(position)
                    self.wish[value] = operand.fixed
            result = instr.outs[0] if instr.outs else None
            if heir and result:
                self.end[heir] = self.end.get(result, position)
                if result in self.wish:
                    self.wish[heir] = self.wish[result]
                if result in homed:
                    homed[heir] = homed[result]
            elif result in homed:
                claims[homed[result]].append(position)
        self._claims = {register: positions[::-1] for register, positions in claims.items()}

    def _use(self, value: Value, position: int) -> None:
        self.uses[value].append(position)
        self.end.setdefault(value, position)

    def _overwritten(self, instr: Instr) -> Value | None:
        """The operand whose register the result is likely to take over: a tied one that dies here."""
        if not instr.form.tied:
            return None
        candidates = instr.ins[: 2 if instr.form.commutes == (0, 1) else 1]
        dying = (v for v in candidates if v not in self.uses and v.constant is None and not v.address)
        return next(dying, None)

    def pass_by(self, instr: Instr) -> None:
        """Forget the uses by this instruction, the next in order."""
        for value in instr.reads():
            self.uses[value].pop()

    def next_use(self, value: Value) -> int:
        """The position that next reads the value."""
        uses = self.uses[value]
        return uses[-1] if uses else NEVER

    def next_claim(self, register: str, position: int) -> int:
        """The first position from this one on that needs this very register."""
        claims = self._claims.get(register)
        if not claims:
            return NEVER
        index = bisect_left(claims, position)
        return claims[index] if index < len(claims) else NEVER
