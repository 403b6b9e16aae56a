"""R's `glmnet` and `cv.glmnet` for a Gaussian outcome, on any numeric matrix.

minimise  Σ(y − β₀ − xᵀβ)²/2n + λ·Σ vⱼ·[α·sⱼ|βⱼ| + (1 − α)·(sⱼβⱼ)²/2s_y],   s being SDs
"""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pacebridge.core.arrays import Bools, Floats
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, name_some
from pacebridge.core.progress import track
from pacebridge.core.result import Result
from pacebridge.models.formula.design import INTERCEPT
from pacebridge.numerics.glmnet.cyclic import Descent
from pacebridge.numerics.glmnet.paths import Path, error_curve
from pacebridge.numerics.r_random import RRandom


class Glmnet(Result):
    """A path of fits. `table` has a row for each λ, and `weights` its non-zero coefficients."""

    def coef(self, s: float | str | None = None) -> pd.Series | pd.DataFrame:
        """At `s`, which is a λ, "lambda.min" or "lambda.1se"; between two λ, interpolated.

        By default at lambda.1se after cross-validation, and otherwise a column for every λ.
        """
        lambdas, weights, terms = self.table["lambda"].to_numpy(), self["weights"], self["terms"]
        every = np.zeros((len(terms), len(lambdas)))
        every[pd.Index(terms["term"]).get_indexer(weights["term"]), weights["step"]] = weights[
            "weight"
        ]
        s = "lambda.1se" if s is None and "lambda_1se" in self.summary else s
        if s is None:
            return pd.DataFrame(every, list(terms["term"]), lambdas)
        chosen = self.summary.get(s.replace(".", "_")) if isinstance(s, str) else s
        if chosen is None or not float(chosen) >= 0:
            raise InputError(
                f"`s` is a lambda or, after cv_glmnet, 'lambda.min' or 'lambda.1se', not {s!r}."
            )
        position = np.interp(-float(chosen), -lambdas, np.arange(len(lambdas)))
        above, below = every[:, int(position)], every[:, int(np.ceil(position))]
        return pd.Series(above + position % 1 * (below - above), list(terms["term"]))

    def predict(
        self, newx: ArrayLike | pd.DataFrame, s: float | str | None = None
    ) -> pd.Series | pd.DataFrame:
        """A frame's columns are found by name, if the fit's had names; an array's by position."""
        coefficients = self.coef(s)
        names, weights = coefficients.index[1:], coefficients.to_numpy()
        index = newx.index if isinstance(newx, pd.DataFrame) else None
        if isinstance(newx, pd.DataFrame) and self.options["named"]:
            if len(absent := names.difference(newx.columns.astype(str))):
                raise InputError(f"`newx` lacks the columns {name_some(absent)}.")
            newx = newx.rename(columns=str)[names]
        if (x := _numbers(newx, "newx", 2)).shape[1] != len(names):
            raise InputError(
                f"`newx` has {counted(x.shape[1], 'column(s)')}, and the fit has {len(names)}."
            )
        values = weights[0] + x @ weights[1:]
        if isinstance(coefficients, pd.Series):
            return pd.Series(values, index)
        return pd.DataFrame(values, index, coefficients.columns)


def glmnet(
    x: ArrayLike | pd.DataFrame,
    y: ArrayLike,
    *,
    alpha: float = 1,
    nlambda: int = 100,
    lambda_min_ratio: float | None = None,
    lambda_: ArrayLike | None = None,
    penalty_factor: ArrayLike | None = None,
) -> Glmnet:
    """The Gaussian elastic net along a path of λ, as R's `glmnet` fits it.

    `x` has a row for each sample. A `penalty_factor` of 0 leaves a column unpenalised.

    Returns
    -------
    Glmnet
        With `coef(s)` and `predict(newx, s)`.

    Examples
    --------
    >>> import numpy as np
    >>> from pacebridge.models import glmnet
    >>> x = np.random.default_rng(1).normal(size=(100, 3))  # simulated
    >>> glmnet(x, x[:, 0] - x[:, 1], alpha=0.5).coef(0.1).round(2).tolist()
    [0.01, 0.92, -0.92, 0.0]
    """
    job = _Job.checked(x, y, alpha, nlambda, lambda_min_ratio, lambda_, penalty_factor)
    return job.result("glmnet", *job.fit(np.ones(len(job.y), dtype=bool)))


