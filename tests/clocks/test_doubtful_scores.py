"""Scores that cannot be trusted, and what they must not reach. All the betas are simulated."""

from dataclasses import replace
from math import nan

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge import Clock, InputError, load_clock, score
from pacebridge.clocks import whole_array
from pacebridge.clocks.blood_medians import blood_medians
from tests.clocks.test_by_hand import LINEAR, A, E, betas
from tests.clocks.test_procedures import STANDARDISED

HANNUM = load_clock("hannum")
WEIGHTS = HANNUM.weights


def blood(samples, clock=HANNUM):
    noise = np.random.default_rng(0).normal(0.02, 0.02, (len(clock.fill), samples))
    return pd.DataFrame(noise, clock.probes).add(clock.fill, axis=0).clip(0, 1).add_prefix("s")


def test_what_is_not_methylation_enters_no_mean(engine):
    data, probe = blood(8), WEIGHTS.abs().idxmax()
    data.loc[probe, "s0"] = nan
    sheet = pd.DataFrame({"id": [*data, "zero"], "age": range(40, 49)})
    result = score(data.assign(zero=0.0), clock="hannum", samples=sheet, engine=engine)
    expected = WEIGHTS @ data["s0"].fillna(data.loc[probe].mean())
    assert result.table["score"][0] == pytest.approx(expected, abs=1e-10)
    assert result["by_sample"].set_index("sample").isna().sum(axis=1).tolist() == [0] * 8 + [3]
    published = score(data.assign(zero=0.0), clock="hannum", as_published=True, engine=engine)
    assert published["probes"]["fill"].item() == pytest.approx(data.loc[probe].sum() / 8)
    assert published["by_sample"]["hannum"].notna().all()


def test_a_compressed_sample_is_unlike_methylation(engine):
    data = blood(1, load_clock("horvath"))
    data = data.assign(raised=0.2 + 0.8 * data["s0"], lowered=0.6 * data["s0"])
    statuses = score(data, clock="horvath", engine=engine).table["status"]
    assert statuses.tolist() == ["ok", *["unlike methylation data"] * 2]


def test_a_study_leaves_out_or_names_the_doubtful_scores(tmp_path):
    data = blood(12).assign(s0=0.0)
    data.loc[WEIGHTS.nlargest(12).index, "s1"] = 1.0
    data.to_csv(tmp_path / "betas.csv")
    sheet = pd.DataFrame({"sample": data.columns, "age": range(40, 52)})
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    (file := tmp_path / "study.toml").write_text(
        """cohorts.main = { table = "sheet.csv", betas = "betas.csv", age = "age" }
        steps.score = { clock = "hannum" }
        steps.age-trend = { join = "score", scores = "hannum" }"""
    )
    trend = pacebridge.run_study(file, report=False)["age-trend"]
    sound = sheet.assign(hannum=(WEIGHTS @ data).to_numpy())[1:]
    expected = pacebridge.age_trend(sound, scores="hannum", age="age")
    pd.testing.assert_frame_equal(trend.table, expected.table)
    cautions = " ".join(note for note in trend.notes if note.kind == "caution")
    assert "left out: unlike methylation data" in cautions
    assert "kept: outside the plausible range" in cautions


def test_a_score_without_its_heaviest_probe_is_not_ok(engine):
    smoking, ahrr = load_clock("smoking_mccartney"), "cg05575921"
    data = blood(2, smoking).drop(ahrr)
    result = score(data, clock=smoking, engine=engine)
    share = 1 - smoking.weights[ahrr] ** 2 / (smoking.weights**2).sum()
    assert result.table["weight_coverage"].tolist() == pytest.approx([share] * 2)
    assert set(result.table["status"]) == {"much of the weight was filled"}
    assert result["by_sample"][smoking.name].isna().all()
    assert set(score(data, clock=smoking, min_coverage=0.4, engine=engine).table["status"]) == {
        "ok"
    }


def test_dunedinpace_without_half_of_its_weight_is_not_ok(dunedinpace):
    heaviest, data = dunedinpace.weights.abs().nlargest(30).index, dunedinpace.background.to_frame()
    statuses = [
        score(data.drop(heaviest[:n]), clock=dunedinpace).table["status"][0] for n in (5, 30)
    ]
    assert statuses == ["ok", "much of the weight was filled"]


