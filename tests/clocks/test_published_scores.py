"""Real betas against the scores of the DunedinPACE package and of other published work."""

import io
import runpy

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge import InputError, r_style

SCORED = [
    "example",
    "complete",
    "scattered_gaps",
    "background_gaps_in_two_samples",
    "background_absent",
    "scoring_absent",
    "two_decimals",
    "one_poor_sample",
    "epicv2",
    "one_sample",
    "epicv2_no_replicates",
    "epicv2_with_controls",
    "epicv2_suffixes_cut",
    "samples_in_rows",
    "percent",
    "m_values",
]
SCALES = {"percent": "percent", "m_values": "m"}
REFUSED = {
    "repeated_sample_name": "sample name '7786915023_R02C02' is repeated",
    "scoring_probes_only": "needs the background",
    "scoring_probes_blank": "too few scoring probes observed",
    "percent": "--scale percent",
    "m_values": "--scale m",
}


@pytest.fixture(scope="module")
def cases(reference_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    with np.errstate(divide="ignore"):
        made = runpy.run_path(str(reference_data.parent / "tools" / "dunedin_cases.py"))["cases"]()
    assert made.keys() == {*SCORED, *REFUSED}
    for name, betas in made.items():
        betas.to_csv(folder / f"{name}.csv", index_label=betas.index.name or "probe")
    return folder


@pytest.fixture(scope="module")
def expected(reference_data):
    table = pd.read_csv(reference_data / "dunedinpace" / "expected.csv")
    return {case: rows.set_index("sample")["score"] for case, rows in table.groupby("case")}


def assert_scores(table, expected):
    assert table["sample"].tolist() == expected.index.tolist()
    np.testing.assert_allclose(table["score"], expected, rtol=0, atol=1e-10)
    assert (table["status"] == "ok").tolist() == expected.notna().tolist()


@pytest.mark.parametrize("as_published", [False, True])
@pytest.mark.parametrize("case", SCORED)
def test_dunedinpace_equals_its_package(case, cases, expected, dunedinpace, engine, as_published):
    path, scale = cases / f"{case}.csv", SCALES.get(case, "beta")
    options = {"scale": scale, "engine": engine, "as_published": as_published}
    result = pacebridge.score(path, clock=dunedinpace, **options)
    assert_scores(result.table, expected[case])


@pytest.mark.parametrize("case", REFUSED)
def test_unsound_input_is_refused(case, cases, dunedinpace):
    with pytest.raises(InputError, match=REFUSED[case]):
        pacebridge.score(cases / f"{case}.csv", clock=dunedinpace)


def test_the_added_clock_scores_the_packages_own_example(reference_data, expected, cli):
    folder = reference_data / "dunedinpace"
    added = cli("clocks", "add", "DunedinPACE", "--from", folder / "sysdata.rda")
    assert "Research use only" in added.err
    printed = cli("score", folder / "example_betas.rda", "--clock", "dunedinpace").out
    assert_scores(pd.read_csv(io.StringIO(printed)), expected["example"])

    projected = r_style.PACEProjector(folder / "example_betas.csv.gz")["DunedinPACE"]
    np.testing.assert_allclose(projected[expected["example"].index], expected["example"], 0, 1e-10)
    scoring = (folder / "scoring_probes.txt").read_text().split()
    assert r_style.getRequiredProbes() == {"DunedinPACE": scoring}
    assert len(r_style.getRequiredProbes(backgroundList=True)["DunedinPACE"]) == 20_000


@pytest.fixture(scope="module")
def lolipop(reference_data):
    betas = pd.read_csv(reference_data / "lolipop_betas.csv.gz", index_col=0)
    return betas, pd.read_csv(reference_data / "lolipop_samples.csv", index_col="sample_id")


@pytest.mark.parametrize(("clock", "column"), [("horvath", "Horvath1"), ("hannum", "Hannum")])
def test_classic_clocks_match_published_ages(clock, column, lolipop, engine):
    betas, published = lolipop
    scores = pacebridge.score(betas, clock=clock, engine=engine).table.set_index("sample")["score"]
    np.testing.assert_allclose(scores, published[column][scores.index], rtol=0, atol=0.02)

    absent = pacebridge.load_clock(clock).probes[::20]
    thinned = pacebridge.score(betas.drop(absent), clock=clock, engine=engine)
    assert (thinned.table["status"] == "ok").all()
    assert np.corrcoef(thinned.table["score"], scores)[0, 1] > 0.98
    filled = thinned["probes"].query("absent")
    assert filled["probe"].tolist() == absent.tolist()
    assert set(filled["fill_source"]) == {"clock reference"}


def test_phenoage_matches_where_no_probe_is_missing(lolipop):
    betas, published = lolipop
    scores = pacebridge.score(betas, clock="phenoage").table.query("coverage == 1")
    assert len(scores) > 30
    np.testing.assert_allclose(scores["score"], published["PhenoAge"][scores["sample"]], 0, 0.01)


def test_the_pc_clocks_are_read_from_one_table(reference_data):
    path = reference_data / "pcclocks_weights.csv.gz"
    weights = pd.read_csv(path, index_col=0)
    probes = weights.drop(["Intercept", "Female", "Age"])
    betas = pd.DataFrame({"a": 0.45}, probes.index)
    sheet = pd.DataFrame({"id": ["a"], "age": [60], "sex": ["F"]})
    scores = pacebridge.score(betas, clock=path, samples=sheet).table.set_index("clock")["score"]

    linear = 0.45 * probes.sum() + weights.loc["Intercept"]
    linear += 60 * weights.loc["Age"] + weights.loc["Female"]
    for name, x in linear.items():
        years = x if "Horvath" not in name else 21 * x + 20 if x > 0 else 21 * np.exp(x) - 1
        assert scores[name] == pytest.approx(years, abs=1e-9)
