"""A simulated trial with a known effect, by default about the size of CALERIE."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pacebridge.core.errors import InputError

BASELINE_SD = 0.1


def simulate_trial(
    people: int = 198,
    effects: Sequence[float] = (-0.25, -0.35),
    variances: tuple[float, float, float] = (0.2, 0.05, 0.15),
    missed: float = 0.05,
    seed: int = 1,
) -> pd.DataFrame:
    """A simulated trial: id, arm ("control" or "treated"), sex, month, age and the score `pace`.

    Two people in three are treated, and there is a visit at month 0 and every 12 months after it.
    `effects` are the true effects at the follow-ups, and `variances` those of the random intercept,
    the random slope and the residual, all in baseline SDs. Without treatment, the score rises by
    0.05 SD a year. `missed` is the chance of missing each follow-up.

    Returns
    -------
    DataFrame
        A row for each person and visit.

    Examples
    --------
    >>> import pacebridge
    >>> pacebridge.simulate_trial().head(3).round(2)
            id      arm     sex  month   age  pace
    0  sim0001  control  female      0  35.8  1.01
    1  sim0001  control  female     12  36.8  1.00
    2  sim0001  control  female     24  37.8  1.00
    """
    if people < 6 or not len(effects) or min(variances) < 0 or not 0 <= missed < 1:
        raise InputError(
            "A simulated trial needs six or more people, an effect for each follow-up, variances "
            "of zero or more, and a chance of missing a visit that is at least 0 and below 1."
        )
    random, k = np.random.default_rng(seed), np.arange(len(effects))
    treated = np.arange(people) % 3 > 0
    age = random.uniform(21, 50, people)
    baseline = 0.3 * (age - 35.5) / np.sqrt(29**2 / 12) + random.normal(0, np.sqrt(0.91), people)
    intercept, slope, residual = np.sqrt(variances)
    change = (
        0.05 * (k + 1)
        + np.outer(treated, effects)
        - 0.2 * baseline[:, None]
        + random.normal(0, intercept, (people, 1))
        + random.normal(0, slope, (people, 1)) * k
        + random.normal(0, residual, (people, len(k)))
    )
    scores = baseline[:, None] + np.column_stack([np.zeros(people), change])
    person, year = np.divmod(np.arange(scores.size), len(k) + 1)
    table = pd.DataFrame(
        {
            "id": [f"sim{number + 1:04}" for number in person],
            "arm": np.where(treated, "treated", "control")[person],
            "sex": random.choice(["female", "male"], people)[person],
            "month": 12 * year,
            "age": age[person].round(1) + year,
            "pace": 1 + BASELINE_SD * scores.ravel(),
        }
    )
    absent = (year > 0) & (random.random(len(table)) < missed)
    return table.drop(index=table.index[absent]).reset_index(drop=True)
