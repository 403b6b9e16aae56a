"""With default settings, a clock does its job on real betas and finds nothing in noise."""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge import InputError
from pacebridge.core.named_matrix import NamedMatrix
from pacebridge.numerics.r_random import RRandom
from pacebridge.rbridge.runtime import SCRIPTS


def scores(betas, clock, **options):
    return pacebridge.score(betas, clock=clock, **options).table.set_index("sample")["score"]


def test_half_of_the_brains_predict_the_other_halfs_ages(brain):
    betas, sheet = brain
    clock = pacebridge.train_clock(betas.iloc[:, ::2], sheet, outcome="age")
    predicted = scores(betas, clock)
    np.testing.assert_allclose(predicted[::2], clock["fitted"]["score"], rtol=0, atol=1e-9)
    ages = sheet.set_index("sample")["age"][predicted.index[1::2]]
    assert 1 - np.mean((predicted[1::2] - ages) ** 2) / ages.var(ddof=0) >= 0.95
    assert abs(predicted[1::2][ages < 0].mean()) < 1


@pytest.fixture(scope="module")
def gappy(brain):
    """Rounded, with gaps, a probe too poor to train on, and samples that the sheet lacks."""
    betas = brain[0].iloc[:60, :70].round(2)
    betas = betas.mask(np.random.default_rng(0).random(betas.shape) < 0.03)
    betas.iloc[4, :30] = np.nan
    return betas, brain[1][brain[1]["sample"].isin(betas.columns[:60])]


@pytest.mark.parametrize("normalise", [False, True])
def test_the_training_betas_score_as_they_were_fitted(train, gappy, engine, normalise, tmp_path):
    options = {"outcome": "age", "alpha": 0.5, "solver": "glmnet", "normalise": normalise}
    clock = train(*gappy, engine=engine, **options)
    pacebridge.export_clock(clock, tmp_path / "mine.rda")
    fitted = clock["fitted"].set_index("sample")["score"]
    for source in (clock, clock.save(tmp_path / "mine"), tmp_path / "mine.rda"):
        scored = scores(gappy[0], source, engine=engine, min_coverage=0)[fitted.index]
        np.testing.assert_allclose(scored, fitted, rtol=0, atol=1e-9)
    published = [scores(gappy[0], one, as_published=True) for one in (clock, source)]
    pd.testing.assert_series_equal(*published)


def test_a_raw_clock_is_normalised_only_on_request_and_with_a_caution(
    train, cohort, engine, cli, tmp_path
):
    clock, file = train(), tmp_path / "mine.rda"
    exported = cli("clocks", "export", clock.save(tmp_path / "mine"), "-o", file, "--as-published")
    assert "can ruin its scores" in exported.err
    raw = scores(cohort.betas, file, engine=engine)
    np.testing.assert_allclose(raw, clock["fitted"]["score"], rtol=0, atol=1e-9)
    for source, cautions in ((clock, 1), (file, 1), (train(normalise=True), 0)):
        notes = pacebridge.score(cohort.betas, clock=source, as_published=True, engine=engine).notes
        assert [note.kind for note in notes].count("caution") == cautions


def test_normalising_gives_each_rank_its_mean(train, cohort):
    means = cohort.betas.mean(axis=1)
    by_hand = cohort.betas.rank().map(lambda rank: np.sort(means)[int(rank) - 1])
    clock = train(normalise=True)
    pd.testing.assert_frame_equal(clock.table, train(by_hand).table, rtol=1e-8)
    np.testing.assert_allclose(clock["probes"]["mean"], means)


