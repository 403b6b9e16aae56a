"""Quick versions of benchmarks/noise/pace.py. All data are simulated."""

import numpy as np
import pytest

import pacebridge
from pacebridge import InputError
from pacebridge.numerics.gompertz import fit_gompertz
from tests.pace.cohorts import DEATHS, noise_cohort


@pytest.mark.parametrize("staggered", [False, True])
def test_noise_has_no_trend_and_no_slope(staggered):
    trends, slopes = [], []
    for seed in range(8):
        visits, people, options = noise_cohort(150, seed, staggered)
        panel = pacebridge.prepare_biomarkers(visits, people=people, **options)
        trends += panel["biomarkers"].eval("change_per_year / std_error").tolist()
        slopes.append(pacebridge.fit_slopes(panel)["fixed"].eval("estimate / std_error")[1])
    assert np.mean(np.abs(trends) > 1.96) < 0.2
    assert np.sum(np.abs(slopes) > 1.96) <= 2


@pytest.mark.parametrize("seed", range(4))
def test_noise_gets_no_pace(seed):
    visits, people, options = noise_cohort(200, seed, staggered=True)
    with pytest.raises(InputError, match="The pace would be noise"):
        pacebridge.pace_of_aging(visits, people, **options, **DEATHS)


def test_slopes_unrelated_to_death_seldom_get_a_pace():
    people = pacebridge.simulate_biomarkers(300).people
    random, refused = np.random.default_rng(0), 0
    for _ in range(30):
        slopes = people[["id"]].assign(slope=random.normal(1, 0.3, 300))
        try:
            pacebridge.scale_pace(slopes, people, age="age", follow_up=30, **DEATHS)
        except InputError:
            refused += 1
    assert refused >= 27


def test_the_ratios_hazard_holds_its_size_plain_and_adjusted():
    people = pacebridge.simulate_biomarkers(200, age_correlation=0).people
    time, died, age = people[["years_followed", "died", "age"]].to_numpy().T
    for covariates in (lambda x: [x], lambda x: [x + age / 30, age]):
        ratios = np.random.default_rng(0).normal(1, 0.3, (1000, 200))
        fits = (fit_gompertz(time, died, *covariates(ratio)) for ratio in ratios)
        assert 0.03 <= np.mean([abs(fit.estimate) > 1.96 * fit.std_error for fit in fits]) <= 0.07
