"""The tables of a fitted model, or of its summary, from what R saved of it.

Only stored numbers are read. The covariance of the coefficients is

    lm, glm   φ·R⁻¹R⁻ᵀ,   with R from the fit's QR, and φ = Σwe²/df or, for counts and shares, 1
    coxph     as stored; it is the robust one if the fit was
    survey    as stored, from the design; p-values depend on the df chosen, and are left out
    lmer      σ²·(VᵀV − R_ZXᵀR_ZX)⁻¹

lmerTest's df for a variance v is 2v²/(gᵀAg), with g its gradient in the variance parameters and A
their covariance. A random term's covariance is σ²·ΛΛᵀ, where θ holds Λ's lower triangle by columns.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtr

from pacebridge.core.arrays import Floats
from pacebridge.io.r_files.conversion import as_column, as_columns, is_frame, is_matrix
from pacebridge.io.r_files.unserialize import RValue

_Errors = tuple[Floats, Floats | float | None]
"""Variances, and the degrees of freedom, which are None where R gives no p-value."""
_LMER = ("lmerMod", "lmerModLmerTest")


def coefficient_table(value: RValue) -> pd.DataFrame | None:
    """None if it is no model. Of a class that is not known here, the estimates alone."""
    classes = value.texts("class")
    if not classes or is_frame(value):
        return None
    if classes[0] in ("multinom", "summary.multinom"):
        return _of_multinomial(value)
    if classes[0].startswith("summary."):
        return _of_summary(value)
    if classes[0] in _LMER:
        terms = _field(value, "X")["dimnames"].contents[1].contents
        estimate = _numbers(value["beta"])
    else:
        named = value["coefficients"]
        named = named["fixed"] if named.kind == "list" else named
        if named.kind != "double" or not (terms := named.texts("names")):
            return None
        estimate = _numbers(named)
    table = pd.DataFrame({"term": terms, "estimate": estimate})
    if (errors := _ERRORS.get(classes[0], lambda _: None)(value)) is None:
        return table
    variance, df = errors
    table["std_error"] = np.sqrt(np.where(np.isnan(estimate), np.nan, variance))
    table["statistic"] = table["estimate"] / table["std_error"]
    if df is not None:
        table["p_value"] = 2 * stdtr(df, -table["statistic"].abs())
    return table


def further_tables(fit: RValue) -> dict[str, pd.DataFrame]:
    """What a model's coefficients do not show, under the names that `fit` gives it."""
    if fit.texts("class")[0] not in _LMER:
        return {}
    sizes = [len(terms.contents) for terms in fit["cnms"].contents]
    if len(_numbers(fit["theta"])) != sum(size * (size + 1) // 2 for size in sizes):
        return {}  # a structured covariance, such as a diagonal one
    sigma, deviance = _sigma_and_deviance(fit)
    n = len(_numbers(fit["resp"][".xData"][".->y"]))
    parameters = len(_numbers(fit["beta"])) + len(_numbers(fit["theta"])) + 1
    model = {
        "n": n,
        "sigma": sigma,
        "parameters": parameters,
        "log_likelihood": -deviance / 2,
        "aic": deviance + 2 * parameters,
        "bic": deviance + np.log(n) * parameters,
    }
    return {"variances": _variances(fit, sigma), "model": pd.DataFrame([model])}


def _variances(fit: RValue, sigma: float) -> pd.DataFrame:
    """No correlations: beside a variance near zero, they depend on where the search stopped."""
    theta, counts = iter(_numbers(fit["theta"])), np.diff(_numbers(fit["Gp"]))
    rows: list[tuple[object, ...]] = []
    for group, terms, count in zip(
        fit["cnms"].texts("names"), fit["cnms"].contents, counts, strict=True
    ):
        names, size = terms.contents, len(terms.contents)
        root = np.zeros((size, size))
        root[np.triu_indices(size)] = np.fromiter(theta, float, size * (size + 1) // 2)
        G, groups = sigma**2 * root.T @ root, count / size
        rows += [(group, names[i], None, G[i, i], np.sqrt(G[i, i]), groups) for i in range(size)]
        pairs = combinations(range(size), 2)
        rows += [(group, names[i], names[j], G[i, j], np.nan, groups) for i, j in pairs]
    rows.append(("Residual", None, None, sigma**2, sigma, np.nan))
    return pd.DataFrame(rows, columns=["group", "term", "other_term", "covariance", "sd", "groups"])


def _of_summary(summary: RValue) -> pd.DataFrame | None:
    tables = [summary[name] for name in ("tTable", "coefficients") if is_matrix(summary[name])]
    if not tables:
        return None
    table = as_columns(tables[0]).frame()
    if is_matrix(summary["conf.int"]):
        limits = as_columns(summary["conf.int"]).frame()
        table = table.join(limits.filter(regex="^(lower|upper)"))
    return table


def _of_multinomial(fit: RValue) -> pd.DataFrame:
    """nnet's weights have a row for each output, which begins with a bias. A logistic fit has
    one output; in any other, the first is the reference level's. Only a summary has errors."""
    terms, levels = fit["vcoefnames"].contents, fit["lab"].contents[1:]
    weights = _numbers(fit["wts"]).reshape(-1, 1 + len(terms))[bool(levels) :, 1:]
    table = pd.DataFrame({"term": terms * len(weights), "estimate": weights.ravel()})
    if levels:
        table.insert(0, "level", np.repeat(levels, len(terms)))
    if len(fit["standard.errors"].contents):
        table["std_error"] = _numbers(fit["standard.errors"]).ravel()
    return table


def _numbers(value: RValue) -> Floats:
    values = np.asarray(as_column(value), float)
    shape = np.asarray(value["dim"].contents, int)
    return values.reshape(shape, order="F") if len(shape) else values


def _least_squares(fit: RValue) -> _Errors | None:
    if not (is_matrix(fit["qr"]["qr"]) and len(fit["residuals"].contents)):
        return None  # they were taken out to make the file small
    rank, df = int(_numbers(fit["rank"]).item()), _numbers(fit["df.residual"]).item()
    pivot = _numbers(fit["qr"]["pivot"]).astype(int) - 1
    root = np.linalg.inv(np.triu(_numbers(fit["qr"]["qr"])[:rank, :rank]))
    variance = np.full(len(pivot), np.nan)
    variance[pivot[:rank]] = (root**2).sum(axis=1)
    if {"binomial", "poisson"} & {*fit["family"]["family"].contents}:
        return variance, np.inf
    weights = _numbers(fit["weights"]) if len(fit["weights"].contents) else 1
    squares = np.nansum(weights * _numbers(fit["residuals"]) ** 2)
    return variance * (squares / df if df else np.nan), df


def _cox(fit: RValue) -> _Errors:
    return np.diag(_numbers(fit["var"])), np.inf


def _survey(fit: RValue) -> _Errors:
    """svyglm's covariance has no row for an aliased term."""
    stored = np.diag(_numbers(fit["var" if is_matrix(fit["var"]) else "cov.unscaled"]))
    variance = _numbers(fit["coefficients"]).copy()
    variance[slice(None) if len(stored) == len(variance) else ~np.isnan(variance)] = stored
    return variance, None


def _field(fit: RValue, name: str) -> RValue:
    """A reference class keeps a typed field under this name."""
    return fit["pp"][".xData"][f".->{name}"]


def _sigma_and_deviance(fit: RValue) -> tuple[float, float]:
    """By the criterion that an lmer was fitted with."""
    stored = fit["devcomp"]["cmp"]
    parts = dict(zip(stored.texts("names"), _numbers(stored), strict=True))
    if np.isnan(parts["REML"]):
        return parts["sigmaML"], parts["dev"]
    return parts["sigmaREML"], parts["REML"]


def _lmer(fit: RValue) -> _Errors:
    sigma = _sigma_and_deviance(fit)[0]
    upper, cross = np.triu(_numbers(_field(fit, "VtV"))), _numbers(_field(fit, "RZX"))
    information = upper + np.triu(upper, 1).T - cross.T @ cross
    return sigma**2 * np.diag(np.linalg.inv(information)), None


def _lmer_test(fit: RValue) -> _Errors:
    variance = np.diag(_numbers(fit["vcov_beta"]))
    gradient = np.array([np.diag(_numbers(one)) for one in fit["Jac_list"].contents])
    spread = (gradient * (_numbers(fit["vcov_varpar"]) @ gradient)).sum(axis=0)
    return variance, 2 * variance**2 / spread


_ERRORS: dict[str, Callable[[RValue], _Errors | None]] = {
    "lm": _least_squares,
    "aov": _least_squares,
    "glm": _least_squares,
    "coxph": _cox,
    "clogit": _cox,
    "svycoxph": _survey,
    "svyglm": _survey,
    "lmerMod": _lmer,
    "lmerModLmerTest": _lmer_test,
}
"""By a fit's first class, since those that extend these, such as rlm, have errors of their own."""
