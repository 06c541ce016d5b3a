"""Follows secrets through one run of linked code, instruction by instruction.

A register or a byte is secret if anything that went into it was. If no branch and no address is, then
every secret gives this same run, so one run speaks for all secrets of these lengths on these paths.
"""

from typing import NamedTuple


class Leak(Exception):
    pass


class Bytes(NamedTuple):
    """Memory, counted from the address that the instruction accesses."""

    start: int
    size: int


class Places:
    """Some parts of registers, and at most one stretch of memory."""

    def __init__(self, places):
        self.registers = frozenset(place for place in places if not isinstance(place, Bytes))
        [self.memory] = {place for place in places if isinstance(place, Bytes)} or [None]

    def at(self, address):
        if not self.memory:
            return self.registers
        start = address + self.memory.start
        return (*self.registers, *range(start, start + self.memory.size))


class Effect:
    """Each flow is (sources, places that they overwrite). `observed` must not be secret."""

    def __init__(self, text, observed, flows):
        self.text, self.observed = text, Places(observed)
        self.flows = [(Places(sources), Places(places)) for sources, places in flows if places]


def follow(steps, secret):
    """Apply each (effect, address) to the set of secret register parts and byte addresses."""
    for effect, address in steps:
        if not secret.isdisjoint(effect.observed.at(address)):
            raise Leak(f"`{effect.text}` shows a secret")
        flows = [(secret.isdisjoint(sources.at(address)), places) for sources, places in effect.flows]
        for is_public, places in flows:
            (secret.difference_update if is_public else secret.update)(places.at(address))
