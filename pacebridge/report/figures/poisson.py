"""Figures of the `poisson` stage."""

from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.report.figures.forest import forest


def rate_ratios(result: Result) -> Figure:
    """Rate ratios from Poisson models, with 95% confidence intervals. Events are the rows whose
    count is above zero."""
    return forest(result, "Rate ratio")


FIGURES = {"forest": rate_ratios}
