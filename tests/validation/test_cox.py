import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import pacebridge
from pacebridge import InputError
from tests.validation.cohorts import LOG_RATIO, cohort

FOLLOW_UP = {"time": "years", "event": "died"}
THREE = pd.DataFrame({"x": [1, 0, 0], "years": [1, 1, 2], "died": [1, 1, 0], "entry": 0.0})


def by_hand(table, engine, **options):
    return pacebridge.cox(
        table, scores="x", standardise=False, engine=engine, **FOLLOW_UP | options
    )


def test_tied_deaths_worked_by_hand(engine):
    """With r = exp(β), all three weigh r + 2 at the first death. For the second, Efron halves the
    two who die, which leaves (r + 3)/2. So L = 2r/((r + 2)(r + 3)), whose top is at r² = 6.
    Breslow's rule would give r = 2."""
    result = by_hand(THREE, engine)
    r = np.sqrt(6)
    std_error = (2 * r / (r + 2) ** 2 + 3 * r / (r + 3) ** 2) ** -0.5
    effect, model = result.table.iloc[0], result["models"].iloc[0]
    assert effect["hazard_ratio"] == pytest.approx(r, rel=1e-8)
    assert effect["std_error"] == pytest.approx(std_error, rel=1e-8)
    assert effect["ratio_high"] == pytest.approx(r * np.exp(1.959964 * std_error), rel=1e-6)
    assert effect["p_value"] == pytest.approx(2 * norm.sf(np.log(r) / std_error))
    assert model["log_likelihood"] == pytest.approx(np.log(2 * r / (r + 2) / (r + 3)))
    assert model["concordance"] == 0.75  # against the survivor: one pair right, and one tied


def test_a_test_of_proportionality_that_cannot_be_made_is_a_gap(engine):
    result = by_hand(THREE, engine)
    assert result["models"][["ph_p_value", "ph_global_p_value"]].isna().all(axis=None)
    assert "too few event times" in result.notes[0]


@pytest.mark.parametrize(("entry", "ratio"), [(1, np.sqrt(6)), (1 - 1e-12, np.sqrt(6)), (0.5, 1)])
def test_someone_is_at_risk_only_after_entry(engine, entry, ratio):
    """A fourth person with x = 1, if at risk, makes L proportional to r/(r + 1)²."""
    table = pd.concat([THREE, pd.DataFrame([{"x": 1, "years": 2, "died": 0, "entry": entry}])])
    result = by_hand(table, engine, entry="entry")
    assert result.table["hazard_ratio"][0] == pytest.approx(ratio, rel=1e-8)


def test_two_copies_halve_the_variance_unless_they_are_clustered(engine):
    table = cohort(60, seed=1).rename_axis("person").reset_index()
    twice = pd.concat([table.assign(copy=1), table.assign(copy=2)])

    def std_error(rows, **options):
        result = pacebridge.cox(
            rows, scores="pace", standardise=False, engine=engine, **FOLLOW_UP | options
        )
        return result.table["std_error"][0]

    assert std_error(twice, strata="copy") == pytest.approx(std_error(table) / np.sqrt(2))
    clustered = std_error(twice, strata="copy", cluster="person")
    assert clustered == pytest.approx(std_error(table, cluster="person"))


def test_kaplan_meier_groups_worked_by_hand(engine):
    table = pd.DataFrame(
        {"x": [-1, -1, -1, 1, 1, 1], "years": [2, 3, 5, 1, 1, 4], "died": [1, 0, 1, 1, 1, 0]}
    )
    steps = by_hand(table, engine)["survival"]
    assert steps["group"].tolist() == ["low", "low", "high"]
    expected = [[2, 3, 1, 2 / 3], [5, 1, 1, 0], [1, 3, 2, 1 / 3]]
    np.testing.assert_allclose(steps[["time", "at_risk", "events", "survival"]], expected)


def test_grimage_in_nhanes(reference_data, engine):
    effect = pacebridge.cox(
        reference_data / "nhanes_dnam_600.csv.gz",
        scores="GrimAgeMort",
        time="followup_years",
        event="died",
        age="age",
        adjust="sex",
        engine=engine,
    ).table.iloc[0]
    assert effect["estimate"] == pytest.approx(0.382741137, abs=1e-9)
    assert effect["std_error"] == pytest.approx(0.059007592, abs=1e-9)
    assert (effect["n"], effect["events"]) == (600, 324)


def test_recovers_a_simulated_hazard_ratio_and_notices_a_fading_one():
    table = cohort(20_000, seed=2)
    result = pacebridge.cox(table, scores="pace", age="age", **FOLLOW_UP)
    assert result.table["estimate"][0] == pytest.approx(LOG_RATIO, abs=0.03)
    assert result["models"]["ph_p_value"][0] > 0.01

    late = table["years"] > 5
    table.loc[late, "pace"] = np.random.default_rng(0).permutation(table["pace"][late])
    assert pacebridge.cox(table, scores="pace", **FOLLOW_UP)["models"]["ph_p_value"][0] < 1e-6


