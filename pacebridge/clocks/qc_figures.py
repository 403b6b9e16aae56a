"""Figures of `qc`."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pacebridge.clocks.qc import FEMALE_ABOVE, MALE_BELOW
from pacebridge.clocks.qc_identity import COPIES, METHYLATION, SNPS
from pacebridge.core.result import Result
from pacebridge.figures.style import BLUE, GREY, VERMILION, caption, new_figure


def _points(axes: Axes, x: pd.Series, y: pd.Series, flagged: pd.Series, flag: str) -> None:
    for chosen, colour, marker, label in (
        (~flagged, BLUE, "o", "Not flagged"),
        (flagged, VERMILION, "X", flag),
    ):
        if (chosen := chosen & x.notna() & y.notna()).any():
            size = 18 if marker == "o" else 45
            points = axes.scatter(
                x[chosen], y[chosen], size, colour, marker=marker, alpha=0.7, lw=0, label=label
            )
            points.set_rasterized(len(x) > 2000)


def _flagged(samples: pd.DataFrame, *flags: str) -> pd.Series:
    return samples["flags"].fillna("").map(lambda own: bool(set(own.split("; ")) & set(flags)))


def _legend(figure: Figure) -> Figure:
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=2)
    return figure


def _strips(axes: Axes, rows: dict[str, pd.Series], flagged: pd.Series, flag: str) -> None:
    """A row of points for each series."""
    x = pd.concat(rows.values())
    places = np.repeat(range(len(rows)), [len(row) for row in rows.values()])
    y = pd.Series(places + np.random.default_rng(0).uniform(-0.3, 0.3, len(x)))
    marked = flagged[x.index].reset_index(drop=True)
    _points(axes, x.reset_index(drop=True), y, marked, flag)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set_ylim(len(rows) - 0.5, -0.5)


@caption("Each sample's missing values, and its correlation with the reference and the cohort.")
def quality(result: Result) -> Figure:
    samples, figure = result.table, new_figure(height=3.8)
    flagged = _flagged(
        samples,
        "missing values",
        "unlike the reference",
        "unlike the cohort",
        "too few probes to check",
    )
    above, below = figure.subplots(2, height_ratios=[1, 2])
    _strips(above, {"Missing": samples["missing"]}, flagged, "Flagged for quality")
    above.axvline(result.options["max_missing"], color=GREY, ls=":")
    above.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    above.set(title="Quality", xlabel="Share of the probes")
    rows = {"Reference": samples["r_reference"], "Cohort": samples["r_cohort"]}
    _strips(below, rows, flagged, "Flagged for quality")
    below.set(xlabel="Correlation")
    return _legend(figure)


@caption(
    """Methylation of the X chromosome, by recorded sex. Left of the band is male, and right of it
    female."""
)
def sex(result: Result) -> Figure | None:
    samples = result.table
    if samples["x_methylation"].isna().all():
        return None
    recorded = samples["recorded_sex"].astype("str").fillna("not recorded")
    rows = {str(name).capitalize(): x for name, x in samples["x_methylation"].groupby(recorded)}
    figure = new_figure(height=1.6 + 0.6 * len(rows))
    axes = figure.subplots()
    axes.axvspan(MALE_BELOW, FEMALE_ABOVE, color=GREY, alpha=0.15, lw=0)
    _strips(axes, rows, _flagged(samples, "sex mismatch"), "Sex mismatch")
    axes.set(title="Sex", xlabel="Median beta of X-inactivated probes", ylabel="Recorded sex")
    return _legend(figure)


@caption(
    """Each sample's highest similarity with another sample of its own person, and with anyone
    else's. From the dotted line on, the DNA is the same."""
)
def identity(result: Result) -> Figure | None:
    samples, by = result.table, result.summary["identity_by"]
    rows = {"Own person": samples["own_similarity"], "Anyone else": samples["other_similarity"]}
    if not (rows := {name: row for name, row in rows.items() if row.notna().any()}):
        return None
    figure = new_figure(height=1.6 + 0.6 * len(rows))
    axes = figure.subplots()
    flagged = samples["identity"].isin(["duplicate", "mismatch"])
    _strips(axes, rows, flagged, "Duplicate or mismatch")
    [same] = [rule.same for rule in (SNPS, METHYLATION, COPIES) if rule.name == by]
    axes.axvline(same, color=GREY, ls=":")
    label = "Share of genotypes that agree" if by == SNPS.name else "Similarity of methylation"
    axes.set(title="Identity", xlabel=label)
    return _legend(figure)


FIGURES = {"quality": quality, "sex": sex, "identity": identity}
