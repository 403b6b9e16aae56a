"""How often the pacemaker's tests reject in simulated cohorts, with site selection in the loop.

The tests of a bend are made only where a trend is found, so their rows count those runs.
"""

from rates import number_of_runs, row

from functools import cache

import numpy as np
import pandas as pd

import pacebridge
from pacebridge.epm.epm import Cohort, EpmOptions, native
from pacebridge.epm.epm_input import Matrix
from pacebridge.io.betas import open_betas

LEVEL = 0.05
SELECTED = {"sites": 100}
PROBES = 1000


def cohort(random, ages, truth=None, *, probes=PROBES, rate=0.05, factors=0, gaps=0):
    """Of the probes, 60 follow `truth`, by about `rate` for each SD. Noise varies fourfold."""
    noise = random.normal(size=(probes, len(ages)))
    noise += random.normal(0, 0.5, (probes, factors)) @ random.normal(size=(factors, len(ages)))
    betas = 0.5 + 0.02 * 4 ** random.uniform(-0.5, 0.5, (probes, 1)) * noise
    if truth is not None:
        betas[:60] += np.outer(random.normal(0, rate, 60), (truth - truth.mean()) / truth.std())
    if gaps:
        betas[random.random(betas.shape) < gaps] = np.nan
    sheet = pd.DataFrame({"sample": [f"s{n}" for n in range(len(ages))], "age": ages})
    return pd.DataFrame(betas.clip(0, 1), probe_names(probes), sheet["sample"]), sheet


@cache
def probe_names(count):
    return pd.Index([f"cg{n:08}" for n in range(count)])


def noise(samples, *, skewed=False, **design):
    def draw(random):
        ages = random.exponential(20, samples) if skewed else random.uniform(1, 90, samples)
        return cohort(random, ages.clip(max=110), **design)

    return draw


def trend(samples, r_squared, *, power=1, youngest=1, **design):
    """People's true ages follow age to this power, and scatter about it to leave this R²."""

    def draw(random):
        ages = random.uniform(youngest, 90, samples)
        spread = np.std(ages**power) * np.sqrt(1 / r_squared - 1)
        scatter = random.normal(0, spread, samples)
        return cohort(random, ages, ages**power + scatter, **design)

    return draw


def epm(betas, sheet, **options):
    """Each test's p-value, and the best trend. With 19 permutations the 5% level is exact."""
    settings = EpmOptions(betas=None, samples=None, age="age", jobs=1, **options)
    output = native(Cohort(Matrix(open_betas(betas), None), sheet, None), settings)
    p_values = output.tables["tests"].set_index("test")["p_value"]
    return {**p_values, "best": output.summary["best_trend"]}


def epm_clocks(betas, sheet):
    """About blood's betas, since a clock does not score what is unlike methylation."""
    clock = pacebridge.load_clock("hannum")
    betas = betas.set_axis(clock.probes).add(clock.fill[clock.probes] - 0.5, axis=0).clip(0, 1)
    result = pacebridge.compare_epm_clocks(betas, sheet, age="age", clock="hannum")
    best = result["trends"].query("best and measure == 'epigenetic_age'")["trend"]
    found = {"weights": result.table["p_value"][0], "best": next(iter(best), None)}
    return found | {**result["tests"][:2].set_index("test")["p_value"]}


def simulate(runs, draw, stage=epm, **options):
    return pd.DataFrame(stage(*draw(np.random.default_rng(run)), **options) for run in range(runs))


def rejects(runs, test):
    return runs[test].dropna() <= LEVEL


def curved(runs):
    return runs["best"].dropna() != "linear"


def no_signal(runs, design):
    draw, options = NOISE[design]
    found = simulate(runs, draw, **{"permutations": 0} | options)
    row("epm", "`signal`", design, rejects(found, "signal"))
    if found["permutation"].count():
        row("epm", "`permutation`", design, rejects(found, "permutation"))


def bends(runs, design, *, published):
    draw, kind = TRENDS[design], "Power: " * design.startswith("square root")
    found = simulate(runs, draw, **SELECTED, permutations=19 * (design == CLOCK))
    both = [found]
    if published:
        both.append(simulate(runs, draw, **SELECTED, permutations=0, as_published=True))
    design += ", 100 of 1,000 probes"
    if found["permutation"].count():
        row("epm", "`permutation`", design, rejects(found, "permutation"))
    row("epm", f"{kind}a curve as best (`quadratic`)", design, *map(curved, both))
    row("epm", f"{kind}`mann_kendall`", design, *(rejects(one, "mann_kendall") for one in both))


def clocks(runs):
    design, draw = "noise at Hannum's sites, 40 samples", noise(40, probes=71)
    found = simulate(runs, draw, epm_clocks)
    row("epm-clocks", "`signal`", design, rejects(found, "signal"))
    row("epm-clocks", "rates against weights", design, rejects(found, "weights"))
    design, draw = "straight, R² 0.6, 60 samples", trend(60, 0.6, probes=71)
    found = simulate(runs, draw, epm_clocks)
    row("epm-clocks", "a curve as best (`quadratic`)", design, curved(found))


CLOCK = "a true clock with faint sites, 60 samples"
TRENDS = {
    "straight, R² 0.6, 60 samples": trend(60, 0.6),
    "weak and straight, R² 0.2, 150 samples": trend(150, 0.2),
    CLOCK: trend(60, 1, rate=0.008),
    "square root, R² 0.9, 60 samples": trend(60, 0.9, power=0.5),
    "square root, ages 20 to 90, R² 0.9, 200 samples": trend(200, 0.9, power=0.5, youngest=20),
}
NOISE = {
    "noise, 40 samples, 1,000 of 50,000 probes": (noise(40, probes=50_000), {"permutations": 19}),
    "noise with 3 shared factors, skewed ages, 10% missing; 60 samples, 100 of 1,000 probes": (
        noise(60, skewed=True, factors=3, gaps=0.1),
        SELECTED,
    ),
}

if __name__ == "__main__":
    runs = number_of_runs(__doc__, default=1020)
    for design in NOISE:
        no_signal(runs, design)
    for design in TRENDS:
        count = runs // 10 if design.startswith("square root") else runs
        bends(count, design, published=design != CLOCK)
    clocks(runs)
