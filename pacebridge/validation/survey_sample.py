"""How a regression's rows were sampled: weights, strata and PSUs, or clusters of related rows.

Every estimate here is, to first order, the sum of its rows' influences. So one covariance, that of
a total under the design (`design_variance.py`), serves coefficients, subgroups and concordances.
A row that a model leaves out has no influence, but its PSU stays in the design. Tests are t, on the
PSUs less the strata of the rows used. See `survey_sample.R`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from pacebridge.core import roles
from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.io.tables.table import Table
from pacebridge.models.linked_rows import linked
from pacebridge.numerics.design_variance import Lonely, Sampling
from pacebridge.validation.clusters import RowOptions, id_column, with_ids
from pacebridge.validation.subgroups import SubgroupOptions, with_subgroups
from pacebridge.validation.tidy_tables import tidy


class SurveyOptions(SubgroupOptions, RowOptions):
    weights: roles.Weight[str | None] = None
    """The column of survey weights. Errors are then design-based, as in R's survey package. A row
    whose weight is zero or missing is left out, and its PSU stays in the design."""
    psu: roles.Other[str | None] = None
    """The column of a survey's primary sampling units. Each stratum may number its own."""
    survey_strata: roles.Other[str | None] = None
    """The column of the strata within which a survey drew its PSUs."""
    lonely_psu: Lonely = "fail"
    """For a survey's stratum that has one PSU, as R's options(survey.lonely.psu)."""

    @model_validator(mode="after")
    def _weighted(self) -> Self:
        if self.weights is None and (self.psu or self.survey_strata):
            raise ValueError(
                f"{opt('psu')} and {opt('survey_strata')} need {opt('weights')}. If everyone was "
                "equally likely to be sampled, give a column of ones."
            )
        if self.weights in (*self.scores, *filter(None, [self.psu, self.survey_strata, self.by])):
            raise ValueError(f"The column {self.weights!r} cannot be weights and something else.")
        return self

    def survey_packages(self) -> tuple[str, ...]:
        return ("survey",) if self.weights else ()


def with_design(frame: pd.DataFrame, table: Table, options: SurveyOptions) -> pd.DataFrame:
    """The frame with the columns of IDs, subgroups and the survey's design."""
    frame = with_subgroups(with_ids(frame, table, options), table, options)
    if options.weights is None:
        return frame
    weights = table.numbers(options.weights)
    table.column(options.weights).refuse(weights < 0, "is a negative weight. Correct it.")
    if not (weights > 0).any():
        raise InputError(f"No row has a {options.weights!r} above zero.", column=options.weights)
    design = {options.weights: weights}
    for name in filter(None, [options.psu, options.survey_strata]):
        design[name] = frame[name] if name in frame else table.groups(name)
        if (unplaced := design[name].isna() & (weights > 0)).any():
            raise table.refusal(
                int(unplaced.argmax()),
                name,
                f"column {name!r} is missing, and the design needs it for every row that has a "
                "weight. If the row was not sampled, give it a weight of zero.",
            )
    return frame.assign(**design)


@dataclass(frozen=True, eq=False)
class Sample:
    """Its methods take the index of some rows of `table`."""

    table: pd.DataFrame
    """The rows that count."""
    find_units: Callable[[], pd.Series]
    """For each row, its PSU, cluster or person."""
    weights: pd.Series | None = None
    """With a mean of 1. None unless this is a survey."""
    sampling: Sampling | None = None
    """With a value for each row of `table`."""
    lonely_psu: Lonely = "fail"

    @property
    def is_survey(self) -> bool:
        return self.weights is not None

    @cached_property
    def _units(self) -> pd.Series:
        return self.find_units()

    def weights_of(self, rows: pd.Index) -> Floats | None:
        return None if self.weights is None else self.weights.loc[rows].to_numpy()

    def units_of(self, rows: pd.Index) -> Ints:
        return np.asarray(pd.factorize(self._units.reindex(rows))[0], dtype=np.intp)

    def covariance(self, influence: Floats, rows: pd.Index) -> tuple[Floats, float]:
        """Of the estimates that have these columns of influences, with its degrees of freedom."""
        if self.sampling is not None:
            sampling = self.sampling[self.table.index.get_indexer(rows)]
        elif (units := self.units_of(rows)).max() + 1 == len(rows):
            return influence.T @ influence, np.inf
        else:
            sampling = Sampling.with_replacement(units, np.zeros_like(units))
        if sampling.df < 1:
            return np.full((influence.shape[1],) * 2, np.nan), np.nan
        return sampling.variance(influence, self.lonely_psu), float(sampling.df)

    def tidy(self, estimate: Floats, influence: Floats, rows: pd.Index, label: str) -> pd.DataFrame:
        """With design-based errors."""
        covariance, df = self.covariance(influence, rows)
        if np.isnan(df):
            raise InputError(
                f"For {label}, no stratum has rows in two PSUs, so there is no error to estimate. "
                f"Check {opt('psu')} and {opt('survey_strata')}, or merge subgroups."
            )
        return tidy(estimate, np.sqrt(np.diag(covariance)), df).assign(df=df)


def sample_of(table: pd.DataFrame, options: SurveyOptions, cluster: str | None = None) -> Sample:
    person = None if options.independent_rows else id_column(table.columns, options)
    if options.weights is None:
        return Sample(table, lambda: _related(table, person, cluster))
    table = table.dropna(subset=list(filter(None, [options.psu, options.survey_strata])))
    stratum = numbered(table, *filter(None, [options.survey_strata]))
    own = numbered(table, options.psu) if options.psu else _related(table, person).to_numpy()
    unit = pd.factorize(stratum * len(table) + own)[0]
    weighted = (table[options.weights] > 0).to_numpy()
    if not weighted.all():
        unweighted = "row(s) has/have no weight above zero, or lies/lie outside the selection"
        note.dropped(
            f"{counted((~weighted).sum(), unweighted, of=len(table))}. Such rows are left out, and "
            "their PSUs stay in the design."
        )
    kept, weights = table[weighted], table[options.weights][weighted]
    return Sample(
        kept,
        lambda: pd.Series(unit[weighted], kept.index),
        weights / weights.mean(),
        Sampling.with_replacement(unit, stratum)[weighted],
        options.lonely_psu,
    )


def _related(table: pd.DataFrame, *columns: str | None) -> pd.Series:
    names = [name for name in dict.fromkeys(columns) if name and not table[name].is_unique]
    return pd.Series(linked(table[names]) if names else np.arange(len(table)), table.index)


def numbered(rows: pd.DataFrame, *columns: str) -> Ints:
    """A number for each combination of the columns' values."""
    if not columns:
        return np.zeros(len(rows), np.intp)
    return np.asarray(rows.groupby(list(columns), sort=False).ngroup(), dtype=np.intp)
