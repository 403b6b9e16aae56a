"""Figures of the Pace of Aging."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from pacebridge.core.result import Result
from pacebridge.figures.style import BLUE, GREY, VERMILION, caption, colour, literal, new_figure

_GROUPS = {"slower": (BLUE, "--"), "average": (GREY, "-"), "faster": (VERMILION, "-.")}


@caption("Pace of Aging against baseline age, and its distribution. The cohort's mean is 1.")
def pace(result: Result) -> Figure:
    measure = "pace" if result.table["pace"].notna().any() else "ratio"
    label = "Pace of Aging" if measure == "pace" else "Slope relative to the mean"
    people = result.table.dropna(subset=measure)
    figure = new_figure(7, 4)
    aged = people["age"].notna().any()
    if aged:
        scatter, margin = figure.subplots(1, 2, sharey=True, width_ratios=(4, 1))
        scatter.axhline(1, color=GREY, linewidth=0.6)
        scatter.set(xlabel="Age at baseline (years)", ylabel=label)
    else:
        margin = figure.subplots()
        margin.set_ylabel(label)
    bins = np.histogram_bin_edges(people[measure], 30).tolist()
    correlations = result["sexes"].set_index("sex")["age_correlation"]
    for position, (sex, own) in enumerate(people.groupby("sex")):
        name = _sex_label(sex) + (f", r = {correlations[str(sex)]:.2f}" if aged else "")
        margin.hist(
            own[measure],
            bins,
            histtype="step",
            orientation="horizontal",
            color=colour(position),
            label=name,
        )
        if aged:
            scatter.scatter(
                own["age"],
                own[measure],
                9,
                color=colour(position),
                marker="o^"[position % 2],
                alpha=0.5,
                linewidths=0,
            )
    margin.set_xlabel("People")
    figure.legend(loc="outside upper center", ncols=3)
    return figure


@caption("Kaplan–Meier survival by slope, with the groups cut half an SD from the mean.")
def survival(result: Result) -> Figure | None:
    if result["survival"].empty:
        return None
    figure = new_figure(5.6, 3.8)
    axes = figure.subplots()
    for group, (shade, line) in _GROUPS.items():
        curve = result["survival"].query("group == @group")
        axes.step(
            [0, *curve["time"]],
            [1, *curve["survival"]],
            where="post",
            color=shade,
            linestyle=line,
            label=group,
        )
    axes.set(xlabel=_time_label(result), ylabel="Survival", ylim=(0, 1.02))
    axes.legend(loc="lower left")
    return figure


@caption("The fitted Gompertz hazard of death at each sex's mean baseline age.")
def gompertz(result: Result) -> Figure | None:
    models = result["gompertz"].query("term == 'age'")
    if models.empty:
        return None
    figure = new_figure(5.6, 3.8)
    axes = figure.subplots()
    time = np.linspace(0, result["survival"]["time"].max(), 50)
    ages = result.table.dropna(subset="ratio").groupby("sex")["age"].mean()
    for position, model in enumerate(models.to_dict("records")):
        age = ages[model["sex"]]
        hazard = np.exp(model["log_rate"] + model["estimate"] * age + model["shape"] * time)
        axes.semilogy(
            time,
            hazard,
            color=colour(position),
            label=f"{_sex_label(model['sex'])}, aged {age:.3g}",
        )
    plain = FuncFormatter(lambda value, _: f"{value:.3g}")
    low, high = axes.get_ylim()
    axes.yaxis.set(
        major_formatter=plain, minor_formatter=plain if high < 10 * low else NullFormatter()
    )
    axes.set(xlabel=_time_label(result), ylabel="Hazard of death")
    axes.legend()
    return figure


def _sex_label(sex: object) -> str:
    return f"sex {sex}" if str(sex).isdigit() else literal(sex)


def _time_label(result: Result) -> str:
    return f"Time since baseline (from {literal(result.options['event_time'])})"


FIGURES = {"pace": pace, "survival": survival, "gompertz": gompertz}
