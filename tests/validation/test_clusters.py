"""People with several rows, and clusters."""

import numpy as np
import pandas as pd
import pytest
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

import pacebridge
from pacebridge import InputError
from pacebridge.report.formats import FILTERS, number
from pacebridge.stages import LISTINGS
from pacebridge.validation.simulate_trial import simulate_trial
from tests.validation.cohorts import cohort

MODELS = {
    "cox": {"time": "years", "event": "died"},
    "hazards": {"time": "years", "event": "died", "knots": 0},
    "poisson": {"outcome": "count"},
    "multinomial": {"outcome": "status"},
    "age-trend": {},
}
PEOPLE = cohort(300, seed=1, decimals=4).rename_axis("id").reset_index()
THRICE = pd.concat([PEOPLE] * 3, ignore_index=True)
each_stage = pytest.mark.parametrize("stage", MODELS)


def run(stage, table, **options):
    function = getattr(pacebridge, LISTINGS[stage].function)
    return function(table, **{"scores": "pace", "age": "age"} | MODELS[stage] | options)


def errors(result):
    return result["coefficients"]["std_error"].to_numpy()


@each_stage
def test_copies_of_a_person_add_no_certainty(stage, engine):
    once = errors(run(stage, PEOPLE))
    copied = run(stage, THRICE.rename(columns={"id": "ID"}), engine=engine)
    np.testing.assert_allclose(errors(copied), once, rtol=0.2)
    assert "900 rows come from 300 people" in copied.notes[0]


@each_stage
@pytest.mark.parametrize("option", ["independent_rows", "as_published"])
def test_rows_can_be_taken_as_independent(stage, option):
    result = run(stage, THRICE, **{option: True})
    without = run(stage, THRICE.drop(columns="id"), **{option: True})
    pd.testing.assert_frame_equal(result.table, without.table)
    assert "Each row was counted as another person" in result.notes[0]


@each_stage
def test_a_stated_id_wins_over_the_authors_procedure(stage):
    stated = run(stage, THRICE, id="id", as_published=True)
    np.testing.assert_allclose(errors(stated), errors(run(stage, THRICE)), rtol=0.05)


@each_stage
def test_distinct_and_blank_ids_change_nothing(stage, engine):
    blanks = run(stage, PEOPLE.assign(id=PEOPLE["id"].mask(PEOPLE.index < 40)), engine=engine)
    without = run(stage, PEOPLE.drop(columns="id"), engine=engine)
    pd.testing.assert_frame_equal(blanks["coefficients"], without["coefficients"])
    assert list(blanks.notes[1:]) == list(without.notes)
    assert blanks.notes[0].startswith("40 of the 300 rows have no 'id'.")


@each_stage
def test_ids_on_the_first_of_each_persons_rows_alone_are_refused(stage):
    merged = PEOPLE.assign(id=PEOPLE["id"].mask(PEOPLE.index % 3 > 0))
    with pytest.raises(InputError, match="200 of the 300 rows have no 'id', and no ID repeats"):
        run(stage, merged)
    assert len(run(stage, merged, independent_rows=True).table)


@each_stage
def test_too_few_people_are_refused_with_a_way_out(stage, engine):
    with pytest.raises(InputError, match=r"the rows have 3.*--independent-rows"):
        run(stage, PEOPLE.assign(id=PEOPLE["site"]), engine=engine)


@pytest.mark.parametrize("stage", ["cox", "hazards"])
def test_episodes_of_a_person_give_the_fit_of_one_row(stage, engine):
    half = PEOPLE["years"] / 2
    episodes = pd.concat([PEOPLE.assign(entry=0, years=half, died=0), PEOPLE.assign(entry=half)])
    options = {"age": None} | ({"standardise": False} if stage == "cox" else {})
    split = run(stage, episodes, entry="entry", engine=engine, **options)
    np.testing.assert_allclose(errors(split), errors(run(stage, PEOPLE, **options)), rtol=1e-4)
    recurrent = run(stage, episodes.assign(died=1), entry="entry", engine=engine, **options)
    assert recurrent["models"]["clusters"].item() == len(PEOPLE)


def test_all_models_of_a_run_have_the_same_columns(engine):
    table = THRICE.assign(clock=THRICE["clock"].mask(THRICE["id"].duplicated()))
    options = {"scores": ["pace", "clock"], "id": "id", "as_published": True, "engine": engine}
    assert run("poisson", table, **options).table.notna().all(axis=None)


