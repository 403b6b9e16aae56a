"""Figures of the `cox` stage."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.figures.forest import forest
from pacebridge.figures.style import BLUE, GREY, VERMILION, caption
from pacebridge.validation.follow_up_panels import model_panels

_COLOURS = {"low": BLUE, "middle": GREY, "high": VERMILION}


@caption("Hazard ratios from Cox models, with 95% confidence intervals.")
def hazard_ratios(result: Result) -> Figure:
    return forest(result, "Hazard ratio")


@caption("""Kaplan–Meier curves for low, middle and high scores, cut half an SD from the mean. Where
    age was given, the scores are residualised on it; the curves are not adjusted for anything
    else.""")
def survival(result: Result) -> Figure:
    delayed = result.options["entry"] is not None

    def draw(axes: Axes, tables: dict[str, pd.DataFrame]) -> None:
        steps = tables["survival"]
        start = steps["time"].min() if delayed else 0
        for _, group in tables["groups"].iterrows():
            curve = steps[steps["group"] == group["group"]]
            levels = [1, *curve["survival"]]
            axes.step(
                [start, *curve["time"], group["last_time"]],
                [*levels, levels[-1]],
                where="post",
                color=_COLOURS[group["group"]],
                label=f"{group['group'].capitalize()} ({group['events']:,} / {group['n']:,})",
            )
        axes.set(ylabel="Share without the event", ylim=(0, 1.02))
        axes.legend(
            title="Score (events / n)",
            title_fontsize=9,
            loc="upper right" if _falls_early(steps) else "lower left",
        )

    return model_panels(result, draw)


def _falls_early(steps: pd.DataFrame) -> bool:
    """Whether the curves fall so early that the lower left corner is taken."""
    early = steps["time"] < 0.6 * steps["time"].min() + 0.4 * steps["time"].max()
    return bool((steps["survival"][early] < 0.35).any())


FIGURES = {"forest": hazard_ratios, "survival": survival}
