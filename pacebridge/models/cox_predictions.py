"""R's `predict` for a Cox model. The symbols are those of `numerics/cox_likelihood.py`.

lp = (x − reference)'β + offset          expected = r Σ h_j,   over the row's follow-up
var(expected) = r² [Σ h_j/s_j + q'Vq],   q = Σ h_j (x − m_j)
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.errors import InputError
from pacebridge.models.formula.model_frame import ModelFrame
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.syntax import Node, is_call
from pacebridge.models.model import Aligned, choice, frame_for_prediction
from pacebridge.models.survival_frame import follow_up_of

if TYPE_CHECKING:
    from pacebridge.models.fitters.cox import CoxModel


@dataclass(frozen=True)
class Predictions:
    model: "CoxModel"
    new: Scope | None

    def of(
        self, type: str | None = None, se_fit: bool = False, reference: str | None = None
    ) -> Aligned:
        kind = choice(type, ["lp", "risk", "expected", "survival", "terms"], "The type")
        usual = "sample" if kind == "terms" else None
        reference = choice(reference or usual, ["strata", "sample", "zero"], "The reference")
        if kind in ("expected", "survival"):
            frame = self._frame(self.model.frame.terms.response, *self._strata)
            fit, error = self._expected(frame, se_fit)
            if kind == "survival":
                fit, error = np.exp(-fit), error * np.exp(-fit)
        else:
            within = reference == "strata" and bool(self._strata)
            frame = self._frame(*self._strata * within)
            x = self.model.covariates(frame) - self._reference(frame, within, reference == "zero")
            if kind == "terms":
                return self._terms(frame, x, se_fit)
            fit, error = x @ np.nan_to_num(self.model.estimate) + frame.offset(), self._error(x)
            # R centres the offset too, but only where it has to build the model matrix again.
            if se_fit or within or (reference == "zero" and self.model.solution.centre.any()):
                fit -= np.mean(self.model.frame.offset())
            if kind == "risk":
                fit, error = np.exp(fit), error * np.exp(fit / 2)
        if se_fit:
            return frame.aligned(np.column_stack([fit, error]), ["fit", "se_fit"])
        return frame.aligned(fit)

    @cached_property
    def _strata(self) -> list[Node]:
        return [one for one in self.model.frame.terms.variables if is_call(one, "strata")]

    def _frame(self, *also: Node | None) -> ModelFrame:
        if self.new is None:
            return self.model.frame
        scope = replace(self.new, learnt=self.model.frame.scope.learnt)
        return frame_for_prediction(scope, self.model.design, *also)

    def _stratum(self, frame: ModelFrame) -> Ints:
        """In the numbering of the fit."""
        if (own := self.model.sets.stratum) is None:
            return np.zeros(len(frame), dtype=np.intp)
        old, new = (
            zip(*(one[node].texts() for node in self._strata), strict=True)
            for one in (self.model.frame, frame)
        )
        known = dict(zip(old, own, strict=True))
        found = np.array([known.get(labels, -1) for labels in new], dtype=np.intp)
        if (found < 0).any():
            raise InputError("The new rows have a stratum that the fit did not see.")
        return found

    def _reference(self, frame: ModelFrame, within: bool, zero: bool) -> Floats | float:
        model, sets = self.model, self.model.sets
        if sets.stratum is None or not within:
            return 0 if zero else model.solution.centre
        weights, sums = (
            sets.restored(sets.weights),
            np.zeros((sets.stratum.max() + 1, len(model.kept))),
        )
        np.add.at(sums, sets.stratum, model.x * weights[:, None])
        return np.asarray(
            (sums / np.bincount(sets.stratum, weights)[:, None])[self._stratum(frame)]
        )

    def _error(self, x: Floats) -> Floats:
        x = x[:, self.model.kept]
        return np.asarray(np.sqrt(np.einsum("np,np->n", x @ self.model.covariance.matrix, x)))

    def _terms(self, frame: ModelFrame, x: Floats, se_fit: bool) -> Aligned:
        terms, beta = self.model.term_columns(), np.nan_to_num(self.model.estimate)
        columns = {term: x @ (beta * own) for term, own in terms.items()}
        if se_fit:
            columns |= {f"se_fit:{term}": self._error(x * own) for term, own in terms.items()}
        return frame.aligned(np.array(list(columns.values())).reshape(-1, len(x)).T, columns)

    def _expected(self, frame: ModelFrame, se_fit: bool) -> tuple[Floats, Floats]:
        model, sets, likelihood = self.model, self.model.sets, self.model.solution.likelihood
        if se_fit and sets.follow_up.entry is not None:
            model.unsupported("The error of an expected count, with start and stop times,")
        follow_up = sets.follow_up if self.new is None else follow_up_of(frame, timefix=False)
        x = model.covariates(frame) - model.solution.centre
        risk = np.exp(x @ model.solution.beta + frame.offset() - np.mean(model.frame.offset()))
        steps = likelihood.step * np.vstack(
            [np.ones(len(sets.failed)), 1 / likelihood.at_risk, likelihood.mean]
        )
        sums = sets.over_events_in(
            (steps if se_fit else steps[:1]).T, follow_up, self._stratum(frame)
        ).T
        fit = sets.restored(likelihood.expected) if self.new is None else risk * sums[0]
        if not se_fit:
            return fit, fit * np.nan
        return fit, risk * np.sqrt(sums[1] + self._error(x * sums[0][:, None] - sums[2:].T) ** 2)
