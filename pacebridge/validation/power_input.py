"""The options of `power`, and its pilot's columns."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import pandas as pd
from pydantic import BeforeValidator, Field, field_validator, model_validator

from pacebridge.core import roles
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.options import Label, Names, Numbers, SheetInput, as_list
from pacebridge.io.tables.table import read_table
from pacebridge.models.stage_terms import model_terms
from pacebridge.validation.validation_input import (
    ValidationOptions,
    read_columns,
    refuse_repeats,
    refuse_roles,
)

USUAL_POWER = 0.8
_OF_VISITS = ("baseline", "follow_up")
_OF_PILOT = ("scores", "id", "visit", "arm", "age", "adjust", *_OF_VISITS)
_OF_SCORE = ("reliability", "stability", "sd")


class PowerOptions(ValidationOptions):
    """The size, power or least detectable effect of a two-arm trial, as `trial` would analyse it.

    Give an effect for the size, a size for the effect, or both for the power. Describe the score by
    its reliability and stability, or give a pilot's table of replicates or of visits.
    """

    table: SheetInput = None
    """A pilot, with a row for each sample: technical replicates or, with --visit, visits."""
    scores: roles.Score[Names] = ()
    """The pilot's columns of scores. A trial is planned for each."""
    effect: Numbers = ()
    """The difference between the arms at follow-up, in baseline SDs."""
    difference: Numbers = ()
    """The difference between the arms in the score's own units, in place of --effect."""
    people: Annotated[
        tuple[Annotated[int, Field(ge=4, le=10**9)], ...], BeforeValidator(as_list)
    ] = ()
    """The number randomised, in both arms together."""
    power: Numbers = ()
    """The chance of finding the effect; 0.8 by default, unless the power is what is calculated."""
    reliability: Annotated[float | None, Field(ge=0, le=1)] = None
    """Without a pilot: the ICC between technical replicates, in people like the trial's."""
    stability: Annotated[float | None, Field(ge=0, le=1)] = None
    """The correlation between baseline and follow-up that the score would have without technical
    error. A pilot of visits needs none."""
    sd: Annotated[float | None, Field(gt=0)] = None
    """Without a pilot: the score's SD at baseline, for differences in its own units."""
    replicates: Annotated[int, Field(ge=1)] = 1
    """How many times each of the trial's samples is assayed. Their scores are averaged."""
    allocation: Annotated[float, Field(ge=0.001, le=1000)] = 1
    """The number of treated people for each control."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0
    """The share of people who will lack the follow-up."""
    alpha: Annotated[float, Field(ge=1e-12, lt=1)] = 0.05
    """The significance level of the two-sided test."""
    analysis: Literal["ancova", "change", "final"] = "ancova"
    """The follow-up adjusted for the baseline, as in `trial`; or a t test of the change, or of the
    follow-up alone."""
    id: roles.Id[str | None] = None
    """The pilot's column that is the same for one person's visits, or one sample's replicates."""
    visit: roles.Other[str | None] = None
    """The pilot's column of visits."""
    baseline: Label | None = None
    """The label of the pilot's baseline visit."""
    follow_up: Label | None = None
    """The label of the pilot's visit that is like the trial's follow-up."""
    arm: roles.Other[str | None] = None
    """The column of arms, if the pilot of visits was a trial. Its effect is taken out."""
    age: Annotated[str | None, roles.Role("age", "The trial is taken to adjust for it.")] = None
    """The pilot's column of ages, if the trial will adjust for age."""

    @field_validator("scores")
    @classmethod
    def _distinct(cls, scores: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(scores))

    @field_validator("effect", "difference")
    @classmethod
    def _some_effect(cls, sizes: tuple[float, ...]) -> tuple[float, ...]:
        if 0 in sizes:
            raise ValueError("no trial can find an effect of zero")
        return sizes

    @model_validator(mode="after")
    def _asks_one_question(self) -> Self:
        effect, people, power = map(opt, ("effect", "people", "power"))
        if self.effect and self.difference:
            raise ValueError(f"Give {effect} or {opt('difference')}, and not both.")
        sized = self.effect or self.difference
        if not (sized or self.people) or (sized and self.people and self.power):
            raise ValueError(f"Give two of {effect}, {people} and {power}, to find the third.")
        if not all(self.alpha + 1e-6 < one < 1 for one in self.powers):
            raise ValueError(f"{power} is a share above {opt('alpha')} and below 1, such as 0.8.")
        return self

    @model_validator(mode="after")
    def _describes_the_score(self) -> Self:
        if self.table is None:
            sd = ("sd",) * bool(self.difference)
            self._takes("Without a pilot's table", ("reliability", "stability", *sd), _OF_PILOT)
        elif self.visit is None:
            unused = ("reliability", "sd", "arm", *_OF_VISITS)
            case = f"For a pilot of replicates (one of visits has {opt('visit')})"
            self._takes(case, ("scores", "id", "stability"), unused)
        else:
            self._takes("For a pilot of visits", ("scores", "id", *_OF_VISITS), _OF_SCORE)
            if self.baseline == self.follow_up:
                raise ValueError(f"{opt('follow_up')} must be another visit than the baseline.")
            if self.replicates > 1:
                raise ValueError(
                    "A pilot of visits cannot tell technical error from real change, so it says "
                    f"nothing of {opt('replicates')}. Give a pilot of replicates, or "
                    f"{opt('reliability')}."
                )
        return self

    def _takes(self, case: str, needed: tuple[str, ...], unused: tuple[str, ...]) -> None:
        given = {name for name in (*needed, *unused) if getattr(self, name) not in (None, ())}
        if extra := [opt(name) for name in unused if name in given]:
            raise ValueError(f"{case}, leave out {', '.join(extra)}.")
        if lacking := [opt(name) for name in needed if name not in given]:
            raise ValueError(f"{case}, give {' and '.join(lacking)}.")

    @property
    def powers(self) -> tuple[float, ...]:
        return self.power or (USUAL_POWER,)


@dataclass(frozen=True)
class PowerInput:
    table: pd.DataFrame | None


def read(options: PowerOptions) -> PowerInput:
    if options.table is None or options.id is None:
        return PowerInput(None)
    table = read_table(options.table, options)
    table.refuse_shared(options, "id", "visit", "arm")
    own = {options.id: table.ids(options.id)}
    own |= {name: table.labels(name) for name in filter(None, [options.visit, options.arm])}
    frame = read_columns(table, options, own)
    refuse_roles(model_terms(frame, [options.age], options.adjust), *own, *options.scores)
    if options.visit:
        visits = own[options.visit]
        for name in _OF_VISITS:
            if not (visits == (label := getattr(options, name))).any():
                raise InputError(
                    f"In {table.origin}, column {options.visit!r} never holds {label!r}. Give "
                    f"{opt(name)} one of its values: {name_some(visits.dropna().unique(), 10)}.",
                    option=name,
                )
        used = visits.isin([options.baseline, options.follow_up])
        refuse_repeats(table, own[options.id], visits.where(used))
    return PowerInput(frame)
