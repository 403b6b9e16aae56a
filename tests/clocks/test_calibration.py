import numpy as np
import pandas as pd
import pytest

from pacebridge import InputError, score
from pacebridge.numerics.bmiq import calibrate, fit_gold
from tests.recorded import FIXTURES

BETAS, GOLD = (FIXTURES / "score" / "calibrated" / name for name in ("betas.csv", "gold.csv"))


def test_ages_equal_those_of_methylcipher():
    """From its bmiq_calibration(), version 0.1.0, with the third sample shrunk into 0 to 1."""
    table = score(BETAS, clock="horvath", calibrate=GOLD).table
    expected = [34.43669944776, 36.94162302902, 39.03080598102]
    np.testing.assert_allclose(table["score"][:3], expected, rtol=0, atol=1e-6)
    assert table["status"].tolist() == [*["ok"] * 4, "cannot be calibrated"]


def test_a_compressed_copy_of_the_gold_standard_is_stretched_back():
    gold = pd.read_csv(GOLD)["beta"].to_numpy()
    compressed = 0.06 + 0.85 * gold
    calibrated = calibrate(compressed, compressed, fit_gold(gold))
    assert np.abs(calibrated - gold).mean() < np.abs(compressed - gold).mean() / 3
    assert (np.diff(calibrated[gold.argsort()]) >= 0).all()


def test_other_clocks_keep_the_betas_as_given(engine):
    clocks = {"clock": ["phenoage", "horvath"], "min_coverage": 0.05, "engine": engine}
    raw, calibrated = (score(BETAS, **clocks, calibrate=g)["by_sample"] for g in (None, GOLD))
    assert raw["phenoage"][:4].notna().all()
    np.testing.assert_allclose(calibrated["phenoage"], raw["phenoage"], rtol=0, atol=1e-10)
    assert abs(calibrated["horvath"][1] - raw["horvath"][1]) > 1


def test_what_cannot_be_calibrated_is_refused(engine):
    betas, gold = pd.read_csv(BETAS, index_col=0), pd.read_csv(GOLD)
    for data, clock, standard, cause in (
        (betas[:353], "horvath", gold, "cannot be calibrated"),
        (betas, "hannum", gold, "is for horvath and knight"),
        (betas, "horvath", gold[1:], "lacks horvath's"),
        (betas, "horvath", gold.assign(beta=0.5), "cannot be a gold standard"),
        (betas, "horvath", gold.assign(beta=0.0), "cannot be a gold standard"),
    ):
        with pytest.raises(InputError, match=cause):
            score(data, clock=clock, calibrate=standard, engine=engine)
