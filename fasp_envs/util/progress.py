"""Progress bars, which go to standard error and only to a terminal."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

type Report = Callable[..., None]  # (done, total), and perhaps a note

_display: ContextVar[Any] = ContextVar("display", default=None)


@contextlib.contextmanager
def progress(description: str) -> Iterator[Report]:
    """Yields `report(done, total, note="")`. Work within other work gets a line beneath that one's."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda *figures: None
        return
    with contextlib.ExitStack() as stack:
        if (display := _display.get()) is None:
            display = stack.enter_context(_new_display())
            stack.callback(_display.reset, _display.set(display))
        task = display.add_task("".join(filter(str.isprintable, description)), total=None, note="")
        stack.callback(display.remove_task, task)
        yield lambda done, total, note="": display.update(task, completed=done, total=total, note=note)


def _new_display() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    text, note = (TextColumn(field, markup=False) for field in ("{task.description}", "{task.fields[note]}"))
    columns = text, BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), note
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
