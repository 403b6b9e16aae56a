"""`rpt`, against plain rptR."""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge.core.errors import InputError
from pacebridge.models import rpt

SETUP = """
suppressMessages(library(rptR))
data(BeetlesBody)
pastes <- lme4::Pastes[-c(1, 8, 9, 30), ]
pastes$strength[5] <- NA
"""
CALLS = [
    ("BeetlesBody", 'rpt(BodyL ~ (1 | Population), "Population", d, "Gaussian", nboot = 6)'),
    ("pastes", 'rpt(scale(strength) ~ cask + (1 | batch), c("batch", "Fixed", "Residual"), d, "Gaussian", nboot = 6, npermut = 8, adjusted = FALSE)'),
    ("pastes", 'rpt(strength ~ (1 | batch) + (1 | sample), c("sample", "batch"), d, "Gaussian", CI = 0.8, nboot = 6, npermut = 4)'),
    ("BeetlesBody", 'rptR::rpt(BodyL ~ Sex + (1 | Population) + (1 | Container), c("Container", "Fixed"), d, "Gaussian", nboot = 0, ratio = FALSE)'),
    ("transform(pastes, run = seq_along(cask) %% 10)", 'rpt(strength ~ (1 | batch) + (1 | run) + (1 | sample), "batch", d, "Gaussian", nboot = 3)'),
]  # fmt: skip
ASKED = {
    "group": "names(fit$R)",
    "estimate": "unlist(fit$R)",
    "interval": "unlist(c(fit$se, fit$CI_emp))",
    "p": "fit$P",
}


@pytest.fixture(scope="module")
def answers(plain_r):
    return plain_r([(d, f"{{set.seed(1); {call}}}") for d, call in CALLS], SETUP, ASKED)


@pytest.mark.r("rptR")
@pytest.mark.parametrize("number", range(len(CALLS)))
def test_a_call_gives_plain_rptr_and_verifies(answers, number):
    answer = answers[number]
    table = pacebridge.fit(CALLS[number][1], answer.file, verify=True).table
    assert list(table["group"]) == answer.values["group"]
    np.testing.assert_allclose(table["estimate"], answer["estimate"], atol=1e-4)
    interval = table[["std_error", "conf_low", "conf_high"]].to_numpy().ravel("F")
    np.testing.assert_allclose(interval, np.resize(answer["interval"], interval.shape), atol=1e-4)
    p = table.reindex(columns=["p_value", "permutation_p_value"]).to_numpy().ravel("F")
    np.testing.assert_allclose(p, answer["p"], rtol=1e-4)


PAIRS = pd.DataFrame({"id": list("aabbcc"), "y": [1, 3, 4, 6, 7, 9], "x": [0, 1, 1, 0, 2, 5]})


def test_three_pairs_worked_by_hand_and_as_the_stage_has_them():
    # Mean squares of 18 and 2, so the variances are 8 and 2.
    found = rpt("y ~ (1 | id)", PAIRS, grname="id", seed=7).table.iloc[0]
    assert found["estimate"] == pytest.approx(0.8)
    stage = pacebridge.reliability(PAIRS, scores="y", id="id", seed=7, as_published=True).table
    shared = ["conf_low", "conf_high", "std_error", "p_value"]
    assert list(found[shared]) == pytest.approx(list(stage.loc[0, shared]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('rpt(y ~ (1 | id), "x", d)', "one or more of the grouping factors"),
        ('rpt(y ~ (0 + x | id), "id", d)', "no slopes"),
        ('rpt(y ~ (1 | id), "id", d, "Poisson")', 'Give "Gaussian"'),
        ('rpt(y ~ (1 | id), "id", d, CI = 95)', "between 0 and 1"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        pacebridge.fit(call, PAIRS)
