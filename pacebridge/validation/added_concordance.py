"""Which score ranks people's risks best. See `added_concordance.R`.

Two concordances on the same rows differ by D = C₁ − C₂, and each row's influence on D is the
difference of its influences. The paired test is D over the error that these give, as in R's
`concordance(fit1, fit2)`. The coefficients are taken as fixed.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import PacebridgeError
from pacebridge.core.frames import Columns
from pacebridge.core.notes import collect_notes, note
from pacebridge.validation.survey_sample import Sample
from pacebridge.validation.tidy_tables import keyed, tidy_columns

_SAME = 1e-7  # an error that is only rounding, as where two models rank everyone alike


@dataclass(frozen=True, eq=False)
class Ranking:
    """A model's concordance, and each row's influence on it."""

    concordance: float
    influence: Floats
    rows: pd.Index


def added(whole: Ranking, covariates: Ranking, sample: Sample) -> dict[str, float]:
    found = {name: x[0] for name, x in _differences([whole, covariates], sample).items()}
    return {
        "added_concordance": found["estimate"],
        "added_concordance_std_error": found["std_error"],
        "added_concordance_low": found["conf_low"],
        "added_concordance_high": found["conf_high"],
        "added_concordance_p_value": found["p_value"],
    }


def comparisons(
    rankings: Mapping[str, Ranking],
    refit: Callable[[str, pd.Index], Ranking],
    sample: Sample,
    label: str,
) -> Columns:
    """Every pair of scores, on the rows that all their models use."""
    rows = reduce(pd.Index.intersection, (one.rows for one in rankings.values()))
    shared = list(rankings.values())
    if any(len(one.rows) > len(rows) for one in shared):
        note.info(f"For {label}, the scores are compared on the {len(rows)} rows that have all.")
        try:
            with collect_notes():
                shared = [refit(score, rows) for score in rankings] if len(rows) else []
        except PacebridgeError:
            shared = []
    first, second = np.triu_indices(len(rankings), 1)
    if shared:
        found = _differences(shared, sample)
    else:
        note.caution(f"For {label}, too few rows have every score, so no two are compared.")
        found = tidy_columns(*np.full((2, len(first)), np.nan))
    scores = np.array(list(rankings))
    return keyed(found, score=scores[first], other=scores[second]) | {"n": len(rows)}


def _differences(rankings: list[Ranking], sample: Sample) -> Columns:
    values = np.array([one.concordance for one in rankings])
    influence = np.column_stack([one.influence - rankings[0].influence for one in rankings])
    v, df = sample.covariance(influence, rankings[0].rows)
    a, b = np.triu_indices(len(values), 1)
    errors = np.sqrt(np.maximum(v[a, a] + v[b, b] - 2 * v[a, b], 0))
    return tidy_columns(values[a] - values[b], np.where(errors > _SAME, errors, np.nan), df)
