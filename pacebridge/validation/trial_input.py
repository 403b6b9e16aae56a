"""The options of `trial`, and the checks that a table describes a trial."""

import re
from typing import Annotated

import pandas as pd

from pacebridge.core import roles
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.options import Label, Names
from pacebridge.io.tables.table import Table, read_table
from pacebridge.models.stage_terms import model_terms
from pacebridge.validation.validation_input import (
    ValidationOptions,
    read_columns,
    refuse_repeats,
    refuse_roles,
)

_NUMBERED = re.compile(r"(\D*?)((?:^-)?[0-9]+(?:\.[0-9]+)?)(\D*)")


class TrialOptions(ValidationOptions):
    """A treatment's effect on each score in a randomised trial, by intention to treat.

    Effects are differences from the control arm in change since baseline, in baseline SDs. They
    come from a mixed model, with CR2 errors and Satterthwaite's degrees of freedom.
    """

    id: roles.Id[str]
    """The column that identifies a person."""
    visit: roles.Other[str]
    """The column of visits."""
    arm: roles.Other[str]
    """The column of the arms that people were randomised to."""
    baseline: Label
    """The label of the baseline visit."""
    control: Label
    """The label of the control arm."""
    follow_ups: Names = ()
    """The follow-up visits to analyse, in time order; by default all, in order of their numbers."""
    technical: roles.Term[Names] = ()
    """Terms such as plate or control-probe components, taken out of each score first."""
    age: Annotated[str | None, roles.Role("age", "The age at baseline joins the covariates.")] = (
        None
    )
    """The column of ages. The age at baseline joins the covariates."""
    as_published: bool = False
    """Follow the authors' procedure: technical effects are estimated without visit and arm, and
    each arm's mean has a normal interval, as emmeans gave it."""


def read(options: TrialOptions) -> pd.DataFrame:
    table = read_table(options.table, options)
    table.refuse_shared(options, "id", "visit", "arm")
    people = table.ids(options.id)
    visits, arms = table.labels(options.visit), table.labels(options.arm)
    own = {options.id: people, options.visit: visits, options.arm: arms}
    frame = read_columns(table, options, own, options.technical)
    terms = model_terms(frame, [options.age], [*options.adjust, *options.technical])
    refuse_roles(terms, *own, *options.scores)
    _check_arms(table, people, arms, options.control)
    _check_visits(table, visits, options)
    refuse_repeats(table, people, visits)
    return frame


def follow_up_order(visits: pd.Series, options: TrialOptions) -> list[str]:
    """As stated, else by the number in labels such as `12` or `month 12`, else as a factor's."""
    stated = options.follow_ups or _labels(visits)
    labels = [label for label in dict.fromkeys(stated) if label != options.baseline]
    numbers = None if options.follow_ups else _numbers(labels)
    return sorted(labels, key=numbers.__getitem__) if numbers else labels


def _labels(column: pd.Series) -> list[str]:
    return list(column.dropna().drop_duplicates().sort_values())


def _numbers(labels: list[str]) -> dict[str, float] | None:
    """Each label's number, if the labels differ in nothing else."""
    found = [match for label in labels if (match := _NUMBERED.fullmatch(label))]
    if len(found) < len(labels) or len({match.group(1, 3) for match in found}) != 1:
        return None
    return {match[0]: float(match[2]) for match in found}


def _require_label(table: Table, column: pd.Series, label: str, flag: str) -> None:
    if label not in (labels := _labels(column)):
        raise InputError(
            f"In {table.origin}, column {column.name!r} never holds {label!r}. "
            f"Give {flag} one of its values: {name_some(labels, 10)}."
        )


def _check_arms(table: Table, people: pd.Series, arms: pd.Series, control: str) -> None:
    if arms.nunique() == 1:
        raise InputError(
            f"In {table.origin}, column {arms.name!r} has only one arm, {_labels(arms)[0]!r}, but "
            "a trial compares two or more. For change in one group, use within."
        )
    _require_label(table, arms, control, f"{opt('control')}")
    assigned = pd.DataFrame({"person": people, "arm": arms}).dropna().drop_duplicates()
    if len(switched := assigned.index[assigned["person"].duplicated()]):
        raise table.refusal(
            switched[0],
            arms.name,
            f"person {people[switched[0]]!r} is in "
            f"a second arm. Give every row of a person the {arms.name!r} they were randomised to.",
        )


def _check_visits(table: Table, visits: pd.Series, options: TrialOptions) -> None:
    _require_label(table, visits, options.baseline, f"{opt('baseline')}")
    for label in options.follow_ups:
        _require_label(table, visits, label, f"{opt('follow_ups')}")
    order, where = follow_up_order(visits, options), f"In {table.origin}, column {visits.name!r}"
    if not order:
        raise InputError(f"{where} has no follow-up visit, only {options.baseline!r}.")
    if options.follow_ups:
        return
    advice = f"List the follow-ups in time order, with {opt('follow_ups')} for each."
    if len(order) > 1 and not _numbers(order) and visits.dtype != "category":
        raise InputError(f"{where} does not show the order of {name_some(order, 10)}. {advice}")
    numbers = _numbers([options.baseline, *order])
    if numbers and numbers[order[0]] < numbers[options.baseline]:
        raise InputError(f"{where} has the visit {order[0]!r}, before the baseline. {advice}")
