"""The stage `epm`: selects sites, fits the pacemaker, tests it, and describes its trend."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.core.options import TableInput
from pacebridge.core.papers import EPM
from pacebridge.core.parallel import Parallel
from pacebridge.core.result import Scalar
from pacebridge.core.stage import Joined, Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.epm import held_out, significance
from pacebridge.epm.curvature import f_test, ratio_test
from pacebridge.epm.epm_input import (
    CohortOptions,
    Matrix,
    read_ages,
    read_site_list,
    with_fixed_names,
)
from pacebridge.epm.folds import People
from pacebridge.epm.model_tolerances import CONVERGED, MODEL, TESTS
from pacebridge.epm.selection import FEWEST_VALUES, Criterion, Selection, select_sites
from pacebridge.epm.significance import LEVEL, Finding
from pacebridge.epm.trends import best_curve, best_trend, fit_trends
from pacebridge.epm.usable_sites import failed_in, find_usable
from pacebridge.epm.verdict import Verdict, judge, note_trends, note_verdict
from pacebridge.numerics.mann_kendall import MannKendall
from pacebridge.numerics.pacemaker import Pacemaker, fit_pacemaker
from pacebridge.numerics.r_random import RRandom

_FOLDS = 5
_FLATTERY = 0.03
"""A gain in correlation from selection that is worth a note."""


class EpmOptions(Parallel, CohortOptions):
    """Fit the Epigenetic Pacemaker: each sample's epigenetic age, and its trend with age."""

    sites: Annotated[int, Field(ge=2)] = 1000
    """How many sites to select."""
    select: Criterion = "pearson"
    """Rank sites by their absolute correlation or covariance with age, or by their variance."""
    site_list: TableInput = None
    """Use these sites, and select none: a file of probe IDs, or a table with a column `probe`."""
    folds: Annotated[int, Field(ge=0)] | None = None
    """Cross-validate in this many folds, selecting sites inside each; 0 for none. By default 5
    where sites are selected on age, and the trends then rest on the held-out ages."""
    permutations: Annotated[int, Field(ge=0, le=1_000_000)] = 199
    """Permutations in the test of the pacemaker against the molecular clock; 0 for none."""
    as_published: bool = False
    """Fit trends to the same samples that chose the sites, name the best by AIC alone, and give
    the paper's p-values. This finds trends in noise."""

    @field_validator("folds")
    @classmethod
    def _not_one(cls, folds: int | None) -> int | None:
        if folds == 1:
            raise ValueError("cross-validation needs 2 folds or more; 0 turns it off")
        return folds

    @property
    def selects_on_age(self) -> bool:
        return self.site_list is None and self.select != "variance"

    @property
    def checks_selection(self) -> bool:
        return self.selects_on_age and not self.as_published

    @property
    def fold_count(self) -> int:
        return _FOLDS * self.checks_selection if self.folds is None else self.folds

    def deals_people(self, ids: pd.Series) -> bool:
        """The paper deals samples into folds, but a stated column of people wins."""
        return not self.as_published or bool(self.id and ids.dropna().duplicated().any())


@dataclass(frozen=True)
class Cohort:
    betas: Matrix
    samples: pd.DataFrame
    site_list: list[str] | None


def read(options: EpmOptions) -> Cohort:
    listed = None if options.site_list is None else read_site_list(options.site_list, options)
    matrix = Matrix.open(options.betas, options, listed)
    samples = read_ages(matrix.source, options)
    aged = with_fixed_names(samples).dropna(subset="age")
    n = len(People.of(aged, options.seed)) if options.deals_people(aged["id"]) else len(aged)
    what = "samples" if n == len(aged) else "people"
    if options.checks_selection and n < held_out.FEWEST_PEOPLE:
        raise InputError(
            f"Sites that are selected on age must be checked in others, and {n} {what} are too "
            f"few for that: it takes {held_out.FEWEST_PEOPLE}. Give {opt('site_list')} or "
            f"{opt('select')} variance."
            + f" If the IDs are not people's, give {opt('id')} the column of samples."
            * (n < len(aged))
        )
    if options.folds and (options.folds > n or n - np.ceil(n / options.folds) < FEWEST_VALUES):
        raise InputError(
            f"{n:,} {what} cannot be cross-validated in {options.folds:,} folds: each fold needs "
            f"one, and {FEWEST_VALUES} outside it. Change {opt('folds')}, or leave it out."
        )
    return Cohort(matrix, samples, listed)


