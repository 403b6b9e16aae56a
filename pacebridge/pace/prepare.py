"""Turns raw biomarkers into a panel of z-scores that all rise with age."""

import numpy as np
import pandas as pd

from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.notes import note
from pacebridge.core.papers import FRAMINGHAM_PACE
from pacebridge.core.stage import Output, Stage
from pacebridge.core.tolerance import Tolerance
from pacebridge.io.columns.ages import UNITS_IN_A_YEAR
from pacebridge.pace.prepare_input import (
    Measurements,
    PrepareOptions,
    biomarker_names,
    read_measurements,
    years_since_baseline,
)
from pacebridge.pace.visit_effects import VisitEffects
from pacebridge.pace.z_reference import choose_reference, reference_moments

CLEARLY = 3  # standard errors; at 2, a panel of many flat biomarkers would often be refused


def prepare(data: Measurements, options: PrepareOptions) -> Output:
    visits = _describe_visits(data, options)
    cleaned, counts, corrections = {}, {}, {}
    for name in biomarker_names(data.table, options):
        measured = visits.assign(value=_values(data.table, name, options))
        rows, counts[name] = _clean(measured, name, options)
        if counts[name]["included"]:
            if options.visit_effects and name not in options.keep_visit_effects:
                corrections[name] = VisitEffects(rows, name, options.as_published)
                rows["value"] -= corrections[name].by_row
            cleaned[name] = rows
    if not cleaned:
        raise InputError(
            "No biomarker was measured twice on more than "
            f"{counted(options.min_per_sex, 'person/people')} of each sex. Lower "
            f"{opt('min_per_sex')}."
        )
    reference = choose_reference(cleaned, options)
    panels, references = [], []
    for name, rows in cleaned.items():
        moments = reference_moments(rows, name, reference)
        centre, spread = (rows["sex"].map(moments[one]).astype(float) for one in ("mean", "sd"))
        spread *= -1 if name in options.reverse else 1
        rows["value"] = (rows["value"] - centre) / spread
        counts[name] |= _change_within_people(rows, spread, corrections.get(name))
        panels.append(rows.assign(biomarker=name)[["id", "biomarker", "years", "value"]])
        references.append(moments.reset_index().assign(biomarker=name))
    biomarkers = pd.DataFrame(list(counts.values()))
    _check_directions(biomarkers, options)
    _note_losses(biomarkers)
    panel = pd.concat(panels)
    people, kept = visits["id"].nunique(), panel["id"].nunique()
    if kept < people:
        note.dropped(
            f"Left out, as they have no usable measurement: {people - kept:,} of {people:,} people."
        )
    tables = {
        "panel": panel,
        "biomarkers": biomarkers,
        "reference": pd.concat(references)[["biomarker", "sex", *moments]],
    }
    return Output(tables, {"rows": len(panel), "participants": kept})


def _describe_visits(data: Measurements, options: PrepareOptions) -> pd.DataFrame:
    """Each row's id, years, sex, age and, where a step needs it, visit."""
    table = data.table
    ids, years = table[options.id], years_since_baseline(table, options)
    about = (
        table if data.people is None else table[[options.id]].merge(data.people, "left", options.id)
    )
    visits = pd.DataFrame({"id": ids, "years": years})
    visits["sex"] = about[options.sex].groupby(ids).transform("first") if options.sex else "all"
    visits["age"] = np.nan
    if options.age:
        ages = about[options.age]
        if data.people is None and options.age == options.time:
            ages = ages / UNITS_IN_A_YEAR[options.time_unit]
        at_baseline = ages.groupby(ids).nunique().max() <= 1
        visits["age"] = ages.groupby(ids).transform("first") + years if at_baseline else ages
    if options.visit_effects:
        visits["visit"] = table[options.visit_effects]
    if data.people is not None:
        visits["id"] = ids.where(ids.isin(data.people[options.id]))
    return visits


def _values(table: pd.DataFrame, name: str, options: PrepareOptions) -> pd.Series:
    if options.biomarker:
        return table[options.value].where(table[options.biomarker] == name)
    return table[name]


