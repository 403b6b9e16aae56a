"""The words that a report prints in place of names and codes."""

from pacebridge.core.options import Options
from pacebridge.core.result import Result

LEVELS = "level_labels"
"""Where a labelled result's provenance has them, by the label of each column."""


class Labels(Options):
    """A study file's `[labels]`. They change no result."""

    columns: dict[str, str] = {}  # noqa: RUF012 (pydantic copies defaults)
    levels: dict[str, dict[str, str]] = {}  # noqa: RUF012
    covariate_sets: dict[str, str] = {}  # noqa: RUF012
    cohorts: dict[str, str] = {}  # noqa: RUF012
    steps: dict[str, str] = {}  # noqa: RUF012


def level_label(level: object, result: Result, column: object) -> str:
    """A level of the column that the result calls `column`."""
    return str(result.provenance.get(LEVELS, {}).get(column, {}).get(str(level), level))
