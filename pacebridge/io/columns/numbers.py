"""Numbers as people write them: either decimal mark, grouped thousands, detection limits."""

import numpy as np
import polars as pl

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import opt
from pacebridge.core.notes import note
from pacebridge.io.columns.column import Column, blank, readings_needed, without_marks
from pacebridge.io.reading import NUMBER_GAPS, TRUTH

_BEYOND_LIMIT = r"^[<>≤≥]=?\s*"
_SPACING = r"[ '’\u00a0\u2009\u202f]"
_EITHER_WAY = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_WITH_UNIT = r"^([$£€][+-]?[0-9][0-9.,]*|[+-]?[0-9][0-9.,]* ?[%a-zµμ][a-zµμ/]*[2²]?( old)?)$"
_TIME_UNIT = r"([0-9]) ?(y|yo|yrs?|years?|mos?|months?|wks?|weeks?|days?)(?:\.| old)?$"
_UNITS = {"y": "years", "m": "months", "w": "weeks", "d": "days"}
_MOST_DOSES = 12
"""Up to this many values such as "5 mg" are levels. More are measurements with a unit."""
_MARKS = {"point": (".", ","), "comma": (",", ".")}


def read_numbers(column: Column) -> Floats:
    """A new array of finite, correctly rounded doubles, with NaN where a value is missing."""
    cells = column.cells
    if not cells.dtype.is_numeric():
        if column.is_text:
            cells = _from_text(column.tidied())
        elif cells.dtype != pl.Boolean:
            cause = f"is of type {cells.dtype.base_type()}, not a number. Give a column of numbers."
            column.refuse(cells.is_not_null(), cause)
        cells = cells.cast(pl.Float64, strict=False)
    numbers = np.array(cells.to_numpy(), dtype=np.float64)
    if (infinite := np.isinf(numbers)).any():
        column.refuse_strays(pl.Series(infinite), "is infinite.")
    return numbers


def holds_numbers(column: Column) -> bool:
    """Whether text is meant as numbers, although some cells may fail to be."""
    text = column.cells.drop_nulls()
    if text.cast(pl.Float64, strict=False).null_count() == 0:
        return True
    counts = _tidy(text).drop_nulls().rename("text").value_counts()
    limit = counts["text"].str.contains(_BEYOND_LIMIT + "[0-9.,]+$")
    values, rows = counts.filter(~limit).get_columns()
    numeric = _fits(values, "point") | _fits(values, "comma")
    if len(values) > _MOST_DOSES:
        numeric |= values.str.contains(_WITH_UNIT)
    # Distinct values count as well as rows: an assay may be "not done" in most rows, while
    # 0, 1-10 and 11+ are levels however common 0 is.
    share = int(rows.filter(numeric).sum()) / max(1, int(rows.sum()))
    kinds, strays = numeric.sum(), (~numeric).sum()
    return bool(share >= 0.9 or (share > 0.5 and kinds > strays) or kinds > 3 * strays)


def _from_text(column: Column) -> pl.Series:
    text = column.cells.cast(pl.String)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count() or not _point_is_decimal(column, text):
        numbers = _from_untidy_text(column, _tidy(text))
    return without_marks(numbers, column.reading.missing_value)


def _point_is_decimal(column: Column, text: pl.Series) -> bool:
    """The quick test that nearly every column passes."""
    pointed = text.filter(text.str.contains(".", literal=True)).head(1000)
    if column.reading.decimal == "point" or pointed.is_empty():
        return True
    return column.reading.decimal is None and not pointed.str.contains(_EITHER_WAY).all()


def _tidy(text: pl.Series) -> pl.Series:
    lower = text.str.to_lowercase()
    return blank(lower, lower.is_in(NUMBER_GAPS)).replace(TRUTH).str.replace_all("[−–]", "-")


