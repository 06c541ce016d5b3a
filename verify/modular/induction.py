"""Covers f(z, k, x) for every k with finitely many runs, by induction over the loop that reads x.

The hint gives a point in the loop and numbers `least`, `left` and `stride`. For N >= 0, the invariant I(N) is
that the machine is at that point, with x[0], ..., x[left + N - 1] still to read, and that:

- the hinted words are within their bound, and congruent to `offset` plus the other words of x;
- each register and stack slot that is not forgotten holds what it held when a call with k = least + N first
  came there, which is the caller's leftover, or a number or an address that is linear in N;
- the output has not been written.

Each k below `least` is run on its own. Then k = least + N establishes I(N), one pass takes I(N + stride) to
I(N), and from I(N) for each N below `stride` the function returns the right result.

While N is unknown, the region of x holds only its words from x[N] up, so the pointer x lies 8 N below it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from forge25519.verify.calls import Call
from forge25519.verify.contracts import MAX_LENGTH, Contract
from forge25519.verify.field import Value, any_words
from forge25519.verify.hints import Induction
from forge25519.verify.machine import Machine, Program
from forge25519.verify.memory import CELL, Pointer, Role
from forge25519.verify.modular.lengths import LengthPool, parts
from forge25519.verify.report import ProofStopped, Undecided
from forge25519.verify.terms import Symbol, Word


@dataclass(frozen=True)
class Claim:
    """The result must fit its layout and be congruent to the formula."""

    subject: str
    result: Value
    formula: str
    operands: dict[str, Value]


class _Arrived(Exception):
    """Ends a run at the invariant's point."""


class _Run:
    """A call with k = least + N, stopped where it first reaches the invariant's point."""

    def __init__(self, program: Program, contract: Contract, hint: Induction) -> None:
        self.hint, self.pool = hint, LengthPool(MAX_LENGTH - hint.least)
        positions = [at for at, each in enumerate(program.instructions) if not each.is_padding]
        if hint.at >= len(positions):
            raise Undecided(f"has only {len(positions)} instructions, but the hints name number {hint.at}")
        self.position = positions[hint.at]
        self.top = self._fresh("x", hint.least)
        length = self.pool.drifting(hint.least, 1)
        self.call = Call(program, contract.of_length(hint.least), self.pool, [[length], self.top])
        self.machine = self.call.machine
        pointers = (word for word in self.words().values() if isinstance(word, Pointer))
        [self.array] = {word.region for word in pointers if word.region.role is Role.INPUT}
        self._rewrite(lambda _, word: self.pool.drifting(word, -CELL if self._is_in_array(word) else 0))
        self.advance()

    def _fresh(self, name: str, count: int) -> tuple[Word, ...]:
        return tuple(self.pool.symbol(f"{name}[{at}]") for at in range(count))

    def _is_in_array(self, word: Word) -> bool:
        return isinstance(word, Pointer) and word.region is self.array

    def _slot(self, cell: int) -> str:
        return f"{self.machine.STACK_POINTER}{cell - self.machine.memory.top.offset:+}"

    def _rewrite(self, rewrite: Callable[[str, Word], Word]) -> None:
        machine, cells = self.machine, self.machine.memory.stack.cells
        pointers = {name: word for name, word in machine.registers.items() if isinstance(word, Pointer)}
        machine.rewrite_registers(lambda place, word, _: rewrite(place, word))
        machine.registers.update((name, rewrite(name, word)) for name, word in pointers.items())
        cells.update({cell: rewrite(self._slot(cell), word) for cell, word in cells.items()})

    def words(self) -> dict[str, Word]:
        """What each register and stack slot holds. The flags become undefined."""
        found: dict[str, Word] = {}
        self.machine.flags = dict.fromkeys(self.machine.flags)
        self._rewrite(found.setdefault)
        return found

    def advance(self) -> None:
        """Run until the invariant's point next comes up."""

        def stop() -> None:
            if self.machine.next == self.position:
                raise _Arrived

        try:
            self.machine.run(after=dict.fromkeys(range(len(self.machine.program.instructions)), stop))
        except _Arrived:
            if self.call.output.cells or len(self.machine.memory.frames) > 1:
                raise Undecided("writes the output or realigns the stack before its loop is over") from None
        else:
            raise Undecided("returns where the hints say that its loop goes on")

    def state(self) -> Value:
        """The words that the hint names."""
        words = self.words()
        for place in self.hint.words:
            if isinstance(place, str) and place not in words:
                raise Undecided(f"has nothing in {place}, which the hints name")
        return Value(tuple(words[w] if isinstance(w, str) else w for w in self.hint.words), self.hint.layout)

    def assume(self, forgotten: set[str], more: int, *, plus_n: bool) -> dict[str, Value]:
        """Go from I(N) to I(N + more), or to I(more). Returns the state and the words still to read."""

        def rewrite(place: str, word: Word) -> Word:
            if place in forgotten or place in self.hint.words:
                return self.pool.symbol(f"whatever is in {place}")
            base, slope = parts(word)
            # The region stays at x[N], so it moves down against the old N.
            moved = base + more * (slope + CELL * self._is_in_array(base))
            return self.pool.drifting(moved, slope if plus_n else 0)

        self._rewrite(rewrite)
        rest = self._fresh("unread", self.hint.left + more)
        self.array.fill(list(rest))
        self.array.end = CELL * len(rest)
        return {"r": self.state(), "x": any_words(rest)}


