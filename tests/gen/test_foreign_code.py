"""Assembled bytes in the simulator: against hand counts, our own listings, and the verifier's semantics."""

import re
from random import Random

import pytest
from gen_support import model, random_candidate
from subjects import write_function

from forge25519.gen.backend.simulate import section_cycles
from forge25519.gen.curves.catalogue import ROUTINES
from forge25519.gen.emit import assembly
from forge25519.gen.foreign import trace
from forge25519.gen.foreign.code import EFFECTS, load_code
from forge25519.verify.api import decode
from forge25519.verify.arm import snippets as arm
from forge25519.verify.comparison import assemble
from forge25519.verify.errors import InputError
from forge25519.verify.memory import Pointer, Region, Role
from forge25519.verify.objects import Function
from forge25519.verify.report import ProofStopped
from forge25519.verify.terms import Pool, Symbol, cone
from forge25519.verify.x86 import snippets as x86

LOOPS = {
    "aarch64": "sub sp, sp, #32; stp x1, x2, [sp]; mov x1, x0; mov x15, #50; 1: {}; "
    "subs x15, x15, #1; b.ne 1b; add sp, sp, #32; ret",
    "x86-64": "mov qword ptr [rsp - 8], 0; xor eax, eax; mov ecx, 50; 1: {}; dec ecx; jnz 1b; ret",
}


def code_of(folder, body, isa):
    return load_code(write_function(folder, body, isa=isa), isa=isa)


@pytest.mark.parametrize(
    ("name", "body", "cycles"),
    [
        ("neoverse-n1", "mul x9, x9, x9", 4),  # latency
        ("neoverse-n1", "umulh x9, x10, x10; mul x11, x10, x10", 7),  # the multiplier stays busy
        ("neoverse-n1", "umlal v0.2d, v1.2s, v2.2s; umlal v0.2d, v1.2s, v2.2s", 2),  # a late accumulator
        ("neoverse-n1", "umlal v0.2d, v0.2s, v2.2s", 4),
        ("neoverse-n1", "add x9, x9, x9, lsr #3", 2),
        ("neoverse-n1", "add x9, x9, x9, lsl #3", 1),
        ("neoverse-v1", "ldr x9, [sp]; mul x9, x9, x9; str x9, [sp]", 6),  # through the stack
        ("neoverse-v1", "ldp x10, x9, [sp]; mul x9, x9, x9; str w9, [sp, #12]", 6),
        ("neoverse-v1", "ldr x9, [sp]; mul x9, x9, x9; str x9, [sp, #8]", 1),
        ("neoverse-v1", "ldr x9, [x1]; mul x9, x9, x9; str x9, [x1], #8", 1),  # each round has its own word
        ("skylake", "imul rax, rax", 3),
        ("skylake", "imul rax, rax; xor eax, eax", 1),
        ("skylake", "mulx rdx, r8, r9", 4),
        ("skylake", "mulx r8, rdx, r9", 3),
        ("skylake", "adc r8, 0; adc r9, 0; adc r10, 0", 3),  # dec leaves the carry alone
        ("skylake", "add qword ptr [rsp - 8], 1", 6),
        ("zen5", "vpmadd52luq zmm0, zmm1, zmm2", 4),
    ],
)
def test_a_loop_takes_what_the_model_says(tmp_path, name, body, cycles):
    core = model(name)
    code = code_of(tmp_path, LOOPS[core.isa].format(body), core.isa)
    [loop] = code.loops
    assert (loop.rounds, len(loop.events)) == (50, body.count(";") + 3)
    assert code.round_cycles(loop, core) == pytest.approx(cycles, abs=0.2)
    assert 50 * cycles - 5 <= code.cycles(core)[0] <= 50 * cycles + 25


@pytest.mark.parametrize("name", ["skylake", "neoverse-n1"])
def test_our_bytes_cost_what_our_listing_does(tmp_path, name):
    candidate = random_candidate(ROUTINES["bignum_inv_p25519"], name, seed=1)
    path, core = tmp_path / "bignum_inv_p25519.S", model(name)
    path.write_text(assembly(candidate))
    code = load_code(path)
    ours = [section for section in candidate.listing.sections if section.block.head]
    assert [(loop.rounds, len(loop.events), code.round_cycles(loop, core)) for loop in code.loops] == [
        (each.block.runs, len(each.ops), section_cycles(each, core, core.instruction_set)) for each in ours
    ]
    assert code.cycles(core) == pytest.approx(candidate.cycles(), rel=0.05)


def test_calls_are_chained_for_latency_and_not_for_throughput(tmp_path):
    code = code_of(tmp_path, "mov rax, [rsi]; imul rax, rax; mov [rdi], rax; ret", "x86-64")
    assert code.cycles(model("skylake")) == pytest.approx((3 + 5, 6 / 4), abs=0.1)


