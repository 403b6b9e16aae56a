import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2

import pacebridge
from pacebridge.core.errors import InputError
from pacebridge.numerics.mixed import one_way, simulation
from pacebridge.numerics.r_random import RRandom

PAIRS = pd.DataFrame({"id": list("aabbcc"), "y": [1, 3, 4, 6, 7, 9]})


def replicates(sizes, icc, seed=1):
    random, ids = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    shared = random.normal(0, np.sqrt(icc), len(sizes))[ids]
    return pd.DataFrame({"id": ids, "y": shared + random.normal(0, np.sqrt(1 - icc), len(ids))})


def icc(table, **options):
    return pacebridge.reliability(table, **{"scores": "y", "id": "id", "boot": 0} | options)


@pytest.fixture(params=["native", pytest.param("r", marks=pytest.mark.r("rptR"))])
def engine(request):
    return request.param


def test_three_pairs_worked_by_hand(engine):
    # The means are 2, 5 and 8. Sums of squares: 36 between, on 2 df, and 6 within, on 3 df. So the
    # residual variance is 2, that between samples (18 - 2)/2 = 8, and the ICC 8/10.
    # By maximum likelihood the deviance is 3·log(6/3) + 3·log(36/3), against 6·log(42/6).
    ratio = 6 * np.log(7) - 3 * np.log(2) - 3 * np.log(12)
    found = icc(PAIRS, engine=engine).table.iloc[0]
    assert found["icc"] == pytest.approx(0.8, abs=1e-7)
    assert [found["within_sd"], found["total_sd"]] == pytest.approx(np.sqrt([2, 10]))
    assert found["likelihood_ratio"] == pytest.approx(ratio)
    assert found["p_value"] == pytest.approx(7**-1.5)  # the tail of F(2, 3) beyond 18/2
    published = icc(PAIRS, as_published=True, engine=engine).table
    assert published["p_value"].item() == pytest.approx(chi2.sf(ratio, 1) / 2)
    assert (found["n"], found["people"]) == (6, 3)
    assert found[["conf_low", "conf_high", "std_error"]].isna().all()


def test_less_spread_between_samples_than_within_gives_zero(engine):
    found = icc(PAIRS.assign(y=[1, 9, 3, 8, 4, 6]), as_published=True, engine=engine).table.iloc[0]
    assert (found["icc"], found["p_value"]) == pytest.approx((0, 1), abs=1e-9)


def test_known_answer_for_lolipop(reference_data):
    table = reference_data / "lolipop_samples.csv"
    found = pacebridge.reliability(table, scores="Horvath1", id="subject", age="age").table.iloc[0]
    assert list(found[["icc", "conf_low", "conf_high"]]) == pytest.approx(
        [0.817305, 0.665792, 0.904356], abs=1e-6
    )
    assert found["std_error"] == pytest.approx(0.06133, abs=1e-5)
    assert found["p_value"] == pytest.approx(2.269e-10, rel=1e-3, abs=0)


@pytest.mark.r("rptR")
def test_interval_equals_that_of_rptr_with_its_own_defaults(r_code):
    table = replicates([2, 3, 2, 4] * 4, 0.8)
    theirs = r_code(
        """set.seed(42)
        fit <- rptR::rpt(y ~ (1 | id), "id", table, "Gaussian", nboot = 80)
        unname(unlist(c(fit$R, fit$CI_emp, fit$se, fit$P$LRT_P)))""",
        table=table,
    )
    ours = icc(table, boot=80, seed=42, as_published=True).table.iloc[0]
    columns = ["icc", "conf_low", "conf_high", "std_error", "p_value"]
    assert list(ours[columns]) == pytest.approx(list(theirs), abs=1e-5)


