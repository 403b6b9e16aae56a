"""Small simulated panels, on which nlme is quick."""

import numpy as np
import pandas as pd

import pacebridge

DEATHS = {"event": "died", "event_time": "years_followed"}
PBCSEQ_LOGS = ["alk.phos", "ast", "bili", "chol", "protime"]
PBCSEQ = {
    "time": "day",
    "time_unit": "days",
    "biomarkers": ["albumin", "platelet", *PBCSEQ_LOGS],
    "log": PBCSEQ_LOGS,
    "reverse": ["albumin", "platelet"],
    "keep_direction": ["alk.phos", "chol"],
    "standardise": "all",
    "outlier_sd": 0,
}


def small_panel(
    people=40, biomarkers=3, visits=6, seed=1, shared=(0.6, 0.4, 0.1), own=(0.5, 0.3, 0.08)
):
    random = np.random.default_rng(seed)
    years = np.arange(visits) * 4 + random.uniform(0, 2, (people, visits)) * (np.arange(visits) > 0)
    powers = (years[..., None] / 5) ** np.arange(3)
    person = random.normal([0, 0.5, 0], shared, (people, 3))
    frames = []
    for k in range(biomarkers):
        curves = person + random.normal(0, own, (people, 3))
        values = (powers @ curves[..., None])[..., 0] + random.normal(0, 0.2 + 0.1 * k, years.shape)
        ids = np.repeat(np.arange(1, people + 1), visits).astype(str)
        columns = {"id": ids, "biomarker": f"b{k}", "years": years.ravel(), "value": values.ravel()}
        frames.append(pd.DataFrame(columns))
    panel = pd.concat(frames, ignore_index=True).round(4)
    return panel[random.random(len(panel)) > 0.1].reset_index(drop=True)


def noise_cohort(people, seed, staggered=False):
    """Visits, people and options. People differ, but nothing rises on average or predicts death.

    Four biomarkers keep their Framingham-like schedule, or all have its first five exams.
    """
    cohort = pacebridge.simulate_biomarkers(people, seed=seed, age_correlation=0)
    random = np.random.default_rng([seed, 1])
    names = ["glucose", "albumin", "fev1", "il6"]
    visits = cohort.biomarkers[["id", "exam", "years", *names]]
    if not staggered:
        visits = visits.query("exam <= 5").assign(**dict.fromkeys(names, 0.0))
    person = pd.factorize(visits["id"])[0]
    powers = np.vander(visits["years"] / 5, 3, increasing=True)
    shared = random.normal(0, [0.3, 0.11, 0.01], (people, 3))
    for name in names:
        curves = shared + random.normal(0, [0.7, 0.12, 0.015], (people, 3))
        values = (powers * curves[person]).sum(axis=1) + random.normal(0, 0.5, len(visits))
        visits[name] = visits[name] * 0 + values
    options = {"biomarkers": names, "keep_direction": names, "sex": "sex", "age": "age"}
    return visits, cohort.people, options