def cv_glmnet(
    x: ArrayLike | pd.DataFrame,
    y: ArrayLike,
    *,
    nfolds: int = 10,
    foldid: ArrayLike | None = None,
    seed: int = 1,
    alpha: float = 1,
    nlambda: int = 100,
    lambda_min_ratio: float | None = None,
    lambda_: ArrayLike | None = None,
    penalty_factor: ArrayLike | None = None,
) -> Glmnet:
    """`glmnet` with its cross-validated error, as R's `cv.glmnet` gives it after `set.seed(seed)`.

    Returns
    -------
    Glmnet
        Its `table` has `cvm` and `cvsd` too, and its `summary` has `lambda_min` and `lambda_1se`.

    Examples
    --------
    >>> import numpy as np
    >>> from pacebridge.models import cv_glmnet
    >>> x = np.random.default_rng(1).normal(size=(100, 3))  # simulated
    >>> fit = cv_glmnet(x, x[:, 0] - x[:, 1], alpha=0.5, seed=1)
    >>> fit.coef("lambda.min").round(2).tolist()
    [0.0, 0.97, -0.97, 0.0]
    """
    job = _Job.checked(x, y, alpha, nlambda, lambda_min_ratio, lambda_, penalty_factor)
    rows = len(job.y)
    _refuse_other_order(x, foldid, "foldid")
    fold = RRandom(seed).folds(rows, max(nfolds, 1)) if foldid is None else np.asarray(foldid)
    if fold.shape != (rows,) or pd.isna(fold).any() or len(labels := np.unique(fold)) < 3:
        raise InputError("Cross-validation needs 3 folds at least, and a fold for every row.")
    whole, coefficients = job.fit(np.ones(rows, dtype=bool))
    folds = [job.fit(fold != one)[0] for one in track(labels, "Cross-validating", len(labels))]
    lambdas, cvm, cvsd = error_curve(whole, folds)
    best = cvm.argmin()
    result = job.result("cv_glmnet", whole, coefficients)
    result.table[["cvm", "cvsd"]] = np.column_stack([cvm, cvsd])
    result.summary["lambda_min"] = float(lambdas[best])
    result.summary["lambda_1se"] = float(lambdas[cvm <= cvm[best] + cvsd[best]].max())
    result.provenance["seed"] = seed if foldid is None else None
    return result


