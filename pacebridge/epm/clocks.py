"""The stage `epm-clocks`: the pacemaker on a clock's own sites, beside that clock."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pandas as pd

from pacebridge.clocks import score
from pacebridge.clocks.catalogue import load_clocks
from pacebridge.clocks.clock import Clock
from pacebridge.clocks.cohort import WantedBetas
from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError
from pacebridge.core.options import Input
from pacebridge.core.stage import Output, Stage
from pacebridge.epm import tolerances
from pacebridge.epm.cohort import CohortOptions, Matrix, names_and_ages, read_ages
from pacebridge.epm.coverage import find_usable
from pacebridge.epm.selection import FEWEST_VALUES
from pacebridge.epm.trends import fit_trends, note_trends
from pacebridge.io.betas import open_betas
from pacebridge.numerics.pacemaker import fit_pacemaker, unit

MEASURES = ("epigenetic_age", "score", "untransformed")


class ClocksOptions(CohortOptions):
    """Compare the Epigenetic Pacemaker with clocks, by fitting it to each clock's own sites."""

    clock: Annotated[Any, Input("model", many=True)] = ("horvath", "hannum")
    """A clock, by name or path, as for `score`."""


@dataclass(frozen=True)
class ClockCohort:
    betas: Matrix
    samples: pd.DataFrame
    clock: list[Clock]


def read(options: ClocksOptions) -> ClockCohort:
    clocks = load_clocks(options.clock, options)
    matrix = Matrix.open(options.betas, options, [p for clock in clocks for p in clock.probes])
    return ClockCohort(matrix, read_ages(matrix.source, options), clocks)


def native(cohort: ClockCohort, options: ClocksOptions) -> Output:
    source, probes = cohort.betas.source, frozenset(cohort.betas.probes or ())
    origin = source.origin
    held = source.read(probes)  # the only pass over the file
    if held.probes.empty:
        raise InputError(f"{origin} has none of the clocks' probes. Check its probe IDs.")
    matrix = Matrix(open_betas(held), None)
    scored = score.native(
        score.ScoreData(WantedBetas(matrix.source, probes), cohort.clock, None),
        score.ScoreOptions(betas=None, clock=None),
    ).tables["by_sample"]

    names, ages = names_and_ages(cohort.samples)
    by_clock = []
    for clock in cohort.clock:
        samples = pd.DataFrame({"sample": names, "age": ages, "score": scored[clock.name]}).dropna()
        if len(samples) < FEWEST_VALUES or samples[["age", "score"]].nunique().min() < 2:
            raise InputError(
                f"{origin} has too few samples that {clock.name} can score: the comparison needs "
                f"{FEWEST_VALUES}, of different ages. `pacebridge score` gives each one's status."
            )
        betas = matrix.take(clock.weights.index.tolist()).to_numpy()[:, samples.index]
        tables = _compare(clock, betas, samples, options.min_coverage, origin)
        for table in tables.values():
            table.insert(0, "clock", clock.name)
        by_clock.append(tables)
    return Output({name: pd.concat(one[name] for one in by_clock) for name in by_clock[0]})


def _compare(
    clock: Clock, betas: Floats, samples: pd.DataFrame, min_coverage: float, origin: str
) -> dict[str, pd.DataFrame]:
    usable = find_usable(betas, samples["age"].to_numpy(), min_coverage, origin)
    usable.note_left_out(f"{clock.name}: ")
    samples = samples.loc[usable.samples]
    ages, scores = samples["age"].to_numpy(), samples["score"].to_numpy()
    model = fit_pacemaker(usable.of(betas), ages)
    samples.insert(2, "epigenetic_age", model.ages)
    samples["untransformed"] = _before_horvath(scores) if clock.transform == "horvath" else np.nan
    measures = {name: samples[name].to_numpy() for name in MEASURES if samples[name].count()}

    weights = clock.weights.loc[usable.sites]
    sites = pd.DataFrame({"probe": weights.index, "rate": model.rates, "start": model.starts})
    sites["weight"] = weights.to_numpy()
    correlation, p_value = _correlation_test(model.rates, sites["weight"].to_numpy())
    comparison = [
        {
            "measure": name,
            "n_samples": len(samples),
            "n_sites": len(sites),
            "r_squared": (unit(values) @ unit(model.ages)) ** 2,
            "scaled_r_squared": _identity_r_squared(min_max(values), min_max(model.ages)),
            "weight_correlation": correlation,
            "p_value": p_value,
        }
        for name, values in measures.items()
        if name != "epigenetic_age"
    ]
    trends = {name: fit_trends(ages, values) for name, values in measures.items()}
    note_trends(trends["epigenetic_age"], ages, f"{clock.name}: ")
    return {
        "comparison": pd.DataFrame(comparison),
        "samples": samples,
        "sites": sites,
        "trends": pd.concat(trends).reset_index(level=0, names="measure"),
    }


def _before_horvath(years: Floats) -> Floats:
    return np.where(years < 20, np.log((years + 1) / 21), (years - 20) / 21)


def min_max(values: Floats) -> Floats:
    return np.asarray((values - values.min()) / np.ptp(values))


def _identity_r_squared(values: Floats, predicted: Floats) -> float:
    return float(1 - np.mean((values - predicted) ** 2) / values.var())


def _correlation_test(x: Floats, y: Floats) -> tuple[float, float]:
    """Pearson's r and its two-sided p-value."""
    from scipy.special import betainc

    if len(x) < 3 or not np.ptp(y):
        return np.nan, np.nan
    r = float(np.clip(unit(x) @ unit(y), -1, 1))
    return r, float(betainc((len(x) - 2) / 2, 0.5, 1 - r**2))


STAGE = Stage(
    name="epm-clocks",
    options=ClocksOptions,
    positional=("betas", "samples"),
    read=read,
    native=native,
    r_packages=(),
    tolerances=tolerances.CLOCKS,
)
