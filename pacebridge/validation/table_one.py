"""The `table-one` stage: who is in the study, in all and by group.

With weights w, over the n people who have a value, as the survey package has them:

    mean = Σwx / Σw        SD² = n/(n − 1) · Σw(x − mean)² / Σw

A weighted quantile is the least x at which the weights reach that share. Counts are of people.
"""

from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from pacebridge.core import roles
from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.counts import agreed, counted
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.core.options import Names, SheetInput, StageOptions
from pacebridge.core.r_source import PlainR, literal
from pacebridge.core.result import Result
from pacebridge.core.stage import Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.io.columns.ages import is_named_age
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import Table, read_table
from pacebridge.models.levels import as_labelled_factor, is_number

RARE = "(rare levels)"
_STATISTICS = ["mean", "sd", "median", "q1", "q3"]
_QUARTILES = [0.5, 0.25, 0.75]


class TableOneOptions(TableReading, StageOptions):
    """A paper's Table 1: each characteristic's mean and SD, quartiles or counts, by group."""

    table: SheetInput
    """A row for each person."""
    columns: roles.Other[Names]
    """The characteristics, in the table's order. Text, and numbers that are 0 or 1, are counted."""
    categorical: roles.Other[Names] = ()
    """Those of --columns whose numbers are codes, to be counted."""
    skewed: roles.Other[Names] = ()
    """Those of --columns to print as a median and quartiles, in place of a mean and SD."""
    by: roles.Other[str | None] = None
    """The column of groups, which are described beside everyone."""
    weights: roles.Other[str | None] = None
    """The column of survey weights, for the means, SDs, quartiles and percentages."""
    id: roles.Id[str | None] = None
    """The column that identifies a person; by default `id`, if there is one. Each counts once."""
    age: roles.Age[str | None] = None
    """The column of ages. Of a person's rows the youngest is described, or else the first."""
    min_count: Annotated[int, Field(ge=1)] = 5
    """A cell that describes fewer people than this is withheld. Give 1 to show every count."""

    @model_validator(mode="after")
    def _among_columns(self) -> Self:
        if not self.columns or len(set(self.columns)) < len(self.columns):
            raise ValueError(f"Give {opt('columns')} at least one column, and each only once.")
        for name in ("categorical", "skewed"):
            if others := [one for one in getattr(self, name) if one not in self.columns]:
                raise ValueError(f"{opt(name)} names {others[0]!r}. Add it to {opt('columns')}.")
        return self


def read(options: TableOneOptions) -> pd.DataFrame:
    table = read_table(options.table, options)
    table.refuse_shared(options, "id", "by", "weights")
    table.refuse_shared(options, "id", "columns")
    frame = {name: _characteristic(table, name, options) for name in options.columns}
    if options.by:
        frame[options.by] = table.groups(options.by)
    if options.weights:
        frame[options.weights] = weights = table.numbers(options.weights)
        table.column(options.weights).refuse(weights < 0, "is a negative weight. Correct it.")
    if person := options.id or ("id" if table.has("id") else None):
        frame[person] = table.as_written(person)
        if options.age and frame[person].dropna().duplicated().any():
            frame[options.age] = table.ages(options.age)
    return pd.DataFrame(frame)


def _characteristic(table: Table, name: str, options: TableOneOptions) -> pd.Series:
    if name in options.categorical:
        return table.groups(name)
    if name in options.skewed:
        return table.numbers(name)
    values = table.typed(name)
    if values.dtype.kind == "M":
        raise InputError(f"{name!r} holds dates. Describe an age or a duration.", column=name)
    return table.ages(name) if is_named_age(name) and is_number(values) else values


