"""Numbers as people write them: either decimal mark, grouped thousands, detection limits."""

import polars as pl

from pacebridge.core.notes import note
from pacebridge.io.column import TRUTH, Column, blank

_GAPS = ["na", "n/a", "n.a.", "nan", "none", "null"]
_BEYOND_LIMIT = r"^[<>≤≥]=?\s*"
_SPACING = r"[ '’\u00a0\u2009\u202f]"
_EITHER_WAY = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_MARKS = {"point": (".", ","), "comma": (",", ".")}


def read_numbers(column: Column) -> pl.Series:
    """Finite, correctly rounded doubles, with nulls for gaps."""
    cells = column.cells
    if column.is_text:
        numbers = _from_text(column)
    elif cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        numbers = cells.cast(pl.Float64)
    else:
        column.refuse(
            cells.is_not_null(),
            f"is of type {cells.dtype.base_type()}, not a number. Give a column of numbers.",
        )
        numbers = pl.Series([None] * len(cells), dtype=pl.Float64)
    column.refuse(numbers.is_infinite(), "is infinite. Correct it, or leave the cell empty.")
    return numbers.fill_nan(None)


def holds_numbers(column: Column) -> bool:
    """Whether the column is meant as numbers, although some cells may fail to be."""
    if column.cells.dtype != pl.String:
        return column.cells.dtype.is_numeric()
    text = column.cells.drop_nulls()
    if text.cast(pl.Float64, strict=False).null_count() == 0:
        return True
    counts = _tidy(text).drop_nulls().str.replace(_BEYOND_LIMIT, "").rename("text").value_counts()
    numeric = _fits(counts["text"], "point") | _fits(counts["text"], "comma")
    # Distinct values count too: an assay may be "not done" in most rows.
    by_rows = 2 * counts["count"].filter(numeric).sum() > counts["count"].sum()
    return bool(by_rows or numeric.sum() > 3 * (~numeric).sum())


def _from_text(column: Column) -> pl.Series:
    text = column.cells.cast(pl.String)
    numbers = text.cast(pl.Float64, strict=False)
    plain = numbers.null_count() == text.null_count()
    if not (plain and _decimal_mark(column, text.head(1000), settle=False) == "point"):
        numbers = _from_untidy_text(column, _tidy(text))
    codes = pl.Series(column.reading.missing_value, dtype=pl.String).cast(pl.Float64, strict=False)
    return blank(numbers, numbers.is_in(codes.drop_nulls().to_list()))


def _tidy(text: pl.Series) -> pl.Series:
    lower = text.str.to_lowercase()
    return blank(lower, lower.is_in(_GAPS)).replace(TRUTH).str.replace_all("[−–]", "-")


def _from_untidy_text(column: Column, text: pl.Series) -> pl.Series:
    bare = text.str.replace(_BEYOND_LIMIT, "")
    column.refuse(
        ~(_fits(bare, "point") | _fits(bare, "comma")),
        "is not a number. Correct it or, if it marks a gap, name it with --missing-value.",
    )
    mark = _decimal_mark(column, bare, settle=True)
    column.refuse(
        ~_fits(bare, mark),
        f"is not written with a decimal {mark}, as "
        + ("--decimal says." if column.reading.decimal else "others in the column are.")
        + " Use one decimal mark throughout.",
    )
    decimal, thousands = _MARKS[mark]
    digits = bare.str.replace_all(f"[{thousands}]|{_SPACING}", "")
    numbers = digits.str.replace(decimal, ".", literal=True).cast(pl.Float64)
    return _apply_limits(column, text, numbers)


def _fits(text: pl.Series, mark: str) -> pl.Series:
    decimal, thousands = _MARKS[mark]
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}(([{thousands}]|{_SPACING})[0-9]{{3}})+)"
    mantissa = rf"({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return text.str.contains(rf"^[+-]?({mantissa}([eE][+-]?[0-9]+)?|inf|infinity)$")


def _marks_shown(text: pl.Series) -> list[str]:
    """The decimal marks that some cell cannot do without, the commoner first."""
    point, comma = _fits(text, "point"), _fits(text, "comma")
    counts = {"point": (point & ~comma).sum(), "comma": (comma & ~point).sum()}
    return sorted((mark for mark in counts if counts[mark]), key=lambda mark: -counts[mark])


def _decimal_mark(column: Column, text: pl.Series, settle: bool) -> str:
    """The mark that the column shows, or else its table. 1,234 is never taken for thousands
    unless a cell such as 1,234.5 shows that the column groups them.
    """
    if column.reading.decimal:
        return column.reading.decimal
    shown = _marks_shown(text)
    if not settle:
        return shown[0] if shown else ""
    doubtful = text.str.contains(_EITHER_WAY)
    if not doubtful.any():
        return shown[0] if shown else "point"
    shown = shown or _marks_shown(column.neighbours())
    mark = shown[0] if shown else "comma" if column.decimal_commas else "point"
    grouped = text.str.contains(_MARKS[mark][1], literal=True)
    if not (grouped & ~doubtful & _fits(text, mark)).any():
        column.refuse(
            grouped & doubtful,
            "could have a decimal mark or a thousands separator. "
            "Give the decimal mark: --decimal point or --decimal comma.",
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
            "lies beyond a detection limit. Say how to read such values: "
            "--beyond-limit limit, half or missing.",
        )
    note(
        f"Values of {column.name!r} beyond a detection limit: {beyond.sum():,}, "
        f"read by the rule {policy!r}."
    )
    if policy == "half":
        return (numbers * 0.5).zip_with(text.str.contains("^[<≤]").fill_null(False), numbers)
    return blank(numbers, beyond) if policy == "missing" else numbers
