"""Clocks from a table: a row for each term, and a column for each clock."""

import re
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd

from pacebridge.clocks.clock import Clock, no_probes
from pacebridge.clocks.known_clocks import advice_on, described, identify, recognised
from pacebridge.clocks.probe_tables import probe_column
from pacebridge.clocks.published import Transform
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.notes import note
from pacebridge.io.betas.probes import is_probe
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import Table, read_table

_WEIGHT = re.compile(r"(?i)weights?|coefs?|coefficients?|coefficient_?training|estimate|beta")
_FILL = re.compile(r"(?i)fill|mean|reference")
_ANNOTATION = re.compile(
    r"(?i)(?:ucsc)?(?:ref)?gene(?:s|name|id|symbol|group)?|symbol|entrez(?:id)?|chr|chromosome"
    r"|pos|position|mapinfo|start|end|strand|(?:genome)?build|(?:cpg)?island|notes?|comments?"
    r"|p|pval|pvalue|q|qvalue|fdr|se|stderr|stderror|t|z|statistic|conflow|confhigh|rank"
    r"|n|samplesize|importance|selectionfrequency|index|idx|rows?|rownumber|rownames|unnamed\d+"
)
"""Columns that cannot change a score, once all but letters and digits is taken from their names."""
_NO_CLOCK = re.compile(
    r"(?i)sd|std|stdev|scale|variance|cent(?:er|re)|median|power|exponent|squared?|quadratic"
    r"|intercept"
)
"""Columns that are part of some model, but are no clock's weights."""
_WORDS = ("intercept", "age", "female", "transform")
_SQUARE = r"^(?:I\()?(cg\d+(?:_[TB][CON]\d+)?|ch\.\w+\.\d+[FR]?)(?:_2|_sq|_squared|\^2)\)?$"
_ONE_PROBE = r"cg\d+(?:_[TB][CON]\d+|_I{1,2}_\w+)?|(?:ch|rs|nv|ctl)[\w.-]+"
_COVARIATE = r"(?i)sex|male|gender|age.?(?:2|sq|squared)|const|constant|offset|bias"
_FEWEST_MEANS = 30
_TRANSFORMS: dict[str, Transform] = {name: name for name in get_args(Transform)}


def read_weights(source: object, name: str, reading: TableReading) -> list[Clock]:
    """The table's clocks. `name` serves where its one column of weights is called just that."""
    if isinstance(source, pd.Series):
        source = source.to_frame(source.name or "weight")
    table = read_table(source, reading, "weights table")
    id_column, origin = probe_column(table), table.origin
    terms = _terms(table, id_column)
    columns, fill_column, unknown = _columns(table, id_column, name)
    stated = {clock: _stated_transform(table, column, terms) for clock, column in columns.items()}
    if "transform" in terms:  # its words are the only ones that may stand among the numbers
        words = (*reading.missing_value, *_TRANSFORMS)
        table = read_table(source, reading.model_copy(update={"missing_value": words}))

    def by_term(column: str) -> pd.Series:
        return table.numbers(column).set_axis(terms).drop("transform", errors="ignore")

    fill = by_term(fill_column).dropna() if fill_column else no_probes()
    weights = pd.DataFrame({clock: by_term(column) for clock, column in columns.items()})
    if (blank := weights.isna().all(axis=1)).any():
        raise InputError(
            f"In {origin}, {name_some(weights.index[blank])} has no weight. Give one, or "
            "remove the row."
        )
    clocks = [clock_of_terms(clock, weights[clock], fill) for clock in columns]
    listed = weights.drop(list(_WORDS), errors="ignore")
    entries = {one.name: identify(one, listed[one.name].dropna()) for one in clocks}
    if unknown and not (clocks and entries[clocks[0].name]):  # a paper's supplement has many
        raise InputError(
            f"{origin} has the column {name_some(unknown)} beside its weights, and pacebridge "
            "cannot tell what part that has in the score. If it has none, remove it.",
            file=origin,
            column=unknown[0],
        )
    declared = {"intercept", "transform"} & {*terms} or any(map(_WEIGHT.fullmatch, table.columns))
    if not (declared or all(entries.values())):
        _refuse_parameters(listed, origin)
    clocks = [
        described(replace(one, transform=transform))
        if (transform := stated[one.name])
        else recognised(
            one, entries[one.name], pd.notna(weights[one.name].get("intercept")), origin
        )
        for one in clocks
    ]
    if "intercept" not in terms and not all(one.about.published for one in clocks):
        note.changed(f"{origin} has no row `Intercept`, so the intercept is 0.")
    if squares := terms.str.endswith("^2").sum():
        note.info(f"{origin}: rows read as weights of squared betas: {squares:,}.")
    return clocks


