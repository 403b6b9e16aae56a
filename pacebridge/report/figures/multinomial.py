"""Figures of the `multinomial` stage."""

from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.report.figures.forest import forest


def relative_risk_ratios(result: Result) -> Figure:
    """Relative risk ratios from multinomial models, with 95% confidence intervals. Events are the
    rows in the category."""
    rows = result["estimates"]
    contrasts = rows["outcome"] + ": " + rows["level"] + " vs " + rows["reference"]
    return forest(result, "Relative risk ratio", contrasts)


FIGURES = {"forest": relative_risk_ratios}
