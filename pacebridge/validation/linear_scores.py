"""A score as the outcome of least squares: what `age-trend` and `associate` share."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.frames import Columns
from pacebridge.numerics.least_squares import least_squares
from pacebridge.validation.clusters import refuse_few, robust_tidy
from pacebridge.validation.score_values import refuse_exact_fit
from pacebridge.validation.survey_sample import Sample
from pacebridge.validation.tidy_tables import keyed, tidy_columns


@dataclass(frozen=True, eq=False)
class LinearFit:
    found: Columns
    """A tidy table of the contrasts."""
    influence: Floats
    """Rows by contrasts."""
    residuals: Floats


def fit_score(
    matrix: Floats,
    score: pd.Series,
    contrasts: Floats,
    sample: Sample,
    cluster: Ints | None,
    label: str,
) -> LinearFit:
    """Errors are a survey's, or else CR2 on the clusters, or else classical."""
    values, weights = score.to_numpy(float), sample.weights_of(score.index)
    if weights is not None:
        matrix, values = matrix * np.sqrt(weights)[:, None], values * np.sqrt(weights)
    fit, df = least_squares(matrix, values), len(matrix) - matrix.shape[1]
    refuse_exact_fit(fit.residuals, values, df, str(score.name))
    estimates, sandwich = contrasts @ fit.coefficients, fit.sandwich(matrix)
    influence = sandwich.influence(contrasts @ fit.root)
    if sample.is_survey:
        found = keyed(sample.tidy(estimates, influence, score.index, label))
    elif cluster is None:
        found = tidy_columns(estimates, fit.std_errors(contrasts, df), df) | {"df": float(df)}
    else:
        refuse_few(cluster, label)
        found = keyed(robust_tidy(estimates, sandwich, contrasts @ fit.root, cluster, label))
    return LinearFit(found, influence, fit.residuals)
