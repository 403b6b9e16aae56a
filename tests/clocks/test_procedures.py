"""Squares, means, standardising, supplied fill values, residuals and doubtful scores."""

from dataclasses import replace
from math import nan

import numpy as np
import pandas as pd
import pytest

from pacebridge import Clock, InputError, add_clock, load_clock, score
from pacebridge.clocks import whole_array
from pacebridge.clocks.published import BUNDLED, RULES, About
from pacebridge.io.betas.matrix_file import Part
from tests.clocks.test_by_hand import LINEAR, PROBES, A, B, C, E, betas

STANDARDISED = Clock(
    "z",
    pd.Series({A: 1.0, B: 10.0}),
    50.0,
    rules=replace(RULES["linear"], preprocessing="standardise"),
)


@pytest.mark.parametrize("spelling", ["{}_2", "{}^2", "I({}^2)"])
def test_a_square_is_of_the_beta_or_of_its_fill_value(spelling, engine):
    rows = {A: [2, 0.5], spelling.format(A): [10, 0.9], spelling.format(B): [100, nan]}
    table = pd.DataFrame(rows, ["weight", "fill"]).T
    data = betas(whole=[0.2, 0.1, 0, 0, 0], filled=[nan, 0.3, 0, 0, 0])
    scores = score(data, clock=table, min_coverage=0.5, engine=engine).table["score"]
    assert scores.tolist() == pytest.approx([0.4 + 0.4 + 1, 1 + 2.5 + 9])


def test_a_mean_is_over_the_probes_present(engine):
    # The mean of 10·(beta − 0.1).
    rules = replace(RULES["linear"], aggregate="mean")
    clock = Clock("mean", pd.Series(2.0, PROBES), -1.0, rules=rules, fill=pd.Series(0.1, PROBES))
    data = betas(four=[0.2, 0.3, 0.4, 0.5, 0], three=[nan, 0.3, 0.4, 0.5, 0]).drop(E)
    result = score(data, clock=clock, min_coverage=0.5, fill=pd.Series({E: 0.9}), engine=engine)
    assert result.table["score"].tolist() == pytest.approx([2.5, 3])
    assert set(result["probes"]["fill_source"]) == {"left out"}


def test_standardising_counts_every_probe_of_the_sample(engine):
    data = betas(whole=[0.8, 0.2, 0.2, 0.8, 0.5], short=[0.4, 0.6, nan, nan, 0.2], flat=[0.3] * 5)
    table = score(data, clock=STANDARDISED, engine=engine).table
    assert table["score"].tolist() == pytest.approx([41, 60, nan], nan_ok=True)
    assert table["status"].tolist()[1:] == [
        "standardised over too few probes",
        "unlike methylation data",
    ]


def test_standardising_takes_one_pass_over_files_in_any_layout(tmp_path, monkeypatch):
    names = [f"cg{n:08d}" for n in range(300, 0, -1)]
    data = pd.DataFrame(np.random.default_rng(0).random((300, 6)), names).add_prefix("s")
    data.iloc[:, :2].to_csv(rows := tmp_path / "rows.csv")
    data.iloc[:, 2:].T.to_csv(columns := tmp_path / "columns.csv")
    chunks, passes = Part.chunks, []

    def small_tiles(self, wanted, size):
        passes.append(self.origin)
        return chunks(self, wanted, 100)

    monkeypatch.setattr(Part, "chunks", small_tiles)
    monkeypatch.setattr(whole_array, "_WHOLE_ARRAY", 300)
    result = score([rows, columns], clock=[STANDARDISED, LINEAR])
    z = (data - data.mean()) / data.std()
    np.testing.assert_allclose(result["by_sample"]["z"], 50 + z.loc[A] + 10 * z.loc[B], atol=1e-12)
    assert (len(passes), set(result.table["status"])) == (2, {"ok"})


def test_a_clock_with_suffixed_probes_reads_plain_ones(engine):
    clock = Clock("v2", pd.Series({f"{A}_TC21": 1.0, f"{A}_BC22": 10.0, f"{C}_TC21": 100.0}))
    table = score(betas(s=[0.1, 0.2, 0.3, 0.4, 0.5]), clock=clock, engine=engine).table
    assert table[["score", "coverage"]].iloc[0].tolist() == pytest.approx([31.1, 1])


def test_a_clock_scores_a_cohort_on_both_kinds_of_array(engine):
    clocks = [Clock("v2", pd.Series({f"{A}_TC21": 1.0})), Clock("v1", pd.Series({A: 1.0}))]
    newer = pd.DataFrame({"v2": [0.2, 0.4]}, [f"{A}_TC21", f"{A}_BC22"])
    table = score([betas(v1=[0.5] * 5), newer], clock=clocks, engine=engine).table
    assert table["score"].tolist() == pytest.approx([0.5, 0.2, 0.5, 0.3])


def test_supplied_values_serve_where_a_clock_has_none_of_its_own(engine):
    data = betas(s=[0.5] * 5).drop([A, E])
    with pytest.raises(InputError, match="no fill value"):
        score(data, clock=LINEAR, min_coverage=0.5, engine=engine)
    clocks = [LINEAR, replace(LINEAR, name="blood", blood_fill=True)]
    fill = pd.DataFrame({"probe": [A, E], "beta": [0.1, 0.2]})
    result = score(data, clock=clocks, fill=fill, min_coverage=0.5, engine=engine)
    assert result.table["score"].tolist() == pytest.approx([5.5 + 0.9 + 1, 5.5 + 0.1 + 1])
    assert result["probes"]["fill_source"].tolist() == ["clock reference", *["supplied"] * 3]


