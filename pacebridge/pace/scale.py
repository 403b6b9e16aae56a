"""Scales slopes to a Pace of Aging, within each sex.

    ratio = slope / mean slope
    pace  = 1 + (ratio − 1)·b_ratio / (Y·b_age)

b_age and b_ratio are the log hazard ratios of two Gompertz models of death, and Y is the years of
follow-up. A pace of 2 thus carries the risk of being Y years older. A third model holds both age
and the ratio. It plays no part in the scale, but shows how much of b_ratio is owed to age.
"""

from math import ceil

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, opt
from pacebridge.core.notes import note
from pacebridge.core.papers import FRAMINGHAM_PACE
from pacebridge.core.stage import Joined, Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.models.levels import as_factor
from pacebridge.numerics.gompertz import GompertzFit, fit_gompertz
from pacebridge.numerics.kaplan_meier import kaplan_meier
from pacebridge.numerics.risk_sets import FollowUp
from pacebridge.pace.scale_input import (
    PUBLISHED_YEARS,
    Cohort,
    ScaleOptions,
    ScalingOptions,
    read_cohort,
)

CLEARLY = 1.96  # standard errors above zero
GROUPS = ("slower", "average", "faster")
_FEWEST_DEATHS = 5
_FURTHEST = 20  # SDs of baseline age over which b_age may be extended; the paper's Y is about 3
_ROUNDING = 1e-6
_GOMPERTZ_COLUMNS = (*GompertzFit._fields, "n", "deaths", "adjusted_estimate", "adjusted_std_error")


def scale(cohort: Cohort, options: ScalingOptions) -> Output:
    everyone = _join(cohort, options)
    eligible = everyone[everyone["status"] == "ok"]
    if len(eligible) < 2:
        raise InputError(
            f"Only {counted(len(eligible), 'person/people has/have', of=len(everyone))} a slope, a "
            f"sex and enough repeated biomarkers. Lower {opt('min_share')}."
        )
    years = options.follow_up or (float(eligible["span"].median()) if options.event else None)
    models: list[tuple[object, ...]] = []
    sexes = []
    for sex in as_factor(eligible["sex"]).categories:
        group = eligible[eligible["sex"] == sex]
        scaled, fits = _scale_one_sex(group, years if options.event else None, options.as_published)
        everyone.loc[group.index, ["ratio", "pace", "status"]] = scaled[["ratio", "pace", "status"]]
        models += [(sex, *fit) for fit in fits]
        sexes.append({"sex": sex} | _describe(scaled))
    by_sex = pd.DataFrame(sexes)
    _explain(everyone, by_sex, "pace" if options.event else "ratio")
    if years and not options.follow_up and abs(years / PUBLISHED_YEARS - 1) > 0.1:
        note.info(
            f"The pace is scaled over {years:.3g} years, the median span of the visits. Over the "
            f"paper's {PUBLISHED_YEARS}, its SD would be {years / PUBLISHED_YEARS:.2g} times this."
        )

    z = (eligible["slope"] - eligible["slope"].mean()) / eligible["slope"].std()
    everyone["group"] = pd.Series(
        np.select([z < -0.5, z > 0.5], GROUPS[::2], GROUPS[1]), z.index, "str"
    )
    tables = {
        "participants": everyone[["id", "ratio", "pace", "slope", "sex", "age", "group", "status"]],
        "gompertz": pd.DataFrame(models, columns=["sex", "term", *_GOMPERTZ_COLUMNS]),
        "sexes": by_sex,
        "survival": _survival(everyone),
    }
    return Output(tables, {"eligible": len(eligible), "follow_up": years})


