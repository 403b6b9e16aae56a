import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import pacebridge
from pacebridge.core.errors import FitError, InputError
from pacebridge.validation.simulate_trial import simulate_trial
from tests.recorded import load_case

TRIAL = simulate_trial(45, missed=0.1)
ROLES = {"id": "id", "visit": "month", "arm": "arm", "baseline": 0, "control": "control"}


def trial(table, **options):
    return pacebridge.trial(table, **{"scores": "pace"} | ROLES | options)


def relabelled(*labels):
    return TRIAL.assign(month=TRIAL["month"].map(dict(zip((0, 12, 24), labels, strict=True))))


@pytest.fixture(params=["native", pytest.param("r", marks=pytest.mark.r("clubSandwich"))])
def engine(request):
    return request.param


def test_known_answer_for_beat_the_blues(reference_data):
    roles = {"scores": "bdi", "arm": "treatment", "control": "TAU", "adjust": ["drug", "length"]}
    found = (
        trial(reference_data / "btheb_long.csv", **roles).table.set_index("visit").loc[["2", "8"]]
    )
    expected = [[-0.279223, 0.164750], [-0.002564, 0.204179]]
    np.testing.assert_allclose(found[["estimate", "std_error"]], expected, atol=1e-6)
    assert list(found["df"].round(2)) == [68.73, 63.37]
    assert list(found["n"]) == [280, 280]


def test_recovers_a_simulated_truth():
    result = trial(simulate_trial(6000, (-0.3, 0.2, 0), (0.3, 0.05, 0.1), missed=0.2))
    found = result.table
    assert (abs(found["estimate"] - [-0.3, 0.2, 0]) < 3 * found["std_error"]).all()
    variances = result["variances"].iloc[0][["intercept", "slope", "residual"]]
    assert list(variances) == pytest.approx([0.3, 0.05, 0.1], rel=0.1)


def test_null_trials_reject_one_time_in_twenty():
    # Small unequal arms, and more noise in the smaller one than the model allows for.
    count = 300
    table = simulate_trial(30, (0, 0), missed=0).drop(index=[4, 11, 20, 29, 47])
    noisier = np.where((table["arm"] == "control") & (table["month"] > 0), 0.06, 0)
    scores = {
        f"y{seed}": simulate_trial(30, (0, 0), missed=0, seed=seed)["pace"][table.index]
        + np.random.default_rng([seed, 1]).normal(0, noisier)
        for seed in range(count)
    }
    found = trial(table.join(pd.DataFrame(scores)), scores=list(scores)).table
    low, high = binom.interval(0.99, count, 0.05)
    assert (found["p_value"] < 0.05).groupby(found["visit"]).sum().between(low, high).all()


def test_each_variance_can_be_exactly_zero():
    _, options = load_case("trial/zero-variances")
    variances = pacebridge.trial(**dict(options))["variances"]
    zeros = variances[["intercept", "slope", "residual"]] == 0
    np.testing.assert_array_equal(zeros, np.eye(3, dtype=bool))


@pytest.mark.r("clubSandwich")
def test_equals_the_plain_analysis_in_r(r_code):
    """With none of trial.R: a formula, lme4's own optimiser, clubSandwich's defaults, emmeans."""
    theirs = r_code(
        """first <- table[table$month == 0 & table$id %in% table$id[table$month > 0], ]
        d <- merge(table[table$month > 0, ], data.frame(id = first$id, base = first$pace))
        d <- transform(d, change = (pace - base) / sd(first$pace), visit = factor(month),
                       base = (base - mean(first$pace)) / sd(first$pace), k = month / 12 - 1)
        fit <- lme4::lmer(change ~ visit * arm + base + sex + (1 + k || id), d)
        tests <- clubSandwich::coef_test(fit, "CR2")
        means <- emmeans::emmeans(fit, ~ arm * visit, weights = "proportional",
                                  lmer.df = "asymptotic")
        robust <- emmeans::emmeans(fit, ~ arm * visit, weights = "proportional",
                                   lmer.df = "asymptotic",
                                   vcov. = as.matrix(clubSandwich::vcovCR(fit, type = "CR2")))
        list(terms = as.data.frame(tests), means = summary(means)$emmean,
             low = summary(robust)$asymp.LCL)""",
        table=TRIAL,
    )
    result = trial(TRIAL, adjust="sex")
    ours = result["coefficients"]
    terms = (
        theirs["terms"]
        .set_index("Coef")
        .loc[ours["term"].str.replace("month", "visit").replace("baseline", "base")]
    )
    np.testing.assert_allclose(
        ours[["estimate", "std_error", "df", "p_value"]],
        terms[["beta", "SE", "df_Satt", "p_Satt"]],
        atol=1e-4,
    )
    np.testing.assert_allclose(result["means"]["estimate"], theirs["means"], atol=1e-5)
    published = trial(TRIAL, adjust="sex", as_published=True)["means"]
    np.testing.assert_allclose(published["conf_low"], theirs["low"], atol=1e-4)