@pytest.mark.r
@pytest.mark.parametrize("as_published", [False, True])
@pytest.mark.parametrize("normalise", [False, True])
def test_an_exported_study_scores_its_clock_as_we_do(train, gappy, r_code, normalise, as_published):
    clock, betas = train(*gappy, outcome="age", normalise=normalise), gappy[0]
    in_r = r_code(
        """
        for (script in scripts) source(script, local = TRUE, chdir = TRUE)
        summary <- list(intercept = intercept, normalised = normalised)
        study$results <- list(mine = list(tables = list(probes = probes), summary = summary))
        pb_score(betas, trained_clock("mine"), as_published = as_published)$tables$scores$score
        """,
        scripts=[str(SCRIPTS / name) for name in ("project.R", "chain.R", "score.R")],
        probes=clock["probes"],
        intercept=clock.summary["intercept"],
        normalised=clock.summary["normalised"],
        betas=NamedMatrix(betas.to_numpy(), betas.index, betas.columns),
        as_published=as_published,
    )
    ours = scores(betas, clock, as_published=as_published)
    np.testing.assert_allclose(in_r, ours, rtol=0, atol=1e-9)


def test_ridge_finds_its_least_error_beyond_glmnets_grid(train, brain):
    betas, sheet = brain
    ages = sheet.set_index("sample")["age"][betas.columns[1::2]]
    options = {"outcome": "age", "folds": 10}
    extended = train(betas.iloc[:, ::2], sheet, **options)
    plain = train(betas.iloc[:, ::2], sheet, lambda_min_ratio=0.01, **options)
    assert plain["cv"]["mse"].argmin() == len(plain["cv"]) - 1 == 99
    assert 99 < extended["cv"]["mse"].argmin() < len(extended["cv"]) - 5
    np.testing.assert_allclose(np.diff(np.log(extended["cv"]["lambda"])), np.log(0.01) / 99)
    errors = [np.mean((scores(betas.iloc[:, 1::2], one) - ages) ** 2) for one in (extended, plain)]
    assert errors[0] < 0.8 * errors[1]


def test_hold_out_r_squared_pools_the_predictions(train, cohort, engine):
    """Each bag is fitted again on its own, and predicts the samples that it lacks."""
    sheet, options = cohort.samples, {"covariates": "age", "lambda_": 0.1}
    whole, alone = np.full((2, 3, 60), np.nan)
    for bag in range(3):
        out = ~np.isin(np.arange(60), RRandom(bag + 1).sample(60, 30))
        fit = train(cohort.betas.loc[:, ~out], bags=1, bag_fraction=1, **options)
        constant, slope, *weights = fit.table["weight"]
        score = (constant + np.array(weights) @ cohort.betas.to_numpy())[out]
        whole[bag, out] = score + slope * sheet["age"][out]
        alone[bag, out] = score + slope * sheet["age"].mean()
    errors, score_errors = (sheet["pace"] - pd.DataFrame(one).mean() for one in (whole, alone))
    variance = sheet["pace"][errors.notna()].var(ddof=0)
    summary = train(bag_fraction=0.5, reference="age=0", engine=engine, **options).summary
    assert summary["holdout_r_squared"] == pytest.approx(1 - (errors**2).mean() / variance)
    assert summary["holdout_r_squared_score"] == pytest.approx(
        1 - score_errors.var(ddof=0) / variance
    )


@pytest.mark.parametrize("replicates", [1, 2])
def test_a_random_outcome_is_not_predicted(brain, replicates):
    found = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        people = np.arange(40).repeat(replicates)
        betas = brain[0].iloc[:100, people].set_axis(range(len(people)), axis=1).add_prefix("s")
        betas = (betas + random.normal(0, 0.005, betas.shape)).clip(0, 1)
        sheet = pd.DataFrame({"name": betas.columns, "id": people})
        sheet["y"] = random.normal(size=40)[people]
        try:
            clock = pacebridge.train_clock(betas, sheet, outcome="y", alpha=0)
        except InputError:  # no probe helps
            found.append(0)
        else:
            found.append(clock.summary["holdout_r_squared_score"])
    assert np.mean(found) < 0.05