def test_clusters_that_share_a_person_are_one(engine):
    chips = THRICE.assign(chip=THRICE.index // 10)  # a person's rows are on three chips
    result = run("cox", chips, cluster="chip", engine=engine)
    assert result["models"]["clusters"].item() == 30
    assert any("the 90 clusters of 'chip' became 30" in note for note in result.notes)
    apart = run("cox", chips, cluster="chip", independent_rows=True, engine=engine)
    assert apart.notes[0].endswith("Errors are clustered on 'chip' alone.")


@pytest.mark.parametrize("stage", ["cox", "hazards"])
def test_an_event_copied_to_every_visit(stage, engine):
    table = pd.read_csv(pacebridge.dataset("pbcseq")).eval("died = status == 2")
    options = {"scores": "bili", "time": "futime", "engine": engine}
    notes = run(stage, table, **options).notes
    assert any("725 events are counted, but 140 people" in note for note in notes)
    with pytest.raises(InputError, match="so these are visits"):
        run(stage, table.eval("age = age + day / 365.25"), **options)
    ends = table.groupby("id")["day"].shift(-1).fillna(table["futime"])
    with pytest.raises(InputError, match="marks every episode"):
        run(stage, table.assign(futime=ends), entry="day", **options)


def page(result):
    loaders = [PackageLoader("pacebridge.report"), PackageLoader("pacebridge", "validation")]
    templates = Environment(loader=ChoiceLoader(loaders), undefined=StrictUndefined)
    templates.filters |= FILTERS
    text = templates.get_template(f"{result.stage}_text.html").module
    return text.findings(result) + text.methods(result.options, result)


def test_the_text_of_within_counts_only_what_contributes(engine):
    later = PEOPLE[:52].assign(age=PEOPLE["age"] + 1, pace=PEOPLE["clock"])
    options = {"scores": "pace", "id": "id", "time": "age", "adjust": "sex", "engine": engine}
    result = pacebridge.within_change(pd.concat([PEOPLE, later]), **options)
    assert result.notes[0].startswith("248 of 300 people")
    assert "in the 52 people" in page(result)
    assert "adjusted for sex" not in page(result)


def test_the_text_of_hazards_gives_the_hazard_ratio():
    result = run("hazards", PEOPLE, scores="clock")
    estimate = result["coefficients"].set_index("term")["estimate"]["clock"]
    assert f"hazard ratio <b>{number(np.exp(estimate))}</b>" in page(result)


@pytest.mark.r
def test_as_published_errors_are_those_of_coxph(r_code, engine):
    theirs = r_code(
        """y <- survival::Surv(table$years, table$died)
        fit <- survival::coxph(y ~ scale(pace), table, cluster = family)
        sqrt(c(fit$var))""",
        table=PEOPLE,
    )
    ours = run("cox", PEOPLE, age=None, cluster="family", as_published=True, engine=engine)
    np.testing.assert_allclose(errors(ours), theirs, rtol=1e-6)


@pytest.mark.r("clubSandwich")
def test_errors_and_degrees_of_freedom_are_those_of_clubsandwich(r_code):
    table = simulate_trial(12, (0, 0, 0), missed=0.3)
    table["count"] = np.random.default_rng(1).negative_binomial(1, 0.3, len(table))
    theirs = r_code(
        """test <- \\(fit, by) clubSandwich::coef_test(fit, "CR2", cluster = by)[c("SE", "df_Satt")]
        panel <- plm::plm(pace ~ age + I(age^2), table, model = "within", index = c("id", "month"))
        counts <- glm(count ~ scale(pace), poisson, table, epsilon = 1e-14)
        as.data.frame(rbind(test(lm(pace ~ age + sex, table), table$id), test(panel, "individual"),
                            test(counts, seq_len(nrow(table)))))""",
        table=table,
    )
    results = [
        pacebridge.age_trend(table, scores="pace", age="age", adjust="sex"),
        pacebridge.within_change(table, scores="pace", id="id", time="age", quadratic=True),
        pacebridge.poisson(table, scores="pace", outcome="count", independent_rows=True),
    ]
    ours = pd.concat([result["coefficients"][["std_error", "df"]] for result in results])
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)


@pytest.mark.parametrize("stage", ["cox", "poisson", "multinomial"])
def test_the_table_says_what_an_effect_is_per(stage, engine):
    per_sd, per_unit = (
        run(stage, PEOPLE, age=None, standardise=choice, engine=engine).table.iloc[-1]
        for choice in (True, False)
    )
    assert (per_sd["unit"], per_unit["unit"]) == ("per SD", "per unit")
    assert per_sd["score_sd"] == pytest.approx(PEOPLE["pace"].std())
    assert per_sd["estimate"] == pytest.approx(per_unit["estimate"] * per_sd["score_sd"], 1e-5)


@each_stage
def test_no_note_names_a_level(stage, engine):
    table = PEOPLE.assign(lab="secret" + PEOPLE["sex"], copy="secret" + PEOPLE["sex"])
    notes = run(stage, table, adjust=["lab", "copy"], engine=engine).notes
    assert notes[0] == "Dropped as constant, or aliased with other terms: 'copy' (1 column)."


@each_stage
def test_a_wave_whose_ids_lost_their_zeros_is_refused(stage):
    ids = [f"{number:{form}}" for form in ("03", "") for number in range(1, 151)]
    with pytest.raises(InputError, match="only in leading zeros"):
        run(stage, PEOPLE.assign(id=ids))


def test_copied_events_are_seen_under_other_names():
    first = PEOPLE.rename(columns={"id": "eid", "age": "AGE_V1"})
    visits = pd.concat([first, first.assign(AGE_V1=first["AGE_V1"] + 5)], ignore_index=True)
    with pytest.raises(InputError, match="so these are visits"):
        pacebridge.cox(visits, scores="pace", time="years", event="died", adjust="AGE_V1")
