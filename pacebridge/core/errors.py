"""The errors that users see. Each carries the exit status of the command that it ends."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

IN_STUDY = ContextVar("in_study", default=False)


class PacebridgeError(Exception):
    """Base of every error that pacebridge raises on purpose.

    Where they are known, `file`, `row` (such as "line 12"), `column` and `option` say what is at
    fault, and `step` names a study's step.
    """

    exit_status = 1
    step: str | None = None

    def __init__(
        self,
        message: str,
        *,
        file: str | None = None,
        row: str | None = None,
        column: str | None = None,
        option: str | None = None,
    ) -> None:
        super().__init__(message)
        self.file, self.row, self.column, self.option = file, row, column, option

    def __str__(self) -> str:
        return (f"Step {self.step}: " if self.step else "") + super().__str__()


class FitError(PacebridgeError):
    """A model has no trustworthy estimate: separation, no convergence, an error in R."""


class InputError(PacebridgeError, ValueError):
    """Bad input or usage. The message names the file, the place, the cause and the way out."""

    exit_status = 2


class RMissingError(PacebridgeError):
    """R, or an R package, is not installed."""

    exit_status = 3


def name_some(names: Iterable[object], most: int = 5) -> str:
    """Quote the first few names for a message: `'a', 'b' and 12 more`."""
    quoted = [repr(str(name)) for name in names]
    shown = ", ".join(quoted[:most])
    return shown if len(quoted) <= most else f"{shown} and {len(quoted) - most:,} more"


def opt(name: str) -> str:
    """An option for a message, as its user writes it: --time-unit, or `time_unit` in a study."""
    return f"`{name}`" if IN_STUDY.get() else f"--{name.replace('_', '-')}"


@contextmanager
def in_study(step: str | None = None) -> Iterator[None]:
    """The block's messages are for someone who wrote a study file."""
    token = IN_STUDY.set(True)
    try:
        yield
    except PacebridgeError as error:
        error.step = step or error.step
        raise
    finally:
        IN_STUDY.reset(token)
