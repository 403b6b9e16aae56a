"""Real brains from GSE74193, among which some arrays are replaced by simulated failures."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013

import pacebridge
from pacebridge.clocks.failed_arrays import FirstProbes

BETAS = pd.read_csv(pacebridge.dataset("gse74193_betas"), index_col=0)
SHEET = pd.read_csv(pacebridge.dataset("gse74193_samples"))
AGES = SHEET.set_index("sample")["age"]
ADULTS = BETAS[AGES.index[AGES > 18][::10]]
FAILURES = {
    "zeros": lambda _: 0.0,
    "noise": lambda betas: np.random.default_rng(1).random(len(betas)),
    "a shuffle": lambda betas: np.random.default_rng(1).permutation(betas),
    "a failed conversion": lambda betas: 0.8 + 0.15 * betas,
    "betas read as M-values": lambda betas: 1 / (1 + 2**-betas),
}


def fit(betas, **options):
    return pacebridge.fit_epm(betas, SHEET, age="age", permutations=0, **options)


def with_failed(failure):
    name = ADULTS.columns[3]
    return ADULTS.assign(**{name: failure(ADULTS[name].to_numpy())})


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failed_array_changes_no_more_than_a_blank_one(failure, engine):
    found = fit(with_failed(FAILURES[failure]), sites=100, engine=engine)
    blank = fit(with_failed(lambda _: np.nan), sites=100, engine=engine)
    pd.testing.assert_frame_equal(found["sites"], blank["sites"])
    pd.testing.assert_frame_equal(found.table, blank.table)
    assert any("unlike methylation data" in note for note in found.notes)


@pytest.mark.parametrize("select", ["pearson", "covariance", "variance"])
def test_a_few_adults_among_foetuses_are_sound(select, engine):
    betas = BETAS[[*AGES.index[AGES < 0], *ADULTS.columns[:5]]]
    assert fit(betas, sites=200, select=select, engine=engine).summary["n_samples"] == 70


@pytest.mark.parametrize("alone", ["foetus", "adult"])
def test_a_lone_sample_is_sound_at_the_sites_that_set_it_apart(alone, engine):
    foetuses, adults = AGES.index[AGES < 0], AGES.index[AGES > 18][::4]
    one, rest = (foetuses, adults) if alone == "foetus" else (adults, foetuses)
    sites = list(BETAS.var(axis=1).nlargest(200).index)
    found = fit(BETAS[[one[0], *rest]], site_list=sites, engine=engine)
    assert found.summary["n_samples"] == len(rest) + 1


def test_a_compressed_array_is_found_among_many_probes(engine, reference_data):
    betas = pd.read_csv(reference_data / "lolipop_betas.csv.gz", index_col=0)
    betas.iloc[:, 3] = 0.3 + 0.4 * betas.iloc[:, 3]
    options = {"age": "age", "sites": 100, "permutations": 0, "engine": engine}
    found = pacebridge.fit_epm(betas, reference_data / "lolipop_samples.csv", **options)
    assert found.table["coverage"].eq(0).tolist() == [at == 3 for at in range(72)]


@pytest.mark.parametrize("failure", ["zeros", "noise", "betas read as M-values"])
def test_a_failed_array_gets_no_predicted_age(failure, engine):
    options = {"model": fit(ADULTS, sites=300), "engine": engine}
    betas, expected = with_failed(FAILURES[failure]), options["model"].table["epigenetic_age"]
    ages = pacebridge.predict_epm(betas, **options).table["epigenetic_age"]
    assert ages.tolist() == approx(expected.mask(expected.index == 3).tolist(), nan_ok=True)
    published = pacebridge.predict_epm(betas, as_published=True, **options)
    assert published.table["epigenetic_age"].notna().all()


@pytest.mark.parametrize("failure", FAILURES)
def test_no_clock_is_trained_on_one(failure):
    betas, name = with_failed(FAILURES[failure]), ADULTS.columns[3]
    options = {"outcome": "age", "bags": 2}
    with pytest.raises(pacebridge.InputError, match=f"would spoil the clock: '{name}'"):
        pacebridge.train_clock(betas, SHEET, **options)
    assert len(pacebridge.train_clock(betas, SHEET[SHEET["sample"] != name], **options).table)


@pytest.mark.parametrize("step", [1, -1])
def test_the_first_probes_are_gathered_from_tiles_in_any_order(step):
    betas, first = ADULTS.sort_index()[::step], FirstProbes(ADULTS.shape[1])
    for left in range(0, betas.shape[1], 20):
        for top in range(0, len(betas), 30):
            tile = betas.iloc[top : top + 30, left : left + 20]
            first.offer(tile.index, left, tile.to_numpy())
    np.testing.assert_array_equal(first.betas(), ADULTS.sort_index()[:1000])
