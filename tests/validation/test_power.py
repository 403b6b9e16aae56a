"""`power`, against plain R, hand calculations and simulated trials."""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge import InputError, power

SCORE = {"reliability": 0.8, "stability": 0.9}
VISITS = {"id": "id", "visit": "month", "baseline": 0, "follow_up": 12}


def simulated(random, control, treated, effect, replicates=1):
    """A trial of a score with an SD of 1, and the reliability and stability of SCORE."""
    n = control + treated
    true = random.multivariate_normal([0, 0], 0.8 * np.array([[1, 0.9], [0.9, 1]]), n)
    true[control:, 1] += effect
    scores = true + random.normal(0, np.sqrt(0.2), (replicates, n, 2)).mean(axis=0)
    person = np.arange(n).repeat(2)
    arm = np.where(person < control, "a", "b")
    return pd.DataFrame({"id": person, "arm": arm, "month": [0, 12] * n, "y": scores.ravel()})


@pytest.mark.r
@pytest.mark.parametrize(("analysis", "sd"), [("final", 1), ("change", np.sqrt(2 * (1 - 0.72)))])
def test_a_t_test_is_power_t_test(r_code, analysis, sd):
    size, chance, least = r_code(
        """t <- \\(...) power.t.test(..., sd = sd, sig.level = 0.01, strict = TRUE, tol = 1e-12)
        c(t(delta = 0.3, power = 0.9)$n, t(n = 12, delta = 0.3)$power,
          t(n = 12, power = 0.8)$delta)""",
        sd=float(sd),
    )
    options = SCORE | {"analysis": analysis, "alpha": 0.01}
    assert power(effect=-0.3, power=0.9, **options).table["control"][0] == np.ceil(size)
    assert power(effect=0.3, people=24, **options).table["power"][0] == pytest.approx(chance, 1e-8)
    assert power(people=24, **options).table["effect"][0] == pytest.approx(least, 1e-8)


def test_trials_of_the_planned_size_have_the_planned_power_and_error():
    plan = power(effect=0.5, power=0.6, allocation=2, replicates=2, **SCORE).table.iloc[0]
    random, roles = np.random.default_rng(1), {"id": "id", "visit": "month", "arm": "arm"}
    trials = [simulated(random, plan["control"], plan["treated"], 0.5, 2) for _ in range(60)]
    table = (
        trials[0]
        .drop(columns="y")
        .join(pd.concat([t["y"] for t in trials], axis=1, keys=map(str, range(60))))
    )
    found = pacebridge.trial(table, scores=list(table)[3:], baseline=0, control="a", **roles).table
    assert (found["p_value"] < 0.05).mean() == pytest.approx(plan["power"], abs=0.16)  # 2.5 errors
    errors = found["std_error"] * found["baseline_sd"]
    assert np.sqrt((errors**2).mean()) == pytest.approx(plan["std_error"], rel=0.04)


def test_unequal_arms_have_the_degrees_of_freedom_of_cr2():
    final = simulated(np.random.default_rng(1), 6, 24, 0)[1::2]
    fit = pacebridge.fit("lm(y ~ arm)", final, vcov="CR2", cluster="id")
    plan = power(people=30, allocation=4, analysis="final", **SCORE)
    assert plan.table["df"][0] == pytest.approx(fit.table["df"][1])


@pytest.mark.parametrize("allocation", [1, 1.1, 0.3])
def test_the_three_questions_have_one_answer(allocation):
    options = SCORE | {"allocation": allocation, "dropout": 0.15}
    plan = power(effect=0.25, **options).table.iloc[0]
    smaller = plan["control"] - 1 + np.ceil(allocation * (plan["control"] - 1) - 1e-9)
    chances = power(effect=0.25, people=[smaller, plan["people"]], **options).table["power"]
    assert chances[0] < 0.8 <= chances[1] == plan["power"]
    least = power(people=plan["people"], power=plan["power"], **options).table["effect"][0]
    assert least == pytest.approx(0.25)


def test_dropout_leaves_a_smaller_trial():
    whole, thinned = (
        power(effect=0.3, people=people, dropout=dropout, **SCORE).table["power"][0]
        for people, dropout in ((150, 0), (200, 0.25))
    )
    assert whole == pytest.approx(thinned)


