"""The figure of a pacemaker's predictions."""

from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.epm.epm_figures import EPIGENETIC_AGE, draw_points
from pacebridge.figures.style import BLUE, caption, new_figure


@caption("The predicted epigenetic ages, and the share of the model's sites that each rests on.")
def ages(result: Result) -> Figure:
    samples = result["samples"].dropna()
    figure = new_figure(height=4.6)
    above, below = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    above.hist(samples["epigenetic_age"], bins="sturges", color=BLUE, edgecolor="white")
    above.set_ylabel("Samples")
    draw_points(below, samples["epigenetic_age"], samples["coverage"])
    below.set(xlabel=EPIGENETIC_AGE, ylabel="Coverage", ylim=(0, 1.1))
    return figure


FIGURES = {"ages": ages}