def _clean(
    rows: pd.DataFrame, name: str, options: PrepareOptions
) -> tuple[pd.DataFrame, dict[str, object]]:
    """Transform, and drop what cannot be used, counting the rows lost at each step."""
    sexes = rows["sex"].dropna().unique()
    measured = rows.dropna(subset="value")
    needs_age = options.reference_ages or options.visit_effects
    complete = valid = measured.dropna(subset=rows.columns.drop([] if needs_age else ["age"]))
    if name in options.log:
        valid = complete[complete["value"] > 0].assign(value=lambda x: np.log(x["value"]))
    if name in options.log1p:
        valid = complete[complete["value"] > -1].assign(value=lambda x: np.log1p(x["value"]))
    by_sex = valid.groupby("sex")["value"]
    distance = (valid["value"] - by_sex.transform("mean")).abs() / by_sex.transform("std")
    kept = valid[~(distance > (options.outlier_sd or np.inf))]

    times = kept.groupby(["sex", "id"], observed=True)["years"].nunique()
    twice = (times >= 2).groupby("sex").sum().reindex(sexes, fill_value=0)
    included = not options.min_per_sex or bool((twice > options.min_per_sex).all())
    if included and kept.empty:
        raise InputError(
            f"Biomarker {name!r} has no usable value: {counted(len(measured), 'was/were')} given, "
            f"and {counted(len(complete) - len(valid), 'has/have')} no logarithm. Leave it out."
        )
    return kept, {
        "biomarker": name,
        "measured": len(measured),
        "incomplete": len(measured) - len(complete),
        "outside_domain": len(complete) - len(valid),
        "outliers": len(valid) - len(kept),
        "kept": len(kept),
        "measured_twice": int(twice.sum()),
        "included": included,
        "change_per_year": np.nan,
        "std_error": np.nan,
    }


def _change_within_people(
    rows: pd.DataFrame, spread: pd.Series, correction: VisitEffects | None
) -> dict[str, object]:
    """The slope on years within people, with its standard error clustered on them."""
    centred = rows[["years", "value"]] - rows.groupby("id")[["years", "value"]].transform("mean")
    t, y = centred["years"], centred["value"]
    if (rows.groupby("id")["years"].nunique() >= 2).sum() < 2:
        return {}
    slope = (t @ y) / (t @ t)
    by_row = t * (y - slope * t) - (correction.influence(t / spread) if correction else 0)
    influence = by_row.groupby(rows["id"]).sum() / (t @ t)
    return {"change_per_year": slope, "std_error": np.sqrt(influence @ influence)}


def _check_directions(biomarkers: pd.DataFrame, options: PrepareOptions) -> None:
    falls = biomarkers["change_per_year"] < -CLEARLY * biomarkers["std_error"]
    falling = [
        name for name in biomarkers["biomarker"][falls] if name not in options.keep_direction
    ]
    if unnamed := [name for name in falling if name not in options.reverse]:
        raise InputError(
            "These biomarkers clearly fall over time, and would cancel those that rise: "
            f"{name_some(unnamed, 20)}. Give each as {opt('reverse')} or, to use it as it is, as "
            f"{opt('keep_direction')}."
        )
    if falling:
        note.caution(
            f"Reversed as asked, although they clearly rise over time: {name_some(falling, 20)}."
        )


def _note_losses(biomarkers: pd.DataFrame) -> None:
    lost = biomarkers[["incomplete", "outside_domain", "outliers"]].sum()
    if lost.any():
        note.dropped(
            "Measurements dropped: {:,} without a time, sex, age or visit; {:,} without a "
            "logarithm; {:,} outliers.".format(*lost)
        )
    if len(rare := biomarkers["biomarker"][~biomarkers["included"]]):
        note.dropped(f"Left out, as too few people were measured twice: {name_some(rare, 20)}.")


TOLERANCES = (
    Tolerance(
        "panel.years|panel.value|reference.mean|reference.sd|biomarkers.change_per_year|biomarkers.std_error",
        1e-10,
        "mixed",
        "Closed forms: only rounding differs.",
    ),
)

STAGE = Stage(
    name="prepare",
    options=PrepareOptions,
    positional=("table",),
    read=read_measurements,
    native=prepare,
    tolerances=TOLERANCES,
    individuals=("panel",),
    citations=(FRAMINGHAM_PACE,),
    tables={
        "panel": "The z-scores: `id`, `biomarker`, `years` and `value`.",
        "biomarkers": "How many values each biomarker had, and lost at each step.",
        "reference": "The means and SDs behind the z-scores.",
    },
    example="""
    >>> result = pacebridge.prepare_biomarkers(
    ...     pacebridge.dataset("pbcseq"),
    ...     time="day",
    ...     time_unit="days",
    ...     biomarkers=["albumin", "bili"],
    ...     log="bili",
    ...     reverse="albumin",
    ... )
    >>> result.table.head(2).round(2)
      id biomarker  years  value
    0  1   albumin   0.00   2.19
    1  1   albumin   0.53   1.38
    """,
)
