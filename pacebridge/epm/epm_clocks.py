"""The stage `epm-clocks`: the pacemaker on a clock's own sites, beside that clock."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pacebridge.clocks import score
from pacebridge.clocks.catalogue import load_clocks
from pacebridge.clocks.clock import Clock
from pacebridge.clocks.cohort_blocks import WantedBetas
from pacebridge.clocks.published import citations
from pacebridge.clocks.trained import refuse_unstated_scale
from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError
from pacebridge.core.options import ClocksInput
from pacebridge.core.papers import EPM
from pacebridge.core.stage import Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.epm.epm_input import CohortOptions, Matrix, read_ages, with_fixed_names
from pacebridge.epm.model_tolerances import CONVERGED, MODEL, TESTS
from pacebridge.epm.selection import FEWEST_VALUES
from pacebridge.epm.significance import correlation_test
from pacebridge.epm.trends import fit_trends
from pacebridge.epm.usable_sites import failed_in, find_usable
from pacebridge.epm.verdict import judge, note_trends, note_verdict
from pacebridge.io.betas import open_betas
from pacebridge.numerics.pacemaker import fit_pacemaker, unit

MEASURES = ("epigenetic_age", "score", "untransformed")


class ClocksOptions(CohortOptions):
    """Compare the Epigenetic Pacemaker with clocks, by fitting it to each clock's own sites."""

    clock: ClocksInput = ("horvath", "hannum")
    """A clock, by name or path, as for `score`."""
    as_published: bool = False
    """Name each best trend by AIC alone, without testing for a trend or for a bend."""


@dataclass(frozen=True)
class ClockCohort:
    betas: Matrix
    samples: pd.DataFrame
    clock: list[Clock]


def read(options: ClocksOptions) -> ClockCohort:
    clocks = load_clocks(options.clock, options)
    refuse_unstated_scale(clocks)
    if whole := [clock.name for clock in clocks if clock.standardises]:
        raise InputError(
            f"{whole[0]} standardises each sample over the whole array, where this comparison "
            "reads only a clock's own probes. Choose other clocks."
        )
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

    everyone = with_fixed_names(cohort.samples)
    by_clock = []
    for clock in cohort.clock:
        samples = everyone.assign(score=scored[clock.name]).dropna(subset=["age", "score"])
        if len(samples) < FEWEST_VALUES or samples[["age", "score"]].nunique().min() < 2:
            raise InputError(
                f"{origin} has too few samples that {clock.name} can score: the comparison needs "
                f"{FEWEST_VALUES}, of different ages. `pacebridge score` gives each one's status."
            )
        betas = matrix.take(clock.weights.index.tolist()).to_numpy()[:, samples.index]
        tables = _compare(clock, betas, samples, options, origin)
        for table in tables.values():
            table.insert(0, "clock", clock.name)
        by_clock.append(tables)
    return Output({name: pd.concat(one[name] for one in by_clock) for name in by_clock[0]})


def _compare(
    clock: Clock, betas: Floats, samples: pd.DataFrame, options: ClocksOptions, origin: str
) -> dict[str, pd.DataFrame]:
    if not options.as_published:
        betas = np.where(failed_in(betas, len(betas)), np.nan, betas)
    usable = find_usable(betas, samples["age"].to_numpy(), options.min_coverage, origin)
    samples = samples.loc[usable.samples]
    ages, scores = samples["age"].to_numpy(), samples["score"].to_numpy()
    model = fit_pacemaker(usable.of(betas), ages)
    samples.insert(2, "epigenetic_age", model.ages)
    samples["untransformed"] = _before_horvath(scores) if clock.transform == "horvath" else np.nan
    measures = {name: samples[name].to_numpy() for name in MEASURES if samples[name].count()}

    weights = clock.weights.loc[usable.sites]
    sites = pd.DataFrame({"probe": weights.index, "rate": model.rates, "start": model.starts})
    sites["weight"] = weights.to_numpy()
    weights_test = correlation_test(model.rates, sites["weight"].to_numpy())
    comparison = [
        {
            "measure": name,
            "n_samples": len(samples),
            "n_sites": len(sites),
            "r_squared": (unit(values) @ unit(model.ages)) ** 2,
            "scaled_r_squared": _identity_r_squared(min_max(values), min_max(model.ages)),
            "weight_correlation": weights_test.statistic,
            "p_value": weights_test.p_value,
        }
        for name, values in measures.items()
        if name != "epigenetic_age"
    ]
    prefix, tests = f"{clock.name}: ", {}
    if options.as_published:
        trends = {name: fit_trends(ages, values) for name, values in measures.items()}
    else:
        verdicts = {name: judge(samples, values, options.seed) for name, values in measures.items()}
        note_verdict(verdicts["epigenetic_age"], prefix)
        trends = {name: one.trends for name, one in verdicts.items()}
        found = {name: pd.DataFrame([one.signal, one.quadratic]) for name, one in verdicts.items()}
        tests["tests"] = _by_measure(found)
    usable.note_left_out(prefix)
    note_trends(trends["epigenetic_age"], ages, prefix)
    return {
        "comparison": pd.DataFrame(comparison),
        "samples": samples.drop(columns="id"),
        "sites": sites,
        "trends": _by_measure(trends),
        **tests,
    }


def _by_measure(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables).reset_index(level=0, names="measure")


def _before_horvath(years: Floats) -> Floats:
    return np.where(years < 20, np.log((years + 1) / 21), (years - 20) / 21)


def min_max(values: Floats) -> Floats:
    return np.asarray((values - values.min()) / np.ptp(values))


def _identity_r_squared(values: Floats, predicted: Floats) -> float:
    return float(1 - np.mean((values - predicted) ** 2) / values.var())


STAGE = Stage(
    name="epm-clocks",
    options=ClocksOptions,
    positional=("betas", "samples"),
    read=read,
    native=native,
    tolerances=(
        *MODEL,
        *TESTS[1:],
        Tolerance(
            "samples.score|samples.untransformed", 1e-10, "absolute", "The order of summation."
        ),
        Tolerance("comparison.p_value", 1e-8, "log", CONVERGED),
        Tolerance("sites.weight", 1e-15, "mixed", "R can read a decimal's last bit differently."),
    ),
    individuals=("samples",),
    citations=lambda result: (EPM, *citations(result.table["clock"])),
    tables={
        "comparison": "How closely the pacemaker and each clock agree, in ages and in weights.",
        "samples": "Each sample's `epigenetic_age` beside the clock's `score`.",
        "sites": "Each site's `rate` and `start` beside the clock's `weight`.",
        "trends": "Five curves on age, for each clock and measure.",
        "tests": "The tests of a trend and of a bend, for each clock and measure.",
    },
    example="""
    >>> blood = pacebridge.load_clock("hannum").fill
    >>> cohort = pacebridge.simulate_epm(60, len(blood))  # simulated, then made to look like blood
    >>> betas = (0.2 * cohort.betas.set_axis(blood.index)).add(0.8 * blood, axis=0)
    >>> result = pacebridge.compare_epm_clocks(betas, cohort.samples, age="age", clock="hannum")
    >>> result.table[["clock", "n_sites", "r_squared"]].round(2)
        clock  n_sites  r_squared
    0  hannum       71       0.83
    """,
)
