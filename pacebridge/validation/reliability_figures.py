"""Replicates against each other."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.figures.effects import Effects
from pacebridge.figures.score_panels import (
    Tables,
    opacity,
    score_panels,
    subtitle,
    with_interval,
)
from pacebridge.figures.style import BLUE, GREY, caption
from pacebridge.validation.regression_effects import interval_of, model_notes


@caption("""Each later replicate against the first of its sample, with the line of perfect
    agreement. The ICC's 95% interval is in brackets.""")
def replicates(result: Result) -> Figure:
    kind = ", adjusted" if result.options["age"] or result.options["adjust"] else ""

    def draw(axes: Axes, tables: Tables) -> None:
        rows, found = tables["replicates"], tables["estimates"].iloc[0]
        later = rows["person"].duplicated()
        x, y = rows.groupby("person")["value"].transform("first")[later], rows["value"][later]
        axes.scatter(x, y, s=20, color=BLUE, alpha=opacity(len(x)), linewidths=0)
        low, high = min(x.min(), y.min()), max(x.max(), y.max())
        limits = low - 0.06 * (high - low), high + 0.06 * (high - low)
        axes.plot(limits, limits, color=GREY, linewidth=0.8, linestyle="--", zorder=0)
        axes.set(xlim=limits, ylim=limits, aspect="equal")
        axes.locator_params(nbins=5)
        axes.set_xlabel(f"First replicate{kind}")
        which = "Second" if rows["person"][later].is_unique else "Later"
        axes.set_ylabel(f"{which} replicate{kind}")
        subtitle(axes, f"ICC {with_interval(*found[['icc', 'conf_low', 'conf_high']])}")

    return score_panels(result, draw)


def agreement(result: Result) -> Effects:
    table = result["estimates"]
    notes = [*model_notes(result, [result.options["age"]]), "n counts people."]
    rows, interval = table[["score"]].assign(n=table["people"]), interval_of(table, "icc")
    return Effects.of(result, rows, "Replicates", interval, "Intraclass correlation", notes=notes)


EFFECTS = {"agreement": agreement}
FIGURES = {"replicates": replicates}
