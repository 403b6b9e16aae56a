"""Figures of the `poisson` stage."""

from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.report.figures.forest import forest


def rate_ratios(result: Result) -> Figure:
    """Rate ratios from Poisson models, with 95% profile-likelihood intervals. Events are the
    people whose count is above zero."""
    return forest(result, "rate_ratio")


FIGURES = {"forest": rate_ratios}
