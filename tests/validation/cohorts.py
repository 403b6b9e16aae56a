"""Simulated cohorts for the tests of cox, hazards, poisson and multinomial."""

import numpy as np
import pandas as pd

LOG_RATIO = 0.5
"""The true effect of one SD of `pace` on the hazard of `died`, on `count` and on status "ill"."""


def cohort(size, seed, gaps=0.0, decimals=1):
    """`decimals` is that of the times, so fewer give more ties."""
    random = np.random.default_rng(seed)
    z = random.normal(size=size)
    age = random.integers(40, 80, size)
    risk = np.exp(LOG_RATIO * z + 0.02 * (age - 60))
    death = 10 * (random.exponential(size=size) / risk) ** (1 / 1.5)  # Weibull, of shape 1.5
    censoring = random.uniform(2, 20, size)
    years = (np.minimum(death, censoring) + 10.0**-decimals).round(decimals)
    odds = np.column_stack([np.ones(size), np.ones(size), risk])
    status = (np.log(odds) + random.gumbel(size=odds.shape)).argmax(axis=1)
    table = pd.DataFrame(
        {
            "pace": (1 + 0.2 * z).round(4),
            "clock": (age + 3 * z + random.normal(0, 4, size)).round(1),
            "age": age,
            "sex": random.choice(["female", "male"], size),
            "site": random.choice(["north", "south", "west"], size),
            "visits": random.integers(1, 4, size),
            "bmi": random.lognormal(3.3, 0.15, size).round(1),
            "family": random.integers(size // 3, size=size),
            "entry": (random.uniform(0, 3, size) * random.integers(2, size=size)).round(decimals),
            "years": years,
            "died": (death <= censoring).astype(int),
            "stroke": random.integers(2, size=size),
            "before": random.poisson(1, size),
            "count": random.poisson(risk),
            "status": np.array(["healthy", "frail", "ill"])[status],
        }
    )
    for column in ("pace", "age", "site", "bmi", "years", "count", "status") if gaps else ():
        table[column] = table[column].mask(random.random(size) < gaps)
    return table
