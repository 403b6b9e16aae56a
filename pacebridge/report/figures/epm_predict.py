"""The figure of a pacemaker's predictions."""

from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.report.figures.epm import EPIGENETIC_AGE, draw_points
from pacebridge.report.style import BLUE, new_figure


def ages(result: Result) -> Figure:
    """The predicted epigenetic ages, and the share of the model's sites that each rests on."""
    samples = result["samples"].dropna()
    figure = new_figure(height=4.6)
    above, below = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    above.hist(samples["epigenetic_age"], bins="sturges", color=BLUE, edgecolor="white")
    above.set_ylabel("Samples")
    draw_points(below, samples["epigenetic_age"], samples["coverage"])
    below.set(xlabel=EPIGENETIC_AGE, ylabel="Coverage", ylim=(0, 1.1))
    return figure


FIGURES = {"ages": ages}
