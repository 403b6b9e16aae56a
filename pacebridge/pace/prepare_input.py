"""The options of `prepare`, and its raw input: a wide or a long table of measurements."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from pacebridge.core import roles
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.options import Names, Numbers, SheetInput
from pacebridge.io.columns.ages import LONGEST_LIFE, UNITS_IN_A_YEAR, Unit
from pacebridge.io.columns.dates import is_dates
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import Table, read_table
from pacebridge.pace.person_table import (
    PersonOptions,
    match_people,
    read_ages,
    refuse_changes,
)

_FEWEST_AT_A_VISIT = 5


class PrepareOptions(TableReading, PersonOptions):
    """Clean and standardise repeated biomarkers, for the model of slopes.

    Each biomarker is transformed, trimmed of outliers, freed of visit effects on request,
    z-scored within sex, and turned so that it rises with age.
    """

    table: SheetInput
    """The measurements: a row for each visit (wide) or for each measurement (long)."""
    people: SheetInput = None
    """A table of each person's sex and baseline age, if the measurements lack them."""
    time: roles.Time[str] = "years"
    """The column of times or dates. A person's earliest is their baseline."""
    time_unit: Unit = "years"
    """The unit of the times, unless they are dates."""
    biomarkers: Annotated[Names, roles.Role("other", unless="biomarker")] = ()
    """The biomarker columns of a wide table, or the biomarkers to keep from a long one."""
    biomarker: roles.Other[str | None] = None
    """In a long table, the column that names the biomarker."""
    value: roles.Other[str | None] = None
    """In a long table, the column of values."""
    log: Names = ()
    """Biomarkers to take the logarithm of."""
    log1p: Names = ()
    """Biomarkers to take the logarithm of, after adding 1."""
    reverse: Names = ()
    """Biomarkers that fall with age, and so are reversed."""
    keep_direction: Names = ()
    """Biomarkers to leave unreversed even though they fall."""
    outlier_sd: float = Field(default=5, ge=0)
    """Values beyond this many SDs from their sex's mean are set to missing; 0 keeps all."""
    visit_effects: roles.Other[str | None] = None
    """The column of visit labels, to remove each visit's effect at a given age and sex."""
    keep_visit_effects: Names = ()
    """Biomarkers to exempt from --visit-effects."""
    standardise: Literal["shared", "first", "all"] = "shared"
    """Z-score against a stage of life that all biomarkers share, against each person's first
    measurement, or against all measurements. If the biomarkers start together, shared
    equals first."""
    reference_ages: Numbers = ()
    """Z-score instead against the measurements between two ages in years. The paper: 40, 50."""
    min_per_sex: int = Field(default=0, ge=0)
    """Keep only biomarkers measured twice on more people of each sex than this. The paper: 500."""
    keep_repeats: bool = False
    """Accept several values of one biomarker for one person at one time."""
    as_published: bool = False
    """Z-score against ages 40 to 50."""

    @classmethod
    def published(cls, stated: Mapping[str, object]) -> dict[str, object]:
        window = {} if "standardise" in stated else {"reference_ages": (40, 50)}
        return super().published(stated) | window

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.biomarker) != bool(self.value) or not (self.biomarker or self.biomarkers):
            raise ValueError(
                f"Name the biomarkers: {opt('biomarkers')} COLUMN for each column of a wide "
                f"table, or {opt('biomarker')} COLUMN and {opt('value')} COLUMN for a long one."
            )
        ages = self.reference_ages
        if ages and (len(ages) != 2 or ages[0] >= ages[1]):
            raise ValueError(f"{opt('reference_ages')} takes two ages, the lower first.")
        if ages and self.as_published and not self.age:
            raise ValueError(
                f"{opt('as_published')} z-scores against a window of ages, and so needs the "
                f"column of {opt('age')}. Without ages, give {opt('standardise')} first."
            )
        if self.keep_visit_effects and not self.visit_effects:
            raise ValueError(
                f"{opt('keep_visit_effects')} needs the column of {opt('visit_effects')}."
            )
        if (ages or self.visit_effects) and not self.age:
            raise ValueError(
                f"{opt('reference_ages')} and {opt('visit_effects')} need the column of "
                f"{opt('age')}."
            )
        for first, second in (("log", "log1p"), ("reverse", "keep_direction")):
            if both := set(getattr(self, first)) & set(getattr(self, second)):
                raise ValueError(
                    f"{name_some(sorted(both))} cannot be in both {first} and {second}."
                )
        return self


@dataclass(frozen=True)
class Measurements:
    table: pd.DataFrame
    people: pd.DataFrame | None


def read_measurements(options: PrepareOptions) -> Measurements:
    visits = read_visits(options)
    if options.people is None:
        return Measurements(visits, None)
    people = read_table(options.people, options, "people")
    sex = [people.sex(options.sex)] if options.sex else []
    matched = match_people(visits[options.id], people, options, sex)
    return Measurements(visits, with_baseline_ages(matched, visits, options))