def _join(cohort: Cohort, options: ScalingOptions) -> pd.DataFrame:
    slopes = cohort.slopes.reset_index(drop=True)
    people = cohort.people.set_index(options.id).reindex(slopes["id"]).reset_index(drop=True)
    event = people[options.event] if options.event else pd.Series(np.nan, people.index)
    everyone = slopes.assign(
        sex=people[options.sex] if options.sex else "all",
        age=people[options.age] if options.age else np.nan,
        time=people[options.event_time] if options.event_time else np.nan,
        died=(event == (options.event_value or 1)).astype(float).where(event.notna()),
        std_error=slopes["std_error"].fillna(0) if "std_error" in slopes else 0.0,
        ratio=np.nan,
        pace=np.nan,
    )
    reasons = {
        "no slope": everyone["slope"].isna(),
        "not in the table of people": ~slopes["id"].isin(cohort.people[options.id]),
        "no sex": everyone["sex"].isna(),
    }
    if "repeated" in slopes and "biomarkers" in slopes:
        needed = ceil(options.min_share * slopes["biomarkers"].max() - 1e-9)
        reasons[f"fewer than {needed} biomarkers measured twice"] = slopes["repeated"] < needed
    else:
        note.caution(
            f"The slopes do not count repeated biomarkers, so {opt('min_share')} excludes nobody."
        )
    return everyone.assign(status=np.select(list(reasons.values()), list(reasons), "ok"))


def _scale_one_sex(
    group: pd.DataFrame, years: float | None, as_published: bool
) -> tuple[pd.DataFrame, list[tuple[object, ...]]]:
    """The group with its ratio, pace and status, and the Gompertz fits behind them."""
    # Predicted slopes are shrunken, so their errors are added back to their spread.
    variance = group["slope"].var() + (group["std_error"] ** 2).mean()
    if not group["slope"].mean() > CLEARLY * np.sqrt(variance / len(group)):
        return group.assign(status="the mean slope is not clearly above zero"), []
    group = group.assign(ratio=group["slope"] / group["slope"].mean())
    if years is None:
        return group, []

    sex = group["sex"].iloc[0]
    followed = group[group["time"] > 0].dropna(subset=["died", "age"])
    if lost := len(group) - len(followed):
        note.dropped(
            f"Sex {sex!r}: the Gompertz models omit {lost:,} of {len(group):,} people, "
            "for lack of an age or follow-up."
        )
    if followed["died"].sum() < _FEWEST_DEATHS:
        return group.assign(status=f"fewer than {_FEWEST_DEATHS} deaths"), []
    if _FURTHEST * followed["age"].std() < years:
        return group.assign(status="everyone has nearly the same baseline age"), []
    if followed["ratio"].std() < _ROUNDING:
        return group.assign(status="everyone has the same slope"), []
    time, died, ages, ratios = followed[["time", "died", "age", "ratio"]].to_numpy(float).T
    age, ratio = fit_gompertz(time, died, ages), fit_gompertz(time, died, ratios)
    age_alone, ratio_alone = (
        _adjusted(time, died, ages, ratios),
        _adjusted(time, died, ratios, ages),
    )
    counts = len(followed), int(died.sum())
    fits: list[tuple[object, ...]] = [
        ("age", *age, *counts, *age_alone),
        ("ratio", *ratio, *counts, *ratio_alone),
    ]
    if age.estimate <= CLEARLY * age.std_error:
        return group.assign(status="mortality does not clearly rise with age"), fits
    if ratio.estimate <= 0:
        return group.assign(status="mortality does not rise with the ratio"), fits
    if ratio.estimate <= CLEARLY * ratio.std_error:
        if not as_published:
            return group.assign(status="mortality does not clearly rise with the ratio"), fits
        note.caution(
            f"Sex {sex!r}: the ratio's hazard is uncertain, and so is the spread of the pace."
        )
    elif not ratio_alone[0] > CLEARLY * ratio_alone[1]:
        note.caution(
            f"Sex {sex!r}: at a given age, mortality does not clearly rise with the ratio. The "
            "spread of the pace may only reflect that older people have steeper slopes."
        )
    return group.assign(
        pace=1 + (group["ratio"] - 1) * ratio.estimate / (years * age.estimate)
    ), fits


def _adjusted(time: Floats, died: Floats, x: Floats, other: Floats) -> tuple[float, float]:
    """x's log hazard ratio and its error, beside the other covariate."""
    if abs(np.corrcoef(x, other)[0, 1]) > 1 - _ROUNDING:
        return np.nan, np.nan
    fit = fit_gompertz(time, died, x, other)
    return fit.estimate, fit.std_error


