"""Live glmnet. `verify=True` raises unless every quantity is within the stage's tolerances."""

import numpy as np
import pytest

import pacebridge

pytestmark = pytest.mark.r


def agrees(result):
    return set(result["parity"]["status"]) == {"agrees"}


def with_awkward_probes(betas, outcome):
    """A constant probe, one that a single sample makes vary, and a copy of the most useful."""
    best = betas.corrwith(outcome.set_axis(betas.columns), axis=1).abs().idxmax()
    betas = betas.copy()
    betas.loc["cg00000001"] = 0.3
    betas.loc["cg00000002"] = np.where(np.arange(betas.shape[1]) == 3, 0.72, 0.7)
    betas.loc["cg00000003"] = betas.loc[best]
    return betas


@pytest.mark.parametrize("solver", ["exact", "glmnet"])
@pytest.mark.parametrize(
    ("samples", "probes", "alpha"),
    [(45, 60, 0), (45, 60, 0.5), (45, 60, 1), (90, 25, 0), (90, 25, 0.05), (90, 25, 1)],
)
def test_simulated_betas(train, samples, probes, alpha, solver):
    cohort = pacebridge.simulate_methylation(samples, probes=probes, seed=8)
    betas = with_awkward_probes(cohort.betas, cohort.samples["pace"])
    options = {"alpha": alpha, "solver": solver, "covariates": ["age", "sex"]}
    result = train(betas, cohort.samples, verify=True, **options)
    assert agrees(result)
    assert result["probes"].set_index("probe").loc["cg00000001", ["weight", "sd"]].eq(0).all()


@pytest.mark.parametrize("solver", ["exact", "glmnet"])
@pytest.mark.parametrize("alpha", [0, 0.5])
@pytest.mark.parametrize(("samples", "probes"), [(40, 70), (200, 30)])
def test_real_betas(train, brain, samples, probes, alpha, solver):
    betas, sheet = brain
    betas = betas.iloc[:probes, :samples]
    betas = with_awkward_probes(betas, sheet.set_index("sample")["age"][betas.columns])
    assert agrees(train(betas, sheet, outcome="age", alpha=alpha, solver=solver, verify=True))


@pytest.mark.parametrize(
    ("solver", "alpha"), [("exact", 0), ("glmnet", 0), ("glmnet", 0.5), ("glmnet", 1)]
)
def test_from_500_columns_glmnet_screens_and_starts_ridge_elsewhere(train, solver, alpha):
    cohort = pacebridge.simulate_methylation(50, probes=510, seed=3)
    options = {"alpha": alpha, "solver": solver, "covariates": "age", "lambda_": 0.05}
    assert agrees(train(cohort.betas, cohort.samples, verify=True, **options))


@pytest.mark.parametrize("alpha", [0, 0.5])
def test_a_large_matrix_is_checked_at_a_looser_threshold_and_says_so(train, brain, alpha):
    betas, sheet = brain
    result = train(betas.iloc[:, :150], sheet, outcome="age", alpha=alpha, verify=True)
    assert agrees(result)
    assert any("threshold 1e-12" in note for note in result.notes)


def test_the_largest_matrices_are_checked_after_a_warning(train, monkeypatch, caplog):
    monkeypatch.setattr("pacebridge.training.train_tolerances._SLOW_FROM", 2000)
    assert agrees(train(solver="glmnet", verify=True))
    assert "glmnet now repeats it on 2,400 betas" in caplog.text


def test_r_refuses_an_exact_fit_that_would_take_hours(train):
    cohort = pacebridge.simulate_methylation(2501, probes=2000)
    with pytest.raises(pacebridge.InputError, match=r"hours .* 5,002,000 betas. Use --solver"):
        train(cohort.betas, cohort.samples, engine="r")


