"""What must never change a score."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyreadr
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from pacebridge import Clock, score
from pacebridge.clocks import cohort_blocks
from pacebridge.numerics.quantile_normalisation import count_below, count_below_own
from pacebridge.numerics.r_mean import exact_sums, mean_of_sums, r_mean
from pacebridge.rbridge.runtime import SCRIPTS

COHORTS = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 10_000),
        "samples": st.sampled_from([1, 2, 5, 6, 11, 30]),
        "digits": st.sampled_from([1, 2, 3, 15]),
        "gaps": st.sampled_from([0, 0.03, 0.15]),
        "replicates": st.booleans(),
    }
)


def assert_same(ours, theirs):
    for name in theirs.tables:
        assert_frame_equal(ours[name], theirs[name], check_exact=True)


@pytest.mark.r
@given(
    COHORTS,
    st.sampled_from([None, "cohort", "per_sample"]),
    st.sampled_from([None, 0, 0.7]),
    st.booleans(),
)
def test_the_engines_agree(clocks, simulate, shape, impute, min_coverage, as_published):
    options = {"impute": impute, "min_coverage": min_coverage, "as_published": as_published}
    trained = replace(clocks[1], name="trained", rules="trained", fill=clocks[1].background)
    raw = replace(trained, name="raw", rules="trained", background=pd.Series(dtype=float))
    every = [*clocks, trained, raw]
    result = score(simulate(**shape), clock=every, normalised=True, verify=True, **options)
    assert set(result["parity"]["status"]) == {"agrees"}
    numbered = result.table["status"].isin(["ok", "much of the weight was filled"])
    assert (result.table["score"].notna() == numbered).all()


@settings(max_examples=15)
@given(COHORTS, st.integers(0, 100))
def test_order_changes_no_bit(clocks, simulate, shape, seed):
    betas = simulate(**shape)
    shuffled = betas.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    first, second = (
        score(data, clock=clocks)["by_sample"].set_index("sample").loc[betas.columns]
        for data in (betas, shuffled)
    )
    assert_frame_equal(first, second, check_exact=True)


@settings(max_examples=5)
@given(COHORTS)
def test_the_format_changes_no_bit(clocks, simulate, tmp_path, shape):
    betas = simulate(**shape)
    betas.to_csv(tmp_path / "plain.csv")
    betas.to_csv(tmp_path / "european.csv", sep=";", decimal=",", na_rep="NA")
    betas.T.to_csv(tmp_path / "turned.tsv.gz", sep="\t", index_label="sample")
    betas.to_parquet(tmp_path / "columns.parquet")
    pyreadr.write_rds(tmp_path / "frame.rds", betas.reset_index())
    expected = score(betas, clock=clocks)
    for source in (*tmp_path.glob("*.*"), betas.T, pl.from_pandas(betas.reset_index())):
        assert_same(score(source, clock=clocks), expected)


@settings(max_examples=10)
@given(COHORTS)
def test_per_sample_scores_ignore_the_other_samples(clocks, simulate, shape):
    betas = simulate(**shape | {"gaps": 0.03})
    options = {"clock": clocks, "impute": "per_sample", "min_coverage": 0.5}
    together, alone = (score(data, **options) for data in (betas, betas.iloc[:, -1:]))
    assert together["by_sample"].iloc[-1].tolist() == alone["by_sample"].iloc[0].tolist()


def test_the_callers_matrix_is_left_alone(clocks, simulate):
    betas = simulate(replicates=True)
    for values in (np.ascontiguousarray(betas).copy(), np.asfortranarray(betas).copy("F")):
        score(values, probe_names=betas.index, clock=clocks, normalised=True)
        np.testing.assert_array_equal(values, betas)


@pytest.fixture
def files(simulate, tmp_path):
    """One cohort in three files, which differ in their probes, and the same as one frame."""
    parts = [simulate(seed, 23, replicates=True).add_prefix(f"file{seed}") for seed in range(3)]
    for number, part in enumerate(parts):
        part.to_csv(tmp_path / f"{number}.csv")
    return sorted(tmp_path.glob("*.csv")), pd.concat(parts, axis=1)


def test_blocks_files_and_threads_change_no_bit(clocks, files, monkeypatch):
    paths, whole = files
    expected = score(whole, clock=clocks, normalised=True, jobs=1)
    assert "cohort mean" in set(expected["probes"]["fill_source"])
    monkeypatch.setattr(cohort_blocks, "BLOCK_VALUES", 4 * 60)
    assert_same(score(paths, clock=clocks, normalised=True, jobs=3), expected)
    assert_same(score(whole, clock=clocks, normalised=True, jobs=1), expected)


def test_a_dask_cluster_gives_the_serial_result(clocks, files, monkeypatch):
    from distributed import LocalCluster

    paths, whole = files
    expected = score(whole, clock=clocks, jobs=1)
    monkeypatch.setattr(cohort_blocks, "BLOCK_VALUES", 10 * 60)
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        assert_same(score(paths, clock=clocks, scheduler=cluster.scheduler_address), expected)
        assert cluster.scheduler.n_tasks >= len(paths) + 7  # the files, then the blocks


@pytest.mark.r
@pytest.mark.parametrize("samples", [2, 3, 6, 37])
@pytest.mark.parametrize("digits", [2, 17])
def test_means_are_rs_to_the_last_bit(samples, digits, r_code):
    random = np.random.default_rng(samples)
    values = random.beta(0.7, 0.7, (400, samples)).round(digits)
    values[:, 1:][random.random((400, samples - 1)) < 0.1] = np.nan
    in_r = r_code("apply(x, 1, mean, na.rm = TRUE)", x=values)
    np.testing.assert_array_equal(r_mean(values, axis=1), in_r)
    in_blocks = sum(exact_sums(block, 1) for block in np.array_split(values[:, ::-1], 2, axis=1))
    np.testing.assert_array_equal(mean_of_sums(in_blocks, (~np.isnan(values)).sum(1)), in_r)


def test_long_means_are_the_exact_ones_rounded_twice():
    """Here R's own last bit can depend on the order, so exact arithmetic is the judge."""
    values = np.random.default_rng(0).beta(0.7, 0.7, (3000, 20)).round(3)
    for column, mean in zip(values.T, r_mean(values, axis=0), strict=True):
        step = Fraction(np.spacing(mean)) / 2**11
        exact = sum(map(Fraction, column)) / len(column)
        assert mean == float(round(exact / step) * step)


