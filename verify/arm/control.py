"""The meaning of the instructions that test flags or jump."""

from collections.abc import Callable
from functools import partial

from forge25519.verify.arm.arithmetic import compare, compare_negated
from forge25519.verify.arm.operands import Immediate, Register, Source, Vector
from forge25519.verify.arm.state import FLAGS, Arm64
from forge25519.verify.forms import Forms
from forge25519.verify.machine import Flag, flag_value
from forge25519.verify.memory import require_public
from forge25519.verify.terms import Word, bits, nonzero, select

FORMS = Forms()
_TESTS: dict[tuple[str, str], Callable[[Arm64], Word]] = {
    ("eq", "ne"): lambda cpu: cpu.flag("z"),
    ("hs", "lo"): lambda cpu: cpu.flag("c"),
    ("mi", "pl"): lambda cpu: cpu.flag("n"),
    ("vs", "vc"): lambda cpu: cpu.flag("v"),
    ("hi", "ls"): lambda cpu: cpu.flag("c") & 1 - cpu.flag("z"),
    ("lt", "ge"): lambda cpu: cpu.flag("n") ^ cpu.flag("v"),
    ("le", "gt"): lambda cpu: (cpu.flag("n") ^ cpu.flag("v")) | cpu.flag("z"),
}
CONDITIONS = {name: (test, name == names[0]) for names, test in _TESTS.items() for name in names}


def _chooser(cpu: Arm64, condition: str) -> Callable[[Word, Word], Word]:
    """Gives its first argument if the condition holds now, and otherwise its second."""
    test, wanted = CONDITIONS[condition]
    bit = test(cpu)
    return lambda yes, no: select(bit, no, yes) if wanted else select(bit, yes, no)


def _select(
    change: Callable[[Word, int], Word], cpu: Arm64, to: Register, yes: Register, no: Register, condition: str
) -> None:
    chosen = _chooser(cpu, condition)(yes.read(cpu), change(no.read(cpu), to.width))
    # Wrapping after the choice, not before it, leaves a carry that the condition alone decides.
    to.write(cpu, bits(chosen, 0, to.width))


def _change_if(
    change: Callable[[Word, int], Word], cpu: Arm64, to: Register, source: Register, condition: str
) -> None:
    word = source.read(cpu)
    to.write(cpu, bits(_chooser(cpu, condition)(change(word, to.width), word), 0, to.width))


_CHANGES: dict[str, Callable[[Word, int], Word]] = {
    "inc": lambda word, width: word + 1,
    "inv": lambda word, width: (1 << width) - 1 - word,
    "neg": lambda word, width: 0 - word,
}
for _name, _change in _CHANGES.items():
    FORMS.define("cs" + _name, "rW,rW,rW,c")(partial(_select, _change))
    FORMS.define("c" + _name, "rW,rW,c")(partial(_change_if, _change))


@FORMS.define("csel", "rW,rW,rW,c")
def _select_unchanged(cpu: Arm64, to: Register, yes: Register, no: Register, condition: str) -> None:
    to.write(cpu, _chooser(cpu, condition)(yes.read(cpu), no.read(cpu)))


@FORMS.define("fcsel", "W,W,W,c", ("s", "d"))
def _select_vector(cpu: Arm64, to: Vector, yes: Vector, no: Vector, condition: str) -> None:
    to.write(cpu, [_chooser(cpu, condition)(*yes.read(cpu), *no.read(cpu))])


@FORMS.define("cset", "rW,c")
def _set(cpu: Arm64, to: Register, condition: str) -> None:
    to.write(cpu, _chooser(cpu, condition)(1, 0))


@FORMS.define("csetm", "rW,c")
def _set_mask(cpu: Arm64, to: Register, condition: str) -> None:
    to.write(cpu, _chooser(cpu, condition)((1 << to.width) - 1, 0))


def _compare_if(
    execute: Callable[..., None], cpu: Arm64, a: Register, b: Source, otherwise: Immediate, condition: str
) -> None:
    choose = _chooser(cpu, condition)

    def chosen(flag: Flag, bit: int) -> Word:
        return choose(flag_value(flag), bit)

    execute(cpu, a, b)
    cpu.flags = {
        name: partial(chosen, cpu.flags[name], otherwise.value >> 3 - at & 1) for at, name in enumerate(FLAGS)
    }


FORMS.define("ccmp", "rW,rW/i,i,c")(partial(_compare_if, compare))
FORMS.define("ccmn", "rW,rW/i,i,c")(partial(_compare_if, compare_negated))


def _jump_if(cpu: Arm64, bit: Word, wanted: int, target: Immediate) -> None:
    if require_public(bit, "the branch") == wanted:
        cpu.jump(target.value)


def _branch(test: Callable[[Arm64], Word], wanted: bool, cpu: Arm64, target: Immediate) -> None:
    _jump_if(cpu, test(cpu), wanted, target)


def _branch_on_word(wanted: int, cpu: Arm64, source: Register, target: Immediate) -> None:
    _jump_if(cpu, nonzero(source.read(cpu)), wanted, target)


def _branch_on_bit(wanted: int, cpu: Arm64, source: Register, at: Immediate, target: Immediate) -> None:
    _jump_if(cpu, bits(source.read(cpu), at.value, 1), wanted, target)


for _name, (_test, _wanted) in CONDITIONS.items():
    FORMS.define("b." + _name, "i")(partial(_branch, _test, _wanted))
for _bit, _suffix in enumerate(("z", "nz")):
    FORMS.define("cb" + _suffix, "rW,i")(partial(_branch_on_word, _bit))
    FORMS.define("tb" + _suffix, "rW,i,i")(partial(_branch_on_bit, _bit))
FORMS.define("b", "i")(lambda cpu, target: cpu.jump(target.value))
FORMS.define("ret", "")(Arm64.leave_function)
FORMS.define("nop bti", "")(lambda cpu: None)
