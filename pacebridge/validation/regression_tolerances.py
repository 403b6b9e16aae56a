"""The tolerances of a tidy table, from which each regression stage makes its own."""

from pacebridge.core.tolerance import Tolerance

_ROUNDING = "Rounding in the least-squares fit."


LEAST_SQUARES = (
    Tolerance("*.estimate|*conf_*", 1e-10, "std_error", _ROUNDING),
    Tolerance("*std_error|*.df", 1e-10, "relative", _ROUNDING),
    Tolerance("*p_value|*q_value", 1e-10, "log", _ROUNDING),
)


def ratio_tolerances(limit: float, reason: str) -> tuple[Tolerance, ...]:
    """For a tidy table with ratios, where `limit` is that of the coefficients."""
    return (
        Tolerance("*.estimate|*conf_*|*.log_likelihood", limit, "mixed", reason),
        Tolerance("*std_error", limit, "relative", reason),
        Tolerance("*.df", 10 * limit, "relative", "It follows from the fitted risks."),
        Tolerance("*.score_sd", 1e-10, "relative", "Rounding."),
        Tolerance(
            "*p_value|*q_value", 10 * limit, "log", "It follows from the estimate and its error."
        ),
        Tolerance(
            "*_ratio|*.ratio_*", round(100 * limit, 15), "relative", "exp() magnifies a difference."
        ),
    )
