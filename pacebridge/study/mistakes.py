"""Gathers the mistakes in a study file, so that one run reports them all."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

from pacebridge.core.errors import InputError, in_study, name_some


class Mistakes:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._lines: list[str] = []

    def __len__(self) -> int:
        return len(self._lines)

    def add(self, place: str, message: str) -> None:
        self._lines += [f"{place}: {line}" for line in message.splitlines()]

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        """Record the block's refusal, and carry on after the block."""
        try:
            with in_study():
                yield
        except InputError as error:
            self.add(place, str(error))

    def refuse(self) -> None:
        lines = list(dict.fromkeys(self._lines))
        if lines:
            count = "a mistake" if len(lines) == 1 else f"{len(lines)} mistakes"
            heading = f"{self._file} has {count}, so nothing was run."
            raise InputError("\n  ".join([heading, *lines]))


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    names = list(known)
    near = get_close_matches(name, names, n=1)
    choices = f"Choose from {name_some(names, 20)}." if names else "The file has none."
    return InputError(
        f"There is no {kind} {name!r}. " + (f"Did you mean {near[0]!r}?" if near else choices)
    )
