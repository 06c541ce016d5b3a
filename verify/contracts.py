"""What a function must compute: the known names, and contracts made from a user's formula."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from forge25519.verify import rfc7748
from forge25519.verify.errors import InputError
from forge25519.verify.field import MODULI, WORD_MAX, L, Layout, P, join, saturated
from forge25519.verify.formulas import Formula, parse_formulas
from forge25519.verify.specification import MAX_ARGUMENTS, SUFFIX, Specification, load_specification
from forge25519.verify.terms import Word
from forge25519.verify.theorems.registry import THEOREMS
from forge25519.verify.theorems.theorem import Theorem

ANY = saturated()
REDUCED = saturated(P - 1)
RETURNED = Layout.of(64, [WORD_MAX])
MAX_LENGTH = 2**61 - 1  # no longer array of words fits in memory


@dataclass(frozen=True)
class Argument:
    name: str
    layout: Layout = ANY
    by_value: bool = False
    is_public: bool = False  # then it has only its largest value
    place: int = 0  # in an array of several inputs


@dataclass(frozen=True)
class Contract:
    """f(out, *inputs) writes each formula's value, or a specification file's outputs. X25519 has neither.

    With a theorem, that is the contract, and the specification is a step on the way to it.
    """

    name: str
    inputs: tuple[Argument, ...]
    formulas: tuple[Formula, ...]
    result: Layout = REDUCED
    overlap: bool = True
    specification: Specification | None = None
    theorem: Theorem | None = None
    modulus: int = P
    any_length: bool = False  # the inputs are a public k, and x of k words

    def passed(self, inputs: Sequence[Sequence[Word]]) -> list[tuple[Argument, tuple[Word, ...]]]:
        """Each of the function's arguments: its first input, and the words of all those in it."""
        arguments: list[tuple[Argument, tuple[Word, ...]]] = []
        for each, words in zip(self.inputs, inputs, strict=True):
            first, before = arguments.pop() if each.place else (each, ())
            arguments.append((first, (*before, *words)))
        return arguments

    def of_length(self, length: int) -> "Contract":
        """The contract for one value of k."""
        k, x = Layout.of(64, [length]), Layout.of(64, [WORD_MAX] * length)
        return replace(
            self, inputs=(Argument("k", k, by_value=True, is_public=True), Argument("x", x)), any_length=False
        )

    @property
    def outputs(self) -> int:
        """How many field results there are."""
        return len(self.specification.outputs if self.specification else self.formulas)

    @property
    def is_x25519(self) -> bool:
        return not self.outputs

    @property
    def output_words(self) -> int:
        return max(1, self.outputs) * len(self.result.word_max)

    @property
    def items(self) -> int:
        """How many items a call works on. The contract speaks of each."""
        return self.specification.items if self.specification else 1

    @property
    def returns(self) -> bool:
        return bool(self.specification and self.specification.returned)

    @property
    def top_bits(self) -> Collection[int]:
        """The outputs that carry a bit above the field element."""
        return self.specification.top_bits if self.specification else ()

    @property
    def layouts(self) -> list[Layout]:
        """Of each output, then of the return value if there is one."""
        outputs = [ANY if at in self.top_bits else self.result for at in range(max(1, self.outputs))]
        return outputs + [RETURNED] * self.returns

    def expected(self, inputs: Sequence[Sequence[int]]) -> list[int]:
        """The reduced results for these input words."""
        values = {
            argument.name: join(words, argument.layout.shifts)
            for argument, words in zip(self.inputs, inputs, strict=True)
        }
        if self.is_x25519:
            return [rfc7748.x25519(*values.values())]
        if self.theorem:
            return list(self.theorem.reference(*values.values()))
        if self.specification:
            return self.specification.evaluate(values)
        modulus = self.modulus
        return [formula.evaluate(values, int, rfc7748.invert, modulus) % modulus for formula in self.formulas]

    def statement(self) -> str:
        if self.theorem:
            return self.theorem.statement
        if self.is_x25519:
            return "For every scalar and u-coordinate, the output is X25519 as RFC 7748 defines it."
        inputs = " and ".join(f"{each.name} {_describe(each.layout)}" for each in self.inputs)
        if self.any_length:
            inputs = "public k, 0 included, and x of k words"
        outputs = (
            f"as in {self.specification.title}" if self.specification else ", ".join(map(str, self.formulas))
        )
        result = _describe(self.result) + ", under the top bits given there" * bool(self.top_bits)
        returned = " The return value is as given there." * self.returns
        modulo = f"modulo {MODULI[self.modulus]}"
        return f"For all {inputs or 'calls'}, the output is {outputs} {modulo} and {result}.{returned}"


def _describe(layout: Layout) -> str:
    if layout.radix != 64 and layout.maximum > P:
        return f"in radix 2^{layout.radix} with limbs below 2^{layout.word_max[0].bit_length()}"
    named = {modulus - 1: f"below {name}" for modulus, name in MODULI.items()} | {P: "up to p"}
    most = layout.maximum
    limit = named.get(most, f"up to {most:#x}" if most & most + 1 else f"below 2^{most.bit_length()}")
    return limit if layout.radix == 64 else f"{limit} in radix 2^{layout.radix}"


def _known(name: str, formula: str, *inputs: Argument, result: Layout = REDUCED) -> tuple[str, Contract]:
    return name, Contract(name, inputs, parse_formulas(formula) if formula else (), result)


