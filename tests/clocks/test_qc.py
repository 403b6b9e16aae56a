import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge import InputError, qc
from pacebridge.clocks import cohort_blocks, qc_identity, qc_measures
from pacebridge.datasets import dataset
from tests.recorded import FIXTURES

FOLDER = FIXTURES / "qc"
REFERENCE, SHEET = FOLDER / "reference.csv", FOLDER / "samples.csv"
PLANTED = dict.fromkeys(["s01", "s02", "s03", "s04"], "identity mismatch") | {
    "s11": "duplicate",
    "s12": "duplicate",
    "s13": "sex mismatch",
    "s14": "unlike the reference; unlike the cohort",
    "s15": "missing values",
}


def simulated(case="snps"):
    return pd.read_csv(FOLDER / case / "betas.csv", index_col=0)


def flags(result):
    return result.table.query("passed == 0").set_index("sample")["flags"].to_dict()


def pairs(result):
    return set(map(frozenset, result["pairs"][["sample", "other"]].to_numpy()))


def test_planted_faults_are_found_by_snp_probes_and_no_others():
    result = qc(simulated(), samples=SHEET, reference=REFERENCE)
    assert flags(result) == PLANTED
    assert result.summary == {"flagged": 9, "identity_by": "SNP probes"}
    assert set(result.table.query("passed == 1")["flags"]) == {""}
    assert result.table["predicted_sex"][13] == "not checked"  # the scrambled one
    for name in ("quality", "sex", "identity"):
        assert result.plot(name).axes[0].collections


def test_methylation_shows_a_mismatch_only_where_most_replicates_match(engine):
    betas, sheet = simulated("methylation"), pd.read_csv(SHEET)
    result = qc(betas, samples=sheet, reference=REFERENCE, engine=engine)
    assert flags(result) == PLANTED | dict.fromkeys(["s01", "s02", "s03", "s04"], "duplicate")
    assert "unique" not in set(result.table["identity"])

    sheet["id"] = sheet["sample"].map({"s02": "p2", "s04": "p1", "s12": "p6"}).fillna(sheet["id"])
    sheet.loc[sheet["sample"] == "s20", "id"] = "p3"
    table = qc(betas, samples=sheet, reference=REFERENCE, engine=engine).table.set_index("sample")
    assert table["identity"][["s05", "s20", "s21"]].tolist() == ["confirmed", "mismatch", "unique"]


def test_only_the_stray_of_three_is_flagged(engine):
    betas = simulated()[["s05", "s06", "s20", "s21"]].assign(stray=lambda b: b["s05"] + 0.001)
    sheet = pd.DataFrame({"sample": betas.columns, "id": [*"aabcb"]})
    assert flags(qc(betas, samples=sheet, reference=REFERENCE, engine=engine)) == {
        "s20": "identity mismatch",
        "stray": "identity mismatch",
    }


@pytest.mark.parametrize("kind", ["few probes", "one sample", "filled in"])
def test_nothing_is_said_without_the_probes_for_it(kind, engine):
    betas = simulated().iloc[:, 15:]
    betas = {
        "few probes": betas.iloc[[*range(40), *range(300, 304), *range(308, 340)]],
        "one sample": betas.iloc[:300, :1],
        "filled in": pd.concat(
            [betas.iloc[:30], betas.iloc[300:].apply(lambda _: betas["s16"])]
        ).dropna(how="all"),
    }[kind]
    sheet = pd.DataFrame({"sample": betas.columns, "id": "a", "sex": "F"})
    result = qc(betas, samples=sheet, reference=REFERENCE, engine=engine)
    assert set(result.table["predicted_sex"]) == set(result.table["identity"]) == {"not checked"}
    assert not flags(result)
    assert result["pairs"].empty


def test_noise_has_no_sex_and_no_pairs():
    betas = simulated()
    betas[:] = np.random.default_rng(0).random(betas.shape)
    result = qc(betas, reference=REFERENCE)
    assert set(result.table["flags"]) == {"unlike the reference; unlike the cohort"}
    assert set(result.table["predicted_sex"]) == {"not checked"}
    assert result["pairs"].empty


def test_two_people_of_another_tissue_are_not_duplicates():
    betas = simulated().iloc[:300, 15:]
    betas.iloc[:, :2] += np.random.default_rng(0).normal(0, 0.15, (300, 1))
    assert qc(betas.clip(0, 1), reference=REFERENCE)["pairs"].empty


def test_each_file_is_judged_on_its_own_probes(engine):
    betas = simulated().iloc[:300, 15:].fillna(0.5)
    betas.iloc[:30, [0, 7]] = np.nan
    betas.iloc[:15, -1] = np.nan
    files = [betas.iloc[:, :7], betas.iloc[:150, 7:-1], betas.iloc[:200, -1:]]
    result = qc(files, reference=REFERENCE, engine=engine)
    expected = [30 / 300, *[0] * 6, 30 / 150, *[0] * 6, 15 / 200]
    assert result.table["missing"].tolist() == pytest.approx(expected)
    assert flags(result) == {betas.columns[7]: "missing values"}


def test_compressed_and_unchecked_samples_do_not_pass(engine):
    betas = simulated().iloc[:300, 15:]
    betas["s16"] = 0.2 + 0.8 * betas["s16"]
    assert flags(qc(betas, reference=REFERENCE, engine=engine)) == {"s16": "unlike the cohort"}
    noise = pd.DataFrame(np.random.default_rng(0).random((80, 10)), betas.index[:80])
    assert set(qc(noise.add_prefix("s"), engine=engine).table["flags"]) == {
        "too few probes to check"
    }


