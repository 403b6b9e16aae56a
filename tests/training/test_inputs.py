import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge import InputError
from pacebridge.io.betas import BetaSource

ROW = np.arange(60)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"pace": 1.0}, {}, "outcome is constant in the training data"),
        ({"pace": ROW == 0}, {}, "outcome is constant in the data without fold"),
        ({"pace": np.nan}, {}, "0 samples have the outcome"),
        (
            {"months": lambda s: 12 * s.age},
            {"covariates": ["age", "months"]},
            "collinear: 'months'",
        ),
        ({"site": "north"}, {"covariates": "site"}, "collinear: 'site' is constant"),
        ({"site": ["a", *["b", "c"] * 29, "b"]}, {"covariates": "site"}, "Merge rare levels"),
        ({"copy": lambda s: s.pace}, {"covariates": "copy"}, "explain the outcome completely"),
        ({}, {"covariates": "pace"}, "cannot also be a covariate"),
        ({}, {"folds": 61}, "60 samples to train on, fewer than the 61 folds"),
        ({}, {"group": "sex"}, "2 groups to train on, fewer than the 3 folds"),
        ({"site": ROW % 5}, {"covariates": "factor(site)", "bag_fraction": 0.1}, "only 6 samples"),
        ({}, {"alpha": 0.5, "lambda_": 50}, "No probe is selected at lambda 50"),
        ({"pace": ROW * 7 % 11}, {"alpha": 1, "id": "sample"}, "none helps to predict 'pace'"),
        ({}, {"covariates": "age", "reference": "agee=65"}, "names 'agee', but the covariates"),
        ({}, {"covariates": "age", "reference": "age=old"}, "needs a number for 'age'"),
        ({}, {"covariates": "sex", "reference": "sex=0.5"}, "name a term: sexmale=0.5"),
        ({}, {"probes": ["cg00000001"]}, "0 probes that pass the filters"),
        ({}, {"min_icc": 0.7}, "give --reliability"),
    ],
)
def test_bad_input_is_refused(train, cohort, engine, columns, options, message):
    with pytest.raises(InputError, match=message):
        train(samples=cohort.samples.assign(**columns), engine=engine, solver="glmnet", **options)


def test_probes_that_never_vary_are_refused(train, cohort, engine):
    with pytest.raises(InputError, match="Every probe is constant in the training data"):
        train(cohort.betas * 0 + 0.3, engine=engine)


def test_samples_are_matched_by_name_and_incomplete_ones_left_out(train, cohort, engine):
    betas, sheet = cohort.betas.copy(), cohort.samples.copy()
    sheet.loc[3, "pace"] = np.nan
    betas.iloc[:20, 5] = np.nan
    betas.iloc[:, 10:26] = np.nan  # so many blank samples must not cost the probes their place
    untouched = betas.copy()
    result = train(betas, sheet.drop(8).iloc[::-1], engine=engine)

    kept = np.setdiff1d(ROW, [3, 5, 8, *range(10, 26)])
    expected = train(cohort.betas.iloc[:, kept], engine=engine)
    pd.testing.assert_frame_equal(result["probes"], expected["probes"], rtol=1e-9)
    assert list(result["fitted"]["sample"]) == list(betas.columns[kept])
    assert {
        "Left out for lack of the outcome, a covariate or the group: 1 of 59 samples.",
        "Left out for too many missing betas: 17 of 58 samples.",
    } <= set(result.notes)
    pd.testing.assert_frame_equal(betas, untouched)


def test_gaps_take_the_mean_and_a_poor_probe_is_left_out(train, cohort, engine):
    betas = cohort.betas.copy()
    betas.iloc[0, :13] = betas.iloc[1, :12] = np.nan
    filled = betas.iloc[1:].fillna(betas.iloc[1].mean())
    result = train(betas, engine=engine)
    pd.testing.assert_frame_equal(result["probes"], train(filled)["probes"], rtol=1e-7)
    assert "Missing betas took their probes' means: 12 of 2,340 betas." in result.notes


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize("outlier", [0, 0.44])
@pytest.mark.parametrize("solver", ["exact", "glmnet"])
def test_the_rounding_of_replicates_is_not_fitted(
    train, cohort, engine, precision, outlier, solver
):
    """Each pair averages 0.06 on paper. glmnet would give the last digit a weight of up to 1e14."""
    betas = cohort.betas.astype(precision).astype(float)
    apart, extra = (ROW % 3 - 1) / 100, outlier * (ROW == 5)
    pair = np.round([0.06 + apart, 0.06 - apart + extra], 2).astype(precision)
    names = ["cg00000001_TC21", "cg00000001_TC22"]
    replicated = pd.concat([betas, pd.DataFrame(pair, names, betas.columns)])
    betas.loc["cg00000001"] = 0.06 + extra / 2
    result = train(replicated, engine=engine, solver=solver)
    on_paper = train(betas, solver=solver)
    for name in ("weights", "cv"):
        pd.testing.assert_frame_equal(result[name], on_paper[name], rtol=1e-6, atol=1e-8)
    assert "Probes that varied mostly by rounding, which was removed: 1." in result.notes