def on_chips(table):
    return table.assign(chip=np.random.default_rng(2).permutation(len(table)) // 4)


def test_adjusting_for_chips_keeps_a_planted_icc():
    # One such ICC has an SD of 0.014, so the mean of ten has 0.0045.
    scores = {f"y{seed}": replicates([2] * 400, 0.9, seed)["y"] for seed in range(10)}
    table = on_chips(replicates([2] * 400, 0.9))
    shifts = np.random.default_rng(3).normal(size=200)[table["chip"]]
    table = table.join(pd.DataFrame(scores).add(shifts, axis=0))
    found = icc(table, scores=list(scores), adjust="factor(chip)").table["icc"]
    assert found.mean() == pytest.approx(0.9, abs=0.014)


def test_lolipop_adjusted_for_chip_is_lmers(reference_data, engine):
    table = pd.read_csv(reference_data / "lolipop_samples.csv")
    table = table.assign(id=table["subject"], chip="c" + table["sample_id"].str[:10])
    result = icc(table, scores="Horvath1", age="age", adjust="chip", engine=engine)
    assert result.table["icc"][0] == pytest.approx(0.997, abs=5e-4)
    assert "and 1 between replicates" in result.notes[0]


@pytest.mark.r("rptR")
def test_adjusted_interval_equals_that_of_rptr(r_code):
    table = on_chips(replicates([2, 3, 1, 4] * 6, 0.8))
    theirs = r_code(
        """set.seed(42)
        fit <- rptR::rpt(y ~ factor(chip) + (1 | id), "id", table, "Gaussian", nboot = 40)
        unname(unlist(c(fit$R, fit$CI_emp, fit$se, fit$LRT$LRT_table$LR_D)))""",
        table=table,
    )
    ours = icc(table, adjust="factor(chip)", boot=40, seed=42).table.iloc[0]
    columns = ["icc", "conf_low", "conf_high", "std_error", "likelihood_ratio"]
    assert list(ours[columns]) == pytest.approx(list(theirs), abs=1e-5)


def test_draws_do_not_depend_on_the_size_of_a_batch(monkeypatch):
    table = replicates([2, 3, 1] * 5, 0.7)
    whole = icc(table, boot=50).table
    monkeypatch.setattr(simulation, "_DRAWS_AT_ONCE", 200)
    pd.testing.assert_frame_equal(icc(table, boot=50).table, whole, rtol=1e-12)


def test_the_lower_of_two_minima_is_found():
    groups = one_way.Groups(np.repeat(np.arange(30), [25] + [1] * 25 + [2] * 4), np.ones((58, 1)))
    sums = groups.sums(next(simulation.simulate([groups.codes], [0.3], 2000, RRandom(1))))
    grid = np.array(
        [sums.deviance(ratio[None], True) for ratio in np.expm1(np.linspace(0, 4, 400))]
    )
    dips = np.diff(np.sign(np.diff(grid, axis=0, prepend=np.inf)), axis=0) > 0
    assert (dips.sum(axis=0) > 1).any()
    assert (sums.deviance(sums.best_ratio(), True) <= grid.min(axis=0) + 1e-9).all()


@given(st.integers(2, 30), st.integers(2, 5), st.floats(0, 0.9999), st.floats(-1e4, 1e4))
def test_balanced_groups_give_the_anova_estimate(people, size, truth, offset):
    table = replicates([size] * people, truth)
    values = table["y"].to_numpy().reshape(people, size)
    between, within = size * values.mean(axis=1).var(ddof=1), values.var(axis=1, ddof=1).mean()
    expected = max(0, (between - within) / (between + (size - 1) * within))
    found = icc(table.assign(y=table["y"] + offset)).table["icc"][0]
    assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (PAIRS.assign(id=list("abcdef")), {}, "and replicates"),
        (PAIRS.assign(id="a"), {}, "two or more values of 'id'"),
        (PAIRS.assign(y=[1, 1, 4, 4, 7, 7]), {}, "are identical"),
        (PAIRS.assign(y=1), {}, "does not vary"),
        (PAIRS.assign(age=PAIRS["y"] * 2), {"age": "age"}, "Nothing is left of 'y'"),
        (PAIRS, {"adjust": "id"}, "'id' has its own place"),
        (PAIRS.assign(chip=list("xxyyzz")), {"adjust": "chip"}, "leave 0 degrees"),
        (PAIRS.assign(chip=list("wxxyyz")), {"adjust": "chip"}, "0 between replicates"),
        (PAIRS, {"boot": 1}, "at least 2"),
    ],
)
def test_refusals(table, options, message, engine):
    with pytest.raises(InputError, match=message):
        icc(table, engine=engine, **options)
