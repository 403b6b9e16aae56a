"""Third-party cohorts as they come: SLAM's mice (Palliyaguru et al., 2021), and the NHLBI's
Framingham teaching data."""

import pandas as pd
import pytest

import pacebridge
from pacebridge import InputError

MARKERS = ["Glucose", "Lactate", "bw", "fat", "lean", "fluid"]
OF_AGE = ["Found dead", "Culled Per Vet", "Per Vet", "Per PI", "DVR or Pathology", "Euthanized"]
MICE = {
    "id": "idno",
    "time": "date",
    "biomarkers": MARKERS,
    "reverse": ["Glucose", "Lactate"],
    "keep_repeats": True,
    "sex": "sex",
    "age": "dob",
    "missing_value": "TBD",
}
DEATHS = {"event": "of_age", "event_time": "Died"}


@pytest.fixture(scope="module")
def slam(reference_data):
    """An analyst's work: stack the assays, blank the remarks among them, and join the deaths."""
    census, glucose, nmr, survival = (
        pd.read_csv(reference_data / "slam" / f"{name}.csv.gz")
        for name in ("census", "glucose", "nmr", "survival")
    )
    visits = pd.concat([glucose, nmr])
    numbers = ["idno", *MARKERS]
    visits[numbers] = visits[numbers].apply(pd.to_numeric, errors="coerce")
    visits = visits.dropna(subset="idno").drop_duplicates()
    mice = census.dropna(subset="idno").drop_duplicates("idno").merge(survival, "left", "tag")
    return visits, mice.assign(of_age=mice["CoD"].isin(OF_AGE))


def test_mice_are_led_to_a_refusal_since_all_were_enrolled_at_one_age(slam):
    visits, mice = slam
    with pytest.raises(InputError, match=r"'Died' is blank.*last known"):
        pacebridge.pace_of_aging(visits, mice, **MICE, **DEATHS)

    seen = pd.to_datetime(visits["date"], format="mixed").groupby(visits["idno"])
    mice = mice.assign(Died=pd.to_datetime(mice["Died"]).fillna(mice["idno"].map(seen.max())))
    with pytest.raises(InputError, match="'Died' is before the first visit"):
        pacebridge.pace_of_aging(visits, mice, **MICE, **DEATHS)

    mice = mice[mice["Died"] >= mice["idno"].map(seen.min()).dt.normalize()]
    with pytest.raises(InputError, match="people who died have a visit after"):
        pacebridge.pace_of_aging(visits, mice, **MICE, **DEATHS)

    mice = mice[mice["Died"] >= mice["idno"].map(seen.max()).dt.normalize()]
    with pytest.raises(InputError, match=r"female: .*same baseline age; male: .*same baseline age"):
        pacebridge.pace_of_aging(visits, mice, **MICE, **DEATHS)


def test_mice_get_a_ratio(slam):
    visits, mice = slam
    table = pacebridge.pace_of_aging(visits, mice, **MICE, model="linear").table
    table = table.dropna(subset="ratio")
    assert len(table) > 2000
    assert table.groupby("sex")["ratio"].mean().tolist() == pytest.approx([1, 1])
    assert 12 * table["age"].median() == pytest.approx(3, abs=0.25)  # enrolled at three months


def test_framingham_ages_and_its_faster_agers_die_sooner(reference_data):
    path = reference_data / "framingham_teaching.csv.gz"
    exams = pd.read_csv(path)
    people = {"id": "RANDID", "sex": "SEX", "age": "AGE"}
    rising = ["SYSBP", "HEARTRTE", "GLUCOSE"]
    panel = pacebridge.prepare_biomarkers(
        path, time="TIME", time_unit="days", biomarkers=rising, log="GLUCOSE", **people
    )
    first = exams.query("PERIOD == 1").groupby("SEX")["SYSBP"].mean()
    reference = panel["reference"].query("biomarker == 'SYSBP'")
    assert reference["mean"].tolist() == pytest.approx(first.tolist(), abs=0.5)  # less outliers

    slopes = pacebridge.fit_slopes(panel, model="linear")  # there are only three exams
    slope = slopes["fixed"].iloc[1]
    assert slope["estimate"] > 10 * slope["std_error"]

    scaled = pacebridge.scale_pace(slopes, path, event="DEATH", event_time="TIMEDTH", **people)
    doubling = 0.693 / scaled["gompertz"].query("term == 'age'")["estimate"]
    assert doubling.between(6, 10).all()  # human mortality doubles in about eight years
    survival = scaled["survival"].groupby("group")["survival"].min()
    assert survival["slower"] > survival["faster"]


@pytest.mark.r
def test_nafld_counts_from_an_index_date(r_code):
    """survival::nafld2, whose tests go back years before the day that survival counts from."""
    tables = r_code(
        "list(people = survival::nafld1[1:3000, c('id', 'age', 'futime', 'status')], "
        "tests = transform(subset(survival::nafld2, id <= 3000), test = as.character(test)))"
    )
    tests, people = tables["tests"], tables["people"]
    options = {"time": "days", "time_unit": "days", "biomarker": "test", "value": "value"}
    options |= {"age": "age", "keep_repeats": True, "model": "linear"}
    falling = {"biomarkers": ["chol", "dbp"], "reverse": ["chol", "dbp"]}
    deaths = {"event": "status", "event_time": "futime"}
    with pytest.raises(InputError, match=r"have a visit after.*--event-origin zero"):
        pacebridge.pace_of_aging(tests, people, **options, **falling, **deaths)
    with pytest.raises(InputError, match="Nobody has 'fib4' at two times"):
        pacebridge.pace_of_aging(
            tests, people, **options, **falling | {"biomarkers": ["chol", "dbp", "fib4"]}
        )


@pytest.mark.r
def test_framingham_is_both_tables(reference_data, r_code):
    path = reference_data / "framingham_teaching.csv.gz"
    options = {"id": "RANDID", "time": "TIME", "time_unit": "days", "sex": "SEX", "age": "AGE"}
    options |= {"event": "DEATH", "event_time": "TIMEDTH", "log": "GLUCOSE"}
    rising = ["SYSBP", "HEARTRTE", "GLUCOSE"]
    with pytest.raises(InputError, match="--model linear"):
        pacebridge.pace_of_aging(path, path, **options, biomarkers=rising)

    result = pacebridge.pace_of_aging(path, path, **options, biomarkers=rising, model="linear")
    women = result.table.query("sex == '2' and status == 'ok'")
    expected = r_code(
        """
        d <- subset(read.csv(path), PERIOD == 1)
        d <- d[match(id, d$RANDID), ]
        d$ratio <- slope / mean(slope)
        b <- function(x) coef(flexsurv::flexsurvreg(
          survival::Surv(d$TIMEDTH / 365.25, d$DEATH) ~ x, dist = "gompertz",
          control = list(reltol = 1e-14)
        ))[["x"]]
        list(pace = 1 + (d$ratio - 1) * b(d$ratio) / (years * b(d$AGE - 50)))
        """,
        path=str(path),
        id=women["id"].tolist(),
        slope=women["slope"].to_numpy(),
        years=result.summary["follow_up"],
    )
    assert result.summary["follow_up"] == pytest.approx(12, abs=0.5)  # exams six years apart
    assert women["pace"].to_numpy() == pytest.approx(expected["pace"], abs=1e-3)