def read_visits(options: PrepareOptions) -> pd.DataFrame:
    table = read_table(options.table, options, "biomarker table")
    values = (options.value,) if options.value else options.biomarkers
    table.refuse_shared(
        options, "id", "time", "biomarker", "sex", "value" if options.value else "biomarkers"
    )
    ids = table.ids(options.id).astype("str")
    visits = table.select(numbers=values, labels=[options.biomarker] if options.biomarker else [])
    visits[options.id], visits[options.time] = ids, table.times(options.time)
    if options.visit_effects and options.visit_effects not in visits:
        visits[options.visit_effects] = table.labels(options.visit_effects)
    if options.visit_effects:
        _refuse_many_visits(visits[options.visit_effects], ids)
    if options.people is None and options.sex:
        visits[options.sex] = table.sex(options.sex)
        refuse_changes(table, ids, [visits[options.sex]])

    years = years_since_baseline(visits, options)
    refuse_long_span(years, table, options.time, f"give {opt('time_unit')}")
    if options.age and (options.people is None or table.has(options.age)):
        ages = read_ages(table, options.age, options.age_unit, options.people is not None)
        if not is_dates(ages):
            visits[options.age] = visits.get(options.age, ages)
            _refuse_unequal_units(ages, years, ids, table, options)
    _refuse_unknown_biomarkers(visits, table, options)
    if not options.keep_repeats:
        _refuse_repeats(visits, table, options)
    return visits


def _refuse_many_visits(visit: pd.Series, ids: pd.Series) -> None:
    """A visit's effect would take away what its few people did."""
    people = ids.groupby(visit, observed=True).nunique()
    if len(people) > _FEWEST_AT_A_VISIT and people.mean() < _FEWEST_AT_A_VISIT:
        raise InputError(
            f"Column {visit.name!r} has {len(people):,} values, with too few people at each to "
            f"find its effect. Give {opt('visit_effects')} the column of waves, not of dates.",
            column=str(visit.name),
        )


def years_since_baseline(visits: pd.DataFrame, options: PrepareOptions) -> pd.Series:
    time = visits[options.time]
    unit = options.time_unit
    if is_dates(time):
        time, unit = (time - time.min()) / np.timedelta64(1, "D"), "days"
    return (time - time.groupby(visits[options.id]).transform("min")) / UNITS_IN_A_YEAR[unit]


def is_measured(visits: pd.DataFrame, options: PrepareOptions) -> pd.Series:
    """A visit that was only planned has a row but no value."""
    if options.biomarker:
        wanted = visits[options.biomarker].isin(biomarker_names(visits, options))
        return wanted & visits[options.value].notna()
    return visits[list(options.biomarkers)].notna().any(axis=1)


def with_baseline_ages(
    people: pd.DataFrame, visits: pd.DataFrame, options: PrepareOptions
) -> pd.DataFrame:
    """Where the first visit lacks an age, the lowest is a later visit's, and is counted back."""
    id, age = options.id, options.age
    if not age or age not in visits or is_dates(people[age]):
        return people
    aged = pd.DataFrame({"age": visits[age], "years": years_since_baseline(visits, options)})
    by_person = aged.dropna().groupby(visits[id])
    if not (by_person["age"].nunique() > 1).any():
        return people
    first = by_person.min().reindex(people[id]).set_axis(people.index)
    is_of_visit = (first["age"] == people[age]) | people[age].isna()
    return people.assign(**{age: people[age].mask(is_of_visit, first["age"] - first["years"])})


def biomarker_names(visits: pd.DataFrame, options: PrepareOptions) -> list[str]:
    return list(options.biomarkers or visits[options.biomarker].dropna().unique())


def refuse_long_span(years: pd.Series, table: Table, column: str, way_out: str) -> None:
    if years.max() > LONGEST_LIFE:
        raise table.refusal(
            int(years.argmax()),
            column,
            f"column {column!r} puts this "
            f"visit {years.max():,.0f} years after baseline. If that is wrong, {way_out}.",
        )


def _refuse_unequal_units(
    ages: pd.Series, years: pd.Series, ids: pd.Series, table: Table, options: PrepareOptions
) -> None:
    """People age a year in a year, give or take the rounding of their ages."""
    visits = pd.DataFrame({"age": ages, "years": years}).dropna().groupby(ids)
    spans = (visits.max() - visits.min()).query("age > 0")
    if ((spans["age"] - spans["years"]).abs() > 1 + spans["years"] / 2).mean() > 0.5:
        raise InputError(
            f"In {table.origin}, people typically age by {spans['age'].median():.3g} years in "
            f"column {options.age!r}, while {spans['years'].median():.3g} pass in column "
            f"{options.time!r}. Give {opt('age_unit')} or {opt('time_unit')}."
        )


def _refuse_unknown_biomarkers(visits: pd.DataFrame, table: Table, options: PrepareOptions) -> None:
    names = biomarker_names(visits, options)
    known = [
        name for name in names if not options.biomarker or (visits[options.biomarker] == name).any()
    ]
    for option in ("biomarkers", "log", "log1p", "reverse", "keep_direction", "keep_visit_effects"):
        if unknown := [name for name in getattr(options, option) if name not in known]:
            raise InputError(
                f"{opt(option)} names {name_some(unknown)}, but the biomarkers "
                f"taken from {table.origin} are {name_some(known, 20) or 'none'}."
            )


def _refuse_repeats(visits: pd.DataFrame, table: Table, options: PrepareOptions) -> None:
    keys = [options.id, options.time, *([options.biomarker] if options.biomarker else [])]
    if options.biomarker:
        visits = visits[visits[options.biomarker].isin(biomarker_names(visits, options))]
    sharing = visits[visits.duplicated(keys, keep=False)]
    for column in [options.value] if options.value else options.biomarkers:
        measured = sharing.dropna(subset=[*keys, column])
        if len(repeats := np.flatnonzero(measured.duplicated(keys))):
            row = measured.index[repeats[0]]
            name = visits[options.biomarker][row] if options.biomarker else column
            raise table.refusal(
                row,
                column,
                f"{visits[options.id][row]!r} has a second value of {name!r} at the same time "
                f"(such rows: {len(repeats):,}). Remove rows that a join repeated or, if they are "
                f"real replicates, give {opt('keep_repeats')}.",
            )
