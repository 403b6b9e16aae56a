"""Measures the differences between two results, quantity by quantity."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.counts import counted
from pacebridge.core.result import Result, Scalar
from pacebridge.core.tolerance import Tolerance

AGREES, DIFFERS, NOT_CHECKED = "agrees", "DIFFERS", "not checked"
_EQUAL = Tolerance("*", 0, "absolute", "Labels, counts and copied values must be equal.")
_UNDERFLOW = 1e-300


class Finding(NamedTuple):
    """One row of a parity table."""

    quantity: str
    difference: float
    tolerance: float
    unit: str
    status: str
    reason: str

    @classmethod
    def uncompared(cls, quantity: str, reason: str = "", status: str = NOT_CHECKED) -> "Finding":
        return cls(quantity, np.nan, np.nan, "", status, reason)


def verdict(findings: pd.DataFrame, against: str = "R") -> str:
    """The closing line of `verify` and `compare`. What was not checked never reads as agreement."""
    status = findings["status"]
    differing, unchecked = findings["quantity"][status == DIFFERS], sum(status == NOT_CHECKED)
    compared, other = len(findings) - unchecked, f" with {against}" * bool(against)
    kind = "compared " * bool(unchecked)
    if not compared:
        lacking = counted(unchecked, "quantity/quantities was/were")
        return f"Nothing was compared{other}: {lacking} not checked."
    if len(differing):
        found = counted(len(differing), f"{kind}quantity/quantities DIFFERS/DIFFER", of=compared)
        found += f" from {against}" * bool(against) + f": {', '.join(differing[:5])}"
        found += ", …" * (len(differing) > 5)
    else:
        found = "The " if compared == 1 else "All "
        found += counted(compared, f"{kind}quantity/quantities agrees/agree") + other
    return f"{found}." + f" Another {counted(unchecked, 'was/were')} not checked." * bool(unchecked)


def compare_results(
    ours: Result, theirs: Result, tolerances: Sequence[Tolerance], unchecked: Sequence[str] = ()
) -> pd.DataFrame:
    """Each quantity's largest difference from `theirs`. Rows must come in the same order."""
    left, right = _quantities(ours), _quantities(theirs)
    findings: list[Finding] = []
    for name in dict.fromkeys([*left, *right]):
        mine, other = left.get(name, pd.DataFrame()), right.get(name, pd.DataFrame())
        for column in dict.fromkeys([*mine, *other]):
            quantity = f"{name}.{column}"
            if any(matches(quantity, pattern) for pattern in unchecked):
                findings.append(Finding.uncompared(quantity))
            elif column not in mine or column not in other:
                findings.append(_mismatch(quantity, "Only one side has this quantity."))
            elif len(mine) != len(other):
                findings.append(
                    _mismatch(quantity, f"{counted(len(mine), 'row(s)')} against {len(other)}.")
                )
            else:
                findings.extend(_judge(quantity, column, mine, other, tolerances))
    return pd.DataFrame(findings)


def matches(quantity: str, pattern: str) -> bool:
    return any(fnmatchcase(quantity, alternative) for alternative in pattern.split("|"))


def rows_by_tolerance(
    quantity: str, table: pd.DataFrame, tolerances: Sequence[Tolerance]
) -> Iterator[tuple[Tolerance, Bools]]:
    """Each tolerance, with the rows that it is the first to match. The rest must be equal."""
    left = np.ones(len(table), dtype=bool)
    for tolerance in [*tolerances, _EQUAL]:
        rows = left & matches(quantity, tolerance.quantity)
        for column, value in tolerance.rows.items():
            rows &= (table[column] == value).to_numpy() if column in table else False
        if rows.any():
            yield tolerance, rows
            left &= ~rows


def differences(
    ours: pd.Series, theirs: pd.Series, tolerance: Tolerance, their_table: pd.DataFrame
) -> Floats:
    """Cell by cell, in the tolerance's unit. Unequal text, or one side missing, is infinite."""
    both_gaps = ours.isna().to_numpy() & theirs.isna().to_numpy()
    if not (_is_number(ours) and _is_number(theirs)):
        equal = ours.astype("str").to_numpy() == theirs.astype("str").to_numpy()
        return np.where(equal | both_gaps, 0.0, np.inf)
    mine, other = (column.to_numpy(float, na_value=np.nan) for column in (ours, theirs))
    with np.errstate(all="ignore"):
        if tolerance.unit == "log":
            mine, other = (np.log(np.maximum(p, _UNDERFLOW)) for p in (mine, other))
        gap = np.maximum(other - mine, 0) if tolerance.unit == "shortfall" else np.abs(mine - other)
        scaled = gap / _unit(other, tolerance, their_table)
    return np.where((mine == other) | both_gaps, 0.0, np.where(np.isnan(scaled), np.inf, scaled))


def _unit(theirs: Floats, tolerance: Tolerance, their_table: pd.DataFrame) -> Floats | float:
    finite = theirs[np.isfinite(theirs)]
    match tolerance.unit:
        case "relative":
            return np.abs(theirs)
        case "mixed" | "log":
            return np.maximum(np.abs(theirs), 1)
        case "sd":
            return float(finite.std(ddof=1)) if len(finite) > 1 else 1.0
        case "largest":
            return float(np.abs(finite).max(initial=0))
        case "std_error":
            error = their_table["std_error"].to_numpy(float, na_value=np.nan)
            return np.where(np.isnan(error), np.abs(theirs), error)
    return 1.0


def _judge(
    quantity: str,
    column: str,
    ours: pd.DataFrame,
    theirs: pd.DataFrame,
    tolerances: Sequence[Tolerance],
) -> Iterator[Finding]:
    numeric = _is_number(ours[column]) or _is_number(theirs[column])
    for tolerance, rows in rows_by_tolerance(quantity, ours, tolerances if numeric else ()):
        other = theirs[rows]
        largest = float(differences(ours[column][rows], other[column], tolerance, other).max())
        label = quantity + "".join(f" [{value}]" for value in tolerance.rows.values())
        status = AGREES if largest <= tolerance.limit else DIFFERS
        yield Finding(label, largest, tolerance.limit, tolerance.unit, status, tolerance.reason)


def _quantities(result: Result) -> dict[str, pd.DataFrame]:
    summary: dict[str, list[Scalar]] = {name: [value] for name, value in result.summary.items()}
    return {**result.tables, "summary": pd.DataFrame(summary)}


def _is_number(column: pd.Series) -> bool:
    return is_numeric_dtype(column) and not is_bool_dtype(column)


def _mismatch(quantity: str, reason: str) -> Finding:
    return Finding(quantity, np.inf, 0, "absolute", DIFFERS, reason)