def _refuse_parameters(columns: pd.DataFrame, origin: str) -> None:
    """Neither a heading nor a row says that these are weights, so their values must suggest it."""
    values = columns.to_numpy(float)
    if np.mean(np.count_nonzero(np.nan_to_num(values), axis=1) > 1) > 0.5:
        seems = "may be the parameters of one model, since most probes have a number in several"
    elif len(values) >= _FEWEST_MEANS and values.min() >= 0 and 0.5 < values.max() <= 1:
        seems = "may be mean betas, since every number is between 0 and 1"
    else:
        return
    raise InputError(
        f"In {origin}, {name_some(columns.columns)} {seems}.{advice_on(columns.index)} If each "
        "column does hold a clock's weights, add a row `Intercept`, with 0 where there is none."
    )


def clock_of_terms(name: str, values: pd.Series, fill: pd.Series) -> Clock:
    """From weights by probe, `PROBE^2`, `intercept`, `age` and `female`."""
    values = values[values.fillna(0) != 0]
    is_square = values.index.str.endswith("^2")
    weights = values[~values.index.isin(_WORDS) & ~is_square]
    squared = values[is_square].rename(lambda term: term.removesuffix("^2"))
    if len(squared):
        weights = weights.reindex(weights.index.union(squared.index, sort=False), fill_value=0)
    return Clock(
        name,
        weights,
        float(values.get("intercept", 0)),
        fill=fill.reindex(weights.index).dropna(),
        age_weight=float(values.get("age", 0)),
        female_weight=float(values.get("female", 0)),
        squared=squared,
    )


def _terms(table: Table, id_column: str) -> "pd.Index[str]":
    """The probe IDs, and the other rows' names in one spelling."""
    written = table.ids(id_column)
    words = written.str.strip("()").str.lower()
    squares = written.str.replace(_SQUARE, r"\1^2", regex=True)
    terms = pd.Index(words.where(words.isin(_WORDS), squares))
    if terms.has_duplicates:
        twice = name_some(terms[terms.duplicated()])
        way_out = advice_on(terms.difference(list(_WORDS))) or (
            " Remove a row that repeats another. If several models lie one below another, give "
            "each a column."
        )
        raise InputError(f"{table.origin} has the row {twice} twice or more.{way_out}")
    probes = terms.str.removesuffix("^2")
    if any(map(is_probe, probes)):
        strange = ~probes.str.fullmatch(_ONE_PROBE) & ~terms.isin(_WORDS)
    else:  # the probes have names of the user's own
        strange = terms.str.fullmatch(_COVARIATE)
    if strange.any():
        raise table.refusal(
            int(strange.argmax()),
            id_column,
            f"the row {name_some(written[strange])} is no term that pacebridge knows. A row is a "
            "probe ID, its square (cg00000029^2), Intercept, Age, Female or Transform.",
        )
    return terms


def _columns(
    table: Table, id_column: str, name: str
) -> tuple[dict[str, str], str | None, list[str]]:
    """Each clock's column, that of the fill values, and those whose meaning is unknown."""
    before = table.columns[: table.columns.index(id_column)]
    others = [
        column
        for column in table.columns
        if column != id_column
        and not _ANNOTATION.fullmatch(re.sub(r"[\W_]", "", column))
        and not (column in before and _numbers_the_rows(table.as_written(column)))
    ]
    fills = [column for column in others if _FILL.fullmatch(column)]
    weights = [column for column in others if _WEIGHT.fullmatch(column)]
    if len(fills) > 1 or len(weights) > 1 or fills == others:
        raise InputError(
            f"{table.origin} has the columns {name_some(table.columns, 12)}. A weights table needs "
            "one column `weight`, or one named after each clock, and at most one column `fill`."
        )
    fill, rest = next(iter(fills), None), [one for one in others if one not in fills + weights]
    if not weights:
        unknown = [one for one in rest if len(rest) > 1 and _NO_CLOCK.fullmatch(one)]
        if ignored := [one for one in table.columns if one not in (id_column, *others)]:
            note.info(f"In {table.origin}, these columns are no clocks: {name_some(ignored)}.")
        return {one: one for one in rest if one not in unknown}, fill, unknown
    return {name: weights[0]}, fill, [one for one in rest if _could_matter(table.as_written(one))]


def _numbers_the_rows(cells: pd.Series) -> bool:
    return bool(cells.str.fullmatch(r"\d+").all()) and cells.is_unique


def _could_matter(cells: pd.Series) -> bool:
    """Numbers could, and so could words that mark some rows as squares."""
    filled = cells.dropna()
    numbers = filled.str.fullmatch(r"[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?")
    squares = filled.str.fullmatch(r"(?i)quadratic|squared?")
    return bool(2 * numbers.sum() > len(filled) or squares.any())


def _stated_transform(table: Table, column: str, terms: "pd.Index[str]") -> Transform | None:
    if "transform" not in terms:
        return None
    stated = table.as_written(column).set_axis(terms).get("transform")
    if not isinstance(stated, str):
        return None
    if stated.lower() not in _TRANSFORMS:
        raise InputError(
            f"In {table.origin}, the transform of {column!r} is {stated!r}. "
            "Write horvath or identity."
        )
    return _TRANSFORMS[stated.lower()]
