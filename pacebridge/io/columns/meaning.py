"""What a column means in a model. Only what a person typed is interpreted."""

import re

import polars as pl

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import name_some, opt
from pacebridge.core.notes import note
from pacebridge.io.columns.ages import is_named_age
from pacebridge.io.columns.column import Column, as_text
from pacebridge.io.columns.dates import read_dates, share_of_dates
from pacebridge.io.columns.labels import read_labels, refuse_rounded
from pacebridge.io.columns.numbers import holds_numbers, read_numbers, time_unit
from pacebridge.io.reading import TRUTH

_CELL_ERRORS = ["#NULL!", "#VALUE!", "#REF!", "#DIV/0!", "#NUM!", "#NAME?"]
_NAMED_AS_ID = re.compile(r"(?i:sentrix|barcode|slide|chip|(\b|_)id$)|[a-z]I[Dd]$")


def read_typed(column: Column, as_number: bool = False) -> pl.Series | Floats:
    """Numbers, logicals, dates, text or a factor."""
    cells, labels = column.cells, column.declared.labels
    if cells.dtype.is_numeric() and not column.is_coded:
        if met := [f"{as_text(code)} ({labels[code]})" for code in labels if (cells == code).any()]:
            _caution(f"Some values of {column.name!r} have no label, so all are numbers", met)
        return read_numbers(column)
    if cells.dtype == pl.Boolean:
        return cells
    if per_year := column.declared.periods:
        when = cells.dt
        within = (
            (when.ordinal_day() - 1) // 7
            if per_year == 52
            else (when.month() - 1) // (12 // per_year)
        )
        return (per_year * (when.year() - 1960) + within).cast(pl.Float64)
    if cells.dtype in (pl.Date, pl.Datetime):
        return read_dates(column)
    if cells.dtype == pl.String and not column.is_words:
        return _from_text(column, as_number)
    return read_labels(column)


def _from_text(column: Column, as_number: bool) -> pl.Series | Floats:
    tidy = column.tidied()
    words = tidy.cells.drop_nulls().unique().str.to_lowercase()
    if column.interpreted and len(words) and words.is_in(list(TRUTH)).all():
        return tidy.cells.str.to_lowercase() == "true"
    is_time = time_unit(words) and words.str.contains("^[0-9.,]+ ?[a-z. ]*$").all()
    is_quantity = is_time and (as_number or is_named_age(column.name))
    if not column.is_coded and (is_quantity or holds_numbers(tidy)):
        if _NAMED_AS_ID.search(column.name):
            refuse_rounded(column)
        if column.interpreted or words.is_empty():
            return read_numbers(column)
        if not as_number:
            note.caution(
                f"{column.name!r} is stored as text, so it is a factor, and not a quantity."
            )
    elif is_time and column.interpreted:
        note.info(f"The few times in {column.name!r} are levels. For a slope, use as.numeric().")
    elif column.interpreted and share_of_dates(tidy) > 0.5:
        return read_dates(tidy)
    if column.interpreted and (errors := tidy.cells.is_in(_CELL_ERRORS)).any():
        column.refuse_strays(errors, "is a spreadsheet's error, and no label.")
    if len(kept := column.cells.filter(tidy.cells.is_null()).drop_nulls().unique().sort()):
        _caution(f"{column.name!r} is stored as text, so each value is a level", kept.to_list())
    return read_labels(column)


def _caution(rule: str, values: list[str]) -> None:
    advice = f"If one means missing, give it to {opt('missing_value')}."
    note.caution(f"{rule}, even {name_some(values)}. {advice}")