def test_the_callers_array_is_not_modified(train, cohort):
    values = np.ascontiguousarray(cohort.betas.to_numpy().copy())
    train(values, probe_names=cohort.betas.index, sample_names=cohort.betas.columns)
    np.testing.assert_array_equal(values, cohort.betas)


def test_filters_combine_and_apply_while_reading(train, cohort, tmp_path, monkeypatch):
    names = cohort.betas.index
    cohort.betas.set_axis(names + "_TC21").to_csv(tmp_path / "betas.csv")
    (tmp_path / "bare.txt").write_text("\n".join(names[2:30]))
    manifest = pd.DataFrame({"chromosome": 1, "IlmnID": names[:25]})
    reliability = pd.DataFrame({"CpG": names, "ICC": np.where(np.arange(40) == 9, 0.59, 0.6)})
    held, read = [], BetaSource.read
    monkeypatch.setattr(BetaSource, "read", lambda *args: held.append(read(*args)) or held[0])

    result = train(
        tmp_path / "betas.csv",
        probes=[tmp_path / "bare.txt", manifest],
        exclude_probes=list(names[4:6]),
        reliability=reliability,
        min_icc=0.6,
    )
    expected = [names[at] for at in range(2, 25) if at not in (4, 5, 9)]
    assert list(result["probes"]["probe"]) == expected
    assert len(held[0].probes) == len(expected)


def test_probes_can_be_excluded_alone(train, cohort):
    result = train(exclude_probes=cohort.betas.index[:5])
    pd.testing.assert_frame_equal(result["probes"], train(cohort.betas.iloc[5:])["probes"])


def test_reference_values_move_only_the_intercept(train, cohort, engine):
    options = {"covariates": ["age", "I(age^2)", "sex"], "engine": engine, "solver": "glmnet"}
    at_means, given = train(**options), train(reference=["age=65", "sex=male"], **options)
    sheet = cohort.samples
    means = [sheet["age"].mean(), (sheet["age"] ** 2).mean(), sheet["sex"].eq("male").mean()]
    assert list(at_means["covariates"]["reference"]) == pytest.approx(means)
    assert list(given["covariates"]["reference"]) == [65, 65**2, 1]
    pd.testing.assert_frame_equal(at_means.table, given.table)
    expected = given.table["weight"][:4] @ [1, 65, 65**2, 1]
    assert given.summary["intercept"] == pytest.approx(expected)


def test_the_end_of_the_grid_is_noted(train, engine):
    result = train(lambda_min_ratio=0.05, engine=engine)
    assert result.summary["lambda"] == result["cv"]["lambda"].iloc[99]
    assert any("--lambda-min-ratio extends the grid" in note for note in result.notes)


def test_the_command(cli, cohort, train, tmp_path):
    cohort.betas.T.to_csv(tmp_path / "betas.csv")
    cohort.samples.to_csv(tmp_path / "samples.csv", index=False)
    (tmp_path / "skip.txt").write_text("probe\ncg90000001\n")
    flags = ["--outcome", "pace", "--covariates", "age", "--reference", "age=65", "--bags", 3]
    flags += ["--lambda", 0.02, "--exclude-probes", tmp_path / "skip.txt", "-o", tmp_path / "clock"]
    assert cli("train", tmp_path / "betas.csv", tmp_path / "samples.csv", *flags).status == 0

    saved = pacebridge.load(tmp_path / "clock")
    options = {"alpha": 0.5, "lambda_": 0.02, "covariates": "age", "reference": {"age": 65}}
    expected = train(cohort.betas.iloc[1:], **options)
    pd.testing.assert_frame_equal(saved.table, expected.table, rtol=1e-9)
    assert saved.summary["intercept"] == pytest.approx(expected.summary["intercept"])
