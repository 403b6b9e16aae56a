"""A simulated study with the design of FraminghamPACE, from biomarkers to a trial.

The truth is planted in each sample's pace of ageing. The simulated methylation carries that pace
far more clearly than real methylation does, so that a clock trained on a few hundred people shows
the planted values with little attenuation.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from pacebridge.core.errors import InputError
from pacebridge.core.home import user_path
from pacebridge.io.outputs.atomic import StrPath
from pacebridge.pace.simulate_biomarkers import EXAM_YEARS, PACE_SD, simulate_biomarkers
from pacebridge.study.placing import place_files, template
from pacebridge.training.simulate_methylation import SimulatedMethylation, simulate_methylation
from pacebridge.validation.simulate_trial import BASELINE_SD, simulate_trial

# files/simulated.toml states these too.
HAZARD_RATIO = 1.5
"""Of death, for each SD of pace at a given age."""
RATE_RATIO = 1.3
RISK_RATIOS = {"fair": 1.4, "poor": 2.0}
RELIABILITY = 0.9
PACE_PER_YEAR = 0.005
TREATMENT_EFFECTS = (-0.25, -0.35)
"""In baseline SDs, at 12 and 24 months."""

_TRAINING_PEOPLE = 400
_PROBES = 200
_CLARITY = 6
_DECIMALS = 4


def simulate_study(folder: StrPath, *, seed: int = 1) -> Path:
    """Write a simulated study and its data into a folder, and return the study file's path.

    The planted values are a hazard ratio of 1.5 per SD, a reliability of 0.9, and treatment effects
    of -0.25 and -0.35 SD. A file that is already there with other content is never replaced.

    Returns
    -------
    Path
        The study file, for `run_study`.

    Examples
    --------
    >>> import pacebridge
    >>> pacebridge.simulate_study("simulated").name
    'simulated.toml'
    """
    target = user_path(folder)
    place_files(target, study_files(seed), keep_changed=False)
    return target / "simulated.toml"


def study_files(seed: int = 1) -> dict[str, bytes]:
    if seed < 0:
        raise InputError("Give a seed from 0.")
    random = np.random.default_rng([seed, 3])
    training = simulate_biomarkers(_TRAINING_PEOPLE, seed=seed)
    cohorts = {
        "training": training.people.rename(columns={"true_pace": "pace"}),
        "replicates": _replicates(150, random),
        "repeated": _repeated(200, random),
        "outcomes": _outcomes(1500, random),
        "trial": _trial(450, seed),
    }
    tables = {"biomarkers.csv": training.biomarkers}
    for position, (name, people) in enumerate(cohorts.items()):
        blood = _blood(people, seed * len(cohorts) + position, EXAM_YEARS[-1] * (position == 0))
        sheet = people.drop(columns="true_slope", errors="ignore")
        sheet = sheet.rename(columns={"pace": "true_pace"}).round(_DECIMALS)
        tables[f"{name}.csv"] = pd.concat([blood.samples["sample"], sheet], axis=1)
        tables[f"{name}_betas.csv"] = blood.betas.round(_DECIMALS).reset_index()
    tables["cell_reference.csv"] = blood.cell_reference.round(_DECIMALS).reset_index()
    data = {
        f"data/simulated_{name}": table.to_csv(index=False, lineterminator="\n").encode()
        for name, table in tables.items()
    }
    return {"simulated.toml": template("simulated.toml")} | data


def _blood(people: pd.DataFrame, seed: int, years_later: float) -> SimulatedMethylation:
    clearer = people.assign(
        pace=1 + _CLARITY * (people["pace"] - 1), age=people["age"] + years_later
    )
    return simulate_methylation(clearer, probes=_PROBES, seed=seed)


def _people(
    prefix: str, count: int, ages: tuple[int, int], random: np.random.Generator
) -> pd.DataFrame:
    """With `haste`, the pace at a given age, in SDs."""
    return pd.DataFrame(
        {
            "id": [f"sim{prefix}{number:04}" for number in range(1, count + 1)],
            "sex": random.choice(["female", "male"], count),
            "age": random.uniform(*ages, count).round(1),
            "haste": random.normal(size=count),
        }
    )


def _with_pace(rows: pd.DataFrame, reliability: float, random: np.random.Generator) -> pd.DataFrame:
    noise = random.normal(0, np.sqrt(1 - reliability), len(rows))
    haste = np.sqrt(reliability) * rows["haste"] + noise
    pace = 1 + PACE_PER_YEAR * (rows["age"] - 60) + PACE_SD * haste
    return rows.drop(columns="haste").assign(pace=pace).reset_index(drop=True)


def _replicates(count: int, random: np.random.Generator) -> pd.DataFrame:
    people = _people("R", count, (45, 70), random)
    return _with_pace(people.loc[people.index.repeat(2)], RELIABILITY, random)


def _repeated(count: int, random: np.random.Generator) -> pd.DataFrame:
    people = _people("L", count, (33, 48), random)
    visits = people.merge(pd.DataFrame({"year": [0, 5, 10, 15]}), how="cross")
    years = visits.pop("year")
    dates = pd.Timestamp("2000-06-01") + pd.to_timedelta((365.25 * years).round(), unit="D")
    visits = visits.assign(age=visits["age"] + years, date=dates.dt.strftime("%Y-%m-%d"))
    return _with_pace(visits, RELIABILITY, random)


def _outcomes(count: int, random: np.random.Generator) -> pd.DataFrame:
    people = _people("H", count, (50, 90), random)
    haste, decades = people["haste"].to_numpy(), (people["age"].to_numpy() - 70) / 10
    smoker = random.random(count) < 0.2
    hazard = 0.04 * HAZARD_RATIO**haste * np.exp(0.7 * decades + 0.3 * smoker)
    death, followed = random.exponential(1 / hazard) + 0.01, random.uniform(10, 14, count)
    odds = np.column_stack([ratio**haste for ratio in (1, *RISK_RATIOS.values())]) * [1, 0.6, 0.3]
    health = (np.log(odds) + random.gumbel(size=odds.shape)).argmax(axis=1)
    return _with_pace(people, 1, random).assign(
        smoker=np.where(smoker, "yes", "no"),
        years=np.minimum(death, followed).round(2),
        died=(death < followed).astype(int),
        diseases=random.poisson(1.5 * RATE_RATIO**haste * np.exp(0.25 * decades)),
        health=np.array(["good", *RISK_RATIOS])[health],
    )


def _trial(count: int, seed: int) -> pd.DataFrame:
    trial = simulate_trial(count, TREATMENT_EFFECTS, seed=seed)
    trial["id"] = trial["id"].str.replace("sim", "simT")
    return trial.assign(pace=1 + (trial["pace"] - 1) * PACE_SD / BASELINE_SD)
