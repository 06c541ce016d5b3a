"""`forge25519 export`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from forge25519.gen.cli.console import JsonOption, progress_bar, results

if TYPE_CHECKING:
    from forge25519.gen.export.api import Export


def export(
    project: Annotated[str, typer.Argument(metavar="s2n-bignum|aws-lc", help="Whose source tree it is.")],
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The tree's top folder.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would change; prove and write nothing.")
    ] = False,
    restore: Annotated[bool, typer.Option("--restore", help="Put the original files back.")] = False,
    kernel: Annotated[
        list[str] | None, typer.Option(help="Export only this routine; may be repeated.")
    ] = None,
    isa: Annotated[str | None, typer.Option(help="Export only for host, x86-64 or aarch64.")] = None,
    uarch: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VARIANT=MODEL",
            help="Another model for the ifma, adx, baseline, arm or arm-alt variant; may be repeated.",
        ),
    ] = None,
    windows: Annotated[
        bool, typer.Option("--windows", help="Give AWS-LC's x86 files a proved Windows x64 entry too.")
    ] = False,
    out: Annotated[Path, typer.Option(help="Folder in which tune left its plans.")] = Path("out"),
    jobs: Annotated[int | None, typer.Option(help="Processes to use; by default one a core.")] = None,
    cc: Annotated[
        str | None, typer.Option(help="Prove the ELF bytes from this compiler, not the bundled Clang's.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Put proved routines into a source tree of s2n-bignum or AWS-LC."""
    from forge25519.gen.export import api
    from forge25519.verify.errors import InputError

    pairs = [text.partition("=") for text in uarch or ()]
    if bare := [name for name, equals, _ in pairs if not equals]:
        raise InputError(f"--uarch {bare[0]} names no variant; write it as in ifma=icelake")
    if restore and (kernel or isa or uarch or windows):
        raise InputError("--restore puts every file back; leave out the options that choose code")
    with progress_bar() as progress:
        if restore:
            done = api.restore(project, directory, dry_run=dry_run)
        else:
            done = api.export(
                project,
                directory,
                kernels=kernel,
                isa=isa,
                uarch={variant: model for variant, _, model in pairs},
                out=out,
                windows=windows,
                dry_run=dry_run,
                jobs=jobs,
                cc=cc,
                progress=progress,
            )
    results.print(done.model_dump_json(indent=2) if as_json else _summary(done), soft_wrap=True)


def _summary(done: "Export") -> str:
    from forge25519.gen.export.jobs import HINTS
    from forge25519.gen.export.record import ORIGINALS

    lines = []
    for change in (each for each in done.changes if each.kept or not each.path.startswith(HINTS)):
        code = dict.fromkeys(
            f"{each.variant}: {each.model}" for each in done.symbols if each.path == change.path
        )
        is_aside = change.kept and not change.kept.startswith(ORIGINALS)
        notes = [*code, *[f"your version is kept as {change.kept}"] * bool(is_aside)]
        lines.append(f"{change.action:9} {change.path}" + f"  ({', '.join(notes)})" * bool(notes))
    if beside := Counter(each.action for each in done.changes if each.path.startswith(HINTS)):
        lines += [
            f"{action:9} {HINTS}/  ({count} files for the verifier)" for action, count in beside.items()
        ]
    lines += [f"\n{change.diff}" for change in done.changes if change.diff and done.dry_run]
    if done.left:
        lines.append(f"\nLeft as they are: {', '.join(done.left)}.")
    if done.dry_run:
        lines.append("\nThis was a dry run: nothing was proved or written.")
    elif done.symbols:
        platforms = dict.fromkeys(platform for each in done.symbols for platform in each.proved)
        lines.append(f"\nProved as assembled with this tree's headers, for: {'; '.join(platforms)}.")
        lines.append(f"The originals are in {done.directory / ORIGINALS}; --restore puts them back.")
    return "\n".join([*lines, *filter(None, [done.notice])])
