"""The error that every layer raises for something the user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Bad input or a missing tool. The message names the file, the place and the remedy."""


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that is not one of the known ones."""
    names = list(known)
    hint = "".join(f" (did you mean {match}?)" for match in get_close_matches(name.lower(), names, n=1))
    return f"unknown {what} {name!r}{hint}; choose from {', '.join(names)}"
