"""Times cox, hazards, poisson, multinomial and associate beside R, on simulated cohorts."""

from timing import beside_script, header, is_quick, measure_r, measure_stage, row

import numpy as np
import pandas as pd

from pacebridge.numerics.compiled_later import CompiledLater

MODEL = {"scores": "pace", "age": "age", "adjust": ["sex", "smoking", "bmi"]}
FOLLOW_UP = {"time": "years", "event": "died"}
OUTCOMES = {
    "cox": FOLLOW_UP,
    "hazards": FOLLOW_UP,
    "poisson": {"outcome": "diseases"},
    "multinomial": {"outcome": "cognition"},
    "associate": {"exposure": "cognition"},
}

PLAIN_COXPH = (
    "coef(survival::coxph(survival::Surv(years, died) ~ z + age + sex + smoking + bmi, table))"
)


def simulate(size):
    """Follow-up is in whole days, so times tie as they do in real cohorts."""
    random = np.random.default_rng(1)
    z, age = random.normal(size=size), random.uniform(50, 90, size)
    risk = np.exp(0.4 * z + 0.04 * (age - 70))
    death = 15 * (random.exponential(size=size) / risk) ** (1 / 1.5)
    censoring = random.uniform(5, 15, size)
    utility = np.outer(np.log(risk), [0, 0.5, 1]) - [0, 1, 2] + random.gumbel(size=(size, 3))
    return pd.DataFrame(
        {
            "pace": 1 + 0.15 * z + 0.003 * (age - 70),
            "age": age,
            "sex": random.choice(["female", "male"], size),
            "smoking": random.choice(["current", "former", "never"], size),
            "bmi": random.lognormal(3.3, 0.15, size),
            "years": np.ceil(365.25 * np.minimum(death, censoring)) / 365.25,
            "died": (death <= censoring).astype(int),
            "diseases": random.poisson(risk),
            "cognition": np.array(["normal", "impaired", "dementia"])[utility.argmax(axis=1)],
        }
    )


def beside_coxph(size):
    """Our whole stage, with its tests and curves, beside the bare fit."""
    table = simulate(size)
    ours = measure_stage("cox", table=table, **MODEL, **FOLLOW_UP)
    residual = table["pace"] - np.polyval(np.polyfit(table["age"], table["pace"], 1), table["age"])
    theirs = measure_r(
        PLAIN_COXPH, packages=["survival"], table=table.assign(z=residual / residual.std())
    )
    np.testing.assert_allclose(ours.answer["coefficients"]["estimate"], theirs.answer, atol=1e-7)
    row("`cox`", f"{size:,} rows", ours, "`coxph` alone", theirs)


if __name__ == "__main__":
    quick = is_quick(__doc__)
    CompiledLater.patience = 0  # as after the first few fits on a machine, which run in Python
    header()
    for size in (3_500,) if quick else (3_500, 35_000):
        for name, outcome in OUTCOMES.items():
            beside_script(name, f"{size:,} rows", table=simulate(size), **MODEL, **outcome)
    beside_coxph(50_000 if quick else 500_000)
