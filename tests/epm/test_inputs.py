"""The stage as users call it: ordinary files, thin data and mistakes."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pacebridge
from pacebridge import InputError
from pacebridge.numerics.pacemaker import fit_pacemaker


@pytest.fixture
def files(cohort, tmp_path):
    cohort.betas.to_csv(tmp_path / "betas.csv")
    cohort.samples.to_csv(tmp_path / "samples.csv", index=False)
    return tmp_path / "betas.csv", tmp_path / "samples.csv"


def test_the_commands_fit_save_and_predict(files, cli, tmp_path):
    model = tmp_path / "model"
    assert cli("epm", *files, "--age", "age", "--sites", 20, "-o", model).status == 0
    assert json.loads((model / "result.json").read_text())["summary"]["n_sites"] == 20
    assert cli("epm-predict", files[0], "--model", model, "-o", tmp_path / "new.csv").status == 0
    fitted, predicted = pd.read_csv(model / "samples.csv"), pd.read_csv(tmp_path / "new.csv")
    assert_frame_equal(predicted, fitted[predicted.columns], rtol=1e-9)


@pytest.mark.r
def test_verify_catches_a_planted_error(files, cli, monkeypatch):
    command = ["epm", *files, "--age", "age", "--permutations", 19, "--verify"]
    assert cli(*command).status == 0

    def slightly_wrong(betas, ages):
        model = fit_pacemaker(betas, ages)
        return replace(model, ages=model.ages + 1e-5)

    monkeypatch.setattr("pacebridge.epm.epm.fit_pacemaker", slightly_wrong)
    finished = cli(*command)
    assert finished.status == 1
    assert "samples.epigenetic_age" in finished.err


def test_a_series_matrix_is_its_own_sample_sheet(cohort, fit, cli, tmp_path):
    def line(name, cells):
        return "\t".join([name, *(f'"{cell}"' for cell in cells)])

    path = tmp_path / "GSE0_series_matrix.txt"
    header = [
        line("!Series_title", ["Simulated"]),
        line("!Sample_geo_accession", cohort.samples["sample"]),
        line("!Sample_characteristics_ch1", [f"age: {age}" for age in cohort.samples["age"]]),
        "!series_matrix_table_begin",
    ]
    table = cohort.betas.rename_axis("ID_REF").to_csv(sep="\t")
    path.write_text("\n".join([*header, table + "!series_matrix_table_end\n"]))
    assert cli("epm", path, path, "--age", "age", "-o", tmp_path / "out.csv").status == 0
    assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), fit(cohort.betas, cohort.samples).table)


def test_samples_join_by_name_and_the_callers_data_stay_as_they_were(cohort, fit):
    before = cohort.betas.copy()
    shuffled = fit(cohort.betas.iloc[:, ::-1], cohort.samples.sample(frac=1, random_state=1))
    expected = fit(cohort.betas, cohort.samples).table
    assert_frame_equal(shuffled.table[::-1].reset_index(drop=True), expected)
    assert_frame_equal(cohort.betas, before)


def test_thin_samples_and_sites_are_left_out_and_counted(cohort, fit, engine):
    betas, listed = cohort.betas.copy(), [*cohort.betas.index[:20], "absent"]
    betas.iloc[2:, 0] = betas.iloc[5, 4:] = np.nan
    betas.iloc[6] = 0.5
    result = fit(betas, cohort.samples, site_list=listed, engine=engine)
    without = fit(betas.iloc[:20, 1:].drop(betas.index[[5, 6]]), cohort.samples, select="variance")

    assert np.isnan(result.table["epigenetic_age"][0])
    assert result.table["coverage"][0] == pytest.approx(2 / 18)
    assert_frame_equal(result.table[1:].reset_index(drop=True), without.table, atol=1e-8)
    assert any(note.startswith("3 of the 21 sites") for note in result.notes)
    assert any(note.startswith("1 of the 30 samples") for note in result.notes)


def test_a_pattern_that_is_not_age_has_no_trend(cohort, fit, engine):
    cohort.betas.iloc[40:] = 0.1 + 0.8 * (cohort.samples["age"].rank().to_numpy() % 2)
    result = fit(cohort.betas, cohort.samples, select="variance", sites=25, engine=engine)
    assert result.summary["best_trend"] is None
    published = fit(cohort.betas, cohort.samples, select="variance", sites=25, as_published=True)
    assert any("follows age only weakly" in note for note in published.notes)


@pytest.mark.parametrize(
    "text",
    [
        "cg00000003\ncg00000001\ncg00000002\n",
        "CpG\r\ncg00000003\r\ncg00000001\r\ncg00000002\r\ncg00000001\r\n",
        "gene,probe\nA,cg00000003\nB,cg00000001\nC,cg00000002",
        '"","x"\n"1","cg00000003"\n"2","cg00000001"\n"3","cg00000002"\n',
    ],
)
def test_a_site_list_as_users_save_it(cohort, fit, tmp_path, text):
    (tmp_path / "sites.txt").write_text(text)
    betas = cohort.betas.set_axis([f"cg{n:08}" for n in range(60)])
    result = fit(betas, cohort.samples, site_list=tmp_path / "sites.txt")
    assert result["sites"]["probe"].tolist() == ["cg00000003", "cg00000001", "cg00000002"]


def islands(betas):
    betas = betas.copy()
    betas.iloc[:30, :15] = betas.iloc[30:, 15:] = np.nan
    return betas


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda b: b * 0 + 0.5, {}, "fewer than 2 usable sites"),
        (lambda b: b, {"site_list": ["cg1", "cg2"]}, "fewer than 2 usable sites"),
        (lambda b: b.rename({"site_02": "site_01"}), {}, "repeats the probe 'site_01'"),
        (islands, {}, "no chosen site in common"),
    ],
)
def test_unusable_betas_are_refused(cohort, fit, engine, change, options, message):
    with pytest.raises(InputError, match=message):
        fit(change(cohort.betas), cohort.samples, engine=engine, **options)


@pytest.mark.parametrize(
    ("columns", "flags", "message"),
    [
        ({"age": 50}, [], "Every sample has the age 50 in column 'age' of samples.csv"),
        ({"age": [1, 2] + [None] * 28}, [], "for only 2 of the matrix's samples"),
        ({"sample": [f"x{n}" for n in range(30)]}, [], "holds even half of the samples' names"),
        ({}, ["--sample", "barcode"], "There is no column 'barcode'"),
        ({}, ["--folds", 31], "30 samples cannot be cross-validated in 31 folds"),
        ({"id": [n % 5 for n in range(30)]}, [], "5 people are too few"),
        ({}, ["--id", "donor"], "There is no column 'donor'"),
        ({"age": [*range(29), 999]}, [], "cannot be an age"),
        ({}, ["--folds", 1], "2 folds or more"),
        ({}, ["--sites", 1], "'sites' cannot be 1"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(cohort, files, cli, columns, flags, message):
    cohort.samples.assign(**columns).to_csv(files[1], index=False)
    output = files[0].parent / "out"
    finished = cli("epm", *files, "--age", "age", *flags, "-o", output)
    assert (finished.status, finished.out, finished.err.count("\n")) == (2, "", 1)
    assert message in finished.err
    assert not output.exists()


def test_the_simulator_checks_its_arguments():
    with pytest.raises(InputError, match="'trend' cannot be 0"):
        pacebridge.simulate_epm(trend=0)
