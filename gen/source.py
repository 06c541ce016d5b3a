"""Loads a user's formulas from a Python file, as routines that every command takes."""

import linecache
import runpy
import sys
import traceback
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from forge25519.gen.curves.catalogue import BATCHES, ROUTINES, find_routines
from forge25519.gen.dsl import Kernel
from forge25519.gen.dsl.graph import Op
from forge25519.gen.dsl.kernel import ResultError, scopes_of
from forge25519.gen.dsl.modular import ModularKernel
from forge25519.gen.files import MAX_BYTES
from forge25519.gen.lower.packing import can_pack
from forge25519.gen.placement import Abreast
from forge25519.gen.routine import Formula, Routine
from forge25519.gen.symbols import name_apart, objection, respell_arguments
from forge25519.verify.contracts import KNOWN
from forge25519.verify.errors import InputError, unknown


@dataclass(frozen=True)
class UserRoutine(Routine):
    """A routine whose specification is its own formula. `source` is the name of the file that it is in."""

    source: str | None = None


def load_routines(kernels: Sequence[str] | None, source: Path | None = None) -> list[Routine]:
    """The named routines, or all: those of the Python file `source`, or with no file the built-in ones.

    The file is run as Python. Raises InputError, with the line, for any mistake in it.
    """
    if source is None:
        return find_routines(kernels)
    defined = _kernels(_run(source))
    if not defined:
        raise InputError(f"{source} defines no kernel; put @kernel above a function (see docs/dsl.md)")
    known = {name.lower(): name for name in defined} | {name: name for name in defined}
    wanted = set()
    for name in kernels or defined:
        if (symbol := known.get(name) or known.get(name.lower())) is None:
            raise InputError(f"{source}: {unknown('kernel', name, defined)}")
        wanted.add(symbol)
    return [routine_for(replace(defined[name], name=name), source) for name in defined if name in wanted]


def routine_for(kernel: Kernel, source: Path | None = None) -> UserRoutine:
    """The routine for one formula. Its values are renamed where C or the specification needs that."""
    if isinstance(kernel, ModularKernel):
        raise InputError(f"{kernel.name} works modulo {kernel.modulus_name}; your own kernels work modulo p")
    if reason := objection(kernel.name, {*ROUTINES, *BATCHES, *KNOWN}):
        code = getattr(kernel.formula, "__code__", None)
        place = f"{code.co_filename}:{code.co_firstlineno}: " if code else ""
        example = "fe_formula" if objection(f"fe_{kernel.name}", ()) else f"fe_{kernel.name}"
        raise InputError(f"{place}the name {kernel.name!r} {reason}; rename the kernel, say to {example}")

    kernel = respell_arguments(kernel)
    output, nodes = name_apart(kernel, "out"), chain(*scopes_of(kernel.nodes))
    # Clearing the stack costs little beside a loop or an inversion, as with the built-in routines.
    is_long = any(node.op in (Op.LOOP, Op.INVERT) for node in nodes)
    formulas = {"as written": Formula(kernel)}
    if kernel.items == 1 and can_pack(kernel):
        formulas["abreast"] = Formula(kernel, Abreast())
    return UserRoutine(
        formulas,
        output,
        is_long,
        specified=True,
        source=source.name if source else None,
    )


def _run(source: Path) -> dict[str, object]:
    """The file's globals. What it prints goes to standard error, and it can import its neighbours."""
    try:
        with source.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror}; check the path") from error
    if len(text) > MAX_BYTES:
        raise InputError(f"{source} is larger than the limit of {MAX_BYTES // 2**20} MiB; split it")
    if b"\0" in text:
        raise InputError(f"{source} is not UTF-8 text; save it as UTF-8")
    sys.path.insert(0, folder := str(source.absolute().parent))
    try:
        with redirect_stdout(sys.stderr):
            return runpy.run_path(str(source))
    except (Exception, SystemExit) as error:
        raise InputError(_describe(error, source)) from error
    finally:
        sys.path.remove(folder)


def _describe(error: BaseException, source: Path) -> str:
    """The error as a compiler would put it, at the innermost line in the file or one beside it."""
    if isinstance(error, SyntaxError):
        file, number, line, message = error.filename or source, error.lineno, error.text, error.msg
    else:
        frames = [each for each in traceback.extract_tb(error.__traceback__) if Path(each.filename).is_file()]
        own = [each for each in frames if Path(each.filename).absolute().parent == source.absolute().parent]
        file, number, line = (own[-1].filename, own[-1].lineno, own[-1].line) if own else (source, 1, "")
        if isinstance(error, ResultError) and error.place and error.place[0] == file:
            number = error.place[1]
            line = linecache.getline(str(file), number or 1)
        plain = type(error) in (TypeError, ResultError, ValueError, IndexError, NameError) and str(error)
        message = plain or traceback.format_exception_only(error)[-1].strip()
    return f"{file}:{number or 1}: {message}\n    {(line or '').strip()[:200]}".rstrip()


def _kernels(variables: dict[str, object]) -> dict[str, Kernel]:
    """Each public kernel under the name of its variable, less aliases and imported built-in ones."""
    found = {name: each for name, each in variables.items() if isinstance(each, Kernel)}
    seen = {id(formula.kernel) for each in ROUTINES.traced.values() for formula in each.formulas.values()}
    kernels = {}
    for name, kernel in found.items():
        if id(kernel) not in seen and not name.startswith("_"):
            seen.add(id(kernel))
            kernels[name] = kernel
    return kernels
