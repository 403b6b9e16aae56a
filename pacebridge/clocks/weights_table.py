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
_FILL = re.compile(r"(?i)fill|mean|median|reference")
_TERMS = ("intercept", "age", "female")
_TRANSFORMS: dict[str, Transform] = {name: name for name in get_args(Transform)}


def read_weights(source: object, name: str, reading: TableReading) -> list[Clock]:
    """The table's clocks. `name` serves where its one column of weights is called just that."""
    if isinstance(source, pd.Series):
        source = source.to_frame(source.name or "weight")
    table = read_table(source, reading, "weights table")
    id_column = probe_column(table)
    terms = pd.Index(table.ids(id_column, unique=True))
    words = terms.str.strip("()").str.lower()
    others = [column for column in table.columns if column != id_column]
    fills = [column for column in others if _FILL.fullmatch(column)]
    weights = [column for column in others if _WEIGHT.fullmatch(column)]
    if len(fills) > 1 or len(weights) > 1 or fills == others:
        raise InputError(
            f"{table.origin} has the columns {name_some(table.columns, 12)}. A weights table needs "
            "one column `weight`, or one named after each clock, and at most one column `fill`."
        )
    columns = {name: weights[0]} if weights else {one: one for one in others if one not in fills}

    declared = words == "transform"
    numbers = table
    if declared.any():
        texts = {one: table.as_written(one).mask(declared) for one in [*columns.values(), *fills]}
        numbers = read_table(pd.DataFrame(texts), reading, f"weights table {table.origin}")
    is_term = words.isin(_TERMS)
    is_weight = ~is_term & ~declared
    fill = numbers.numbers(fills[0]).set_axis(terms).dropna() if fills else pd.Series(dtype=float)

    clocks = []
    for clock, column in columns.items():
        values = numbers.numbers(column).set_axis(terms)
        if weights and (blank := values.isna() & ~declared).any():
            raise InputError(
                f"In {table.origin}, {name_some(terms[blank])} has no weight. Give one, or remove "
                "the row."
            )
        given = dict(zip(words[is_term], values[is_term].fillna(0), strict=True))
        if "intercept" not in given:
            note(f"{table.origin} has no row `Intercept`, so the intercept is 0.")
        used = values[is_weight & values.notna() & (values != 0)]
        stated = table.as_written(column)[declared].dropna().tolist()
        clocks.append(
            Clock(
                clock,
                used,
                transform=_transform(stated, clock, table.origin),
                fill=fill[fill.index.isin(used.index)],
                intercept=given.get("intercept", 0.0),
                age_weight=given.get("age", 0.0),
                female_weight=given.get("female", 0.0),
            )
        )
    return clocks


def probe_column(table: Table) -> str:
    """The column with Illumina's IDs, or else the first."""
    for column in table.columns:
        if any(map(is_probe, table.as_written(column).head(20).dropna())):
            return column
    return table.columns[0]


def _transform(stated: list[str], clock: str, origin: str) -> Transform:
    if not stated:
        # The published tables of Horvath's clocks, and of their PC versions, do not mention it.
        if "horvath" not in clock.lower():
            return "identity"
        note(
            f"{clock} is turned into years by Horvath's transform, because of its name. "
            "A row `Transform` with the value `identity` prevents that."
        )
        return "horvath"
    if stated[0].lower() not in _TRANSFORMS:
        raise InputError(
            f"In {origin}, the transform of {clock!r} is {stated[0]!r}. Write horvath or identity."
        )
    return _TRANSFORMS[stated[0].lower()]
