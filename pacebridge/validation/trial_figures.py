"""Change by arm, after Figure 5 of the FraminghamPACE paper."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacebridge.core.arrays import Floats
from pacebridge.core.labels import level_label
from pacebridge.core.result import Result
from pacebridge.figures.effects import Effects
from pacebridge.figures.score_panels import Tables, score_panels
from pacebridge.figures.style import GREY, caption, colour, literal
from pacebridge.validation.regression_effects import interval_of, model_notes


@caption("Each arm's adjusted mean change since baseline, in baseline SDs, with 95% intervals.")
def change(result: Result) -> Figure:
    arms, options = list(result["means"]["arm"].unique()), result.options

    def draw(axes: Axes, tables: Tables) -> None:
        means = tables["means"]
        visits = [options["baseline"], *means["visit"].unique()]
        places = _places(visits)
        for position, arm in enumerate(arms):
            rows = means[means["arm"] == arm]
            if rows.empty:
                continue
            shift = (position - (len(arms) - 1) / 2) * np.ptp(places) * 0.025
            x, shade = places[1:] + shift, colour(position)
            axes.vlines(x, rows["conf_low"], rows["conf_high"], color=shade)
            axes.plot([places[0], *x], [0, *rows["estimate"]], color=shade)
            marker, name = "osD^v"[position % 5], level_label(arm, result, options["arm"])
            axes.plot(x, rows["estimate"], marker, color=shade, markersize=4, label=literal(name))
        axes.axhline(0, color=GREY, linewidth=0.8, linestyle="--", zorder=0)
        axes.set_xticks(
            places, [literal(level_label(one, result, options["visit"])) for one in visits]
        )
        axes.set(xlabel=literal(options["visit"]), ylabel="Change since baseline (SD)")
        axes.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=len(arms),
            fontsize=7,
            handletextpad=0,
            borderpad=0,
            borderaxespad=0.3,
            columnspacing=1,
        )

    figure = score_panels(result, draw)
    for axes in figure.axes[1:]:
        axes.sharey(figure.axes[0])
    figure.axes[0].autoscale(axis="y")
    return figure


def _places(visits: list[str]) -> Floats:
    """To scale where the visits are rising numbers, and otherwise evenly spaced."""
    numbers = pd.to_numeric(pd.Series(visits), errors="coerce").to_numpy(float)
    return numbers if (np.diff(numbers) > 0).all() else np.arange(len(visits), dtype=float)


def differences(result: Result) -> Effects:
    table, options = result["estimates"], result.options

    def named(option: str, level: object) -> str:
        return level_label(level, result, options[option])

    control = named("arm", options["control"])
    heading = [f"{named('arm', arm)} vs {control}" for arm in table["arm"]]
    notes = model_notes(result, ["the baseline score", options["age"]])
    effects = Effects.of(
        result, table, heading, interval_of(table), "Difference", "in baseline SDs", notes=notes
    )
    visits = [f"{options['visit']}: {named('visit', visit)}" for visit in table["visit"]]
    return replace(effects, rows=effects.rows.assign(series=visits))


EFFECTS = {"differences": differences}
FIGURES = {"change": change}
