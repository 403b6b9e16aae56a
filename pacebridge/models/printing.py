"""Prints a fit as R's `summary` would."""

import numpy as np
import pandas as pd

from pacebridge.core.result import Result, show

_ROWS_SHOWN = 60
_SHOWN_ELSEWHERE = ("coefficients", "model", "correlations", "parity")
_STARS = {0.001: "***", 0.01: "**", 0.05: "*", 0.1: "."}


def printed(result: Result, call: str) -> str:
    parts = [f"Call:\n{call}"]
    if "coefficients" in result.tables:
        parts.append(f"Coefficients{_errors(result)}:\n{_coefficients(result['coefficients'])}")
    for name, table in result.tables.items():
        if name not in _SHOWN_ELSEWHERE:
            small = table.to_string(index=False, float_format=show, na_rep="")
            body = small if len(table) <= 12 else f"{len(table):,} rows, in fit[{name!r}]"
            parts.append(f"{name.replace('_', ' ').capitalize()}:\n{body}")
    return "\n\n".join([*parts, "\n".join(result.remarks())])


def _errors(result: Result) -> str:
    kind, cluster = result.options["vcov"], result.options["cluster"]
    words = [kind, "errors", cluster and f"clustered on {cluster}"]
    return f" ({' '.join(filter(None, words))})" if kind or cluster else ""


def _coefficients(table: pd.DataFrame) -> str:
    test = "t" if np.isfinite(table["df"]).any() else "z"
    names = {"estimate": "Estimate", "std_error": "Std. Error", "statistic": f"{test} value"}
    hidden = ["term", "level", "p_value", "conf_low", "conf_high"]
    hidden += ["df"] * (table["df"].nunique() < 2)
    shown = table.drop(columns=hidden, errors="ignore").rename(columns=names).map(show)
    shown[f"Pr(>|{test}|)"] = [
        "NA" if np.isnan(p) else "<2e-16" if p < 2e-16 else f"{p:.3g}" for p in table["p_value"]
    ]
    shown[""] = [
        next((stars for limit, stars in _STARS.items() if p < limit), "").ljust(3)
        for p in table["p_value"]
    ]
    labels = table["level"] + ":" + table["term"] if "level" in table else table["term"]
    return shown.set_axis(list(labels)).to_string(max_rows=_ROWS_SHOWN)
