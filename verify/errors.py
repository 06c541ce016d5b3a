"""The error that every layer raises for something the user can put right."""


class InputError(Exception):
    """Bad input or a missing tool. The message names the file, the place and the remedy."""
