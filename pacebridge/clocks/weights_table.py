"""Linear clocks from a table: a row for each probe, and a column for each clock."""

import re
from typing import get_args

import pandas as pd

from pacebridge.clocks.clock import Clock, Transform
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.notes import note
from pacebridge.io.betas.probes import is_probe
from pacebridge.io.reading import TableReading
from pacebridge.io.tables import Table, read_table

_WEIGHT = re.compile(r"(?i)weights?|coefs?|coefficients?|coefficient_?training|estimate|beta")
_FILL = re.compile(r"(?i)fill|mean|reference")
_WORDS = ("intercept", "age", "female", "transform")
_TRANSFORMS: dict[str, Transform] = {name: name for name in get_args(Transform)}


def read_weights(source: object, name: str, reading: TableReading) -> list[Clock]:
    """The table's clocks. `name` serves where its one column of weights is called just that."""
    if isinstance(source, pd.Series):
        source = source.to_frame(source.name or "weight")
    table = read_table(source, reading, "weights table")
    id_column = probe_column(table)
    terms = _terms(table, id_column)
    columns, fill_column = _columns(table, id_column, name)
    transforms = {
        clock: _transform(table.as_written(column).set_axis(terms), clock, table.origin)
        for clock, column in columns.items()
    }
    if "transform" in terms:  # its words are the only ones that may stand among the numbers
        gaps = (*reading.missing_value, *_TRANSFORMS)
        table = read_table(source, reading.model_copy(update={"missing_value": gaps}))
    if "intercept" not in terms:
        note(f"{table.origin} has no row `Intercept`, so the intercept is 0.")

    def by_term(column: str) -> pd.Series:
        return table.numbers(column).set_axis(terms).drop("transform", errors="ignore")

    fill = by_term(fill_column).dropna() if fill_column else pd.Series(dtype=float)
    weights = pd.DataFrame({clock: by_term(column) for clock, column in columns.items()})
    if (blank := weights.isna().all(axis=1)).any():
        raise InputError(
            f"In {table.origin}, {name_some(weights.index[blank])} has no weight. Give one, or "
            "remove the row."
        )
    return [_clock(clock, weights[clock], fill, transforms[clock]) for clock in columns]


def _clock(name: str, values: pd.Series, fill: pd.Series, transform: Transform) -> Clock:
    values = values[values.fillna(0) != 0]
    weights = values[~values.index.isin(_WORDS)]
    return Clock(
        name,
        weights,
        float(values.get("intercept", 0)),
        transform,
        fill=fill[fill.index.isin(weights.index)],
        age_weight=float(values.get("age", 0)),
        female_weight=float(values.get("female", 0)),
    )


def _terms(table: Table, id_column: str) -> "pd.Index[str]":
    """The probe IDs, and the other rows' names in one spelling."""
    written = table.ids(id_column, unique=True)
    words = written.str.strip("()").str.lower()
    terms = pd.Index(words.where(words.isin(_WORDS), written))
    if terms.has_duplicates:
        twice = name_some(terms[terms.duplicated()])
        raise InputError(f"{table.origin} has the row {twice} twice. Remove one.")
    return terms


def _columns(table: Table, id_column: str, name: str) -> tuple[dict[str, str], str | None]:
    """Each clock's column, and that of the fill values."""
    others = [column for column in table.columns if column != id_column]
    fills = [column for column in others if _FILL.fullmatch(column)]
    weights = [column for column in others if _WEIGHT.fullmatch(column)]
    if len(fills) > 1 or len(weights) > 1 or fills == others:
        raise InputError(
            f"{table.origin} has the columns {name_some(table.columns, 12)}. A weights table needs "
            "one column `weight`, or one named after each clock, and at most one column `fill`."
        )
    columns = {name: weights[0]} if weights else {one: one for one in others if one not in fills}
    return columns, next(iter(fills), None)


def probe_column(table: Table) -> str:
    """The column with Illumina's IDs, or else the first."""
    for column in table.columns:
        if any(map(is_probe, table.as_written(column).head(20).dropna())):
            return column
    return table.columns[0]


def _transform(cells: pd.Series, clock: str, origin: str) -> Transform:
    stated = cells.get("transform")
    if not isinstance(stated, str):
        # The published tables of Horvath's clocks, and of their PC versions, do not mention it.
        if "horvath" not in clock.lower():
            return "identity"
        note(
            f"{clock} is turned into years by Horvath's transform, because of its name. "
            "A row `Transform` with the value `identity` prevents that."
        )
        return "horvath"
    if stated.lower() not in _TRANSFORMS:
        raise InputError(
            f"In {origin}, the transform of {clock!r} is {stated!r}. Write horvath or identity."
        )
    return _TRANSFORMS[stated.lower()]
