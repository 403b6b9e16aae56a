import io
from dataclasses import replace

import numpy as np
import pandas as pd

from pacebridge import estimate_cells, score
from pacebridge.clocks.published import About
from pacebridge.report.drawing import draw_all
from tests.recorded import FIXTURES


def test_score_figures_show_every_sample_and_the_correlations(clocks, simulate):
    betas = simulate(gaps=0.15)
    sheet = pd.DataFrame({"id": betas.columns, "age": np.arange(12) ** 2})
    result = score(betas, clock=clocks, samples=sheet)
    points = result.plot().axes[0].collections[:-1]
    assert sum(len(group.get_offsets()) for group in points) == len(result.table)
    figure = result.plot("correlations")
    figure.savefig(io.BytesIO())
    expected = result["by_sample"][[f"{clock.name}_residual" for clock in clocks]].corr()
    np.testing.assert_allclose(figure.axes[1].images[0].get_array(), expected)


def test_each_clock_is_drawn_against_age_with_its_doubtful_scores_marked(clocks, simulate):
    betas = simulate(gaps=0)
    sheet = pd.DataFrame({"id": betas.columns, "age": np.arange(12) + 40})
    middle = score(betas, clock=clocks[0]).table["score"].median()
    bounded = replace(clocks[0], about=About(unit="years", highest=middle))
    first, second = score(betas, clock=[bounded, clocks[1]], samples=sheet).plot("age").axes
    assert [len(points.get_offsets()) for points in first.collections] == [6, 6]
    assert (len(first.lines), len(second.lines)) == (2, 1)


def test_one_clock_has_no_correlations(clocks, simulate):
    assert [drawn.name for drawn in draw_all(score(simulate(), clock=clocks[0]))] == ["coverage"]


def test_the_cells_figure_names_each_type():
    folder = FIXTURES / "cells"
    axes = estimate_cells(folder / "betas.csv", reference=folder / "reference.csv").plot().axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["B cell", "CD4T", "NK", "Neu"]
