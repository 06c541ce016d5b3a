"""What a decoded instruction asks of a core, in the terms of a cost model."""

from typing import NamedTuple


class Effect(NamedTuple):
    """One instruction, or one part of an instruction that a core splits.

    Operands and results come in the order of the generator's form with the same key, as a row's `late` and
    `latency` count them that way. An empty name holds the place of an operand that is always ready.
    """

    key: str | None  # None takes a dispatch slot and nothing else
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    load: str | None = None  # the key of the load that comes first
    stores: bool = False
    address: tuple[str, ...] = ()  # the base register, then any index
    share: tuple[int, int] = (0, 1)  # which of how many equal pieces of the access; the first takes the slot


def by_mnemonic(table: dict[str, str]) -> dict[str, str]:
    """Turn each key with its mnemonics into each mnemonic with its key."""
    return {mnemonic: key for key, mnemonics in table.items() for mnemonic in mnemonics.split()}
