"""A stage's line in the index, light enough for `--help` to read without importing numpy."""

from typing import NamedTuple


class Listing(NamedTuple):
    """What a stage is called. Command `a-b` has its `STAGE` in its package's module `a_b`."""

    command: str
    function: str
    purpose: str
