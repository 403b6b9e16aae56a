"""Takes technical effects, such as those of chips, out of a trial's scores.

    score = T·b + visit·arm + person + error,   with total variance τ² = σ²_person + σ²

The authors omit visit·arm, and so take out part of the treatment.

Estimating b moves the corrected baselines. With T and the whole design X centred over n of them,
and V the covariance of all coefficients, their expected sum of squares is not (n − 1)·τ² but

    (n − 1)·τ² − 2·tr(T·V_b·Xᵀ) + tr(T·V_bb·Tᵀ)

Some combinations of T last: they hardly change within a person, as when one chip holds all of a
person's samples. Their effects come from comparing people, just as the treatment's does.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.errors import FitError, InputError, opt
from pacebridge.core.notes import note
from pacebridge.models.stage_design import build_design
from pacebridge.models.stage_terms import complete_rows, model_terms
from pacebridge.numerics.aliasing import independent_columns
from pacebridge.numerics.mixed.blocks import Effect
from pacebridge.numerics.mixed.fit_mixed import MixedDesign
from pacebridge.numerics.panel import within
from pacebridge.validation.clusters import number_people
from pacebridge.validation.score_values import refuse_constant
from pacebridge.validation.trial_input import TrialOptions

_LASTING = 0.23
"""The most of a lasting combination's variance that lies within people. A share that no regular
layout has, so that rounding never decides."""


@dataclass(frozen=True)
class Correction:
    """The corrected score. Each matrix has its rows, and no columns if nothing is allowed for."""

    values: pd.Series
    technical: Floats
    lasting: Floats
    technical_root: Floats
    """T·R_b/τ, where V = R·Rᵀ."""
    design_root: Floats
    """X·R/τ."""

    @classmethod
    def as_if_known(cls, values: pd.Series) -> "Correction":
        return cls(values, *np.empty((4, len(values), 0)))

    def columns(self, later: pd.Index, baselines: pd.Index) -> tuple[Floats, Floats]:
        """For these follow-ups: the change in T since baseline, and the part of T that lasts."""
        now, first = map(self.values.index.get_indexer, (later, baselines))
        return self.technical[now] - self.technical[first], _centred(self.lasting[first])

    def variance_share(self, baselines: pd.Index) -> float:
        """What is expected of the variance of these corrected baselines, as a share of τ²."""
        rows = self.values.index.get_indexer(baselines)
        t, x = _centred(self.technical_root[rows]), _centred(self.design_root[rows])
        return float(1 + (t * (t - 2 * x)).sum() / (len(rows) - 1))


def correct(table: pd.DataFrame, score: str, options: TrialOptions) -> Correction:
    terms = model_terms(table, [], options.technical)
    rows = complete_rows(table, terms, [score, options.id, options.visit], f"'{score}'")
    refuse_constant(rows[score])
    if not terms.columns:
        return Correction.as_if_known(rows[score])
    design = build_design(terms, rows, options.reference).matrix
    technical, person = design[:, 1:], number_people(rows[options.id])
    if options.as_published:
        note.caution(
            "The technical correction omits visit and arm, as published, which shrinks the "
            "treatment's effect where the terms have many levels."
        )
    else:
        visit = np.asarray(rows[options.visit].cat.codes, dtype=np.intp)
        design = _with_treatment(design, visit, table[options.arm].loc[rows.index], score, options)
        lasting = _lasting(technical, person, score)
    intercept = Effect(person, int(person.max()) + 1, np.ones((1, len(rows))))
    try:
        fit = MixedDesign(design, [intercept]).fit(rows[score].to_numpy())
    except FitError as error:
        raise FitError(f"The technical correction of '{score}' failed. {error}") from None
    own = slice(1, 1 + technical.shape[1])
    values = rows[score] - technical @ fit.coefficients[own]
    if options.as_published:
        return Correction.as_if_known(values)
    root = fit.root / np.sqrt(fit.variances[0].item() + fit.residual_variance)
    return Correction(values, technical, lasting, technical @ root[own], design @ root)


def confounded(score: str) -> InputError:
    return InputError(
        f"For '{score}', the technical terms cannot be told from the treatment, as when each "
        f"chip holds one arm at one visit. Give {opt('technical')} fewer terms."
    )


def _with_treatment(
    design: Floats, visit: Ints, arm: pd.Series, score: str, options: TrialOptions
) -> Floats:
    """With the columns of visit·arm. The arms' differences at baseline come last, so that they are
    the ones dropped when aliased: randomisation makes them zero."""
    later = np.equal.outer(visit, np.unique(visit[visit > 0]))
    treated = pd.get_dummies(arm.mask(arm == options.control)).to_numpy(bool)
    effects = (later[:, :, None] & treated[:, None, :]).reshape(len(visit), -1)
    parts = [design, later, effects[:, effects.any(axis=0)], treated & (visit == 0)[:, None]]
    matrix = np.hstack(parts)
    kept = independent_columns(matrix)
    _, _, of_effects, _ = np.split(kept, np.cumsum([part.shape[1] for part in parts[:-1]]))
    if not of_effects.all():
        raise confounded(score)
    return matrix[:, kept]


def _lasting(technical: Floats, person: Ints, score: str) -> Floats:
    basis = np.linalg.qr(_centred(technical))[0]
    changes = within(basis, [person])
    shares, combinations = np.linalg.eigh(changes.T @ changes)
    if np.count_nonzero(shares < _LASTING) >= person.max():
        raise InputError(
            f"For '{score}', the technical terms cannot be told from the people, as when each "
            f"chip holds one person. Such a term cancels from every change: leave it out."
        )
    return np.asarray(basis @ combinations[:, shares < _LASTING])


def _centred(matrix: Floats) -> Floats:
    return np.asarray(matrix - matrix.mean(axis=0))
