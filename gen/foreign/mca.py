"""A second opinion on a loop, from llvm-mca."""

import json
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from forge25519.gen.isa import Isa
from forge25519.verify.errors import InputError
from forge25519.verify.toolchain import run

ROUNDS = 100


def mca_cycles(command: str, instructions: Iterable[str], isa: Isa) -> float:
    """llvm-mca's cycles for each round. `command` names it and its CPU: "llvm-mca-22 -mcpu=neoverse-n1"."""
    with TemporaryDirectory(prefix="forge25519-") as scratch:
        path = Path(scratch, "round.s")
        # Intel syntax has no jump to a bare number, and where a jump leads does not matter here.
        lines = (re.sub(r"^(j[a-z]+) .*", r"\1 elsewhere", line) for line in (isa.preamble, *instructions))
        path.write_text("".join(f"{line}\n" for line in lines))
        options = f"-mtriple={isa.target}", f"-iterations={ROUNDS}", "-json", "-all-views=0", "-summary-view"
        try:
            tool, *flags = shlex.split(command)
            report = json.loads(run([tool, *flags, *options, path]))
            return float(report["CodeRegions"][0]["SummaryView"]["TotalCycles"]) / ROUNDS
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(
                f"{command!r} gave no llvm-mca report; give --mca a command such as 'llvm-mca -mcpu=skylake'"
            ) from error
