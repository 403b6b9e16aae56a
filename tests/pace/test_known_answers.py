"""survival::pbcseq, against figures from nlme and flexsurv."""

import pytest

import pacebridge
from tests.pace.cohorts import PBCSEQ


@pytest.fixture(scope="module")
def panel():
    return pacebridge.prepare_biomarkers(pacebridge.dataset("pbcseq"), **PBCSEQ)


def test_prepare_and_slopes(engine):
    panel = pacebridge.prepare_biomarkers(pacebridge.dataset("pbcseq"), **PBCSEQ, engine=engine)
    fit = pacebridge.fit_slopes(panel, engine=engine)
    assert fit.summary["rows"] == 12_661
    assert fit.summary["log_likelihood"] == pytest.approx(-12767.839964, abs=1e-6)
    assert fit["fixed"]["estimate"].tolist() == pytest.approx(
        [-0.025355, 0.355252, 0.028260], abs=2e-6
    )
    assert fit.table["slope"][:3].tolist() == pytest.approx([-0.03388, 0.49122, 0.31122], abs=1e-5)


def test_scale(panel, engine):
    result = pacebridge.scale_pace(
        pacebridge.fit_slopes(panel),
        pacebridge.dataset("pbcseq"),
        sex="sex",
        age="age",
        event="status",
        event_value=2,
        event_time="futime",
        engine=engine,
    )
    women = result["gompertz"].query("sex == 'female'")
    assert result.summary["eligible"] == 284
    assert women["n"].tolist() == [252, 252]
    assert women["estimate"].tolist() == pytest.approx([0.029807, 0.44904], rel=2e-5)
    assert result.table["pace"].agg(["min", "max"]).round().tolist() == [-18, 18]