@pytest.mark.r
@pytest.mark.parametrize(("entry", "strata"), [(None, []), ("entry", ["sex"])])
def test_a_level_without_events_gives_what_plain_coxph_tends_to(r_code, engine, entry, strata):
    table = cohort(200, seed=3).query("years > entry")
    table.loc[table.query("died == 0").index[:30], "site"] = "abroad"  # the reference level
    options = {"scores": "pace", "entry": entry, "strata": strata, "engine": engine} | FOLLOW_UP
    result = pacebridge.cox(table, adjust="site", **options)
    plain = f"""
    strata <- survival::strata
    fit <- survival::coxph(survival::Surv({entry or "0 * entry"}, years, died) ~
                             scale(pace) + site {"+ strata(sex)" if strata else ""}, table)
    c(coef(fit)[[1]], sqrt(vcov(fit)[1, 1]), fit$n, fit$concordance[["concordance"]])
    """
    ours = [*result.table.loc[0, ["estimate", "std_error", "n"]], *result["models"]["concordance"]]
    np.testing.assert_allclose(ours, r_code(plain, table=table), atol=1e-6)
    assert "a level of 'site' with no events (1 of its levels)" in result.notes[0]
    with pytest.raises(InputError, match="reference level 'abroad' of 'site' has no events"):
        pacebridge.cox(table, adjust="site", reference="site=abroad", **options)

    # The survivors stay in the Kaplan–Meier curves, which no covariate may change.
    pd.testing.assert_frame_equal(result["survival"], pacebridge.cox(table, **options)["survival"])


@pytest.mark.r
def test_equal_rows_stay_tied_after_residualising():
    options = {"scores": "visits", "age": "before"} | FOLLOW_UP
    ours, theirs = (pacebridge.cox(cohort(200, 7), engine=e, **options) for e in ("native", "r"))
    assert ours["models"]["concordance"][0] == pytest.approx(theirs["models"]["concordance"][0])


def test_each_event_has_its_own_time(engine):
    table = cohort(80, seed=4).assign(later=lambda rows: rows["years"][::-1].to_numpy())
    options = {"scores": "pace", "engine": engine}
    both = pacebridge.cox(table, time=["years", "later"], event=["died", "stroke"], **options)
    alone = pacebridge.cox(table, time="later", event="stroke", **options)
    pd.testing.assert_series_equal(both.table.iloc[1], alone.table.iloc[0], check_names=False)


def test_an_event_coded_otherwise_needs_its_value(engine):
    table = cohort(80, seed=5)
    coded = table.assign(died=np.where(table["died"], 2, table["stroke"]))
    options = {"scores": "pace", "engine": engine} | FOLLOW_UP
    with pytest.raises(InputError, match=r"--missing-value.*--event-value"):
        pacebridge.cox(coded, **options)
    result = pacebridge.cox(coded, event_value=2, **options)
    pd.testing.assert_frame_equal(result.table, pacebridge.cox(table, **options).table)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"years": -9}, {}, "row 1, column 'years': '-9' is a negative time"),
        ({"entry": 99}, {"entry": "entry"}, "later than its entry"),
        ({"family": 1}, {"cluster": "family", "as_published": True}, "only one cluster"),
        ({}, {"cluster": "site"}, "at least 4 people or clusters, and the rows have 3"),
        ({"chip": "2.00E+11"}, {"cluster": "chip"}, "rounded as a number"),
        ({}, {"time": ["years", "entry"]}, "one for each --event"),
        ({}, {"entry": "years"}, "different columns"),
    ],
)
def test_follow_up_that_cannot_be_used(engine, changes, options, message):
    table = cohort(40, seed=6).assign(**changes)
    with pytest.raises(InputError, match=message):
        pacebridge.cox(table, scores="pace", engine=engine, **FOLLOW_UP | options)


def test_censored_values_are_listed_and_unknown_ones_can_be_left_out():
    table = cohort(200, seed=5).assign(
        died=lambda rows: (rows["died"] + 1).mask(rows.index < 30, 99)
    )
    options = {"scores": "pace", "event_value": 2} | FOLLOW_UP
    listed = f"'1' ({(table['died'] == 1).sum()}), '99' (30). If one of these means unknown"
    assert listed in pacebridge.cox(table, **options).notes[0]
    assert pacebridge.cox(table, missing_value="99", **options).table["n"].item() == 170


def test_command(cli, tmp_path):
    THREE.to_csv(path := tmp_path / "three.csv", index=False)
    flags = "--scores x --time years --event died --no-standardise"
    finished = cli("cox", path, *flags.split())
    assert finished.status == 0
    header, row = (line.split(",") for line in finished.out.splitlines())
    assert float(row[header.index("hazard_ratio")]) == pytest.approx(np.sqrt(6))


@pytest.mark.parametrize("event_value", [None, 1])
def test_survivors_left_blank_are_refused_until_they_have_a_code(event_value):
    table = cohort(400, 1)
    causes = 1 + table["stroke"] * bool(event_value)
    table["cause"] = causes.where(table["died"] == 1)
    options = {"scores": "pace", "time": "years", "event": "cause", "event_value": event_value}
    with pytest.raises(InputError, match="may be the survivors"):
        pacebridge.cox(table, **options)
    table["cause"] = table["cause"].fillna(0).mask(table.index < 50)
    assert pacebridge.cox(table, **options).table["n"].item() == len(table) - 50


@pytest.mark.r
@pytest.mark.parametrize(
    ("stage", "options"), [("cox", {"strata": "stroke"}), ("hazard_curves", {"knots": 1})]
)
def test_r_fits_the_formula_of_awkward_covariates(stage, options):
    """Large units, an aliased column, an empty first level, and an interaction that R renames."""
    table = cohort(300, seed=8).rename(columns={"site": "gamma1(site) ~ 1"})
    table["cells"] = table["bmi"] * 1e9
    bands = "cut(age, c(0, 1, 65, 200))"
    adjust = ["cells", "bmi", f"`gamma1(site) ~ 1`:{bands}", bands, "gamma1(site) ~ 1"]
    run = getattr(pacebridge, stage)
    result = run(table, scores="pace", adjust=adjust, verify=True, **FOLLOW_UP, **options)
    assert result.flags == {"aliased"}
