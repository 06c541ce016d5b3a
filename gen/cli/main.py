"""The `forge25519` command. Command modules import their work late, so that --help is quick."""

import errno
import sys

import typer

from forge25519.gen.cli.bench import bench
from forge25519.gen.cli.build import build
from forge25519.gen.cli.calibrate import calibrate
from forge25519.gen.cli.console import messages
from forge25519.gen.cli.explain import explain
from forge25519.gen.cli.export import export
from forge25519.gen.cli.generate import generate, models
from forge25519.gen.cli.tls import tls
from forge25519.gen.cli.tune import tune
from forge25519.gen.cli.verify import EXIT_STATUS, check_semantics, verify
from forge25519.verify.errors import InputError
from forge25519.verify.report import NotProved

BAD_INPUT = 2

app = typer.Typer(
    help="Generate, tune and prove Curve25519 assembly for each CPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(generate)
app.command()(models)
app.command()(tune)
app.command()(calibrate)
app.command()(explain)
app.command()(verify)
app.command()(check_semantics)
app.command()(build)
app.command()(export)
app.command()(bench)
app.command()(tls)


def main() -> None:
    """Run one command and turn what the user can put right into a message and an exit status."""
    try:
        app()
    except InputError as error:
        messages.print(f"error: {error}")
        sys.exit(BAD_INPUT)
    except OSError as error:  # in a scratch file or on standard output, say
        place = f"{error.filename}: " if error.filename else ""
        remedy = "; free some, or set TMPDIR to another folder" if error.errno == errno.ENOSPC else ""
        messages.print(f"error: {place}{error.strerror or error}{remedy}")
        sys.exit(BAD_INPUT)
    except NotProved as error:
        messages.print(f"error: {error}")
        sys.exit(EXIT_STATUS[error.report.verdict])
