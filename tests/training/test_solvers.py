"""The solvers against the definition of the optimum, worked out here without their help."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pacebridge
from pacebridge.numerics.glmnet import cyclic, elimination, exact, primal
from pacebridge.numerics.glmnet.elimination import Elimination
from pacebridge.numerics.glmnet.gram import Gram
from pacebridge.numerics.glmnet.paths import grid
from pacebridge.numerics.glmnet.problem import Fit, Problem, Subset, standardise
from pacebridge.numerics.r_random import RRandom


def problem_of(samples, probes, alpha, seed=1):
    cohort = pacebridge.simulate_methylation(samples, probes=probes, seed=seed)
    sheet = cohort.samples
    covariates = np.array([sheet["age"], np.arange(samples) % 2], float)
    problem = Problem(cohort.betas.to_numpy().copy(), covariates, sheet["pace"].to_numpy(), alpha)
    standardise(problem.probes)
    standardise(problem.covariates)
    return problem


def subsets_of(problem, folds=3):
    fold = np.arange(len(problem.outcome)) % folds
    return Subset.each(problem, [fold >= 0, *(fold != number for number in range(folds))])


def distance_from_optimum(subset, fit, lambda_):
    """The largest subgradient of glmnet's documented objective, over the outcome's SD."""
    problem = subset.problem
    x, y = problem.probes[:, subset.used], problem.outcome[subset.used]
    design = problem.design[subset.used]
    residual = y - design @ fit.unpenalised - fit.weights @ x
    b = fit.weights * x.std(axis=1)
    size = lambda_ * (len(x) + 2) / len(x)
    pull = x @ residual / x.std(axis=1) / len(y) - size * (1 - problem.alpha) * b / y.std()
    limit = size * problem.alpha
    excess = np.where(b != 0, np.abs(pull - limit * np.sign(b)), np.abs(pull) - limit)
    return max(excess.max(), np.abs(residual @ design).max() / len(y)) / y.std()


def test_orthogonal_probes_by_hand(engine):
    """b = soft(x'y/n, λα)/(1 + λ(1 − α)/s_y) when the standardised probes are orthogonal."""
    first, second = np.tile([1, -1], 6), np.tile([1, 1, -1, -1], 3)
    names = [f"s{number}" for number in range(12)]
    betas = pd.DataFrame([0.5 + first / 10, 0.4 + second / 5], ["cg00000001", "cg00000002"], names)
    sheet = pd.DataFrame({"sample": names, "y": 10 + 4 * first + 3 * second})  # its SD is 5
    options = {"outcome": "y", "bags": 1, "bag_fraction": 1, "folds": 12, "engine": engine}

    result = pacebridge.train_clock(betas, sheet, lambda_=2, **options)
    # (4 − 1)/1.2 and (3 − 1)/1.2, over the probes' SDs of 0.1 and 0.2
    assert list(result.table["weight"]) == pytest.approx([10 - 12.5 - 10 / 3, 25, 25 / 3])
    assert list(result["probes"]["importance"]) == pytest.approx([0.6, 0.4])
    assert result["cv"]["lambda"][0] == pytest.approx(8)

    result = pacebridge.train_clock(betas, sheet, lambda_=7, **options)
    assert list(result["probes"]["weight"]) == pytest.approx([0.5 / 1.7 / 0.1, 0])
    assert list(result["probes"]["selection_frequency"]) == [1, 0]


@given(
    samples=st.integers(12, 50),
    probes=st.integers(2, 80),
    alpha=st.sampled_from([0, 1e-4, 0.1, 0.5, 0.99, 1]),
    lambda_=st.sampled_from([1e-5, 1e-3, 0.02, 0.3]),
    copied=st.booleans(),
)
def test_any_small_problem_is_solved_exactly(samples, probes, alpha, lambda_, copied):
    problem = problem_of(samples, probes, alpha, seed=samples)
    if copied:
        problem.probes[: probes // 2] = -problem.probes[-(probes // 2) :]
    subsets = subsets_of(problem)
    for subset, fit in zip(
        subsets, exact.fits(subsets, exact.start_at(*subsets[:2], lambda_)), strict=True
    ):
        assert distance_from_optimum(subset, fit, lambda_) < 1e-10


@pytest.mark.parametrize(
    ("samples", "probes", "alpha", "lambda_", "dual"),
    [(80, 700, 0, 0.5, True), (80, 1500, 0.01, 0.2, True), (300, 900, 0.5, 0.002, False)],
)
def test_bags_are_exact_by_either_method(samples, probes, alpha, lambda_, dual):
    subsets = subsets_of(problem_of(samples, probes, alpha))
    start = exact.start_at(*subsets[:2], lambda_)
    assert (start.inverse_hessian is not None) == dual
    for subset, fit in zip(subsets, exact.fits(subsets, start), strict=True):
        assert distance_from_optimum(subset, fit, lambda_) < 1e-10


@pytest.mark.parametrize("alpha", [0, 0.5])
def test_the_bags_of_a_large_model_go_a_few_at_a_time(monkeypatch, alpha):
    """Fifty at once would each hold a matrix of the selected probes, and exhaust the memory."""
    subsets, sizes, advance = subsets_of(problem_of(200, 80, alpha), 7), [], primal.advance
    start = exact.start_at(*subsets[:2], 1e-4)
    monkeypatch.setattr(exact, "_MOST_HELD", 15_000)  # two of 80 by 80, and part of a third
    monkeypatch.setattr(primal, "advance", lambda *a: (sizes.append(len(a[0])), advance(*a)))
    for subset, fit in zip(subsets, exact.fits(subsets, start), strict=True):
        assert distance_from_optimum(subset, fit, 1e-4) < 1e-10
    assert sizes == [3, 3, 2]


@pytest.mark.parametrize(
    ("samples", "probes", "alpha", "most"),
    [(360, 900, 0.5, 200), (360, 900, 1, 200), (60, 2500, 0.01, 550), (80, 700, 0, 699)],
)
def test_long_paths_pass_through_the_optima(samples, probes, alpha, most):
    """These select enough probes for the elimination, the dual and Lanczos to take part."""
    subsets = subsets_of(problem_of(samples, probes, alpha))[:2]
    *_, (_, path) = exact.paths(subsets, grid(0.01))
    fold = subsets[1]
    assert path.selected[-1] > most
    for step in (1, 60, 85, len(path.lambdas) - 1):
        lambda_ = path.lambdas[step]
        [fit] = exact.fits([fold], exact.start_at(fold, fold, lambda_))
        assert distance_from_optimum(fold, fit, lambda_) < 1e-10
        residual = fold.residual(fit.weights @ fold.problem.probes)
        np.testing.assert_allclose(path.errors[step], residual[fold.held_out], rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("samples", "probes", "alpha", "depth", "copies"),
    [
        (500, 260, 0.5, 1e-4, 0),
        (500, 260, 1, 1e-4, 0),
        (500, 260, 0.5, 1e-6, 9),
        (260, 900, 0.5, 0.01, 90),
    ],
)
def test_every_point_of_a_path_is_the_optimum(monkeypatch, samples, probes, alpha, depth, copies):
    """Through the factor's growth and renewal, and the steps that compute only part of g."""
    problem, arrive, distances = problem_of(samples, probes, alpha), primal.Track.arrive, []
    problem.probes[:copies] = problem.probes[probes - copies :] + 1e-3 * problem.probes[:copies]
    standardise(problem.probes)

    def judge(track, point):
        fit = Fit(track.subset.unpenalised(point.weights @ problem.probes), point.weights)
        distances.append(distance_from_optimum(track.subset, fit, point.lambda_))
        arrive(track, point)

    monkeypatch.setattr(primal.Track, "arrive", judge)
    monkeypatch.setattr(elimination, "_FEWEST_MOVED", 5)
    *_, [path] = exact.paths(subsets_of(problem, 10)[1:2], grid(depth))
    assert path.selected[-1] > 200
    assert len(distances) == len(path.lambdas) - 1
    assert max(distances) < 1e-10


@pytest.mark.parametrize(("alpha", "lambda_"), [(0.5, 4e-4), (0.5, 1e-4), (0.01, 1e-3)])
def test_near_copies_are_solved_exactly_on_either_side_of_single_precision(alpha, lambda_):
    problem = problem_of(120, 300, alpha)
    problem.probes[150:] = problem.probes[:150] + 1e-4 * problem.probes[150:]
    standardise(problem.probes)
    subsets = subsets_of(problem)
    for subset, fit in zip(
        subsets, exact.fits(subsets, exact.start_at(*subsets[:2], lambda_)), strict=True
    ):
        assert distance_from_optimum(subset, fit, lambda_) < 1e-10


@pytest.mark.parametrize("lambda_", [1e20, 9.9e35, 1e60])
def test_an_overwhelming_ridge_leaves_each_probe_its_own_slope(lambda_):
    """b tends to x'r·s_y/(n·λ·v), with r the residual after the covariates."""
    problem = problem_of(80, 700, 0)
    [whole] = subsets = subsets_of(problem)[:1]
    [fit] = exact.fits(subsets, exact.start_at(whole, whole, lambda_))
    y, design = problem.outcome, problem.design
    slopes = problem.probes @ (y - design @ np.linalg.lstsq(design, y)[0]) / 80
    np.testing.assert_allclose(fit.weights * lambda_ * 702 / 700 / y.std(), slopes, atol=1e-11)


@pytest.mark.parametrize(("alpha", "within"), [(1, 1e-9), (0.5, 1e-6)])
@pytest.mark.parametrize("safe", [1, 12, 30])
def test_weights_wrongly_taken_as_safe_are_released(alpha, within, safe):
    """The elastic net's Gram matrix is rounded to single precision, and the lasso's is not."""
    problem, lambda_, every = problem_of(120, 30, alpha), 0.01, np.ones(30, bool)
    fold = subsets_of(problem)[1]
    gram = Gram([fold], lambda_)
    gram.include(every)
    elimination = Elimination(fold, gram)
    elimination.secure(-1.0 * (np.arange(30) < safe), every, lambda_)
    gradient, weights = problem.probes @ fold.project(problem.outcome), np.zeros(30)
    while True:
        elimination.include(every)
        solved = elimination.solve(weights, gradient, lambda_, 1e-10)
        if not elimination.flipped(solved).any():
            break
        elimination.release(elimination.flipped(solved))
    assert len(elimination.safe) < safe
    weights[elimination.members] = solved
    fit = Fit(fold.unpenalised(weights @ problem.probes), weights)
    assert distance_from_optimum(fold, fit, lambda_) < within


@pytest.mark.parametrize("copied", [False, True])
def test_single_precision_needs_a_ridge_only_where_a_fold_has_collinear_probes(copied):
    problem = problem_of(120, 30, 0.5)
    used = np.arange(120) % 3 != 2
    if copied:  # in the last fold alone
        problem.probes[0, used] = problem.probes[1, used]
        standardise(problem.probes)
    gram = Gram(subsets_of(problem), 0.1)
    assert gram.precision == np.float32
    assert gram.serves(0.01)
    assert gram.serves(1e-6) != copied


def test_glmnets_algorithm_stops_short_of_the_optimum():
    whole = subsets_of(problem_of(80, 700, 0))[0]
    assert 1e-6 < distance_from_optimum(whole, cyclic.fit(whole, 0.5), 0.5) < 1e-2


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 0, "bags": 5},
        {"alpha": 0.5, "bags": 5},
        {"alpha": 0.5, "bags": 55},
        {"alpha": 0.5, "solver": "glmnet"},
    ],
)
def test_the_number_of_threads_changes_no_digit(train, brain, options):
    """Any difference at all would pass 1e-10 for an outcome in small enough units."""
    one, two = (train(*brain, outcome="age", jobs=jobs, **options) for jobs in (1, 2))
    for name, table in one.tables.items():
        pd.testing.assert_frame_equal(table, two[name], check_exact=True)


