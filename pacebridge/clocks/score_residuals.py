"""What is left of each score after age and other covariates: residuals(lm(score ~ age + …))."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.counts import counted
from pacebridge.core.errors import name_some
from pacebridge.core.notes import note
from pacebridge.io.columns.labels import refuse_rounded
from pacebridge.io.tables.table import Table
from pacebridge.models.days import with_days

_FEWEST_SCORES = 3


def read_covariates(sheet: Table, adjust: Sequence[str]) -> dict[str, pd.Series]:
    """The columns that the terms use. The formulas are slow to load, so plain scoring does not."""
    from pacebridge.models.column_uses import find_uses, read_as_used
    from pacebridge.models.numbered_batches import refuse_numbered_batches
    from pacebridge.models.stage_design import factor_column
    from pacebridge.models.stage_terms import table_terms

    terms = table_terms(sheet, adjust)
    uses = find_uses(terms.terms.variables, "term")
    typed = {one: read_as_used(sheet, one, uses[one]) for one in terms.columns}
    frame = with_days(pd.DataFrame(typed), terms.columns)
    for variable in terms.terms.variables:
        if column := factor_column(variable, frame):
            refuse_rounded(sheet.column(column))
    refuse_numbered_batches(terms.terms.variables, frame)
    return {name: frame[name] for name in terms.columns}


def _model(
    sheet: pd.DataFrame, age: str, adjust: Sequence[str]
) -> tuple[Bools, Callable[[pd.DataFrame], Floats]]:
    """The complete rows, and the function that gives some rows' model matrix."""
    if not adjust:
        aged = sheet[age].notna().to_numpy()
        return aged, lambda rows: np.column_stack([np.ones(len(rows)), rows[age]])
    from pacebridge.models.stage_design import build_design
    from pacebridge.models.stage_terms import model_terms

    terms = model_terms(sheet.columns, [age], adjust)
    complete = np.asarray(~terms.lacking(sheet).any(axis=1))
    return complete, lambda rows: build_design(terms, rows, {}).matrix


def residuals(
    scores: Mapping[str, Floats], sheet: pd.DataFrame, age: str, adjust: Sequence[str]
) -> dict[str, Floats]:
    """By clock. The sheet has a row for each score."""
    complete, model_matrix = _model(sheet, age, adjust)
    if lacking := (sheet[age].notna() & ~complete).sum():
        note.dropped(
            f"{counted(lacking, 'sample(s) has/have', of=len(complete))} no residual, for lack of "
            "a covariate."
        )
    alike: dict[bytes, list[str]] = {}
    for name, values in scores.items():
        alike.setdefault((complete & ~np.isnan(values)).tobytes(), []).append(name)
    found = {name: np.full(len(complete), np.nan) for name in scores}
    unfitted = []
    for key, names in alike.items():
        known = np.frombuffer(key, bool)
        rows = sheet[known]
        enough = len(rows) >= _FEWEST_SCORES and rows[age].nunique() > 1
        if not enough or (x := model_matrix(rows)).shape[1] >= len(rows):
            unfitted += [name for name in names if not np.isnan(scores[name]).all()]
            continue
        basis = np.linalg.qr(x)[0]
        for name in names:
            y = scores[name][known] - scores[name][known].mean()
            found[name][known] = y - basis @ (basis.T @ y)
    if unfitted:
        note.caution(
            f"{name_some(unfitted)}: residuals need three scores, at two ages or more, and more "
            "scores than coefficients."
        )
    return found