def test_one_follow_up_is_an_ancova(engine):
    wide = TRIAL.pivot(index=["id", "arm"], columns="month", values="pace")[[0, 24]].dropna()
    treated = wide.index.get_level_values("arm") == "treated"
    design = np.column_stack([np.ones(len(wide)), treated, wide[0]])
    effect = np.linalg.lstsq(design, wide[24])[0][1] / wide[0].std()
    result = trial(TRIAL, follow_ups=24, engine=engine)
    assert list(result.table["estimate"]) == pytest.approx([effect])
    assert result["variances"][["intercept", "slope"]].isna().all(axis=None)


@pytest.mark.r("clubSandwich")
def test_nobody_has_two_follow_ups():
    once = TRIAL[TRIAL["month"] != np.where(TRIAL["id"] < "sim0023", 12, 24)]
    assert list(trial(once, verify=True).table["visit"]) == ["12", "24"]


def test_technical_covariates_are_taken_out():
    table = TRIAL.assign(batch=np.random.default_rng(1).normal(size=len(TRIAL)))
    spoiled = table.assign(pace=table["pace"] + 5 * table["batch"])
    pd.testing.assert_frame_equal(
        trial(spoiled, technical="batch").table, trial(table, technical="batch").table, rtol=1e-7
    )


def test_a_planted_effect_passes_whole_through_the_technical_correction(engine):
    table = TRIAL.assign(chip=np.random.default_rng(1).permutation(len(TRIAL)) // 8)
    treated = (table["arm"] != "control") & (table["month"] > 0)

    def gain(**options):
        before, after = (
            trial(one, technical="factor(chip)", engine=engine, **options).table.eval(
                "estimate * baseline_sd"
            )
            for one in (table, table.assign(pace=table["pace"] + 0.01 * treated))
        )
        return (after - before) / 0.01

    np.testing.assert_allclose(gain(), 1, rtol=1e-4)
    assert gain(as_published=True).mean() < 0.95


def test_technical_terms_that_follow_the_design(engine):
    by_visit = TRIAL.assign(plate="p" + TRIAL["month"].astype(str), site=TRIAL["arm"])
    result = trial(by_visit, technical="plate", engine=engine)
    np.testing.assert_allclose(result.table["estimate"], trial(TRIAL).table["estimate"], atol=1e-4)
    assert any("cannot be told from the visits" in note for note in result.notes)
    assert result["means"]["estimate"].isna().all()
    with pytest.raises(InputError, match="cannot be told from the treatment"):
        trial(by_visit, technical="plate:site", engine=engine)


def on_shared_chips(random, by_arm=False):
    """Simulated: 48 people, whose three visits share a chip with one other person's."""
    person, visit = np.divmod(np.arange(144), 3)
    arm = np.arange(48) // 24 if by_arm else random.permutation(48) % 2
    level = random.normal(0, 0.5**0.5, 48) + random.normal(size=24).repeat(2)
    pace = level[person] + random.normal(0, 0.5**0.5, 144)
    columns = {"id": person, "month": visit, "arm": arm[person], "pace": pace}
    return pd.DataFrame(columns).assign(chip=(person // 2).astype(str))


@pytest.mark.parametrize("by_arm", [False, True])
def test_chips_that_hold_whole_people_neither_shrink_the_sd_nor_the_errors(by_arm):
    random, count = np.random.default_rng(1), 200
    tables = (on_shared_chips(random, by_arm) for _ in range(count))
    found = pd.concat(trial(one, control=0, technical="chip").table[:1] for one in tables)
    assert (found["baseline_sd"] ** 2).mean() == pytest.approx(1, abs=0.06)
    assert (found["p_value"] < 0.05).sum() <= binom.ppf(0.995, count, 0.05)


@pytest.mark.r("clubSandwich")
@pytest.mark.parametrize("by_arm", [False, True])
def test_r_agrees_on_chips_that_hold_whole_people(by_arm):
    table = on_shared_chips(np.random.default_rng(2), by_arm)
    result = trial(table, control=0, technical="chip", verify=True)
    assert set(result["parity"]["status"]) == {"agrees"}
    assert ("baseline" not in set(result["coefficients"]["term"])) == by_arm
    assert any("not adjusted for the baseline" in note for note in result.notes) == by_arm


def test_a_chip_for_each_person_is_refused(engine):
    with pytest.raises(InputError, match="cannot be told from the people"):
        trial(TRIAL.assign(chip=TRIAL["id"]), technical="chip", engine=engine)


def test_sites_within_arms_are_refused_and_a_copy_of_the_arm_is_dropped(engine):
    half = np.where(TRIAL["id"] < "sim0023", " north", " south")
    with pytest.raises(InputError, match="covariates cannot be told from the treatment"):
        trial(TRIAL.assign(site=TRIAL["arm"].astype(str) + half), adjust="site", engine=engine)
    result = trial(TRIAL.assign(site=TRIAL["arm"]), adjust="site", engine=engine)
    np.testing.assert_allclose(result.table["estimate"], trial(TRIAL).table["estimate"], atol=1e-4)
    assert any("includes any effect that it has" in note for note in result.notes)


def test_batches_within_visits_leave_the_effects_and_no_means(engine):
    batch = TRIAL["month"].astype(str) + np.where(TRIAL["id"] < "sim0023", "a", "b")
    one, renamed = (
        trial(TRIAL.assign(batch=names), adjust="batch", engine=engine)
        for names in (batch, batch.replace("24a", "24c"))
    )
    np.testing.assert_allclose(one.table["estimate"], renamed.table["estimate"], atol=1e-4)
    assert one["means"]["estimate"].isna().all()
    assert one.plot().axes


def test_an_arm_that_only_the_baseline_states_holds_at_every_visit(engine):
    once = TRIAL.assign(arm=TRIAL["arm"].where(TRIAL["month"] == 0))
    pd.testing.assert_frame_equal(*(trial(one, engine=engine).table for one in (once, TRIAL)))


def test_a_logical_arm_is_named_by_a_logical():
    found = trial(TRIAL.assign(arm=TRIAL["arm"] != "control"), control=False).table
    np.testing.assert_allclose(found["estimate"], trial(TRIAL).table["estimate"])


def test_age_is_taken_at_baseline():
    at_baseline = TRIAL.assign(age=TRIAL.groupby("id")["age"].transform("first"))
    only_there = TRIAL.assign(age=TRIAL["age"].where(TRIAL["month"] == 0))
    pd.testing.assert_frame_equal(
        trial(only_there, age="age").table, trial(at_baseline, adjust="age").table
    )


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (("BL", "6", "12"), {}),
        (("start", "6-month", "12-month"), {}),
        (("pre", "mid", "end"), {"follow_ups": ["mid", "end"]}),
    ],
)
def test_visits_are_put_in_time_order(labels, options, engine):
    found = trial(relabelled(*labels), baseline=labels[0], engine=engine, **options).table
    assert tuple(found["visit"]) == labels[1:]
    np.testing.assert_allclose(found["df"], trial(TRIAL).table["df"], rtol=1e-5)


def test_factors_keep_their_order_and_lose_unused_levels(engine):
    table = relabelled("pre", "mid", "end").astype(
        {
            "month": pd.CategoricalDtype(["pre", "never", "mid", "end"], ordered=True),
            "arm": pd.CategoricalDtype(["unused", "treated", "control"]),
        }
    )
    found = trial(table, baseline="pre", engine=engine).table
    assert list(found["visit"] + " " + found["arm"]) == ["mid treated", "end treated"]
    np.testing.assert_allclose(found["estimate"], trial(TRIAL).table["estimate"], atol=1e-6)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TRIAL.assign(arm="control"), {}, "only one arm, 'control'"),
        (TRIAL, {"control": "placebo"}, "--control one of its values: 'control', 'treated'"),
        (TRIAL, {"baseline": 1}, "--baseline one of its values"),
        (TRIAL, {"baseline": 12}, "'0', before the baseline"),
        (TRIAL, {"follow_ups": 18}, "never holds '18'"),
        (TRIAL, {"adjust": "arm:sex"}, "'arm' has its own place"),
        (TRIAL.query("month == 0"), {}, "no follow-up visit"),
        (pd.concat([TRIAL, TRIAL[:1]]), {}, "person 'sim0001' has two rows with the same 'month'"),
        (TRIAL.assign(arm=TRIAL["arm"].mask(TRIAL.index == 1, "treated")), {}, "second arm"),
        (relabelled("pre", "mid", "end"), {"baseline": "pre"}, "does not show the order"),
        (TRIAL.query("month < 24 or arm == 'control'"), {}, "arm 'treated' .* at visit '24'"),
        (TRIAL.query("month == 0 or arm == 'control'"), {}, "and in another arm"),
        (TRIAL.assign(pace=TRIAL["pace"].where(TRIAL["month"] > 0)), {}, "Nobody has 'pace'"),
        (TRIAL.assign(pace=TRIAL["pace"] * (TRIAL["month"] > 0)), {}, "does not vary at baseline"),
    ],
)
def test_refusals(table, options, message, engine):
    with pytest.raises(InputError, match=message):
        trial(table, engine=engine, **options)


@pytest.mark.parametrize("copied", [["id"], ["id", "later"]])
def test_copied_scores_give_no_estimate(copied, engine):
    table = TRIAL.assign(later=TRIAL["month"] > 0)
    with pytest.raises(FitError, match="copied scores"):
        trial(table.assign(pace=table.groupby(copied)["pace"].transform("first")), engine=engine)


@pytest.mark.r("clubSandwich")
def test_r_keeps_its_digits_with_a_year_and_its_square():
    table = TRIAL.assign(year=2000 + np.arange(len(TRIAL)) % 7)
    found = trial(table, adjust=["year", "I(year^2)"], engine="r").table
    centred = trial(table, adjust="poly(year, 2)").table
    np.testing.assert_allclose(found[["estimate", "df"]], centred[["estimate", "df"]], rtol=1e-4)