def _from_untidy_text(column: Column, text: pl.Series) -> pl.Series:
    bare = _without_time_unit(column, text.str.replace(_BEYOND_LIMIT, ""))
    wrong = ~(_fits(bare, "point") | _fits(bare, "comma"))
    levels = _as_levels(column)
    if bare.filter(wrong).str.contains(_WITH_UNIT).all():
        column.refuse(
            wrong, f"is not a plain number.{levels} Give the column in one unit, left unwritten."
        )
    column.refuse_strays(wrong, f"is not a number.{levels}")
    mark = column.reading.decimal or _decimal_mark(column, bare)
    column.refuse(
        ~_fits(bare, mark),
        f"is not written with a decimal {mark}, as "
        + (f"{opt('decimal')} says." if column.reading.decimal else "others in the column are.")
        + " Use one decimal mark throughout.",
    )
    decimal, thousands = _MARKS[mark]
    digits = bare.str.replace_all(f"[{thousands}]|{_SPACING}", "")
    numbers = digits.str.replace(decimal, ".", literal=True).cast(pl.Float64)
    return _apply_limits(column, text, numbers)


def _as_levels(column: Column) -> str:
    is_few = column.cells.n_unique() <= min(_MOST_DOSES, len(column.cells) / 2)
    return f" If the values are categories, write factor({column.name}) in the model." * is_few


def time_unit(cells: pl.Series) -> str | None:
    """GEO's ages often read "25 years". Only among years may some cells lack the unit."""
    if cells.dtype not in (pl.String, pl.Enum):
        return None
    units = _tidy(cells.cast(pl.String)).drop_nulls().str.extract(_TIME_UNIT, 2).str.head(1)
    is_one = units.fill_null("y").n_unique() == 1 and units.count()
    return _UNITS[units.drop_nulls()[0]] if is_one else None


def _without_time_unit(column: Column, text: pl.Series) -> pl.Series:
    if not (unit := time_unit(text)):
        return text
    say = note.info if unit == "years" else note.caution
    say(f"The values of {column.name!r} were read as numbers of {unit}.")
    return text.str.replace(_TIME_UNIT, "${1}")


def _fits(text: pl.Series, mark: str) -> pl.Series:
    decimal, thousands = _MARKS[mark]
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}(([{thousands}]|{_SPACING})[0-9]{{3}})+)"
    mantissa = rf"({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return text.str.contains(rf"^[+-]?({mantissa}([eE][+-]?[0-9]+)?|inf|infinity)$")


def _marks_shown(text: pl.Series) -> list[str]:
    return readings_needed({mark: _fits(text, mark) for mark in _MARKS})


def _decimal_mark(column: Column, text: pl.Series) -> str:
    """The mark that the column shows, or else its table. 1,234 is never taken for thousands
    unless a cell such as 1,234.5 shows that the column groups them.
    """
    shown = _marks_shown(text)
    doubtful = text.str.contains(_EITHER_WAY)
    if not doubtful.any():
        return shown[0] if shown else "point"
    shown = shown or _marks_shown(column.neighbours())
    mark = shown[0] if shown else "comma" if column.decimal_commas else "point"
    grouped = text.str.contains(_MARKS[mark][1], literal=True)
    if not (grouped & ~doubtful & _fits(text, mark)).any():
        column.refuse(
            grouped & doubtful,
            "could have a decimal mark or a thousands separator. Give the decimal mark: "
            f"{opt('decimal')} point or {opt('decimal')} comma.",
        )
    return mark


def _apply_limits(column: Column, text: pl.Series, numbers: pl.Series) -> pl.Series:
    beyond = text.str.contains(_BEYOND_LIMIT)
    policy = column.reading.beyond_limit
    if not beyond.any():
        return numbers
    if policy is None:
        column.refuse(
            beyond,
            f"lies beyond a detection limit. Say how to read such values: {opt('beyond_limit')} "
            f"limit, half or missing.{_as_levels(column)}",
        )
    note.changed(
        f"Values of {column.name!r} beyond a detection limit: {beyond.sum():,}, "
        f"read by the rule {policy!r}."
    )
    if policy == "half":
        return (numbers * 0.5).zip_with(text.str.contains("^[<≤]").fill_null(False), numbers)
    return blank(numbers, beyond) if policy == "missing" else numbers