def _is_same(a: Word, b: Word) -> bool:
    """Whether two words are public, of a kind that the invariant can keep, and equal for every N."""
    (a, slope), (b, other_slope) = parts(a), parts(b)
    if isinstance(a, Pointer) and isinstance(b, Pointer):
        return (a.region, a.offset, slope) == (b.region, b.offset, other_slope)
    is_plain = isinstance(a, int) or (isinstance(a, Symbol) and not a.taint)
    return is_plain and (a, slope) == (b, other_slope)


def induction(program: Program, contract: Contract, hint: Induction) -> Iterator[tuple[Machine, Claim]]:
    """The runs that cover every k from `least` up, and what each leaves to be proved."""
    try:
        yield from _cases(program, contract, hint)
    except ProofStopped as stop:
        # The invariant may be too weak, so a fault here need not be one in a real call.
        raise Undecided(f"{stop}, in the induction over k", stop.instruction) from stop


def _cases(program: Program, contract: Contract, hint: Induction) -> Iterator[tuple[Machine, Claim]]:
    run = _Run(program, contract, hint)
    read = {"x": any_words(run.top[hint.left :])}
    yield run.machine, Claim("the loop's first state", run.state(), f"x + {hint.offset}", read)

    forgotten = {place for place, word in run.words().items() if not _is_same(word, word)}
    while True:
        run = _Run(program, contract, hint)
        stack = run.machine.memory.stack
        first, initialised = run.words(), dict(stack.initialised)
        operands = run.assume(forgotten, hint.stride, plus_n=True)
        run.advance()
        second = run.words()
        changed = {
            place for place in first if place not in second or not _is_same(first[place], second[place])
        }
        if run.machine.STACK_POINTER in changed or not initialised.items() <= stack.initialised.items():
            raise Undecided("leaves the stack otherwise after a pass through its loop than before")
        if changed <= forgotten.union(hint.words):
            break
        forgotten |= changed
    operands["x"] = any_words(operands["x"].words[hint.left :])
    formula = f"{_appended(hint, hint.stride)} + {hint.offset}"
    yield run.machine, Claim("the loop's next state", run.state(), formula, operands)

    for more in range(hint.stride):
        run = _Run(program, contract, hint)
        operands = run.assume(forgotten, more, plus_n=False)
        # Slots that only the loop writes stay uninitialised, but may hold secrets.
        for cell in stack.cells:
            run.machine.memory.stack.cells.setdefault(cell, run.pool.symbol(f"left in cell {cell}"))
        run.machine.run()
        [words], count = run.call.results(), hint.left + more
        subject = f"the output after the loop's last {count} words"
        yield run.machine, Claim(subject, Value(words, contract.result), _appended(hint, count), operands)


def _appended(hint: Induction, count: int) -> str:
    return f"(r - {hint.offset}) * 2**{8 * CELL * count} + x"
