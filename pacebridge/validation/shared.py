"""What all validation stages share. `validation.R` is its twin."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import field_validator
from scipy.special import stdtr, stdtrit

from pacebridge.core.design import ALIASING, is_factor, is_number
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.notes import note
from pacebridge.core.options import Names, Pairs, StageOptions, TableInput
from pacebridge.core.progress import track
from pacebridge.core.terms import Term, columns_of, parse_terms, quoted, variables_of
from pacebridge.io.reading import TableReading
from pacebridge.io.tables import Table

_FEW_LEVELS = 50
_ROUNDING = 1e-12
_AGE = re.compile(
    r"(baseline|base|bl|chron|chronological|entry|exit|visit|exam)?age"
    r"(at.+|(in)?(years?|yrs?|y|months?|weeks?|days?)|baseline|base|bl|entry|exit|visit|exam)?\d*"
)
"""A name that is plainly an age's, once in lower case and without separators. GrimAge is not."""


class ValidationOptions(TableReading, StageOptions):
    """The options that every validation stage takes."""

    table: TableInput
    """A row for each sample, with its scores and the other columns named here."""
    scores: Names
    """The columns of scores. Each gets a model of its own."""
    adjust: Names = ()
    """Covariates: a column, a:b, a*b, factor(x), log(x) or I(x^2). Text columns are factors."""
    age: str | None = None
    """The column of ages."""
    reference: Pairs = {}  # noqa: RUF012 (pydantic copies defaults)
    """A factor's reference level, as COLUMN=LEVEL; its first level by default."""

    @field_validator("scores")
    @classmethod
    def _distinct(cls, scores: tuple[str, ...]) -> tuple[str, ...]:
        if not scores:
            raise ValueError("name at least one column")
        return tuple(dict.fromkeys(scores))


Tables = dict[str, pd.DataFrame]
Settings = TypeVar("Settings", bound=ValidationOptions)


def each_score(
    fit: Callable[[pd.DataFrame, str, Settings], Tables], table: pd.DataFrame, options: Settings
) -> Tables:
    """The tables of every score's fit, with the score's name in front."""
    return stack_tables(
        {name: keyed(found, score=score) for name, found in fit(table, score, options).items()}
        for score in track(options.scores, "Fitting models", len(options.scores))
    )


def model_terms(
    table: pd.DataFrame, leading: Iterable[str | None], texts: Iterable[str]
) -> tuple[Term, ...]:
    """The terms of `texts`, after those of the `leading` columns that are given."""
    return parse_terms([*map(quoted, filter(None, leading)), *texts], table.columns)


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
    terms = parse_terms(texts, [*table.columns, *_other_spellings(table, texts)])
    if shared := [score for score in options.scores if score in own or score == options.age]:
        raise InputError(f"The column {shared[0]!r} cannot be a score and have another role too.")
    numbers = [*options.scores, *filter(None, [options.age])]
    typed = [column for column in columns_of(terms) if column not in own]
    _refuse_two_spellings(table, [*own, *numbers, *typed])
    frame = pd.DataFrame({**table.select(numbers=numbers, typed=typed), **own})
    for name in frame.columns.difference(list(options.scores)):
        if name == options.age or (_is_named_age(name) and is_number(frame[name])):
            table.ages(name)
    _check_factors(frame, terms, options.reference, factors)
    return frame


def _is_named_age(name: str) -> bool:
    return bool(_AGE.fullmatch(re.sub(r"[\W_]", "", name.lower())))


def _other_spellings(table: Table, texts: Iterable[str]) -> list[str]:
    """In a term, as anywhere else, a column's name may differ in case and spaces."""
    pieces = (
        piece.strip()
        for text in texts
        if text not in table.columns
        for piece in [text, *re.split(r"[:*+()^`]", text)]
    )
    return [piece for piece in pieces if table.has(piece)]


def _refuse_two_spellings(table: Table, names: Iterable[str]) -> None:
    spellings: dict[str, str] = {}
    for name in names:
        if (first := spellings.setdefault(table.find(name), name)) != name:
            raise InputError(f"{first!r} and {name!r} are the same column. Spell it in one way.")


