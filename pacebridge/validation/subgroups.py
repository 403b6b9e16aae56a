"""A model for each subgroup, and the test that their effects are equal. See `subgroups.R`.

Estimates b have the covariance V = SRS, where S holds their own standard errors and R is the
correlation of their influences: the identity, unless subgroups share people, clusters or strata.
For q contrasts C, with ν degrees of freedom, Wald's test as adjusted by Korn and Graubard is

    F = (ν − q + 1)/(νq) · (Cb)'(CVC')⁻¹(Cb),    on q and ν − q + 1

Estimate i has νᵢ degrees of freedom and the share hᵢ = (C'(CVC')⁻¹CV)ᵢᵢ of the contrasts. Matching
the variance of CVC' to a Wishart's gives ν = q(q + 1)/(2 Σ hᵢ²/νᵢ), which for two subgroups is
Welch's. Correlated estimates draw on the same units, so ν is then at most the largest νᵢ.

Where a subgroup has few degrees of freedom, no ν keeps both the level and the power of one joint
test. So each of the m pairs of subgroups is tested on its own ν, and the least p-value becomes
1 − (1 − p)ᵐ, as in Tamhane's T2.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from pydantic import model_validator
from scipy.special import chdtrc, fdtrc

from pacebridge.core import roles
from pacebridge.core.arrays import Floats
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.io.tables.table import Table
from pacebridge.models.levels import as_labelled_factor
from pacebridge.validation.tidy_tables import Parts, as_tables, keyed, stack_tables
from pacebridge.validation.validation_input import ValidationOptions

if TYPE_CHECKING:
    from pacebridge.validation.survey_sample import Sample

_KEYS = ("term", "level", "reference")
_FEW_DF = 30


class SubgroupOptions(ValidationOptions):
    by: roles.Other[str | None] = None
    """The column of subgroups. Each gets a model of its own, with the same SD, and
    `interaction_p_value` tests that their effects are equal."""

    @model_validator(mode="after")
    def _grouped(self) -> Self:
        if self.by in self.scores:
            raise ValueError(f"The column {self.by!r} cannot be both a score and {opt('by')}.")
        return self

    def within_groups(self) -> Self:
        """Without the subgroup as a covariate, since it is constant in each model."""
        constant = (self.by, f"factor({self.by})")
        return self.model_copy(
            update={"adjust": tuple(t for t in self.adjust if t not in constant)}
        )


@dataclass(frozen=True, eq=False)
class Fitted:
    tables: Parts
    rows: pd.Index
    influence: Callable[[], Floats]
    """Those rows by the rows of `estimates`."""


def with_subgroups(frame: pd.DataFrame, table: Table, options: SubgroupOptions) -> pd.DataFrame:
    if (by := options.by) is None:
        return frame
    groups = frame[by] if by in frame else table.groups(by)
    if not 1 < (count := groups.nunique()) <= groups.count() / 3:
        raise InputError(
            f"{opt('by')} needs a column of two or more subgroups, each with enough rows for a "
            f"model, but {by!r} has {counted(count, 'different value(s)')} in {groups.count():,} "
            "rows.",
            column=by,
        )
    return frame.assign(**{by: groups})


def subgroups(
    table: pd.DataFrame, by: str | None, label: str
) -> Iterator[tuple[str | None, pd.DataFrame, str]]:
    """Each one's name, rows and label for messages. Without `by`, there is one, with no name."""
    if by is None:
        yield None, table, label
        return
    groups = as_labelled_factor(table[by])
    if lacking := groups.isna().sum():
        note.dropped(
            f"{counted(lacking, 'row(s) has/have', of=len(table))} no {by!r}, and so no subgroup."
        )
    for code, group in enumerate(groups.categories):
        yield group, table[groups.codes == code], f"{label} where {by!r} is {group!r}"


def side_by_side(fits: Mapping[str | None, Fitted], sample: "Sample") -> Parts:
    """The subgroups' tables, with the test of interaction for each effect that several have."""
    if None in fits:
        return fits[None].tables
    tables = as_tables(
        stack_tables(
            {name: keyed(table, group=group) for name, table in fit.tables.items()}
            for group, fit in fits.items()
        )
    )
    found, p_values = tables["estimates"], np.full(len(tables["estimates"]), np.nan)
    correlation = correlation_of(list(fits.values()), sample)
    effect = pd.factorize(pd.Series(map(tuple, found.filter(_KEYS).to_numpy())))[0]
    for same in (np.flatnonzero(effect == one) for one in range(effect.max() + 1)):
        p_values[same] = interaction_test(found.iloc[same], correlation[same][:, same])
    return tables | {"estimates": found.assign(interaction_p_value=p_values)}


def correlation_of(fits: Sequence[Fitted], sample: "Sample") -> Floats:
    """Of the estimates of fits that share no row."""
    from scipy.linalg import block_diag

    rows = fits[0].rows.append([fit.rows for fit in fits[1:]])
    covariance = sample.covariance(block_diag(*(fit.influence() for fit in fits)), rows)[0]
    with np.errstate(all="ignore"):
        return np.asarray(covariance / np.sqrt(np.outer(*[np.diag(covariance)] * 2)))


def interaction_test(found: pd.DataFrame, correlation: Floats, size: int = 1) -> float:
    """The p-value that subgroups' effects are equal. Each has `size` rows of the tidy table."""
    groups = np.arange(len(found)).reshape(-1, size)
    if len(groups) < 2:
        return np.nan
    if len(groups) == 2 or not (found["df"] < _FEW_DF).any():
        steps = np.diff(np.eye(len(groups)), axis=0)
        return wald_test(found, correlation, np.asarray(np.kron(steps, np.eye(size)), float))
    pairs = [np.concatenate(pair) for pair in combinations(groups, 2)]
    least = np.min([interaction_test(found.iloc[i], correlation[i][:, i], size) for i in pairs])
    with np.errstate(divide="ignore"):
        return float(-np.expm1(len(pairs) * np.log1p(-least)))


def wald_test(found: pd.DataFrame, correlation: Floats, contrasts: Floats) -> float:
    """The p-value, from rows of a tidy table. NaN if the errors cannot support it."""
    errors, own = found["std_error"].to_numpy(), found["df"].fillna(np.inf).to_numpy()
    if np.isnan(errors.sum() + correlation.sum()):
        return np.nan
    spread = contrasts @ (correlation * np.outer(errors, errors))
    covariance, q = spread @ contrasts.T, len(contrasts)
    if np.linalg.cond(covariance / np.sqrt(np.outer(*[np.diag(covariance)] * 2))) > 1e10:
        return np.nan
    shares = (contrasts * np.linalg.solve(covariance, spread)).sum(axis=0)
    apart = np.abs(correlation - np.eye(len(errors))).max() < 1e-9
    with np.errstate(divide="ignore"):
        matched = q * (q + 1) / (2 * (shares**2 / own).sum())
    df = np.clip(matched, own.min(), np.inf if apart else own.max())
    if df - q + 1 < 0.5:
        return np.nan
    tested = contrasts @ found["estimate"].to_numpy()
    wald = tested @ np.linalg.solve(covariance, tested)
    if np.isinf(df):
        return float(chdtrc(q, wald))
    return float(fdtrc(q, df - q + 1, wald * (df - q + 1) / (df * q)))
