"""The figures of a fitted model."""

from matplotlib.figure import Figure

from pacebridge.core.result import Result
from pacebridge.figures.style import BLUE, COLOURS, GREY, caption, literal, new_figure
from pacebridge.models.fitted import Fit
from pacebridge.models.formula.design import INTERCEPT
from pacebridge.models.formula.syntax import Call, parse, walk

_MOST_TERMS = 40


@caption("Each coefficient with its 95% interval, in its own units. The intercept is left out.")
def coefficients(result: Result) -> Figure | None:
    table = Fit.of(result).public
    table = table[table["term"] != INTERCEPT].dropna(subset="estimate").head(_MOST_TERMS)
    if not len(table):
        return None
    labels = table["level"] + ": " + table["term"] if "level" in table else table["term"]
    figure = new_figure(5 + 0.07 * labels.str.len().max(), 0.9 + 0.28 * len(table))
    axes, lines = figure.subplots(), range(len(table))
    axes.axvline(0, color=GREY, linewidth=0.8, linestyle="--")
    axes.hlines(lines, table["conf_low"], table["conf_high"], color=BLUE)
    axes.plot(table["estimate"], lines, "s", color=BLUE, markersize=5)
    axes.set_yticks(lines, labels.map(literal))
    axes.set(ylim=(len(table) - 0.5, -0.5), xlabel="Coefficient")
    return figure


@caption("Kaplan–Meier curves, with their pointwise confidence intervals.")
def survival(result: Result) -> Figure | None:
    if "survival" not in result.tables or len(result["groups"]) > len(COLOURS):
        return None
    if result["groups"]["group"].str.contains(f"{result.options['id']}=", regex=False).any():
        return None  # the legend would name people
    figure, steps = new_figure(), result["survival"]
    axes = figure.subplots()
    # With delayed entry, as on a scale of age, nobody may have been seen near zero.
    outcome = next(
        n for n in walk(parse(Fit.of(result).call)) if isinstance(n, Call) and n.function == "Surv"
    )
    times = [n for key, n in zip(outcome.keywords, outcome.arguments, strict=True) if key != "type"]
    start = steps["time"].min() if len(times) == 3 else min(steps["time"].min(), 0)
    for colour, (_, group) in zip(COLOURS, result["groups"].iterrows(), strict=False):
        curve = steps[steps["group"] == group["group"]]
        time = [start, *curve["time"]]
        share, low, high = ([1, *curve[name]] for name in ("survival", "conf_low", "conf_high"))
        label = f"{' '.join(group['group'].split())} (n = {group['n']:,})"
        axes.step(time, share, where="post", color=colour, label=literal(label))
        axes.fill_between(time, low, high, step="post", color=colour, alpha=0.15, linewidth=0)
    axes.set(xlabel=literal(times[len(times) == 3].text), ylabel="Share without the event")
    axes.set_ylim(0, 1.02)
    axes.margins(x=0)
    figure.legend(
        loc="outside upper left", ncols=1 + (result["groups"]["group"].str.len().max() < 28)
    )
    return figure


FIGURES = {"coefficients": coefficients, "survival": survival}
