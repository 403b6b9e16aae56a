import numpy as np
import pytest

import pacebridge
from pacebridge.engines import run_stage
from pacebridge.report.drawing import draw_all
from tests.recorded import load_case


@pytest.mark.parametrize(
    ("case", "names"),
    [
        ("epm/gaps", ["trend", "ratio", "permutations", "sites", "cross_validation"]),
        ("epm/repeats", ["trend", "ratio", "permutations", "sites", "cross_validation"]),
        ("epm/noise", ["trend", "permutations", "sites"]),
        ("epm-predict/gaps", ["ages"]),
        ("epm-clocks/lifespan", ["trends", "weights"]),
    ],
)
def test_a_saved_result_draws_its_figures(case, names, tmp_path):
    result = pacebridge.load(run_stage(*load_case(case)).save(tmp_path / "result"))
    drawn = list(draw_all(result))
    assert [one.name for one in drawn] == names
    for one in drawn:
        one.figure.draw_without_rendering()


def test_the_trend_figure_shows_the_samples_and_the_best_curve(cohort, fit):
    result = fit(cohort.betas, cohort.samples)
    for figure in (result.plot(), pacebridge.plot_epm_fits({"Simulated": result})):
        axes = figure.axes[0]
        ages, fitted = np.asarray(axes.collections[0].get_offsets()).T
        np.testing.assert_array_equal(fitted, result.table["cv_age"])
        on_curve = np.interp(ages, *axes.lines[0].get_data())
        np.testing.assert_allclose(fitted - on_curve, result.table["acceleration"], atol=0.01)
