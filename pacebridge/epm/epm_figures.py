"""Figures of the Epigenetic Pacemaker, after Figures 3 to 8 of its paper."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from pacebridge.core.arrays import Floats
from pacebridge.core.counts import counted
from pacebridge.core.result import Result
from pacebridge.epm.curvature import mean_paces
from pacebridge.epm.significance import LEVEL
from pacebridge.epm.trends import Curve, best_curve, best_trend
from pacebridge.figures.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    VERMILION,
    caption,
    new_figure,
)

AGE, EPIGENETIC_AGE = "Chronological age", "Epigenetic age"
NO_TREND = "No trend with age"
_OTHER_TRENDS = ((GREY, "--"), (GREEN, "-."), (ORANGE, "-"), (PURPLE, ":"))


@caption("Epigenetic age against chronological age, with the trend that fits best and the others.")
def trend(result: Result) -> Figure:
    (ages, values, label), trends = trend_points(result), result["trends"]
    if not best_trend(trends):
        return _no_trend(result)
    others = trends[~trends["best"] & trends["r_squared"].notna()]
    figure = new_figure(9.6, 4.2)
    left, right = figure.subplots(1, 2, sharey=True)
    draw_best_trend(left, ages, values, trends)
    left.set(title=_equation(best_curve(trends)), ylabel=label)
    draw_points(right, ages, values)
    for at, (colour, dashes) in enumerate(_OTHER_TRENDS[: len(others)]):
        draw_trend(right, ages, others.iloc[[at]], colour, dashes)
    right.set(title="Other trends", xlabel=AGE)
    if len(others):
        right.legend(loc="lower right")
    return figure


def _no_trend(result: Result) -> Figure:
    ages, values, label = trend_points(result)
    figure = new_figure()
    axes = figure.subplots()
    draw_points(axes, ages, values)
    axes.plot(*[(ages.min(), ages.max())] * 2, "--", color=GREY, linewidth=1, label="Equal to age")
    p_value = _test(result, "signal")[1]
    title = f"{NO_TREND} ({show_p(p_value)})" if p_value > LEVEL else NO_TREND
    axes.set(title=title, xlabel=AGE, ylabel=label)
    axes.legend()
    return figure


@caption("""The series of the Mann–Kendall test: the mean pace since the youngest fifth of the
    samples, which falls if epigenetic ageing slows; or, as published, chronological over
    epigenetic age, which rises.""")
def ratio(result: Result) -> Figure | None:
    ages, values, _ = trend_points(result)
    z, p_value = _test(result, "mann_kendall")
    if np.isnan(z):
        return None
    figure = new_figure()
    axes = figure.subplots()
    axes.axhline(1, color=GREY, linestyle="--", linewidth=1)
    axes.set(xlabel=AGE, title=f"Mann–Kendall z = {z:.2f}, one-sided {show_p(p_value)}")
    draw = _draw_pace if "follows_age" in result.summary else _draw_ratio
    draw(axes, ages, values)
    return figure


def _draw_pace(axes: Axes, ages: pd.Series, values: pd.Series) -> None:
    older, paces = mean_paces(ages.to_numpy(), values.to_numpy())
    draw_points(axes, older, paces)
    if np.ptp(paces) > 10:  # paces over short spans are wild
        axes.set_yscale("symlog", linthresh=2, linscale=2)
    axes.set_ylabel("Mean pace since the youngest fifth")
    axes.yaxis.set_major_formatter("{x:,g}")


def _draw_ratio(axes: Axes, ages: pd.Series, values: pd.Series) -> None:
    positive = (ages > 0) & (values > 0)
    draw_points(axes, ages[positive], (ages / values)[positive])
    axes.set(ylabel="Chronological age / epigenetic age", yscale="log")
    axes.yaxis.set_major_formatter("{x:g}")
    low, high = axes.get_ylim()
    axes.yaxis.set_minor_formatter(lambda x, _: f"{x:g}" if _labels_tick(x, high / low) else "")


@caption("""The pacemaker's likelihood ratio, against its values in permuted data that obey the
    molecular clock.""")
def permutations(result: Result) -> Figure | None:
    observed, p_value = _test(result, "permutation")
    if "permutations" not in result.tables or not 0 < observed < np.inf:
        return None
    null = result["permutations"]["statistic"].to_numpy()
    null = null[np.isfinite(null)]
    figure = new_figure(height=3.2)
    axes = figure.subplots()
    if len(null) and observed > 10 * null.max() and null.min() > 0:
        axes.set_xscale("log")
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter="{x:,g}")
        axes.tick_params(axis="x", which="minor", labelbottom=False)  # they would overlap
    axes.hist(null, bins=20, color=BLUE, label=f"{counted(len(null), 'permutation(s)')}")
    axes.axvline(observed, color=VERMILION, label=f"Observed: {observed:,.1f}")
    axes.set(xlabel="Likelihood ratio statistic", ylabel="Permutations")
    axes.set_title(f"Pacemaker against clock: {show_p(p_value)}")
    axes.legend()
    return figure


@caption("Each site's rate of change with epigenetic age, against its methylation at age zero.")
def sites(result: Result) -> Figure:
    figure = new_figure()
    axes = figure.subplots()
    draw_points(axes, result["sites"]["start"], result["sites"]["rate"])
    axes.axhline(0, color=GREY, linewidth=1)
    axes.set(xlabel="Start", ylabel="Rate", title=f"{len(result['sites']):,} sites")
    return figure


@caption("Epigenetic ages from models that never saw the sample, against those of the full fit.")
def cross_validation(result: Result) -> Figure | None:
    samples = result["samples"]
    if "cv_age" not in samples or not samples["epigenetic_age"].count():
        return None
    figure = new_figure(4.8, 4.6)
    axes = figure.subplots()
    draw_points(axes, samples["epigenetic_age"], samples["cv_age"])
    draw_identity(axes, samples["epigenetic_age"])
    axes.set(xlabel=f"{EPIGENETIC_AGE}, fitted", ylabel=f"{EPIGENETIC_AGE}, held out")
    axes.set_title(f"{samples['fold'].max():.0f}-fold cross-validation")
    return figure


def draw_points(
    axes: Axes, x: pd.Series | Floats, y: pd.Series | Floats, colour: str = BLUE
) -> None:
    many = len(x) > 2000
    axes.scatter(x, y, s=10, color=colour, alpha=0.5, linewidths=0, rasterized=many)


def draw_identity(axes: Axes, x: pd.Series) -> None:
    axes.axline((x.mean(), x.mean()), slope=1, color=GREY, linestyle="--", linewidth=1)


def draw_trend(
    axes: Axes, ages: pd.Series, row: pd.DataFrame, colour: str, dashes: str = "-"
) -> None:
    """The curve in one row of a table of trends."""
    (curve,) = Curve.from_table(row)
    grid = ages.min() + np.ptp(ages) * np.linspace(0, 1, 200) ** 2  # dense where logarithms bend
    label = f"{curve.trend.replace('_', ' ').capitalize()}, R² = {row['r_squared'].item():.3f}"
    axes.plot(grid, curve(grid), color=colour, linestyle=dashes, label=label)


def draw_best_trend(axes: Axes, ages: pd.Series, values: pd.Series, trends: pd.DataFrame) -> None:
    draw_points(axes, ages, values)
    axes.set_xlabel(AGE)
    if best_trend(trends):
        draw_trend(axes, ages, trends[trends["best"]], VERMILION)
    else:
        axes.plot([], [], " ", label=NO_TREND)
    axes.legend(loc="lower right")


def trend_points(result: Result) -> tuple[pd.Series, pd.Series, str]:
    """The ages and the epigenetic ages that the trends were fitted to, and the latter's label."""
    column = str(result.summary.get("trend_of", "epigenetic_age"))
    samples = result["samples"].dropna(subset=column)
    label = f"{EPIGENETIC_AGE}, held out" if column == "cv_age" else EPIGENETIC_AGE
    return samples["age"], samples[column], label


def show_p(p_value: float) -> str:
    return "p < 1e-10" if p_value < 1e-10 else f"p = {p_value:.2g}"


def _labels_tick(value: float, span: float) -> bool:
    """Within a decade or two, the powers of ten alone would leave the axis bare."""
    return span < 5 or (span < 300 and f"{value:e}"[0] in "25")


def _equation(curve: Curve) -> str:
    a, b, c = f"{round(curve.a, 9) + 0:.4g}", f"{curve.b:+.4g}", f"{curve.c:+.4g}"
    term = {
        "linear": "t",
        "quadratic": f"t{c}·t²",
        "logarithmic": "ln t",
        "shifted_logarithmic": f"ln(t{c})",
        "exponential": f"exp({curve.c:.4g}·t)",
    }[curve.trend]
    return f"Best: e = {a}{b}·{term}".replace("-", "−")


def _test(result: Result, name: str) -> tuple[float, float]:
    tests = result["tests"]
    statistic, p_value = tests[tests["test"] == name][["statistic", "p_value"]].to_numpy()[0]
    return statistic, p_value


FIGURES = {
    "trend": trend,
    "ratio": ratio,
    "permutations": permutations,
    "sites": sites,
    "cross_validation": cross_validation,
}
