"""From the scorer's sums to the tables that the user sees."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pacebridge.clocks.clock import Clock
from pacebridge.clocks.imputation import SOURCES
from pacebridge.clocks.panel import stacked_probes
from pacebridge.clocks.published import Impute
from pacebridge.clocks.sample_moments import SampleMoments
from pacebridge.clocks.sample_sheet import OLDEST
from pacebridge.clocks.scorer import Scored
from pacebridge.clocks.statuses import WORDS, Status
from pacebridge.core.arrays import Bools, Floats, Ints

_ADULT_AGE = 20


@dataclass(frozen=True)
class Samples:
    """What is known of each sample, whatever the clock."""

    names: "pd.Index[str]"
    age: Floats
    female: Floats
    unlike: Bools
    moments: SampleMoments | None
    part_of_array: Bools

    @property
    def years(self) -> Floats:
        """The ages, if they could be in years."""
        return np.full(len(self.age), np.nan) if (self.age > OLDEST).any() else self.age


class Scores:
    """One clock's scores, and what is to be said of each."""

    def __init__(self, scored: Scored, samples: Samples, as_published: bool) -> None:
        self.scored = scored
        self.clock = clock = scored.requirements.clock
        offset = np.full(len(samples.names), clock.intercept)
        for values, weight in (
            (samples.age, clock.age_weight),
            (samples.female, clock.female_weight),
        ):
            if weight:
                offset += weight * values
        moments = samples.moments if clock.standardises else None
        self.by_way: dict[Impute, Floats] = {}
        for way, sums in scored.sums.items():
            if moments:
                sums = (sums - moments.mean * clock.weights.sum()) / moments.sd
            self.by_way[way] = transformed(offset + sums, clock)
        self.values = values = self.by_way[scored.impute]
        lowest = -np.inf if clock.about.lowest is None else clock.about.lowest
        highest = np.inf if clock.about.highest is None else clock.about.highest
        failures = {
            Status.NO_FILL: np.isnan(scored.sums[scored.impute]),
            Status.NO_COVARIATES: np.isnan(offset),
            Status.UNLIKE_METHYLATION: samples.unlike | np.isnan(values),
            Status.PART_OF_ARRAY: samples.part_of_array & clock.standardises,
            Status.HEAVILY_FILLED: scored.requirements.heavily_filled(scored.survey),
            Status.IMPLAUSIBLE: (values < lowest) | (values > highest),
        }
        self.status: Ints = scored.survey.status.copy()
        for status, fails in failures.items():
            self.status[fails & (self.status == Status.OK)] = status
        sound = np.isin(self.status, [Status.OK, Status.IMPLAUSIBLE]) | as_published
        self.handed_on: Floats = np.where(sound, values, np.nan)
        """For residuals and later analyses. To drop a score for its value alone would bias them."""

    @property
    def missing(self) -> Ints:
        """By probe, in the panel's order: how many samples of sufficient coverage lack it."""
        panel, survey = self.scored.requirements.panel, self.scored.survey
        missing = np.full(len(panel.order), survey.passed.sum())
        missing[: panel.present] = survey.missing
        return missing

    @property
    def failure(self) -> Status | None:
        """The commonest status, if no sample has a score."""
        return (
            Status(int(np.bincount(self.status).argmax())) if np.isnan(self.values).all() else None
        )


def transformed(x: Floats, clock: Clock) -> Floats:
    if clock.transform == "identity":
        return x
    young = (_ADULT_AGE + 1) * np.exp(np.minimum(x, 0)) - 1
    return np.where(x < 0, young, (_ADULT_AGE + 1) * x + _ADULT_AGE)


def _names(clocks: Sequence[Scores], counts: Sequence[int] | int) -> "pd.Index[str]":
    return pd.Index([one.clock.name for one in clocks], dtype="str").repeat(counts)


def scores_table(
    clocks: Sequence[Scores], samples: Samples, residuals: Mapping[str, Floats] | None
) -> pd.DataFrame:
    count = len(samples.names)
    none = np.full(count, np.nan)
    table = pd.DataFrame(
        {
            "sample": samples.names[np.tile(np.arange(count), len(clocks))],
            "clock": _names(clocks, count),
            "score": np.concatenate([one.values for one in clocks]),
            "coverage": np.concatenate([one.scored.survey.coverage for one in clocks]),
            "status": WORDS[np.concatenate([one.status for one in clocks])],
            "background_coverage": np.concatenate(
                [
                    c.scored.survey.background_coverage if c.clock.normalises else none
                    for c in clocks
                ]
            ),
            "imputation_shift": np.concatenate(
                [one.by_way["cohort"] - one.by_way["per_sample"] for one in clocks]
            ),
            "weight_coverage": np.concatenate([c.scored.survey.weight_coverage for c in clocks]),
        }
    )
    if residuals is None:
        return table
    could_be_years = np.repeat([one.clock.about.unit in ("years", None) for one in clocks], count)
    table["age"] = np.tile(samples.age, len(clocks))
    table["residual"] = np.concatenate(list(residuals.values()))
    differences = np.concatenate([one.handed_on - samples.years for one in clocks])
    table["difference"] = np.where(could_be_years, differences, np.nan)
    return table