def test_nested_loops(tmp_path):
    body = "mov ecx, 3; 1: mov edx, 5; 2: imul rax, rax; dec edx; jnz 2b; dec ecx; jnz 1b; ret"
    loops = code_of(tmp_path, body, "x86-64").loops
    assert [(loop.rounds, len(loop.events)) for loop in loops] == [(3, 18), (15, 3)]


@pytest.mark.parametrize(
    ("body", "name", "message"),
    [
        ("bzhi rax, rax, rcx; ret", "skylake", r"f\.S:4: `bzhi rax, rax, rcx` has no cost, as no row"),
        ("nop; mulx rax, rcx, r8; ret", "x86-64", r"f\.S:5: `mulx .*no cost on x86-64, which lacks bmi2"),
        ("pxor xmm0, xmm1; ret", "skylake", "no cost on skylake, which lacks vpandq"),
        ("popcnt rax, rax; ret", "skylake", r"f\.S:4: `popcnt rax, rax` is not an instruction that"),
        ("mov rax, [rsi + 8192]; ret", "skylake", "outside argument 2"),
        ("1: jmp 1b", "skylake", "longer than the limit of 1,000 instructions"),
        ("ret", "neoverse-n1", "f is x86-64 code and neoverse-n1 is aarch64"),
    ],
)
def test_what_cannot_be_priced_is_refused(tmp_path, monkeypatch, body, name, message):
    monkeypatch.setattr(trace, "MAX_INSTRUCTIONS", 1000)
    with pytest.raises(InputError, match=message):
        code_of(tmp_path, body, "x86-64").cycles(model(name))


def state_of(cpu):
    lane = "v{}.d[{}]" if cpu.ABI == "AAPCS64" else "zmm{}[{}]"
    lanes = {lane.format(n, k): word for n, words in enumerate(cpu.vectors) for k, word in enumerate(words)}
    return (
        cpu.registers | lanes | {name: cpu.flag(name) for name, flag in cpu.flags.items() if flag is not None}
    )


def renamed(name):
    flags = {"cf": "C", "of": "O", "sf": "Z", "zf": "Z"} | dict.fromkeys("nzcv", "F")
    last = name.split()[-1]
    return flags.get(last, re.split(r"[.\[]", last)[0])


@pytest.mark.parametrize(
    ("isa", "machine", "unpriced"),
    [("aarch64", "EM_AARCH64", set()), ("x86-64", "EM_X86_64", {"bzhi", "movq", "vmovq"})],
)
def test_every_form_declares_what_the_verifier_sees_it_read_and_write(isa, machine, unpriced):
    snippets = arm.all_snippets(Random(0), 1, None) if isa == "aarch64" else x86.all_snippets(Random(0), 2)
    texts = {each.text.split(";")[0].replace("1f", "slots") for each in snippets} - {"ret ", "vzeroupper "}
    preamble = "" if isa == "aarch64" else ".intel_syntax noprefix\n"
    program = decode(Function("f", machine, assemble(preamble + "\n".join(sorted(texts)), isa)))
    pool, checked, refused = Pool(), 0, set()
    scratch = Region("scratch", Role.OUTPUT, 0, 4096, 64)
    scratch.fill([0] * 512)
    base, index = ("x9", "x11") if isa == "aarch64" else ("rsi", "rdi")
    cpu = program.machine(program, pool, overlap=False)
    cpu.registers |= {base: Pointer(pool, scratch, 2048), index: 0}
    registers, vectors, flags, before = cpu.registers, cpu.vectors, cpu.flags, state_of(cpu)
    for instruction in program.instructions:
        if (parts := EFFECTS[isa](instruction)) is None:
            refused.add(instruction.text.split()[0])
            continue
        cpu.registers, cpu.vectors, cpu.flags = dict(registers), [list(v) for v in vectors], dict(flags)
        scratch.cells = dict.fromkeys(scratch.cells, 0)
        try:
            instruction.execute(cpu, *instruction.operands)
        except ProofStopped:  # a branch or a mask that must be public
            continue
        changed = {name: word for name, word in state_of(cpu).items() if word is not before[name]}
        results = [*changed.values(), *filter(None, scratch.cells.values())]
        used = {renamed(term.name) for term in cone(results) if isinstance(term, Symbol)}
        assert used <= {name for part in parts for name in (*part.reads, *part.address)}, instruction.text
        written = {name for part in parts for name in part.writes}
        assert set(map(renamed, changed)) <= written | {"rsp"}, instruction.text
        checked += 1
    assert refused == unpriced
    assert checked > 0.8 * len(texts) > 400
