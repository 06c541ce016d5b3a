"""Runs a function from an Arm64 file under Unicorn, on 256-bit integers.

    mul = arm_support.load(path)       # the symbol is the file's stem, unless a second argument names it
    mul(x, y)                          # f(out, x, y) -> int; wrap a by-value argument in native.Word
    mul(x, y, places=(0, 0, 32))       # each array's byte offset in one buffer, the output's first
    mul.outputs(2, x, y)               # a list, for a function that writes several results

Every call asserts that sp, x18 to x29 and d8 to d15 come back as they were, and that no memory but the
output and the stack has changed. The emulated core is a Cortex-A53, so anything beyond Armv8.0 faults.
"""

import subprocess
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from elftools.elf.elffile import ELFFile

from forge25519.bench.native import Upper, Word
from forge25519.verify.arm.processors import DATA, STACK_TOP, Emulator
from forge25519.verify.toolchain import TARGETS, Toolchain, link_shared, run

TOOLCHAIN = Toolchain(target=TARGETS["aarch64"])
ELEMENT = 32
PRESERVED = (*(f"x{number}" for number in range(18, 30)), *(f"d{number}" for number in range(8, 16)))
SCRATCH = (*(f"x{number}" for number in range(18)), *(f"q{number}" for number in range(32)))
FRAME = 4096


class Routine:
    """`image` is linked code and constants, with the function at offset `entry`."""

    def __init__(self, image, entry=0):
        self.cpu, self._entry, self._random = Emulator(image), entry, Random(0)
        self.cpu.engine.mem_map(STACK_TOP, FRAME)  # for the arguments after the eighth

    def __call__(self, *arguments, places=None):
        return self.outputs(1, *arguments, places=places)[0]

    def outputs(self, count, *arguments, places=None):
        """Arguments that share memory must agree about it; the later one is written last."""
        cpu, random, size = self.cpu, self._random, ELEMENT * count
        places = places or (0, *range(size + ELEMENT, size + 16 * ELEMENT, 2 * ELEMENT))
        memory = bytearray(random.randbytes(max(places) + size + ELEMENT))
        for name in SCRATCH + PRESERVED:
            cpu[name] = random.getrandbits(128 if name[0] == "q" else 64)
        markers = {name: cpu[name] for name in PRESERVED} | {"sp": STACK_TOP}
        (start, *others), cpu["x0"] = places, DATA + places[0]
        number = 0
        for argument in arguments:
            if isinstance(argument, Word):
                word = int(argument)
            else:
                place = others.pop(0)
                memory[place : place + ELEMENT] = argument.to_bytes(ELEMENT, "little")
                word = DATA + place
            if isinstance(argument, Upper):
                continue
            if (number := number + 1) < 8:
                cpu[f"x{number}"] = word
            else:
                cpu.engine.mem_write(STACK_TOP + 8 * (number - 8), word.to_bytes(8, "little"))
        cpu.engine.mem_write(DATA, bytes(memory))
        cpu.engine.mem_write(STACK_TOP - FRAME, random.randbytes(FRAME))

        cpu.run(self._entry)
        assert {name: cpu[name] for name in markers} == markers, "a callee-saved register was changed"
        after = cpu.engine.mem_read(DATA, len(memory))
        memory[start : start + size] = after[start : start + size]
        assert after == memory, "memory outside the output was changed"
        return [
            int.from_bytes(after[at : at + ELEMENT], "little") for at in range(start, start + size, ELEMENT)
        ]


def load(path, name=None, flags=()):
    """Assemble and link a file. `flags` are the assembler's."""
    with TemporaryDirectory() as folder:
        assembled, linked = Path(folder, "f.o"), Path(folder, "f.so")
        TOOLCHAIN.compile(path, assembled, flags)
        link_shared([assembled], linked, ["-z", "max-page-size=4096"])
        with linked.open("rb") as file:
            elf, image = ELFFile(file), bytearray()
            for segment in elf.iter_segments("PT_LOAD"):
                image += bytes(segment["p_vaddr"] - len(image)) + segment.data()
            [symbol] = elf.get_section_by_name(".symtab").get_symbol_by_name(name or path.stem)
            return Routine(bytes(image), symbol["st_value"])


def link_program(folder, *arguments):
    """An Arm program from the system's GCC, for the tests marked `peers`."""
    run([f"{TOOLCHAIN.target}-gcc", "-O2", "-Wall", "-Werror", *arguments, "-o", folder / "program"])
    return folder / "program"


def run_under_qemu(cpu, program, *arguments):
    """The exit status and output of a program on one of `qemu-aarch64 -cpu help`."""
    command = ["qemu-aarch64", "-L", f"/usr/{TOOLCHAIN.target}", "-cpu", cpu, program, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=program.parent, check=False)
    return done.returncode, done.stdout.strip()