def native(cohort: Cohort, options: EpmOptions) -> Output:
    everyone = with_fixed_names(cohort.samples)
    aged = everyone["age"].notna().to_numpy()
    samples = everyone[aged].reset_index(drop=True)
    ages, origin = samples["age"].to_numpy(), cohort.betas.source.origin
    people = People.of(samples, options.seed)
    folds = _deal(people, samples["id"], options)
    crossed = held_out.fold_splits(folds)
    forward = held_out.forward_splits(people) if options.checks_selection else []
    training = [np.ones(len(ages), dtype=bool), *(split.training for split in crossed + forward)]
    (probes, *chosen), pool = _choose_sites(cohort, aged, np.column_stack(training), options)

    betas = pool.loc[probes].to_numpy()
    usable = find_usable(betas, ages, options.min_coverage, origin)
    model = fit_pacemaker(usable.of(betas), ages[usable.samples])
    samples.loc[usable.samples, "epigenetic_age"] = model.ages
    samples["acceleration"] = np.nan
    samples["coverage"] = (~np.isnan(betas[usable.sites])).mean(axis=0)
    if crossed:
        samples["fold"] = folds
        samples["cv_age"] = held_out.cross_validate(
            pool, ages, crossed, chosen, options.min_coverage, origin
        )
    signal = held_out.forward_test(pool, ages, forward, chosen[len(crossed) :]) if forward else None
    basis = "cv_age" if crossed and forward else "epigenetic_age"
    samples, trends, verdict = _find_trend(samples, basis, signal, options)
    if cohort.site_list is None and len(probes) < options.sites:
        note.info(f"Only {len(probes):,} sites vary and have enough values, so all were selected.")
    usable.note_left_out()

    clock_tests, null = _test_clock(usable.of(betas), ages[usable.samples], model, options)
    tests, kendall = _tabulate_tests(clock_tests, samples, basis, trends, verdict)
    best, can_reject = best_trend(trends), 1 / (1 + len(null)) <= LEVEL
    summary: dict[str, Scalar] = {}
    if verdict:
        summary = {"follows_age": best is not None, "best_trend": best, "trend_of": basis}
    summary |= {
        "rss": model.rss,
        "rss_clock": model.rss_clock,
        "n_samples": len(model.ages),
        "n_sites": len(model.rates),
        "best_trend": best,
        "clock_rejected": bool(clock_tests[1].p_value <= LEVEL) if can_reject else None,
        "mann_kendall_s": kendall.s,
        "mann_kendall_variance": kendall.variance,
    }
    if crossed:
        summary["cv_correlation"] = samples["cv_age"].corr(samples["age"])
    sites = {"probe": pd.Index(probes)[usable.sites], "rate": model.rates, "start": model.starts}
    tables = {
        "samples": samples.drop(columns="id"),
        "sites": pd.DataFrame(sites),
        "trends": trends,
        "tests": tests,
    }
    if len(null):
        tables["permutations"] = pd.DataFrame({"statistic": null})
    return Output(tables, summary, {"steps": model.steps})


def _deal(people: People, ids: pd.Series, options: EpmOptions) -> Ints:
    """Each sample's fold; all 0 without cross-validation."""
    if not options.fold_count:
        return np.zeros_like(people.of_sample)
    if options.deals_people(ids):
        return people.folds(options.fold_count)
    return RRandom(options.seed).folds(len(ids), options.fold_count) + 1


def _choose_sites(
    cohort: Cohort, aged: Bools, training: Bools, options: EpmOptions
) -> tuple[list[list[str]], pd.DataFrame]:
    """The sites for each column of `training`, and all their betas, without any failed array's.

    That takes one pass over the matrix, and another to select again if an array has failed.
    """

    def choose(used: Bools) -> Selection:
        if cohort.site_list is not None:
            held = cohort.betas.take(cohort.site_list)
            return Selection([cohort.site_list] * used.shape[1], held, held.to_numpy(), len(held))
        sets = np.zeros((len(aged), used.shape[1]), dtype=bool)
        sets[aged] = used
        ages = with_fixed_names(cohort.samples)["age"].to_numpy()
        how = options.select, options.sites, options.min_coverage
        return select_sites(cohort.betas.source, ages, sets, *how)

    sites, held, judged, among = choose(training)
    failed = (
        np.zeros(aged.sum(), bool) if options.as_published else failed_in(judged[:, aged], among)
    )
    if failed.any() and cohort.site_list is None:
        sites, held, *_ = choose(training & ~failed[:, None])
    every = sorted(set().union(*sites))
    pool = (cohort.betas.take(every) if held is None else held.loc[every]).loc[:, aged]
    return sites, pool * np.where(failed, np.nan, 1) if failed.any() else pool