def test_blood_fills_a_clock_of_another_tissue_only_on_request():
    data = (load_clock("lee_robust").weights[1:] * 0 + 0.5).to_frame("s")
    with pytest.raises(InputError, match="--fill: blood"):
        score(data, clock="lee_robust")
    assert score(data, clock="lee_robust", fill="blood")["probes"]["fill"].notna().tolist() == [
        True
    ]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [({"beta": [45]}, "45 is not a beta"), ({"a": [0], "b": [1]}, "one column")],
)
def test_faulty_fill_values_are_refused(columns, cause):
    with pytest.raises(InputError, match=cause):
        score(betas(s=[0.5] * 5), clock=LINEAR, fill=pd.DataFrame({"probe": [E]} | columns))


@pytest.mark.r
def test_adjusted_residuals_are_those_of_lm(r_code, engine):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.random((5, 30)), PROBES).add_prefix("s")
    cells = pd.DataFrame(random.dirichlet([5, 3, 2], 30), columns=["Neu", "T cell", "B"])
    sheet = cells.assign(id=data.columns, age=random.uniform(20, 80, 30), plate=list("xyz") * 10)
    sheet.loc[3, "B"] = nan
    clocks = [replace(LINEAR, name=unit, about=About(unit=unit)) for unit in ("years", "kb")]
    adjust = ["Neu", "T cell", "B", "plate"]
    result = score(data, clock=clocks, samples=sheet[::-1], adjust=adjust, engine=engine)
    wide = result["by_sample"]
    expected = r_code(
        "unname(resid(lm(y ~ age + Neu + `T cell` + B + plate, d, na.action = na.exclude)))",
        d=sheet.assign(y=1 + data.T.to_numpy() @ [1, 2, 3, 4, 5]),
    )
    np.testing.assert_allclose(wide["years_residual"], expected, rtol=0, atol=1e-12)
    np.testing.assert_allclose(wide["years_difference"], wide["years"] - sheet["age"])
    assert "kb_difference" not in wide
    assert result.table["difference"].notna().tolist() == [True] * 30 + [False] * 30


def test_a_covariate_for_each_sample_leaves_no_residuals():
    sheet = pd.DataFrame({"id": list("abcd"), "age": [40, 50, 60, 65], "chip": list("wxyz")})
    data = betas(a=0.1, b=0.2, c=0.4, d=0.3)
    assert score(data, clock=LINEAR, samples=sheet, adjust="chip").table["residual"].isna().all()
    with pytest.raises(InputError, match="--adjust needs a sample sheet"):
        score(data, clock=LINEAR, adjust="chip")


def test_what_is_not_methylation_keeps_its_number_but_is_not_ok(engine):
    random, blood = np.random.default_rng(0), load_clock("hannum").fill
    data = pd.DataFrame({f"sound{n}": blood + random.normal(0, 0.05, 71) for n in range(4)})
    data = data.clip(0, 1).assign(
        near_zero=random.exponential(1e-4, 71),
        noise=random.random(71),
        shuffled=random.permutation(blood),
        divided_twice=blood / 100,
    )
    sheet = pd.DataFrame({"id": data.columns, "age": range(40, 48)})
    table = score(data, clock="hannum", samples=sheet, engine=engine).table
    assert table["status"].tolist() == ["ok"] * 4 + ["unlike methylation data"] * 4
    np.testing.assert_allclose(table["score"], load_clock("hannum").weights @ data)
    assert table["residual"].notna().tolist() == [True] * 4 + [False] * 4


def test_a_score_out_of_range_keeps_its_number(engine):
    clock = replace(LINEAR, about=About(lowest=2.0, highest=10.0))
    result = score(betas(low=0.0, within=0.5, high=1.0), clock=clock, engine=engine)
    assert result["by_sample"]["sum"].tolist() == pytest.approx([1, 8.5, 16])
    outside = "outside the plausible range"
    assert result.table["status"].tolist() == [outside, "ok", outside]
    assert [note.kind for note in result.notes] == ["caution"]


def test_all_scores_what_it_can_and_says_why_not():
    add_clock("sexed", replace(load_clock("hannum"), female_weight=1.0))
    data = pd.concat([load_clock(name).fill for name in ("hannum", "weidner")]).to_frame("a")
    sheet = pd.DataFrame({"id": ["a"], "age": [50]})
    result = score(data, clock=["all", "Hannum"], samples=sheet)
    clocks = result["clocks"].set_index("clock")
    assert set(clocks.index) == {*BUNDLED, "sexed"}
    assert set(clocks.query("scored == 1").index) == {"hannum", "weidner"}
    assert clocks["reason"].isna().equals(clocks["scored"] == 1)
    assert clocks["reason"]["sexed"] == "needs age and sex from a sample sheet"
    assert any("pacebridge clocks add all" in note for note in result.notes)
    assert len(result.notes) < 8
