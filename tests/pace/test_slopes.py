import pandas as pd
import pytest

import pacebridge
from pacebridge import FitError, InputError
from tests.pace.cohorts import small_panel


@pytest.mark.parametrize(
    ("panel", "message"),
    [
        (small_panel(visits=3), "Too few visits.*--model linear"),
        (small_panel(people=5), "at least 10 people"),
        (small_panel(biomarkers=1), "at least 2 biomarkers"),
        (
            small_panel().assign(value=lambda p: p["value"].where(p["biomarker"] != "b1", 0)),
            "'b1' has only one value",
        ),
        (small_panel().assign(years=lambda p: p["years"] + 40), "from each person's baseline"),
        (small_panel().query("biomarker != 'b1' or years == 0"), "Nobody has 'b1' at two times"),
        (
            pd.concat(
                [small_panel(), small_panel().query("biomarker == 'b2'").assign(biomarker="x")]
            ),
            "'b2' and 'x' are copies",
        ),
        (pd.concat([small_panel()] * 2, ignore_index=True), "repeats an earlier one, value and"),
        (small_panel().drop(columns="value"), "no column 'value'"),
    ],
)
def test_bad_input_gets_a_clear_message(panel, message, engine):
    with pytest.raises(InputError, match=message):
        pacebridge.fit_slopes(panel, engine=engine)


def test_a_biomarker_without_noise_is_a_failed_fit_not_an_estimate():
    panel = small_panel()
    exact = panel["years"] * panel["id"].astype(int) / 100
    with pytest.raises(FitError, match="every value of 'b1'"):
        pacebridge.fit_slopes(
            panel.assign(value=panel["value"].where(panel["biomarker"] != "b1", exact))
        )


def zero_residual_panel():
    """b1 has two visits, at which it varies less than the other biomarkers' curves do."""
    panel = small_panel(60)
    panel = panel.query("biomarker != 'b1' or years < 7")
    return panel.assign(value=panel["value"].mask(panel["biomarker"] == "b1", panel["value"] / 3))


def test_a_residual_variance_of_zero_is_fitted():
    result = pacebridge.fit_slopes(zero_residual_panel(), leave_one_out=True)
    assert result["variances"].set_index("term")["sd"]["b1"] < 1e-5
    assert result.table["std_error"].between(0.01, 1).all()


@pytest.mark.r
def test_nlme_finds_nothing_better_than_a_residual_variance_of_zero():
    pacebridge.fit_slopes(zero_residual_panel(), verify=True)


def test_the_order_of_rows_and_the_number_of_cores_do_not_matter():
    panel = small_panel()
    one = pacebridge.fit_slopes(panel, leave_one_out=True, jobs=1)
    other = pacebridge.fit_slopes(panel.sample(frac=1, random_state=0), leave_one_out=True, jobs=2)
    pd.testing.assert_frame_equal(one.table, other.table, atol=1e-9)
    refits = [r["leave_one_out"].set_index("omitted").sort_index() for r in (one, other)]
    pd.testing.assert_frame_equal(*refits, atol=1e-9)


def test_leaving_one_out_equals_fitting_without_it():
    panel = small_panel().query("id != '1' or biomarker == 'b0'")
    result = pacebridge.fit_slopes(panel, leave_one_out=True)
    without = pacebridge.fit_slopes(panel.query("biomarker != 'b0'")).table
    both = result.table.merge(without, on="id")
    row = result["leave_one_out"].set_index("omitted").loc["b0"]
    assert row["n"] == 39
    assert row["correlation"] == pytest.approx(both["slope_x"].corr(both["slope_y"]), abs=1e-7)


@pytest.mark.r
def test_a_large_cohort_is_verified_by_an_evaluation_that_says_so():
    result = pacebridge.fit_slopes(pacebridge.simulate_biomarkers(500).panel, verify=True)
    status = result["parity"].set_index("quantity")["status"]
    assert status["participants.slope"] == "agrees"
    assert status["variances.sd"] == "not checked"
    assert "not an independent fit" in result.notes[-1]


@pytest.mark.r
def test_r_catches_a_singular_fit_that_stopped_short(monkeypatch):
    monkeypatch.setattr("pacebridge.numerics.mixed.growth.fit_growth._DECREMENT", 5.0)
    monkeypatch.setattr("pacebridge.numerics.mixed.growth.fit_growth._SINGULAR", 1.0)
    with pytest.raises(pacebridge.ParityError, match=r"participants\.slope"):
        pacebridge.fit_slopes(small_panel(), model="linear", verify=True)
