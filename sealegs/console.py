"""Messages and progress, all on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column

LOG_SECONDS = 10
"""Between lines of progress, where there is no terminal to redraw."""

# Without markup, so that users' paths and names print as they are.
_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str, quiet: bool = False) -> None:
    if not quiet:
        _console.print(message)


@contextmanager
def progress(title: str, quiet: bool = False) -> Iterator[Callable[[float, str], None]]:
    """Yields a function that takes the share done, 0 to 1, and a note."""
    columns = TextColumn(title), BarColumn(8), TaskProgressColumn(), TimeRemainingColumn(compact=True)
    # In a narrow terminal the note is cut, and not the bar.
    notes = TextColumn("{task.description}", markup=False, table_column=Column(ratio=1, no_wrap=True))
    bar = Progress(*columns, notes, console=_console, expand=True)
    live = _console.is_terminal and not quiet
    task, due = bar.add_task("", total=1), 0.0

    def show(share: float, note: str) -> None:
        nonlocal due
        bar.update(task, completed=share, description=note)
        if not live and (time.monotonic() >= due or share >= 1):
            say(f"{title} {min(share, 1):4.0%}  {note}", quiet)
            due = time.monotonic() + LOG_SECONDS

    if live:
        with bar:
            yield show
    else:
        yield show
