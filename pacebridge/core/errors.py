"""The errors that users see. Each carries the exit status of the command that it ends."""

from collections.abc import Iterable


class PacebridgeError(Exception):
    """Base of every error that pacebridge raises on purpose."""

    exit_status = 1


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