def native(table: pd.DataFrame, options: TableOneOptions) -> Output:
    people = _people(table, options)
    weights = people[options.weights].to_numpy(float) if options.weights else None
    members: dict[str | None, Bools] = {None: np.ones(len(people), bool)}
    if options.by:
        group = as_labelled_factor(people[options.by])
        members |= {label: group.codes == code for code, label in enumerate(group.categories)}
    sizes = [int(chosen.sum()) for chosen in members.values()]
    if min(sizes) < options.min_count:
        which = f"A group of {options.by!r}" if sizes[0] >= options.min_count else "The table"
        raise InputError(
            f"{which} has fewer than {options.min_count} people, whom its cells could identify. "
            f"Merge groups, or lower {opt('min_count')}.",
            option="min_count",
        )
    parts = []
    for name in options.columns:
        describe = _counts if _is_counted(people[name], options) else _summaries
        found = describe(people[name], members, weights, options.min_count)
        parts.append(found.assign(variable=name))
    order = ["variable", "level", "group", "n", "missing", "percent", *_STATISTICS]
    found = pd.concat(parts).reindex(columns=order).astype({"level": "str", "group": "str"})
    if found["n"].isna().any():
        note.info(
            f"Cells of fewer than {options.min_count} people are withheld, and so are those that "
            "would give them away."
        )
    groups = pd.DataFrame({"group": pd.Series(list(members), dtype="str"), "n": sizes})
    return Output({"characteristics": found, "groups": groups})


def _people(table: pd.DataFrame, options: TableOneOptions) -> pd.DataFrame:
    """A row for each person who has a group and a weight."""
    if (person := options.id or "id") in table:
        aged = options.age in table
        table = table.sort_values(str(options.age), kind="stable") if aged else table
        later = table[person].duplicated() & table[person].notna()
        if later.any():
            note.dropped(
                f"{later.sum():,} of {len(table):,} rows {agreed(later.sum(), 'repeats/repeat')} a "
                f"person, so each person's {'youngest' if aged else 'first'} row is described."
            )
        table = table[~later]
    for name in filter(None, [options.by, options.weights]):
        kept = table[name] > 0 if name == options.weights else table[name].notna()
        if not kept.all():
            left_out = counted((~kept).sum(), "person/people is/are", of=len(table))
            note.dropped(f"{left_out} left out, since they have no {name!r}.")
        table = table[kept]
    return table


def _is_counted(values: pd.Series, options: TableOneOptions) -> bool:
    if values.isna().all() or values.name in options.skewed:
        return False
    coded = values.name in options.categorical or not is_number(values)
    return coded or bool(values.dropna().isin([0, 1]).all())


def _summaries(
    values: pd.Series, members: dict[str | None, Bools], weights: Floats | None, least: int
) -> pd.DataFrame:
    known = values.notna().to_numpy()
    counts = np.array([(chosen & known).sum() for chosen in members.values()])
    rows = []
    hidden = withheld(counts[None], least)[0]
    for (group, chosen), n, hide in zip(members.items(), counts, hidden, strict=True):
        row = {"group": group, "n": np.nan if hide else float(n)}
        if n and not hide:
            used = chosen & known
            found = _statistics(
                values[used].to_numpy(float), None if weights is None else weights[used]
            )
            # Enough people must lie beyond each quartile, which is somebody's own value.
            row |= dict(zip(_STATISTICS, found if n >= 4 * least else found[:2], strict=False))
        rows.append(row | {"missing": np.nan if hide else float(chosen.sum() - n)})
    return pd.DataFrame(rows)


def _statistics(x: Floats, w: Floats | None) -> list[float]:
    mean, n = np.average(x, weights=w), len(x)
    variance = np.average((x - mean) ** 2, weights=w) * n / (n - 1) if n > 1 else np.nan
    if w is None:
        return [mean, variance**0.5, *np.quantile(x, _QUARTILES)]
    return [mean, variance**0.5, *np.quantile(x, _QUARTILES, weights=w, method="inverted_cdf")]


