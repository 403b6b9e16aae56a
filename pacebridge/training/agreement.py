"""How closely `train` must agree with glmnet, which depends on how far glmnet converges."""

from collections.abc import Callable

from pacebridge.core.result import Result
from pacebridge.core.stage import CrossCheck
from pacebridge.core.tolerance import Tolerance

_WEIGHTS = "weights.weight|probes.weight|probes.importance|covariates.weight"
_R_SQUARED = "bags.r_squared*|summary.*r_squared*"
_LAMBDA = "cv.lambda|summary.lambda"
_ROUNDING = "The order of summation."
_DATA = Tolerance("probes.mean|probes.sd|covariates.reference", 1e-12, "mixed", _ROUNDING)


def _within(lambdas: float, weights: float, fits: float, reason: str) -> tuple[Tolerance, ...]:
    return (
        _DATA,
        Tolerance(_LAMBDA, lambdas, "relative", reason),
        Tolerance(_WEIGHTS, weights, "largest", reason),
        Tolerance("summary.intercept", weights, "mixed", reason),
        Tolerance("cv.mse|cv.mse_se|fitted.score", fits, "largest", reason),
        Tolerance(_R_SQUARED, fits, "absolute", reason),
    )


def tolerances(result: Result) -> tuple[Tolerance, ...]:
    if result.options["solver"] == "glmnet":
        return _within(1e-9, 1e-9, 1e-9, "The same steps as glmnet's, with other rounding.")
    return _within(
        1e-12, 1e-6, 1e-7, "glmnet, however tight its threshold, nears the optimum slowly."
    )


def cross_check(result: Result, _: Callable[[str], bool]) -> CrossCheck | None:
    return None