@pytest.mark.r
@pytest.mark.parametrize(("samples", "digits"), [(2, 17), (6, 1), (37, 2), (2000, 3)])
def test_the_engines_means_share_every_bit(samples, digits, r_code):
    values = np.random.default_rng(0).normal(0.5, 0.2, (1000, samples)).round(digits)
    values[::2] /= 64
    values[::3, 0], values[1] = np.nan, 0
    code = "source(script, local = TRUE); exact_means(x)"
    in_r = r_code(code, script=str(SCRIPTS / "probes.R"), x=values)
    np.testing.assert_array_equal(r_mean(values, axis=1), in_r)


@pytest.mark.r
def test_a_tie_with_a_mean_that_depends_on_order_does_not_part_the_engines():
    """On x86, R's mean() of these values changes in its last bit when they are sorted."""
    values = np.random.default_rng(0).beta(0.7, 0.7, (289, 1000)).round(3)[-1]
    mean = float(sum(map(Fraction, values)) / 1000)
    rows = [np.append(values, np.nan), np.full(1001, mean)]
    betas = pd.DataFrame(rows, ["cg00000001", "cg00000002"])
    target = pd.Series([0.2, 0.6], betas.index)
    clock = Clock("tie", pd.Series({"cg00000002": 1.0}), rules="dunedinpace", background=target)
    result = score(betas, clock=clock, min_coverage=0.5, verify=True)
    assert result.table["score"].iloc[-1] == pytest.approx(0.4)


@given(st.integers(0, 1000), st.sampled_from([0, 1, 3, 30]), st.sampled_from("CF"))
def test_counts_tell_apart_what_singles_cannot(seed, twins, order):
    random = np.random.default_rng(seed)
    samples = np.asarray(random.random((6, 100)), order=order)
    near = samples[1:, :twins]
    samples[1:, 50 : 50 + twins] = near + random.integers(-1, 2, near.shape) * np.spacing(near)
    values = samples[:, :40].copy()
    samples[random.random(samples.shape) < 0.1] = np.nan
    differences = values[:, :, None] - samples[:, None, :]
    expected = (differences > 0).sum(axis=2) + (differences == 0).sum(axis=2) / 2
    own = values == samples[:, :40]
    np.testing.assert_array_equal(count_below_own(values, samples, own), expected)
    np.testing.assert_array_equal(count_below(values, samples), expected)
