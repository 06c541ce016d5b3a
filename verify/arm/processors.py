"""Two places to run Arm64 code: Unicorn's Cortex-A53 on any host, and this CPU on an Arm one."""

import ctypes
import mmap
from importlib import import_module
from typing import Protocol

from forge25519.verify.errors import InputError

CODE, DATA, STACK_TOP, RETURN = 0x100_0000, 0x200_0000, 0x300_0000, 0x400_0000
PAGE = 0x1_0000
ALLOW_SIMD = 3 << 20  # in CPACR_EL1
MAX_STEPS = 10_000_000


class Processor(Protocol):
    name: str

    def call(self, entry: int, block: bytes, target: int) -> bytes:
        """Call `entry(block, target)`, both being offsets in the code, and return the block afterwards."""


class Emulator:
    """The code lies at CODE, with a page of memory at DATA and one below STACK_TOP."""

    name = "Unicorn's Cortex-A53"

    def __init__(self, code: bytes) -> None:
        try:
            unicorn = import_module("unicorn")
        except ImportError as error:
            raise InputError("running Arm code on this CPU needs an emulator; pip install unicorn") from error
        self._constants = unicorn.arm64_const
        self.engine = unicorn.Uc(unicorn.UC_ARCH_ARM64, unicorn.UC_MODE_ARM)
        self.engine.ctl_set_cpu_model(self._constants.UC_CPU_ARM64_A53)
        self.engine.mem_map(CODE, len(code) + -len(code) % PAGE, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        self.engine.mem_write(CODE, code)
        self.engine.mem_map(RETURN, PAGE, unicorn.UC_PROT_EXEC)
        for start in (DATA, STACK_TOP - PAGE):
            self.engine.mem_map(start, PAGE, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        self["cpacr_el1"] = ALLOW_SIMD

    def __getitem__(self, register: str) -> int:
        return int(self.engine.reg_read(getattr(self._constants, f"UC_ARM64_REG_{register.upper()}")))

    def __setitem__(self, register: str, value: int) -> None:
        self.engine.reg_write(getattr(self._constants, f"UC_ARM64_REG_{register.upper()}"), value)

    def run(self, entry: int) -> None:
        """Call the code at an offset, with the arguments already in place."""
        self["sp"], self["x30"] = STACK_TOP, RETURN
        self.engine.emu_start(CODE + entry, RETURN, count=MAX_STEPS)
        if self["pc"] != RETURN:
            raise RuntimeError(f"the code did not return within {MAX_STEPS:,} instructions")

    def call(self, entry: int, block: bytes, target: int) -> bytes:
        self.engine.mem_write(DATA, block)
        self["x0"], self["x1"] = DATA, CODE + target
        self.run(entry)
        return bytes(self.engine.mem_read(DATA, len(block)))


class Native:
    name = "this CPU"

    def __init__(self, code: bytes) -> None:
        self._code, self._data = mmap.mmap(-1, len(code)), mmap.mmap(-1, PAGE)
        self._code.write(code)
        self._base, self._block = (
            ctypes.addressof(ctypes.c_char.from_buffer(pages)) for pages in (self._code, self._data)
        )
        # The kernel brings the instruction cache up to date when a page becomes executable.
        protect = ctypes.CDLL(None).mprotect
        if protect(ctypes.c_void_p(self._base), ctypes.c_size_t(len(code)), mmap.PROT_READ | mmap.PROT_EXEC):
            raise InputError("this system forbids running generated code; run the check on another")

    def call(self, entry: int, block: bytes, target: int) -> bytes:
        self._data[: len(block)] = block
        function = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(self._base + entry)
        function(self._block, self._base + target)
        return self._data[: len(block)]
