"""Dates as people write them. The order of day and month is shown by the table, never guessed."""

from datetime import date

import pandas as pd
import polars as pl

from pacebridge.core.errors import opt
from pacebridge.core.notes import note
from pacebridge.io.columns.column import Column, readings_needed

_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<first>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+"
    r"(?<second>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(?<third>[0-9]{1,4})"
    r"(?:(?:t|:|,? +)(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])"
    r"(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))? ?(?<half>am|pm)?"
    r" ?(?:z|utc|gmt|(?<sign>[+-])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?$"
)
_COMPACT = r"^((?:19|20)[0-9]{2})(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])$"
_ORDERS = ("dmy", "mdy")
_MOMENT = pl.Datetime("us")


def share_of_dates(column: Column) -> float:
    """Of the column's first values, those that are dates in some order."""
    if column.cells.dtype in (pl.Date, pl.Datetime):
        return 1
    if not (column.is_text or column.cells.dtype.is_numeric()):
        return 0
    text = _text(column.cells.drop_nulls().head(1000))
    if not _separated(text).str.contains(_DATE).any():
        return 0
    day_first, month_first = _fits(text).values()
    return int((day_first | month_first).sum()) / len(text)


def read_dates(column: Column) -> pl.Series:
    """Moments without a time zone (UTC, where one was given), with nulls where missing."""
    cells = column.cells
    moments = cells.cast(_MOMENT) if cells.dtype in (pl.Date, pl.Datetime) else _from_text(column)
    # Databases write 9999-12-31 for "no end", and 0001-01-01 for "unknown".
    column.refuse_strays(~moments.dt.year().is_between(1700, 2200), "is no date of a study.")
    return moments


def _from_text(column: Column) -> pl.Series:
    cells = column.cells
    text = _text(cells)
    distinct = text.drop_nulls().unique(maintain_order=True)
    parts = _parts(distinct)
    latest_year = column.reading.latest_year or date.today().year

    def read(order: str) -> pl.Series:
        moments = _moments(parts, order, latest_year)
        return text.replace_strict(distinct, moments, default=None).cast(_MOMENT)

    if order := column.reading.date_order:
        moments, kind = read(order), f"in the order {order}"
    else:
        moments = _settle_order(column, {order: read(order) for order in _ORDERS})
        kind = "such as 2015-04-03"
    column.refuse_strays(moments.is_null() & cells.is_not_null(), f"is not a date {kind}.")
    if parts.select(_short_year().any()).item():
        note.info(
            f"Two-digit years in {column.name!r} were read as {latest_year - 99} to "
            f"{latest_year}; {opt('latest_year')} changes that."
        )
    return moments


def _settle_order(column: Column, readings: dict[str, pl.Series]) -> pl.Series:
    """The order that the column shows, or else its table."""
    fits = {order: moments.is_not_null() for order, moments in readings.items()}
    if len(shown := readings_needed(fits)) > 1:
        cause = f"is not in the order {shown[0]}, as others in the column are. Use one throughout."
        column.refuse(fits[shown[1]] & ~fits[shown[0]], cause)
    if not shown and (doubtful := readings["dmy"] != readings["mdy"]).any():
        shown = readings_needed(_fits(column.neighbours()))
        if len(shown) != 1:
            advice = f"Give {opt('date_order')} dmy or {opt('date_order')} mdy."
            column.refuse(doubtful, f"could have the day or the month first. {advice}")
    return readings[shown[0] if shown else "dmy"]


def _fits(text: pl.Series) -> dict[str, pl.Series]:
    parts = _parts(text)
    return {order: _moments(parts, order, 2000).is_not_null() for order in _ORDERS}


def _text(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.strip_suffix(".0")


def _separated(text: pl.Series) -> pl.Series:
    """Put separators into 20150403, and into the 03APR2015 of SAS and Stata."""
    lower = text.str.to_lowercase().str.replace(_COMPACT, "${1}-${2}-${3}")
    return lower.str.replace(r"^([0-9]{1,2})([a-z]{3})([0-9]{2})", "${1}-${2}-${3}")


def _parts(text: pl.Series) -> pl.DataFrame:
    return _separated(text).str.extract_groups(_DATE).struct.unnest()


def _short_year() -> pl.Expr:
    first, third = (pl.col(part).str.len_bytes() <= 2 for part in ("first", "third"))
    return (first | _is_word("first")) & third


def _is_word(part: str) -> pl.Expr:
    return pl.col(part).str.contains("^[a-z]")


def _moments(parts: pl.DataFrame, order: str, latest_year: int) -> pl.Series:
    """Null where the parts make no date. A full year or a month's name overrides `order`."""
    first, second, third = pl.col("first"), pl.col("second"), pl.col("third")
    year_first = first.str.contains("^[0-9]{4}$") | (_short_year() & pl.lit(order == "ymd"))
    month_first = _is_word("first") | (~_is_word("second") & ~year_first & pl.lit(order == "mdy"))
    year_text = pl.when(year_first).then(first).otherwise(third)
    month = pl.when(month_first).then(first).otherwise(second)
    day = pl.when(year_first).then(third).when(month_first).then(second).otherwise(first)
    written = year_text.cast(pl.Int32, strict=False)
    year = (
        pl.when(year_text.str.len_bytes() == 2)
        .then(latest_year - (latest_year - written) % 100)
        .when(year_text.str.len_bytes() == 4, year_first | pl.lit(order != "ymd"))
        .then(written)
    )
    joined = pl.format("{}-{}-{}", year, month.replace("sept", "sep"), day)
    midnight = pl.coalesce(joined.str.to_date(f"%Y-%{kind}-%d", strict=False) for kind in "mB")
    return parts.select(midnight.cast(_MOMENT) + _time_of_day()).to_series()


def _time_of_day() -> pl.Expr:
    hour, minute, seconds, zone_hour, zone_minute = (
        pl.col(part).cast(pl.Float64).fill_null(0)
        for part in ("hour", "minute", "seconds", "zone_hour", "zone_minute")
    )
    half = pl.col("half")
    hour = pl.when(half.is_not_null()).then(hour % 12 + 12 * (half == "pm")).otherwise(hour)
    zone = (60 * zone_hour + zone_minute) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    total = 60 * (60 * hour + minute - zone) + seconds
    return pl.when(hour <= 24).then((1e6 * total).round().cast(pl.Int64).cast(pl.Duration("us")))


def is_dates(values: pd.Series) -> bool:
    return values.dtype.kind == "M"
