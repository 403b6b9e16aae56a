"""Simulated blood methylation that carries the pace of ageing, age, sex and the cell mix.

    logit(beta) = logit(R·f) + p·pace + a·age + s·female + L·u + own + technical

R      each probe's beta in each cell type       f          a sample's cell fractions
p a s  each probe's effects, mostly zero         L, u       shared factors: loadings and scores
own    a person's lasting deviation at a probe   technical  noise, new in every sample

The array (R, p, a, s, L and the sizes of the noise) follows from `array_seed` and the number of
probes alone, so a clock trained on one simulated cohort applies to another.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError, name_some

CELL_MIX = {"Neu": 0.58, "CD4T": 0.15, "CD8T": 0.09, "Mono": 0.08, "NK": 0.05, "Bcell": 0.05}
_FACTORS = 30
_PACE_SD = 0.2
_COLUMNS = ("id", "age", "sex", "pace")


@dataclass(frozen=True, eq=False)
class SimulatedMethylation:
    """Simulated betas, with the truth behind them."""

    betas: pd.DataFrame
    """Probes by samples."""
    samples: pd.DataFrame
    """The people as given, with `sample` as the first column."""
    fractions: pd.DataFrame
    """`sample`, and the true fraction of each cell type."""
    cell_reference: pd.DataFrame
    """Marker probes by cell types."""
    probes: pd.DataFrame
    """`probe`, its effects on the logit scale, and its approximate technical `icc`."""


@dataclass(frozen=True, eq=False)
class _Array:
    names: "pd.Index[str]"
    by_cell: Floats
    markers: int
    effects: Floats
    """Per SD of pace, per decade of age, and of being female."""
    loadings: Floats
    own_sd: Floats
    technical_sd: Floats


def simulate_methylation(
    people: pd.DataFrame | int = 500, *, probes: int = 2000, seed: int = 1, array_seed: int = 0
) -> SimulatedMethylation:
    """Simulate a blood sample for each row of `people`, or for that many new people.

    `people` has the columns id, age, sex (female or male) and pace (about 1), and may name its
    samples in a column `sample`. Rows with one id are one person's visits; if the age is the same
    too, they are technical replicates. `seed` draws the cohort, and `array_seed` the probes.

    Returns
    -------
    SimulatedMethylation
        `betas` and `samples`, and the truth: `fractions`, `cell_reference` and `probes`.

    Examples
    --------
    >>> import pacebridge
    >>> cohort = pacebridge.simulate_methylation(20, probes=300)
    >>> cohort.betas.shape, list(cohort.samples)
    ((300, 20), ['sample', 'id', 'age', 'sex', 'pace'])
    """
    random = np.random.default_rng([seed, 1])
    samples = _sample_sheet(
        people if isinstance(people, pd.DataFrame) else _draw_people(people, random)
    )
    array = _draw_array(probes, np.random.default_rng([array_seed, 2]))
    person = samples.groupby("id", sort=False, observed=True).ngroup().to_numpy()
    visit = samples.groupby(["id", "age"], sort=False, observed=True).ngroup().to_numpy()
    persons, visits = person.max() + 1, visit.max() + 1

    mix = np.array(list(CELL_MIX.values()))
    cells = random.gamma(50 * mix, size=(persons, len(mix)))[person]
    cells *= random.lognormal(0, 0.1, (visits, len(mix)))[visit]
    fractions = cells / cells.sum(axis=1, keepdims=True)
    female = samples["sex"].astype("str").str.lower().str.startswith(("f", "1", "true"))
    traits = np.array([(samples["pace"] - 1) / _PACE_SD, (samples["age"] - 60) / 10, female - 0.5])
    # Methylation reflects a person's pace only in part, so that no clock can be perfect.
    traits[0] += random.normal(0, 0.4, persons)[person]

    logits = logit(array.by_cell @ fractions.T) + array.effects @ traits
    logits += array.loadings @ random.normal(size=(_FACTORS, persons))[:, person]
    logits += array.own_sd[:, None] * random.normal(size=(probes, persons))[:, person]
    logits += array.technical_sd[:, None] * random.normal(size=logits.shape)

    names = samples["sample"].tolist()
    by_cell = pd.DataFrame(array.by_cell, array.names, list(CELL_MIX))
    return SimulatedMethylation(
        betas=pd.DataFrame(expit(logits).round(6), array.names, names, copy=False),
        samples=samples,
        fractions=pd.DataFrame({"sample": names, **dict(zip(CELL_MIX, fractions.T, strict=True))}),
        cell_reference=by_cell.iloc[: array.markers],
        probes=_describe(array),
    )


def _draw_people(count: int, random: np.random.Generator) -> pd.DataFrame:
    age = random.uniform(40, 85, count).round(1)
    sex = random.choice(["female", "male"], count)
    pace = 1 + 0.007 * (age - 62.5) + np.where(sex == "male", 0.03, -0.03)
    pace += random.normal(0, 0.17, count)
    names = [f"sim{number:05}" for number in range(1, count + 1)]
    return pd.DataFrame({"id": names, "age": age, "sex": sex, "pace": pace.round(6)})


def _sample_sheet(people: pd.DataFrame) -> pd.DataFrame:
    lacking = [name for name in _COLUMNS if name not in people or people[name].isna().any()]
    if lacking or people.empty:
        raise InputError(f"Every person to simulate needs {name_some(lacking or _COLUMNS)}.")
    samples = people.reset_index(drop=True)
    if "sample" in samples:
        names = samples.pop("sample").astype("str")
    else:
        names = samples["id"].astype("str")
        if names.duplicated().any():
            names = names + "_" + (names.groupby(names).cumcount() + 1).astype("str")
    samples.insert(0, "sample", names)
    return samples


def _draw_array(probes: int, random: np.random.Generator) -> _Array:
    def sparse(share: float, sd: float) -> Floats:
        return random.normal(0, sd, probes) * (random.random(probes) < share)

    types = len(CELL_MIX)
    markers = min(10, probes // (5 * types)) * types
    baseline = random.normal(0, 1.3, probes)
    by_cell = expit(baseline[:, None] + np.column_stack([sparse(0.15, 1.0) for _ in CELL_MIX]))
    by_cell[:markers] = np.where(np.arange(markers)[:, None] % types == np.arange(types), 0.1, 0.85)
    # At most 150 probes or so carry the pace. In a small array they are fewer, and stronger.
    carriers = min(0.2 * probes, 150)
    pace = sparse(carriers / probes, 0.05 * np.sqrt(150 / carriers))
    effects = np.column_stack([pace, sparse(0.25, 0.05), sparse(0.02, 0.3)])
    loadings = random.normal(0, 0.1, (probes, _FACTORS)) / np.arange(1, _FACTORS + 1) ** 0.7
    own_sd = random.lognormal(np.log(0.16), 0.3, probes)
    technical_sd = random.lognormal(np.log(0.09), 0.5, probes)
    effects[:markers], loadings[:markers], own_sd[:markers] = 0, 0, 0.02
    # No Illumina probe has a number this high, so no real clock can mistake these for its own.
    names = pd.Index([f"cg9{number:07}" for number in range(1, probes + 1)], name="probe")
    return _Array(names, by_cell, markers, effects, loadings, own_sd, technical_sd)


def _describe(array: _Array) -> pd.DataFrame:
    mix = np.array(list(CELL_MIX.values()))
    mean = array.by_cell @ mix
    from_cells = (array.by_cell**2 @ mix - mean**2) / 51 / (mean * (1 - mean)) ** 2
    biological = from_cells + array.own_sd**2 + (array.loadings**2).sum(axis=1)
    biological += array.effects**2 @ [1, 1, 0.25]
    effects = pd.DataFrame(array.effects, columns=["pace_effect", "age_effect", "sex_effect"])
    effects.insert(0, "probe", array.names)
    return effects.assign(icc=biological / (biological + array.technical_sd**2))