def _counts(
    values: pd.Series, members: dict[str | None, Bools], weights: Floats | None, least: int
) -> pd.DataFrame:
    factor = as_labelled_factor(values)
    codes, levels = factor.codes.astype(np.intp), list(factor.categories)
    known = codes >= 0
    rare = np.bincount(codes[known]) < least
    if rare.sum() > 1:  # their names could be people's
        codes = np.where(rare, (~rare).sum(), np.cumsum(~rare) - 1)[codes]
        levels = [*factor.categories[~rare], RARE]
        note.changed(f"{rare.sum():,} rare levels of {values.name!r} are counted together.")
    w = np.ones(len(codes)) if weights is None else weights
    used = [chosen & known for chosen in members.values()]
    counts = np.array([np.bincount(codes[one], minlength=len(levels)) for one in used]).T
    totals = np.array([np.bincount(codes[one], w[one], len(levels)) for one in used]).T
    with np.errstate(invalid="ignore"):
        percent = 100 * totals / totals.sum(axis=0)
    hidden = withheld(counts, least)
    return pd.DataFrame(
        {
            "level": np.repeat(levels, len(members)),
            "group": list(members) * len(levels),
            "n": np.where(hidden, np.nan, counts).ravel(),
            "missing": [float((chosen & ~known).sum()) for chosen in members.values()]
            * len(levels),
            "percent": np.where(hidden, np.nan, percent).ravel(),
        }
    )


def withheld(counts: Ints, least: int) -> Bools:
    """The small cells, and the next smallest of each row and column until none can be worked out.

    What a line withholds must be two cells or more, with at least `least` people between them.
    """
    hidden: Bools = (counts > 0) & (counts < least)
    before = -1
    while hidden.sum() > before:
        before = hidden.sum()
        for line, hide in (
            *zip(counts, hidden, strict=True),
            *zip(counts.T, hidden.T, strict=True),
        ):
            shown = np.flatnonzero(~hide & (line > 0))
            if hide.any() and len(shown) and (hide.sum() == 1 or line[hide].sum() < least):
                hide[shown[line[shown].argmin()]] = True
    return hidden


def _plain_r(table: pd.DataFrame, options: TableOneOptions, result: Result) -> PlainR | None:
    """Where no cell is withheld."""
    found = result.table
    shown = found["n"].notna() & (found["percent"].notna() | found["median"].notna())
    conditions = [f"!is.na(d[[{literal(options.by)}]])"] if options.by else []
    kept = table[options.by].notna() if options.by else pd.Series(True, table.index)
    if options.weights:
        conditions.append(f"d[[{literal(options.weights)}]] > 0")
        kept &= table[options.weights] > 0
    if result["groups"]["n"][0] != kept.sum() or not shown.all() or (found["level"] == RARE).any():
        return None
    coded = list(found["variable"][found["level"].notna()].unique())
    if (found[found["level"].notna()].groupby("variable")["level"].nunique() < 2).any():
        return None
    arguments = [f"d[{literal(options.columns)}]"]
    arguments += [f"counted = {literal(coded)}"] if coded else []
    given = {"by": options.by, "weights": options.weights}
    arguments += [f"{key} = d[[{literal(name)}]]" for key, name in given.items() if name]
    libraries = ["survey"] if options.weights else []
    rows = [] if kept.all() else [f"d <- d[which({' & '.join(conditions)}), ]"]
    return PlainR([*rows, f"table_one({', '.join(arguments)})"], ["plain/table_one.R"], libraries)


STAGE = Stage(
    name="table-one",
    options=TableOneOptions,
    positional=("table",),
    read=read,
    native=native,
    r_packages=lambda options: ("survey",) if options.weights else (),
    tolerances=(
        Tolerance(
            "|".join(f"characteristics.{name}" for name in ("percent", *_STATISTICS)),
            1e-11,
            "mixed",
            "The order of summation.",
        ),
    ),
    plain_r=_plain_r,
    individuals=(),
    citations=(),
    tables={
        "characteristics": "Counts, means or medians, for each column, level and group.",
        "groups": "The number of people in each group.",
    },
    example="""
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> result = pacebridge.table_one(people, columns="age", by="sex")
    >>> result.table[["variable", "group", "n", "mean", "sd"]].round(1)
      variable   group      n  mean   sd
    0      age     NaN  300.0  35.1  8.3
    1      age  female  158.0  35.0  8.7
    2      age    male  142.0  35.2  7.9
    """,
)
