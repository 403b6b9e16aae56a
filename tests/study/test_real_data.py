"""One study over three real cohorts, from their files as they are, against plain R."""

import pytest

from pacebridge.study.runner import run_study

STUDY = """
[cohorts.lolipop]
table = '{data}/lolipop_samples.csv'
betas = '{data}/lolipop_betas.csv.gz'
id = "subject"
sex = "gender"

[cohorts.nhanes]
table = '{data}/nhanes_dnam_600.csv.gz'
id = "SEQN"
age = "age"
sex = "sex"

[cohorts.framingham]
table = '{data}/framingham_teaching.csv.gz'
id = "RANDID"
age = "AGE"
sex = "SEX"

[covariate_sets]
minimal = ["sex"]
cells = ["@minimal", "CD8TPP", "CD4TPP", "Nkcell", "Bcell", "MonoPP"]

[steps.score]
cohort = "lolipop"
clock = ["horvath", "hannum"]

[steps.reliability]
cohort = "lolipop"
join = "score"
scores = ["hannum", "Hannum"]
boot = 100

[steps.cox]
cohort = "nhanes"
scores = ["GrimAgeMort", "DunedinPoAm"]
time = "followup_years"
event = "died"
covariate_sets = ["minimal", "cells"]

[steps.pace]
cohort = "framingham"
time = "TIME"
time_unit = "days"
biomarkers = ["SYSBP", "GLUCOSE", "HEARTRTE"]
log = ["GLUCOSE"]
model = "linear"
event = "DEATH"
event_time = "TIMEDTH"

[steps.mortality]
stage = "cox"
cohort = "framingham"
join = "pace"
where = {{ PERIOD = 3 }}
scores = "pace"
adjust = "factor(SEX)"
entry = "TIME"
time = "TIMEDTH"
event = "DEATH"
"""


@pytest.fixture(scope="module")
def results(reference_data, tmp_path_factory):
    file = tmp_path_factory.mktemp("real") / "real.toml"
    file.write_text(STUDY.format(data=reference_data), "utf-8")
    return run_study(file, report=False)


def test_our_hannum_is_as_reliable_as_the_published_column(results):
    ours, published = results["reliability"].table["icc"]
    assert ours == pytest.approx(published, abs=1e-3)
    assert results["reliability"].table["people"].tolist() == [36, 36]


@pytest.mark.r
def test_nhanes(results, reference_data, r_code):
    expected = r_code(
        """d <- read.csv(file)
        d$z <- scale(resid(lm(DunedinPoAm ~ age, d)))
        coef(survival::coxph(survival::Surv(followup_years, died) ~ z + age + sex, d))[[1]]""",
        file=str(reference_data / "nhanes_dnam_600.csv.gz"),
    )
    assert results["cox.minimal"].table["estimate"][1] == pytest.approx(expected.item(), rel=1e-6)


@pytest.mark.r
def test_framingham(results, reference_data, r_code):
    expected = r_code(
        """d <- subset(read.csv(file), PERIOD == 3)
        d <- merge(d, na.omit(pace), by.x = "RANDID", by.y = "id")
        d$z <- scale(resid(lm(pace ~ AGE, d)))
        coef(survival::coxph(survival::Surv(TIME, TIMEDTH, DEATH) ~ z + AGE + SEX, d))[[1]]""",
        file=str(reference_data / "framingham_teaching.csv.gz"),
        pace=results["pace"].table[["id", "pace"]],
    )
    assert results["mortality"].table["estimate"].item() == pytest.approx(expected.item(), rel=1e-6)