def wide_columns(clocks: Sequence[Clock], with_sheet: bool) -> list[str]:
    """Those of `by_sample`, after `sample`."""
    names = [clock.name for clock in clocks]
    if not with_sheet:
        return names
    in_years = [clock.name for clock in clocks if clock.about.unit == "years"]
    return [
        *names,
        *(f"{one}_residual" for one in names),
        *(f"{one}_difference" for one in in_years),
    ]


def by_sample_table(
    clocks: Sequence[Scores], samples: Samples, residuals: Mapping[str, Floats] | None
) -> pd.DataFrame:
    """A column for each clock, as the validation stages take them."""
    columns = {f"{one.clock.name}_difference": one.handed_on - samples.years for one in clocks}
    columns |= {f"{name}_residual": values for name, values in (residuals or {}).items()}
    columns |= {one.clock.name: one.handed_on for one in clocks}
    chosen = wide_columns([one.clock for one in clocks], residuals is not None)
    return pd.DataFrame({"sample": samples.names} | {name: columns[name] for name in chosen})


def probes_table(clocks: Sequence[Scores]) -> pd.DataFrame:
    """The probes that are absent, or that a sample of sufficient coverage lacks."""
    probes, parts, first = [], [], 0
    for one in clocks:
        required, missing = one.scored.requirements, one.missing
        panel, fills = required.panel, one.scored.fills[one.scored.impute]
        weights = required.weights
        absent = np.arange(len(weights)) >= panel.present
        listed = panel.places[(absent | (missing > 0))[panel.places]]
        probes.append(first + panel.order[listed])
        first += len(weights)
        columns = (weights, absent, missing, fills.values, fills.sources, fills.replaced)
        parts.append([column[listed] for column in columns])
    headings = ["weight", "absent", "missing", "fill", "fill_source", "replaced"]
    stacked = dict(zip(headings, map(np.concatenate, zip(*parts, strict=True)), strict=True))
    labels = {
        "clock": _names(clocks, list(map(len, probes))),
        "probe": stacked_probes([one.clock.probes for one in clocks])[np.concatenate(probes)],
    }
    return pd.DataFrame({**labels, **stacked, "fill_source": SOURCES[stacked["fill_source"]]})


def clocks_table(clocks: Sequence[Scores]) -> pd.DataFrame:
    words = ("rating", "reason", "tissue", "unit", "citation")
    table = pd.DataFrame(map(_clock_row, clocks))
    return table.astype(dict.fromkeys(words, "str") | {"lowest": "float", "highest": "float"})


def _clock_row(scores: Scores) -> dict[str, object]:
    clock, survey, about = scores.clock, scores.scored.survey, scores.clock.about
    mean = survey.coverage[survey.passed].mean() if survey.passed.any() else np.nan
    percent = round(100 * mean, 1)
    rating = "Good" if percent > 90 else "Moderate" if percent > 75 else "Poor"
    return {
        "clock": clock.name,
        "rules": clock.rules.name,
        "probes": len(clock.weights),
        "background_probes": len(clock.background),
        "threshold": scores.scored.requirements.threshold,
        "scored": np.count_nonzero(~np.isnan(scores.values)),
        "coverage": mean,
        "rating": rating if clock.has_importance else None,
        "checksum": clock.checksum,
        "reason": None if scores.failure is None else WORDS[scores.failure],
        "tissue": about.tissue,
        "unit": about.unit,
        "lowest": about.lowest,
        "highest": about.highest,
        "citation": about.citation,
    }


def normalised_table(scores: Scores, samples: Samples) -> pd.DataFrame:
    clock, betas = scores.clock, scores.scored.betas.T
    if clock.standardises and samples.moments:
        betas = (betas - samples.moments.mean) / samples.moments.sd
    labels = pd.DataFrame({"clock": clock.name, "probe": clock.probes})
    return pd.concat([labels, pd.DataFrame(betas, columns=samples.names, copy=False)], axis=1)
