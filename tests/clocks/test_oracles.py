"""Each clock of the catalogue against another package's recorded scores."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import pacebridge
from pacebridge import load_clock
from pacebridge.clocks.published import BUNDLED, PUBLISHED

check = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[2] / "tools/check_catalogue.py"))
)


def as_printed(weight):
    """The authors give GrimAge's proteins ten digits. The table is up to 2e-9 from those, as in
    43791.1814300008, and has as much in place of each zero: near 1e6, that is a few last bits."""
    printed = float(f"{weight:.10g}") if abs(weight) > 1e-8 else 0.0
    assert abs(weight - printed) < 2e-7
    return printed


@pytest.fixture(scope="module")
def at_hand(reference_data):
    """The bundled clocks, and the others from nameless tables, which must be recognised."""
    files = ("clock_weights.csv.gz", "grimage_weights_tests_only.csv.gz")
    tables = [pd.read_csv(reference_data / "catalogue" / file) for file in files]
    terms = pd.concat(tables, ignore_index=True)
    names = check.our_names(terms["clock"].unique())
    large = [key for key, name in names.items() if PUBLISHED[name].about.highest > 1000]
    proteins = terms["clock"].isin(large) & terms["clock"].str.startswith("DNAm")
    terms.loc[proteins, "weight"] = terms["weight"][proteins].map(as_printed).to_numpy()
    assert len(names) == terms["clock"].nunique()
    clocks = {name: load_clock(name) for name in BUNDLED}
    for key, rows in terms.groupby("clock"):
        if (name := names[key]) not in clocks:
            clocks[name] = load_clock(rows[["term", "weight"]], name)
            assert clocks[name].about.published == name
    return clocks


def test_each_clock_equals_methylcipher(reference_data, at_hand):
    measured = check.against_methylcipher(check.beside_methylcipher(reference_data, at_hand))
    assert measured.keys() == at_hand.keys()
    for name, (_, _, difference) in measured.items():
        # The bundled copies of McCartney's weights are rounded, by up to 5e-8 each.
        rounded = name in BUNDLED and name.endswith("mccartney")
        assert difference < (1e-7 if rounded else 1e-8), name


@pytest.mark.r
def test_both_engines_score_them_all(reference_data, at_hand):
    folder = reference_data / "catalogue"
    sheet = {"samples": folder / "panel_simulated_samples.csv.gz", "sex": "female"}
    betas = folder / "panel_simulated_betas.csv.gz"
    result = pacebridge.score(betas, clock=list(at_hand.values()), verify=True, **sheet)
    assert set(result["parity"]["status"]) == {"agrees"}
    assert set(result["clocks"]["scored"]) == {8}


def test_the_pinned_pc_clocks_equal_pyaging(reference_data):
    added = pacebridge.add_clocks("all", reference_data / "catalogue" / "PC-clocks.rda")
    measured = check.against_pyaging(reference_data, {clock.name: clock for clock in added})
    assert [one.difference < 1e-3 for one in measured.values()] == [True] * 5


@pytest.mark.parametrize("cohort", ["lolipop", "gse286313"])
def test_sound_adult_blood_is_ok(cohort, reference_data, at_hand):
    clocks = [one for one in at_hand.values() if not one.standardises]
    table = pacebridge.score(reference_data / check.COHORTS[cohort], clock=clocks).table
    assert set(table.query("coverage > 0.99").dropna(subset="score")["status"]) == {"ok"}


def test_other_tissues_keep_their_scores_and_are_methylation(reference_data):
    brain = reference_data / "catalogue" / "MethylationDataExample55.rda"
    newborn = reference_data / check.COHORTS["gestational_27k"]
    for betas, fitting in ((brain, "horvath"), (newborn, "knight")):
        table = pacebridge.score(betas, clock=[fitting, "phenoage"]).table.set_index("clock")
        assert table["score"].notna().all()
        assert set(table["status"][fitting]) == {"ok"}
        assert set(table["status"]["phenoage"]) - {"ok"} == {"outside the plausible range"}


def test_the_manual_lists_the_catalogue_as_it_is():
    page = check.PAGE.read_text("utf-8")
    for name in PUBLISHED:
        assert f"| {' | '.join(check.described(name))} |" in page, "run tools/check_catalogue.py"