def test_probes_that_one_array_lacks_take_the_other_arrays_means(engine):
    data, lacking = blood(20), WEIGHTS.abs().nlargest(1).index
    files = [data.iloc[:, :10].drop(lacking), data.iloc[:, 10:]]
    result = score(files, clock="hannum", engine=engine)
    assert result["probes"]["fill"].item() == pytest.approx(files[1].loc[lacking].mean(axis=None))
    assert any("10 of 20 samples had over 5% of the weight" in note for note in result.notes)
    published = score(files, clock="hannum", as_published=True, engine=engine)
    assert published["probes"]["fill"].item() == HANNUM.fill[lacking].item()


def test_an_array_filtered_by_its_betas_is_not_standardised_as_a_whole_one(engine):
    typical = blood_medians().iloc[::2]
    clock = replace(
        STANDARDISED, weights=pd.Series(1.0, typical.index[typical.between(0.4, 0.6)][:2])
    )
    data = pd.DataFrame(
        {"thinned": typical, "filtered": typical.where(typical.between(0.05, 0.95))}
    )
    assert data.count().min() > whole_array._WHOLE_ARRAY
    statuses = score(data, clock=clock, engine=engine).table["status"]
    assert statuses.tolist() == ["ok", "standardised over too few probes"]


def test_supplied_fill_values_are_used_or_accounted_for(engine):
    first, second, third = WEIGHTS.abs().nsmallest(3).index
    data = blood(1).drop([first, second])
    fill = pd.Series({f"{first}_TC21": 0.2, f"{first}_BC22": 0.4, third: 0.5})
    result = score(data, clock="hannum", fill=fill, engine=engine)
    assert result["probes"].set_index("probe")["fill"][first] == pytest.approx(0.3)
    assert any("1 of 71 scoring probes took blood medians" in note for note in result.notes)
    sources = score(data, clock="hannum", fill="blood", engine=engine)["probes"]["fill_source"]
    assert set(sources) == {"clock reference"}


def test_a_fill_that_cannot_help_is_refused():
    with pytest.raises(InputError, match="none of the clocks' probes"):
        score(blood(1), clock="hannum", fill=pd.Series({A: 0.5}))
    with pytest.raises(InputError, match="--fill gave lacks it too"):
        score(betas(s=[0.5] * 5).drop(E), clock=LINEAR, fill="blood")


@pytest.mark.parametrize(("column", "first"), [("Sample_Plate", 1), ("x", 7786915023)])
def test_numbered_batches_are_not_taken_for_a_slope(column, first):
    data, batch = blood(9), np.arange(9) % 3
    sheet = pd.DataFrame({"id": data.columns, "age": np.arange(9) ** 2, column: first + batch})
    with pytest.raises(InputError, match=rf"factor\({column}\)"):
        score(data, clock="hannum", samples=sheet, adjust=column)
    for term, x in (("factor", np.eye(3)[batch]), ("I", np.vander(batch, 2))):
        if term == "I" and first > 1:
            continue  # as in R, so large a number is the intercept
        table = score(data, clock="hannum", samples=sheet, adjust=f"{term}({column})").table
        x, y = np.column_stack([x, sheet["age"]]), table["score"]
        np.testing.assert_allclose(table["residual"], y - x @ np.linalg.lstsq(x, y)[0], atol=1e-9)


def test_ages_in_other_units_are_never_taken_for_years(engine):
    data = blood(2)
    sheet = pd.DataFrame({"id": data.columns, "age_months": [60, 120], "age": [600, 720]})
    by_age = Clock("by_age", WEIGHTS, age_weight=1)
    options = {"samples": sheet, "engine": engine}
    wide = score(data, clock=["hannum", by_age], age="age_months", **options)["by_sample"]
    assert (wide["hannum"] - wide["hannum_difference"]).tolist() == pytest.approx([5, 10])
    assert (wide["by_age"] - wide["hannum"]).tolist() == pytest.approx([5, 10])
    assert score(data, clock="hannum", **options).table["difference"].isna().all()
