"""Cases small enough to work on paper, in both engines."""

from dataclasses import replace
from hashlib import sha256
from math import exp, nan

import pandas as pd
import pytest

from pacebridge import Clock, InputError, score

PROBES = [f"cg{n:08d}" for n in range(1, 6)]
A, B, C, D, E = PROBES
TARGET = pd.Series([0.9, 0.1, 0.4, 0.2, 0.7], PROBES)
DUNEDIN = Clock(
    "five",
    pd.Series({A: 1.0, B: 10.0}),
    100.0,
    rules="dunedinpace",
    fill=pd.Series({A: 0.85, B: 0.15}),
    background=TARGET,
)
LINEAR = Clock("sum", pd.Series([1.0, 2, 3, 4, 5], PROBES), 1.0, fill=TARGET.drop(E))


def betas(**samples):
    return pd.DataFrame(samples, PROBES)


def test_a_beta_takes_the_target_at_its_rank_and_ties_share(engine):
    data = betas(plain=[0.3, 0.6, 0.1, 0.2, 0.8], tied=[0.5, 0.1, 0.5, 0.2, 0.3])
    result = score(data, clock=DUNEDIN, normalised=True, engine=engine)
    assert result["normalised"]["plain"].tolist() == pytest.approx([0.4, 0.7, 0.1, 0.2, 0.9])
    assert result["normalised"]["tied"].tolist() == pytest.approx([0.8, 0.1, 0.8, 0.2, 0.4])
    assert result.table["score"].tolist() == pytest.approx([107.4, 101.8])
    assert result["probes"].empty


def test_a_sparse_background_probe_leaves_everyones_ranking(engine):
    data = betas(whole=[0.3, 0.6, 0.1, 0.2, 0.8], gap=[0.3, 0.6, 0.1, 0.2, nan])
    result = score(data, clock=DUNEDIN, engine=engine)
    # Rank 3 of 4 stands at position 1 + 4·2/3 of the target: 0.4 + 0.3·2/3 = 0.6.
    assert result.table["score"].tolist() == pytest.approx([109.6, 109.6])
    assert result.table["imputation_shift"].tolist() == pytest.approx([2.2, 2.2])
    assert result["probes"][["probe", "fill_source", "replaced"]].values.tolist() == [
        [E, "none", True]
    ]
    alone = score(data, clock=DUNEDIN, impute="per_sample", engine=engine)
    assert alone.table["score"].tolist() == pytest.approx([107.4, 107.4])
    assert alone["probes"][["fill", "fill_source"]].values.tolist() == [[0.7, "background mean"]]


def test_a_gap_takes_the_mean_of_the_samples_that_pass(engine):
    data = betas(**{f"s{n}": [n / 10, 0, 0, 0, 0] for n in range(1, 5)})
    data = data.assign(gap=[nan, 0, 0, 0, 0], poor=[1, nan, nan, 0, 0])
    result = score(data, clock=LINEAR, engine=engine)
    assert result.table["score"].tolist() == pytest.approx(
        [1.1, 1.2, 1.3, 1.4, 1.25, nan], nan_ok=True
    )
    assert result.table["coverage"].tolist() == pytest.approx([1, 1, 1, 1, 0.8, 0.6])
    assert result.table["imputation_shift"][4] == pytest.approx(0.25 - 0.9)
    assert result.table["status"][5] == "too few scoring probes observed"
    assert "sum: 1 of 6 samples has no score: too few scoring probes observed." in result.notes


def test_a_linear_clock_keeps_what_was_observed_and_never_fills_with_zero(engine):
    data = betas(whole=[0.5] * 5, gap=[nan, 0.5, 0.5, 0.5, 0.5], unfillable=[0.5] * 4 + [nan])
    table = score(data, clock=LINEAR, engine=engine).table
    assert table["score"].tolist() == pytest.approx([8.5, 8.9, nan], nan_ok=True)
    assert table["status"][2] == "no fill value for a missing probe"


def test_framingham_coverage_counts_importance(engine):
    clock = replace(DUNEDIN, rules="framinghampace", importance=pd.Series({A: 0.25, B: 0.75}))
    data = betas(minor=[nan, 0.6, 0.1, 0.2, 0.8], major=[0.3, nan, 0.1, 0.2, 0.8])
    result = score(data, clock=clock, engine=engine)
    assert result.table["coverage"].tolist() == pytest.approx([0.75, 0.25])
    # The clock's own 0.85 stands in for A, and ranks highest.
    assert result.table["score"].tolist() == pytest.approx([104.9, nan], nan_ok=True)
    assert result["clocks"]["rating"][0] == "Poor"


def test_suffixes_lower_the_threshold_unless_the_user_sets_one(clocks, simulate, engine):
    thin = simulate(gaps=0).drop(clocks[0].probes[1::4], errors="ignore")
    suffixed = thin.add_suffix("_TC21", axis=0)
    assert score(suffixed, clock=clocks[0], engine=engine)["clocks"]["threshold"][0] == 0.7
    for data, options in ((thin, {}), (suffixed, {"min_coverage": 0.8})):
        with pytest.raises(InputError, match="too few background probes in the data"):
            score(data, clock=clocks[0], engine=engine, **options)


