"""The stages find what was planted in a simulated series."""

import pytest

import pacebridge


def test_qc_finds_the_planted_faults_and_no_others(tmp_path):
    def flags(faults):
        series = pacebridge.simulate_series(tmp_path / "series.txt", 30, faults=faults, seed=2)
        checked = pacebridge.qc(series, samples=series, sex="gender")
        assert checked.summary["identity_by"] == "SNP probes"
        return checked.table.query("passed == 0").set_index("sample")["flags"].to_dict()

    assert flags(False) == {}
    assert flags(True) == {
        "SIM003": "sex mismatch",
        "SIM005": "missing values",
        "SIM007": "duplicate",
        "SIM008": "duplicate",
    }


def test_each_clock_follows_age(cli, tmp_path):
    series = tmp_path / "series.txt"
    assert cli("simulate", "series", "-o", series).status == 0
    scores = pacebridge.score(series, clock=["horvath", "hannum", "phenoage"], samples=series).table
    older = scores.groupby("clock")["difference"]
    # Half are patients, 4 years older; a person's own deviation has SD 3, and a clock's 2.5.
    assert older.mean().tolist() == pytest.approx([2] * 3, abs=1.4)
    assert older.std().tolist() == pytest.approx([(2**2 + 3**2 + 2.5**2) ** 0.5] * 3, abs=1)


def test_too_few_samples_are_refused(tmp_path):
    with pytest.raises(pacebridge.InputError, match="at least 10 samples"):
        pacebridge.simulate_series(tmp_path / "series.txt", 9)
