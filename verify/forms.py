"""The table of instruction forms that the verifier accepts for one instruction set."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import TypeAlias, TypeVar

UNKNOWN = "is not an instruction that the verifier knows"

Handler = TypeVar("Handler", bound=Callable[..., None])
Signature: TypeAlias = tuple[str, tuple[str, ...]]  # a mnemonic and the kinds of its operands


@dataclass(frozen=True)
class Form:
    execute: Callable[..., None]
    feature: str | None
    maskable: bool


class Forms(dict[Signature, Form]):
    """Maps a mnemonic and its operand kinds to their meaning. Anything absent is not allowed.

    In a shape, `/` separates alternatives and W stands for each width.
    """

    def define(
        self,
        mnemonics: str,
        shapes: str,
        widths: tuple[int | str, ...] = (32, 64),
        feature: str | None = None,
        maskable: bool = False,
    ) -> Callable[[Handler], Handler]:
        def register(execute: Handler) -> Handler:
            for mnemonic, shape, width in product(mnemonics.split(), shapes.split(" "), widths):
                choices = [kind.split("/") for kind in shape.replace("W", str(width)).split(",") if kind]
                for kinds in product(*choices):
                    self[mnemonic, kinds] = Form(execute, feature, maskable)
            return execute

        return register
