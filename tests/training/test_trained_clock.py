"""From one simulated cohort to scores in another."""

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge.core.named_matrix import NamedMatrix
from pacebridge.report.drawing import draw_all


@pytest.fixture(scope="module", params=[0.5, 0], ids=["elastic net", "ridge"])
def clock(request):
    first = pacebridge.simulate_methylation(400, probes=600, seed=1)
    options = {"outcome": "pace", "covariates": ["age", "sex"], "bags": 20, "patience": 10}
    return pacebridge.train_clock(first.betas, first.samples, alpha=request.param, **options)


@pytest.fixture(scope="module")
def second():
    return pacebridge.simulate_methylation(300, probes=600, seed=2)


def scores_of(cohort, clock, **options):
    return pacebridge.score(cohort.betas, clock=clock, **options).table["score"]


def test_a_saved_clock_tracks_the_true_pace_of_a_second_cohort(clock, second, tmp_path):
    scores = scores_of(second, clock.save(tmp_path / "clock"))
    np.testing.assert_array_equal(scores, scores_of(second, clock))
    assert np.corrcoef(scores, second.samples["pace"])[0, 1] > 0.8
    assert scores.mean() == pytest.approx(second.samples["pace"].mean(), abs=0.05)


def test_the_weights_fall_on_the_probes_that_carry_the_pace(clock, second):
    assert np.corrcoef(clock["probes"]["weight"], second.probes["pace_effect"])[0, 1] > 0.4


def test_the_clock_holds_no_age_or_sex_term(clock, second):
    assert (clock["covariates"]["weight"] != 0).all()
    assert pacebridge.clock_probes(clock)["probe"].isin(second.betas.index).all()
    others = second.samples.assign(age=20.0, sex="female")
    told = pacebridge.score(second.betas, clock=clock, samples=others).table["score"]
    np.testing.assert_array_equal(told, scores_of(second, clock))


def test_the_training_scores_are_the_weighted_betas(clock):
    betas = pacebridge.simulate_methylation(400, probes=600, seed=1).betas
    expected = clock.summary["intercept"] + clock["probes"]["weight"].to_numpy() @ betas.to_numpy()
    np.testing.assert_allclose(clock["fitted"]["score"], expected, rtol=1e-10)
    np.testing.assert_allclose(clock["probes"][["mean", "sd"]], betas.T.agg(["mean", "std"]).T)


@pytest.mark.r
@pytest.mark.parametrize("flag", [[], ["--as-published"]])
def test_exported_it_gives_the_same_scores_in_plain_r(clock, second, cli, r_code, tmp_path, flag):
    folder, file = clock.save(tmp_path / "clock"), tmp_path / "mine.rda"
    assert cli("clocks", "export", folder, "-o", file, *flag).status == 0
    in_r = r_code(
        """
        model <- get(load(file))
        part <- function(field) model[[field]][[model$model_names]]
        if (as_published) {
          background <- betas[part("gold_standard_probes"), ]
          target <- sort(part("gold_standard_means"))
          betas <- apply(background, 2, \\(beta) approx(target, xout = rank(beta))$y)
          rownames(betas) <- rownames(background)
        } else {
          stopifnot(is.null(model$gold_standard_probes), is.null(model$gold_standard_means),
                    identical(names(part("model_means")), part("model_probes")))
        }
        part("model_intercept") + 0.5 * part("female_weight") + 65 * part("age_weight") +
          as.numeric(part("model_weights") %*% betas[part("model_probes"), ])
        """,
        file=str(file),
        as_published=bool(flag),
        betas=NamedMatrix(second.betas.to_numpy(), second.betas.index, second.betas.columns),
    )
    ours = scores_of(second, folder, as_published=bool(flag))
    np.testing.assert_allclose(in_r, ours, rtol=0, atol=1e-10)


def test_the_figures_show_the_result(clock):
    figures = {drawn.name: drawn.figure for drawn in draw_all(clock)}
    assert list(figures) == ["cv", "fit", "importance"]
    curve, chosen = figures["cv"].axes[0].lines
    np.testing.assert_array_equal(curve.get_ydata(), clock["cv"]["mse"])
    assert chosen.get_xdata()[0] == clock.summary["lambda"]
    assert len(figures["fit"].axes[0].collections[0].get_offsets()) == 400
    assert figures["importance"].axes[0].lines[0].get_ydata()[-1] == pytest.approx(1)


def test_simulated_replicates_visits_and_cells_follow_their_truth():
    people = pacebridge.simulate_methylation(200, probes=2).samples.drop(columns="sample")
    rows = pd.concat([people, people, people.assign(age=people["age"] + 10)])
    cohort = pacebridge.simulate_methylation(rows, probes=300)
    first, replicate, later = np.split(np.log(cohort.betas / (1 - cohort.betas)).to_numpy(), 3, 1)

    icc = [np.corrcoef(*pair)[0, 1] for pair in zip(first, replicate, strict=True)]
    assert np.median(np.abs(icc - cohort.probes["icc"])) < 0.04
    assert np.corrcoef((later - first).mean(axis=1), cohort.probes["age_effect"])[0, 1] > 0.8
    cells = pacebridge.estimate_cells(cohort.betas, reference=cohort.cell_reference).table
    assert (cells["Neu"] - cohort.fractions["Neu"]).abs().mean() < 0.02


def test_people_to_simulate_must_be_complete():
    with pytest.raises(pacebridge.InputError, match="needs 'sex', 'pace'"):
        pacebridge.simulate_methylation(pd.DataFrame({"id": ["a"], "age": [50]}))
