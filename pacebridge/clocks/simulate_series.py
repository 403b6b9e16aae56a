"""A simulated GEO series matrix of adult blood, on which the published clocks can be tried.

    beta = m + V·(e + Wᵀ·k)

m  a probe's median in blood, or for a cell marker the sample's mixture of purified cells
V  m·(1 − m), so that probes near 0 or 1 move little            e  noise
W  the clocks' weights      k  what brings each clock to the sample's planted epigenetic age
"""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from pacebridge.clocks.blood_medians import blood_medians
from pacebridge.clocks.catalogue import load_clock
from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError
from pacebridge.io.files.geo import TABLE_BEGIN, TABLE_END
from pacebridge.io.outputs.atomic import atomic_file

_REFERENCES = Path(__file__).parent / "references"
_CLOCKS = ("horvath", "hannum", "phenoage")
_CELL_MIX = {"Neu": 0.58, "CD4T": 0.15, "CD8T": 0.09, "Mono": 0.08, "NK": 0.05, "Bcell": 0.05}
_YEARS_OLDER = 4
_FEWEST_SAMPLES = 10
_SNPS = 65


def simulate_series(
    file: str | PathLike[str], samples: int = 96, *, faults: bool = False, seed: int = 1
) -> Path:
    """Write a simulated GEO series matrix of adult blood, to practise on.

    It has the probes of the clocks horvath, hannum and phenoage, and those that `qc` and `cells`
    use. Its header gives `age`, `gender` and `group`. By each clock, a `patient` is 4 years older
    than a `control` of the same age. With `faults`, the third sample has the wrong recorded sex,
    the fifth lacks 30% of its betas, and the eighth has the DNA of the seventh.

    Returns
    -------
    Path
        The file, which serves as both the betas and the sample sheet.

    Examples
    --------
    >>> import pacebridge
    >>> series = pacebridge.simulate_series("simulated.txt", 20)
    >>> len(pacebridge.score(series, clock="horvath", samples=series).table)
    20
    """
    if samples < _FEWEST_SAMPLES or seed < 0:
        raise InputError(f"Give at least {_FEWEST_SAMPLES} samples, and a seed from 0.")
    random = np.random.default_rng(seed)
    people = pd.DataFrame(
        {
            "age": random.integers(25, 76, samples),
            "gender": random.choice(["Female", "Male"], samples),
            "group": random.choice(["control", "patient"], samples),
        },
        index=[f"SIM{number:03}" for number in range(1, samples + 1)],
    )
    betas = _draw_betas(people, random)
    if faults:
        names = people.index
        people.loc[names[2], "gender"] = "Male" if people["gender"].iloc[2] != "Male" else "Female"
        betas.loc[random.random(len(betas)) < 0.3, names[4]] = np.nan
        betas[names[7]] = betas[names[6]] + random.normal(0, 0.005, len(betas))
        people.loc[names[7], "gender"] = people["gender"].iloc[6]
    with atomic_file(file) as draft:
        draft.write_text(_series_text(people, betas.clip(0, 1)), encoding="utf-8", newline="")
    return Path(file)


def _draw_betas(people: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    count = len(people)
    clocks = [load_clock(name) for name in _CLOCKS]
    cells = pd.read_csv(_REFERENCES / "blood.csv", index_col=0)[list(_CELL_MIX)]
    on_x = pd.read_csv(_REFERENCES / "sex_probes.csv", index_col=0).query("inactivated == 1").index
    weights = pd.concat([clock.weights for clock in clocks], axis=1).fillna(0)
    probes = weights.index.union(cells.index).union(on_x[:100])

    medians = blood_medians().reindex(probes).fillna(0.5).to_numpy()
    means = pd.DataFrame(np.tile(medians[:, None], count), probes, people.index)
    fractions = random.dirichlet(50 * np.array(list(_CELL_MIX.values())), count)
    means.loc[cells.index] = cells.to_numpy() @ fractions.T
    means.loc[on_x[:100]] = np.tile(np.where(people["gender"] == "Female", 0.42, 0.05), (100, 1))
    room: Floats = (means * (1 - means)).to_numpy()
    betas = means + room * random.normal(0, 0.15, room.shape)

    older = _YEARS_OLDER * (people["group"] == "patient") + random.normal(0, 3, count)
    years = (people["age"] + older).to_numpy() + random.normal(0, 2.5, (len(clocks), count))
    sums = [
        ((ages - 20) / 21 if clock.transform == "horvath" else ages) - clock.intercept
        for clock, ages in zip(clocks, years, strict=True)
    ]
    w = weights.reindex(probes, fill_value=0).to_numpy()
    moves = room.mean(axis=1, keepdims=True) * w
    betas += moves @ np.linalg.solve(w.T @ moves, sums - w.T @ betas.to_numpy())

    genotypes = 0.05 + 0.45 * random.binomial(2, 0.5, (_SNPS, count))
    snps = [f"rs9{number:06}" for number in range(1, _SNPS + 1)]
    noise = random.normal(0, 0.02, genotypes.shape)
    return pd.concat([betas, pd.DataFrame(genotypes + noise, snps, people.index)])


def _series_text(people: pd.DataFrame, betas: pd.DataFrame) -> str:
    header = [
        ["!Series_title", "Simulated blood, from pacebridge.simulate_series"],
        ["!Sample_geo_accession", *people.index],
        *(
            ["!Sample_characteristics_ch1", *(f"{key}: {value}" for value in column)]
            for key, column in people.items()
        ),
        [TABLE_BEGIN],
    ]
    table = betas.round(5).to_csv(
        sep="\t", index_label="ID_REF", na_rep="null", lineterminator="\n"
    )
    return "".join("\t".join(line) + "\n" for line in header) + table + TABLE_END + "\n"