def test_a_clock_with_suffixed_probes_keeps_its_replicates_apart(engine):
    weights = pd.Series({f"{A}_TC21": 1.0, f"{A}_BC22": 10.0})
    both = [Clock("apart", weights), Clock("averaged", pd.Series({A: 1.0}))]
    data = pd.DataFrame({"s": [0.2, 0.4]}, weights.index)
    assert score(data, clock=both, engine=engine).table["score"].tolist() == pytest.approx(
        [4.2, 0.3]
    )


def test_horvaths_transform(engine):
    clock = Clock("years", pd.Series({A: 2.0}), -1.0, "horvath")
    data = betas(child=[0] * 5, twenty=[0.5] * 5, adult=[1] * 5)
    scores = score(data, clock=clock, engine=engine).table["score"]
    assert scores.tolist() == pytest.approx([21 * exp(-1) - 1, 20, 41])


def test_age_sex_and_residuals_come_from_the_sheet_by_id(engine):
    clock = Clock("grim", pd.Series({A: 30.0}), age_weight=0.5, female_weight=-3)
    data = betas(a=[0.1] * 5, b=[0.2] * 5, c=[0.1] * 5, unlisted=[0.1] * 5)
    sheet = pd.DataFrame({"id": ["c", "b", "a"], "Age": [60, 50, 40], "Sex": ["F", "m", "female"]})
    result = score(data, clock=[clock, LINEAR], samples=sheet, engine=engine)
    wide = result["by_sample"]
    assert wide["grim"].tolist() == pytest.approx([20, 31, 30, nan], nan_ok=True)
    assert wide["grim_residual"].tolist() == pytest.approx([-2, 4, -2, nan], nan_ok=True)
    assert result.table["status"][3] == "needs age and sex from a sample sheet"
    assert wide["sum"][3] == pytest.approx(2.5)


@pytest.mark.parametrize("rows", [PROBES[:1], ["cg99999999"]])
def test_no_score_at_all_is_a_refusal_with_each_reason(rows, engine):
    with pytest.raises(InputError, match=r"five: too few scoring.*sum: too few scoring"):
        score(pd.DataFrame({"s": 0.5}, rows), clock=[DUNEDIN, LINEAR], engine=engine)


def test_one_clock_may_fail_while_another_scores(engine):
    elsewhere = Clock("elsewhere", pd.Series({"cg99999999": 1.0}))
    result = score(betas(s=[0.5] * 5), clock=[elsewhere, LINEAR], engine=engine)
    assert result.table["status"].tolist() == ["too few scoring probes observed", "ok"]
    assert result["probes"][["probe", "absent"]].values.tolist() == [["cg99999999", True]]


def test_the_checksum_names_the_weights_in_any_order():
    lines = f"Intercept,100\n{A},1\n{B},10\n"
    turned = replace(DUNEDIN, weights=DUNEDIN.weights[::-1])
    clocks = score(betas(s=[0.5] * 5), clock=turned)["clocks"]
    assert clocks["checksum"].item() == sha256(lines.encode()).hexdigest()


@pytest.mark.parametrize(
    ("columns", "options", "outcome"),
    [
        ({"sex": [2, 1]}, {"female": 2}, [1, 0]),
        ({"Female": [0, 1]}, {"sex": "female"}, [0, 1]),
        ({"female": [0, 1]}, {}, [0, 1]),
        ({"sex": ["M", "M"]}, {}, [0, 0]),
        ({"sex": ["M", "H"]}, {"female": "M"}, [1, 0]),
        ({"sex": ["M", "F"]}, {"female": "F"}, [0, 1]),
        ({"sex": ["M", "F"]}, {"female": "M"}, "means female already"),
        ({"sex": [2, 1]}, {}, "--female"),
        ({"female": ["No", "Yes"]}, {}, "--female"),
        ({"female": ["No", "Yes"]}, {"female": "Yes"}, [0, 1]),
        ({"sex": [2, 1]}, {"female": 0}, "--female"),
        ({"sex": ["F", "M"], "age": [50, -9]}, {}, "-9.*--missing-value"),
    ],
)
def test_codes_for_sex_are_never_guessed(columns, options, outcome):
    clock = Clock("sex", pd.Series({A: 1.0}), -50.0, age_weight=1, female_weight=1)
    sheet = pd.DataFrame({"id": ["a", "b"], "age": 50} | columns)
    data = betas(a=[0] * 5, b=[0] * 5)
    if isinstance(outcome, str):
        with pytest.raises(InputError, match=outcome):
            score(data, clock=clock, samples=sheet, **options)
    else:
        assert score(data, clock=clock, samples=sheet, **options).table["score"].tolist() == outcome


def test_an_age_column_without_a_sheet_is_refused():
    with pytest.raises(InputError, match="--samples"):
        score(betas(s=[0.5] * 5), clock=LINEAR, age="years")
