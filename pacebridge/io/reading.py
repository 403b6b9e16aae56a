"""How tables and matrices are read: separators, words for missing, and the options."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator

from pacebridge.core.options import Names, Options, Private, PythonOnly

SEPARATORS = "\t;,| "
GAP_WORDS = ("", ".", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "null", "NULL")
"""Among labels, letter case counts: Na is sodium."""
NUMBER_GAPS = sorted({*map(str.lower, GAP_WORDS), "n.a."})
"""Among numbers it does not, so these are compared with the cell in lower case."""
TRUTH = {"true": "1", "false": "0"}


class TableReading(Options):
    """How to read a table. An ordinary file needs none of these."""

    encoding: Annotated[str | None, PythonOnly] = None
    """Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
    UTF-16 or Windows-1252."""
    decimal: Annotated[Literal["point", "comma"] | None, PythonOnly] = None
    """The decimal mark, where 1,234 could be read in two ways."""
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, PythonOnly] = None
    """The order of day, month and year, where 03/04/2015 could be read in two ways."""
    latest_year: Annotated[int | None, Field(ge=1900, le=2200), PythonOnly] = None
    """The latest year that a two-digit year can mean; this year by default."""
    worksheet: Annotated[str | None, PythonOnly] = None
    """The sheet to read from a workbook that has several."""
    missing_value: Annotated[Names, PythonOnly, Private] = ()
    """A further word or code that means missing, such as -999; for one column, died=9."""
    beyond_limit: Annotated[Literal["limit", "half", "missing"] | None, PythonOnly] = None
    """Read a value such as <0.2 as the limit, as half of a lower limit, or as missing."""
    letter_case: Annotated[Literal["keep", "ignore"] | None, PythonOnly] = None
    """Whether labels and IDs that differ only in letter case are different (keep) or the same."""

    def for_column(self, is_named: Callable[[str], bool]) -> Self:
        """With the missing values that are written COLUMN=VALUE for this column."""
        if not self.missing_value:
            return self
        pairs = (word.rpartition("=") for word in self.missing_value)
        own = [value.strip() for column, _, value in pairs if column and is_named(column)]
        return self.model_copy(update={"missing_value": (*self.missing_value, *own)})

    def gap_codes(self) -> list[float]:
        """The missing values that are numbers, which also match when written -999.0."""
        codes = []
        for word in self.missing_value:
            with suppress(ValueError):
                codes.append(float(word))
        return codes

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError("name a text encoding, such as utf-8, cp1250 or shift_jis") from None
        return encoding
