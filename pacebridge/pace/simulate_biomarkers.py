"""A simulated cohort with the Framingham Offspring Study's schedule of visits and biomarkers.

The schedule follows Marella et al.'s FraminghamPACE. The biomarkers' levels and spreads are
invented to look plausible, and describe no real population.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError
from pacebridge.pace.person_table import YEARS_IN_T

EXAM_YEARS = np.array([0, 7.9, 12.3, 15.8, 19.4, 23.4, 26.3, 32.7])
STUDY_YEARS = 48
MEAN_SLOPE, SLOPE_SD, PACE_SD = 0.25, 0.11, 0.2
AGE_LOG_HAZARD = 0.09


class _Biomarker(NamedTuple):
    exams: tuple[int, ...]
    level: float
    spread: float
    """Negative where it falls with age; on the log scale where it is skewed."""
    skewed: bool = False


_BIOMARKERS = {
    "glucose": _Biomarker((1, 2, 3, 4, 5, 6, 7, 8), 92, 0.11, skewed=True),
    "albumin": _Biomarker((1, 2), 4.6, -0.3),
    "bun": _Biomarker((1, 2), 14, 0.25, skewed=True),
    "mcv": _Biomarker((1, 2), 88, 4.5),
    "total_protein": _Biomarker((1, 2), 7.3, -0.4),
    "uric_acid": _Biomarker((1, 2), 5.3, 0.2, skewed=True),
    "wbc": _Biomarker((1, 2), 6.2, 0.25, skewed=True),
    "apolipoprotein_ratio": _Biomarker((3, 4), 0.65, 0.28, skewed=True),
    "creatinine": _Biomarker((2, 5, 6, 7, 8), 0.85, 0.17, skewed=True),
    "crp": _Biomarker((2, 6, 7, 8), 1.1, 0.9, skewed=True),
    "homocysteine": _Biomarker((2, 5, 6, 7), 8, 0.28, skewed=True),
    "fev1": _Biomarker((3, 5, 6, 7, 8), 3.6, -0.45),
    "fev1_fvc": _Biomarker((3, 5, 6, 7, 8), 0.78, -0.04),
    "waist_hip_ratio": _Biomarker((4, 5, 6, 7), 0.84, 0.06),
    "fibrinogen": _Biomarker((5, 6, 7), 280, 45),
    "insulin": _Biomarker((5, 7, 8), 7, 0.45, skewed=True),
    "il6": _Biomarker((7, 8), 1.4, 0.6, skewed=True),
}


@dataclass(frozen=True)
class SimulatedCohort:
    """Simulated data, with their truth."""

    biomarkers: pd.DataFrame
    """Raw values, a row for each visit: id, exam, years and the 17 biomarkers."""
    people: pd.DataFrame
    """id, sex, age, years_followed, died, true_slope and true_pace."""
    panel: pd.DataFrame
    """The same measurements on the model's own scale, which `true_slope` is in."""
    options: dict[str, Any]
    """The keywords of `pace_of_aging` that suit these tables."""


def simulate_biomarkers(
    people: int = 1000, *, seed: int = 1, age_correlation: float = 0.3, deaths: bool = True
) -> SimulatedCohort:
    """Simulate 17 biomarkers over eight exams and 33 years, with dropout and deaths.

    A person's slope correlates with their baseline age by `age_correlation`. Their hazard of death
    is that of someone 30·(true_pace − 1) years older.

    Returns
    -------
    SimulatedCohort
        `biomarkers` by visit, `people` with their true slopes and paces, the standardised `panel`,
        and the `options` that `pace_of_aging` needs for them.

    Examples
    --------
    >>> import pacebridge
    >>> list(pacebridge.simulate_biomarkers(100).people)
    ['id', 'sex', 'age', 'years_followed', 'died', 'true_slope', 'true_pace']
    """
    if people < 1 or seed < 0 or not -1 <= age_correlation <= 1:
        raise InputError("Give at least one person, a seed from 0, and a correlation from -1 to 1.")
    random = np.random.default_rng(seed)
    age = random.normal(36, 9, people).clip(12, 70).round(1)
    haste = age_correlation * (age - 36) / 9 + np.sqrt(1 - age_correlation**2) * random.normal(
        size=people
    )
    male = random.random(people) < 0.48
    pace = 1 + PACE_SD * haste
    death = (
        _time_to_death(age + 30 * (pace - 1) + 4 * male, random)
        if deaths
        else np.full(people, np.inf)
    )
    ids = np.array([f"sim{number:0{len(str(people))}}" for number in range(1, people + 1)])
    truth = {
        "id": ids,
        "sex": np.where(male, "male", "female"),
        "age": age,
        "years_followed": np.minimum(death, STUDY_YEARS).round(2).clip(0.01),
        "died": (death < STUDY_YEARS).astype(int),
        "true_slope": MEAN_SLOPE + SLOPE_SD * haste,
        "true_pace": pace,
    }

    years = (EXAM_YEARS + (EXAM_YEARS > 0) * random.normal(0, 0.4, (people, 8))).round(2)
    staying = np.cumprod(random.random((people, 8)) > 0.035, axis=1) == 1
    attended = (years == 0) | (
        staying & (years < death[:, None]) & (random.random((people, 8)) > 0.05)
    )
    person, exam = np.nonzero(attended)
    visits = pd.DataFrame({"id": ids[person], "exam": exam + 1, "years": years[attended]})

    start = random.normal(MEAN_SLOPE * (age - 36) / YEARS_IN_T, 0.3)
    own = np.column_stack([start, truth["true_slope"], random.normal(0.002, 0.01, people)])
    powers = np.vander(visits["years"] / YEARS_IN_T, 3, increasing=True)
    raw, standard = visits.copy(), visits.copy()
    for position, (name, marker) in enumerate(_BIOMARKERS.items()):
        curves = own + random.normal(0, [0.7, 0.12, 0.015], (people, 3))
        z = (powers * curves[person]).sum(axis=1) + random.normal(
            0, 0.4 + 0.02 * position, len(visits)
        )
        z[~np.isin(exam + 1, marker.exams) | (random.random(len(visits)) < 0.03)] = np.nan
        shift = marker.spread * (z + 0.4 * male[person])
        standard[name] = z
        raw[name] = (marker.level * np.exp(shift) if marker.skewed else marker.level + shift).round(
            3
        )

    panel = standard.melt(["id", "years"], list(_BIOMARKERS), var_name="biomarker").dropna()
    options = {
        "biomarkers": list(_BIOMARKERS),
        "log": [name for name, marker in _BIOMARKERS.items() if marker.skewed],
        "reverse": [name for name, marker in _BIOMARKERS.items() if marker.spread < 0],
        "sex": "sex",
        "age": "age",
        "reference_ages": [40, 60],
    }
    survival = {"event": "died", "event_time": "years_followed", "follow_up": 30} if deaths else {}
    panel = panel[["id", "biomarker", "years", "value"]].reset_index(drop=True)
    return SimulatedCohort(raw, pd.DataFrame(truth), panel, options | survival)


def _time_to_death(effective_age: Floats, random: np.random.Generator) -> Floats:
    """Inverts the cumulative hazard of Gompertz's law."""
    rate = 3e-5 * np.exp(AGE_LOG_HAZARD * effective_age)
    return np.log1p(AGE_LOG_HAZARD * random.exponential(size=len(rate)) / rate) / AGE_LOG_HAZARD
