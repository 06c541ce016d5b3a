"""What a worker does for one variant of one routine: replay its plan, write its files and prove them."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from pydantic import BaseModel

from forge25519.gen.export import selectors, twins
from forge25519.gen.export.proofs import Prover, platforms
from forge25519.gen.export.sources import Body, source
from forge25519.gen.export.trees import ATT, FOLDER, PROJECTS, Declaration, Place, Tree
from forge25519.gen.export.variants import ADX, IFMA, Variant, plan_variant
from forge25519.gen.proving import check_frame
from forge25519.gen.routine import Routine
from forge25519.gen.uarch import Model
from forge25519.verify.report import Progress

HINTS = f"{FOLDER}/hints"


class Exported(BaseModel):
    """One symbol in one file. `proved` has the hash of its bytes for each platform; a dry run has none."""

    symbol: str
    path: str
    routine: str
    variant: str
    model: str
    engine: str
    features: list[str]
    proved: dict[str, str]


@dataclass(frozen=True)
class Job:
    """All the `places` take the same variant."""

    tree: Tree
    routine: Routine
    places: tuple[Place, ...]
    models: Mapping[Variant, Model]
    out: Path
    cc: str | None
    proves: bool


@dataclass(frozen=True)
class Made:
    files: dict[str, bytes]
    symbols: list[Exported]


def make(job: Job, progress: Progress) -> Made:
    tree, variant, made = job.tree, job.places[0].variant, Made({}, [])
    prover, main = Prover(tree, job.cc, progress), _body(job, variant, (), progress)
    for place in job.places:
        bodies = {variant: replace(main, declarations=place.declarations), **_ifma(job, place, progress)}
        command = _command(job, bodies)
        remarks = [
            command,
            "The HOL Light proof of this name is about other bytes, and does not cover these.",
        ]
        for folder in place.syntaxes:
            path = tree.path(folder, place.stem)
            text = source(list(bodies.values()), folder, remarks, tree.project.builds_for_windows)
            allowed = [(body, each.features) for each, body in bodies.items()]
            hashes = prover.prove(path, text, allowed) if job.proves else {}
            made.files[path] = text
            for each, body in bodies.items():
                made.symbols.extend(_exported(path, each, body, hashes))
            if tree.project.has_twins and folder != ATT:
                made.files.update(_twin_files(bodies[variant], PurePosixPath(path), folder, command))
        for body in bodies.values():
            made.files.update(_proof_files(tree, body))
    return made


def _body(job: Job, variant: Variant, declarations: tuple[Declaration, ...], progress: Progress) -> Body:
    planned = plan_variant(job.routine, variant, job.models[variant], job.out, progress)
    candidate = planned.candidate
    check_frame(candidate)
    origin = (
        f"Model: {candidate.model.name}. Engine: {candidate.lowered.engine}. Plan: {planned.plan.origin}."
    )
    return Body(candidate, declarations, origin, is_optional=variant == IFMA)


def _ifma(job: Job, place: Place, progress: Progress) -> dict[Variant, Body]:
    """The third variant, if a selector can reach it and it is more than the ADX code in another order."""
    reached = selectors.selected(job.tree) if place.variant == ADX else set()
    declarations = tuple(
        selectors.ifma_declaration(each) for each in place.declarations if each.name in reached
    )
    if not declarations:
        return {}
    body = _body(job, IFMA, declarations, progress)
    return {} if body.candidate.listing.features <= ADX.features else {IFMA: body}


def _command(job: Job, variants: Iterable[Variant]) -> str:
    project = job.tree.project
    words = [project.name, "DIR", "--kernel", job.routine.kernel.name]
    for variant in variants:
        if (model := job.models[variant].name) != variant.default_model:
            words += ["--uarch", f"{variant.name}={model}"]
    words += ["--windows"] * (project != PROJECTS[project.name])
    return f"Regenerate: forge25519 export {shlex.join(words)}"


def _exported(
    path: str, variant: Variant, body: Body, hashes: dict[str, dict[str, str]]
) -> Iterator[Exported]:
    candidate = body.candidate
    for declaration in body.declarations:
        yield Exported(
            symbol=declaration.name,
            path=path,
            routine=candidate.routine.kernel.name,
            variant=variant.name,
            model=candidate.model.name,
            engine=candidate.lowered.engine,
            features=sorted(candidate.listing.features),
            proved=hashes.get(declaration.name, {}),
        )


def _proof_files(tree: Tree, body: Body) -> dict[str, bytes]:
    """What `verify --hints` needs to prove this function again, in the objects of the tree's own build."""
    conventions = {each.convention: each.windows for each in platforms(tree, body.candidate.model.isa)}
    return {
        f"{HINTS}/{convention}/{name}": content
        for convention, windows in conventions.items()
        for name, content in body.side_files(Path(body.symbol), windows).items()
    }


def _twin_files(body: Body, path: PurePosixPath, folder: str, command: str) -> dict[str, bytes]:
    """s2n-bignum keeps the readable form of scheduled code as unopt/NAME_base.S."""
    declaration = replace(body.declarations[0], name=f"{body.symbol}_base")
    twin = replace(body, candidate=twins.unscheduled(body.candidate), declarations=(declaration,))
    remarks = [command, f"The unscheduled twin of ../{path.name}. It is an aid to proofs, and is not built."]
    stem = path.parent / "unopt" / twin.symbol
    return {
        f"{stem}.S": source([twin], folder, remarks, for_windows=True),
        f"{stem}.permutation.json": twins.permutation(body.candidate, twin.candidate),
    }
