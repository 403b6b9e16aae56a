"""R's `survfit`: a Kaplan–Meier curve for each group. See `numerics/kaplan_meier.py`."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from pacebridge.core.arrays import Floats, Ints
from pacebridge.core.errors import InputError
from pacebridge.core.notes import note
from pacebridge.core.tolerance import Tolerance
from pacebridge.models.formula.design import Design
from pacebridge.models.formula.model_frame import ModelFrame, model_frame
from pacebridge.models.formula.scope import Scope
from pacebridge.models.formula.survival_terms import combinations, named_levels
from pacebridge.models.formula.syntax import Name, Node
from pacebridge.models.formula.terms import Formula
from pacebridge.models.model import Covariance, Model
from pacebridge.models.model_call import Fitter
from pacebridge.models.survival_frame import (
    SURVIVAL,
    follow_up_of,
    jackknife_units,
    survival_terms,
)
from pacebridge.numerics.kaplan_meier import Curve, median_time, pointwise_interval, product_limit

Columns = dict[str, Floats]


def survfit(
    formula: Formula,
    data: Scope,
    weights: Node | None = None,
    subset: Node | None = None,
    *,
    conf_int: float = 0.95,
    conf_type: Literal["log", "log-log", "plain", "logit", "arcsin", "none"] = "log",
    type: Literal["kaplan-meier"] = "kaplan-meier",
    cluster: Node | None = None,
    robust: bool | None = None,
    timefix: bool = True,
) -> "SurvivalCurves":
    """Kaplan–Meier curves, in the table `survival`, and their medians, in `groups`.

    Examples
    --------
    >>> import pacebridge
    >>> from pacebridge.models import survfit
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> fit = survfit("Surv(years_followed, died) ~ sex", people)
    >>> fit["groups"][["group", "n", "events"]]
            group    n  events
    0  sex=female  158    72.0
    1    sex=male  142    74.0
    """
    if not 0 < conf_int < 1:
        raise InputError(f"conf.int lies between 0 and 1, such as 0.95, and not at {conf_int}.")
    terms, in_formula = survival_terms(formula, data, None)
    if in_formula or terms.offsets or any(len(term) > 1 for term in terms.terms):
        raise InputError(
            "survfit() takes only groups, joined by +. Give clusters as cluster = COLUMN."
        )
    frame = model_frame(data, terms, subset, [weights, cluster], drop_levels=False)
    follow_up, w = follow_up_of(frame, timefix), frame.weights(weights)
    fractional = w is not None and bool((w % 1).any())
    units = jackknife_units(frame, follow_up, cluster, robust, bool(cluster or fractional))
    if cluster and units is None:
        note.caution("With robust = FALSE the errors ignore the clusters, as in R.")
    groups, curves = _groups(frame), {}
    for label, rows in groups.items():
        curve = product_limit(follow_up[rows], None if w is None else w[rows])
        curves[label] = _steps(curve, None if units is None else units[rows], conf_type, conf_int)
    return SurvivalCurves(
        frame=frame,
        design=Design(replace(terms, terms=(), intercept=False), {}),
        estimate=np.zeros(0),
        covariance=Covariance(np.zeros((0, 0))),
        curves=curves,
        sizes=list(map(len, groups.values())),
    )


def _groups(frame: ModelFrame) -> dict[str, Ints]:
    """The rows of each curve, under R's name for it, such as `sex=1, arm=B`."""
    nodes = [term[0] for term in frame.terms.terms]
    if not nodes:
        return {"all": np.arange(len(frame))}
    names = [node.name if isinstance(node, Name) else node.text for node in nodes]
    group = combinations(named_levels(names, [frame[node].as_factor() for node in nodes]))
    ends = np.cumsum(np.bincount(group.codes))[:-1]
    rows = np.split(np.argsort(group.codes, kind="stable"), ends)
    return dict(zip(group.labels, rows, strict=True))


def _steps(curve: Curve, units: Ints | None, scale: str, level: float) -> Columns:
    survival = curve.survival
    error = curve.greenwood() if units is None else curve.jackknife(units) * (survival > 0)
    low, high = pointwise_interval(survival, error, scale, level)
    return {
        "time": curve.time,
        "at_risk": curve.at_risk,
        "events": curve.events,
        "censored": curve.censored,
        "survival": survival,
        "std_error": survival * np.where(np.isinf(error), np.nan, error),
        "conf_low": low,
        "conf_high": high,
    }


@dataclass(frozen=True, eq=False, kw_only=True)
class SurvivalCurves(Model):
    FUNCTION = "survfit"

    curves: dict[str, Columns]
    sizes: list[int]

    def tables(self) -> dict[str, pd.DataFrame]:
        labels, curves = pd.array(list(self.curves), dtype="str"), list(self.curves.values())
        steps = {name: np.concatenate([one[name] for one in curves]) for name in curves[0]}
        medians = {
            name: [median_time(one["time"], one[column]) for one in curves]
            for name, column in (
                ("median", "survival"),
                *((c, c) for c in ("conf_low", "conf_high")),
            )
        }
        events = [one["events"].sum() for one in curves]
        return {
            "survival": pd.DataFrame(
                {"group": labels.repeat([len(one["time"]) for one in curves]), **steps}
            ),
            "groups": pd.DataFrame({"group": labels, "n": self.sizes, "events": events, **medians}),
        }


_SUMS = "Rounding in long sums and products."
TOLERANCES = (
    Tolerance("survival.time|groups.median|groups.conf_*", 1e-14, "relative", "Rounding."),
    Tolerance("survival.std_error|survival.conf_*", 1e-8, "absolute", _SUMS),
    Tolerance("survival.*|groups.events", 1e-10, "mixed", _SUMS),
)
FITTERS = (Fitter(survfit, ("survival",), SURVIVAL, tolerances=TOLERANCES),)
