"""How the stages make factors, and their model matrices of full rank.

Unlike R's, a stage's factor has the levels in use, in an order that no locale changes, with the
user's reference first. One that has a single level is a constant, and is dropped as aliased.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.errors import InputError
from pacebridge.models.formula.design import Design, design_of
from pacebridge.models.formula.model_frame import ModelFrame, model_frame
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import Call, Name, Node, is_call
from pacebridge.models.formula.vector import Vector, labelled, number_vector
from pacebridge.models.levels import is_number, labelled_codes
from pacebridge.models.model import frame_for_prediction, note_aliased
from pacebridge.models.stage_terms import StageTerms
from pacebridge.numerics.aliasing import independent_columns


def factor_column(variable: Node, table: pd.DataFrame) -> str | None:
    """The column, if the variable is a column of labels or factor(column)."""
    if isinstance(variable, Name) and variable.name in table:
        return None if is_number(table[variable.name]) else variable.name
    if isinstance(variable, Call) and is_call(variable, "factor", "as.factor"):
        match variable.arguments:
            case (Name(column),) if not variable.package:
                return column
    return None


@dataclass(frozen=True, eq=False)
class StageScope(Scope):
    """The `data` that a stage gives a model function: rows that are already complete."""

    reference: Mapping[str, str] = field(default_factory=dict)

    def __getitem__(self, node: Node) -> Vector:
        if (column := factor_column(node, self.table)) is None:
            vector = super().__getitem__(node)
            if isinstance(node, Call) and not np.isfinite(vector.values).all():
                raise InputError(
                    f"{node.text} is missing or infinite in some rows, as a logarithm is unless "
                    "its numbers are above zero. Change the term, or use the column as it is."
                )
            return vector
        key = f"factor {node.text}"
        if key not in self._values:
            self._values[key] = self._factor(column, key, isinstance(node, Name))
        return self._values[key]

    def _factor(self, column: str, key: str, is_bare: bool) -> Vector:
        values, first = self.table[column], self.reference.get(column)
        codes, labels = labelled_codes(values, None if key in self.learnt else first)
        levels = self.learnt.setdefault(key, labels)
        if len(levels) == 1:
            return number_vector(np.ones(len(values)))
        factor = labelled("factor", codes, labels)
        if first is not None or not isinstance(values.dtype, pd.CategoricalDtype):
            return factor
        whole = is_bare and len(levels) == len(values.cat.categories)
        contrasts = self.table.attrs.get("contrasts", {}).get(column) if whole else None
        return replace(factor, ordered=bool(values.cat.ordered), contrasts=contrasts)


@dataclass(frozen=True)
class StageDesign:
    """A model matrix without its aliased columns. Names can repeat, so find columns by position."""

    terms: StageTerms
    frame: ModelFrame
    design: Design
    whole: Floats
    """Every column."""
    kept: Bools

    @cached_property
    def matrix(self) -> Floats:
        return self.whole if self.kept.all() else self.whole[:, self.kept]

    @cached_property
    def names(self) -> list[str]:
        return self.terms.plain(compress(self.design.names, self.kept))

    def column_terms(self) -> list[str]:
        return self.terms.plain(compress(self.design.column_terms(), self.kept))

    def references(self) -> list[str | None]:
        """The level that each column is compared with, if it is a level of one factor."""
        firsts: list[str | None] = [None]
        for first, *others in self.design.terms.terms:
            coding = self.design.codings[first]
            is_plain = isinstance(coding.contrasts, str) and coding.contrasts == "contr.treatment"
            firsts.append(coding.labels[0] if is_plain and not others else None)
        return [firsts[term] for term in self.design.assign[self.kept]]

    def matrix_for(self, table: pd.DataFrame) -> Floats:
        """The same columns for other rows, as for a prediction."""
        frame = frame_for_prediction(replace(self.frame.scope, table=table), self.design)
        return self.design.matrix(frame)[:, self.kept]

    def keeping(self, kept: Bools) -> "StageDesign":
        """The others' terms are named in a note."""
        note_aliased(self.terms.plain(compress(self.design.column_terms(), ~kept)))
        return replace(self, kept=kept)


def whole_design(
    terms: StageTerms, rows: pd.DataFrame, reference: Mapping[str, str]
) -> StageDesign:
    """With every column, aliased or not."""
    frame = model_frame(StageScope(rows, reference=reference), terms.terms)
    design = design_of(frame)
    matrix = design.matrix(frame)
    return StageDesign(terms, frame, design, matrix, np.ones(matrix.shape[1], dtype=bool))


def build_design(
    terms: StageTerms, rows: pd.DataFrame, reference: Mapping[str, str]
) -> StageDesign:
    design = whole_design(terms, rows, reference)
    return design.keeping(independent_columns(design.whole))
