import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013

import pacebridge
from pacebridge import InputError
from tests.recorded import FIXTURES

LIFESPAN = [FIXTURES / "epm-clocks/lifespan" / name for name in ("betas.csv", "samples.csv")]


def test_a_clock_that_is_the_pacemaker_before_its_transform(engine):
    # With weights in proportion to the rates, the clock's sum is a line in e, which is ln t.
    ages, rates = np.geomspace(2, 80, 16), np.array([0.1, -0.05, 0.02, 0.08])
    probes, names = [f"cg{n:08}" for n in range(4)], list("abcdefghijklmnop")
    betas = pd.DataFrame(0.5 + np.outer(rates, np.log(ages / 20)), probes, names)
    weights = pd.Series(rates / (rates @ rates), probes)
    clock = pacebridge.Clock("exact", weights, -weights.sum() / 2, transform="horvath")
    sheet = pd.DataFrame({"sample": names, "age": ages})
    result = pacebridge.compare_epm_clocks(betas, sheet, age="age", clock=clock, engine=engine)

    assert result["samples"]["untransformed"].tolist() == approx(np.log(ages / 20))
    transformed, untransformed = result.table.itertuples()
    assert (untransformed.r_squared, untransformed.scaled_r_squared) == approx((1, 1))
    assert untransformed.weight_correlation == approx(1)
    assert transformed.r_squared < 0.99
    best = result["trends"].query("best").set_index("measure")["trend"]
    assert best["epigenetic_age"] == best["untransformed"] == "logarithmic"


def test_the_two_sides_are_those_of_score_and_epm(fit):
    samples = pacebridge.compare_epm_clocks(*LIFESPAN, age="age")["samples"]
    assert samples["clock"].unique().tolist() == ["horvath", "hannum"]
    for name, rows in samples.groupby("clock"):
        scores = pacebridge.score(LIFESPAN[0], clock=name).table["score"]
        fitted = fit(*LIFESPAN, site_list=pacebridge.load_clock(name).probes).table
        assert rows["score"].tolist() == approx(scores.tolist())
        assert rows["epigenetic_age"].tolist() == approx(fitted["epigenetic_age"].tolist())


def test_the_command_compares_horvath_and_hannum_by_default(cli):
    finished = cli("epm-clocks", *LIFESPAN, "--age", "age")
    rows = [line.split(",")[:2] for line in finished.out.splitlines()[1:]]
    assert rows == [["horvath", "score"], ["horvath", "untransformed"], ["hannum", "score"]]


@pytest.mark.r
def test_real_blood_in_both_engines(reference_data):
    paths = [reference_data / f"lolipop_{name}" for name in ("betas.csv.gz", "samples.csv")]
    result = pacebridge.compare_epm_clocks(*paths, age="age", verify=True)
    assert result.table.set_index("clock")["r_squared"]["hannum"] > 0.9  # the paper has 0.957
    assert any(note.startswith("horvath: No trend") for note in result.notes)
    best = result["trends"].query("best").set_index(["clock", "measure"])["trend"]
    assert best["hannum"].tolist() == ["linear", "linear"]  # adults only


def test_noise_at_a_clocks_sites_has_no_trend(engine):
    cohort = pacebridge.simulate_epm(40, 2, idle_sites=71)
    blood, noise = pacebridge.load_clock("hannum").fill, cohort.betas[2:]
    noise = noise.sub(noise.mean(axis=1), axis=0).set_axis(blood.index)
    betas = noise.add(blood, axis=0).clip(0, 1)
    found, published = (
        pacebridge.compare_epm_clocks(
            betas, cohort.samples, age="age", clock="hannum", as_published=switch, engine=engine
        )
        for switch in (False, True)
    )
    assert not found["trends"]["best"].any()
    assert any(note.startswith("hannum: No trend") for note in found.notes)
    assert published["trends"]["best"].sum() == 2
    found.plot().draw_without_rendering()


def test_betas_that_a_clock_cannot_score_are_refused(cohort, engine):
    with pytest.raises(InputError, match=r"none of the clocks' probes|No sample can be scored"):
        pacebridge.compare_epm_clocks(cohort.betas, cohort.samples, age="age", engine=engine)
    betas = pd.read_csv(LIFESPAN[0], index_col=0)
    only_hannum = betas.filter(pacebridge.load_clock("hannum").probes, axis=0)
    with pytest.raises(InputError, match="too few samples that horvath can score"):
        pacebridge.compare_epm_clocks(only_hannum, LIFESPAN[1], age="age", engine=engine)
