"""The arguments and the right answer of a call on bytes, and their place in memory."""

import ctypes
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from forge25519.bench.native import ELEMENT_BYTES, Elements


class Output(bytes):
    """What the call must write through this argument."""


class Message(bytes):
    """Bytes of any length, which a batch takes as an array of pointers."""


Argument = int | bytes | tuple[Message, ...]


@dataclass(frozen=True)
class Case:
    """One call. An int is passed by value, and the rest by address. `status` is what it must return."""

    arguments: tuple[Argument, ...]
    status: int | None = None

    def replaced(self, place: int, argument: Argument) -> "Case":
        return Case((*self.arguments[:place], argument, *self.arguments[place + 1 :]), self.status)


def batch_of(items: Sequence[Case], like: Case) -> Case:
    """The batch call of forge25519.h that does these single calls. `like` is any one of that kind."""
    columns = [
        _gathered(example, [item.arguments[place] for item in items])
        for place, example in enumerate(like.arguments)
    ]
    statuses = [item.status or 0 for item in items]
    if not any(isinstance(argument, Output) for argument in like.arguments):
        columns.insert(0, Output(statuses))
    return Case((*columns, len(items)), None if like.status is None else int(all(statuses)))


def _gathered(example: Argument, column: Sequence[Argument]) -> Argument:
    if isinstance(example, int):
        return struct.pack(f"<{len(column)}Q", *column)
    parts = [part for part in column if isinstance(part, bytes)]
    if isinstance(example, Message):
        return tuple(map(Message, parts))
    return Output(b"".join(parts)) if isinstance(example, Output) else b"".join(parts)


class Layout:
    """Cases in one block of memory. `rows` has the argument words of each; they share their outputs."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases = cases
        everything = (argument for case in cases for argument in case.arguments)
        self.memory = Elements([0] * (1 + sum(map(_elements, everything))))
        self._used = 0
        self._outputs: dict[tuple[int, int], int] = {}
        self.rows = [[self._word(*placed) for placed in enumerate(case.arguments)] for case in cases]

    def fault(self, index: int, returned: int) -> str | None:
        """What is wrong after that case has run, if anything is."""
        case = self.cases[index]
        if case.status is not None and (status := ctypes.c_int(returned).value) != case.status:
            return f"returned {status}, not {case.status}"
        for argument, word in zip(case.arguments, self.rows[index], strict=True):
            if isinstance(argument, Output) and (got := ctypes.string_at(word, len(argument))) != argument:
                return f"gave {got.hex()}, not {argument.hex()}"
        return None

    def clear_outputs(self) -> None:
        for (_, size), address in self._outputs.items():
            ctypes.memset(address, 0xA5, size)

    def _word(self, place: int, argument: Argument) -> int:
        if isinstance(argument, int):
            return argument
        if isinstance(argument, tuple):
            return self._store(struct.pack(f"<{len(argument)}Q", *map(self._store, argument)))
        if not isinstance(argument, Output):
            return self._store(argument)
        if (key := (place, len(argument))) not in self._outputs:
            self._outputs[key] = self._store(bytes(len(argument)))
        return self._outputs[key]

    def _store(self, data: bytes) -> int:
        address = self.memory.address(self._used)
        ctypes.memmove(address, data, len(data))
        self._used += _elements(data)
        return address


def _elements(argument: Argument) -> int:
    if isinstance(argument, tuple):
        return len(argument) + sum(map(_elements, argument))
    return 0 if isinstance(argument, int) else -(-len(argument) // ELEMENT_BYTES)