def test_people_and_groups_both_stay_together(train, cohort, engine):
    """People are pairs of rows. The first two share a family; the last row has no ID."""
    row = np.arange(60)
    sheet = cohort.samples.drop(columns="id").assign(
        ID=np.where(row < 58, row // 2, np.nan),
        family=np.where(row == 2, 1, row),
        by_hand=np.where(row < 58, np.maximum(row // 2, 1), row),
    )
    options = {"engine": engine, "solver": "glmnet"}
    found = train(samples=sheet, group="family", **options)
    assert (found.summary["n"], found.summary["groups"]) == (60, 30)
    for expected in (
        train(samples=sheet.drop(columns="ID"), group="by_hand", **options),
        train(samples=sheet, id="by_hand", **options),
    ):
        pd.testing.assert_frame_equal(found.table, expected.table)
    published = train(samples=sheet, as_published=True, **options)
    assert published.summary["groups"] == 60
    assert any("--id keeps them together" in note for note in published.notes)
    assert train(samples=sheet, as_published=True, id="ID", **options).summary["groups"] == 31


def test_real_replicates_stay_together_though_no_id_names_them(train, reference_data, engine):
    betas = pd.read_csv(reference_data / "lolipop_betas.csv.gz", index_col=0, nrows=100)
    sheet = pd.read_csv(reference_data / "lolipop_samples.csv")
    sheet["pace"] = np.random.default_rng(1).normal(size=36)[pd.factorize(sheet["subject"])[0]]
    options = {"engine": engine, "solver": "glmnet", "lambda_": 1, "bags": 20}
    found = train(betas, sheet, **options)
    pd.testing.assert_frame_equal(found.table, train(betas, sheet, id="subject", **options).table)
    assert found.summary["holdout_r_squared_score"] < 0.1
    assert any("same outcome" in note for note in found.notes)


@pytest.mark.parametrize(
    ("counts", "options", "groups"),
    [
        ([2] * 30, {}, 30),
        ([6] * 10, {}, 10),
        ([30, 2, *[1] * 28], {}, 59),  # a floor, and one pair
        ([56, 4], {}, 60),
        ([12] * 5, {}, 60),
        ([2] * 30, {"id": "sample"}, 60),
        ([2] * 30, {"as_published": True}, 60),
    ],
)
def test_only_small_ties_of_an_outcome_are_groups(train, cohort, engine, counts, options, groups):
    sheet = cohort.samples.sort_values("pace").assign(pace=np.repeat(range(len(counts)), counts))
    clock = train(samples=sheet, engine=engine, solver="glmnet", lambda_=1, **options)
    assert clock.summary["groups"] == groups


def test_as_published_the_bags_are_fitted_even_at_the_first_lambda(train, cohort, engine):
    sheet = cohort.samples.assign(pace=np.random.default_rng(0).normal(size=60))
    options = {"samples": sheet, "alpha": 0.5, "bags": 10, "engine": engine}
    clock = train(as_published=True, **options)
    assert clock.summary["lambda"] == clock["cv"]["lambda"][0]
    assert clock.summary["selected"] > 0
    with pytest.raises(InputError, match="none helps"):
        train(**options)


@pytest.mark.parametrize("name", ["age", "Age (years)", "age_at_visit"])
def test_a_code_is_no_age(train, cohort, name):
    sheet = cohort.samples.rename(columns={"age": name})
    sheet.loc[7, name] = -999
    for options in ({"outcome": name}, {"covariates": [name]}):
        with pytest.raises(InputError, match=r"-999.*--missing-value"):
            train(samples=sheet, **options)
    assert train(samples=sheet, outcome=name, missing_value="-999").summary["n"] == 59


def test_the_outcome_is_no_probe_among_names_of_any_kind(train, cohort):
    betas = cohort.betas.rename(index=lambda probe: f"site{probe[2:]}")
    sheet = cohort.samples.assign(pace=cohort.samples["pace"] / 3)
    wide = betas.T.assign(Pace=sheet["pace"].to_numpy())
    clock = train(wide.T, sheet)
    pd.testing.assert_frame_equal(clock.table, train(betas, sheet).table)
