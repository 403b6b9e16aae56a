"""Notes for the user, such as rows dropped. The counterpart of R's `message()`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collected: ContextVar[list[str]] = ContextVar("notes")


def note(text: str) -> None:
    """Add a sentence to the running stage's notes. Notes reach reports, so name no participant."""
    notes = _collected.get([])
    if text not in notes:
        notes.append(text)


@contextmanager
def collect_notes() -> Iterator[list[str]]:
    """Gather what `note` is given in this thread, until the block ends."""
    notes: list[str] = []
    token = _collected.set(notes)
    try:
        yield notes
    finally:
        _collected.reset(token)
