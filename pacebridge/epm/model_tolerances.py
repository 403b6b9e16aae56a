"""The tolerances of a fitted pacemaker, from which each of its stages makes its own."""

from pacebridge.core.tolerance import Tolerance

CONVERGED = "Both engines iterate until the ages move by less than 1e-12 of their length."
COVERAGE = Tolerance("*.coverage", 1e-14, "absolute", "The same share, rounded differently.")
MODEL = (
    Tolerance("samples.*_age|sites.rate|sites.start", 1e-8, "largest", CONVERGED),
    Tolerance("*.*r_squared|*.*correlation", 1e-9, "absolute", CONVERGED),
    Tolerance("trends.aic", 1e-7, "mixed", CONVERGED),
    Tolerance(
        "trends.a|trends.b|trends.c",
        1e-6,
        "mixed",
        "A nearly straight curve leaves its coefficients ill-conditioned.",
    ),
    COVERAGE,
)
TESTS = (
    Tolerance(
        "tests.p_value",
        1e-14,
        "log",
        "The engines draw the same permutations, so they count the same number.",
        rows={"test": "permutation"},
    ),
    Tolerance("tests.*statistic", 1e-6, "mixed", "A difference of sums of squares."),
    Tolerance("tests.*p_value", 1e-6, "log", "A difference of sums of squares."),
)
