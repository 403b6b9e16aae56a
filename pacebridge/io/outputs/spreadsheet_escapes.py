"""Keeps a spreadsheet from running text in our CSV files as a formula.

Such text gets an apostrophe in front, and loses it again when we read it. Labels such as -1 or +/+
call nothing, and are left alone.
"""

import polars as pl

_FORMULA = r"(?s)'*\s*(?:[=@]|[+-].*[(|!])"


def escape_formulas(text: pl.Series) -> pl.Series:
    return text.str.replace(f"^({_FORMULA})", "'${1}")


def unescape_formulas(text: pl.Series) -> pl.Series:
    return text.str.replace(f"^'({_FORMULA})", "${1}") if text.str.starts_with("'").any() else text