def _modular(name: str, modulus: int, formula: str = "x", inputs: str = "") -> tuple[str, Contract]:
    """With no `inputs`, x has any length."""
    arguments, result = tuple(map(Argument, inputs.split())), saturated(modulus - 1)
    formulas = parse_formulas(formula)
    return name, Contract(name, arguments, formulas, result, modulus=modulus, any_length=not inputs)


KNOWN = dict(
    [
        _known("bignum_add_p25519", "x + y", Argument("x", REDUCED), Argument("y", REDUCED)),
        _known("bignum_sub_p25519", "x - y", Argument("x", REDUCED), Argument("y", REDUCED)),
        _known("bignum_double_p25519", "2 * x", Argument("x", REDUCED)),
        _known("bignum_neg_p25519", "-x", Argument("x", saturated(P))),
        _known(
            "bignum_cmul_p25519",
            "c * x",
            Argument("c", Layout.of(64, [WORD_MAX]), by_value=True),
            Argument("x", REDUCED),
        ),
        _known("bignum_mul_p25519", "x * y", Argument("x"), Argument("y")),
        _known("bignum_sqr_p25519", "x ** 2", Argument("x")),
        _known("bignum_inv_p25519", "inv(x)", Argument("x")),
        _known("bignum_mod_p25519_4", "x", Argument("x")),
        _modular("bignum_madd_n25519", L, "x * y + c", "x y c"),
        _modular("bignum_mod_n25519_4", L, "x", "x"),
        _modular("bignum_mod_m25519_4", 8 * L, "x", "x"),
        _modular("bignum_mod_n25519", L),
        _modular("bignum_mod_m25519", 8 * L),
        _known("fiat_curve25519_adx_mul", "x * y", Argument("x"), Argument("y"), result=ANY),
        _known("fiat_curve25519_adx_square", "x ** 2", Argument("x"), result=ANY),
        _known("curve25519_x25519", "", Argument("scalar"), Argument("point")),
    ]
)


@dataclass(frozen=True)
class Representation:
    """How a formula's values lie in memory, one limb to a 64-bit word.

    Input limbs are below 2^limb_bits, by default one bit more than the radix. Results are fully reduced,
    or with `weak` anything that would do as an input. With `overlap` the output may overlap the inputs.
    """

    radix: int = 64
    limb_bits: int | None = None
    weak: bool = False
    overlap: bool = True


def find_contract(spec: str, representation: Representation, beside: Path | None = None) -> Contract:
    """`spec` is a known name, a file, or formulas: 'a*b, a - b', or 'a, b, c -> a*c' to fix the arguments.

    A name that has a theorem needs the specification file `beside`.
    """
    name = _plain(spec)
    if is_known(name) or name.endswith(SUFFIX):
        if replace(representation, overlap=True) != Representation():
            raise InputError(f"{spec} has its own representation; give a formula to choose another")
        found = _from_theorem(THEOREMS[name], beside) if name in THEOREMS else KNOWN.get(name)
        return replace(found or _from_file(Path(spec)), overlap=representation.overlap)
    if name.isidentifier() and len(name) > 1:
        raise InputError(
            f"no specification is called {spec}; give --spec a formula such as 'a*b + c', "
            f"or one of: {', '.join([*KNOWN, *THEOREMS])}"
        )

    declared, arrow, body = spec.rpartition("->")
    formulas = tuple(each.given(_no_bit) for each in parse_formulas(body))
    used = sorted({name for formula in formulas for name in formula.names})
    names = declared.replace(",", " ").split() if arrow else used
    if len(set(names)) != len(names) or not set(used) <= set(names):
        raise InputError(f"list each of {', '.join(used)} exactly once before the -> of the formula")
    if max(len(names), len(formulas)) > MAX_ARGUMENTS:
        raise InputError(f"a specification has more than the limit of {MAX_ARGUMENTS} inputs or outputs")

    radix = representation.radix
    limb_bits = min(radix + 1, 64) if representation.limb_bits is None else representation.limb_bits
    if not 16 <= radix <= limb_bits <= 64:
        raise InputError(f"need 16 <= radix <= limb bits <= 64, not radix {radix} and {limb_bits} limb bits")
    limbs = -(-255 // radix)
    loose = Layout.of(radix, [(1 << limb_bits) - 1] * limbs)
    result = loose if representation.weak else Layout.of(radix, [(1 << radix) - 1] * limbs, P - 1)
    inputs = tuple(Argument(name, loose) for name in names)
    return Contract(spec.strip(), inputs, formulas, result, representation.overlap)


def is_known(name: str) -> bool:
    return _plain(name) in KNOWN or _plain(name) in THEOREMS


def _plain(name: str) -> str:
    return name.strip().lower().removesuffix("_ifma").removesuffix("_alt").removesuffix("_byte")


def _from_file(path: Path) -> Contract:
    specification = load_specification(path)
    inputs = tuple(
        Argument(each.name, each.layout, each.by_value, place=each.place) for each in specification.inputs
    )
    return Contract(path.name, inputs, (), specification=specification)


def _from_theorem(theorem: Theorem, path: Path | None) -> Contract:
    if path is None or not path.exists():
        raise InputError(
            f"{path or 'the specification file'} is missing; {theorem.name} is proved by way of that file "
            "and the hints, which `generate` writes beside the code"
        )
    contract = _from_file(path)
    assert contract.specification
    if mismatch := theorem.mismatch(contract.specification):
        raise InputError(f"{path}: {mismatch}; generate the file again")
    return replace(contract, name=theorem.name, theorem=theorem)


def _no_bit(name: str) -> int:
    raise InputError(f"a specification cannot choose by the bit {name}; write the formula without ite")
