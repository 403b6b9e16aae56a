"""Pace of Aging in one call: prepare, slopes and scale."""

from collections.abc import Callable
from dataclasses import replace

from pacebridge.core.options import SheetInput
from pacebridge.core.papers import FRAMINGHAM_PACE
from pacebridge.core.result import Result
from pacebridge.core.stage import CrossCheck, Joined, Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.io.columns.dates import is_dates
from pacebridge.pace import prepare, scale, slopes, slopes_tolerances
from pacebridge.pace.origins import OriginOptions, check_origins, count_from_baseline
from pacebridge.pace.prepare_input import (
    Measurements,
    read_visits,
    with_baseline_ages,
    years_since_baseline,
)
from pacebridge.pace.scale_input import Cohort, read_people, refuse_doubtful_ages


class PaceOptions(slopes.ModelOptions, OriginOptions):
    """Pace of Aging from repeated biomarkers, as in the FraminghamPACE paper.

    This runs `prepare`, `slopes` and `scale`, and returns the tables of all three.
    """

    people: SheetInput
    """Each person's sex, baseline age and survival. It may be the same file as the measurements."""
    as_published: bool = False
    """Z-score against ages 40 to 50, take the variances as known in the slopes' errors, and scale
    over 30 years, by the ratio's hazard even where that is not clearly above zero."""


def read(options: PaceOptions) -> Measurements:
    visits = read_visits(options)
    ids, dated = visits[options.id], is_dates(visits[options.time])
    from_baseline = options.event_origin == "baseline"
    people = read_people(options.people, ids, options, options, dated, from_baseline)
    refuse_doubtful_ages(people, years_since_baseline(visits, options).groupby(ids).max(), options)
    check_origins(people, visits, options)
    return Measurements(visits, with_baseline_ages(people, visits, options))


def native(data: Measurements, options: PaceOptions) -> Output:
    assert data.people is not None
    people = count_from_baseline(data.people, data.table, options)
    prepared = prepare.prepare(Measurements(data.table, people), options)
    fitted = slopes.fit_panel(prepared.tables["panel"], options)
    participants = fitted.tables["participants"]
    scaled = scale.scale(Cohort(participants, people), options)
    tables = scaled.tables | fitted.tables | prepared.tables
    tables["participants"] = scaled.tables["participants"].join(
        participants[["std_error", "span", "repeated"]]
    )
    return Output(tables, scaled.summary | fitted.summary, fitted.diagnostics)


_FROM_SLOPES = (
    "participants.ratio|participants.pace|gompertz.estimate|gompertz.std_error|gompertz.shape|"
    "gompertz.adjusted_*|gompertz.log_rate|gompertz.log_likelihood|sexes.mean_slope|"
    "sexes.pace_sd|sexes.age_correlation"
)


def tolerances(result: Result) -> tuple[Tolerance, ...]:
    of_slopes = slopes_tolerances.tolerances(result)
    carried = Tolerance(_FROM_SLOPES, of_slopes[0].limit, "largest", "It follows from the slopes.")
    return (*of_slopes, carried, *scale.TOLERANCES, *prepare.TOLERANCES)


def cross_check(result: Result, has_package: Callable[[str], bool]) -> CrossCheck:
    """R scales the native slopes: the least difference could move a person to another group."""
    remark = "R's own slopes are compared, but R scaled the native ones, to check that step alone."
    fitter = slopes_tolerances.fitting_package(result.options["common_variance"])
    of_slopes = slopes_tolerances.cross_check(result, has_package) or CrossCheck("", (fitter,))
    return replace(
        of_slopes,
        remark=f"{of_slopes.remark} {remark}".strip(),
        r_packages=(*of_slopes.r_packages, *scale.R_PACKAGES),
        arguments={**of_slopes.arguments, "scale_these": result.table["slope"]},
        tolerances=(*of_slopes.tolerances, replace(scale.TOLERANCES[0], quantity=_FROM_SLOPES)),
    )


STAGE = Stage(
    name="pace",
    options=PaceOptions,
    positional=("table", "people"),
    read=read,
    native=native,
    r_packages=lambda options: (
        slopes_tolerances.fitting_package(options.common_variance),
        *scale.R_PACKAGES,
    ),
    tolerances=tolerances,
    cross_check=cross_check,
    individuals=("participants", "survival", "panel"),
    citations=(FRAMINGHAM_PACE,),
    joined=Joined(
        "participants", lambda _: ("ratio", "pace", "slope", "std_error", "span", "repeated")
    ),
    tables={
        **scale.STAGE.tables,
        **{name: slopes.STAGE.tables[name] for name in ("fixed", "variances")},
        **prepare.STAGE.tables,
    },
    example="""
    >>> cohort = pacebridge.simulate_biomarkers(300)  # simulated; `options` names its columns
    >>> result = pacebridge.pace_of_aging(cohort.biomarkers, cohort.people, **cohort.options)
    >>> result.table[["id", "pace", "status"]].head(2).round(2)
           id  pace status
    0  sim001  1.01     ok
    1  sim002  1.04     ok
    """,
)