def test_huge_and_tiny_effects_have_answers(engine):
    designs = power(effect=[0.001, 500], **SCORE, engine=engine).table
    by_hand = 4 * (1.959964 + 0.841621) ** 2 * (1 - 0.72**2) / 0.001**2
    assert designs["people"].tolist() == pytest.approx([by_hand, 4], rel=1e-5)


@pytest.mark.parametrize("analysis", ["ancova", "change", "final"])
def test_large_pilots_of_either_kind_recover_the_simulated_score(analysis):
    random, asked = np.random.default_rng(2), {"difference": 3, "analysis": analysis}
    truth = power(sd=10, **SCORE, **asked).table["people"][0]
    visits = simulated(random, 4000, 4000, effect=2).eval("y = 10 * y")
    assays = np.sqrt(80) * random.normal(size=8000).repeat(2) + random.normal(0, 20**0.5, 16000)
    for found in (
        power(visits, scores="y", arm="arm", **VISITS, **asked),
        power(visits.assign(y=assays), scores="y", id="id", stability=0.9, **asked),
    ):
        assert found.table["people"][0] == pytest.approx(truth, rel=0.05)


def test_a_pilot_gives_the_variance_that_trial_found_in_it(reference_data, engine):
    table = pd.read_csv(reference_data / "btheb_long.csv").query("month <= 2")
    roles = {"scores": "bdi", "id": "id", "visit": "month", "arm": "treatment", "baseline": 0}
    found = pacebridge.trial(table, control="TAU", adjust="drug", **roles)
    plan = power(table, follow_up=2, adjust="drug", people=97, engine=engine, **roles)
    assert plan["scores"]["residual_sd"][0] ** 2 == pytest.approx(found["variances"]["residual"][0])
    assert plan["scores"]["baseline_sd"][0] == pytest.approx(found.table["baseline_sd"][0])


def test_a_more_reliable_clock_needs_fewer_people(reference_data):
    options = {"scores": ["Horvath1", "PCHorvath1"], "id": "subject", "age": "age"}
    table = reference_data / "lolipop_samples.csv"
    plan = power(table, difference=1, stability=0.9, **options)
    assert plan.table["people"][0] > 1.5 * plan.table["people"][1]
    iccs = pacebridge.reliability(
        table, scores=options["scores"], id="subject", adjust="age", boot=0
    )
    assert plan["scores"]["reliability"].tolist() == pytest.approx(iccs.table["icc"].tolist())


PILOT = {"table": simulated(np.random.default_rng(3), 10, 10, 0), "scores": "y", "effect": 1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (SCORE, "Give two of"),
        (SCORE | {"effect": 1, "people": 50, "power": 0.8}, "Give two of"),
        (SCORE | {"effect": 1, "power": 80}, "such as 0.8"),
        (SCORE | {"effect": 0}, "effect of zero"),
        (SCORE | {"effect": 1e-9}, "billions"),
        (SCORE | {"difference": 1}, "give --sd"),
        (SCORE | {"people": 5, "dropout": 0.5}, "too few"),
        ({"effect": 1, "reliability": 0.9}, "give --stability"),
        ({"effect": 1, "reliability": 1, "stability": 1}, "nothing varies"),
        (PILOT | VISITS | {"stability": 0.9}, "leave out --stability"),
        (PILOT | VISITS | {"replicates": 2}, "cannot tell technical error"),
        (PILOT | VISITS | {"follow_up": 6}, "never holds '6'"),
        (PILOT | {"table": PILOT["table"][::2], "id": "id", "stability": 1}, "with replicates"),
    ],
)
def test_what_cannot_be_answered_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        power(**options)


def test_a_study_plans_with_and_without_its_cohort(tmp_path, cli):
    PILOT["table"].to_csv(tmp_path / "pilot.csv", index=False)
    (tmp_path / "study.toml").write_text(
        '[cohorts.pilot]\ntable = "pilot.csv"\nid = "id"\n'
        '[steps.assumed]\nstage = "power"\ncohort = "pilot"\n'
        "reliability = 0.8\nstability = 0.9\npeople = 100\n"
        '[steps.measured]\nstage = "power"\ncohort = "pilot"\nscores = ["y"]\nvisit = "month"\n'
        "baseline = 0\nfollow_up = 12\neffect = 0.3\n"
    )
    for command in ("run", "export-r"):
        finished = cli(command, tmp_path / "study.toml")
        assert finished.status == 0, finished.err
    page = (tmp_path / "study-results" / "report.html").read_text("utf-8")
    assert "<b>100</b> people (50 of them controls)" in page
