"""The Kaplan–Meier curves that a report draws."""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge.validation.score_curves import round_times
from tests.validation.cohorts import cohort

PEOPLE = cohort(300, 1)


@pytest.mark.parametrize(
    ("start", "end", "first", "step", "last"),
    [
        (0, 20.75, 0, 0.5, 20.5),
        (0, 0.3, 0, 0.005, 0.3),
        (52, 97.2, 50, 1, 97),
        (0, 5225, 0, 100, 5200),
    ],
)
def test_times_are_round(start, end, first, step, last):
    times = round_times(start, end)
    assert (times[0], times[-1]) == (first, last)
    np.testing.assert_allclose(np.diff(times), step)


@pytest.mark.r
def test_bands_and_numbers_at_risk_are_those_of_survfit(r_code):
    curves = pacebridge.cox(PEOPLE, scores="pace", time="years", event="died")["curves"]
    ours = curves.query("group == 'high' and at_risk > 0 and survival > 0")
    theirs = r_code(
        """high <- table[scale(table$pace) > 0.5, ]
        found <- summary(survival::survfit(survival::Surv(years, died) ~ 1, high), times = times)
        as.data.frame(found[c("n.risk", "surv", "lower", "upper")])""",
        table=PEOPLE,
        times=ours["time"].tolist(),
    )
    assert len(ours) > 20
    np.testing.assert_allclose(ours[["at_risk", "survival", "conf_low", "conf_high"]], theirs)


def test_the_figure_shows_no_event_time_and_no_small_count():
    random = np.random.default_rng(3)
    table = pd.DataFrame({"x": random.normal(size=60), "t": random.exponential(4, 60), "died": 1})
    figure = pacebridge.cox(table, scores="x", time="t", event="died").plot("survival")
    drawn = np.concatenate([line.get_xdata() for line in figure.axes[0].lines])
    assert not np.isin(drawn, table["t"]).any()
    texts = {text.get_text() for text in figure.texts}
    assert "<5" in texts
    assert not texts & {"1", "2", "3", "4"}
