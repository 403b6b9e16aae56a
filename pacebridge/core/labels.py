"""The words that a report prints in place of names and codes."""

from collections.abc import Iterable, Mapping

from pacebridge.core.options import Options
from pacebridge.core.result import Result

LEVELS = "level_labels"
"""Where a labelled result's provenance has them, by the label of each column."""
RESTRICTED = "restricted"
"""Where it says whether a study's `where` chose its rows."""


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


def in_label_order(levels: Iterable[str], labels: Mapping[str, str]) -> list[str]:
    """In the order of the labels, if each has one."""
    own = list(levels)
    return [one for one in labels if one in own] if set(own) <= set(labels) else own


def level_ranks(levels: Iterable[str], result: Result, column: object) -> dict[str, int]:
    """Each level's place in a report."""
    labels = result.provenance.get(LEVELS, {}).get(column, {})
    return {one: place for place, one in enumerate(in_label_order(dict.fromkeys(levels), labels))}
