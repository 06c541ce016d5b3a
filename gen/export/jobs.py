"""What a worker does for one variant of one routine: replay its plan, write its files and prove them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from pydantic import BaseModel

from forge25519.gen.curves.catalogue import Routine
from forge25519.gen.export import selectors, twins
from forge25519.gen.export.proofs import Prover
from forge25519.gen.export.sources import Body, source
from forge25519.gen.export.trees import ATT, Declaration, Place, Tree
from forge25519.gen.export.variants import ADX, IFMA, Variant, plan_variant
from forge25519.gen.pipeline import check_frame
from forge25519.gen.uarch import Model
from forge25519.verify.report import Progress


class Exported(BaseModel):
    """One symbol in one file. `proved` has the hash of its bytes for each platform; a dry run has none."""

    symbol: str
    path: str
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
    command = f"Regenerate: forge25519 export {tree.project.name} DIR --kernel {job.routine.kernel.name}"
    remarks = [command, "The HOL Light proof of this name is about other bytes, and does not cover these."]
    for place in job.places:
        bodies = {variant: replace(main, declarations=place.declarations), **_ifma(job, place, progress)}
        for folder in place.syntaxes:
            path = tree.path(folder, place.stem)
            text = made.files[path] = source(list(bodies.values()), folder, remarks)
            allowed = [(body, each.features) for each, body in bodies.items()]
            hashes = prover.prove(path, text, allowed) if job.proves else {}
            made.symbols.extend(
                Exported(
                    symbol=declaration.name,
                    path=path,
                    variant=each.name,
                    model=body.candidate.model.name,
                    engine=body.candidate.lowered.engine,
                    features=sorted(body.candidate.listing.features),
                    proved=hashes.get(declaration.name, {}),
                )
                for each, body in bodies.items()
                for declaration in body.declarations
            )
            if tree.project.has_twins and folder != ATT:
                made.files.update(_twin_files(bodies[variant], PurePosixPath(path), folder, command))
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


def _twin_files(body: Body, path: PurePosixPath, folder: str, command: str) -> dict[str, bytes]:
    twin = replace(body, candidate=twins.unscheduled(body.candidate))
    remarks = [command, f"The unscheduled twin of ../{path.name}: an aid to proofs, not part of the library."]
    stem = path.parent / "unopt" / path.stem
    return {
        f"{stem}.S": source([twin], folder, remarks),
        f"{stem}.permutation.json": twins.permutation(body.candidate, twin.candidate),
    }
