"""How the slopes are checked against R.

nlme is a fair judge only where it can finish. At a singular optimum it cannot, since it optimises
the logarithm of a variance that is zero, and on a large cohort it takes hours. In both cases
`verify` has nlme evaluate the model at the native variances, and holds the results to rounding.
"""

from collections.abc import Callable

from pacebridge.core.result import Result
from pacebridge.core.stage import CrossCheck
from pacebridge.core.tolerance import Tolerance

_MOST_ROWS_TO_FIT = 15_000  # about a minute of nlme
_STOPS_EARLY = "R's optimiser stops on the change in a likelihood that is flat at its maximum."
_NEAR_SINGULAR = "nlme can only approach a singular optimum."
_ESTIMATES = "participants.slope|participants.std_error|fixed.*|leave_one_out.correlation"

_COMMON = (
    Tolerance("summary.log_likelihood", 1e-6, "shortfall", "The native fit may only be better."),
    Tolerance("participants.span", 1e-12, "mixed", "Rounding."),
)


def _of_a_fit(limit: float, reason: str) -> tuple[Tolerance, ...]:
    return (
        Tolerance("participants.slope", limit, "sd", reason),
        Tolerance("participants.std_error|fixed.std_error", limit, "relative", reason),
        Tolerance("fixed.estimate", limit, "std_error", reason),
        Tolerance("variances.sd", limit / 5, "relative", reason, rows={"level": "residual"}),
        Tolerance("variances.covariance|variances.sd", limit, "largest", reason),
        Tolerance("leave_one_out.correlation", limit, "absolute", reason),
    )


def fitting_package(common_variance: bool) -> str:
    return "lme4" if common_variance else "nlme"


def tolerances(result: Result) -> tuple[Tolerance, ...]:
    of_the_fit = (
        _of_a_fit(2e-2, _NEAR_SINGULAR)
        if "singular" in result.flags
        else _of_a_fit(5e-4, _STOPS_EARLY)
    )
    return (*of_the_fit, *_COMMON)


def cross_check(result: Result, has_package: Callable[[str], bool]) -> CrossCheck | None:
    fits = result.provenance["diagnostics"]["fits"]
    small = len(fits) * int(result.summary["rows"] or 0) <= _MOST_ROWS_TO_FIT
    if small and "singular" not in result.flags:
        return None
    remark = (
        "R's optimisers stop short of a singular optimum, so R only searched for a higher "
        "likelihood, and nlme evaluated the model at the native variances."
        if small
        else "A model of this size is slow in R, so nlme evaluated it at the native variances."
    )
    same_variances = "Both engines compute this from the same variances."
    return CrossCheck(
        f"{remark} That is an evaluation, not an independent fit; for one, add --engine r.",
        ("nlme", fitting_package(result.options["common_variance"])) if small else ("nlme",),
        {"evaluate_at": fits, "challenge": small},
        unchecked=("variances.covariance|variances.sd",),
        tolerances=(
            Tolerance(_ESTIMATES, 1e-6, "largest", same_variances),
            Tolerance("summary.log_likelihood", 1e-10, "relative", same_variances),
        ),
    )
