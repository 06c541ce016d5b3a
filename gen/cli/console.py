"""What the commands share: results go to standard output, progress to standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
from rich.console import Console

results = Console(markup=False, highlight=False, emoji=False)
messages = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)

JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
CcOption = Annotated[str | None, typer.Option(help="C compiler to use in place of the bundled Clang.")]


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Yield `report(what, fraction done)`: a bar on a terminal, a line for each new `what` in a log."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    live = messages.is_terminal
    with Progress(*columns, TimeElapsedColumn(), console=messages, transient=True, disable=not live) as bar:
        task = bar.add_task("", total=1.0)

        def report(what: str, done: float) -> None:
            if not live and what != bar.tasks[0].description:
                messages.print(what)
            bar.update(task, description=what, completed=done)

        yield report
