import numpy as np
import pytest

import pacebridge


@pytest.mark.parametrize(("people", "cohorts"), [(100, 30), (200, 20), (4988, 3)])
def test_95_percent_intervals_cover_the_true_slopes(people, cohorts):
    covered = []
    for seed in range(cohorts):
        cohort = pacebridge.simulate_biomarkers(people, seed=seed)
        fit = pacebridge.fit_slopes(cohort.panel).table.merge(cohort.people, on="id")
        covered.append(((fit["slope"] - fit["true_slope"]).abs() < 1.96 * fit["std_error"]).mean())
    assert 0.93 <= np.mean(covered) <= (0.99 if people < 1000 else 0.965)
    assert min(covered) > 0.8


def test_the_default_z_scores_recover_the_mean_slope_on_the_framingham_schedule():
    cohort = pacebridge.simulate_biomarkers(1000)
    options = {name: value for name, value in cohort.options.items() if name != "reference_ages"}
    result = pacebridge.pace_of_aging(cohort.biomarkers, cohort.people, **options)
    # The reference's SD is the unit, and it is only near the simulation's.
    assert result["fixed"]["estimate"][1] == pytest.approx(0.25, abs=0.03)


def test_scaling_the_true_slopes_recovers_the_true_pace():
    people = pacebridge.simulate_biomarkers(20_000, age_correlation=0).people
    slopes = people[["id", "true_slope"]].rename(columns={"true_slope": "slope"})
    survival = {"event": "died", "event_time": "years_followed", "follow_up": 30}
    pace = pacebridge.scale_pace(slopes, people, sex="sex", age="age", **survival).table["pace"]
    # Each Gompertz model omits the other's covariate, which shrinks b_ratio more than b_age.
    assert 0.8 < np.polyfit(people["true_pace"], pace, 1)[0] < 1.05
    assert pace.mean() == pytest.approx(1)


def test_raw_biomarkers_give_a_pace_that_tracks_the_truth():
    cohort = pacebridge.simulate_biomarkers(1500)
    result = pacebridge.pace_of_aging(cohort.biomarkers, cohort.people, **cohort.options)
    both = result.table.merge(cohort.people, on="id")
    assert both["pace"].corr(both["true_pace"]) > 0.6
    assert both["slope"].mean() > 0
    assert (both["pace"].isna() == (both["status"] != "ok")).all()
