"""Several fits of the pacemaker side by side, after Figures 1 and 2 of its paper."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.epm.epm_figures import draw_best_trend, trend_points
from pacebridge.figures.style import literal, new_figure, styled


def plot_epm_fits(fits: Mapping[str, Result]) -> Figure:
    """A panel for each result of `fit_epm`, under its title, with the trend that fits best.

    Returns
    -------
    Figure
        A matplotlib figure.

    Examples
    --------
    >>> import pacebridge
    >>> cohort = pacebridge.simulate_epm(100, 50)
    >>> fit = pacebridge.fit_epm(cohort.betas, cohort.samples, age="age")
    >>> pacebridge.plot_epm_fits({"Simulated": fit}).savefig("trend.png")
    """
    with styled():
        figure = new_figure(3.6 * len(fits), 3.6)
        panels = figure.subplots(1, len(fits), squeeze=False)[0]
        for axes, (title, fit) in zip(panels, fits.items(), strict=True):
            ages, values, label = trend_points(fit)
            draw_best_trend(axes, ages, values, fit["trends"])
            axes.set(title=literal(title), ylabel=label)
    return figure
