"""A stage's line in the index, light enough for `--help` to read without importing numpy."""

from typing import NamedTuple


class Listing(NamedTuple):
    """Where to find a stage, and what it is called."""

    command: str
    function: str
    module: str
    """The module whose `STAGE` is the record."""
    purpose: str
