"""Progress bars on standard error, drawn only in a terminal or a notebook."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

T = TypeVar("T")


@cache
def _display() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar while the block runs, and yield the function that advances it. Bars nest."""
    display = _display()
    watched = display.console.is_terminal or display.console.is_jupyter
    if not watched or threading.current_thread() is not threading.main_thread():
        yield lambda _: None
        return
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