@pytest.fixture(scope="module")
def scheduler():
    from distributed import LocalCluster

    on_loopback = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    on_loopback |= {"scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=1, threads_per_worker=2, **on_loopback) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize("options", [{"alpha": 0}, {"alpha": 0.5}, {"solver": "glmnet"}])
def test_a_dask_cluster_gives_the_serial_result(train, scheduler, options):
    cohort = pacebridge.simulate_methylation(50, probes=520)
    options = options | {"bags": 52, "lambda_": 0.05, "patience": 1}
    here = train(cohort.betas, cohort.samples, jobs=1, **options)
    there = train(cohort.betas, cohort.samples, scheduler=scheduler, **options)
    for name, table in here.tables.items():
        pd.testing.assert_frame_equal(table, there[name], rtol=0, atol=1e-10)


def test_groups_stay_together(train, cohort):
    """Each sample is given twice, so any other split would fit a held-out sample's twin."""
    twins = pd.concat([cohort.betas, cohort.betas.add_suffix("b")], axis=1)
    sheet = pd.concat([cohort.samples] * 2).assign(sample=twins.columns)
    single, double = (
        train(lambda_min_ratio=1e-3),
        train(twins, sheet, group="id", lambda_min_ratio=1e-3),
    )
    pd.testing.assert_frame_equal(single["cv"], double["cv"], rtol=1e-8)
    np.testing.assert_allclose(single["bags"]["r_squared"], double["bags"]["r_squared"], rtol=1e-8)
    assert set(double["bags"]["n"]) == {108}


def test_hold_out_r_squared_with_and_without_the_covariates(train, cohort):
    result = train(bags=1, covariates="age")
    held_out = np.setdiff1d(np.arange(60), RRandom(1).sample(60, 54))
    sheet = cohort.samples.iloc[held_out]
    score = result["probes"]["weight"].to_numpy() @ cohort.betas.iloc[:, held_out].to_numpy()
    with_age = score + result["covariates"]["weight"][0] * sheet["age"]
    expected = [np.corrcoef(values, sheet["pace"])[0, 1] ** 2 for values in (with_age, score)]
    assert list(result["bags"].loc[0, ["r_squared", "r_squared_score"]]) == pytest.approx(expected)
