"""The figures of a fitted model."""

from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.figures.style import BLUE, GREY, caption, literal, new_figure
from pacebridge.models.fitted import Fit
from pacebridge.models.formula.design import INTERCEPT

_MOST_TERMS = 40


@caption("Each coefficient with its 95% interval, in its own units. The intercept is left out.")
def coefficients(result: Result) -> Figure | None:
    table = Fit.of(result).public
    table = table[table["term"] != INTERCEPT].head(_MOST_TERMS)
    if not len(table):
        return None
    labels = table["level"] + ": " + table["term"] if "level" in table else table["term"]
    figure = new_figure(5 + 0.07 * labels.str.len().max(), 0.9 + 0.28 * len(table))
    axes, lines = figure.subplots(), range(len(table))
    axes.axvline(0, color=GREY, linewidth=0.8, linestyle="--")
    axes.hlines(lines, table["conf_low"], table["conf_high"], color=BLUE)
    axes.plot(table["estimate"], lines, "s", color=BLUE, markersize=5)
    axes.set_yticks(lines, labels.map(literal))
    axes.set(ylim=(len(table) - 0.5, -0.5), xlabel="Coefficient")
    return figure


FIGURES = {"coefficients": coefficients}