@dataclass(frozen=True)
class _Job:
    x: Floats
    y: Floats
    names: list[str]
    factors: Floats
    options: dict[str, Any]

    @classmethod
    def checked(
        cls,
        x: ArrayLike | pd.DataFrame,
        y: ArrayLike,
        alpha: float,
        nlambda: int,
        ratio: float | None,
        lambda_: ArrayLike | None,
        penalty_factor: ArrayLike | None,
    ) -> "_Job":
        _refuse_other_order(x, y, "y")
        matrix, outcome = _numbers(x, "x", 2), _numbers(y, "y", 1)
        rows, width = matrix.shape
        if rows != len(outcome):
            raise InputError(
                f"`x` has {counted(rows, 'row(s)')}, and `y` {counted(len(outcome), 'value(s)')}. "
                "A row is a sample."
            )
        named = isinstance(x, pd.DataFrame)
        names = (
            [str(one) for one in x]
            if isinstance(x, pd.DataFrame)
            else [f"V{j + 1}" for j in range(width)]
        )
        if len({INTERCEPT, *names}) <= width:
            raise InputError("The columns of `x` need names that differ.")
        factors = (
            np.ones(width)
            if penalty_factor is None
            else _numbers(penalty_factor, "penalty_factor", 1)
        )
        if len(factors) != width or factors.min() < 0 or not factors.any():
            raise InputError(
                f"`penalty_factor` needs {width} numbers, none negative and not all 0."
            )
        given = (
            None if lambda_ is None else np.unique(_numbers(np.ravel(lambda_), "lambda_", 1))[::-1]
        )
        if not (0 <= alpha <= 1 and nlambda > 1 and (ratio is None or 0 < ratio < 1)) or (
            given is not None and given[-1] < 0
        ):
            raise InputError(
                "`alpha` and `lambda_min_ratio` lie between 0 and 1, `nlambda` is 2 at least, and "
                "no `lambda_` is negative."
            )
        options = {"alpha": alpha, "nlambda": nlambda, "lambda_min_ratio": ratio, "named": named}
        options["lambda_"] = None if given is None else given.tolist()
        return cls(matrix, outcome, names, factors * width / factors.sum(), options)

    def fit(self, used: Bools) -> tuple[Path, Floats]:
        """The path on these rows, and each step's intercept and slopes."""
        if not (np.ptp(self.y[used]) and np.ptp(self.x[used], axis=0).any()):
            raise InputError("`y`, or every column of `x`, is constant in the rows of a fit.")
        descent = Descent(self.x[used].T.copy(), self.y[used], self.factors, self.options["alpha"])
        held_x, held_y, coefficients = self.x[~used], self.y[~used], []
        for path in self._walk(descent):
            intercept, slopes = descent.coefficients()
            coefficients.append(np.append(intercept, slopes))
            path.errors.append(held_y - intercept - held_x @ slopes)
            path.r_squared.append(1 - float(descent.residual @ descent.residual))
            path.selected.append(int(np.count_nonzero(slopes)))
        return path, np.array(coefficients)

    def _walk(self, descent: Descent) -> Iterator[Path]:
        if given := self.options["lambda_"]:
            path = Path(np.array(given))
            for lambda_, before in zip(given, [0, *given], strict=False):
                descent.move_to(lambda_, before)
                yield path
        else:
            width, rows = descent.columns.shape
            depth = self.options["lambda_min_ratio"] or (0.01 if rows < width else 1e-4)
            yield from descent.walk(depth ** np.linspace(0, 1, self.options["nlambda"]))

    def result(self, name: str, path: Path, coefficients: Floats) -> Glmnet:
        terms, (step, term) = pd.array([INTERCEPT, *self.names], "str"), np.nonzero(coefficients)
        tables = {
            "path": pd.DataFrame(
                {"lambda": path.lambdas, "df": path.selected, "dev_ratio": path.r_squared}
            ),
            "weights": pd.DataFrame(
                {"step": step, "term": terms.take(term), "weight": coefficients[step, term]}
            ),
            "terms": pd.DataFrame({"term": terms, "penalty_factor": [0, *self.factors]}),
        }
        versions = {"pacebridge": version("pacebridge")}
        provenance = {"engine": "native", "versions": versions, "options": self.options}
        return Glmnet(name, tables, {"n": len(self.y)}, [], provenance)


def _numbers(values: ArrayLike | pd.DataFrame, name: str, dimensions: int) -> Floats:
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"`{name}` must hold numbers, with none missing.") from None
    if numbers.ndim != dimensions or not numbers.size or not np.isfinite(numbers).all():
        shape = "a matrix" if dimensions == 2 else "a vector"
        raise InputError(f"`{name}` must be {shape} of finite numbers, with none missing.")
    return numbers


def _refuse_other_order(x: object, values: object, name: str) -> None:
    """Rows are paired by position, as in R, which is wrong if their labels say otherwise."""
    if not (isinstance(x, pd.DataFrame) and isinstance(values, pd.Series)):
        return
    if not x.index.equals(values.index) and x.index.isin(values.index).all():
        raise InputError(
            f"`x` and `{name}` list the samples differently. Give {name}.loc[x.index]."
        )
