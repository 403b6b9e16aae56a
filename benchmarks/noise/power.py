"""The power that `power` plans, and how often `trial` finds the effect in simulated trials."""

from rates import number_of_runs  # isort: skip

import numpy as np
import pandas as pd

import pacebridge

BATCH = 50
"""Trials that share their dropouts, and so are analysed in one call."""
USUAL = {"reliability": 0.8, "stability": 0.9}
DESIGNS = {
    "equal arms": USUAL | {"effect": 0.3},
    "a small trial": USUAL | {"effect": 0.9},
    "a small trial, 3:1": USUAL | {"effect": 0.9, "allocation": 3},
    "2:1, 25% dropout": USUAL | {"effect": 0.4, "allocation": 2, "dropout": 0.25},
    "reliability 0.5, 3 assays": USUAL | {"effect": 0.4, "reliability": 0.5, "replicates": 3},
    "an earlier follow-up too, 25% dropout": USUAL | {"effect": 0.5, "dropout": 0.25},
}


def found_in_trials(random, options, plan, visits):
    """For each of BATCH trials, whether p < 0.05 at the last visit."""
    time, n = np.linspace(0, 1, visits), plan["people"]
    reliability, treated = options["reliability"], np.arange(n) >= plan["control"]
    covariance = reliability * options["stability"] ** np.abs(time - time[:, None])
    true = random.multivariate_normal(0 * time, covariance, (BATCH, n))
    errors = random.normal(0, np.sqrt(1 - reliability), (options["replicates"], *true.shape))
    scores = true + errors.mean(axis=0) + plan["effect"] * np.outer(treated, time)
    names = [f"y{number}" for number in range(BATCH)]
    person, visit = np.divmod(np.arange(n * visits), visits)
    table = pd.DataFrame(scores.reshape(BATCH, -1).T, columns=names)
    table = table.assign(id=person, visit=visit, arm=np.where(treated, "b", "a")[person])
    lost = (visit == visits - 1) & (random.random(n) < options["dropout"])[person]
    roles = {"id": "id", "visit": "visit", "arm": "arm", "baseline": 0, "control": "a"}
    effects = pacebridge.trial(table[~lost], scores=names, **roles).table
    return effects["p_value"][effects["visit"] == str(visits - 1)] < 0.05


runs = number_of_runs(__doc__, columns=("Planned", "Found"))
for seed, (name, options) in enumerate(DESIGNS.items()):
    result, random = pacebridge.power(**options), np.random.default_rng(seed)
    plan, visits = result.table.iloc[0], 3 if "earlier" in name else 2
    found = pd.concat(
        found_in_trials(random, result.options, plan, visits) for _ in range(0, runs, BATCH)
    )
    design = f"{name}; {plan['people']} people, {plan['effect']} SD"
    shares = f"{plan['power']:.1%} | {found.mean():.1%}"
    print(f"| `power` | Power | {design} | {len(found):,} | {shares} |", flush=True)
