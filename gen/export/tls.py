"""The export as a patch for the TLS experiment, which lies in a lower layer and cannot call it."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from forge25519 import bench, gen, templates, uarch_models
from forge25519.bench.cache import cached_file
from forge25519.bench.cpu import host_cpu
from forge25519.bench.tls.build import Patch
from forge25519.gen.curves.catalogue import find_routines
from forge25519.gen.export.api import export
from forge25519.gen.plan import plan_name
from forge25519.verify.report import Progress, quietly


def our_kernels(
    kernels: Sequence[str] | None = None, plans: Path = Path("out"), progress: Progress = quietly
) -> Patch:
    """What `export aws-lc` does to these routines, or to all. `plans` is the folder that `tune` wrote."""
    if kernels:
        find_routines(kernels)  # refuses an unknown name before anything is made
    into = partial(export, "aws-lc", kernels=kernels, isa="host", out=plans, progress=progress)

    def fingerprint(tree: Path) -> str:
        def write(file: Path) -> None:
            file.write_text(str([(each.path, each.sha256) for each in into(tree, dry_run=True).changes]))

        # Even a dry run replays every plan, which takes longer than a short experiment.
        choice = f"{host_cpu().architecture} {kernels}".encode()
        return cached_file("export.txt", [choice, *_inputs(plans)], write).read_text()

    return Patch(into, fingerprint)


def _inputs(plans: Path) -> Iterator[bytes]:
    """The name and content of every file that can change what is exported."""
    folders = [Path(package.__path__[0]) for package in (bench, gen, templates, uarch_models)]
    own = (path for folder in folders for path in folder.rglob("*") if "__pycache__" not in path.parts)
    for path in sorted([*own, *plans.glob(f"*/{plan_name('*')}")]):
        if path.is_file():
            yield from (bytes(path), path.read_bytes())
