"""The hints file. Hints split a proof into small claims; each is checked, so a wrong one only fails."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from forge25519.verify.errors import InputError
from forge25519.verify.field import WORD_MAX, Layout
from forge25519.verify.formulas import parse_formula
from forge25519.verify.objects import read_limited

MAX_WORDS = 32
MAX_INDEX_BITS = 7
MAX_SHIFT = 64 * MAX_WORDS
REGISTER = r"[a-z]+\d*(?:(?:\.[sd])?\[\d\])?"
WRITTEN = re.compile(rf"(?P<instruction>\d{{1,7}}):(?P<register>{REGISTER})")
NAMED = re.compile(r"(?P<name>[A-Za-z_]\w*)(?:\[(?P<index>\d{1,2})\])?")
LOCATION = re.compile(rf"(?P<register>{REGISTER})(?:(?P<offset>[+-]\d{{1,7}})(?P<narrow>\.s)?)?")
PREDICATE = re.compile(r"(?P<question>is_zero|is_odd|both)\((?P<operands>\w+(?:, \w+)?)\)")


def _checked_formula(text: str) -> str:
    try:
        parse_formula(text)
    except InputError as error:
        raise ValueError(str(error)) from error
    return text


Number = Annotated[
    int, BeforeValidator(lambda value: int(value, 0) if isinstance(value, str) else value), Field(ge=0)
]
Constant = Annotated[int, Field(ge=0, le=WORD_MAX, strict=True)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]
FormulaText = Annotated[str, AfterValidator(_checked_formula)]
Reference = Annotated[str, Field(pattern=rf"^(?:{WRITTEN.pattern}|{NAMED.pattern})$")]
Location = Annotated[str, Field(pattern=rf"^{LOCATION.pattern}$")]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class _Words(Strict):
    name: Name
    radix: Annotated[int, Field(ge=1, le=64)] = 64
    shifts: tuple[Annotated[int, Field(ge=0, le=MAX_SHIFT)], ...] | None = None
    words: tuple[Constant | str, ...]
    max: Number | None = None
    word_max: tuple[Number, ...] | None = None

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        if not 0 < len(self.words) <= MAX_WORDS:
            raise ValueError(f"a value has between 1 and {MAX_WORDS} words")
        if self.word_max is not None and len(self.word_max) != len(self.words):
            raise ValueError("word_max needs one bound for each word")
        if self.shifts is not None:
            if "radix" in self.model_fields_set:
                raise ValueError("give shifts or a radix, not both")
            if len(self.shifts) != len(self.words) or list(self.shifts) != sorted(set(self.shifts)):
                raise ValueError("shifts needs one number for each word, each larger than the last")
        return self

    @property
    def layout(self) -> Layout:
        limits = self.word_max or [WORD_MAX] * len(self.words)
        limits = [min(limit, WORD_MAX) for limit in limits]
        return Layout.of(self.shifts or self.radix, limits, self.max)


Small = Annotated[int, Field(ge=-WORD_MAX, le=WORD_MAX, strict=True)]
Written = Annotated[str, Field(pattern=rf"^{WRITTEN.pattern}$")]
Two = tuple[Written, Written]
Four = tuple[Written, Written, Written, Written]
Five = tuple[Written, Written, Written, Written, Written]


class Affine(Strict):
    """The number scale * word / divisor + offset, for a signed word that the divisor divides."""

    scale: Literal[-2, -1, 1, 2] = 1
    divisor: Literal[1, 2] = 1
    offset: Small = 0


class Encoding(Strict):
    """What the three words of a divstep mean, and how f and g are packed with their rows of the matrix."""

    twice_delta: Affine
    f: Affine
    g: Affine
    packed_g: Affine | None = None  # before a block's first step, if that differs
    low_max: Annotated[Small, Field(ge=1)]
    weights: tuple[Small, Small]

    @property
    def stepped(self) -> tuple[Affine, Affine, Affine]:
        return self.twice_delta, self.f, self.g

    @property
    def packed(self) -> tuple[Affine, Affine, Affine]:
        return self.twice_delta, self.f, self.packed_g or self.g


class BlockHint(Strict):
    """The low words (after a round's first block), the packed words, each step, and (u, v, q, r)."""

    low: Two | None = None
    packed: Two
    steps: Annotated[tuple[tuple[Written, Written, Written], ...], Field(min_length=1)]
    matrix: Four


class DivstepsHint(Strict):
    """What each round of an inversion makes; see docs/inversion.md."""

    encoding: Encoding
    blocks: Annotated[tuple[BlockHint, ...], Field(min_length=1, max_length=6)]
    bias: Small
    matrix: Four
    exact: tuple[Five, Five]
    low: tuple[Two, Two]
    coefficients: tuple[Four, Four]
    coefficient_max: Number

    @model_validator(mode="after")
    def _check_low_words(self) -> Self:
        if not all(block.low for block in self.blocks[1:]):
            raise ValueError("each block after the first needs its low words")
        return self

    def references(self) -> list[str]:
        groups = [self.matrix, *self.exact, *self.low, *self.coefficients]
        for block in self.blocks:
            groups += [*filter(None, [block.low]), block.packed, *block.steps, block.matrix]
        return [reference for group in groups for reference in group]


class ValueHint(_Words):
    """Words that hold `formula` modulo p; with no formula, one of the function's inputs.

    With an `index` of bits, lowest first, they hold that one of the `entries`, or with none a constant.
    """

    formula: FormulaText | None = None
    words: tuple[Constant | Reference, ...]
    divsteps: DivstepsHint | None = None
    index: Annotated[tuple[Name, ...], Field(max_length=MAX_INDEX_BITS)] | None = None
    entries: tuple[FormulaText, ...] = ()

    @model_validator(mode="after")
    def _check_entries(self) -> Self:
        index = self.index or ()
        if len(set(index)) < len(index) or len(self.entries) not in (0, 2 ** len(index)):
            raise ValueError("an index has distinct bits, and an entry for each of its values or none at all")
        return self


class BitHint(Strict):
    """True when the word is not zero. Unless it is an exclusive or of known bits, it needs a formula."""

    name: Name
    word: Reference
    formula: Annotated[str, Field(pattern=rf"^{PREDICATE.pattern}$")] | None = None


class StateHint(_Words):
    """Locations that hold `means`, a formula in the variables of RFC 7748 or in a specified loop's state."""

    means: FormulaText
    words: tuple[Constant | Location, ...]


class StateBitHint(Strict):
    name: Name
    word: Location


class Cut(Strict):
    """The point before instruction `at`: the top of ladder round `round`, then of each `stride` further down.

    With a specification file the round is not read, since the cuts come in the order of its loops.
    """

    at: Annotated[int, Field(ge=0)]
    round: int = -1
    stride: Annotated[int, Field(ge=1)] = 1
    state: tuple[StateHint, ...]
    bits: tuple[StateBitHint, ...] = ()

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        names = [each.name for each in self.state] + [each.name for each in self.bits]
        if len(set(names)) < len(names):
            raise ValueError("each state value and bit of a cut needs a name of its own")
        return self


class Induction(_Words):
    """The state of a loop over k words, before instruction `at`; see modular/induction.py."""

    at: Annotated[int, Field(ge=0)]
    least: Annotated[int, Field(ge=0, le=16)]
    left: Annotated[int, Field(ge=0, le=16)]
    stride: Annotated[int, Field(ge=1, le=16)]
    offset: Annotated[Number, Field(lt=2**MAX_SHIFT)] = 0
    words: tuple[Constant | Location, ...]

    @model_validator(mode="after")
    def _check_left(self) -> Self:
        if self.left > self.least:
            raise ValueError("no more than `least` words can be left")
        return self


class Hints(Strict):
    version: Literal[1]
    values: tuple[ValueHint, ...] = ()
    bits: tuple[BitHint, ...] = ()
    cuts: tuple[Cut, ...] = ()
    induction: Induction | None = None


NO_HINTS = Hints(version=1)
Record = TypeVar("Record", bound=Strict)


def hints_path(source: Path) -> Path:
    return source.with_name(f"{source.stem}.hints.json")


def load_hints(path: Path) -> Hints:
    return parse_record(path, read_limited(path), Hints)


def parse_record(path: Path, data: bytes, record: type[Record]) -> Record:
    try:
        return record.model_validate_json(data.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top level"
        raise InputError(
            f"{path}: at {place}: {first['msg']}; correct it or generate the file again"
        ) from error
