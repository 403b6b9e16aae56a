"""Labels, IDs, sexes and events: one spelling for each thing, and no guess at a code."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import polars as pl

from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.notes import note
from pacebridge.io.columns.column import WHOLE_NUMBER, Column, as_text, blank
from pacebridge.io.reading import TRUTH

ROUNDED_ID = r"^[0-9](?:[.,][0-9]+)?E\+(?:0?[89]|[1-9][0-9])$"
_SEXES = {
    **dict.fromkeys(("f", "female", "females", "woman", "women", "girl"), "female"),
    **dict.fromkeys(("m", "male", "males", "man", "men", "boy"), "male"),
}
_CHILDREN = {"boy", "girl"}
_NO_SEX = {"unknown", "u", "other", "missing", "not reported"}
_MOST_LISTED = 10


def as_written(column: Column) -> pl.Series:
    """Each cell as text, before any spellings are merged."""
    cells = column.cells
    if column.is_coded:
        return cells.replace_strict(_level_names(column), default=None, return_dtype=pl.String)
    if cells.dtype == pl.Boolean:
        return cells.cast(pl.String).str.to_uppercase()
    if cells.dtype.is_float():
        return cells.cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
    if cells.dtype.is_nested() or cells.dtype in (pl.Duration, pl.Binary):
        raise InputError(
            f"In {column.origin}, column {column.name!r} is of type {cells.dtype.base_type()}. "
            "Convert it to text or numbers."
        )
    text = cells.cast(pl.String)
    if cells.dtype == pl.Datetime:
        return text.str.replace(r"( 00:00:00)?\.0+$", "")
    if cells.dtype == pl.String and text.str.contains(r"^-?[0-9]+([.,][0-9]+)?$").all():
        # pandas writes a column of whole numbers as 7.0 as soon as one is missing.
        if column.decimal_commas or column.reading.decimal == "comma":
            text = text.str.replace(",", ".", literal=True)
        return text.str.replace(r"\.00?$", "")
    return text


def _level_names(column: Column) -> dict[float | str, str]:
    """Codes that share a label stay apart."""
    labels = column.declared.labels
    counts = Counter(labels.values())
    return {
        code: label if counts[label] == 1 else f"{label} ({as_text(code)})"
        for code, label in labels.items()
    }


def read_labels(column: Column) -> pl.Series:
    """Text, or an Enum where the column has levels of its own. Accents are composed, as typed."""
    as_it_is = column.is_text and not (column.interpreted or column.is_coded)
    text = column.cells.cast(pl.String) if as_it_is else as_written(column.tidied())
    text = text.str.normalize("NFC")
    refuse_rounded(column)
    if column.is_coded:
        levels = pl.Series(_level_names(column).values())
    elif isinstance(column.cells.dtype, pl.Enum):
        levels = column.cells.dtype.categories
    elif column.interpreted or column.reading.letter_case == "ignore":
        return _one_spelling(column, text, are_ids=False)
    else:
        return text
    return text.cast(pl.Enum(levels.str.normalize("NFC").unique(maintain_order=True)))


def refuse_rounded(column: Column) -> None:
    """A spreadsheet writes long IDs as 2.00E+11, and so merges them."""
    cells, cause = column.cells, "is an ID that was rounded as a number. Export it again, as text."
    if cells.dtype.is_float():
        is_long = np.abs(cells.to_numpy()) >= 2 ** (24 if cells.dtype == pl.Float32 else 53)
        column.refuse(is_long, cause)
    elif column.is_text and not column.is_words:
        column.refuse(cells.cast(pl.String).str.contains(ROUNDED_ID), cause)


def read_ids(column: Column, unique: bool, blanks: bool) -> pl.Series:
    """Text, none of it missing unless `blanks` are allowed."""
    text = as_written(column)
    if not blanks:
        column.refuse(text.is_null(), "has no ID. Fill it in, or remove the row.")
    refuse_rounded(column)
    ids = _one_spelling(column, text, are_ids=True)
    if unique and ids.drop_nulls().n_unique() < ids.count():
        repeats = ~ids.is_first_distinct() & ids.is_not_null()
        column.refuse(
            repeats,
            "is there twice or more, but each ID needs one row. "
            f"Repeated: {name_some(ids.filter(repeats).unique(maintain_order=True))}.",
        )
    if not unique:
        refuse_lost_zeros(column, ids)
    return ids


def refuse_lost_zeros(column: Column, ids: pl.Series) -> None:
    if ids.str.starts_with("0").any():
        distinct = ids.drop_nulls().unique(maintain_order=True)
        alike = distinct.filter(distinct.str.strip_chars_start("0").is_duplicated())
        column.refuse(
            ids.is_in(alike.implode()),
            "differs from another ID only in leading zeros, which spreadsheets lose. If they are "
            "one person, write them alike. If not, put a letter before one of them.",
        )


def read_sex(column: Column) -> pl.Series:
    """`female` and `male` for the words that mean them. Other labels stay as they are."""
    text = as_written(column)
    return text.str.to_lowercase().replace_strict(_SEXES, default=text, return_dtype=pl.String)


def read_events(column: Column, value: str | None) -> pl.Series:
    """1 where the cell is `value`, and 0 elsewhere. Without one, it must be 0/1 or logical."""
    if value is None and column.cells.dtype.is_numeric():
        numbers = column.cells.cast(pl.Float64)
        if np.isin(numbers.to_numpy(), (0, 1)).sum() == len(numbers) - numbers.null_count():
            return numbers
    text = as_written(column if value else replace(column, is_coded=False))
    held = name_some(text.drop_nulls().unique().sort(), _MOST_LISTED)
    unknown = f"means unknown, give {opt('missing_value')} {column.name}=VALUE."
    if value is None:
        key = _event_key(blank(text, text.str.to_lowercase() == "na"))
        column.refuse(
            ~key.is_in(["0", "1"]),
            f"is neither 0 nor 1. If it {unknown} Otherwise say which value marks an event with "
            f"{opt('event_value')}, which censors all the others; the column holds {held}.",
        )
        return key.cast(pl.Float64)
    wanted = pl.Series(map(as_text, column.codes_labelled(value, "event_value") or [value.strip()]))
    codes = as_written(replace(column, is_coded=False))
    if column.reading.letter_case != "keep" or not column.is_text:
        codes, wanted = _event_key(codes), _event_key(wanted)
    happened = codes.is_in(wanted.implode()) | (text == value)
    if not happened.any():
        raise InputError(
            f"In {column.origin}, column {column.name!r} never holds {value!r}. Give "
            f"{opt('event_value')} one of its values: {held}."
        )
    if others := Counter(text.filter(~happened).sort()).most_common():
        listed = ", ".join(f"{other!r} ({count:,})" for other, count in others[:_MOST_LISTED])
        more = f" and {len(others) - _MOST_LISTED:,} more" * (len(others) > _MOST_LISTED)
        note.info(
            f"In {column.name!r}, {value!r} is the event. Censored, with their numbers of rows: "
            f"{listed}{more}." + f" If one of these {unknown}" * (len(others) > 1)
        )
    return pl.Series(happened, dtype=pl.Float64)


def _event_key(text: pl.Series) -> pl.Series:
    lower = text.str.normalize("NFC").str.to_lowercase()
    return lower.replace(TRUTH).str.replace(WHOLE_NUMBER, "${1}")


def _one_spelling(column: Column, text: pl.Series, are_ids: bool) -> pl.Series:
    """The commonest spelling in place of each rarer one of the same label."""
    distinct = text.drop_nulls().unique()
    keys = _spelling_key(distinct, column.reading.letter_case == "keep", are_ids)
    if keys.n_unique() == len(keys):
        return text
    groups = defaultdict(list)
    key_of = dict(zip(distinct, keys, strict=True))
    for label, _ in Counter(text.drop_nulls().sort()).most_common():
        groups[key_of[label]].append(label)
    spellings: dict[str, str] = {}
    for key, (commonest, *others) in sorted(groups.items()):
        # Case can be all that tells two IDs apart, or the genotypes Aa and aa.
        could_differ = are_ids or (len(key) <= 2 and key != "no")
        if others and could_differ and column.reading.letter_case is None:
            recased = [label for label in others if label.split() != commonest.split()]
            column.refuse(
                text.is_in(recased),
                f"differs from {commonest!r} only in letter case. Correct it, or give "
                f"{opt('letter_case')} ignore if they are the same, or keep if they are not.",
            )
        spellings |= dict.fromkeys(others, commonest)
    merged = "; ".join(f"{rare!r} as {common!r}" for rare, common in spellings.items())
    could_name_people = are_ids or len(groups) > min(_MOST_LISTED, len(text) / 2)
    note.changed(
        f"Different spellings of the same label in {column.name!r} were read as one"
        + ("." if could_name_people else f": {merged}.")
    )
    return text.replace(spellings)


def _spelling_key(labels: pl.Series, keep_case: bool, are_ids: bool) -> pl.Series:
    spaced = labels.str.replace_all(r"\s+", " ").str.normalize("NFC")
    if keep_case:
        return spaced
    lower = spaced.str.to_lowercase()
    if are_ids:
        return lower
    # Neither full-width letters nor a word's full stop make another label.
    lower = lower.str.normalize("NFKC").str.replace(r"(\pL{3})\.$", "${1}")
    words = set(lower.to_list()) - _NO_SEX
    # Among the sites A to M these are no sexes, and beside men and women, a boy is a third kind.
    only_sexes = words <= _SEXES.keys() and not words & _CHILDREN
    return lower.replace(_SEXES) if only_sexes else lower
