"""Figures of the fitted slopes."""

from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.figures.style import BLUE, GREY, caption, literal, new_figure


@caption("Each person's slope across the biomarkers, at baseline. The line is the cohort's.")
def slopes(result: Result) -> Figure:
    figure = new_figure(5.6, 3.6)
    axes = figure.subplots()
    axes.hist(result["participants"]["slope"], bins=40, color=BLUE)
    axes.axvline(result["fixed"].set_index("term")["estimate"]["t"], color="black", linestyle="--")
    axes.set(xlabel="Slope (SD per five years)", ylabel="People")
    return figure


@caption("How well the slopes without each biomarker correlate with those from all of them.")
def leave_one_out(result: Result) -> Figure | None:
    if "leave_one_out" not in result.tables:
        return None
    refits = result["leave_one_out"].sort_values("correlation", ascending=False)
    figure = new_figure(5.6, 1 + 0.24 * len(refits))
    axes = figure.subplots()
    rows = range(len(refits))
    axes.hlines(rows, refits["correlation"], 1, color=GREY, linewidth=0.6)
    axes.plot(refits["correlation"], rows, "o", color=BLUE)
    axes.set_yticks(rows, [literal(name) for name in refits["omitted"]])
    axes.set(xlabel="Correlation with the full model's slopes", ylabel="Biomarker left out")
    return figure


FIGURES = {"slopes": slopes, "leave_one_out": leave_one_out}
