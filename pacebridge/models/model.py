"""What every fitted model can do. Each of R's functions has a subclass for the rest.

For the contrast cᵀβ:   error = √(cᵀVc),   statistic = cᵀβ/error, which is t on `df`, or z
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError
from pacebridge.core.frames import quick_frame
from pacebridge.core.notes import note
from pacebridge.models.formula.design import Design
from pacebridge.models.formula.model_frame import ModelFrame
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import Node

Aligned = pd.Series | pd.DataFrame


@dataclass(frozen=True)
class Covariance:
    """Of the coefficients that are not aliased."""

    matrix: Floats
    df: Floats | float = np.inf
    """One for all the coefficients, or each one's. Infinite for z."""
    contrast_df: Callable[[Floats], Floats] | None = None
    """Where the df differ: those of each row of a matrix of contrasts."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    FUNCTION: ClassVar[str]
    """R's name for it, in messages."""
    METHODS: ClassVar[tuple[str, ...]] = ()
    """Its own further methods that users may call on the fit, such as `cox_zph`."""
    RATIO: ClassVar[str | None] = None
    """The column for exp(estimate), where R's summary shows that."""

    frame: ModelFrame
    design: Design
    estimate: Floats
    """NaN where a column is aliased."""
    covariance: Covariance
    offset: Node | None = None
    """The call's own argument; those in the formula are among the terms."""

    @property
    def names(self) -> list[str]:
        """Of the coefficients."""
        return self.design.names

    @cached_property
    def kept(self) -> Bools:
        return ~np.isnan(self.estimate)

    def statistics(self) -> dict[str, float]:
        """The one row of the table `model`. Every model has `n`; others follow broom's glance."""
        return {"n": len(self.frame)}

    def tables(self) -> dict[str, pd.DataFrame]:
        """Further tables of the result, which the R engine returns too."""
        return {}

    def diagnostics(self) -> dict[str, Any]:
        """For the result's provenance, such as the optimiser's record."""
        return {}

    def coefficients(self, covariance: Covariance) -> pd.DataFrame:
        error, df = (
            spread(values, self.kept)
            for values in (np.sqrt(np.diag(covariance.matrix)), covariance.df)
        )
        return wald_table({"term": self.names}, self.estimate, error, df, ratio=self.RATIO)

    def robust(self, kind: str | None, cluster: Ints | None) -> Covariance:
        """A sandwich covariance. `cluster` numbers the frame's rows from 0."""
        self.unsupported("A robust covariance")

    def contrast_df(
        self, contrasts: Floats, covariance: Covariance, cluster: Ints | None
    ) -> Floats | float:
        """For each row of `contrasts`. Override this where the coefficients' df differ."""
        return covariance.contrast_df(contrasts) if covariance.contrast_df else covariance.df

    def intervals(self, level: float) -> Floats | None:
        """Low and high for each coefficient, where R's `confint` is not Wald's interval."""
        return None

    def fitted(self) -> Aligned:
        return self.predict(None)

    def residuals(self, kind: str | None = None) -> Aligned:
        self.unsupported("residuals()")

    def predict(self, new: Scope | None, **options: Any) -> Aligned:
        """As R's `predict`. `new` is None for the rows of the fit."""
        self.unsupported("predict()")

    def anova(self, others: Sequence[Self], **options: Any) -> pd.DataFrame:
        """Of nested fits, this one first; or of its own terms if there are no others."""
        self.unsupported("anova()")

    def predictor(self) -> str | None:
        """The link, if link⁻¹(Xβ + offset) is its prediction, which a saved fit can then make."""
        return None

    def new_frame(self, new: Scope | None) -> ModelFrame:
        """The rows to predict for: those of `new` that have all the covariates."""
        if new is None:
            return self.frame
        scope = replace(new, learnt=self.frame.scope.learnt)
        return frame_for_prediction(scope, self.design, self.offset)

    def refuse_unlike(self, others: Sequence["Model"]) -> None:
        """Nested fits must be of one outcome, in the same rows."""
        for other in others:
            if type(other) is not type(self):
                raise InputError(f"anova() cannot compare {self.FUNCTION} with {other.FUNCTION}.")
            if not np.array_equal(self.frame.positions, other.frame.positions):
                raise InputError(
                    f"The fits use different rows ({len(self.frame)} and {len(other.frame)}), as "
                    "when a covariate has missing values. Fit them all to the complete rows."
                )
            if self.frame.terms.response != other.frame.terms.response:
                raise InputError("The fits have different outcomes, so they are not nested.")

    def unsupported(self, what: str) -> NoReturn:
        raise InputError(f"{what} is not supported for {self.FUNCTION}().")


def frame_for_prediction(scope: Scope, design: Design, *also: Node | None) -> ModelFrame:
    nodes = [*design.codings, *design.terms.offsets, *filter(None, also)]
    variables = {node: scope[node] for node in nodes}
    complete = np.ones(len(scope), dtype=bool)
    for vector in variables.values():
        complete &= ~vector.missing
    rows = np.flatnonzero(complete)
    return ModelFrame(scope, design.terms, {k: one[rows] for k, one in variables.items()}, rows)


def spread(values: Floats | float, kept: Bools) -> Floats:
    """With NaN in the places of the aliased columns."""
    whole = np.full(len(kept), np.nan)
    whole[kept] = values
    return whole


def wald_table(
    keys: Mapping[str, Sequence[str]],
    estimate: Floats,
    std_error: Floats,
    df: Floats | float,
    level: float = 0.95,
    ratio: str | None = None,
) -> pd.DataFrame:
    """The layout of every table of coefficients, after its `keys`."""
    with np.errstate(all="ignore"):
        statistic = estimate / std_error
        df = np.broadcast_to(df, estimate.shape)
        margin = stdtrit(df[:1] if (df == df[:1]).all() else df, (1 + level) / 2) * std_error
    columns = {
        "estimate": estimate,
        "std_error": std_error,
        "statistic": statistic,
        "p_value": 2 * stdtr(df, -np.abs(statistic)),
        "conf_low": estimate - margin,
        "conf_high": estimate + margin,
        "df": df,
    }
    if ratio is not None:
        logs = {ratio: "estimate", "ratio_low": "conf_low", "ratio_high": "conf_high"}
        with np.errstate(over="ignore"):
            columns |= {name: np.exp(columns[log]) for name, log in logs.items()}
    return quick_frame(keys, columns)


def note_aliased(
    terms: Iterable[str], cause: str = "constant, or aliased with other terms"
) -> None:
    """Given each dropped column's term. A level is never named, since it may be a person's ID."""
    if counts := Counter(terms):
        listed = (f"{term!r} ({counted(n, 'column(s)')})" for term, n in counts.items())
        note.aliased(f"Dropped as {cause}: {', '.join(listed)}.")


def choice(given: str | None, choices: Sequence[str], what: str) -> str:
    """One of a method's options, the first by default."""
    if given is not None and given not in choices:
        raise InputError(f"{what} is {' or '.join(map(repr, choices))} here, not {given!r}.")
    return given or choices[0]