def _find_trend(
    samples: pd.DataFrame, basis: str, signal: Finding | None, options: EpmOptions
) -> tuple[pd.DataFrame, pd.DataFrame, Verdict | None]:
    """The samples with their accelerations, the trends of the column `basis`, and its tests."""
    samples, known = samples.copy(), samples[basis].notna()
    ages, values = samples.loc[known, "age"].to_numpy(), samples.loc[known, basis].to_numpy()
    if options.as_published:
        trends, verdict = fit_trends(ages, values), None
    else:
        verdict = judge(samples[known], values, options.seed, signal, rescale=basis == "cv_age")
        note_verdict(verdict)
        trends, values = verdict.trends, verdict.values
        samples.loc[known, basis] = values
    if best_trend(trends):
        samples.loc[known, "acceleration"] = values - best_curve(trends)(ages)
    if basis == "cv_age":
        _note_flattery(samples, kept=bool(best_trend(trends)))
        if not best_trend(trends):
            samples["epigenetic_age"] = np.nan
    elif options.selects_on_age:
        note.caution(
            "The trends rest on the same samples that chose the sites for following age. That "
            "flatters them, and can make a strong trend of pure noise."
        )
    note_trends(trends, ages)
    return samples, trends, verdict


def _note_flattery(samples: pd.DataFrame, *, kept: bool) -> None:
    fitted, checked = (samples[name].corr(samples["age"]) for name in ("epigenetic_age", "cv_age"))
    if fitted - checked > _FLATTERY:
        advice = "Use `cv_age` and `acceleration`" if kept else "It is left empty"
        note.caution(
            f"Selection flatters `epigenetic_age`: its correlation with age is {fitted:.2f}, "
            f"against {checked:.2f} in held-out samples. {advice}."
        )


def _test_clock(
    betas: Floats, ages: Floats, model: Pacemaker, options: EpmOptions
) -> tuple[list[Finding], Floats]:
    """The paper's test and the permutation test, and the permuted statistics."""
    papers = significance.likelihood_ratio_test(model, int(np.count_nonzero(~np.isnan(betas))))
    null = significance.null_statistics(betas, ages, options.permutations, options.seed, options)
    return [papers, significance.permutation_test(papers, null)], null


def _tabulate_tests(
    clock_tests: list[Finding],
    samples: pd.DataFrame,
    basis: str,
    trends: pd.DataFrame,
    verdict: Verdict | None,
) -> tuple[pd.DataFrame, MannKendall]:
    """The table `tests`, with the paper's results beside ours or, as published, alone."""
    ages, values = samples[["age", basis]].dropna().to_numpy().T
    ratio, kendall = Finding.untested("mann_kendall", len(ages)), MannKendall(np.nan, np.nan)
    quadratic = Finding.untested("quadratic", len(ages))
    if best_trend(trends):
        (ratio, kendall), quadratic = ratio_test(ages, values), f_test(trends, len(ages))
    classical = pd.DataFrame([*clock_tests, ratio, quadratic])
    if verdict is None:
        return classical, kendall
    papers, permutation = clock_tests
    pace = verdict.bootstrap.pace_test() if verdict.bootstrap else ratio
    calibrated = papers._replace(p_value=permutation.p_value)
    tests = pd.DataFrame([calibrated, permutation, pace, verdict.quadratic, verdict.signal])
    beside = classical[["statistic", "p_value"]].drop(index=1).add_prefix("classical_")
    return tests.join(beside), kendall


def _joined_columns(options: EpmOptions) -> list[str]:
    crossed = ["fold", "cv_age"] if options.fold_count else []
    return ["epigenetic_age", "acceleration", "coverage", *crossed]


STAGE = Stage(
    name="epm",
    options=EpmOptions,
    positional=("betas", "samples"),
    read=read,
    native=native,
    tolerances=(
        *MODEL,
        Tolerance("samples.acceleration", 1e-7, "mixed", CONVERGED),
        Tolerance("summary.rss*", 1e-10, "relative", "The order of summation, at a flat optimum."),
        Tolerance("summary.mann_kendall_variance", 1e-12, "relative", "The order of summation."),
        *TESTS,
        Tolerance("permutations.statistic", 1e-6, "mixed", "These fits stop at a step of 1e-6."),
    ),
    individuals=("samples",),
    citations=(EPM,),
    joined=Joined("samples", _joined_columns),
    tables={
        "samples": "Each sample's `epigenetic_age`, held-out `cv_age` and `acceleration`.",
        "sites": "Each site's `rate` and `start`, the best site first.",
        "trends": "Five curves of epigenetic age on age, of which one may be marked `best`.",
        "tests": "The tests of a trend, of a bend, of slowing, and against the molecular clock.",
        "permutations": "The statistic of each permutation.",
    },
    example="""
    >>> cohort = pacebridge.simulate_epm(100, 50)  # simulated, with ageing that slows
    >>> result = pacebridge.fit_epm(cohort.betas, cohort.samples, age="age")
    >>> result["tests"][["test", "p_value"]].round(3)
                   test  p_value
    0  likelihood_ratio    0.005
    1       permutation    0.005
    2      mann_kendall    0.002
    3         quadratic    0.002
    4            signal    0.000
    """,
)
