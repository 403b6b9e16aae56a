"""What a trial gains as it grows."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

from pacebridge.core.result import Result
from pacebridge.figures.print_table import capitalised
from pacebridge.figures.style import COLOURS, INCH, PAGE, caption, colour, literal, new_figure
from pacebridge.validation.power import planned_trial

_DASHES = ("-", "--", ":")
_MOST = len(_DASHES) * len(COLOURS)


@caption("""The power, or the least detectable effect, against the number of people randomised. The
    points are the designs.""")
def curves(result: Result) -> Figure:
    options, designs = result.options, result.table
    finds_effect = not (options["effect"] or options["difference"])
    held = "power" if finds_effect else "effect" if options["effect"] else "difference"
    shown = "effect" if finds_effect else "power"
    lines = list(designs.groupby(["score", designs[held].round(9)], sort=False))
    scores = result["scores"].set_index("score")
    sizes = np.geomspace(designs["people"].min() / 3, designs["people"].max() * 2.5, 80)

    figure = new_figure(PAGE / INCH, 3.6)
    axes = figure.subplots()
    for at, (_, rows) in enumerate(lines[:_MOST]):
        first = rows.iloc[0]
        spread = scores.loc[first["score"]].to_dict()
        trial = planned_trial(spread["residual_sd"], int(spread["covariates"]), options)
        controls = np.unique((sizes / (1 + trial.allocation)).round()).astype(int).tolist()
        arms = list(filter(trial.can_analyse, map(trial.with_controls, controls)))
        heights = [
            trial.least_effect(first["power"], one)
            if finds_effect
            else trial.power(first["effect"], one)
            for one in arms
        ]
        value = f"{100 * first[held]:.3g}%" if finds_effect else f"{first[held]:.3g}"
        label = f"{held} {value}" + " SD" * (held == "effect")
        label = f"{literal(first['score'])}, {label}" if options["scores"] else capitalised(label)
        dashes = _DASHES[at // len(COLOURS)]
        axes.plot(list(map(sum, arms)), heights, dashes, color=colour(at), label=label)
        axes.plot(rows["people"], rows[shown], "o", color=colour(at), markersize=5, clip_on=False)

    axes.set(xscale="log", xlabel="People randomised, in both arms")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if sizes[-1] < 300 * sizes[0] else (1,)))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    if finds_effect:
        axes.set(ylabel="Least detectable effect (baseline SDs)", ylim=(0, None))
    else:
        axes.set(ylabel="Power", ylim=(0, 1.02))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(linewidth=0.4, alpha=0.5)
    title = f"The first {_MOST} of {len(lines)}" if len(lines) > _MOST else None
    figure.legend(loc="outside right upper", title=title)
    return figure


FIGURES = {"curves": curves}
