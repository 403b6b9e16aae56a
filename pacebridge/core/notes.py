"""Notes for the user, such as rows dropped. `note()` in common.R is their twin."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Literal

Flag = Literal["singular", "aliased", "separation"]
"""What is unusual about a fit. A note of such a kind sets that flag of the result."""
Kind = Literal[Flag, "caution", "warning", "dropped", "changed", "info"]
"""A warning is R's own. What is dropped has no result; what is changed was filled or reread."""


class Note(str):
    """A sentence, and its kind. One saved in format version 1 has none."""

    kind: Kind | None = None

    @classmethod
    def of(cls, kind: Kind | None, text: str) -> "Note":
        made = cls(text)
        made.kind = kind
        return made


_collected: ContextVar[list[Note]] = ContextVar("notes")


def add_note(kind: Kind, text: str) -> None:
    """Add a sentence to the running stage's notes. Notes reach reports, so name no participant."""
    notes = _collected.get([])
    if text not in notes:
        notes.append(Note.of(kind, text))


class note:
    """`add_note` for each kind, as a logger has a method for each level: `note.dropped(text)`."""

    singular, aliased = partial(add_note, "singular"), partial(add_note, "aliased")
    separation, caution = partial(add_note, "separation"), partial(add_note, "caution")
    dropped, changed = partial(add_note, "dropped"), partial(add_note, "changed")
    info = partial(add_note, "info")


@contextmanager
def collect_notes() -> Iterator[list[Note]]:
    """Gather the notes of this thread, until the block ends."""
    notes: list[Note] = []
    token = _collected.set(notes)
    try:
        yield notes
    finally:
        _collected.reset(token)
