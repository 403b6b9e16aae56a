"""How often `train` reports a hold-out R² above 0.1 for a random outcome.

The betas are the bundled GSE74193's, and the outcome is simulated. A run that is refused, since no
probe helps, reports nothing.
"""

from rates import number_of_runs, row  # isort: skip

import numpy as np
import pandas as pd

import pacebridge
from pacebridge.datasets import dataset

PEOPLE, PROBES = 40, 100
BRAIN = pd.read_csv(dataset("gse74193_betas"), index_col=0)


def null_cohort(seed, replicates):
    random = np.random.default_rng(seed)
    probes = random.choice(len(BRAIN), PROBES, replace=False)
    people = random.choice(BRAIN.shape[1], PEOPLE, replace=False).repeat(replicates)
    betas = BRAIN.iloc[probes, people].set_axis([f"s{n}" for n in range(len(people))], axis=1)
    if replicates > 1:
        betas = (betas + random.normal(0, 0.005, betas.shape)).clip(0, 1)
    outcome = random.normal(size=PEOPLE).repeat(replicates)
    return betas, pd.DataFrame({"sample": betas.columns, "id": people, "outcome": outcome})


def r_squared(cohort, **options):
    try:
        clock = pacebridge.train_clock(*cohort, outcome="outcome", jobs=1, **options)
    except pacebridge.InputError:
        return np.nan
    return clock.summary["holdout_r_squared_score"] or np.nan


if __name__ == "__main__":
    runs = number_of_runs(__doc__, default=60)
    for people, replicates in (("40 people", 1), ("40 people in duplicate", 2)):
        for model, alpha in (("elastic net", 0.5), ("ridge", 0)):
            cohorts = [null_cohort(seed, replicates) for seed in range(runs)]
            default, published = (
                np.array([r_squared(one, alpha=alpha, as_published=switch) for one in cohorts])
                for switch in (False, True)
            )
            design = f"A random outcome, {people}, {PROBES} real probes; {model}"
            row("train", "Hold-out R² above 0.1", design, default > 0.1, published > 0.1)
