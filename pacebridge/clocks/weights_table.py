"""Linear clocks from a table: a row for each probe, and a column for each clock."""

import re
from dataclasses import replace
from typing import get_args

import pandas as pd

from pacebridge.clocks.clock import Clock, Transform
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.notes import note
from pacebridge.io.betas.probes import is_probe
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import Table, read_table

_WEIGHT = re.compile(r"(?i)weights?|coefs?|coefficients?|coefficient_?training|estimate|beta")
_FILL = re.compile(r"(?i)fill|mean|reference")
_WORDS = ("intercept", "age", "female", "transform")
_TRANSFORMS: dict[str, Transform] = {name: name for name in get_args(Transform)}
_NEED_HORVATHS_TRANSFORM = (
    (353, 0.695507258),  # Horvath 2013
    (391, -0.447119319),  # skin and blood, Horvath et al. 2018
    (78_464, 1.181650686),  # their PC versions, Higgins-Chen et al. 2022
    (78_464, -1.607943613),
)
"""Clocks whose published tables do not state it, by their number of probes and intercept."""


def read_weights(source: object, name: str, reading: TableReading) -> list[Clock]:
    """The table's clocks. `name` serves where its one column of weights is called just that."""
    if isinstance(source, pd.Series):
        source = source.to_frame(source.name or "weight")
    table = read_table(source, reading, "weights table")
    id_column, origin = probe_column(table), table.origin
    terms = _terms(table, id_column)
    columns, fill_column = _columns(table, id_column, name)
    stated = {clock: _stated_transform(table, column, terms) for clock, column in columns.items()}
    if "transform" in terms:  # its words are the only ones that may stand among the numbers
        gaps = (*reading.missing_value, *_TRANSFORMS)
        table = read_table(source, reading.model_copy(update={"missing_value": gaps}))
    if "intercept" not in terms:
        note.changed(f"{origin} has no row `Intercept`, so the intercept is 0.")

    def by_term(column: str) -> pd.Series:
        return table.numbers(column).set_axis(terms).drop("transform", errors="ignore")

    fill = by_term(fill_column).dropna() if fill_column else pd.Series(dtype=float)
    weights = pd.DataFrame({clock: by_term(column) for clock, column in columns.items()})
    if (blank := weights.isna().all(axis=1)).any():
        raise InputError(
            f"In {origin}, {name_some(weights.index[blank])} has no weight. Give one, or "
            "remove the row."
        )
    clocks = [_clock(clock, weights[clock], fill) for clock in columns]
    return [
        replace(one, transform=stated[one.name] or _implied_transform(one, origin))
        for one in clocks
    ]


def _clock(name: str, values: pd.Series, fill: pd.Series) -> Clock:
    values = values[values.fillna(0) != 0]
    weights = values[~values.index.isin(_WORDS)]
    return Clock(
        name,
        weights,
        float(values.get("intercept", 0)),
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
    for heading in table.columns[:2]:
        if is_probe(heading) or heading.strip("()").lower() == "intercept":
            raise InputError(
                f"{table.origin} has {heading!r} as a heading. It needs a row for each probe, "
                "below a header that names every column, such as probe,weight."
            )
    for column in table.columns:
        if any(map(is_probe, table.as_written(column).head(20).dropna())):
            return column
    return table.columns[0]


def _stated_transform(table: Table, column: str, terms: "pd.Index[str]") -> Transform | None:
    stated = table.as_written(column).set_axis(terms).get("transform")
    if not isinstance(stated, str):
        return None
    if stated.lower() not in _TRANSFORMS:
        raise InputError(
            f"In {table.origin}, the transform of {column!r} is {stated!r}. "
            "Write horvath or identity."
        )
    return _TRANSFORMS[stated.lower()]


def _implied_transform(clock: Clock, origin: str) -> Transform:
    """Published weights can imply one. A name cannot: it may be a refit's, or a residual's."""
    for probes, intercept in _NEED_HORVATHS_TRANSFORM:
        if len(clock.weights) == probes and abs(clock.intercept - intercept) < 5e-4:
            note.info(
                f"{clock.name} is a published Horvath clock, so his transform makes it years."
            )
            return "horvath"
    if "horvath" in clock.name.lower():
        raise InputError(
            f"{origin} does not say whether {clock.name!r} needs Horvath's age transform, and it "
            "lacks the probes or the intercept of his published clocks. Add a row `Transform`: "
            "`horvath` to turn the weighted sum into years, or `identity` to leave it as it is."
        )
    return "identity"
