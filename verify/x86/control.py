"""The meaning of the instructions that test flags, jump or use the stack."""

from collections.abc import Callable
from functools import partial

from forge25519.verify.forms import Forms
from forge25519.verify.memory import require_public
from forge25519.verify.terms import Word, select
from forge25519.verify.x86.operands import Immediate, Place, Register
from forge25519.verify.x86.state import X86

FORMS = Forms()
CONDITIONS: dict[tuple[str, str], Callable[[X86], Word]] = {
    ("b", "ae"): lambda cpu: cpu.flag("cf"),
    ("o", "no"): lambda cpu: cpu.flag("of"),
    ("s", "ns"): lambda cpu: cpu.flag("sf"),
    ("e", "ne"): lambda cpu: cpu.flag("zf"),
    ("be", "a"): lambda cpu: cpu.flag("cf") | cpu.flag("zf"),
    ("l", "ge"): lambda cpu: cpu.flag("sf") ^ cpu.flag("of"),
    ("le", "g"): lambda cpu: (cpu.flag("sf") ^ cpu.flag("of")) | cpu.flag("zf"),
}


def _move_if(test: Callable[[X86], Word], wanted: int, cpu: X86, to: Register, source: Place) -> None:
    kept, moved = to.read(cpu), source.read(cpu)
    to.write(cpu, select(test(cpu), kept, moved) if wanted else select(test(cpu), moved, kept))


def _set_if(test: Callable[[X86], Word], wanted: int, cpu: X86, to: Place) -> None:
    to.write(cpu, test(cpu) if wanted else 1 - test(cpu))


def _jump_if(test: Callable[[X86], Word], wanted: int, cpu: X86, target: Immediate) -> None:
    if require_public(test(cpu), "the branch") == wanted:
        cpu.jump(target.value)


for _names, _test in CONDITIONS.items():
    for _name, _wanted in zip(_names, (1, 0), strict=True):
        FORMS.define("cmov" + _name, "rW,rW/mW")(partial(_move_if, _test, _wanted))
        FORMS.define("set" + _name, "r8/m8")(partial(_set_if, _test, _wanted))
        FORMS.define("j" + _name, "i")(partial(_jump_if, _test, _wanted))
FORMS.define("jmp", "i")(lambda cpu, target: cpu.jump(target.value))
FORMS.define("ret", "")(X86.leave_function)
FORMS.define("endbr64 nop", "")(lambda cpu: None)


@FORMS.define("push", "r64")
def _push(cpu: X86, source: Register) -> None:
    word = source.read(cpu)
    cpu.set_register("rsp", cpu.registers["rsp"] - 8)
    cpu.memory.store(cpu.registers["rsp"], 8, word)


@FORMS.define("pop", "r64")
def _pop(cpu: X86, to: Register) -> None:
    word = cpu.memory.load(cpu.registers["rsp"], 8)
    cpu.set_register("rsp", cpu.registers["rsp"] + 8)
    to.write(cpu, word)


@FORMS.define("leave", "")
def _leave(cpu: X86) -> None:
    cpu.set_register("rsp", cpu.registers["rbp"])
    _pop(cpu, Register("rbp", 64))
