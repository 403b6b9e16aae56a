"""`nnet::multinom`, by Newton's method. `numerics/multinomial_likelihood.py` has the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError
from pacebridge.core.notes import note
from pacebridge.models.fitters.generalised import note_separation
from pacebridge.models.fitters.resistant import MASS
from pacebridge.models.formula.contrasts import StatedContrasts
from pacebridge.models.formula.design import design_of
from pacebridge.models.formula.model_frame import ModelFrame, finite, model_frame
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import Call, Name, Node
from pacebridge.models.formula.terms import Formula, terms_of
from pacebridge.models.model import Aligned, Covariance, Model, choice, note_aliased, spread
from pacebridge.models.model_call import Fitter
from pacebridge.numerics.least_squares import least_squares
from pacebridge.numerics.multinomial_likelihood import Multinomial, indicators, log_probabilities

_MOST_PARAMETERS = 5_000
_R_TRUNCATES = 2.0**26  # the information's condition number, beyond which nnet's vcov drops a part


def multinom(
    formula: Formula,
    data: Scope,
    weights: Node | None = None,
    subset: Node | None = None,
    *,
    contrasts: StatedContrasts | None = None,
    Hess: bool = False,
    trace: bool = False,
    maxit: int | None = None,
    reltol: float | None = None,
    abstol: float | None = None,
    MaxNWts: int | None = None,
) -> "MultinomialModel":
    """A multinomial logistic regression, against the outcome's first level.

    The true maximum is found, so the arguments that steer R's search change nothing.

    Examples
    --------
    >>> import pacebridge
    >>> from pacebridge.models import multinom
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> fit = multinom("cut(true_pace, 3) ~ age", people)
    >>> fit.table[["level", "term", "estimate"]].round(2)
              level         term  estimate
    0  (0.753,1.15]  (Intercept)     -0.29
    1  (0.753,1.15]          age      0.07
    2   (1.15,1.54]  (Intercept)     -5.06
    3   (1.15,1.54]          age      0.17
    """
    frame = model_frame(data, terms_of(formula, data.table), subset, [weights], drop_levels=False)
    if frame.terms.offsets:
        raise InputError("An offset is not supported for multinom().")
    design, w = design_of(frame, contrasts=contrasts), frame.weights(weights)
    levels, observed = _categories(frame)
    counts = observed if w is None else observed * w
    if len(levels) < 2 or not counts.any(axis=1).all():
        raise InputError("multinom() needs two or more categories, and a count in each.")
    if not 0 < (size := (len(levels) - 1) * len(design.names)) <= _MOST_PARAMETERS:
        raise InputError(
            f"The model has {size:,} coefficients, for {len(levels):,} categories. It needs from 1 "
            f"to {_MOST_PARAMETERS:,}. If the outcome is a measurement, use lm() or cut() it."
        )
    x, sizes = design.matrix(frame), counts.sum(axis=0)
    plain = least_squares(x if sizes.all() else x * (sizes > 0)[:, None], sizes)
    note_aliased(compress(design.column_terms(), ~plain.kept))
    x, to_basis, unit = x[:, plain.kept], plain.root * np.sqrt(len(x)), sizes.mean()
    fit, separated = Multinomial((to_basis.T @ x.T).T, counts / unit).maximum()
    back = np.kron(np.eye(len(levels) - 1), to_basis)
    covariance = back @ fit.covariance @ back.T / unit
    if separated:
        note_separation()
    elif (values := np.linalg.eigvalsh(covariance))[-1] > _R_TRUNCATES * values[0]:
        note.info(
            "The covariates are so unlike in scale that R's own summary would give some errors "
            "too small. These are right; scale() the covariates to get the same in R."
        )
    return MultinomialModel(
        frame=frame,
        design=design,
        estimate=spread(back @ fit.estimate, np.tile(plain.kept, len(levels) - 1)),
        covariance=Covariance(covariance),
        levels=levels,
        observed=observed,
        total=float(sizes.sum()),
        log_likelihood=fit.log_likelihood * unit,
    )


def _categories(frame: ModelFrame) -> tuple[list[str], Floats]:
    """Their names, and their counts in each row."""
    if (node := frame.terms.response) is None:
        raise InputError("The formula needs an outcome on the left of its ~.")
    if (vector := frame[node]).kind != "matrix":
        factor = vector.as_factor()
        if len(levels := factor.used_levels()) < len(factor.labels):
            note.dropped(f"{node.text} has levels with no rows, which are left out.")
        if len(levels) > _MOST_PARAMETERS:
            raise InputError(f"{node.text} has {len(levels):,} values: too many for categories.")
        return levels, indicators(factor.with_levels(levels).codes)
    counts, columns = (
        finite(vector.values, node).T,
        node.arguments if isinstance(node, Call) else (),
    )
    names = [one.name for one in columns if isinstance(one, Name)]
    if len(names) != len(counts) or counts.min() < 0 or not counts.any(axis=0).all():
        raise InputError(
            f"{node.text} must be cbind() of plain columns of counts, with none negative and no "
            "row all zero."
        )
    return names, counts


@dataclass(frozen=True, eq=False, kw_only=True)
class MultinomialModel(Model):
    FUNCTION = "multinom"

    levels: list[str]
    observed: Floats
    """Categories by rows, without the weights."""
    total: float
    """Of the counts, with them."""
    log_likelihood: float

    @cached_property
    def _binary(self) -> bool:
        """R then fits a logistic regression, which has no column for a level."""
        response = self.frame.terms.response
        return (
            len(self.levels) == 2 and response is not None and self.frame[response].kind != "matrix"
        )

    @property
    def names(self) -> list[str]:
        if self._binary:
            return self.design.names
        return [f"{level}:{name}" for level in self.levels[1:] for name in self.design.names]

    def coefficients(self, covariance: Covariance) -> pd.DataFrame:
        table, terms = super().coefficients(covariance), self.design.names
        if not self._binary:
            table["term"] = terms * (len(self.levels) - 1)
            table.insert(0, "level", [level for level in self.levels[1:] for _ in terms])
        return table

    def statistics(self) -> dict[str, float]:
        edf, deviance = int(self.kept.sum()), -2 * self.log_likelihood
        return {
            "n": len(self.frame),
            "edf": edf,
            "deviance": deviance,
            "log_likelihood": self.log_likelihood,
            "aic": deviance + 2 * edf,
            "bic": deviance + np.log(self.total) * edf,
        }

    def fitted(self) -> Aligned:
        return self.predict(None, "probs")

    def residuals(self, kind: str | None = None) -> Aligned:
        choice(kind, ["response"], "A residual's type")
        return self._by_level(self.frame, self.observed / self.observed.sum(axis=0)) - self.fitted()

    def predict(self, new: Scope | None, type: str | None = None) -> Aligned:  # type: ignore[override]
        frame = self.new_frame(new)
        logs = log_probabilities(self.design.matrix(frame), np.nan_to_num(self.estimate))
        if choice(type, ["class", "probs"], "The type") == "probs":
            return self._by_level(frame, np.exp(logs))
        codes = frame.aligned(1.0 * logs.argmax(axis=0)).fillna(-1)
        likeliest = pd.Categorical.from_codes(codes.to_numpy(int), pd.Index(self.levels))
        return pd.Series(likeliest, codes.index)

    def anova(self, others: Sequence[Self], **options: Any) -> pd.DataFrame:
        """Likelihood ratio tests, from the smallest fit to the largest."""
        choice(options.pop("test", None), ["Chisq"], "The test")
        if options or not others:
            self.unsupported("anova() with other options, or of one fit,")
        self.refuse_unlike(others)
        table = pd.DataFrame(one.statistics() for one in (self, *others))
        table = table.sort_values("edf", kind="stable", ignore_index=True)
        df, statistic = table["edf"].diff(), -table["deviance"].diff()
        columns = {
            "df_residual": len(self.frame) * (len(self.levels) - 1) - table["edf"],
            "residual_deviance": table["deviance"],
            "df": df,
            "statistic": statistic,
            "p_value": chdtrc(df.where(df > 0), statistic.where(statistic >= 0)),
        }
        return pd.DataFrame(columns)

    def _by_level(self, frame: ModelFrame, values: Floats) -> Aligned:
        return frame.aligned(values[1]) if self._binary else frame.aligned(values.T, self.levels)


FITTERS = (Fitter(multinom, ("nnet",), MASS, early_stop=1e-2),)