@pytest.mark.parametrize("alpha", [0, 0.5])
@pytest.mark.parametrize("probes", [40, 600])
def test_the_authors_procedure_written_out_in_r(r_code, alpha, probes):
    """Their shifted outcome, centred age and reference values, and cv.glmnet's own folds."""
    cohort = pacebridge.simulate_methylation(60, probes=probes, seed=5)
    sheet = cohort.samples.assign(female=cohort.samples["sex"].eq("female").astype(float))
    expected = r_code(
        """
        for (sex in 0:1) y[female == sex] <- y[female == sex] - mean(y[female == sex]) + 1
        x <- cbind(t(betas), age - mean(age), female)
        penalty <- c(rep(1, nrow(betas)), 0, 0)
        set.seed(123)
        lambda <- glmnet::cv.glmnet(x, y, alpha = alpha, penalty.factor = penalty)$lambda.min
        fits <- sapply(1:6, function(b) {
          set.seed(b)
          rows <- sample(nrow(x), floor(0.9 * nrow(x)))
          fit <- glmnet::glmnet(x[rows, ], y[rows], alpha = alpha, lambda = lambda,
                                penalty.factor = penalty)
          c(cor(predict(fit, x[-rows, ]), y[-rows])^2, as.numeric(coef(fit)))
        })
        w <- rowMeans(fits)[-1]
        w <- c(w[1], tail(w, 2), head(w[-1], -2))
        c(lambda, mean(fits[1, ]), w[1] + w[2] * (65 - mean(age)) + w[3] * 0.5, w)
        """,
        alpha=alpha,
        betas=cohort.betas.to_numpy(),
        y=sheet["pace"],
        age=sheet["age"],
        female=sheet["female"],
    ).to_numpy()
    options = {"outcome": "pace", "covariates": ["age", "female"], "sex": "sex", "bags": 6}
    for centre in (0, sheet["age"].mean()):
        result = pacebridge.train_clock(
            cohort.betas,
            sheet.assign(age=sheet["age"] - centre),
            reference={"age": 65 - centre, "female": 0.5},
            alpha=alpha,
            as_published=True,
            **options,
        )
        ours = [result.summary[name] for name in ("lambda", "holdout_r_squared", "intercept")]
        ours.extend(result.table["weight"][1:])
        np.testing.assert_allclose(ours, np.delete(expected, 3), rtol=0, atol=1e-9)
    assert result.table["weight"][0] == pytest.approx(expected[3], abs=1e-9)


def test_a_covariate_that_is_constant_in_a_fold(train, cohort):
    sheet = cohort.samples.assign(rare=np.arange(60) == 7)
    assert agrees(train(samples=sheet, covariates=["rare", "age"], alpha=0.5, verify=True))


def with_an_outlier(samples, probes, noise):
    """The third probe barely varies in the folds and bags that lack the sixth sample."""
    cohort = pacebridge.simulate_methylation(samples, probes=probes, seed=3)
    betas = cohort.betas.copy()
    betas.iloc[2] = np.random.default_rng(1).normal(0.01, noise, samples)
    betas.iloc[2, 5] = 0.9
    return betas, cohort.samples


@pytest.mark.parametrize("alpha", [0, 0.5, 1])
@pytest.mark.parametrize(("samples", "probes"), [(120, 30), (60, 200)])
def test_a_probe_that_is_all_but_constant_without_its_outlier(train, samples, probes, alpha):
    options = {"alpha": alpha, "bags": 12, "bag_fraction": 0.7, "lambda_": 0.01}
    assert agrees(train(*with_an_outlier(samples, probes, 1e-6), verify=True, **options))


def test_a_probe_that_is_lost_in_the_rounding_is_named(train):
    betas, sheet = with_an_outlier(120, 30, 0)
    betas.iloc[2] += np.random.default_rng(1).uniform(0, 1e-10, 120) - 0.01
    with pytest.raises(pacebridge.FitError, match=f"--exclude-probes .*: '{betas.index[2]}'.$"):
        train(betas, sheet, alpha=0.5)
    assert agrees(train(betas, sheet, alpha=0.5, exclude_probes=[betas.index[2]], verify=True))


def test_patience_and_an_extended_grid(train):
    result = train(alpha=0.5, patience=5, lambda_min_ratio=1e-3, verify=True)
    assert agrees(result)
    assert len(result["cv"]) == result["cv"]["mse"].argmin() + 6


@pytest.mark.parametrize("version", ["4.1", "5.0"])
def test_the_threshold_is_passed_as_each_version_of_glmnet_takes_it(r_code, version):
    arguments = r_code(
        """
        source(script, local = TRUE, chdir = TRUE)
        formals <- \\(f) if (version == "4.1") list(thresh = 1) else list(thresh = 1, control = 1)
        names(converged(list, 1e-9))
        """,
        script=str(pacebridge.rbridge.runtime.SCRIPTS / "train.R"),
        version=version,
    )
    assert list(arguments) == {"4.1": ["thresh", "maxit"], "5.0": ["control"]}[version]
