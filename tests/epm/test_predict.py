import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx  # noqa: PT013

import pacebridge
from pacebridge import InputError

MODEL = pd.DataFrame(
    {"probe": ["cg00000001", "cg00000002"], "rate": [0.02, -0.01], "start": [0.1, 0.9]}
)


def test_a_case_worked_by_hand(engine):
    # Alone, the sites say 10 and 20. Their weights are as 4 to 1.
    values = {"both": [0.3, 0.7], "one": [np.nan, 0.7], "none": [np.nan, np.nan]}
    betas = pd.DataFrame(values, index=MODEL["probe"])
    table = pacebridge.predict_epm(betas, model=MODEL, engine=engine).table
    assert table["epigenetic_age"].tolist() == approx([12, 20, np.nan], nan_ok=True)
    assert table["coverage"].tolist() == [1, 0.5, 0]


def test_epicv2_replicates_are_averaged(engine):
    probes = ["cg00000001_TC21", "cg00000001_TC22", "cg00000002_BC11"]
    betas = pd.DataFrame({"a": [0.2, 0.4, 0.7], "b": [np.nan, 0.3, 0.7]}, index=probes)
    table = pacebridge.predict_epm(betas, model=MODEL, engine=engine).table
    assert table["epigenetic_age"].tolist() == approx([12, 12])


def test_a_model_of_epicv2_probes_applies_to_an_older_array(engine):
    betas = pd.DataFrame({"a": [0.3, 0.7]}, index=MODEL["probe"])
    model = MODEL.assign(probe=MODEL["probe"] + "_TC21")
    table = pacebridge.predict_epm(betas, model=model, engine=engine).table
    assert table["epigenetic_age"].tolist() == approx([12])


def test_a_result_its_folder_and_its_table_are_the_same_model(cohort, fit, tmp_path):
    model = fit(cohort.betas.iloc[:, :20], cohort.samples)
    folder = model.save(tmp_path / "model")
    first, *others = (
        pacebridge.predict_epm(cohort.betas.iloc[:, 20:], model=source).table
        for source in (model, folder, folder / "sites.csv")
    )
    assert np.corrcoef(first.epigenetic_age, cohort.samples.true_epigenetic_age[20:])[0, 1] > 0.99
    for other in others:
        assert_frame_equal(other, first, check_exact=True)


def test_betas_without_the_models_sites_are_refused(cohort, engine):
    with pytest.raises(InputError, match="has no sample with 50% of the model's"):
        pacebridge.predict_epm(cohort.betas, model=MODEL, engine=engine)


def test_what_is_not_a_model_is_refused(cohort, fit):
    prediction = pacebridge.predict_epm(cohort.betas, model=fit(cohort.betas, cohort.samples))
    for model, message in (
        (prediction, "a result of `epm-predict`"),
        (MODEL.drop(columns="rate"), "no column 'rate'"),
        (MODEL.assign(start=[0.1, None]), "has no rate or no start"),
    ):
        with pytest.raises(InputError, match=message):
            pacebridge.predict_epm(cohort.betas, model=model)