def test_a_dozen_replicates_of_a_control_are_all_found(reference_data, engine):
    """Real people, and simulated copies of the first."""
    first = pd.read_csv(reference_data / "lolipop_samples.csv").drop_duplicates("subject")
    betas = pd.read_csv(reference_data / "lolipop_betas.csv.gz", index_col=0)[first["sample_id"]]
    noise = np.random.default_rng(0).normal(0, 0.015, (len(betas), 12))
    copies = pd.DataFrame(betas.iloc[:, :1].to_numpy() + noise, betas.index).add_prefix("copy")
    found = flags(qc(betas.join(copies.clip(0, 1)), engine=engine))
    assert found == dict.fromkeys([betas.columns[0], *copies], "duplicate")


def test_files_blocks_and_strips_do_not_change_the_result(tmp_path, monkeypatch):
    monkeypatch.setattr(qc_measures, "_PANEL", 280)
    betas = simulated("methylation")
    whole = qc(betas, samples=SHEET, reference=REFERENCE)
    monkeypatch.setattr(cohort_blocks, "BLOCK_VALUES", 2000)
    monkeypatch.setattr(qc_identity, "_PAIRS_AT_ONCE", 100)
    betas.iloc[:, :11].to_csv(tmp_path / "a.csv")
    betas.iloc[::-1, 11:].T.to_csv(tmp_path / "b.csv")
    split = qc([tmp_path / "a.csv", tmp_path / "b.csv"], samples=SHEET, reference=REFERENCE)
    assert len(whole["pairs"]) == 6
    for name, table in whole.tables.items():
        pd.testing.assert_frame_equal(split[name], table, atol=1e-10)


def test_real_brains_pass_and_planted_faults_among_them_do_not():
    betas = pd.read_csv(dataset("gse74193_betas"), index_col=0).copy()
    assert qc(betas).summary == {"flagged": 0, "identity_by": "copies only"}
    betas["scrambled"] = np.random.default_rng(0).permutation(betas.iloc[:, 0])
    betas["copy"] = betas.iloc[:, 1]
    assert set(flags(qc(betas))) == {"scrambled", "copy", betas.columns[1]}


def test_the_36_real_pairs_are_found_and_a_swap_between_them(reference_data, engine):
    betas = pd.read_csv(reference_data / "lolipop_betas.csv.gz", index_col=0)
    sheet = pd.read_csv(reference_data / "lolipop_samples.csv")
    truth = set(sheet.groupby("subject")["sample_id"].apply(frozenset))
    sheet.loc[[1, 3], "subject"] = sheet["subject"][[3, 1]].to_numpy()
    result = qc(betas, samples=sheet, id="subject", sex="gender", engine=engine)
    assert len(truth) == 36
    assert pairs(result) == truth
    assert flags(result) == dict.fromkeys(sheet["sample_id"][:4], "identity mismatch")


def test_a_study_of_undeclared_replicates_names_the_condition_and_the_way_out(tmp_path, cli):
    betas = pd.read_csv(FOLDER / "snps" / "betas.csv", index_col=0).iloc[:, :8]
    betas = betas.join(betas.add_suffix("b"))
    betas.to_csv(tmp_path / "betas.csv")
    sheet = pd.DataFrame({"sample": betas.columns, "age": range(40, 56), "score": range(16)})
    sheet.to_csv(tmp_path / "samples.csv", index=False)
    study = f"""
        [cohorts.main]
        table = "samples.csv"
        betas = "betas.csv"
        [steps.qc]
        reference = '{REFERENCE}'
        [steps.age-trend]
        join = "qc"
        scores = "score"
        age = "age"
        where = {{ passed = true }}
    """
    (tmp_path / "study.toml").write_text(study)
    finished = cli("run", tmp_path / "study.toml")
    said = " ".join(finished.err.split())
    assert finished.status == 2
    assert "'passed' is TRUE" in said
    assert "comes from step qc" in said
    assert "column of people with `id`" in said


def test_a_study_leaves_out_the_flagged_samples(tmp_path):
    sheet = pd.read_csv(SHEET).assign(age=range(40, 69), score=np.sqrt(range(29)))
    sheet.to_csv(tmp_path / "samples.csv", index=False)
    study = f"""
        [cohorts.main]
        table = "samples.csv"
        betas = '{FOLDER / "snps" / "betas.csv"}'
        [steps.qc]
        reference = '{REFERENCE}'
        [steps.age-trend]
        join = "qc"
        scores = "score"
        age = "age"
        where = {{ passed = true }}
    """
    (file := tmp_path / "study.toml").write_text(study)
    trend = pacebridge.run_study(file)["age-trend"]
    kept = sheet[~sheet["sample"].isin(PLANTED)]
    pd.testing.assert_frame_equal(
        trend.table, pacebridge.age_trend(kept, scores="score", age="age").table
    )
    page = (tmp_path / "study-results" / "report.html").read_text("utf-8")
    assert "sex mismatch (1)" in page
    assert ">s13<" not in page

    for wrong, message in (
        ("pased = true", "Did you mean 'passed'"),
        ('passed = "y"', "numbers"),
        ("age = 40, score = 1", "No row .* 'score' is .* conditions on 'age'"),
    ):
        file.write_text(study.replace("passed = true", wrong))
        with pytest.raises(InputError, match=message):
            pacebridge.run_study(file)