def _check_factors(
    frame: pd.DataFrame, terms: Iterable[Term], reference: Iterable[str], others: Iterable[str]
) -> None:
    factors = [v.column for v in variables_of(terms) if is_factor(v, frame[v.column])]
    for column in factors:
        if (levels := frame[column].nunique()) > max(_FEW_LEVELS, frame[column].count() / 2):
            raise InputError(
                f"As a factor, {column!r} has {levels:,} levels in {len(frame):,} rows, as IDs or "
                "dates would. Group its values, or leave it out."
            )
    factors += others
    if unknown := [column for column in reference if column not in factors]:
        raise InputError(
            f"--reference names {unknown[0]!r}, which is not a factor in this model. "
            + (f"The factors are {name_some(dict.fromkeys(factors))}. " if factors else "")
            + "To use numbers as a factor, adjust for factor(x)."
        )


def complete_rows(table: pd.DataFrame, columns: Iterable[str], model: str) -> pd.DataFrame:
    """Those columns, in the rows that have them all. `model` is its name in messages."""
    used = table[list(dict.fromkeys(columns))]
    gaps = used.isna()
    complete = ~gaps.any(axis="columns")
    if complete.all():
        return used
    where = name_some(sorted(used.columns[gaps.any()]), 10)
    if not complete.any():
        raise InputError(f"No row is complete for {model}: there are gaps in {where}.")
    note(f"For {model}, {(~complete).sum()} of {len(used)} rows were dropped for gaps in {where}.")
    return used[complete]


def residualise(score: pd.Series, age: pd.Series) -> pd.Series:
    """What a straight line in age leaves of a score, over the rows that have both."""
    residuals, ages = score.to_numpy(float) + 0 * age.to_numpy(float), age.to_numpy(float)
    both = ~np.isnan(residuals)
    if not both.any():
        return pd.Series(residuals, score.index, name=score.name)
    y, x = residuals[both] - residuals[both].mean(), ages[both] - ages[both].mean()
    residuals[both] = y if is_constant(ages[both]) else y - x * (x @ y) / (x @ x)
    if residuals[both].std() < ALIASING * y.std():
        raise InputError(f"Nothing is left of {score.name!r} once {age.name!r} is taken out.")
    return pd.Series(residuals, score.index, name=score.name)


def is_constant(values: ArrayLike) -> bool:
    """Even if they differ by rounding, as 0.3 and 0.1 + 0.2 do."""
    numbers = np.asarray(values, dtype=float)
    return not numbers.size or bool(np.ptp(numbers) <= _ROUNDING * np.abs(numbers).max())


def refuse_constant(score: pd.Series) -> None:
    if is_constant(score.dropna()):
        raise InputError(f"The score {score.name!r} does not vary. Leave it out.")


def tidy(estimate: ArrayLike, std_error: ArrayLike, df: ArrayLike | None = None) -> pd.DataFrame:
    """The columns of every regression table: 95% intervals and p from t, or z without `df`."""
    value, error = (np.atleast_1d(np.asarray(x, dtype=float)) for x in (estimate, std_error))
    with np.errstate(all="ignore"):
        statistic = -np.abs(value / error)
    degrees = np.asarray(np.inf if df is None else df, dtype=float)
    quantile, tail = stdtrit(degrees, 0.975), stdtr(degrees, statistic)
    return pd.DataFrame(
        {
            "estimate": value,
            "std_error": error,
            "conf_low": value - quantile * error,
            "conf_high": value + quantile * error,
            "p_value": 2 * tail,
        }
    )


def keyed(table: pd.DataFrame, **keys: Any) -> pd.DataFrame:
    """The table with these columns in front, such as the score."""
    table = table.copy(deep=False)
    for position, (name, values) in enumerate(keys.items()):
        table.insert(position, name, values)
    return table


def stack_tables(models: Iterable[Tables]) -> Tables:
    """Each model's tables, one below another."""
    listed = list(models)
    if len(listed) == 1:
        return {name: table.reset_index(drop=True) for name, table in listed[0].items()}
    return {
        name: pd.concat([tables[name] for tables in listed], ignore_index=True)
        for name in listed[0]
    }


def refuse_cells(table: Table, values: pd.Series, wrong: pd.Series, cause: str) -> None:
    """Raise for the first number that is wrong, if any is. `cause` continues the sentence."""
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(
            f"In {table.origin}, {table.place(row)}, column {values.name!r}: "
            f"{values[row]:.15g} {cause}"
        )
