"""The stage `epm`: selects sites, fits the pacemaker, tests it, and describes its trend."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.errors import InputError
from pacebridge.core.notes import note
from pacebridge.core.options import TableInput
from pacebridge.core.parallel import Parallel
from pacebridge.core.progress import track
from pacebridge.core.result import Scalar
from pacebridge.core.stage import Output, Stage
from pacebridge.epm import significance, tolerances
from pacebridge.epm.cohort import CohortOptions, Matrix, names_and_ages, read_ages, read_site_list
from pacebridge.epm.coverage import find_usable, predict_covered
from pacebridge.epm.selection import FEWEST_VALUES, Criterion, select_sites
from pacebridge.epm.trends import best_curve, fit_trends, note_trends
from pacebridge.numerics.pacemaker import Pacemaker, fit_pacemaker
from pacebridge.numerics.r_random import LARGEST_SEED, RRandom

_LEVEL = 0.05


class EpmOptions(Parallel, CohortOptions):
    """Fit the Epigenetic Pacemaker: each sample's epigenetic age, and its trend with age."""

    sites: Annotated[int, Field(ge=2)] = 1000
    """How many sites to select."""
    select: Criterion = "pearson"
    """Rank sites by their absolute correlation or covariance with age, or by their variance."""
    site_list: TableInput = None
    """Use these sites, and select none: a file of probe IDs, or a table with a column `probe`."""
    folds: Annotated[int, Field(ge=0)] = 0
    """Cross-validate in this many folds, selecting sites inside each; 0 for none."""
    permutations: Annotated[int, Field(ge=0, le=1_000_000)] = 199
    """Permutations in the test of the pacemaker against the molecular clock; 0 for none."""
    seed: Annotated[int, Field(ge=0, le=LARGEST_SEED)] = 1
    """Seed of the folds and the permutations."""

    @field_validator("folds")
    @classmethod
    def _not_one(cls, folds: int) -> int:
        if folds == 1:
            raise ValueError("cross-validation needs 2 folds or more; 0 turns it off")
        return folds


@dataclass(frozen=True)
class Cohort:
    betas: Matrix
    samples: pd.DataFrame
    site_list: list[str] | None


def read(options: EpmOptions) -> Cohort:
    listed = None if options.site_list is None else read_site_list(options.site_list, options)
    matrix = Matrix.open(options.betas, options, listed)
    samples = read_ages(matrix.source, options)
    n = int(samples.iloc[:, 1].count())
    if options.folds and (options.folds > n or n - np.ceil(n / options.folds) < FEWEST_VALUES):
        raise InputError(
            f"{n:,} samples cannot be cross-validated in {options.folds:,} folds: each fold needs "
            f"a sample, and {FEWEST_VALUES} outside it. Change --folds, or leave it out."
        )
    return Cohort(matrix, samples, listed)


def native(cohort: Cohort, options: EpmOptions) -> Output:
    names, all_ages = names_and_ages(cohort.samples)
    aged = ~np.isnan(all_ages)
    ages, origin = all_ages[aged], cohort.betas.source.origin
    folds = RRandom(options.seed).folds(len(ages), options.folds or 1) + 1
    training = folds[:, None] != np.arange(options.folds + 1)  # there is no fold 0 to leave out
    chosen = _choose_sites(cohort, aged, training, options)
    pool = cohort.betas.take(sorted(set().union(*chosen))).loc[:, aged]

    betas = pool.loc[chosen[0]].to_numpy()
    usable = find_usable(betas, ages, options.min_coverage, origin)
    usable.note_left_out()
    model = fit_pacemaker(usable.of(betas), ages[usable.samples])
    trends = fit_trends(ages[usable.samples], model.ages)
    note_trends(trends, ages[usable.samples])

    samples = pd.DataFrame({"sample": names[aged].to_numpy(), "age": ages})
    samples.loc[usable.samples, "epigenetic_age"] = model.ages
    expected = best_curve(trends)(ages[usable.samples])
    samples.loc[usable.samples, "acceleration"] = model.ages - expected
    samples["coverage"] = (~np.isnan(betas[usable.sites])).mean(axis=0)
    probes = pd.Index(chosen[0])[usable.sites]
    sites = pd.DataFrame({"probe": probes, "rate": model.rates, "start": model.starts})
    tests = _test(usable.of(betas), ages[usable.samples], model, trends, options)
    summary: dict[str, Scalar] = {
        "rss": model.rss,
        "rss_clock": model.rss_clock,
        "n_samples": len(model.ages),
        "n_sites": len(sites),
        "best_trend": best_curve(trends).trend,
        **tests.summary,
    }
    if options.folds:
        samples["fold"] = folds
        samples["cv_age"] = _cross_validate(pool, ages, chosen, training, options, origin)
        summary["cv_correlation"] = samples["cv_age"].corr(samples["age"])
    tables = {"samples": samples, "sites": sites, "trends": trends, **tests.tables}
    return Output(tables, summary, {"steps": model.steps})


