"""Site selection and cross-validation."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx  # noqa: PT013

import pacebridge
from pacebridge.epm import selection
from pacebridge.io.betas import BetaSource, open_betas


@pytest.fixture
def gappy():
    cohort = pacebridge.simulate_epm(24, 50, idle_sites=30, gaps=0.1)
    return cohort.betas.set_axis([f"cg{n:08}" for n in range(80)]).round(6), cohort.samples


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr("pacebridge.io.betas.source.TILE_VALUES", 170)
    monkeypatch.setattr(selection, "_BLOCK", 7)


@pytest.mark.parametrize("select", ["pearson", "covariance", "variance"])
def test_each_criterion_ranks_as_pandas_does(gappy, fit, select):
    betas, sheet = gappy
    ages = sheet.set_index("sample")["age"]
    scores = {
        "pearson": betas.T.corrwith(ages),
        "covariance": betas.T.apply(ages.cov),
        "variance": betas.T.var(),
    }[select]
    chosen = fit(betas, sheet, select=select, sites=20)["sites"]["probe"]
    assert chosen.tolist() == scores.abs().nlargest(20).index.tolist()


LAYOUTS = {
    "probes in rows": lambda b: [b],
    "probes in columns": lambda b: [b.T],
    "probes reversed": lambda b: [b[::-1]],
    "split by probe": lambda b: [b[:33], b[33:]],
    "split by sample": lambda b: [b.iloc[:, :9], b.iloc[::-1, 9:].T],
}


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_layout_of_the_files_changes_nothing(gappy, fit, tmp_path, layout, suffix):
    betas, sheet = gappy
    paths = []
    for number, part in enumerate(LAYOUTS[layout](betas)):
        paths.append(tmp_path / f"{number}.{suffix}")
        getattr(part.rename_axis("id"), f"to_{suffix}")(paths[-1])
    expected, found = (fit(source, sheet, sites=15, folds=3) for source in (betas, paths))
    for name, table in expected.tables.items():
        assert_frame_equal(found[name], table, rtol=1e-7, atol=1e-9)


def test_a_probe_that_one_file_lacks_is_a_gap_there(gappy, fit):
    betas, sheet = gappy
    files = [betas.iloc[:, :18], betas.iloc[10:, 18:]]
    joined = pd.concat(files, axis=1)
    assert_frame_equal(fit(files, sheet, sites=40)["sites"], fit(joined, sheet, sites=40)["sites"])


def test_equal_sites_go_by_name(cohort, fit, engine):
    best = fit(cohort.betas, cohort.samples)["sites"]["probe"][0]
    copies = cohort.betas.loc[[best] * 3].set_axis(["b", "a", "B"])
    result = fit(pd.concat([cohort.betas, copies]), cohort.samples, sites=3, engine=engine)
    assert result["sites"]["probe"].tolist() == ["B", "a", "b"]


def test_a_site_with_almost_no_data_is_not_selected_for_its_perfect_line(cohort, fit, engine):
    cohort.betas.loc["sparse", cohort.samples["sample"][:3]] = cohort.samples["age"][:3].array / 100
    result = fit(cohort.betas, cohort.samples, engine=engine)
    assert set(result["sites"]["probe"]) == set(cohort.sites["probe"])


@pytest.mark.parametrize("turned", [False, True])
def test_selection_holds_far_less_than_the_matrix(tmp_path, monkeypatch, turned):
    monkeypatch.setattr("pacebridge.io.betas.source.TILE_VALUES", 20_000)
    monkeypatch.setattr("pacebridge.io.betas.text_matrix.WORTH_COMPILING", 0)  # from the first run
    monkeypatch.setattr(selection, "_BLOCK", 500)
    monkeypatch.setattr("pacebridge.clocks.failed_arrays._PROBES", 50)  # as many as are selected
    random = np.random.default_rng(1)
    betas = pd.DataFrame(random.random((2000, 800)).round(2), [f"cg{n:08}" for n in range(2000)])
    path = tmp_path / "betas.csv"
    (betas.T if turned else betas).rename_axis("id").to_csv(path)
    source, ages, everyone = open_betas(path), random.random(800), np.ones((800, 1), dtype=bool)
    selection.select_sites(source, ages, everyone, "pearson", 50, 0.5)  # loads the libraries
    tracemalloc.start()
    selection.select_sites(source, ages, everyone, "pearson", 50, 0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < betas.to_numpy().nbytes / 3


@pytest.mark.parametrize("folds", [None, 30])
def test_all_folds_select_in_one_pass(cohort, fit, monkeypatch, folds):
    calls, chunks = [], BetaSource.chunks
    monkeypatch.setattr(BetaSource, "chunks", lambda self: calls.append(self) or chunks(self))
    fit(cohort.betas, cohort.samples, folds=folds, sites=10)
    assert len(calls) == 1


@pytest.mark.parametrize("as_published", [False, True])
def test_a_held_out_age_is_the_prediction_of_a_model_that_never_saw_the_sample(
    gappy, fit, as_published
):
    betas, sheet = gappy
    samples = fit(betas, sheet, sites=12, folds=3, as_published=as_published).table
    assert samples["fold"].value_counts().to_dict() == {1: 8, 2: 8, 3: 8}
    expected = np.empty(24)
    for _, held_out in samples.groupby("fold"):
        model = fit(betas.drop(columns=held_out["sample"]), sheet, sites=12)
        predicted = pacebridge.predict_epm(betas[held_out["sample"]], model=model).table
        expected[held_out.index] = predicted["epigenetic_age"]
    slope, intercept = (1, 0) if as_published else np.polyfit(samples["age"], expected, 1)
    assert samples["cv_age"].tolist() == approx((expected - intercept) / slope)


def test_every_fold_spans_the_ages(cohort, fit):
    by_age = fit(cohort.betas, cohort.samples).table.sort_values("age")["fold"].to_numpy()
    assert (np.sort(by_age.reshape(6, 5)) == [1, 2, 3, 4, 5]).all()


def test_no_folds_is_obeyed_and_the_test_of_a_signal_stays(cohort, fit, engine):
    without = fit(cohort.betas, cohort.samples, folds=0, engine=engine)
    assert without.summary["trend_of"] == "epigenetic_age"
    assert "cv_age" not in without.table
    usual = fit(cohort.betas, cohort.samples)
    assert without["tests"]["statistic"].iloc[-1] == approx(usual["tests"]["statistic"].iloc[-1])


def test_files_of_epic_and_epicv2_are_one_cohort(engine):
    cohort = pacebridge.simulate_epm(45, 30)
    betas = cohort.betas.set_axis([f"cg{n:08d}" for n in range(30)]).clip(0.02, 0.98)
    older, newer = betas.iloc[:, :30], betas.iloc[:, 30:]
    twice = [(newer + 0.01).add_suffix("_TC21", axis=0), (newer - 0.01).add_suffix("_BC22", axis=0)]
    joined, plain = (
        pacebridge.fit_epm(one, cohort.samples, age="age", sites=10, permutations=0, engine=engine)
        for one in ([older, pd.concat(twice)], betas)
    )
    assert joined["sites"]["probe"].tolist() == plain["sites"]["probe"].tolist()
    ages = plain.table["epigenetic_age"].tolist()
    assert joined.table["epigenetic_age"].tolist() == pytest.approx(ages, abs=1e-8)
