"""Progress bars on standard error, drawn only in a terminal or a notebook."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")


@cache
def _display() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )


def _is_watched() -> bool:
    """rich decides, but is not loaded for a script whose errors go to a file."""
    if threading.current_thread() is not threading.main_thread():
        return False
    is_forced = "FORCE_COLOR" in os.environ or "TTY_COMPATIBLE" in os.environ
    if not (is_forced or "IPython" in sys.modules or (sys.stderr and sys.stderr.isatty())):
        return False
    console = _display().console
    return console.is_terminal or console.is_jupyter


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar while the block runs, and yield the function that advances it. Bars nest."""
    if not _is_watched():
        yield lambda _: None
        return
    display = _display()
    task = display.add_task(label, total=total)
    display.start()
    try:
        yield lambda steps: display.advance(task, steps)
    finally:
        display.remove_task(task)
        if not display.tasks:
            display.stop()


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Iterate under a progress bar."""
    with progress(label, total) as advance:
        for item in items:
            yield item
            advance(1)