def _choose_sites(
    cohort: Cohort, aged: Bools, training: Bools, options: EpmOptions
) -> list[list[str]]:
    """The sites for each column of `training`: the whole cohort, and then each fold's rest."""
    if cohort.site_list is not None:
        return [cohort.site_list] * training.shape[1]
    sets = np.zeros((len(aged), training.shape[1]), dtype=bool)
    sets[aged] = training
    _, ages = names_and_ages(cohort.samples)
    chosen = select_sites(
        cohort.betas.source, ages, sets, options.select, options.sites, options.min_coverage
    )
    if len(chosen[0]) < options.sites:
        note(f"Only {len(chosen[0]):,} sites vary and have enough values, so all were selected.")
    return chosen


def _test(
    betas: Floats, ages: Floats, model: Pacemaker, trends: pd.DataFrame, options: EpmOptions
) -> Output:
    papers = significance.likelihood_ratio_test(model, int(np.count_nonzero(~np.isnan(betas))))
    null = significance.null_statistics(betas, ages, options.permutations, options.seed, options)
    permutation = significance.permutation_test(papers, null)
    ratio, kendall = significance.ratio_test(ages, model.ages)
    findings = [papers, permutation, ratio, significance.quadratic_test(trends, len(ages))]
    tables = {"tests": pd.DataFrame(findings)}
    if len(null):
        tables["permutations"] = pd.DataFrame({"statistic": null})
    can_reject = 1 / (1 + len(null)) <= _LEVEL
    summary: dict[str, Scalar] = {
        "clock_rejected": bool(permutation.p_value <= _LEVEL) if can_reject else None,
        "mann_kendall_s": kendall.s,
        "mann_kendall_variance": kendall.variance,
    }
    return Output(tables, summary)


def _cross_validate(
    pool: pd.DataFrame,
    ages: Floats,
    chosen: list[list[str]],
    training: Bools,
    options: EpmOptions,
    origin: str,
) -> Floats:
    """Each sample's age by the model of the other folds, which never saw its betas or its age."""
    predicted = np.full(len(ages), np.nan)
    for fold in track(range(1, options.folds + 1), "Cross-validation", options.folds):
        betas, rest = pool.loc[chosen[fold]].to_numpy(), training[:, fold]
        place = f"{origin}, without fold {fold},"
        usable = find_usable(betas[:, rest], ages[rest], options.min_coverage, place)
        model = fit_pacemaker(usable.of(betas[:, rest]), ages[rest][usable.samples])
        held_out = betas[np.ix_(usable.sites, ~rest)]
        predicted[~rest], _ = predict_covered(
            held_out, model.rates, model.starts, options.min_coverage
        )
    return predicted


STAGE = Stage(
    name="epm",
    options=EpmOptions,
    positional=("betas", "samples"),
    read=read,
    native=native,
    r_packages=(),
    tolerances=tolerances.FIT,
)
