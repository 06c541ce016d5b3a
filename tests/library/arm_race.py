"""llvm-mca's cycles for one whole call of each routine that AWS-LC uses, ours and s2n-bignum's, on Arm64.

PYTHONPATH=tests python tests/library/arm_race.py MODEL [SYMBOL]...
"""

import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from arm_steps import Program
from arm_support import TOOLCHAIN
from gen_support import ROOT

from forge25519.bench import peers
from forge25519.bench.cases import Case, Layout, Output
from forge25519.verify.toolchain import run

SYMBOLS = (
    *("curve25519_x25519", "curve25519_x25519base", "edwards25519_scalarmulbase"),
    *("edwards25519_scalarmuldouble", "edwards25519_decode", "edwards25519_encode"),
    *("bignum_mod_n25519", "bignum_madd_n25519", "bignum_neg_p25519"),
)


def straight(mnemonic, operands):
    """llvm-mca follows no branch, and would charge a call 100 cycles."""
    if mnemonic in ("bl", "ret"):
        return "b ."
    has_label = re.fullmatch(r"b|b\..*|[ct]bn?z|adrp?", mnemonic)
    return f"{mnemonic} {re.sub(r'#0x[0-9a-f]+$', '.', operands) if has_label else operands}"


def cycles(core, symbol, source, flags=()):
    """All of these take constant time, so zeros serve as inputs."""
    layout = Layout([Case((Output(64), 8 if symbol == "bignum_mod_n25519" else bytes(64), *[bytes(64)] * 2))])
    with TemporaryDirectory() as folder:
        TOOLCHAIN.compile(source, compiled := Path(folder, "code.o"), flags)
        (program := Program(compiled)).call(symbol, layout.rows[0], layout.memory)
        (trace := Path(folder, "trace.s")).write_text(
            "\n".join(straight(*each) for each in program.executed())
        )
        options = "-mtriple=aarch64", f"-mcpu={core}", "-iterations=1", "-all-views=0", "-summary-view"
        return int(re.search(r"Total Cycles:\s+(\d+)", run(["llvm-mca-22", *options, trace]))[1])


if __name__ == "__main__":
    core, *symbols = sys.argv[1:]
    for symbol in symbols or SYMBOLS:
        ours = cycles(core, symbol, ROOT / "out" / core / f"{symbol}.S")
        names = [name for name in (symbol, f"{symbol}_alt") if peers.has_s2n_bignum(name, "aarch64")]
        theirs = min(cycles(core, name, *peers.s2n_bignum_source(name, "arm")) for name in names)
        print(f"{symbol}: {ours:,} against {theirs:,}, a speed of {theirs / ours:.2f}", flush=True)