def _describe(group: pd.DataFrame) -> dict[str, object]:
    aged = group.dropna(subset="age")
    return {
        "n": len(group),
        "mean_slope": group["slope"].mean(),
        "pace_sd": group["pace"].std(),
        "share_below_zero": (group["pace"].dropna() < 0).mean(),
        "age_correlation": aged["slope"].corr(aged["age"]) if aged["age"].nunique() > 1 else np.nan,
        "status": group["status"].iloc[0],
    }


def _explain(everyone: pd.DataFrame, by_sex: pd.DataFrame, wanted: str) -> None:
    if everyone[wanted].isna().all():
        reasons = "; ".join(by_sex["sex"] + ": " + by_sex["status"])
        way_out = (
            f"Leave out {opt('event')} and {opt('event_time')} to stop at the ratio."
            if everyone["ratio"].notna().any()
            else "Check that the biomarkers rise with age, or use the slopes as they are."
        )
        raise InputError(f"The {wanted} would be noise ({reasons}). {way_out}")
    for status, count in everyone["status"][everyone["status"] != "ok"].value_counts().items():
        note.dropped(f"No {wanted} for {count:,} of {len(everyone):,} people: {status}.")
    if wanted == "ratio":
        note.info(
            f"Without {opt('event')} there are no deaths to scale by, so the result stops at the "
            "ratio."
        )
    elif below := (everyone["pace"].dropna() < 0).mean():
        note.caution(
            f"{below:.1%} of the paces are below zero. The scale suits long follow-up of ageing."
        )


def _survival(everyone: pd.DataFrame) -> pd.DataFrame:
    followed = everyone[everyone["time"] > 0].dropna(subset="died")
    groups = {name: followed[followed["group"] == name] for name in GROUPS}
    curves = {
        name: kaplan_meier(FollowUp(rows["time"].to_numpy(), rows["died"].to_numpy() == 1))
        for name, rows in groups.items()
    }
    return pd.concat(curves, names=["group"]).reset_index(level="group")


R_PACKAGES = ("flexsurv", "survival")
TOLERANCES = (
    Tolerance(
        "gompertz.estimate|gompertz.std_error|gompertz.adjusted_*|gompertz.shape|gompertz.log_rate|participants.pace|sexes.pace_sd",
        1e-5,
        "largest",
        "flexsurv stops on the change in the likelihood, and differentiates numerically.",
    ),
    Tolerance(
        "gompertz.log_likelihood", 1e-7, "absolute", "The likelihood is flat at its maximum."
    ),
    Tolerance(
        "participants.ratio|participants.slope|participants.age|sexes.*|survival.time|survival.survival|summary.follow_up",
        1e-12,
        "mixed",
        "Closed forms: only rounding differs.",
    ),
)

STAGE = Stage(
    name="scale",
    options=ScaleOptions,
    positional=("slopes", "people"),
    read=read_cohort,
    native=scale,
    r_packages=R_PACKAGES,
    tolerances=TOLERANCES,
    individuals=("participants", "survival"),
    citations=(FRAMINGHAM_PACE,),
    joined=Joined("participants", lambda _: ("ratio", "pace", "slope")),
    tables={
        "participants": "Each person's `pace` and `slope`; `status` says why one is missing.",
        "gompertz": "Each sex's models of death, which set the scale.",
        "sexes": "The paces' spread in each sex, or why it has none.",
        "survival": "Kaplan–Meier curves, by group of pace.",
    },
    example="""
    >>> cohort = pacebridge.simulate_biomarkers(300)  # simulated
    >>> result = pacebridge.scale_pace(
    ...     pacebridge.fit_slopes(cohort.panel),
    ...     cohort.people,
    ...     sex="sex",
    ...     age="age",
    ...     event="died",
    ...     event_time="years_followed",
    ... )
    >>> result.table[["id", "pace", "status"]].head(2).round(2)
           id  pace status
    0  sim001  1.04     ok
    1  sim002  1.08     ok
    """,
)
