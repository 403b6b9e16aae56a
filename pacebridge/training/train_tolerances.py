"""How closely `train` must agree with glmnet, which depends on how far glmnet can converge.

glmnet's distance from the optimum falls with the square root of its threshold. The R engine's very
tight one takes hours on a large matrix, so there `verify` loosens it, and the tolerances too.
glmnet's default is no use as a check: on correlated real betas its ridge weights are 50% off.
"""

import logging
from collections.abc import Callable

import numpy as np

from pacebridge.core.errors import opt
from pacebridge.core.result import Result
from pacebridge.core.stage import CrossCheck
from pacebridge.core.tolerance import Tolerance

_TIGHT_UP_TO = 150_000
_SLOW_FROM = 5_000_000
"""Samples times probes."""
_LOOSE_THRESHOLD = 1e-12
"""At 1e-10, ridge's scores at FraminghamPACE's size are 0.02 SD from the optimum's."""

_WEIGHTS = "weights.weight|probes.weight|probes.importance"
_R_SQUARED = "bags.r_squared*|summary.*r_squared*"
"""A pooled hold-out R² has no lower bound, so below −1 its tolerance is relative."""
_DATA = Tolerance(
    "probes.mean|probes.sd|covariates.reference|fitted.outcome",
    1e-12,
    "mixed",
    "The order of summation.",
)


def tolerances(result: Result) -> tuple[Tolerance, ...]:
    if result.options["solver"] == "glmnet":
        return _converged(1e-9, 1e-9, 1e-9, "The same steps as glmnet's, with other rounding.")
    if not _is_loose(result):
        return _converged(1e-12, 1e-6, 1e-7, "glmnet only approaches the optimum.")
    return _unconverged(result)


def cross_check(result: Result, _: Callable[[str], bool]) -> CrossCheck | None:
    deep_ridge = _is_loose(result) and result.options["alpha"] == 0 and len(result["cv"]) > 100
    if _size(result) > _SLOW_FROM or deep_ridge:  # a note would only appear after the wait
        logging.getLogger("pacebridge").warning(
            f"The native fit is done. glmnet now repeats it on {_size(result):,} betas, which can "
            f"take hours. Ctrl-C stops it, and fewer {opt('bags')} shorten it."
        )
    if not _is_loose(result):
        return None
    check = {"lambda": result.summary["lambda"], "steps": len(result["cv"])}
    return CrossCheck(
        "At this size glmnet would take too long to converge fully, so it ran at threshold "
        f"{_LOOSE_THRESHOLD:g}, and the tolerances are wider. It chose its own lambda, but fitted "
        f"the bags at ours. With {opt('solver')} glmnet the engines agree to rounding at any size.",
        ("glmnet",),
        {"check": check | {"thresh": _LOOSE_THRESHOLD}},
    )


def _size(result: Result) -> int:
    return len(result["fitted"]) * len(result["probes"])


def _is_loose(result: Result) -> bool:
    return result.options["solver"] == "exact" and _size(result) > _TIGHT_UP_TO


def _converged(lambdas: float, weights: float, fits: float, reason: str) -> tuple[Tolerance, ...]:
    return (
        _DATA,
        Tolerance("cv.lambda|summary.lambda", lambdas, "relative", reason),
        Tolerance(f"{_WEIGHTS}|covariates.weight", weights, "largest", reason),
        Tolerance("summary.intercept", weights, "mixed", reason),
        Tolerance("cv.mse|cv.mse_se|fitted.score", fits, "largest", reason),
        Tolerance(_R_SQUARED, fits, "mixed", reason),
    )


def _unconverged(result: Result) -> tuple[Tolerance, ...]:
    reason = "glmnet stops short of the optimum, and further the more probes it selects."
    edge = "A probe at the edge of selection may fall on either side of it in glmnet."
    share = 0.005 if result.options["alpha"] >= 0.5 else 0.1
    # The intercept and a covariate's weight may be near zero, so they have no scale of their own.
    largest = result["weights"]["weight"].abs().max()
    slopes = np.abs([result["fitted"]["outcome"].std(), *result["covariates"]["weight"]]).max()
    most = max(result["cv"]["selected"].max(), result["bags"]["selected"].max())
    return (
        _DATA,
        Tolerance("cv.lambda", 1e-3, "relative", "The first lambda follows the covariates' fit."),
        Tolerance("summary.lambda", _near_best(result), "relative", "One step, or a flat curve."),
        Tolerance(_WEIGHTS, share, "largest", reason),
        Tolerance("summary.intercept", share * largest, "absolute", reason),
        Tolerance("covariates.weight", share * slopes, "absolute", reason),
        Tolerance("fitted.score", 0.014, "sd", "It implies a correlation of 0.9999 or more."),
        Tolerance("cv.mse|cv.mse_se", 0.01, "largest", reason),
        Tolerance(_R_SQUARED, 0.005, "mixed", reason),
        Tolerance("*.selected", 2 + 0.02 * most, "absolute", edge),
        Tolerance("probes.selection_frequency", 0.03 + 2 / len(result["bags"]), "absolute", edge),
    )


def _near_best(result: Result) -> float:
    """How far lambda can move: one step past those whose error is within 0.01% of the least."""
    lambdas, mse = result["cv"]["lambda"], result["cv"]["mse"]
    steps = np.abs(np.flatnonzero(mse <= 1.0001 * mse.min()) - mse.argmin()).max() + 1
    return float((lambdas.iloc[0] / lambdas.iloc[1]) ** steps * 1.001 - 1)
