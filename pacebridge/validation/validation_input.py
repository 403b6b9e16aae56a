"""What all validation stages share. `validation.R` is its twin."""

from collections.abc import Iterable, Mapping
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import field_validator

from pacebridge.core import roles
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.notes import note
from pacebridge.core.options import Names, Pairs, Private, SheetInput, StageOptions
from pacebridge.io.columns.ages import is_named_age
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import Table
from pacebridge.models.column_uses import find_uses, read_as_used
from pacebridge.models.days import with_days
from pacebridge.models.fit_input import with_contrasts
from pacebridge.models.formula.syntax import Name, names_in
from pacebridge.models.levels import is_number
from pacebridge.models.numbered_batches import refuse_numbered_batches
from pacebridge.models.stage_design import factor_column
from pacebridge.models.stage_terms import StageTerms, table_terms

_FEW_LEVELS = 50


class ValidationOptions(TableReading, StageOptions):
    """The options that every validation stage takes."""

    table: SheetInput
    """A row for each sample, with its scores and the other columns named here."""
    scores: roles.Score[Names]
    """The columns of scores. Each gets a model of its own."""
    adjust: roles.Term[Names] = ()
    """Covariates: a column, a:b, a*b, factor(x), log(x) or I(x^2). Text columns are factors."""
    age: roles.Age[str | None] = None
    """The column of ages."""
    reference: Annotated[Pairs, Private] = {}  # noqa: RUF012 (pydantic copies defaults)
    """A factor's reference level, as COLUMN=LEVEL; its first level by default."""

    @field_validator("scores")
    @classmethod
    def _distinct(cls, scores: tuple[str, ...]) -> tuple[str, ...]:
        if not scores:
            raise ValueError("name at least one column")
        return tuple(dict.fromkeys(scores))


def read_columns(
    table: Table,
    options: ValidationOptions,
    own: Mapping[str, pd.Series],
    more_terms: Iterable[str] = (),
    factors: Iterable[str] = (),
) -> pd.DataFrame:
    """The stage's `own` columns, the scores, the age and the columns of the terms.

    `factors` are own columns that `--reference` may also name.
    """
    texts = [*options.adjust, *more_terms]
    terms = table_terms(table, texts)
    if shared := [score for score in options.scores if score in own or score == options.age]:
        raise InputError(f"The column {shared[0]!r} cannot be a score and have another role too.")
    numbers = [*options.scores, *filter(None, [options.age])]
    typed = [column for column in terms.columns if column not in own]
    uses = find_uses(terms.terms.variables, "term")
    # Strata, say, are the same by their codes as by their labels.
    by_code = [
        name for name in own if "number" in uses[name].roles and own[name].dtype == "category"
    ]
    _refuse_two_spellings(table, [*own, *numbers, *typed])
    columns = {
        **{name: table.numbers(name) for name in numbers},
        **{name: read_as_used(table, name, uses[name]) for name in typed if name not in numbers},
        **own,
        **{name: read_as_used(table, name, uses[name]) for name in by_code},
    }
    for name in sorted({*columns} - {*options.scores}):
        if name == options.age or (is_named_age(name) and is_number(columns[name])):
            table.ages(name)
    note_interactions(terms, options.scores)
    frame = with_contrasts(columns)
    dated = [name for name in terms.columns if columns[name].dtype.kind == "M"]
    _check_factors(table, with_days(frame, dated), terms, options.reference, factors)
    covariates = [one for one in terms.terms.variables if set(names_in(one)) <= {*typed}]
    refuse_numbered_batches(covariates, frame)
    return with_days(frame, [name for name in dated if name in typed])


def note_interactions(terms: StageTerms, reported: Iterable[str]) -> None:
    """An estimate is not an overall effect where its column is in a covariate's interaction."""
    for column in reported:
        if any(len(term) > 1 and column in names_in(*term) for term in terms.terms.terms):
            note.caution(
                f"{column!r} is in an interaction, so its estimate holds only where the other "
                "variable is 0 or at its reference level (for an ordered factor, on average over "
                "the levels). The table `coefficients` has the interaction."
            )


def _refuse_two_spellings(table: Table, names: Iterable[str]) -> None:
    spellings: dict[str, str] = {}
    for name in names:
        if (first := spellings.setdefault(table.find(name), name)) != name:
            raise InputError(f"{first!r} and {name!r} are the same column. Spell it in one way.")


def _check_factors(
    table: Table,
    frame: pd.DataFrame,
    terms: StageTerms,
    reference: Iterable[str],
    others: Iterable[str],
) -> None:
    factors = [name for one in terms.terms.variables if (name := factor_column(one, frame))]
    for column in factors:
        table.refuse_rounded(column)
        codes, distinct = frame[column].array.factorize()
        levels, rows = len(distinct), np.count_nonzero(codes >= 0)
        size = f"As a factor, {column!r} has {levels:,} levels in {rows:,} rows"
        if levels == rows > _FEW_LEVELS:
            raise InputError(
                f"{size}, which leaves nothing to estimate. Group its values, leave it out or, if "
                "it is a quantity, store it as numbers."
            )
        if levels > max(_FEW_LEVELS, rows / 2):
            note.caution(f"{size}, so few rows are left to estimate the other terms.")
    factors += others
    if unknown := [column for column in reference if column not in factors]:
        raise InputError(
            f"{opt('reference')} names {unknown[0]!r}, which is not a factor in this model. "
            + (f"The factors are {name_some(dict.fromkeys(factors))}. " if factors else "")
            + "To use numbers as a factor, adjust for factor(x)."
        )


def refuse_roles(terms: StageTerms, *columns: str, bare: str | None = None) -> None:
    """Refuse covariates made of columns that the model already uses.

    A user may well list the `bare` column itself among them.
    """
    used = names_in(*(v for term in terms.terms.terms if term != (Name(bare or ""),) for v in term))
    if taken := [column for column in used if column in columns]:
        raise InputError(
            f"The column {taken[0]!r} has its own place in this model, so it cannot be part of a "
            "covariate too. Leave that term out."
        )


def refuse_repeats(table: Table, people: pd.Series, occasions: pd.Series) -> None:
    """Refuse a person who has two rows for one visit."""
    pairs = pd.DataFrame({"person": people, "occasion": occasions}).dropna()
    repeats = pairs.index[pairs.duplicated()]
    if len(repeats):
        row = repeats[0]
        first = ((people == people[row]) & (occasions == occasions[row])).argmax()
        raise InputError(
            f"In {table.origin}, {table.place(row)} repeats {table.place(int(first))}: person "
            f"{people[row]!r} has two rows with the same {occasions.name!r} "
            f"({len(repeats):,} repeated in all). Keep one row for each person and visit, or "
            "average technical replicates first."
        )
