"""Small simulated panels, on which nlme is quick."""

import numpy as np
import pandas as pd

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
