"""`compare`, against what R users really save."""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge import InputError
from pacebridge.parity.compare import compare

OURS = pd.DataFrame(
    {
        "id": ["007", "7", "a", "b"],
        "slope": [0.1, -0.2, np.nan, np.inf],
        "p_value": [1e-20, 0.5, 0.2, 1],
    }
)


def statuses(comparison):
    return dict(zip(comparison.columns["quantity"], comparison.columns["status"], strict=True))


def test_rows_are_matched_by_key_in_any_order():
    assert compare(OURS, OURS[::-1])
    assert not compare(OURS, OURS.assign(id=["7", "007", "a", "b"]))


@pytest.mark.parametrize(
    ("column", "row", "value"),
    [
        ("slope", 1, -0.20001),
        ("slope", 0, np.nan),
        ("slope", 2, 0),
        ("slope", 3, 1),
        ("p_value", 0, 1e-19),
    ],
)
def test_a_difference_exits_1_and_names_its_row(tmp_path, cli, column, row, value):
    theirs = OURS.copy()
    theirs.loc[row, column] = value
    OURS.to_csv(tmp_path / "ours.csv", index=False)
    theirs[::-1].to_csv(tmp_path / "theirs.csv", index=False)
    finished = cli("compare", tmp_path / "ours.csv", tmp_path / "theirs.csv")
    assert finished.status == 1
    assert finished.err.partition("The worst rows:")[2].split()[4:6] == [
        f"ours.{column}",
        OURS["id"][row],
    ]


def test_the_tolerance_can_be_set():
    rounded = OURS.assign(slope=OURS["slope"] * 1.0001)
    assert compare(OURS, rounded, tolerance=1e-3)
    assert not compare(OURS, rounded, tolerance=1e-5)


def test_what_one_side_lacks_is_never_passed_over():
    for ours, theirs in ((OURS, OURS[1:]), (OURS[1:], OURS), (OURS, pd.concat([OURS, OURS[:1]]))):
        assert "1 of the rows ('007')" in repr(fewer := compare(ours, theirs))
        assert not fewer
        assert "Another 1 was not checked" in compare(ours, theirs, shared_rows=True).verdict()
    narrower = compare(OURS, OURS.drop(columns="p_value").assign(z=1.0))
    assert statuses(narrower) == {
        "table.slope": "agrees",
        "table.p_value": "not checked",
        "table.z": "not checked",
    }
    with pytest.raises(pacebridge.PacebridgeError, match="Another 2 were not checked"):
        narrower.insist(strict=True)


@pytest.mark.parametrize(
    "theirs", [OURS[["id"]], OURS[["id"]].assign(a=1, b=2), OURS.assign(id=list("wxyz")), OURS[:0]]
)
def test_nothing_compared_is_not_agreement(theirs):
    with pytest.raises(InputError, match="Nothing could be compared"):
        compare(OURS, theirs, shared_rows=True)


def test_a_shuffled_vector_does_not_agree_with_itself():
    values = pd.DataFrame({"x": [1.5, 2.5, 3.5]})
    assert compare(values, values)
    assert not compare(values, values[::-1])


def test_numbers_can_be_keys_and_columns_can_be_renamed():
    ours = pd.DataFrame({"arm": ["a", "a", "b"], "month": [12, 24, 12], "mean": [0.1, 0.2, 0.3]})
    assert compare(ours, ours[::-1])
    theirs = ours[::-1].set_axis(["group", "time", "emmean"], axis=1)
    assert compare(ours, theirs, key=["arm", "month"], rename=["time=month", "emmean=mean"])


@pytest.fixture
def fitted(project, r_code):
    people = project.people.assign(toy=project.toy)
    ours = pacebridge.cox(
        people, scores="toy", adjust=["age", "sex"], time="years", event="died", standardise=False
    )
    ours.save(project.folder / "ours")

    def in_r(code, name):
        r_code(
            "model <- survival::Surv(years, died) ~ toy + age + sex\n"
            "fit <- survival::coxph(model, d, eps = 1e-11, model = TRUE)\n"
            f"{code}\nNULL",
            d=people,
            file=str(project.folder / name),
        )
        return project.folder / "ours", project.folder / name

    return in_r


