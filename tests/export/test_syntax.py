"""Respelling changes no byte."""

from random import Random

from forge25519.gen.export import syntax
from forge25519.gen.ir import Bank, Space
from forge25519.gen.isa.x86 import X86
from forge25519.gen.listing import Memory, Op
from forge25519.verify.objects import load_function
from forge25519.verify.toolchain import Toolchain


def instructions(random):
    """Every form that the generator has, with each kind of operand that it takes."""

    def place(operand):
        base = random.choice([*X86.registers[Bank.WORD], "rsp"])
        places = [random.choice(X86.registers.get(operand.bank, ["flag"]))] * operand.register
        places += [
            Memory(next(iter(Space)), base, random.choice([0, 64, 4096]), operand.bank)
        ] * operand.memory
        return operand.fixed or random.choice(places + [random.choice([1, 2, 8])] * bool(operand.immediate))

    for form in X86.forms.values():
        for _ in range(12):
            ins = [place(operand) for operand in form.ins]
            if form.name in ("lea.offset", "lea3") and random.getrandbits(1):
                ins[-1] = 2**64 - 19
            op = Op(form, tuple(map(place, form.outs)), tuple(ins), "")
            yield X86().spell(op, {"head": "top", "constants": "table", "table": "table"})


def test_every_form_assembles_alike_in_all_three_spellings(tmp_path):
    def function(lines, respell=str):
        body = "".join(f"        {line} // a note, [x]\n" for line in lines)
        text = f".intel_syntax noprefix\n.globl f\nf:\ntop:\n{body}.section .rodata\ntable:\n.quad 1\n"
        (tmp_path / "f.S").write_text(respell(text))
        return load_function(tmp_path / "f.S", "f", Toolchain())

    ours = [*instructions(Random(0)), "mov qword ptr [rsp], 0", "and rsp, -64", "lea rsp, [rbp-24]"]
    theirs = list(map(syntax.intel, ours))
    expected = function(ours)
    for found in (function(theirs), function(theirs, syntax.att)):
        assert (found.code, found.relocations) == (expected.code, expected.relocations)
