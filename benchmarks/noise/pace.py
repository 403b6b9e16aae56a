"""How often the Pace of Aging stages find something in simulated noise, or miss a planted truth."""

import sys
from pathlib import Path

from rates import number_of_runs, row

# isort: split
import numpy as np
import pandas as pd

import pacebridge
from pacebridge.numerics.gompertz import fit_gompertz
from pacebridge.numerics.mixed.growth.cell_summaries import Cells
from pacebridge.numerics.mixed.growth.fit_growth import fit_growth

sys.path.append(str(Path(__file__).parents[2]))
from tests.pace.cohorts import DEATHS, noise_cohort

Z = 1.96


def coverage(people, runs):
    """One fit has both kinds of error, so this calls the fitter itself."""
    shares, singular, missed = [], [], []
    for seed in range(runs):
        cohort = pacebridge.simulate_biomarkers(people, seed=seed)
        panel = cohort.panel
        (person, ids), (biomarker, _) = (pd.factorize(panel[name]) for name in ("id", "biomarker"))
        t, y = panel["years"].to_numpy() / 5, panel["value"].to_numpy()
        fit = fit_growth(Cells.from_rows(person, biomarker, t, y, 2))
        error = abs(fit.slopes - cohort.people.set_index("id")["true_slope"][ids].to_numpy())
        shares.append([np.mean(error < Z * se) for se in (fit.slope_errors, fit.plug_in_errors)])
        singular.append(fit.singular)
        missed.append(abs(fit.beta[1] - 0.25) > Z * np.sqrt(fit.beta_covariance[1, 1]))
    shares, design = np.array(shares), f"Framingham-like, {people} people"
    covered = "True slopes within their 95% interval"
    row("slopes", covered, design, *shares.T)
    row("slopes", covered, f"{design}; singular optima only", *shares[singular].T)
    row("slopes", covered, f"{design}; the worst cohort", *np.full(shares.shape, shares.min(0)).T)
    row("slopes", "Fixed slope: the planted value rejected", design, missed, missed)


def from_raw_noise(people, staggered, runs):
    rejected, paced = [], []
    for seed in range(runs):
        visits, sheet, options = noise_cohort(people, seed, staggered)
        slopes = pacebridge.fit_slopes(
            pacebridge.prepare_biomarkers(visits, people=sheet, **options)
        )
        slope = slopes["fixed"].iloc[1]
        rejected.append(abs(slope["estimate"]) > Z * slope["std_error"])
        if staggered:
            paced.append(gets_a_pace(slopes, sheet, sex="sex"))
    start = "at different visits" if staggered else "together"
    design = f"{people} people who do not age; four biomarkers that start {start}"
    row("pace", "Fixed slope, from raw biomarkers", design, rejected)
    if paced:
        row("pace", "Anyone gets a pace", design, paced)


def gets_a_pace(slopes, people, **options):
    try:
        pacebridge.scale_pace(slopes, people, age="age", **DEATHS, **options)
    except pacebridge.InputError:
        return False
    return True


def hazards(people, runs):
    """`scale` refuses most of these, and then returns no table, so this calls the fitter too."""
    plain, confounded, adjusted, paced = [], [], [], []
    for seed in range(runs):
        sheet = pacebridge.simulate_biomarkers(people, seed=seed, age_correlation=0).people
        time, died, age = sheet[["years_followed", "died", "age"]].to_numpy().T
        ratio = np.random.default_rng([seed, 2]).normal(1, 0.3, people)
        aged = ratio + 0.01 * (age - 36)
        for hits, covariates in ((plain, [ratio]), (confounded, [aged]), (adjusted, [aged, age])):
            fit = fit_gompertz(time, died, *covariates)
            hits.append(abs(fit.estimate) > Z * fit.std_error)
        if seed < runs / 10:
            slopes = sheet[["id"]].assign(slope=ratio)
            ways = ({"as_published": False}, {"as_published": True})
            paced.append([gets_a_pace(slopes, sheet, follow_up=30, **way) for way in ways])
    design = f"{people} people, slopes unrelated to death"
    row("scale", "`b_ratio`", design, plain, plain)
    row("scale", "Anyone gets a pace", design, *np.transpose(paced))
    design = f"{people} people, slopes related to death only through age"
    row("scale", "`b_ratio` adjusted for age", design, adjusted, adjusted)
    row(
        "scale",
        "`b_ratio`, which is not meant to hold its size here",
        design,
        confounded,
        confounded,
    )


if __name__ == "__main__":
    runs = number_of_runs(__doc__, 1000)
    for people in (100, 200):
        coverage(people, runs)
    hazards(200, 2 * runs)
    from_raw_noise(200, True, runs)
    from_raw_noise(100, False, runs)