@pytest.mark.r
@pytest.mark.parametrize(
    ("code", "name", "agreeing"),
    [
        ("saveRDS(coef(summary(fit)), file)", "fit.rds", 3),
        ("write.csv(coef(summary(fit))[3:1, ], file)", "fit.csv", 3),
        ("write.csv2(data.frame(coef(summary(fit))), file)", "fit.csv", 3),
        ("write.table(coef(summary(fit)), file, sep = '\\t')", "fit.txt", 3),
        ("saveRDS(rev(coef(fit)), file)", "fit.rds", 1),
        ("saveRDS(list(n = 60, table = confint(fit)), file)", "fit.rds", 2),
        (
            "saveRDS(data.frame(term = names(coef(fit)), Estimate = unname(coef(fit)), "
            "std.error = unname(sqrt(diag(vcov(fit))))), file)",
            "fit.rds",
            2,
        ),
    ],
)
def test_rs_own_output(fitted, code, name, agreeing):
    comparison = compare(*fitted(code, name))
    assert comparison, comparison
    assert (comparison.columns["status"] == "agrees").sum() >= agreeing
    checked = comparison.columns.query("status == 'agrees'")
    assert checked["quantity"].str.startswith("coefficients.").all()
    assert statuses(comparison)["estimates"] == "not checked"


@pytest.mark.r
def test_a_saved_result_brings_its_stages_tolerance(fitted):
    ours, theirs = fitted("saveRDS(coef(fit) * (1 + 8e-7), file)", "fit.rds")
    assert compare(pd.read_csv(ours / "coefficients.csv"), theirs)
    assert not compare(ours, theirs)
    assert not compare(ours / "coefficients.csv", theirs)


@pytest.mark.r
def test_one_plain_fit_against_a_result_of_several_scores(project, r_code):
    people, file = project.people.assign(toy=project.toy), project.folder / "fit.rds"
    ours = pacebridge.cox(people, scores=["age", "toy"], adjust="sex", time="years", event="died")
    for rows, agrees in ((people, True), (people[1:], False)):
        r_code(
            "fit <- survival::coxph(survival::Surv(years, died) ~ scale(toy) + sex, d)\n"
            "saveRDS(coef(summary(fit)), file)\nNULL",
            d=rows,
            file=str(file),
        )
        comparison = compare(ours, file)
        assert bool(comparison) == agrees, comparison
        assert "model of 'toy'" in repr(comparison)


def test_a_small_difference_fails_and_points_to_rs_convergence():
    for factor, hinted in ((1.00001, True), (1.01, False)):
        comparison = compare(OURS, OURS.assign(slope=OURS["slope"] * factor))
        assert not comparison
        assert ("stops iterating" in repr(comparison)) == hinted


@pytest.mark.r
@pytest.mark.parametrize(
    ("second", "outcome"),
    [
        ("b = fit(~ scale(age) + sex)", {"b/coefficients.estimate": "agrees"}),
        ("fit(~ scale(age) + sex)", {"[[2]]/coefficients.estimate": "agrees"}),
        ("b = 1.01 * fit(~ scale(age) + sex)", {"b/coefficients.estimate": "DIFFERS"}),
        ("b = 1.01 * fit(~ scale(toy) + sex)", {"b/coefficients.estimate": "DIFFERS"}),
        ("a = 1.01 * fit(~ scale(age) + sex)", {"a (2)/coefficients.estimate": "DIFFERS"}),
        (
            "b = fit(~ scale(toy) + sex + smoker)",
            {"b": "not checked", "coefficients of age": "not checked"},
        ),
        ("b = list(fit(~ scale(age) + sex))", {"b": "not checked"}),
    ],
)
def test_every_model_of_a_list_is_checked_or_named(project, r_code, second, outcome):
    people, file = project.people.assign(toy=project.toy), project.folder / "fits.rds"
    ours = pacebridge.cox(people, scores=["age", "toy"], adjust="sex", time="years", event="died")
    r_code(
        "model <- \\(terms) update(survival::Surv(years, died) ~ 1, terms)\n"
        "fit <- \\(terms) coef(summary(survival::coxph(model(terms), d)))\n"
        f"saveRDS(list({'a = ' * (' = ' in second)}fit(~ scale(toy) + sex), {second}), file)\nNULL",
        d=people,
        file=str(file),
    )
    found = statuses(compare(ours, file))
    assert found["coefficients.estimate"] == "agrees"
    assert {name: found[name] for name in outcome} == outcome


def test_p_values_are_compared_on_the_log_scale():
    people = pacebridge.simulate_biomarkers(1500).people
    ours = pacebridge.cox(people, scores="age", time="years_followed", event="died")
    assert ours.table["p_value"][0] < 1e-30
    assert compare(ours, ours.table, table="estimates")
    for wrong in (1.9e-8, ours.table["p_value"] * 2):
        assert not compare(ours, ours.table.assign(p_value=wrong), table="estimates")


def test_groups_that_look_like_intervals_stay_labels():
    ours = pd.DataFrame(
        {"ages": ["40-49", "50-59"], "estimate": [0.1, 0.2], "conf_low": [0.05, 0.1]}
    )
    assert compare(ours, ours[::-1].drop(columns="conf_low"))
