"""What the backend needs to know about an instruction set."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from forge25519.gen.ir import Bank, Form, Operand
from forge25519.gen.listing import Listing, Location, Op

PAGE = 4096
FEWEST_REGISTERS = 7  # general ones: an instruction's operands, its results and a pointer


@dataclass(frozen=True)
class Frame:
    """Lines of assembly around the body: on entry, to clear secrets, and to return."""

    prologue: list[str]
    wipe: list[str]
    epilogue: list[str]


class Isa(ABC):
    """An instruction set with its calling convention."""

    name: ClassVar[str]
    target: ClassVar[str]  # the compiler's name for it
    abi: ClassVar[str]
    preamble: ClassVar[str]  # the directive that selects our syntax
    forms: ClassVar[Mapping[str, Form]]
    registers: ClassVar[Mapping[Bank, tuple[str, ...]]]  # those that the caller saves come first
    callee_saved: ClassVar[tuple[str, ...]]
    arguments: ClassVar[tuple[str, ...]]
    returned: ClassVar[str]  # where a return value goes
    stack_pointer: ClassVar[str]
    frame_pointer: ClassVar[str]
    realigns_stack: ClassVar[bool] = False  # for vectors, which then takes the frame pointer
    scratch: ClassVar[str]  # for the code on entry and exit
    never_used: ClassVar[tuple[str, ...]] = ()
    sizes: ClassVar[Mapping[Bank, int]]  # bytes in a stack slot

    # Flag-free recipes for the allocator, and the model's keys for a memory operand.
    moves: ClassVar[Mapping[Bank, Form]]
    loads: ClassVar[Mapping[Bank, Form]]
    stores: ClassVar[Mapping[Bank, Form]]

    @abstractmethod
    def constant(self, register: str, bank: Bank, number: int, note: str) -> list[Op]:
        """Flag-free instructions that put this number in a register."""

    @abstractmethod
    def operand(self, place: Location, view: str) -> str:
        """A location as text. `view` is what follows the colon in a form's syntax."""

    def spell(self, op: Op, labels: Mapping[str, str]) -> str:
        """The instruction as text, given the labels of its loop's `head` and of the `constants`."""
        places = {f"o{n}": _Spelling(self, place) for n, place in enumerate(op.outs)}
        places |= {f"i{n}": _Spelling(self, place) for n, place in enumerate(op.ins)}
        return op.form.syntax.format(**places, **labels)

    @abstractmethod
    def frame(self, listing: Listing, *, wipe: bool) -> Frame:
        """The code that keeps the calling convention, with unwind data."""


@dataclass(frozen=True, slots=True)
class _Spelling:
    isa: Isa
    place: Location

    def __format__(self, view: str) -> str:
        return self.isa.operand(self.place, view)


def form_table(operands: Mapping[str, Operand], rows: Mapping[str, str]) -> dict[str, Form]:
    """Read rows of `name | results | operands | syntax | traits`, grouped by the CPU features they need.

    Traits are `tied`, `commutes=I,J`, `flags=` with those that the form changes, and `quiet=` with
    an earlier form that does the same but for the flags.
    """
    forms: dict[str, Form] = {}
    for features, table in rows.items():
        for row in table.strip().splitlines():
            name, outs, ins, syntax, traits = (cell.strip() for cell in row.split("|"))
            has = dict(trait.partition("=")[::2] for trait in traits.split())
            first, _, second = has.get("commutes", "").partition(",")
            forms[name] = Form(
                name,
                syntax,
                tuple(operands[kind] for kind in outs.split()),
                tuple(operands[kind] for kind in ins.split()),
                tied="tied" in has,
                commutes=(int(first), int(second)) if first else None,
                clobbers=frozenset(has.get("flags", "")),
                features=frozenset(features.split()),
                quiet=forms[has["quiet"]] if "quiet" in has else None,
            )
    return forms
