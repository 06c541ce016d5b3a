"""`export`: recognise a tree, replay the plans, prove the files with its headers, and only then write."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from pydantic import BaseModel

from forge25519.bench.cpu import host_cpu
from forge25519.gen.curves.catalogue import find_routines
from forge25519.gen.export import record, selectors
from forge25519.gen.export.jobs import Exported, Job, make
from forge25519.gen.export.record import Change
from forge25519.gen.export.trees import ATT, PROJECTS, Tree, recognise
from forge25519.gen.export.variants import choose_models
from forge25519.gen.files import check_writable, locked
from forge25519.gen.pipeline import JOBS_PER_MODEL
from forge25519.gen.workers import workers
from forge25519.verify.errors import InputError, unknown
from forge25519.verify.report import Progress, quietly
from forge25519.verify.toolchain import TARGETS

NOTICE = (
    "s2n-bignum's HOL Light proofs are tied to the bytes of the original files, and do not hold for these. "
    "forge25519's own proofs do not replace them."
)


class Export(BaseModel):
    """What an export did, or would do. `left` are the tree's 25519 routines that stay as they are."""

    project: str
    directory: Path
    dry_run: bool
    changes: list[Change]
    symbols: list[Exported] = []
    left: list[str] = []
    notice: str | None = None


def export(
    project: str,
    directory: Path,
    *,
    kernels: Sequence[str] | None = None,
    isa: str | None = None,
    uarch: Mapping[str, str] | None = None,
    out: Path = Path("out"),
    windows: bool = False,
    dry_run: bool = False,
    jobs: int | None = None,
    cc: str | None = None,
    progress: Progress = quietly,
) -> Export:
    """Replace the 25519 routines of "s2n-bignum" or "aws-lc", whose top folder is `directory`, with ours.

    `kernels` narrows the routines, and `isa` ("x86-64", "aarch64" or "host") the architectures. `uarch` gives
    variants other models, as in {"ifma": "icelake"}, and plans that `tune` left under `out` come first.
    `cc` assembles the ELF objects that are proved, and so implies one `isa`, by default the host's.
    `windows` gives AWS-LC's x86 files a Windows entry, which s2n-bignum's always have.
    A dry run proves and writes nothing. Raises InputError for bad input and NotProved if a check fails;
    either way the tree is unchanged.
    """
    isas = _isas(isa or ("host" if cc else "all"), cc)
    tree = _tree(project, directory, isas)
    if windows:
        tree = replace(tree, project=replace(tree.project, builds_for_windows=True))
    selectors.selected(tree)
    record.load_record(directory)
    if not dry_run:
        check_writable(directory, "DIR")
    models = choose_models(uarch or {})
    routines = sorted(find_routines(kernels), key=lambda routine: not routine.top_level)  # the longest first
    work = [
        Job(tree, routine, tuple(places), models, out, cc, proves=not dry_run)
        for routine in routines
        for each in isas
        for _, places in groupby(tree.places(routine, each), key=lambda place: place.variant)
    ]
    taken = {job.routine.kernel.name for job in work}
    if kernels and (idle := [each.kernel.name for each in routines if each.kernel.name not in taken]):
        raise InputError(f"{tree.project.name} does not build {', '.join(idle)}; leave that out of --kernel")
    with workers(jobs, most=JOBS_PER_MODEL) as pool:
        made = [result for _, result in sorted(pool.run(make, work, progress), key=lambda pair: pair[0])]

    # By name, so that an AT&T file is newer than the Intel one from which `make` would derive it.
    files = dict(sorted(item for result in made for item in result.files.items()))
    symbols = sorted((each for result in made for each in result.symbols), key=lambda each: each.path)
    with locked(directory):
        changes = record.write(tree, files | _selectors(tree, files), symbols, dry_run)
        ours = {*files, *record.load_record(directory).files}
    folders = {each: tree.project.syntaxes[each][0] for each in isas}
    left = {s for each in isas for s in tree.stems(each) if tree.path(folders[each], s) not in ours}
    return Export(
        project=tree.project.name,
        directory=directory,
        dry_run=dry_run,
        changes=changes,
        symbols=symbols,
        left=sorted(left),
        notice=NOTICE,
    )


def restore(project: str, directory: Path, *, dry_run: bool = False) -> Export:
    """Undo every export into a tree. Raises InputError if there has been none, or an original is gone."""
    tree = _tree(project, directory, ())
    with locked(directory):
        changes = record.undo(tree, dry_run)
    return Export(project=tree.project.name, directory=directory, dry_run=dry_run, changes=changes)


def _tree(project: str, directory: Path, isas: Sequence[str]) -> Tree:
    if project.lower() not in PROJECTS:
        raise InputError(unknown("project", project, PROJECTS))
    return recognise(PROJECTS[project.lower()], directory, isas)


def _isas(name: str, cc: str | None) -> list[str]:
    known = {isa: [isa] for isa in TARGETS} | {"host": [host_cpu().architecture], "all": list(TARGETS)}
    if name.lower() not in known or not TARGETS.keys() >= set(known[name.lower()]):
        raise InputError(unknown("isa", name, known))
    if cc and len(known[name.lower()]) > 1:
        raise InputError("--cc assembles for one architecture; name it with --isa")
    return known[name.lower()]


def _selectors(tree: Tree, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """AWS-LC's header, reaching the IFMA variants that the tree will hold: these and any from before."""
    if (header := tree.project.selectors) is None:
        return {}
    paths = (tree.path(ATT, stem) for stem in tree.stems("x86-64"))
    code = "".join(files[path].decode() if path in files else tree.read(path) for path in paths)
    reached = (
        tree.declarations[name] for name in sorted(selectors.selected(tree) & tree.declarations.keys())
    )
    present = [each for each in reached if f"S2N_BN_SYMBOL({selectors.ifma_declaration(each).name}):" in code]
    return {header: selectors.with_edits(tree.read(header), present).encode(errors="surrogateescape")}
