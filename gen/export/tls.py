"""The export as a patch for the TLS experiment, which lies in a lower layer and cannot call it."""

from collections.abc import Sequence
from functools import partial

from forge25519.bench.tls.build import Patch
from forge25519.gen.export.api import export
from forge25519.gen.pipeline import quietly
from forge25519.verify.report import Progress


def our_kernels(kernels: Sequence[str] | None = None, progress: Progress = quietly) -> Patch:
    """What `export aws-lc` does for this architecture: to these routines, or to all."""
    into = partial(export, "aws-lc", kernels=kernels, isa="host")
    return Patch(
        apply=partial(into, progress=progress),
        fingerprint=lambda tree: str([(each.path, each.sha256) for each in into(tree, dry_run=True).changes]),
    )
