"""Reading and exporting clocks."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge import InputError, Result, load_clock, r_style, score
from pacebridge.clocks.clock import BY_PROBE
from tests.recorded import FIXTURES

DUNEDIN = FIXTURES / "score" / "dunedin_layout.rda"
FRAMINGHAM = FIXTURES / "score" / "framingham_layout.rda"
BETAS = FIXTURES / "score" / "gaps.csv"
A, B = "cg00000001", "cg00000002"


def recorded(case):
    return pd.read_csv(FIXTURES / "score" / case / "expected" / "scores.csv", index_col="sample")


@pytest.mark.parametrize(
    ("name", "probes", "intercept"),
    [("Horvath", 353, 0.695507258), ("hannum", 71, 0), ("phenoage", 513, 60.664)],
)
def test_bundled_clocks_are_whole(name, probes, intercept):
    clock = load_clock(name)
    assert (len(clock.weights), len(clock.fill), clock.intercept) == (probes, probes, intercept)


@pytest.mark.parametrize(
    "text",
    [
        f"probe,weight\nIntercept,2\n{A},0.5\n{B},-1\n",
        f'"","CpGmarker","CoefficientTraining","Gene"\n1,(Intercept),2,\n2,{A},.5,X\n3,{B},-1,Y\n',
        f"index,var,mine\n1,Intercept,2\n2,{A},0.5\n3,{B},-1\n",
        f"X,var,mine,chr,p.value\n7,Intercept,2,,1\n9,{A},0.5,1,0.1\n8,{B},-1,X,0.2\n",
        f"cpg;mine\n{A};0,5\n{B};-1\ncg00000003;0\nintercept;2\n",
        f"cpg;weight\nTransform;identity\n{A};0,500\n{B};-1,000\nintercept;2\n",
    ],
)
def test_weights_tables_as_users_save_them(text, tmp_path):
    (tmp_path / "mine.csv").write_text(text)
    clock = load_clock(tmp_path / "mine.csv")
    assert (clock.name, clock.intercept, clock.weights.to_dict()) == ("mine", 2, {A: 0.5, B: -1})


def test_a_series_is_a_clock():
    assert load_clock(pd.Series({"Intercept": 1, A: 3.0})).weights.to_dict() == {A: 3}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"probe,weight\n{A},1\n{A},2\n", "twice"),
        (f"probe,weight\n{A},1\n{B},\n", f"'{B}' has no weight"),
        (f"probe,weight\n{A},1\n{B},high\n", "line 3.*high"),
        (f"probe,weight\nTransform,horvath\n{A},1\n{B},high\n", "line 4.*high"),
        (f"probe,weight\nIntercept,1\n(Intercept),2\n{A},1\n", "twice"),
        (f"probe,weight\n{A},0\n", "no probe with a weight"),
        (f"probe,weight,fill\n{A},1,45\n", "no beta"),
        (f"probe,weight\nTransform,log\n{A},1\n", "horvath or identity"),
        (f"{A},1\n{B},2\n", f"'{A}' as a heading"),
        (f"Intercept,1\n{B},2\n", "'Intercept' as a heading"),
        (f"probe,fill\n{A},1\n", "needs one column `weight`"),
        (f"probe,weight\n{A},1\nBMI,2\n", "line 3.*'BMI' is no term"),
        (f"probe,weight\n{A},1\n{A}:{B},2\n", "is no term"),
        (f"probe,weight\n{A},1\n{A}_3,2\n", "is no term"),
        ("probe,weight\nchr1_5,1\nMale,2\n", "'Male' is no term"),
        (f"probe,weight,center,scale\n{A},1,0.5,0.1\n", "'center', 'scale' beside its weights"),
        (f"probe,weight,kind\n{A},1,linear\n{B},1,quadratic\n", "'kind' beside its weights"),
        (f"probe,mine,mean,SD\n{A},1,0.5,0.1\n", "'SD' beside its weights"),
        (f"probe,one,two\nIntercept,0,0\n{A},1,2\n", "FILE:one"),
    ],
)
def test_faulty_tables_are_refused(text, cause, tmp_path):
    (tmp_path / "mine.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_clock(tmp_path / "mine.csv")


def horvaths_table(intercept=0.695507258):
    rows = [pd.Series({"(Intercept)": intercept}), load_clock("horvath").weights]
    return pd.concat(rows).rename_axis("CpGmarker")


@pytest.mark.parametrize("intercept", [0.695507258, 0.696])
def test_horvaths_published_table_gives_years_under_any_name(intercept, tmp_path):
    horvaths_table(intercept).rename("CoefficientTraining").to_csv(tmp_path / "AdditionalFile3.csv")
    assert load_clock(tmp_path / "AdditionalFile3.csv").transform == "horvath"


def test_horvaths_name_alone_never_chooses_a_transform(tmp_path):
    path = tmp_path / "mine.csv"
    horvaths_table(intercept=-1.2).rename("Horvath_residual").to_csv(path)
    with pytest.raises(
        InputError, match=r"'Horvath_residual' has the weights of horvath.*`Transform`"
    ):
        load_clock(path)
    path.write_text(f"probe,Bent,RawHorvath,Other\nTransform,horvath,identity,\n{A},1,1,1\n")
    transforms = [
        load_clock(f"{path}:{name}").transform for name in ("Bent", "RawHorvath", "Other")
    ]
    assert transforms == ["horvath", "identity", "identity"]


def test_a_residual_never_overwrites_a_clock():
    clocks = ["hannum", load_clock("horvath", name="hannum_residual")]
    with pytest.raises(InputError, match="called 'hannum_residual', as a column is"):
        score(BETAS, clock=clocks, samples=FIXTURES / "score" / "samples.csv")


@pytest.mark.parametrize(
    ("clocks", "cause"),
    [
        (["horvat"], "Did you mean 'horvath'"),
        (["dunedinpace"], "pacebridge clocks add dunedinpace"),
        (["framinghampace"], "WTM_FraminghamPACEa_ENET.rda"),
        (["hannum", "Hannum"], "Two clocks are called 'hannum'"),
        ([f"{DUNEDIN}:other"], "Its clocks are 'Simulated'"),
        ([FIXTURES], "not a saved result"),
    ],
)
def test_a_clock_that_cannot_be_found_gets_advice(clocks, cause, cli):
    finished = cli("score", BETAS, *(part for clock in clocks for part in ("--clock", clock)))
    assert finished.status == 2
    assert cause in finished.err


@pytest.mark.r
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("m$model_intercept <- NULL", "has no model_intercept"),
        ("m$model_weights[[1]] <- 1:3", "model_weights of length 3, and model_probes of length 20"),
        ("m$model_weights[[1]][2] <- NA", "no number for 'cg00000007'"),
        ("m$model_probes[[1]][1] <- 'cg9'", "lacks a background mean"),
        ("m$gold_standard_means[[1]] <- m$gold_standard_means[[1]][-2]", "other probes"),
    ],
)
def test_faulty_r_models_are_refused(damage, cause, r_code, tmp_path):
    path = tmp_path / "model.rds"
    r_code(f"m <- get(load(old)); {damage}; saveRDS(m, new)", old=str(DUNEDIN), new=str(path))
    with pytest.raises(InputError, match=cause):
        load_clock(path)


@pytest.fixture
def trained(clocks):
    """A result in the layout of `train`, and the clock that it stands for."""
    clock = replace(clocks[1], fill=clocks[1].background)
    columns = {"weight": clock.weights, "mean": clock.background, "importance": clock.importance}
    probes = pd.DataFrame(columns).fillna(0).rename_axis("probe").reset_index()
    provenance = {"engine": "native", "options": {}}
    return Result("train", {"probes": probes}, {"intercept": 1.0}, [], provenance), clock


def test_as_published_a_trained_clock_scores_by_framinghams_rules(trained, simulate, tmp_path):
    result, clock = trained
    expected = score(simulate(), clock=clock, as_published=True).table.drop(columns="clock")
    for source in (result, result.save(tmp_path / "mine")):
        table = score(simulate(), clock=source, as_published=True).table
        assert table.drop(columns="clock").equals(expected)
    with pytest.raises(InputError, match="Name its folder"):
        load_clock(tmp_path / "mine" / "probes.csv")
    with pytest.raises(InputError, match="result of score is not a clock"):
        load_clock(score(simulate(), clock=clock))


@pytest.mark.r
def test_r_scores_an_exported_clock_alike(trained, simulate, cli, r_code, tmp_path):
    folder, exported = trained[0].save(tmp_path / "mine"), tmp_path / "my_pace.rda"
    assert cli("clocks", "export", folder, "-o", exported, "--as-published").status == 0
    betas = simulate()
    betas.to_csv(tmp_path / "betas.csv")
    in_r = r_code(
        """stopifnot(identical(load(file), "my_pace"), my_pace$model_names == "mine")
        stopifnot(all.equal(sum(my_pace$model_importance_pct$mine), 1))
        source(script, local = TRUE, chdir = TRUE)
        source(reader, local = TRUE)
        betas <- as.matrix(read.csv(betas, row.names = 1))
        pb_score(betas, list(read_model(file)), as_published = TRUE)$tables$scores""",
        file=str(exported),
        betas=str(tmp_path / "betas.csv"),
        script=str(FIXTURES.parent / "r_scripts" / "score.R"),
        reader=str(FIXTURES / "score" / "inputs.R"),
    )
    ours = score(betas, clock=folder, as_published=True).table["score"]
    np.testing.assert_allclose(in_r["score"], ours, rtol=0, atol=1e-12)
    assert score(betas, clock=exported, as_published=True).table["score"].equals(ours)


def test_export_refuses_what_r_would_score_differently_and_spares_its_input(cli, tmp_path):
    assert "no transform" in cli("clocks", "export", "horvath", "-o", tmp_path / "a.rda").err
    assert ".rda" in cli("clocks", "export", DUNEDIN, "-o", tmp_path / "a.csv").err
    assert not list(tmp_path.iterdir())
    pacebridge.export_clock(DUNEDIN, copy := tmp_path / "a.rda")
    assert "overwrite the input" in cli("clocks", "export", copy, "-o", copy).err


def test_the_probe_list_includes_the_background(cli):
    every, scoring = (
        pd.read_csv(io.StringIO(cli("clocks", "probes", DUNEDIN, "hannum", *flag).out))
        for flag in ([], ["--scoring-only"])
    )
    assert (len(every), len(scoring)) == (120 + 71, 20 + 71)
    assert every.query("weight != 0").values.tolist() == scoring.values.tolist()


def test_a_clock_added_as_json_opens_and_is_replaced_by_adding_again(added_clocks):
    clock = load_clock(DUNEDIN, "mine")
    content = {"format_version": 3} | clock.plain()
    for name in BY_PROBE:
        content[name] = {"probe": list(content[name].index), "value": list(content[name])}
    added_clocks.mkdir(parents=True)
    (added_clocks / "mine.json").write_text(json.dumps(content))
    opened = load_clock("mine")
    pacebridge.add_clock("mine", opened)
    assert [path.name for path in added_clocks.iterdir()] == ["mine.parquet"]
    for again in (opened, load_clock("mine")):
        assert (again.checksum, again.rules) == (clock.checksum, clock.rules)
        for name in BY_PROBE:
            pd.testing.assert_series_equal(getattr(again, name), getattr(clock, name))


def test_a_damaged_added_clock_is_named(added_clocks):
    pacebridge.add_clock("mine", DUNEDIN)
    path = added_clocks / "mine.parquet"
    whole, weight = path.read_bytes(), load_clock(DUNEDIN).weights.to_numpy()[0].tobytes()
    for damaged in (whole[:-20], whole.replace(weight[:6], bytes(6))):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"(?s)mine\.parquet.*add the clock again"):
            load_clock("mine")


def test_framinghampace_in_rs_style():
    pacebridge.add_clock("framinghampace-ridge", FRAMINGHAM)
    expected = recorded("framingham-rules")
    scores = r_style.getFraminghamPACE(BETAS, model_type="Ridge")
    np.testing.assert_allclose(scores["Ridge"], expected["score"], rtol=0, atol=1e-12)

    full = r_style.getFraminghamPACE(
        BETAS, sample_coverage_min=0.85, return_normalized_betas=True, model=FRAMINGHAM
    )
    kept = expected.index[expected["coverage"] >= 0.85].tolist()
    assert full["pace_score"]["ElasticNet"].dropna().index.tolist() == kept
    assert full["normalized_betas"].columns.tolist() == kept
    np.testing.assert_allclose(full["coverage"]["sample"], 100 * expected["coverage"])
    assert (
        r_style.getFraminghamPACE(BETAS, "Ridge", return_coverage=True)["normalized_betas"] is None
    )
    assert len(r_style.getFraminghamPACEProbes(model_type="Ridge")) == 20
    assert r_style.getFraminghamPACEProbes(True, "Ridge") == full["normalized_betas"].index.tolist()
    with pytest.raises(InputError, match="clocks add framinghampace --from"):
        r_style.getFraminghamPACE(BETAS)
