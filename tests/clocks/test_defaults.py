"""What default settings give, beside the authors' rules, and on files of format version 1."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge import Clock, InputError, load_clock, score
from pacebridge.core.notes import collect_notes
from tests.clocks.test_by_hand import DUNEDIN, LINEAR, A, B, betas

nan = np.nan


def test_an_observed_scoring_beta_is_never_replaced(engine):
    data = betas(whole=[0.3, 0.6, 0.1, 0.2, 0.8], gap=[nan, 0.6, 0.1, 0.2, 0.8])
    clock = replace(DUNEDIN, rules="framinghampace", importance=pd.Series({A: 0.2, B: 0.8}))
    # Observed, A is third and B fourth: 0.4 + 7. Filled with 0.85, A is last and B third: 0.9 + 4.
    kept = score(data, clock=clock, engine=engine)
    assert kept.table["score"].tolist() == pytest.approx([107.4, 104.9])
    assert any("--as-published replaces it" in note for note in kept.notes)
    published = score(data, clock=clock, as_published=True, engine=engine)
    assert published.table["score"].tolist() == pytest.approx([104.9, 104.9])


def test_real_samples_keep_their_scores_beside_some_that_lack_scoring_probes(
    reference_data, dunedinpace
):
    data = pd.read_csv(reference_data / "dunedinpace" / "example_betas.csv.gz", index_col=0)
    data = data.T.fillna(data.mean(axis=1)).T
    alone = score(data.iloc[:, :3], clock=dunedinpace).table["score"]
    data.loc[dunedinpace.weights.index[::7], data.columns[3:]] = nan
    np.testing.assert_allclose(score(data, clock=dunedinpace).table["score"][:3], alone, 0, 1e-12)


def test_a_masked_row_is_noted_as_an_absent_one_is(engine):
    data = betas(a=[0.5] * 5, b=[0.4] * 5)
    dropped, masked = (
        score(one, clock=LINEAR, engine=engine) for one in (data[1:], data[1:].reindex(data.index))
    )
    assert masked.notes == dropped.notes
    assert masked.notes[0].startswith("sum: 1 of 5 scoring probes is absent, or blank in every")
    assert "a filtered or cut file. Filled probes can shift the scores." in masked.notes[0]


def test_filled_betas_get_one_note_for_all_the_clocks(engine):
    data = betas(**{name: [0.5] * 5 for name in "abcdef"})
    clocks = [LINEAR, replace(LINEAR, name="again")]
    assert not score(data, clock=clocks, engine=engine).notes
    data.iloc[0, 0] = nan
    [said] = score(data, clock=clocks, engine=engine).notes
    assert said == "Missing betas were filled in. The table `probes` says where, and with what."
    assert said.kind == "changed"


def test_a_code_is_no_age_for_residuals():
    sheet = pd.DataFrame({"id": list("abcd"), "age": [40, 50, 60, 999]})
    with pytest.raises(InputError, match=r"999.*--missing-value"):
        score(betas(**dict.fromkeys("abcd", 0.5)), clock=LINEAR, samples=sheet)


def test_scores_of_noise_do_not_follow_age_or_the_gaps():
    """Simulated blood whose gaps rise with age, and whose betas have nothing to do with it."""
    random, means = np.random.default_rng(0), load_clock("hannum").fill
    ages = random.uniform(20, 80, 2000)
    values = random.normal(means.to_numpy()[:, None], 0.02, (len(means), len(ages))).clip(0, 1)
    values[random.random(values.shape) < ages / 1000] = nan
    data = pd.DataFrame(values, means.index).add_prefix("s")
    scores = score(data, clock="hannum").table["score"]
    assert abs(scores.corr(pd.Series(ages))) < 3 / np.sqrt(len(ages))


@pytest.fixture
def old_trained(clocks):
    """A trained clock, in the form that version 1 gave it."""
    return replace(clocks[1], name="mine", fill=clocks[1].background)


def add_as_version_1(clock, folder):
    plain = ("name", "intercept", "transform", "age_weight", "female_weight")
    series = ("weights", "fill", "background", "importance")
    content = {name: getattr(clock, name) for name in plain} | {"rules": clock.rules.name}
    content |= {name: getattr(clock, name).to_dict() for name in series}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{clock.name}.json").write_text(json.dumps({"format_version": 1} | content))
    return load_clock(clock.name)


def test_only_a_trained_clock_of_version_1_stops_normalising(old_trained, clocks, added_clocks):
    assert not add_as_version_1(old_trained, added_clocks).normalises
    for published in (replace(old_trained, name="framinghampace-ridge"), *clocks[:2]):
        assert add_as_version_1(published, added_clocks).normalises
    pacebridge.add_clock("again", old_trained)
    assert load_clock("again").normalises


def test_a_version_1_clock_on_the_published_probes_is_not_scored_on_a_guess(added_clocks, cli):
    means = pd.Series(np.linspace(0.5, 0.6, 14_465), [f"cg{n:08d}" for n in range(14_465)])
    one, data = 2 * means[:1], (means / 2).to_frame("s")
    clock = Clock("pace", one, 0.5, "identity", "framinghampace", means, means, one)
    assert not add_as_version_1(replace(clock, intercept=50.0), added_clocks).normalises
    assert add_as_version_1(clock, added_clocks).checksum == clock.checksum
    pacebridge.add_clock("copy", "pace")
    for name in ("pace", "copy"):
        with pytest.raises(InputError, match=r"--trained-on raw.*--as-published"):
            score(data, clock=name)
    assert cli("clocks", "add", "raw", "--from", "pace", "--trained-on", "raw").status == 0
    pacebridge.add_clock("ranked", "pace", trained_on="normalised")
    # The probe is the lowest: 0.25 as it stands, and 0.5 once normalised.
    assert score(data, clock=["raw", "ranked"]).table["score"].tolist() == pytest.approx([0.75, 1])
    assert score(data, clock="pace", as_published=True).table["score"].item() == pytest.approx(1)
    with pytest.raises(InputError, match="does not weigh normalised"):
        pacebridge.add_clock("again", "raw", trained_on="normalised")


def test_a_version_1_clock_keeps_its_name_and_gains_its_description(added_clocks):
    mine = add_as_version_1(replace(LINEAR, name="lin"), added_clocks)
    assert (mine.checksum, mine.about.citation) == (LINEAR.checksum, None)
    assert add_as_version_1(load_clock("hannum", "copy"), added_clocks).about.unit == "years"
    untransformed = replace(load_clock("horvath2", "skin"), transform="identity")
    with collect_notes() as notes:
        assert add_as_version_1(untransformed, added_clocks).transform == "identity"
    assert "has the weights of horvath2, but not" in notes[0]


@pytest.mark.r
def test_a_trained_clock_that_version_1_exported_scores_raw(old_trained, r_code, tmp_path):
    pacebridge.export_clock(old_trained, path := tmp_path / "mine.rda")
    assert load_clock(path).normalises
    r_code("load(file); mine$pacebridge_rules <- NULL; save(mine, file = file)", file=str(path))
    assert (load_clock(path).rules.name, load_clock(path).normalises) == ("trained", False)
    r_code("load(file); mine$age_weight$mine <- 0.01; save(mine, file = file)", file=str(path))
    assert load_clock(path).normalises


@pytest.mark.r
def test_a_model_without_a_background_weighs_raw_betas(r_code, tmp_path):
    r_code(
        """model <- list(model_names = "m", model_probes = list(m = probes),
             model_weights = list(m = c(2, 10)), model_intercept = list(m = 1),
             model_means = list(m = c(0.5, 0.5)))
           save(model, file = file)""",
        probes=[A, B],
        file=str(path := tmp_path / "model.rda"),
    )
    data = betas(s=[0.3, 0.6, 0.1, 0.2, 0.8])
    assert score(data, clock=path).table["score"].tolist() == pytest.approx([7.6])
